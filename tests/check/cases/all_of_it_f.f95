! What looks like a breach, and is not: no line here expects one.
module shapes
  private
  public :: area, operator(+), scaled, apply, sqrt, link
  private :: add, circle_root

  integer, parameter, public :: dp = selected_real_kind(15), d0 = 1, k_8 = dp
  type, public :: circle
    real(kind=dp) :: radius
    real, dimension(2) :: float
    type(circle), pointer :: next => null()
  end type circle
  integer, private :: calls = 0

  interface operator(+)
    module procedure add
  end interface
  interface sqrt
    module procedure circle_root
  end interface

contains

  function area(c) result(Value)
    type(circle), intent(in) :: c
    real(kind=dp) :: Value
    real(kind=dp) :: local
    character(len=8) :: text

    print *, "it's fine; x .eq. 1d0 ! 'quoted'"
    call scaled(c%radius, local)
    write (unit=text, fmt="(f8.2)") local
    Value = 3.0e0_dp * local + c%float(1) + 1.0_k_8
  end function area

  subroutine scaled(x, y)
    real(kind=dp), intent(in) :: x
    real(kind=dp), intent(out) :: y
    y = x * 2
  end subroutine scaled

  elemental function add(a, b) result(c)
    type(circle), intent(in) :: a, b
    real(kind=dp) :: c
    c = a%radius + b%radius
  end function add

  function circle_root(a) result(c)
    type(circle), intent(in) :: a
    real(kind=dp) :: c
    c = sqrt(a%radius)
  end function circle_root

  subroutine link(p, values)
    type(circle), pointer :: p
    real, dimension(0:, :), intent(in out) :: values
    nullify(p%next)
    calls = calls + 1
    where (values < 0.0) values = 0.0
  end subroutine link

  subroutine apply(f, x)
    interface
      function f(y) result(z)
        real, intent(in) :: y
        real :: z
      end function f
    end interface
    real, intent(inout) :: x
    x = f(x)
  end subroutine apply

end module shapes

program fine
  use shapes
  implicit none
  real, dimension(3) :: Data, While, dble_sum
  integer :: i, Format

  Data = (/ (real(i), i = 1, 3) /)   ! a comment; with 'quotes' & .eq.
  forall (i = 1:3) While(i) = Data(i) + &
    ! a comment between lines
    modulo(i, 2)
  Format = 1
  dble_sum = While
  outer: do
    if (Format > 0) then
      go to 10
    end if
    exit outer
  end do outer
10 open (unit=10, status="scratch", action="readwrite")
  call inner()
contains
  subroutine inner()
    i = 2
  end subroutine inner
end program fine
