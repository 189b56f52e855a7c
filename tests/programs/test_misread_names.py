"""Names that do not mean, to gfortran, what they seem to: associate names and loop locals."""

import pytest
from gpu_support import agree_on_gpu
from support import agree

from esharp.toolchain.compiler import find_compiler

has_locality = pytest.mark.skipif(
    int(find_compiler().macros["__GNUC__"]) < 15, reason="locality specs came with gfortran 15"
)

ASSOCIATED = """
module grids
  type grid
    real :: dx, u(2000)
  end type
  type other
    real(8) :: dx
  end type
contains
  pure function flux(g, x)
    type(grid), intent(in) :: g
    real, intent(in) :: x(:)
    real :: flux(size(x))
    flux = g%dx * x + g%u
  end function
  type(grid) function above()
    above = grid(3, 4)
  end function
end module
program main
  use grids
  real :: b(0:1999), s(2000)
  real, allocatable :: copy(:)
  character(5) :: words(2000)
  integer :: places(2000)
  b = 3
  words = 'abc'
  associate (late => below(), early => above())
    s = flux(late, b) + 1
    print *, s(7)
    s = flux(early, b) + 2
    print *, s(7)
  end associate
  associate (joined => words // '1', same => (words))
    places = index(joined, '1') + len_trim(same)
    print *, places(7)
  end associate
  associate (value => (b))
    copy = value
    print *, lbound(value), lbound(copy)
  end associate
contains
  type(grid) function below()
    below = grid(2, 5)
  end function
end
"""

LOCALITY = """
module table
  real :: t(9000)
contains
  pure function shifted(x)
    real, intent(in) :: x(9000)
    real :: shifted(9000)
    shifted = x + t
  end function
  pure subroutine clear(x)
    real, intent(inout) :: x(:)
    x = x * 0
  end subroutine
end module
program main
  use table
  real :: a(9000, 4), b(9000, 4), s(4), total(9000)
  integer :: j
  t = 2
  a = 1
  total = 5
  do concurrent (j = 1:4) local_init(t)
    s(j) = t(j)
    t = 0
  end do
  print *, s
  do concurrent (j = 1:4) local_init(t)
    s(j) = t(j)
    call clear(t)
  end do
  print *, s
  do concurrent (j = 1:1) local(t) shared(a, b)
    t = 7
    b(:, 1) = shifted(a(:, 1)) + 1
  end do
  print *, b(9, 1)
  do concurrent (j = 1:4) default(none) shared(a, b)
    b(:, j) = shifted(a(:, j)) * 2
    b(1, j) = a(1, j) + 1
  end do
  print *, b(1, :), b(9, :)
  do concurrent (j = 1:4) reduce(+: total)
    total = total + j
  end do
  total = total * 2
  print *, total(9), t(9)
end
"""


@pytest.mark.parametrize(("target", "tier"), [("cpu", "simd"), ("serial", None)])
def test_associate_names_for_expressions(tmp_path, target, tier):
    expected = f"{12:13.7f}    \n{15:13.7f}    \n{9:12}\n{1:12}{1:12}\n"
    run = agree(ASSOCIATED, tmp_path, expected=expected, target=target, always_parallel=True)
    assert run.tier("flux(early") == tier


@has_locality
def test_locality_specs(tmp_path):
    assert agree(LOCALITY, tmp_path, always_parallel=True).tier("1)) + 1") == "simd"


@has_locality
def test_locality_specs_on_a_gpu(tmp_path):
    assert agree_on_gpu(LOCALITY, tmp_path).tier("total * 2") == "cuda"
