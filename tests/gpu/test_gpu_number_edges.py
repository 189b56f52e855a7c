"""Out of range, a GPU converts reals to the integers that the host would give."""

from gpu_support import agree_on_gpu

CONVERSIONS = """
program conversions
  integer, parameter :: n = 300
  real(8) :: x(n)
  real :: y(n)
  integer(8) :: k(n), m(n)
  do i = 1, n
    x(i) = (2d0**(i / 4 - 2) + 0.5d0) * (-1)**i
  end do
  x(n) = sqrt(-x(1)**2)
  y = x
  k = nint(x) + 3_8 * nint(y, 2) + 5_8 * floor(x) + 7_8 * ceiling(y) + 11_8 * int(y, 1)
  m = ieor(nint(x, 8), ishftc(ieor(floor(y, 8), int(x * 3, 8)), 9))
  print *, k, m
end program
"""


def test_conversions_out_of_range(tmp_path):
    run = agree_on_gpu(CONVERSIONS, tmp_path, always_parallel=True)
    assert run.tier("k = nint") == run.tier("m = ieor") == "cuda"
