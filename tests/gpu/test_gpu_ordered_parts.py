"""The GPU runs the middle of a split loop, and the host replays its records."""

from gpu_support import agree_on_gpu

SOURCE = """
program pairs
  implicit none
  integer, parameter :: n = 90
  real(8) :: x(n), f(n), s, t, d
  integer :: i, j, seed
  seed = 1
  do i = 1, n
    seed = modulo(seed * 75 + 74, 65537)
    x(i) = sqrt(seed / 7d0) / 3 + 1 / (seed + .1d0) + sqrt(i / 3d0) / 7 + sqrt(seed / (i + 3d0)) / 9
  end do
  f = 0; s = 0; t = 0
  do i = 2, n
    s = s + x(i) * x(i - 1)
  end do
  do i = 1, n - 1
    do j = i + 1, n
      d = x(i) - x(j)
      if (abs(d) > 5) cycle
      d = d / sqrt(1 + d * d) / (2 + d**4)
      t = t + d * d
      f(i) = f(i) + d
      f(j) = f(j) - d
    end do
  end do
  print *, seed, s, t, f
end
"""


def test_sums_scatters_and_seeds_give_the_bits_of_gfortran(tmp_path):
    run = agree_on_gpu(SOURCE, tmp_path, always_parallel=True)
    assert {run.tier(each) for each in (8, 13, 16)} == {"cuda"}
