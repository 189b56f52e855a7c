! Finalizers run as often as under gfortran, and an object that has one can still be read.
module handles
  implicit none
  integer :: finalized = 0
  type handle
    real(8) :: k = 2
  contains
    procedure :: apply, bump, all_of
    final :: release
  end type
contains
  impure elemental subroutine release(self)
    type(handle), intent(inout) :: self
    finalized = finalized + 1
  end subroutine

  elemental real(8) function apply(self, x)
    class(handle), intent(in) :: self
    real(8), intent(in) :: x
    apply = self%k * x
  end function

  elemental subroutine bump(self)
    class(handle), intent(inout) :: self
    self%k = self%k + 1
  end subroutine

  function all_of(self, x) result(y)
    class(handle), intent(in) :: self
    real(8), intent(in) :: x(:)
    real(8) :: y(size(x))
    type(handle) :: scratch
    y = x * scratch%k + self%k
  end function

  function made(k)
    real(8), intent(in) :: k
    type(handle) :: made
    made%k = k
  end function

  function several(n)
    integer, intent(in) :: n
    type(handle) :: several(n)
    several%k = 3
  end function

  real(8) function shifted(all, x)
    type(handle), intent(in) :: all(:)
    real(8), intent(in) :: x
    shifted = sum(apply(cshift(all, 1), x))
  end function

  real(8) function with_local(x)
    real(8), intent(in) :: x
    type(handle) :: scratch
    with_local = scratch%apply(x)
  end function
end module

program finalizers
  use handles
  implicit none
  integer, parameter :: n = 100
  type(handle), target :: h, many(n)
  real(8) :: x(n), y(n)
  integer :: i

  x = [(i, i = 1, n)]
  y = h%apply(x) ! simd
  call show
  call many%bump ! simd
  call show
  y = many%apply(x) + many(3)%apply(x) ! simd
  call show
  y = 1 + h%all_of(2 * x) ! simd
  call show
  y = apply(made(3d0), x) ! serial
  call show
  y = x + apply(made(3d0), 1d0) ! serial
  call show
  y = apply(cshift(many, 1), x) ! serial
  call show
  y = [(shifted(many, x(i)), i = 1, n)]
  call show
  y = apply(several(n), x)
  call show
  y = [(with_local(x(i)), i = 1, n)]
  call show
  many = h
  call show
  many(2:) = many(:n - 1)
  call show
contains
  subroutine show
    print *, finalized, y(1), y(n)
  end subroutine
end program
