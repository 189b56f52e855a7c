"""A program that passes one array twice gets the answers that gfortran gives at -O0 and -O2."""

import pytest
from support import agree, execute, gfortran_output

from esharp import compile_objects, compile_program, verify_program
from esharp.parse import analyse, read_sources
from esharp.preconditions.shared_actuals import overlap_of_arguments
from esharp.report import Overlap

PROGRAM = """
subroutine update(n, x, y) bind(c)
  real(8) :: x(n), y(n)
  {}
end subroutine
program main
  real(8) :: w(50000)
  do n = 100, 40100, 40000
    do k = 0, 1
      w = [(mod(i * 13, 31), i = 1, size(w))]
      call apply(n, w, k)
      print '(f0.0)', sum(w)
    end do
  end do
end program
subroutine apply(n, w, k)
  use iso_c_binding
  real(8) :: w(*)
  interface
    subroutine update(n, x, y) bind(c)
      real(8) :: x(n), y(n)
    end subroutine
  end interface
  procedure(update), pointer :: routine
  type(c_funptr), volatile :: unseen  ! as if it were in another file
  unseen = c_funloc(update)
  call c_f_procpointer(unseen, routine)
  call routine(n, w(1), w(1 + k))
end subroutine
"""
IN_ORDER = "y = y + x; y = x(n:1:-1) + 1; do i = 1, n; y(i) = mod(y(i), 7d0); end do"
CONCURRENT = "do concurrent (i = 1:n); y(i) = y(i) + x(i); end do"


@pytest.mark.parametrize("body", [IN_ORDER, CONCURRENT], ids=["in order", "concurrent"])
def test_the_host_is_not_vectorised_on_trust(tmp_path, body):
    program = tmp_path / "twice.f90"
    program.write_text(PROGRAM.format(body.replace("; ", "\n  ")))
    assert gfortran_output(program, ("-O0",)) == gfortran_output(program)
    agree(program, tmp_path, fp="fast", threads=(2,), expected=gfortran_output(program))


def test_verify_and_separate_objects_agree_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program := tmp_path / "twice.f90").write_text(PROGRAM.format(IN_ORDER.replace("; ", "\n  ")))
    assert verify_program([program]).is_success
    executable, _ = compile_program([each.path for each in compile_objects([program])], "linked")
    assert execute(executable) == gfortran_output(program)


CALLS = """
module m
  real :: g(9), h(9)
contains
  subroutine copy(x, y)
    real :: x(9), y(9)
    y = x + g
  end subroutine
  subroutine indirectly(x)
    real :: x(9), local(9)
    call copy(local, x)
  end subroutine
  subroutine same_names(x)
    real :: x(9)
    common /block/ p(9), q(9)
    x = q
  end subroutine
  subroutine other_names(x)
    real :: x(9)
    common /block/ all(18) // blank(9)
    x = all(:9)
  end subroutine
  real function dot(x, y)
    real, intent(in) :: x(9), y(9)
    dot = sum(x * y)
  end function
  subroutine divide(x, s)
    real :: x(9)
    do i = 1, 9
      x(i) = x(i) / s
    end do
  end subroutine
  subroutine swap(x, y)
    real :: x, y
  end subroutine
end module
use m
real :: a(20), b(20), c(9, 2)
common /block/ p(9), q(9), /other/ r(9)
{}
end
"""


@pytest.mark.parametrize(
    ("call", "may_overlap"),
    [
        ("call copy(a, b)", False),
        ("call copy(a, h)", False),
        ("print *, dot(a, a)", False),
        ("call swap(a(1), a(2))", False),
        ("call divide(a, b(1))", False),
        ("call divide(a, a(1))", True),
        ("call copy(c(:, 1), c(:, 2))", False),
        ("call copy(c(:, 1), c(:, j))", True),
        ("call copy(a(1), a(2))", True),
        ("call copy(a, g)", True),
        ("call indirectly(g)", True),
        ("call indirectly(h)", False),
        ("call same_names(q)", True),
        ("call same_names(p)", False),
        ("call other_names(p)", True),
        ("call other_names(r)", False),
        ("call elsewhere(a, a)", True),
        ("call elsewhere(a(1), a(2), *9); 9 continue", True),
        ("call elsewhere(a, b, *9); 9 continue", False),
    ],
)
def test_other_programs_keep_their_flags(tmp_path, call, may_overlap):
    (program := tmp_path / "calls.f90").write_text(CALLS.format(call))
    found = overlap_of_arguments(analyse(read_sources([str(program)])))
    assert found is (Overlap.POSSIBLE if may_overlap else Overlap.NONE)
