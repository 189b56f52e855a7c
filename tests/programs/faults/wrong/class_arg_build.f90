! Expected: builds, and prints 272962095, as gfortran 12.2 does.
module fluid
  implicit none
  type gas
    integer(8) :: c = 3
    integer(8), allocatable :: rho(:)
  end type
contains
  elemental integer(8) function press(self, r)
    class(gas), intent(in) :: self
    integer(8), intent(in) :: r
    press = self%c * r * r
  end function
  subroutine step(self)
    class(gas), intent(inout) :: self
    self%rho = press(self, self%rho)  ! simd
  end subroutine
end module
program p
  use fluid
  implicit none
  type(gas) :: s
  integer :: i
  integer(8) :: x(100000)
  s%rho = [(mod(i, 53), i = 1, 100000)]  ! simd
  call step(s)
  x = s%rho  ! simd
  print *, sum(x)  ! simd
end
