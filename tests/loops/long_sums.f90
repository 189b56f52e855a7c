! The runtime adds long runs of terms by blocks. These runs have all that could make that differ
! from the plain loop: ties, sums at a power of two, cancellation, extremes, and rounding modes.
program long_sums
  use ieee_arithmetic
  implicit none
  integer, parameter :: n = 40000
  real(8) :: x(n), s, t, u
  real :: single
  integer :: form, i
  integer(8) :: seed = 7
  do form = 1, 14
    do i = 1, n
      seed = mod(seed * 48271, 2147483647_8)
      u = seed / 2147483647d0
      select case (form)
      case (1, 12:); x(i) = u
      case (2); x(i) = u - 0.5d0
      case (3); x(i) = u - 0.6d0
      case (4); x(i) = scale(dble(mod(seed, 8_8)), -55) + merge(1.25d0, 0d0, i == 1)
      case (5); x(i) = scale(dble(mod(seed, 8_8)), -26) + merge(1.25d0, 0d0, i == 1)
      case (6); x(i) = scale(u - 0.5d0, -51) + merge(1, 0, i == 1)
      case (7); x(i) = scale(u - 0.5d0, -22) - merge(2, 0, i == 1)
      case (8); x(i) = scale(u - 0.4d0, int(mod(seed, 60_8)))
      case (9); x(i) = u * 1d-310
      case (10); x(i) = u * 1d304
      case (11); x(i) = merge(ieee_value(u, ieee_quiet_nan), u, i == 30000)
      end select
      if (seed < 0) print *, 'this keeps the loop serial'
    end do
    if (form == 12) call ieee_set_rounding_mode(ieee_up)
    if (form == 13) call ieee_set_rounding_mode(ieee_down)
    if (form == 14) call ieee_set_rounding_mode(ieee_to_zero)
    s = 0; t = 1d-3; single = 0
    do i = 1, n  ! simd
      s = s + x(i)
      t = t - x(n + 1 - i)
    end do
    do i = 1, n  ! simd
      single = single + real(x(i))
    end do
    call ieee_set_rounding_mode(ieee_nearest)
    print '(i3, 2es26.17e3, es17.9)', form, s, t, single
  end do
end program
