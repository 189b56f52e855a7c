! Each way to name a polymorphic object must give its dynamic type, and the spacing of its elements.
module shapes
  implicit none
  integer, parameter :: n = 90
  type shape
    integer :: size = 1
  contains
    procedure :: area, assign_number
    generic :: assignment(=) => assign_number
  end type
  type, extends(shape) :: labelled
    character(:), allocatable :: label
    integer(1) :: small = 2
    class(shape), allocatable :: parts(:), part
    character(:), allocatable :: words(:)
  end type
  type, extends(labelled) :: prism
    integer(2) :: height = 5
  contains
    procedure :: area => prism_area
  end type
  type nothing
  end type
  type, extends(nothing) :: something
    type(nothing) :: empty
    integer :: weight = 4
  end type
  type scene
    class(shape), allocatable :: all(:)
    class(shape), pointer :: chosen => null(), some(:) => null()
  end type
  class(shape), allocatable :: global(:)
contains
  elemental integer function area(self, k)
    class(shape), intent(in) :: self
    integer, intent(in) :: k
    area = self%size * k
  end function

  elemental integer function prism_area(self, k)
    class(prism), intent(in) :: self
    integer, intent(in) :: k
    prism_area = self%size * k * self%height + self%small
    if (allocated(self%part)) prism_area = prism_area + self%part%size
  end function

  elemental subroutine assign_number(self, k)
    class(shape), intent(inout) :: self
    integer, intent(in) :: k
    self%size = k
  end subroutine

  subroutine dummies(explicit, endless, aimed, owned, k, y)
    class(shape), intent(in) :: explicit(n), endless(*)
    class(shape), pointer, intent(in) :: aimed(:)
    class(shape), allocatable, intent(in) :: owned(:)
    integer, intent(in) :: k(n)
    integer, intent(out) :: y(n)
    integer :: i
    y = explicit%area(k) + 2 * owned%area(1) ! simd
    forall (i = 1:n / 2) y(i) = y(i) + endless(i)%area(i) + 3 * aimed(i)%area(2) ! simd
  end subroutine

  ! gfortran 16 misplaces `from_one(1)` if the argument counts from 0, and `from_two(2)` if from 1.
  subroutine other_bounds(from_one, from_two, y)
    class(shape), intent(in) :: from_one(:), from_two(2:)
    integer, intent(out) :: y(n)
    y = from_one%size
    y = y + 3 * from_two%area(2)
  end subroutine

  subroutine anything(x, k)
    class(*), intent(inout) :: x(:)
    integer, intent(in) :: k(:)
    select type (x)
    type is (integer)
      x = x * 2 + k ! simd
    class is (shape)
      x%size = x%area(k) ! simd
    end select
  end subroutine

  subroutine any_rank(x)
    integer, intent(inout) :: x(..)
    select rank (x)
    rank (1)
      x = x + 1 ! simd
    rank (2)
      x(:, 2) = x(:, 1) - x(:, 2) ! simd
    end select
  end subroutine
end module

program selectors
  use shapes
  implicit none
  type(scene), target :: s(2)
  type(prism), target :: prisms(n), from_zero(0:n - 1)
  type(shape) :: plain(n), again(n)
  type(something) :: things(n)
  integer :: i, k(n), y(n), table(n, 2)

  k = [(i, i = 1, n)]
  prisms%height = int(k, 2) ! simd
  prisms = k + 3 ! simd
  allocate (prisms(7)%part)
  allocate (prism :: s(2)%all(n), global(n))
  s(2)%all = k ! simd
  global%size = 2 * k ! simd
  s(2)%chosen => prisms(7)
  s(2)%some => prisms
  y = s(2)%all%area(k) + s(2)%chosen%area(k) + global(3)%area(k) ! simd
  call show
  y = s(2)%some(n)%area(k) ! simd
  call show
  call dummies(prisms, global, s(2)%some, s(2)%all, k, y)
  call show
  from_zero%size = k
  call other_bounds(from_zero, prisms, y)
  call show
  associate (one => s(2)%all(4), several => global)
    y = one%area(k) + several%area(2) ! simd
  end associate
  call show
  select type (kind => s(2)%all)
  class is (labelled)
    y = kind%area(k) + kind(2)%area(k) + kind%small ! simd
  end select
  call show
  call anything(y(n:1:-1), k)
  call show
  call anything(prisms, k)
  print *, prisms(n)%size
  table = reshape([k, y], [n, 2])
  call any_rank(table(::2, :))
  call any_rank(y(::3))
  call show
  print *, sum(table)
  plain = k ! simd
  again = plain(n:1:-1) ! simd
  things = something(empty=nothing(), weight=6) ! simd
  y = things%weight * again%size ! simd
  call show
contains
  subroutine show
    print *, sum(y * k)
  end subroutine
end program
