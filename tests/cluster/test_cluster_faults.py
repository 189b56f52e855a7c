"""Programs that go behind the ranks' back, with unseen code, false bounds or other modes."""

import json
import os
from pathlib import Path

from cluster_support import MPICH, run
from dropin_support import Builder
from test_gpu_false_bounds import FAULTS


def build(job: Builder, *arguments: str, options: str = "") -> None:
    job.ours("-O1", *arguments, **MPICH.settings, ESHARP_OPTIONS=f"--distribute {options}")


def on_ranks(job: Builder, *lines: int) -> str:
    """What the program prints. The sites on those lines must have spread."""
    profile = job.folder / "profile.json"
    settings = {"ESHARP_POISON": "1", "ESHARP_PROFILE": str(profile)}
    output = run(job.folder / "a.out", MPICH, 2, env=settings).stdout
    sites = json.loads(profile.read_text())["sites"]
    assert {each["line"] for each in sites if each["places"] == 2} >= set(lines)
    return output


def main_program(statements: str) -> str:
    """It has a site. Else it would be gfortran's own, and each call would bring all data back."""
    return f"real, save :: x(90000)\nx = sqrt(x + 2)\n{statements}\nif (x(1) < 1) stop 1\nend\n"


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
    job.write(cells_f90=CELLS, drive_f90=GROWS_A_CELL, main_f90=main_program("call drive"))
    expected = job.expected("cells.f90", "drive.f90", "main.f90")
    build(job, "-c", "cells.f90", options="--fp strict")
    job.theirs("-c", "drive.f90")
    build(job, "main.f90", "cells.o", "drive.o")
    assert on_ranks(job, 9) == expected


# The first thread is held up in the middle of its piece, until the second has written far more.
WRITES = """\
subroutine dump(what)
  integer, intent(in) :: what
  integer, allocatable, save :: a(:)
  if (what == 0) then
    allocate (a(8000000))
    do i = 1, size(a)
      a(i) = i
    end do
  end if
  if (what == 1) write (21, '(i8)') a(7900001:)
  if (what == 1) flush (21)
  if (what == 2) write (22) a(4000001:7000000)
end
"""
IN_THREADS = """
#include <omp.h>
#include <stdio.h>
void dump_(const int *what);
void in_threads_(void) {
  FILE *pipe = fopen("pipe", "r");
  int last = 0;
  dump_(&(int){0});
  #pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    dump_(&(int){1});
  } else {
    fscanf(pipe, "%d", &last);
    dump_(&(int){2});
    for (int n = 1; n < 100000; n++) fscanf(pipe, "%d", &last);
  }
  printf("%d\\n", last);
}
"""
OPENS = """
open (21, file='pipe', action='readwrite')
open (22, file='/dev/null', form='unformatted')
call in_threads
"""


def test_threads_may_write_out_parts_of_one_array(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(dump_f90=WRITES, threads_c=IN_THREADS, main_f90=main_program(OPENS))
    os.mkfifo(tmp_path / "pipe")
    job.theirs("-c", "-fopenmp", "threads.c")
    build(job, "-fopenmp", "dump.f90", "main.f90", "threads.o")
    assert on_ranks(job, 6) == "8000000\n"


ROUNDS_UP = """\
use ieee_arithmetic
real(8) :: a(4003), s(20)
logical :: overflows
a = [(1 / (i + 2d0), i = 1, size(a))]
call ieee_set_rounding_mode(ieee_up)
do i = 1, size(s)
  s(i) = sum(a(i:))
  print '(z16)', s(i)
end do
call ieee_set_rounding_mode(ieee_nearest)
a = 0
a(1) = huge(a)
a(size(a)) = huge(a)
call ieee_set_flag(ieee_overflow, .false.)
s(1) = sum(a)
call ieee_get_flag(ieee_overflow, overflows)
print *, s(1), overflows
end
"""


def test_ranks_join_their_totals_in_the_programs_modes(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(main_f90=ROUNDS_UP)
    build(job, "main.f90", options="--always-parallel")
    alone = run(tmp_path / "a.out", MPICH, 0).stdout
    assert alone.split()[-2:] == ["Infinity", "T"]
    assert on_ranks(job, 7) == alone


def test_a_dummy_may_be_declared_longer_than_its_argument(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(main_f90=(FAULTS / "shorter_than_declared.f90").read_text())
    build(job, "main.f90", options="--always-parallel")
    assert on_ranks(job, 6) == job.expected("main.f90")


# gfortran makes a new copy of a constant's component for each call. So it does of each array in a
# structure that points at a component of an array.
COPIED = """\
type table
  integer :: v(50)
  real :: m(40, 40)
end type
type point
  real :: x, y
end type
type bag
  real, pointer :: p(:)
  real :: f(3000), g(3000), m(40, 90)
end type
type(table), parameter :: fixed = table([(i, i = 1, 50)], reshape([2.], [40, 40], [1.]))
type(point), target :: points(9)
type(bag) :: own
integer :: k(3000), b(3000)
real :: c(40, 90)
own%p => points%x
k = [(mod(i, 50) + 1, i = 1, 3000)]
b = fixed%v(k)
own%f = b
own%g = own%f + k
own%m = reshape(own%g, shape(c), own%f)
c = matmul(fixed%m, own%m)
own%m = matmul(fixed%m, c)
print *, sum(b), own%g(::500), c(1, ::9), own%m(40, ::9)
end
"""


def test_gfortran_may_copy_an_operand_for_each_call(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(main_f90=COPIED)
    build(job, "main.f90", options="--always-parallel")
    assert on_ranks(job, 19, 21, 23, 24) == job.expected("main.f90")


SEEMS_SEALED = """\
interface
  real function error() bind(c)
  end
  subroutine link() bind(c)
  end
end interface
type box
  real, pointer :: u(:)
end type
type(box) :: held
common /grid/ u(90000)
integer(8) :: handle
{}
end
"""
GRID = "subroutine {}\ncommon /grid/ u(90000)\n{}\nend\n"


def test_a_number_may_stand_for_a_structure_that_holds_a_pointer(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    statements = (
        "allocate (held%u(90000), source=0.)\nhandle = transfer(held, handle)\ncall link\n"
        "held%u = sqrt(held%u + 4)\nprint *, peek(handle)"
    )
    job.write(
        main_f90=SEEMS_SEALED.format(statements),
        peek_c="void link(void) {}\nfloat peek_(float **u) { return (*u)[89999]; }\n",
        empty_c="",
    )
    job.theirs("-c", "peek.c", "empty.c")
    job.succeed("strip", "--strip-unneeded", "empty.o")  # which then has no table of symbols
    build(job, "main.f90", "peek.o", "empty.o", options="--always-parallel")
    assert on_ranks(job, 16) == job.expected("main.f90", "peek.o")


def test_a_name_of_the_c_librarys_may_be_the_users_own(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(
        main_f90=SEEMS_SEALED.format("u = sqrt(u + 4)\nprint *, error()"),
        error_c="extern float grid_[];\nfloat error(void) { return grid_[89999]; }\n",
    )
    job.theirs("-shared", "-fPIC", "error.c", "-o", "liberror.so")
    build(job, "-c", "main.f90", options="--always-parallel")
    expected = job.expected("main.f90", "error.c")
    library = str(tmp_path / "liberror.so")
    for definition in ("error.c", library, f"-Wl,{library}"):
        build(job, "main.o", definition)
        assert on_ranks(job, 13) == expected


def test_common_may_be_shared_with_an_archive_that_only_the_linker_finds(tmp_path: Path) -> None:
    job = Builder(tmp_path)
    job.write(
        main_f90="call step\ncall dump\nend\n",
        step_f90=GRID.format("step", "u = sqrt(u + 4)"),
        dump_f90=GRID.format("dump", "print *, u(90000)"),
    )
    job.theirs("-c", "dump.f90")
    build(job, "-c", "step.f90", options="--always-parallel")
    job.succeed("ar", "rcs", "libstep.a", "step.o")
    build(job, "main.f90", "dump.o", "-Wl,--whole-archive,libstep.a,--no-whole-archive")
    assert on_ranks(job, 3) == job.expected("main.f90", "step.f90", "dump.o")
