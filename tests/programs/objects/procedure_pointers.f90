! Procedure arguments, procedure pointers and pointer components.
module tools
  implicit none
  abstract interface
    pure real(8) function curve(x)
      real(8), intent(in) :: x
    end function
  end interface
  type model
    integer(1) :: flag = 0
    procedure(curve), pointer, nopass :: shape => null()
    procedure(member), pointer :: value => null()
    real(8) :: scale = 2
  end type
contains
  pure real(8) function member(self, x)
    class(model), intent(in) :: self
    real(8), intent(in) :: x
    member = self%scale * self%shape(x)
  end function

  subroutine tabulate(f, y)
    procedure(curve) :: f
    real(8), intent(out) :: y(:)
    integer :: i
    y = [(f(1d0 * i), i = 1, size(y))] ! simd
  end subroutine

  subroutine tabulate_again(f, y)
    interface
      pure real(8) function f(x)
        real(8), intent(in) :: x
      end function
    end interface
    real(8), intent(out) :: y(:)
    integer :: i
    forall (i = 1:size(y)) y(i) = trapezium(f, 1d0 * i) ! simd
  end subroutine

  pure real(8) function trapezium(f, x)
    procedure(curve) :: f
    real(8), intent(in) :: x
    trapezium = (f(x) + f(x + 1)) / 2
  end function

  pure recursive real(8) function halved(f, x, depth) result(area)
    procedure(curve) :: f
    real(8), intent(in) :: x
    integer, intent(in) :: depth
    area = f(x)
    if (depth > 0) area = area + halved(f, x / 2, depth - 1)
  end function
end module

module curves
  use tools
  implicit none
  private
  public :: square, choose
contains
  pure real(8) function square(x)
    real(8), intent(in) :: x
    square = x * x
  end function

  pure real(8) function concealed(x)
    real(8), intent(in) :: x
    concealed = 5 - x
  end function

  subroutine choose(m)
    type(model), intent(inout) :: m
    m%shape => concealed
  end subroutine
end module

program procedure_pointers
  use tools
  use curves
  implicit none
  integer, parameter :: n = 150
  intrinsic dsqrt
  procedure(curve), pointer :: p => square
  type(model) :: m, models(n)
  real(8) :: y(n)
  integer :: i, k

  call tabulate(dsqrt, y) ! an unknown target
  print *, y(7)
  call tabulate(inner, y)
  print *, sum(y)
  call tabulate_again(square, y)
  print *, sum(y)
  call choose(m)
  call tabulate_again(m%shape, y)
  print *, sum(y)
  m%value => member
  do k = 1, 2
    do concurrent (i = 1:n) ! simd
      y(i) = p(1d0 * i) + trapezium(square, 2d0 * i)
    end do
    print *, sum(y)
    forall (i = 1:n) y(i) = m%value(1d0 * i) ! simd
    print *, sum(y)
    forall (i = 1:n) y(i) = halved(p, 1d0 * i, 3) ! threads
    print *, sum(y)
    p => inner
    m%shape => square
  end do
  models = m ! simd
  models%scale = y ! simd
  print *, models(9)%value(2d0)
contains
  pure real(8) function inner(x)
    real(8), intent(in) :: x
    inner = 3 * x + 1
  end function
end program
