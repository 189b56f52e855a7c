program weather
  use constants, only: wp
  use moisture
  implicit none

  integer, parameter :: cells = 500000
  real(wp), allocatable :: kelvin(:), ratio(:)
  integer :: i, level

  allocate (kelvin(cells), ratio(cells))
  do i = 1, cells
    kelvin(i) = 240 + 70 * real(i, wp) / cells
  end do
  do level = 1000, 500, -100
    call set_pressure(real(level, wp))
    ratio = saturation(kelvin)  ! a function from another file
    print "(i5, a, f8.3, a)", level, " hPa:", sum(ratio) / cells, " g/kg"
  end do
end program weather
