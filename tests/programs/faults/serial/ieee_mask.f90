! Expected: prints 88888 2310924, with the marked statements parallel.
program p
  use, intrinsic :: ieee_arithmetic
  implicit none
  real(8) :: x(100000), nan
  integer :: i
  nan = ieee_value(1d0, ieee_quiet_nan)
  x = [(mod(i, 53), i = 1, size(x))]
  x(::9) = nan
  print *, count(ieee_is_finite(x)) ! parallel
  where (ieee_is_nan(x)) x = 0 ! parallel
  print *, nint(sum(x))
end
