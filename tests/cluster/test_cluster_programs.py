"""A program prints the same bytes on any number of ranks as in one process."""

import json
import re
from pathlib import Path

import pytest
from cluster_support import MPICH, OPEN_MPI, build, on_each_mpi, run
from gpu_support import archs, gpu_environment
from opencl_support import opencl_environment, quick_to_build
from support import ROOT, assert_same, gfortran_output, text_of

PROGRAMS = ROOT / "tests" / "programs"
TRAPS = [
    *(PROGRAMS / "traps" / f"{name}.f95" for name in ("overlap", "reductions", "residency")),
    *(
        PROGRAMS / "traps" / f"{name}.f95"
        for name in ("pointer_alias", "shifts", "transformational")
    ),
    *(PROGRAMS / "loop_traps" / f"{name}.f90" for name in ("aliases", "exits", "sums")),
]
LAST_BITS = ROOT / "tests" / "cluster" / "last_bits.f90"


def profiled(executable, mpi, ranks, **settings):
    """The output, and each site by its line."""
    path = executable.parent / "profile.json"
    settings |= {"ESHARP_PROFILE": str(path), "ESHARP_POISON": "1"}
    output = run(executable, mpi, ranks, env=settings).stdout
    return output, {each["line"]: each for each in json.loads(path.read_text())["sites"]}


def marked(source, mark):
    lines = enumerate(text_of(source).splitlines(), 1)
    return [number for number, line in lines if re.search(rf"! (.*, )?{mark}\b", line)]


@pytest.mark.parametrize("trap", TRAPS, ids=lambda each: each.stem)
def test_a_trap_gives_gfortrans_bytes(tmp_path, trap):
    number = TRAPS.index(trap)
    mpi, ranks = (OPEN_MPI, MPICH)[number % 2], 2 + number % 3
    output, sites = profiled(build(trap, mpi, "--always-parallel", folder=tmp_path), mpi, ranks)
    assert_same(output, gfortran_output(trap))
    parallel = [each for each in sites.values() if each["ran_on"] == "simd"]
    assert sum(each["places"] > 1 for each in parallel) > 0.7 * len(parallel)


@pytest.mark.parametrize(
    ("mpi", "fp"), [(OPEN_MPI, "fast"), (MPICH, "loose")], ids=["fast", "loose"]
)
def test_the_last_bits_do_not_depend_on_the_ranks(tmp_path, mpi, fp):
    executable = build(LAST_BITS, mpi, "--fp", fp, folder=tmp_path)
    alone = run(executable, mpi, 0).stdout
    assert_same(run(executable, mpi, 1).stdout, alone)
    for ranks, threads in (2, "2"), (3, "1"), (4, "1"):
        output, sites = profiled(executable, mpi, ranks, ESHARP_NUM_THREADS=threads)
        assert_same(output, alone)
    assert {line: sites[line]["places"] for line in marked(LAST_BITS, "spreads")} == dict.fromkeys(
        marked(LAST_BITS, "spreads"), 4
    )


ON_DEVICES = """\
program on_devices
  implicit none
  integer, parameter :: m = 300, n = 202
  real :: u(m, n), v(m, n), total
  integer :: i, j, step
  forall (i = 1:m, j = 1:n) u(i, j) = modulo(7 * i + 3 * j, 23) / 7.0
  v = 0
  total = 0
  do step = 1, 3
    v(2:m-1, 2:n-1) = (u(:m-2, 2:n-1) + u(3:, 2:n-1) + u(2:m-1, :n-2) + u(2:m-1, 3:)) / 4  ! spreads
    print '(es17.9)', v(5, 100 + step)
    v(7, n - step) = step
    total = total + sum(v * u)  ! spreads
    u = u / 2 + cshift(v, 1, 2)  ! spreads
  end do
  print '(3es17.9)', total, u(9, n), u(9, 1)
end program
"""


@pytest.mark.parametrize("kind", ["cuda", "opencl"])
def test_each_rank_uses_its_own_device(tmp_path, kind):
    settings = gpu_environment() if kind == "cuda" else opencl_environment() | quick_to_build()
    options = [f"--gpu-arch={each}" for each in archs() if kind == "cuda"]
    options += "--always-parallel", "--fp", "fast", "--target", kind
    executable = build(ON_DEVICES, OPEN_MPI, *options, folder=tmp_path)
    output, sites = profiled(executable, OPEN_MPI, 3, **settings)
    assert_same(output, run(executable, OPEN_MPI, 0, env=settings).stdout)
    for line in marked(ON_DEVICES, "spreads"):
        assert (sites[line]["ran_on"], sites[line]["places"]) == (kind, 3)


@on_each_mpi
def test_an_array_may_be_larger_than_the_machine(tmp_path, mpi):
    if Path("/proc/sys/vm/overcommit_memory").read_text().strip() != "0":
        pytest.skip("the system does not refuse just what it could never hold")
    source = """\
program vast
  implicit none
  real(8), allocatable :: a(:, :)
  integer(8) :: columns
  integer :: status
  read *, columns
  allocate(a(2**20, columns), stat=status)
  print '(l1)', status == 0
  if (status /= 0) stop
  a(:, columns) = 2
  print '(f0.1)', sum(a(:, columns))
  deallocate(a)
end program
"""
    sizes = re.findall(r"(?:MemTotal|SwapTotal):\s*(\d+)", Path("/proc/meminfo").read_text())
    columns = f"{sum(map(int, sizes)) // 8192 + 100}\n"
    executable = build(source, mpi, folder=tmp_path)
    assert run(executable, mpi, 0, stdin=columns).stdout.split() == ["F"]
    assert run(executable, mpi, 4, stdin=columns).stdout.split() == ["T", "2097152.0"]
