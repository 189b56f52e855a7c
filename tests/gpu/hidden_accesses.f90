! Each routine has gfortran's code come at an array in a way that its statement does not show.
module hidden
  implicit none
  integer, parameter :: n = 300
  type :: pair
    integer :: x, y
  end type pair
  type :: window
    integer, pointer :: p(:) => null()
    integer :: count = 0
  end type window
  type :: field
    integer, pointer :: p(:) => null()
    integer, allocatable :: u(:)
  end type field
  type :: vector
    integer, allocatable :: v(:)
  contains
    procedure :: put
    generic :: assignment(=) => put
  end type vector
  type :: wrapper
    type(vector) :: inner
  end type wrapper
  type, abstract :: model
    integer :: steps = 0
  contains
    procedure(stepping), deferred :: step
  end type model
  type, extends(model) :: diffusion
    integer :: edge(n) = 3
    integer, allocatable :: w(:)
  contains
    procedure :: step
    procedure :: corner
  end type diffusion
  abstract interface
    subroutine stepping(self)
      import
      class(model), intent(inout) :: self
    end subroutine stepping
  end interface
contains
  subroutine put(to, from)
    class(vector), intent(inout) :: to
    type(vector), intent(in) :: from
    to%v = from%v + 1
  end subroutine put

  subroutine step(self)
    class(diffusion), intent(inout) :: self
    self%w = self%edge + self%steps
    self%edge = self%edge + self%w
    self%steps = self%corner()
  end subroutine step

  pure integer function corner(self)
    class(diffusion), intent(in) :: self
    corner = self%edge(2) + self%w(3)
  end function corner

  subroutine other_names_of_a_subscript()
    integer :: a(n), i, k, total
    a = [(3 * i, i = 1, n)]
    k = 1
    total = 0
    associate (same => k)
      do i = 1, 5
        same = same + 7
        total = total + a(k)
      end do
    end associate
    a = a + 1
    !GCC$ unroll 2
    do i = 1, 4
      total = total + a(i)
    end do
    print *, "subscripts", total
  end subroutine other_names_of_a_subscript

  subroutine components_of_each_element()
    type(pair), target :: pairs(n)
    integer, pointer :: q(:)
    integer :: i
    pairs%x = 1
    pairs%y = [(i, i = 1, n)]
    q => pairs%y
    print *, "pointer", q(290:292)
    associate (ys => pairs%y)
      pairs%y = pairs%y + pairs%x
      print *, "associate", ys(290:292)
    end associate
  end subroutine components_of_each_element

  subroutine bump(a)
    integer, intent(inout) :: a(:)
    a = a + 1
  end subroutine bump

  subroutine holders_of_such_pointers()
    type(pair), target, save :: pairs(n)
    type(window) :: windows(n)
    type(field) :: f
    integer :: i
    windows(1)%p => pairs%y
    f%p => pairs%x
    windows%count = [(i, i = 1, n)]
    f%u = windows%count * 2
    call bump(f%u)
    print *, "holders", windows(4)%count, f%u(5)
  end subroutine holders_of_such_pointers

  subroutine objects()
    type(wrapper) :: from, to
    type(diffusion), save :: known
    class(model), allocatable :: any
    integer :: i
    from%inner%v = [(i, i = 1, n)]
    to = from
    known%edge = known%edge + to%inner%v
    call known%step()
    known%edge = known%edge * 2
    allocate(any, source=known)
    do i = 1, 3
      call any%step()
    end do
    print *, "objects", any%steps, known%corner(), known%w(9)
  end subroutine objects

  subroutine sized_by(counts)
    integer, intent(in) :: counts(:)
    integer :: work(counts(2))
    character(counts(3)) :: text
    print *, "declarations", size(work), len(text)
  end subroutine sized_by

  subroutine any_columns(a, rows, columns)
    integer :: rows, columns, a(rows, 1), j, total
    total = 0
    do j = 1, columns
      total = total + a(1, 1 + modulo(7 * j, columns))
    end do
    print *, "columns", total
  end subroutine any_columns

  subroutine dummies()
    integer :: a(n), i
    a = [(i, i = 1, n)]
    call sized_by(a)
    a = a + 1
    call any_columns(a, 10, 30)
  end subroutine dummies

  subroutine output_loops()
    integer :: a(n), m(20, 15), i, j
    a = [(i, i = 1, n)]
    m = reshape(a, shape(m))
    print *, (a(2 * i), i = 9, 3, -2), (a(n - i), i = 1, 2), a(i + 50)
    print *, ((m(i, j), i = j, 4), m(i, 9), j = 2, 3)
  end subroutine output_loops
end module hidden

program hidden_accesses
  use hidden
  implicit none
  call other_names_of_a_subscript()
  call components_of_each_element()
  call holders_of_such_pointers()
  call objects()
  call dummies()
  call output_loops()
end program hidden_accesses
