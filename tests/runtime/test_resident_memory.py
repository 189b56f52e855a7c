"""A program holds about as much memory as gfortran's build of it, and keeps its own allocator."""

import platform
from pathlib import Path

import pytest
from dropin_support import Builder
from runtime_programs import PROGRAMS

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

LARGE_ARRAYS = """\
real(8), allocatable :: a(:)
character(:), allocatable :: text
do k = 1, 3
  allocate(a(100000 * k))
  a = k
  text = trim(repeat("x", k))
  print *, sum(sqrt(a) * cshift(a, k), a < 2), sum(pack(a, a > 0)), text
  deallocate(a)
end do
end
"""


def steps(output: str) -> dict[str, tuple[str, int, int]]:
    rows = map(str.split, output.splitlines())
    return {name: (value, int(resident), int(huge)) for name, value, resident, huge in rows}


def test_sparse_and_freed_arrays_are_not_resident(tmp_path: Path) -> None:
    builder, source = Builder(tmp_path), (PROGRAMS / "resident.f90").read_text()
    builder.write(resident_f90=source)
    builder.theirs("-shared", "-fPIC", str(PROGRAMS / "bare_metal.c"), "-o", "bare_metal.so")
    builder.ours("-O2", "resident.f90")
    output, tiers = builder.run(LD_PRELOAD="./bare_metal.so", ESHARP_NUM_THREADS="2")
    ours, theirs = steps(output), steps(builder.expected("-O2", "resident.f90"))
    assert list(ours) == list(theirs) and len(ours) == 7
    for name, (value, resident, _) in ours.items():
        assert value == theirs[name][0] and resident < theirs[name][1] + 10, name
    for text in ("! the corner", "y = 3"):
        line = source[: source.index(text)].count("\n") + 1
        assert tiers[f"resident.f90:{line}"] == "simd"
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        assert {name: huge > 70 for name, (_, _, huge) in ours.items() if huge} == {"filled": True}


@pytest.mark.parametrize("allocator", ["own_malloc.o", "own_malloc.a"])
def test_a_program_keeps_its_own_malloc(tmp_path: Path, allocator: str) -> None:
    builder = Builder(tmp_path)
    builder.write(large_f90=LARGE_ARRAYS)
    builder.theirs("-c", str(PROGRAMS / "own_malloc.c"))
    builder.succeed("ar", "rc", "own_malloc.a", "own_malloc.o")
    builder.ours("-O2", "large.f90", allocator)
    output, tiers = builder.run(ESHARP_NUM_THREADS="2")
    assert (output, tiers["large.f90:5"]) == (builder.expected("-O2", "large.f90"), "simd")
