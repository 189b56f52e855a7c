"""serial.f90 has no runtime, so it leaves to gfortran whatever would need a test of memory."""

import re

from support import agree, translated

SOURCE = """\
module m
contains
  subroutine rotate(x, y, n)
    integer :: x(n), y(n)
    y = cshift(x, 1) + 1
  end subroutine
  subroutine shift(x, y, n)
    integer :: x(n), y(n)
    y(2:) = y(:n - 1) + x(2:)
    y = x * 2 + 1
  end subroutine
  subroutine gather(x, y, k, n)
    integer :: x(n), y(n), k(n)
    y = x(k)
  end subroutine
  subroutine add(y, k, n)
    integer :: y(n), k(n)
    y(k) = y(k) + 1
  end subroutine
  subroutine blend(x, y, n)
    integer :: x(n), y(n)
    y = mean(x, y)
  end subroutine
  subroutine scale(y, by, n)
    integer :: y(n), by
    y = y * by + (by + 1)
  end subroutine
  elemental integer function mean(p, q)
    integer, intent(in) :: p, q
    mean = (p + q) / 2
  end function
end module
use m
integer :: a(9), k(9) = [9, 8, 7, 1, 1, 1, 3, 2, 1]
a = k * 2
call rotate(a, a, 9)
print *, a
call shift(a(2), a(1), 8)
print *, a
call gather(a, a, k, 9)
print *, a
call add(a, k, 9)
print *, a
call scale(a, a(2), 9)
print *, a
call blend(a(1), a(2), 8)
print *, a
end
"""


def test_arrays_that_overlap_get_the_answers_of_gfortran(tmp_path):
    agree(SOURCE, tmp_path, target="serial", threads=(1,))


def test_only_the_statements_that_overlap_cannot_change_become_loops():
    text = translated(SOURCE, target="serial").serial
    assert re.findall(r"\(serial\): (.*)", text) == [
        "y = x * 2 + 1",
        "y = y * by + (by + 1)",
        "a = k * 2",
    ]
