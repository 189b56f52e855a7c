! Pi by the midpoint rule. The FORALL and the sum each run on all cores, with SIMD.
program first
  integer, parameter :: dp = selected_real_kind(15), n = 10000000
  real(kind=dp), dimension(:), allocatable :: x
  integer :: i

  allocate(x(n))
  forall (i = 1:n) x(i) = (i - 0.5_dp) / n
  print "(a, f12.10)", "pi is about ", sum(4.0_dp / (1.0_dp + x**2)) / n
end program first
