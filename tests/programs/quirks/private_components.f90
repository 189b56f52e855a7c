! Inlined calls reach components that the site itself may not name.
module tables
  implicit none
  type table
    private
    real :: scale = 3, few(4) = [1, 2, 3, 4]
    integer :: terms = 3
    real, allocatable :: values(:)
  end type table
contains
  subroutine fill(t)
    type(table), intent(inout) :: t
    allocate (t%values(0:2))
    t%values = [7, 8, 9]
  end subroutine fill
  elemental real function looked_up(t, x)
    type(table), intent(in) :: t
    real, intent(in) :: x
    integer :: i
    looked_up = t%scale * x + t%few(t%terms) + size(t%values)
    do i = 1, t%terms
      if (allocated(t%values)) looked_up = looked_up + t%values(i - 1) * t%few(i)
    end do
  end function looked_up
end module tables

program private_components
  use tables
  implicit none
  type holder
    type(table) :: inner
  end type holder
  type(table) :: one, two(2)
  type(holder) :: outer
  real :: x(6000), y(6000)
  integer :: i
  x = [(mod(i, 7), i = 1, 6000)]  ! simd
  call fill(one); call fill(two(2)); call fill(outer%inner)
  y = looked_up(one, x) + looked_up(two(2), x) + looked_up(outer%inner, x)  ! simd
  print *, y(:9)
end program private_components
