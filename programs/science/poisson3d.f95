! The potential of two charged clouds in a box, by Jacobi iteration.
! The end walls are electrodes, the side walls are insulating, and the box is periodic in z.
program poisson3d
  implicit none
  integer, parameter :: dp = kind(1.0d0), n = 100, max_sweeps = 260
  real(dp), parameter :: h = 1.0_dp / (n + 1), tolerance = 1.0e-9_dp, voltage = 0.5_dp
  real(dp), allocatable :: u(:, :, :), unew(:, :, :), rho(:, :, :)
  real(dp) :: x(n), change
  integer :: i, j, k, sweep

  allocate(u(0:n+1, 0:n+1, 0:n+1), unew(0:n+1, 0:n+1, 0:n+1), rho(n, n, n))
  x = [(i * h, i = 1, n)]
  do concurrent (i = 1:n, j = 1:n, k = 1:n)
    rho(i, j, k) = 400 * exp(-80 * ((x(i) - 0.3_dp)**2 + (x(j) - 0.4_dp)**2 + (x(k) - 0.5_dp)**2)) &
                 - 250 * exp(-60 * ((x(i) - 0.7_dp)**2 + (x(j) - 0.6_dp)**2 + (x(k) - 0.1_dp)**2))
  end do
  u = 0.1_dp
  unew = u

  do sweep = 1, max_sweeps
    unew(1:n, 1:n, 1:n) = (u(0:n-1, 1:n, 1:n) + u(2:n+1, 1:n, 1:n) &
                         + u(1:n, 0:n-1, 1:n) + u(1:n, 2:n+1, 1:n) &
                         + u(1:n, 1:n, 0:n-1) + u(1:n, 1:n, 2:n+1) + h**2 * rho) / 6
    unew(0, :, :) = 0
    unew(n+1, :, :) = voltage
    unew(:, 0, :) = unew(:, 1, :)
    unew(:, n+1, :) = unew(:, n, :)
    unew(:, :, 0) = unew(:, :, n)
    unew(:, :, n+1) = unew(:, :, 1)
    change = maxval(abs(unew - u))
    u = unew
    if (change < tolerance) exit
  end do

  print '(a, i12)',    'sweeps            ', min(sweep, max_sweeps)
  print '(a, es12.4)', 'last change       ', change
  print '(a, es12.4)', 'field energy      ', 0.5_dp * h**3 * sum(rho * u(1:n, 1:n, 1:n))
  print '(a, es12.4)', 'lowest potential  ', minval(u)
  print '(a, es12.4)', 'charge on anode   ', h * sum(u(n+1, 1:n, 1:n) - u(n, 1:n, 1:n))
end program poisson3d
