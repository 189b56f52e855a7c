! The mean distance of many bodies from their star. Each orbit starts from the last one's angle.
program kepler
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), allocatable :: anomaly(:), e(:), r(:)
  real(dp) :: angle, step
  integer :: i, n = 4000000

  allocate(anomaly(n), e(n), r(n))
  anomaly = [(6.28_dp * i / n, i = 1, n)]
  e = 0.4_dp + 0.3_dp * cos(1000 * anomaly)

  angle = 0
  do i = 1, n
    do
      step = (angle - e(i) * sin(angle) - anomaly(i)) / (1 - e(i) * cos(angle))
      angle = angle - step
      if (abs(step) < 1.0e-12_dp) exit
    end do
    r(i) = 1 - e(i) * cos(angle)
  end do

  print "(a, f10.6)", "mean distance", sum(r) / n
end program kepler
