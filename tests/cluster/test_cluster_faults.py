"""Programs whose other parts, which esharp does not see, work behind the ranks' back."""

import json
from pathlib import Path

from cluster_support import MPICH, run
from dropin_support import Builder


def build(job: Builder, *arguments: str, options: str = "") -> None:
    job.ours("-O1", *arguments, **MPICH.settings, ESHARP_OPTIONS=f"--distribute {options}")


def on_ranks(job: Builder, line: int) -> str:
    """What the program prints. The site on that line must have spread."""
    profile = job.folder / "profile.json"
    settings = {"ESHARP_POISON": "1", "ESHARP_PROFILE": str(profile)}
    output = run(job.folder / "a.out", MPICH, 2, env=settings).stdout
    sites = json.loads(profile.read_text())["sites"]
    assert max(each["places"] for each in sites if each["line"] == line) == 2
    return output


AFTER_SCRATCH = """
#include <malloc.h>
#include <stdlib.h>
void *after_scratch(int count) {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  for (int tries = 0; tries < 1000; tries++) {
    char *volatile scratch = malloc(count);
    free(scratch);
    char *array = calloc(count, 4);
    if (array == scratch) return array;
  }
  abort();
}
"""
GATHER = """\
subroutine gather(a, k, b, n)
  integer a(n), k(n), b(n)
  do i = 1, n
    b(i) = a(k(i))
  end do
end
program main
  use iso_c_binding
  interface
    type(c_ptr) function after_scratch(n) bind(c)
      import
      integer(c_int), value :: n
    end
  end interface
  integer, parameter :: n = 100000
  integer, pointer, contiguous :: a(:)
  integer :: k(n), b(n)
  call c_f_pointer(after_scratch(n), a, [n])
  do i = 1, n
    a(i) = i
    k(i) = mod(7 * i, n) + 1
  end do
  call gather(a, k, b, n)
  print '(i0)', count(b /= k)
end
"""


def test_an_array_may_lie_where_other_code_has_freed_a_shorter_one(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(scratch_c=AFTER_SCRATCH, main_f90=GATHER)
    job.theirs("-c", "scratch.c")
    build(job, "main.f90", "scratch.o", options="--always-parallel")
    assert on_ranks(job, 3) == "0\n"


CELLS = """\
module cells
  type cell
    real(8), allocatable :: v(:)
  end type
  type(cell) :: c(96)
contains
  subroutine roots(y)
    real(8) :: y(96), x
    do i = 1, 96
      x = 0
      do j = 1, 6000
        x = sqrt(x + c(i)%v(size(c(i)%v) + 1 - j))
      end do
      y(i) = x
    end do
  end subroutine
end module
"""
GROWS_A_CELL = """
subroutine drive
  use cells
  real(8) :: y(96)
  do i = 1, 96
    allocate (c(i)%v(12000), source=1d0 * i)
  end do
  do i = 1, 100
    call roots(y)
    print *, y(96)
    c(96)%v = [c(96)%v, 1d0 * i]
  end do
end
"""


def test_components_may_change_while_a_loop_waits_to_repay_its_data(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(cells_f90=CELLS, drive_f90=GROWS_A_CELL, main_f90="call drive\nend\n")
    expected = job.expected("cells.f90", "drive.f90", "main.f90")
    build(job, "-c", "cells.f90", options="--fp strict")
    job.theirs("-c", "drive.f90")
    build(job, "main.f90", "cells.o", "drive.o")
    assert on_ranks(job, 9) == expected
