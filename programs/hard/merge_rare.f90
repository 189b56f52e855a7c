! MERGE with a costly side that one element in 10,000 needs.
program main
  integer, parameter :: n = 1000000
  real(8), allocatable :: x(:), y(:)
  allocate (x(n), y(n))
  do i = 1, n
    x(i) = merge(1.5d0, 7.25d0, mod(i, 10000) == 0)
  end do
  do k = 1, 40
    y = merge(gamma(x), x, x < 2)
    x(k) = y(k + 1)
  end do
  print '(f0.3)', sum(y)
end program
