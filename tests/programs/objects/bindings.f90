! Type-bound calls, operators and assignment on objects whose types are known when compiling.
module bodies
  implicit none
  private
  public :: body, charged, vec

  type body
    integer(1) :: tag = 1
    real(8) :: mass = 2
    integer, private :: secret = 7
    character(:), allocatable :: name
  contains
    procedure :: weight
    procedure :: twice_weight
    procedure, pass(self) :: scaled
    procedure, nopass :: square
    procedure :: grow, reset
    procedure, private :: by_integer, by_real
    generic :: times => by_integer, by_real
  end type

  type, extends(body) :: charged
    integer(2) :: charge = 3
    real(8), allocatable :: table(:)
  contains
    procedure :: weight => charged_weight
  end type

  type vec
    real(8) :: x = 0, y = 0
  contains
    procedure :: plus, minus, from_real
    procedure, pass(v) :: left_times
    generic :: operator(+) => plus
    generic :: operator(-) => minus
    generic :: operator(*) => left_times
    generic :: assignment(=) => from_real
  end type
contains
  elemental real(8) function weight(self, g)
    class(body), intent(in) :: self
    real(8), intent(in) :: g
    weight = self%mass * g + self%secret
  end function

  elemental real(8) function charged_weight(self, g)
    class(charged), intent(in) :: self
    real(8), intent(in) :: g
    charged_weight = self%body%weight(g) + self%charge * self%table(2) + self%tag
  end function

  elemental real(8) function twice_weight(self, g)
    class(body), intent(in) :: self
    real(8), intent(in) :: g
    twice_weight = 2 * self%weight(g) + as_body(self, g)
  end function

  ! A TYPE dummy hides the dynamic type from all that it is passed on to.
  elemental real(8) function as_body(plain, g)
    type(body), intent(in) :: plain
    real(8), intent(in) :: g
    as_body = weight_of(plain, g)
  end function

  elemental real(8) function weight_of(any, g)
    class(body), intent(in) :: any
    real(8), intent(in) :: g
    weight_of = any%weight(g)
  end function

  elemental real(8) function scaled(x, self, shift)
    real(8), intent(in) :: x
    class(body), intent(in) :: self
    real(8), intent(in), optional :: shift
    associate (m => self%mass, half => x / 2)
      scaled = m * half
    end associate
    if (present(shift)) scaled = scaled + shift
    select type (self)
    type is (charged)
      scaled = scaled + self%charge
    class default
      scaled = -scaled
    end select
  end function

  elemental real(8) function square(x)
    real(8), intent(in) :: x
    square = x * x
  end function

  elemental subroutine grow(self, by)
    class(body), intent(inout) :: self
    real(8), intent(in) :: by
    self%mass = self%mass + by
    self%secret = self%secret + 1
  end subroutine

  elemental subroutine reset(self)
    class(body), intent(inout) :: self
    self%mass = self%times(2)
  end subroutine

  elemental real(8) function by_integer(self, k)
    class(body), intent(in) :: self
    integer, intent(in) :: k
    by_integer = self%mass * k + 1
  end function

  elemental real(8) function by_real(self, k)
    class(body), intent(in) :: self
    real(8), intent(in) :: k
    by_real = self%mass * k - 1
  end function

  elemental real(8) function plus(a, b)
    class(vec), intent(in) :: a, b
    plus = a%x * b%y + a%y
  end function

  elemental real(8) function minus(a)
    class(vec), intent(in) :: a
    minus = -a%x
  end function

  elemental type(vec) function left_times(s, v)
    real(8), intent(in) :: s
    class(vec), intent(in) :: v
    left_times%x = s * v%x
    left_times%y = s * v%y
  end function

  elemental subroutine from_real(v, s)
    class(vec), intent(inout) :: v
    real(8), intent(in) :: s
    v%x = s
    v%y = v%y + mod(s, 3d0)
  end subroutine
end module

program bindings
  use bodies
  implicit none
  integer, parameter :: n = 301
  type(body) :: b, many(n)
  type(charged) :: c
  type(charged), allocatable :: ions(:)
  type(vec) :: v(n), w(n)
  real(8) :: x(n), y(n)
  integer :: i

  x = [(mod(i, 13), i = 1, n)]
  c%table = [4, 5, 6]
  allocate (ions(0:n - 1), source=c)
  y = b%weight(x) + c%weight(x) ! simd
  call show
  y = c%twice_weight(x) - b%twice_weight(g=x) + c%body%twice_weight(x) ! simd
  call show
  y = c%scaled(x) + b%scaled(shift=x, x=2d0) + c%square(x) ! simd
  call show
  y = b%times(x) + c%times(nint(x)) ! simd
  call show
  call many%grow(x) ! simd
  call show
  call ions(n - 1:0:-2)%grow(x(::2)) ! simd
  call show
  y = many%weight(x) + ions%twice_weight(1d0) ! simd
  call show
  where (x > 4) many%mass = ions%body%weight(x) ! simd
  call show
  call many%reset ! simd
  print *, sum(many%times(3)) ! simd
  v = x ! simd
  call show
  w = x + 1 ! simd
  call show
  y = (v + x * w) + (-v) ! simd
  call show
  ! The object that is read is one of those that are stored to.
  many%mass = many(2)%weight(x) ! simd
  print *, sum(many%mass)
  do concurrent (i = 1:n) ! simd
    associate (ion => ions(i - 1), tail => x(max(i - 2, 1):i))
      y(i) = ion%weight(tail(1)) + size(tail)
    end associate
  end do
  call show
contains
  subroutine show
    print *, y(1), y(2), y(100), y(n)
  end subroutine
end program
