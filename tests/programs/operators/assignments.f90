! Defined assignments, inheritance and finalizers.
module vectors
  implicit none
  type vector
    real, allocatable :: x(:, :)
    integer :: version = 0
  contains
    procedure :: add, weight, take
    generic :: operator(+) => add
    generic :: assignment(=) => take
  end type vector
  type, extends(vector) :: heavy
    real :: mass = 3
  contains
    procedure :: weight => heavy_weight
  end type heavy
  type fresh
    real, allocatable :: x(:)
    integer :: age = 5
  end type fresh
  type counted
    real, allocatable :: x(:)
  contains
    final :: count_one
  end type counted
  type hidden
    private
    real, allocatable :: x(:)
  end type hidden
  interface assignment(=)
    module procedure renew, unwrap
  end interface
  interface operator(*)
    module procedure fresh_product, counted_product, hidden_product
  end interface
  integer :: finals = 0
contains
  pure type(vector) function add(a, b)
    class(vector), intent(in) :: a, b
    allocate (add%x, mold=a%x)
    add%x = a%weight() * a%x + b%weight() * b%x
    add%version = max(a%version, b%version)
  end function add

  pure real function weight(a)
    class(vector), intent(in) :: a
    weight = 0.5
  end function weight

  pure real function heavy_weight(a)
    class(heavy), intent(in) :: a
    heavy_weight = a%mass
  end function heavy_weight

  pure subroutine take(a, b)
    class(vector), intent(inout) :: a
    class(vector), intent(in) :: b
    a%x = b%x
    a%version = a%version + b%version + 1
  end subroutine take

  pure subroutine renew(a, b)
    type(fresh), intent(out) :: a
    type(fresh), intent(in) :: b
    if (allocated(a%x)) deallocate (a%x)
    allocate (a%x(0:size(b%x) - 1), source=b%x)
  end subroutine renew

  pure subroutine unwrap(x, b)
    real, intent(out) :: x(:)
    type(fresh), intent(in) :: b
    x = b%x
  end subroutine unwrap

  pure type(fresh) function fresh_product(a, b) result(c)
    type(fresh), intent(in) :: a, b
    c%x = a%x * b%x
    c%age = a%age + b%age
  end function fresh_product

  type(counted) function counted_product(a, b) result(c)
    type(counted), intent(in) :: a, b
    c%x = a%x * b%x
  end function counted_product

  subroutine count_one(a)
    type(counted), intent(inout) :: a
    finals = finals + 1
  end subroutine count_one

  pure type(hidden) function hidden_product(a, b) result(c)
    type(hidden), intent(in) :: a, b
    c%x = a%x * b%x
  end function hidden_product

  subroutine fill(a, x)
    type(hidden), intent(out) :: a
    real, intent(in) :: x(:)
    a%x = x
    a = a * a * a  ! inlined
  end subroutine fill

  real function last(a)
    type(hidden), intent(in) :: a
    last = a%x(size(a%x))
  end function last

  subroutine show(a)
    class(vector), intent(in) :: a
    print *, a%version, lbound(a%x), ubound(a%x), a%x(::17, ::19)
  end subroutine show

  subroutine grow(a, b)
    class(vector), intent(inout) :: a
    class(vector), intent(in) :: b
    a = a + b + b  ! inlined
  end subroutine grow
end module vectors

program assignments
  use vectors
  implicit none
  integer :: i
  type(vector) :: a, b, c
  type(heavy) :: h
  type(fresh) :: f, g
  type(counted) :: p, q
  type(hidden) :: secret
  real :: ramp(2000)
  do i = 1, 2000
    ramp(i) = mod(i, 11) / 4.0
  end do
  allocate (a%x(0:49, 2:41), b%x(50, 40), h%x(-1:48, 40))
  a%x(:, :) = reshape(ramp, [50, 40]); b%x = 2; h%x = 1; b%version = 4
  c = a + b + a  ! inlined
  call show(c)
  b = a + c + b  ! inlined
  call show(b)
  h = a + h  ! inlined
  call show(h)
  a = h + a + h  ! inlined
  call show(a)
  deallocate (c%x); allocate (c%x(3, 3))
  c = b + h  ! inlined
  call show(c)
  call grow(a, h); call grow(h, b); call grow(c, c)
  call show(a); call show(h); call show(c)
  f%x = ramp; f%age = 1
  g = f * f  ! inlined
  g%age = 9
  g = g * f * g  ! inlined
  print *, g%age, lbound(g%x), g%x(::301)
  ramp = f * g  ! inlined
  print *, ramp(::301)
  p%x = ramp
  q = p * p * p  ! called
  print *, finals, q%x(::301)
  call fill(secret, f%x)
  secret = secret * secret * secret  ! called
  print *, last(secret)
end program assignments
