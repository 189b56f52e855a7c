! Intrinsics that gfortran 12 lacks.
program recent
  use ieee_arithmetic
  implicit none
  integer, parameter :: n = 21
  real(8) :: x(n), y(n), d(n, 6)
  logical :: l(n, 8)
  integer :: p
  do p = 1, n
    x(p) = (p - 9) * 31.9d0; y(p) = x(1 + mod(p * 7, p)) / 3 + 0.1d0
  end do
  x(4) = ieee_value(1d0, ieee_quiet_nan); y(7) = x(7)
  d(:, 1) = ieee_fma(x, y, -x * y); d(:, 2) = ieee_max_num(x, y); d(:, 3) = ieee_min_num(x, y) ! simd
  d(:, 4) = atand(y, x) ! simd
  d(:, 5) = ieee_max_num_mag(x, y) ! threads
  d(:, 6) = ieee_min_num_mag(x, y) ! threads
  print '(6es25.16)', d
  l(:, 1) = ieee_signbit(x); l(:, 2) = ieee_quiet_ne(x, y); l(:, 3) = ieee_quiet_le(x, y) ! simd
  l(:, 4) = ieee_signaling_eq(x, y); l(:, 5) = ieee_signaling_gt(x, y) ! simd
  l(:, 6) = out_of_range(x, 1_1) ! threads
  l(:, 7) = out_of_range(x, 1_1, round=.true.) ! threads
  l(:, 8) = out_of_range(y * 1d37, 1.0) ! threads
  print '(21l1)', l
end program
