"""gfortran passes a variable by its address, so a store to one dummy shows in the other."""

import pytest
from support import agree, codes, gfortran_output

SOURCE = """
module steps
contains
  elemental subroutine twice(from, to)
    integer, target, intent(in) :: from
    integer, target, intent(inout) :: to
    to = from + 1
    to = to + 2 * from
  end subroutine

  pure subroutine through(from, to)
    integer, target, intent(in) :: from
    integer, target, intent(inout) :: to
    call twice(from, to)
  end subroutine

  pure subroutine add_each(first, row)
    integer, target, intent(in) :: first
    integer, target, intent(inout) :: row(3)
    do k = 1, 3
      row(k) = row(k) + first
    end do
  end subroutine

  elemental integer function stepped(x)
    integer, intent(in) :: x
    integer :: row(3), copied
    stepped = x
    call through(stepped, stepped)
    row = stepped
    call add_each(row(1), row)
    copied = x
    call twice((copied), copied)
    stepped = sum(row) + copied
  end function
end module

use steps
integer :: a(5000)
do i = 1, size(a)
  a(i) = mod(i, 17)
end do
call twice(a, a)
print *, sum(a)
a = stepped(a)
print *, sum(a)
do concurrent (i = 1:size(a))
  call twice(a(i), a(i))
end do
print *, sum(a)
end
"""


# gfortran may get these statements wrong, so they run as esharp's loops unless the dummies overlap.
DOUBTED = """
module shifts
contains
  pure subroutine rotate(x, y)
    real, target, intent(inout) :: x(:)
    real, intent(inout) :: y(:)
    real, pointer :: p(:)
    p => x
    y = cshift(p, -1) + 1
  end subroutine

  subroutine rotate_three(x, y)
    real, target :: x(3)
    real :: y(3)
    real, pointer :: p(:)
    p => x
    y = cshift(p(1:3), -1) + 2
  end subroutine
end module

use shifts
real :: a(5000), b(5000)
do i = 1, size(a)
  a(i) = mod(i, 17)
end do
call rotate(a, b)
call rotate(a, a)
call rotate_three(a, a)
print *, a(:5), a(4999:), b(:3)
end
"""


@pytest.mark.parametrize("tier", ["simd", "threads"])
def test_sites_that_gfortran_may_get_wrong(tier, tmp_path):
    run = agree(DOUBTED, tmp_path, best_tier=tier)
    assert "gfortran-differs" in codes(run.built.site("y = cshift(p, -1)"))


def test_inlined_subroutines(tmp_path):
    run = agree(SOURCE, tmp_path, always_parallel=True)
    assert run.output == gfortran_output(SOURCE, ["-O0"])
    for text in ("call twice(a, a)", "a = stepped(a)", "do concurrent"):
        assert run.tier(text) == "simd"
