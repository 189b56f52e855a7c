"""Matrices that lie one component in each element, which gfortran describes wrongly to C."""

from support import agree

COMPONENTS = """
    program components
      type pair
        real :: x, y
      end type
      type(pair), target :: pairs(40, 40)
      type(pair), allocatable :: heap(:, :)
      real, pointer :: q(:, :)
      real :: r(30, 30)
      integer :: i
      pairs%x = -1
      pairs%y = reshape([(mod(i, 7), i = 1, 1600)], [40, 40])
      q => pairs%y
      r = matmul(q(3:32, 4:33), q(5:34, 2:31))
      print *, r(3, 4), sum(r)
      associate (ys => pairs%y)
        r = matmul(ys(3:32, 4:33), ys(6:35, 2:31))
      end associate
      print *, r(3, 4), sum(r)
      r = matmul(pairs(3:32, 4:33)%y, transpose(pairs(5:34, 2:31)%y))
      print *, r(3, 4), sum(r)
      heap = pairs(:30, :30)
      r = matmul(heap%y, pairs(:30, :30)%x)
      heap(:, :)%y = matmul(r, pairs(:30, :30)%x)
      q(3:32, 4:33) = matmul(r, heap%x)
      print *, heap(1, 1), heap(30, 30), pairs(3, 4), pairs(32, 33)
    end program components
"""


def test_matmul_of_sections_of_components(tmp_path):
    run = agree(COMPONENTS, tmp_path, fp="fast", always_parallel=True)
    assert {run.tier(each) for each in ("matmul(q", "matmul(ys", "matmul(pairs(3")} == {"simd"}
