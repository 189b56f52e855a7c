"""Many objects in one process: in an executable, a static library and shared libraries."""

import subprocess
import sys

import pytest
from unit_support import Units

SCALE = """\
subroutine {name}(a, n) bind(c)
  integer, value :: n
  real :: a(n)
  a = a * {factor}
end subroutine
"""
# Recursion keeps the site on the threads tier, and each worker needs 24 MB for the local.
DEEP = """\
module deep
contains
  pure recursive real function fall(x) result(y)
    real, intent(in) :: x
    y = x
    if (x > 1e9) y = fall(x / 2)
  end function
  elemental real function through(x)
    real, intent(in) :: x
    real :: room(6000000)
    integer :: i
    do i = 1, size(room), 500
      room(i) = x
    end do
    through = fall(room(1 + 500 * int(x)))
  end function
  subroutine sink(a, n) bind(c)
    integer, value :: n
    real :: a(n)
    a = through(a)
  end subroutine
end module
"""
MAIN = """\
program main
  interface
    subroutine twice(a, n) bind(c)
      integer, value :: n
      real :: a(n)
    end subroutine
  end interface
  procedure(twice), bind(c) :: thrice
  real :: a(100) = 1
  call twice(a, 100)
  call thrice(a, 100)
  a = a + 1
  print '(f3.1)', a(100)
end program
"""
PYTHON = """\
import ctypes, sys
a = (ctypes.c_float * 8)(*[1] * 8)
for name in sys.argv[1:]:
    getattr(ctypes.CDLL(f"./lib{name}.so"), name)(a, 8)
print(a[7])
"""
OPENER = """\
#include <dlfcn.h>
void twice(float *, int);
int main(void) {
  float a[8] = {1};
  twice(a, 8);
  ((void (*)(float *, int))dlsym(dlopen("./libthrice.so", RTLD_NOW), "thrice"))(a, 8);
  return a[0] != 6;
}
"""
BOTH = {("twice.f90", 4), ("thrice.f90", 4)}


@pytest.fixture(scope="module")
def units(tmp_path_factory):
    units = Units(tmp_path_factory.mktemp("units"))
    for name, factor in (("twice", 2), ("thrice", 3)):
        own = units.esharp(f"{name}.f90", SCALE.format(name=name, factor=factor))
        units.link(f"lib{name}.so", own, "-Wl,-Bsymbolic-functions")
    units.esharp("main.f90", MAIN)
    subprocess.run(
        ["ar", "rc", "both.a", "twice.f90.o", "thrice.f90.o"], cwd=units.folder, check=True
    )
    return units


@pytest.mark.parametrize(
    "inputs",
    [
        ("twice.f90.o", "thrice.f90.o"),
        ("both.a",),
        ("both.a", "-static"),
        ("./libtwice.so", "./libthrice.so"),
    ],
)
def test_one_profile_covers_all_objects(units, inputs):
    run = units.run(units.link("main", "main.f90.o", *inputs), ESHARP_NUM_THREADS="3")
    assert (run.output, run.errors) == ("7.0\n", "")
    assert set(run.profile) == BOTH | {("main.f90", 12)}
    assert {(e["ran_on"], e["threads"], e["calls"]) for e in run.profile.values()} == {
        ("simd", 3, 1)
    }


def test_libraries_that_python_opens_share_one_runtime(units):
    run = units.run(sys.executable, "-c", PYTHON, "twice", "thrice")
    assert (run.output, set(run.profile)) == ("6.0\n", BOTH)


def test_a_library_that_a_program_opens_shares_its_runtime(units):
    run = units.run(units.link("opener", units.plain("opener.c", OPENER), "twice.f90.o"))
    assert (run.status, set(run.profile)) == (0, BOTH)


def test_a_late_library_gets_the_stacks_that_it_needs(units):
    units.link("libsink.so", units.esharp("deep.f90", DEEP))
    run = units.run(sys.executable, "-c", PYTHON, "twice", "sink", ESHARP_NUM_THREADS="2")
    assert run.output == "2.0\n", run.errors
    assert run.profile["deep.f90", 20]["ran_on"] == "threads"


@pytest.mark.parametrize("setting", ["ESHARP_NUM_THREADS", "ESHARP_DEVICE"])
def test_a_bad_setting_stops_only_a_program_of_ours(units, setting):
    guest = units.run(sys.executable, "-c", PYTHON, "twice", "thrice", **{setting: "many"})
    assert guest.output == "6.0\n" and guest.errors.count(f"warning: {setting} must be") == 1
    program = units.link("main", "main.f90.o", "./libtwice.so", "./libthrice.so")
    own = units.run(program, **{setting: "many"})
    assert (own.status, own.output) == (1, "") and own.errors.startswith(f"esharp: {setting} must")


def test_a_link_takes_only_what_its_objects_need(units):
    text = "real, allocatable :: a(:)\nallocate(a(command_argument_count()))\nprint *, a\nend\n"
    plain = units.link("plain", units.plain("plain.f90", text)).read_bytes()
    assert b"ESHARP" not in plain and b"libgomp" not in plain
    ours = units.link("main", "main.f90.o", "both.a").read_bytes()
    assert b"ESHARP" in ours and b"libgomp.so" not in ours and b"libcuda" not in ours
