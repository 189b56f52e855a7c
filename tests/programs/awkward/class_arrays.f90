! Polymorphic arrays, of assumed size too, beside the arrays of a site.
module parts
  implicit none
  integer, parameter :: n = 3000
  type cell
    integer :: c = 2, u(n) = 1
    integer, allocatable :: v(:)
  end type
  type, extends(cell) :: wall
    integer :: depth = 5
  end type
contains
  elemental integer function thick(self, r)
    class(cell), intent(in) :: self
    integer, intent(in) :: r
    thick = mod(self%c + r, 999)
  end function
  pure integer function pick(all, i)
    class(cell), intent(in) :: all(*)
    integer, intent(in) :: i
    pick = all(mod(i, 2) + 1)%c + i
  end function
  subroutine assumed(a, b, x, m)
    integer :: m, i
    class(cell) :: a(*), b(m, *)
    integer :: x(n)
    x = a(2)%u + a(1)%c
    print *, sum(x)
    a(1)%u = a(2)%u + x
    print *, sum(a(1)%u)
    a(1)%v = a(2)%v + x
    print *, sum(a(1)%v)
    a(m)%u(2:) = a(1)%u(:n - 1) + b(1, 2)%u(2:)
    print *, sum(a(m)%u)
    x = thick(a(2), x) ! simd
    print *, sum(x)
    x(:m) = a(:m)%c
    print *, sum(x), sum(a(:m)%c), sum(b(:, 1)%c)
    forall (i = 1:n) x(i) = a(mod(i, 2) + 1)%c + i
    print *, sum(x)
    forall (i = 1:n) x(i) = a(mod(i, 2) + 1)%u(i) + b(1, mod(i, 2) + 1)%v(i)
    print *, sum(x)
    forall (i = 1:n) x(i) = pick(a, i)
    print *, sum(x)
    do concurrent (i = 1:m)
      a(i)%c = x(i)
    end do
    print *, a(2)%c
    forall (i = 1:m) a(i)%u = x + i
    print *, sum(a(2)%u)
    where (x > 7) a(2)%u = x + size(b, 1) + lbound(a, 1)
    print *, sum(a(2)%u)
    x = [(a(mod(i, 2) + 1)%c, i = 1, n)]
    print *, sum(x)
  end subroutine
  subroutine targets(a, x, m)
    integer :: m, i
    class(cell), target :: a(*)
    integer, target :: x(:)
    x = a(2)%u + 1 ! simd
    print *, sum(x)
    do concurrent (i = 1:m)
      a(i)%u = x
    end do
    select type (a)
    type is (wall)
      a(:2)%c = a(2:3)%depth + x(:2) ! simd
      forall (i = 1:m) x(i) = a(i)%c ! simd
    end select
    print *, x(:2)
  end subroutine
end module
program main
  use parts
  implicit none
  type(wall) :: p(4), q(2, 2)
  integer :: i, x(n)
  x = [(mod(i, 53), i = 1, n)]
  do i = 1, 4
    p(i)%c = i
    p(i)%v = x * i
  end do
  q(1, 1)%v = x
  q(1, 2)%v = -x
  call assumed(p, q, x, 2)
  call targets(p, x, 2)
end
