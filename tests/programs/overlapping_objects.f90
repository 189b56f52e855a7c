! Objects, whose types are polymorphic or have bindings, as arguments that may overlap others.
module shapes
  implicit none
  integer, parameter :: n = 200000
  type dual
    private
    real(8) :: v = 0, d = 0
  contains
    procedure :: plus, val
  end type
  type grid
    real(8), allocatable :: u(:)
    real(8) :: h = 2, fixed(n) = 1
  contains
    procedure :: at
  end type
  type pt
    real(8) :: x, y
  end type
  type, extends(pt) :: pt3
    real(8) :: z
  end type
  type holder
    class(pt), allocatable :: one, many(:)
    type(dual) :: w(n)
  end type
contains
  elemental type(dual) function make(v)
    integer, intent(in) :: v
    make%v = v
    make%d = 1
  end function
  elemental type(dual) function plus(a, b)
    class(dual), intent(in) :: a, b
    plus%v = mod(a%v + b%v, 1009d0)
    plus%d = a%d * b%d
  end function
  elemental real(8) function val(a)
    class(dual), intent(in) :: a
    val = a%v
  end function
  elemental real(8) function at(g, i)
    class(grid), intent(in) :: g
    integer, intent(in) :: i
    at = g%u(i + 1) * g%h + g%fixed(i + 1)
  end function
  elemental real(8) function total(p)
    class(pt), intent(in) :: p
    total = p%x + p%y
  end function
end module
module work
  use shapes
  implicit none
contains
  subroutine add(a, b, c)
    type(dual) :: a(:), b(:), c(:)
    c(1:n-1) = plus(a(2:n), b(2:n)) ! parallel
  end subroutine
  subroutine sample(g, y)
    type(grid) :: g
    real(8) :: y(:)
    integer :: i
    do concurrent (i = 1:n-1) ! parallel
      y(i) = at(g, i)
    end do
  end subroutine
  subroutine sample_class(g, y)
    class(grid) :: g
    real(8) :: y(:)
    integer :: i
    do concurrent (i = 1:n-1) ! parallel
      y(i) = at(g, i)
    end do
  end subroutine
  subroutine totals(a, r)
    class(pt) :: a(:)
    type(pt3) :: r(:)
    integer :: i
    do concurrent (i = 1:n-1) ! parallel
      r(i)%x = total(a(i + 1))
    end do
  end subroutine
  subroutine totals_sized(a, r, extra)
    class(pt) :: a(n)
    class(pt), optional :: extra
    real(8) :: r(n)
    r = total(a)
    if (present(extra)) r = r + total(a) * total(extra)
  end subroutine
  subroutine held(h, r)
    type(holder) :: h
    real(8) :: r(:)
    integer :: i
    r = total(h%many) + val(h%w)
    do concurrent (i = 1:n)
      r(i) = r(i) + total(h%one)
    end do
  end subroutine
end module
program main
  use work
  implicit none
  type(dual), save :: a(n), b(n)
  type(grid), save :: g
  type(pt3), save :: p(n), q(n)
  type(holder), save :: h
  real(8), save :: y(n)
  integer :: i
  allocate (g%u(n))
  do i = 1, n
    a(i) = make(mod(i, 37))
    g%u(i) = mod(i, 13)
    p(i) = pt3(mod(i, 11), 1, 2)
  end do
  q = p
  h%w = a
  allocate (h%many, source=p)
  allocate (h%one, source=p(5))
  call add(a, a, b); y = val(b); call show('add', y)
  call add(a, b, a); y = val(a); call show('add_in_place', y)
  call sample(g, y); call show('sample', y)
  call sample(g, g%u); call show('sample_in_place', g%u)
  call sample_class(g, y); call show('class', y)
  call sample_class(g, g%u); call show('class_in_place', g%u)
  call totals(p, q); y = q%x; call show('totals', y)
  call totals(p, p); y = p%x; call show('totals_in_place', y)
  call totals_sized(p, y); call show('sized', y)
  call totals_sized(p, y, p(2)); call show('optional', y)
  call held(h, y); call show('held', y)
contains
  subroutine show(title, x)
    character(*) :: title
    real(8) :: x(:), s
    integer :: k
    s = 0
    do k = 1, size(x)
      s = s + x(k) * (mod(k, 101) + 1)
    end do
    print '(a, 1x, f0.0)', title, s
  end subroutine
end program
