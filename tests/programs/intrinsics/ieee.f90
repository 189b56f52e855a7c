! The functions of ieee_arithmetic, on numbers of every class.
module guarded
  use ieee_arithmetic, only: ieee_value, ieee_quiet_nan, finite => ieee_is_finite
  private
  public :: root, scaled
contains
  elemental real(8) function root(x)
    real(8), intent(in) :: x
    root = ieee_value(root, ieee_quiet_nan)
    if (finite(x)) root = sqrt(abs(x))
  end function
  pure function scaled(x)
    real(8), intent(in) :: x(:)
    real(8) :: scaled(size(x))
    scaled = merge(x, ieee_value(1d0, ieee_quiet_nan), finite(x))
  end function
end module

subroutine without_the_module(x, r, n)
  use guarded
  real(8) :: x(n), r(n, 2)
  r(:, 1) = root(x) ! simd
  r(:, 2) = -scaled(x) ! simd
end subroutine

program ieee
  use, intrinsic :: ieee_arithmetic
  use, intrinsic :: ieee_exceptions
  implicit none
  integer, parameter :: n = 37, dp = ieee_selected_real_kind(15)
  type(ieee_class_type) :: classes(10)
  real(dp) :: x(n), y(n), d(n, 12)
  real :: s(n), t(n), a(n, 8)
  real(16) :: wide(n)
  logical :: l(n, 15)
  integer :: p
  integer(8) :: powers(n)
  classes = [ieee_signaling_nan, ieee_quiet_nan, ieee_negative_inf, ieee_negative_normal, &
             ieee_negative_denormal, ieee_negative_zero, ieee_positive_zero, ieee_positive_denormal, &
             ieee_positive_normal, ieee_positive_inf]
  do p = 1, n
    x(p) = (p - 22) / 2d0; y(p) = 1.25d0 - mod(p, 5); s(p) = real(x(p)); t(p) = real(y(p))
    if (p <= 10) x(p) = ieee_value(1d0, classes(p))
    if (p <= 10) s(p) = ieee_value(1.0, classes(p))
    powers(p) = (p - 20_8)**9
  end do
  x(11) = -x(2); s(11) = -s(2); x(12) = tiny(x); s(12) = -huge(s); t(20) = s(2); wide = y
  wide(3) = x(3)

  l(:, 1) = ieee_is_nan(x); l(:, 2) = ieee_is_finite(x); l(:, 3) = ieee_is_negative(x) ! simd
  l(:, 4) = ieee_is_normal(x); l(:, 5) = ieee_unordered(x, t) ! simd
  l(:, 6) = ieee_is_nan(s); l(:, 7) = ieee_is_finite(s); l(:, 8) = ieee_is_negative(s) ! simd
  l(:, 9) = ieee_is_normal(s); l(:, 10) = ieee_class(s) == ieee_signaling_nan ! simd
  l(:, 11) = ieee_negative_denormal == ieee_class(x) .or. ieee_class(x) == ieee_quiet_nan ! simd
  l(:, 12) = ieee_class(s) /= ieee_positive_normal; l(:, 13) = ieee_class(s) == ieee_negative_zero ! simd
  l(:, 14) = ieee_class(wide) == ieee_negative_inf .eqv. ieee_is_finite(wide) ! threads
  l(:, 15) = ieee_is_nan(x(2)) .and. ieee_class(x(3)) == ieee_negative_inf .and. y > 0 ! simd
  print '(37l1)', l
  x(1) = x(2); s(1) = s(2)
  d(:, 1) = ieee_copy_sign(y, s); d(:, 2) = ieee_logb(x); d(:, 3) = ieee_rint(x) ! simd
  d(:, 4) = ieee_next_after(x, y); d(:, 5) = ieee_rem(y * 9, t); d(:, 6) = ieee_scalb(x, powers) ! simd
  d(:, 7) = ieee_value(x, ieee_signaling_nan); d(:, 8) = ieee_value(x, ieee_negative_denormal) ! simd
  d(:, 9) = ieee_value(x, ieee_negative_normal); d(:, 10) = ieee_value(0d0, ieee_negative_inf) ! simd
  call without_the_module(x, d(:, 11:), n)
  print '(6z17)', d
  a(:, 1) = ieee_copy_sign(s, t); a(:, 2) = ieee_logb(s); a(:, 3) = ieee_rint(s) ! simd
  a(:, 4) = ieee_next_after(s, y); a(:, 5) = ieee_scalb(s, 3) ! simd
  a(:, 6) = ieee_value(class=ieee_quiet_nan, x=s); a(:, 7) = ieee_value(s, ieee_negative_zero) ! simd
  a(:, 8) = t + merge(1, 0, ieee_is_nan([(p / 2.0, p = 1, n)])) ! simd
  print '(8es16.8)', a(:, :5), a(:, 8) ! a GPU's arithmetic has NaNs of its own
  print '(8z9)', a(:, 6:7)
  print *, count(ieee_class(x) == classes(2)) ! serial
end program
