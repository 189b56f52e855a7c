module moisture
  use constants, only: wp, freezing
  implicit none
  private
  public :: set_pressure, saturation

  real(wp) :: pressure = 1000  ! hPa

contains

  subroutine set_pressure(value)
    real(wp), intent(in) :: value

    pressure = value
  end subroutine set_pressure

  ! The most vapour that air can hold, in g/kg, by Tetens's formula.
  elemental function saturation(kelvin) result(ratio)
    real(wp), intent(in) :: kelvin
    real(wp) :: ratio, celsius, vapour

    celsius = kelvin - freezing
    if (celsius > 0) then
      vapour = 6.1078_wp * exp(17.27_wp * celsius / (celsius + 237.3_wp))
    else
      vapour = 6.1078_wp * exp(21.875_wp * celsius / (celsius + 265.5_wp))
    end if
    ratio = 622 * vapour / (pressure - vapour)
  end function saturation
end module moisture
