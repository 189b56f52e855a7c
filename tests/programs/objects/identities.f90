! Questions about an object's dynamic type, and about whether a name stands for a procedure.
module things
  implicit none
  type, abstract :: thing
    real(8) :: k = 2
  end type
  type, extends(thing) :: plain
  end type
  type, extends(plain) :: fancy
    real(8) :: extra = 3
  end type
  type box
    class(thing), allocatable :: held
  end type
  abstract interface
    pure real(8) function curve(x)
      real(8), intent(in) :: x
    end function
  end interface
  type hooked
    procedure(curve), pointer, nopass :: hook => null()
  end type
  type, extends(hooked) :: scaled
    real(8) :: scale = 5
  end type
  procedure(curve), pointer :: chosen => null()
contains
  elemental real(8) function kinship(a, b, x)
    class(thing), intent(in) :: a, b
    real(8), intent(in) :: x
    kinship = x
    if (same_type_as(a, b)) kinship = kinship + 1000
    if (extends_type_of(mold=b, a=a)) kinship = kinship + 100000
  end function

  elemental real(8) function if_plain(each, x)
    type(box), intent(in) :: each
    real(8), intent(in) :: x
    type(plain) :: mold
    if_plain = merge(x, -x, extends_type_of(each%held, mold))
  end function

  pure real(8) function square(x)
    real(8), intent(in) :: x
    square = x * x
  end function

  pure real(8) function maybe(x, f)
    real(8), intent(in) :: x
    procedure(curve), optional :: f
    maybe = x
    if (present(f)) maybe = f(x)
  end function

  elemental real(8) function with_hook(self, x)
    class(scaled), intent(in) :: self
    real(8), intent(in) :: x
    with_hook = self%scale * x
    if (associated(self%hook)) with_hook = self%hook(with_hook)
  end function

  elemental logical function is_hooked(self)
    type(scaled), intent(in) :: self
    is_hooked = associated(self%hook)
  end function

  subroutine tabulate(y, f)
    real(8), intent(out) :: y(:)
    procedure(curve), optional :: f
    integer :: i
    y = [(maybe(1d0 * i, f), i = 1, size(y))] ! simd
    y = merge(y, -y, present(f)) ! simd
  end subroutine
end module

program identities
  use things
  implicit none
  integer, parameter :: n = 100
  class(thing), allocatable :: a, b, many(:)
  type(box) :: boxes(n)
  type(scaled) :: one, all(n)
  real(8) :: x(n), y(n)
  integer :: i, k, order(n)

  x = [(i, i = 1, n)]
  order = n + 1 - x
  allocate (fancy :: many(n))
  do k = 0, 3
    a = plain()
    b = plain()
    if (btest(k, 0)) a = fancy()
    if (btest(k, 1)) b = fancy()
    y = kinship(a, b, x) ! simd
    call show
    y = merge(x, -x, same_type_as(many, a)) ! simd
    call show
  end do
  do i = 1, n, 2
    allocate (fancy :: boxes(i)%held)
  end do
  y = if_plain(boxes, x) ! threads
  call show

  y = [(maybe(x(i)) + maybe(x(i), square), i = 1, n)] ! simd
  call show
  call tabulate(y)
  call show
  call tabulate(y, square)
  call show
  do k = 1, 2
    y = with_hook(one, x) ! simd
    call show
    do concurrent (i = 1:n) ! simd
      if (associated(chosen)) y(i) = chosen(x(i))
    end do
    call show
    y = merge(x, -x, associated(one%hook)) ! simd
    call show
    all(k::3) = one ! simd
    print *, associated(all(2)%hook)
    y = merge(x, -x, is_hooked(all)) ! simd
    call show
    forall (i = 1:n, associated(all(i)%hook)) y(order(i)) = 0 ! simd
    call show
    one%hook => square
    chosen => square
  end do
contains
  subroutine show
    print *, y(1), y(2), y(n), sum(y * x)
  end subroutine
end program
