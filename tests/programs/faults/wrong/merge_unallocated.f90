! Expected (gfortran -O0 and -O2): "200000.0": MERGE takes the default when the weights are not allocated.
program main
  integer, parameter :: n = 100000
  real :: a(n), b(n)
  real, allocatable :: weights(:)
  if (command_argument_count() > 0) allocate (weights(n), source=3.0)
  a = 2  ! simd
  b = merge(weights, a, allocated(weights))  ! simd
  print '(f0.1)', sum(b)  ! simd
end program
