"""Sites whose steps could not be written as Fortran where they stand. They keep their answers."""

import pytest
from support import agree

PRIVATE_TYPE = """\
module m
  private
  public :: made, weigh
  type hidden
    real :: x
  end type
contains
  pure type(hidden) function made(x)
    real, intent(in) :: x
    made%x = x
  end function
  elemental real function weigh(h, y)
    type(hidden), intent(in) :: h
    real, intent(in) :: y
    weigh = h%x * y
  end function
end module
use m
real :: a(9), b(9) = 3
a = weigh(made(2.0), b)  ! here
print *, a(9)
end
"""
DEFINED_ASSIGNMENT = """\
module m
  type t
    integer :: x = 1
  end type
  interface assignment(=)
    module procedure add
  end interface
contains
  subroutine add(to, from)
    type(t), intent(inout) :: to
    type(t), intent(in) :: from
    to%x = to%x + from%x
  end subroutine
end module
use m
type(t) :: a(9), b(9)
a = b  ! here
print *, a(9)%x
end
"""
STRING_CASE = """\
integer :: k(9) = 8
select case (achar(sum(k)))  ! here
case ('H')
  print *, 'found'
end select
end
"""
LOST_LENGTH = """\
character(:), allocatable :: s
character(3) :: a(9) = 'abc'
logical :: same(9)
s = 'abc'
forall (i = 1:9) same(i) = a(i)(1:1 + mod(i, 3)) == s(1:1 + mod(i, 3))  ! here
print *, same
end
"""
NAMED_CONSTRUCT = """\
real :: a(9) = 1
outer: where (a > 0)  ! here
  a = half(3.0)
end where outer
print *, a(9)
end
real function half(x)
  half = x / 2
end
"""
PRIVATE_CONSTANT = """\
module m
  private
  public :: pick
  type hidden
    real :: x
  end type
  type(hidden), parameter :: table(2) = [hidden(1.0), hidden(2.0)]
contains
  elemental real function pick(i)
    integer, intent(in) :: i
    pick = table(i)%x
  end function
end module
use m
real :: a(9)
integer :: k(9) = 2
a = pick(k)  ! here
print *, a(9)
end
"""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (PRIVATE_TYPE, "it needs a variable of type hidden, which the site cannot name"),
        (DEFINED_ASSIGNMENT, "a copy of type t would call its defined assignment"),
        (STRING_CASE, "it chooses a case by a string"),
        (LOST_LENGTH, "gfortran loses the length of s in a parallel region"),
        (NAMED_CONSTRUCT, "a named construct calls a function that has no interface"),
    ],
    ids=["type", "assignment", "case", "length", "construct"],
)
def test_the_site_stays_serial_and_says_why(source, message, tmp_path):
    run = agree(source, tmp_path, always_parallel=True, best_tier="threads", threads=(3,))
    site = run.built.site("! here")
    assert site.cpu == "serial"
    assert message in [each.message for each in site.reasons]


def test_a_kernel_takes_only_what_the_host_can_pass(tmp_path):
    run = agree(PRIVATE_CONSTANT, tmp_path, always_parallel=True, threads=(3,))
    assert run.tier("! here") == "threads"
    assert "type hidden, which the site cannot name" in run.built.site("! here").reasons[0].message
