module constants
  implicit none
  private

  integer, parameter, public :: wp = selected_real_kind(15)
  real(wp), parameter, public :: freezing = 273.15_wp  ! K
end module constants
