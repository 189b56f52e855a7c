"""Scalars and work arrays that are private to a trip, inductions, and nests that become a box."""

from pathlib import Path

import pytest
from gpu_support import agree_on_gpu
from support import agree, assert_ran, gfortran_output, marked_tiers, passes_of

from esharp.ir.loops import ParallelLoop
from esharp.ir.walk import all_steps
from esharp.toolchain.compiler import find_compiler

FOLDER = Path(__file__).parent


def assert_marked(run, program, tier):
    marked = marked_tiers(program)
    assert_ran(run, {line: tier for line in marked if marked[line] == "simd"})
    assert all(run.built.site(x).cpu == "serial" for x in marked if marked[x] == "serial")


@pytest.mark.parametrize("name", ["private_scalars", "work_arrays", "inductions"])
def test_kernels_give_the_loops_answers(name, tmp_path):
    program = FOLDER / f"{name}.f90"
    assert_marked(agree(program, tmp_path, always_parallel=True), program, "simd")


def test_a_second_name_is_caught_at_run_time(tmp_path):
    program = FOLDER / "private_aliases.f90"
    run = agree(program, tmp_path, always_parallel=True, expected=gfortran_output(program, ["-O0"]))
    assert_marked(run, program, "simd")


def test_work_arrays_on_the_threads_tier(tmp_path):
    program = FOLDER / "work_arrays.f90"
    run = agree(program, tmp_path, always_parallel=True, best_tier="threads")
    assert_marked(run, program, "threads")


def test_last_values_on_a_gpu(tmp_path):
    program = FOLDER / "private_scalars.f90"
    assert_marked(agree_on_gpu(program, tmp_path, always_parallel=True), program, "cuda")


@pytest.mark.skipif(int(find_compiler().macros["__GNUC__"]) < 15, reason="it came with gfortran 15")
def test_locality(tmp_path):
    program = FOLDER / "locality.f90"
    assert_marked(agree(program, tmp_path, always_parallel=True), program, "simd")


NEST = """
subroutine nest(a, b, nx, ny, nz, i, j, k, t, most)
  real :: a(nx, ny, nz), b(nx, ny, nz), w(3)
  do k = 1, nz
    {outer}
    do j = 1, ny
      do i = {inner}
        {body}
      end do
    end do
  end do
end subroutine
"""


@pytest.mark.parametrize(
    ("outer", "inner", "body", "indices"),
    [
        ("", "1, nx", "a(i, j, k) = b(i, j, k)", 3),
        ("kk = modulo(k, nz) + 1", "nx, 1, -2", "t = b(i, j, kk); a(i, j, k) = t * t", 3),
        ("", "1, nx", "most = max(most, int(b(i, j, k)))", 3),
        ("", "1, nx", "w = b(i, j, k) * [1, 2, 3]; a(i, j, k) = w(1) * w(3)", 3),
        ("", "2, nx", "a(i, j, k) = a(i - 1, j, k)", 2),
        ("", "1, j", "a(i, j, k) = 0", 2),
        ("s = a(1, 1, k)", "1, nx", "a(i, j, k) = a(i, j, k) / s", 1),
    ],
    ids=["plain", "definitions", "fold", "work array", "recurrence", "triangle", "changed operand"],
)
def test_a_box_takes_the_loops_that_are_independent(outer, inner, body, indices):
    source = NEST.format(outer=outer, inner=inner, body=body)
    (plan, *_) = passes_of(source, always_parallel=True)["plans"]
    *_, loop = (x for x in all_steps(plan.host.lowered.body) if isinstance(x, ParallelLoop))
    assert (plan.site.source.location.line, len(loop.indices)) == (4, indices)
