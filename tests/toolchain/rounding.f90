! NINT and ANINT in serial code, around each power of two and in each rounding mode.
module rounded
  use ieee_arithmetic
  implicit none
  integer(8) :: check = 0
contains
  subroutine show(x)
    real(8), intent(in) :: x
    real :: s
    s = real(x)
    call note([transfer(anint(x), 1_8), transfer(dnint(-x), 1_8), nint(x, 8), nint(-x, 8)])
    call note([integer(8) :: idnint(x), nint(-x), nint(x, 2), transfer(anint(x, 4), 1)])
    call near(s); call near(nearest(s, 1.0)); call near(nearest(s, -1.0))
  end subroutine
  subroutine near(s)
    real, intent(in) :: s
    call note([integer(8) :: transfer(anint(s), 1), transfer(anint(-s), 1), nint(s), nint(-s, 8)])
  end subroutine
  subroutine note(values)
    integer(8), intent(in) :: values(:)
    integer :: i
    do i = 1, size(values)
      check = ieor(ishftc(check, 7), values(i))
    end do
  end subroutine
end module

program edges
  use rounded
  type(ieee_round_type), parameter :: modes(4) = [ieee_nearest, ieee_up, ieee_down, ieee_to_zero]
  real(8), volatile :: x
  integer :: mode, power, quarter
  logical :: raised(5)
  x = 2.5d0
  call note([nint(x, 8), transfer(anint(x), 1_8)])
  call ieee_get_flag(ieee_all, raised)
  print *, raised
  do mode = 1, 4
    call ieee_set_rounding_mode(modes(mode))
    do power = -3, 70
      do quarter = -6, 6
        x = 2d0**power + quarter / 4d0
        call show(x); call show(nearest(x, 1d0)); call show(nearest(x, -1d0))
      end do
      print '(z16)', check
    end do
    call show(0d0); call show(huge(x)); call show(tiny(x) / 8); call show(1d-40)
    call show(ieee_value(x, ieee_positive_inf)); call show(ieee_value(x, ieee_quiet_nan))
    call show(ieee_value(x, ieee_signaling_nan))
    print '(z16)', check
  end do
end program
