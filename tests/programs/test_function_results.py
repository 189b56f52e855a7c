"""`a = f(x)` where the function reads `a`: gfortran lets it write there while it still reads."""

import pytest
from gpu_support import agree_on_gpu
from support import agree, codes, explain

# Each statement turns 1, 2, ..., n into 2n, ..., 4, 2, and `show` prints how many are wrong.
READS_ITS_TARGET = """
module m
  integer, parameter :: n = {n}
  type state
    real :: v(n)
  end type
  real :: u(n)
  real, allocatable :: grown(:)
  real, target :: aimed(n)
  real, pointer :: p(:)
  type(state) :: held
contains
  pure function looped(s) result(r)
    real, intent(in) :: s
    real :: r(n)
    integer :: i
    do i = 1, n
      r(i) = s * u(n + 1 - i)
    end do
  end function
  pure function small(s) result(r)
    real, intent(in) :: s
    real :: r(n)
    r = s
    r = r * u(n:1:-1)
  end function
  function undeclared(s) result(r)
    real, intent(in) :: s
    real :: r(n)
    integer :: i
    do i = 1, n
      r(i) = s * u(n + 1 - i)
    end do
  end function
  pure function indirect(s) result(r)
    real, intent(in) :: s(:)
    real :: r(n)
    integer :: i
    do i = 1, n
      r(i) = s(i) * mirrored(i)
    end do
  end function
  pure real function mirrored(i)
    integer, intent(in) :: i
    mirrored = u(n + 1 - i)
  end function
  pure function of(which) result(r)
    integer, intent(in) :: which
    real :: r(n), c(n)
    common /store/ c
    integer :: i
    do i = 1, n
      if (which == 1) r(i) = 2 * grown(n + 1 - i)
      if (which == 2) r(i) = 2 * p(n + 1 - i)
      if (which == 3) r(i) = 2 * held%v(n + 1 - i)
      if (which == 4) r(i) = 2 * c(n + 1 - i)
    end do
  end function
  subroutine show(a)
    real, intent(inout) :: a(n)
    integer :: i
    print '(i0)', count(a /= [(2 * i, i = n, 1, -1)])
    a = [(i, i = 1, n)]
  end subroutine
end module
use m
real :: shared(n), ones(n) = 1
common /store/ shared
integer :: i
u = [(i, i = 1, n)]
grown = u; aimed = u; held%v = u; shared = u; p => aimed
u = looped(2.0); call show(u)
u = small(2.0); call show(u)
u = undeclared(2.0); call show(u)
u(:) = indirect(ones + 1); call show(u)
grown = of(1); call show(grown)
aimed = of(2); call show(aimed)
held%v = of(3); call show(held%v)
shared = of(4); call show(shared)
end
"""
ALL_RIGHT = "0\n" * 8


@pytest.mark.parametrize("options", [{}, {"target": "serial"}, {"best_tier": "threads"}], ids=str)
@pytest.mark.parametrize("n", [5, 60000])
def test_the_function_reads_the_old_values(n, options, tmp_path):
    run = agree(READS_ITS_TARGET.format(n=n), tmp_path, expected=ALL_RIGHT, **options)
    assert "gfortran-differs" in codes(run.built.site("u = looped"))
    if n > 5 and not options:
        assert run.tier("u = small") == run.tier("u = looped") == "simd"


def test_the_function_reads_the_old_values_on_the_gpu(tmp_path):
    run = agree_on_gpu(READS_ITS_TARGET.format(n=60000), tmp_path, expected=ALL_RIGHT)
    assert run.tier("u = small") == "cuda"


@pytest.mark.parametrize("check", [agree, agree_on_gpu])
def test_results_of_strings_and_structures_and_a_target_that_grows(check, tmp_path):
    source = """
    module m
      type bag
        integer, allocatable :: v(:)
      end type
      type(bag) :: bags(3)
      character(2) :: names(3) = ['aa', 'bb', 'cc']
      integer, allocatable :: list(:)
    contains
      pure function turned_bags() result(r)
        type(bag) :: r(3)
        r = bags(3:1:-1)
      end function
      pure function turned_names(mark) result(r)
        character, intent(in) :: mark
        character(2) :: r(3)
        r = names(3:1:-1)(1:1) // mark
      end function
      pure function twice() result(r)
        integer :: r(2 * size(list))
        r = [list, list]
      end function
    end module
    use m
    bags(1)%v = [1]; bags(2)%v = [2]; bags(3)%v = [3]; list = [7, 8]
    bags = turned_bags()
    names = turned_names("'")
    list = twice()
    print '(3i2, 3a3, 4i2)', bags(1)%v, bags(2)%v, bags(3)%v, names, list
    end
    """
    run = check(source, tmp_path, expected=" 3 2 1 c' b' a' 7 8 7 8\n")
    assert "gfortran-differs" in codes(run.built.site("names = turned"))


def test_a_function_that_reads_another_array_still_writes_in_place():
    source = READS_ITS_TARGET.format(n=60000).replace("u = looped(2.0)", "ones = looped(2.0)")
    assert codes(explain(source).site("ones = looped")) == ["function-result"]


def test_a_site_in_an_elemental_function_leaves_its_callers_their_temporary(tmp_path):
    source = """
    module m
      integer :: a(6) = [1, 2, 3, 4, 5, 6], calls = 0
    contains
      impure elemental integer function total_to(i)
        integer, intent(in) :: i
        total_to = sum(a(:i))
        calls = calls + 1
      end function
    end module
    use m
    a = total_to([(i, i = 1, 6)])
    print '(6i3)', a
    end
    """
    expected = "  1  3  6 10 15 21\n"
    run = agree(source, tmp_path, expected=expected, always_parallel=True)
    assert run.tier("total_to = sum") == "simd"


STRIDED_RESULT = """
module m
contains
  pure function ramp(x) result(r)
    integer, intent(in) :: x(:, :)
    integer :: r(60, 500)
    r = 2 * x
    if (r(1, 1) > 0) r = r + 1
    r(:, 1) = r(:, 2)
  end function
end module
use m
integer :: x(60, 500)
integer, target :: a(120, 500) = 0
integer, pointer :: p(:, :)
x = reshape([(i, i = 1, size(x))], shape(x))
a(60:1:-1, :) = ramp(x)
print *, a(1, 9), a(60, 500), sum(a)
p => a(::2, :)
p = ramp(x)
print *, a(3, 9), a(60, 500), sum(a)
end
"""


def test_a_result_may_lie_in_a_section_with_gaps(tmp_path):
    assert agree(STRIDED_RESULT, tmp_path).tier("r = 2 * x") == "simd"
