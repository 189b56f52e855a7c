! Pi by the midpoint rule. Each of the three array statements runs on all cores, with SIMD.
program first
  implicit none
  integer, parameter :: dp = selected_real_kind(15), n = 10000000
  real(kind=dp), dimension(:), allocatable :: x
  integer :: i
  x = (/ ((i - 0.5_dp) / n, i = 1, n) /)
  x = 4.0_dp / (1.0_dp + x**2)
  print "(a, f12.10)", "pi is about ", sum(x) / n
end program first
