! The mean distance of many bodies from their star. An array statement does the work of the loop.
program kepler
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), allocatable :: anomaly(:), e(:), r(:)
  integer :: i, n = 4000000

  allocate(anomaly(n), e(n), r(n))
  anomaly = [(6.28_dp * i / n, i = 1, n)]
  e = 0.4_dp + 0.3_dp * cos(1000 * anomaly)

  r = distance(anomaly, e)

  print "(a, f10.6)", "mean distance", sum(r) / n

contains

  elemental real(dp) function distance(anomaly, e)
    real(dp), intent(in) :: anomaly, e
    real(dp) :: angle, step

    angle = anomaly
    do
      step = (angle - e * sin(angle) - anomaly) / (1 - e * cos(angle))
      angle = angle - step
      if (abs(step) < 1.0e-12_dp) exit
    end do
    distance = 1 - e * cos(angle)
  end function distance

end program kepler
