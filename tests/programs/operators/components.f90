! Operators from interface blocks, with intrinsic assignment. Bounds, allocation and the other
! components must end as they do when the operators are called.
module fields
  implicit none
  type mesh
    real :: step = 0.5
  end type mesh
  type units
    integer :: length = 0, time = 0
  end type units
  type field
    real, allocatable :: x(:)
    integer, allocatable :: marks(:)
    character(6) :: name = 'none'
    character(:), allocatable :: story
    type(units) :: unit
    type(mesh), pointer :: on => null()
    real :: range(2) = [-1, 1]
  end type field
  type pair
    real(8), allocatable :: p(:), q(:)
  end type pair
  interface operator(+)
    module procedure add, add_pairs
  end interface
  interface operator(-)
    module procedure subtract, negate
  end interface
  interface operator(*)
    module procedure multiply, scaled, scaled_pair
  end interface
  interface operator(.dot.)
    module procedure dot
  end interface
contains
  pure function add(a, b) result(c)
    type(field), intent(in) :: a, b
    type(field) :: c
    if (size(a%x) /= size(b%x)) error stop 'sizes differ'
    allocate (c%x(lbound(a%x, 1):ubound(a%x, 1)))
    c%x(:) = a%x + b%x
    c%name = a%name
    c%unit = a%unit
  end function add

  function subtract(a, b) result(c)
    type(field), intent(in) :: a, b
    type(field) :: c
    c = a
    c%x = c%x - b%x
  end function subtract

  elemental function negate(a) result(c)
    type(field), intent(in) :: a
    type(field) :: c
    c = field(x=-a%x, name='minus ' // a%name)
  end function negate

  function multiply(a, b) result(c)
    type(field), intent(in) :: a, b
    type(field) :: c
    allocate (c%x, source=a%x)
    c%x = c%x * b%x
    c%unit = units(a%unit%length + b%unit%length, a%unit%time + b%unit%time)
    c%story = a%name // '*' // b%name
    c%range = a%range * b%range(2:1:-1)
    c%on => a%on
  end function multiply

  pure function scaled(s, a) result(c)
    real, intent(in) :: s
    type(field), intent(in) :: a
    type(field) :: c
    real, allocatable :: work(:)
    allocate (work, mold=a%x)
    work = s * a%x
    call move_alloc(to=c%x, from=work)
    if (allocated(a%marks)) c%marks = a%marks
  end function scaled

  function slope(a, edge) result(c)
    type(field), intent(in) :: a
    real, intent(in), optional :: edge
    type(field) :: c
    c = a
    associate (x => a%x, d => c%x, first => lbound(a%x, 1), last => ubound(a%x, 1))
      d(first + 1:last - 1) = (x(first + 2:) - x(:last - 2)) / (2 * a%on%step)
      if (present(edge)) then
        d(first) = edge
      else
        d(first) = x(first + 1) - x(first)
      end if
    end associate
    c%unit%length = c%unit%length - 1
  end function slope

  pure function halved(a) result(c)
    type(field), intent(in) :: a
    type(field) :: c
    c%x = a%x(::2)
  end function halved

  pure function smoothed(a) result(c)
    type(field), intent(in) :: a
    type(field) :: c
    integer :: i
    c%x = a%x
    do i = lbound(a%x, 1) + 1, ubound(a%x, 1)
      c%x(i) = (c%x(i - 1) + a%x(i)) / 2
    end do
  end function smoothed

  pure real function dot(a, b)
    type(field), intent(in) :: a, b
    dot = maxval(a%x * b%x)
  end function dot

  pure type(pair) function add_pairs(a, b)
    type(pair), intent(in) :: a, b
    add_pairs = pair(a%p + b%p, a%q + b%q)
  end function add_pairs

  pure type(pair) function scaled_pair(s, a)
    real(8), intent(in) :: s
    type(pair), intent(in) :: a
    scaled_pair%p = s * a%p
    scaled_pair%q = s * a%q
  end function scaled_pair

  pure type(pair) function turned(a)
    type(pair), intent(in) :: a
    turned%p = cshift(a%q, 1)
    turned%q = -a%p
  end function turned

  pure type(pair) function swapped(a)
    type(pair), intent(in) :: a
    swapped%p = a%q
    swapped%q = a%p
  end function swapped

  subroutine show(a)
    type(field), intent(in) :: a
    print *, a%name, a%unit, a%range, associated(a%on), allocated(a%marks), allocated(a%story)
    print *, lbound(a%x), ubound(a%x), a%x(::397), a%x(ubound(a%x, 1):)
    if (allocated(a%marks)) print *, lbound(a%marks), a%marks
    if (allocated(a%story)) print *, a%story, len(a%story)
  end subroutine show

  subroutine update(c, a, b)
    type(field) :: c, a, b
    c = slope(a) - b
  end subroutine update
end module fields

program components
  use fields
  implicit none
  integer, parameter :: n = 2000
  type(mesh), target :: coarse
  type(field) :: a, b, c, d, e, many(3), empty
  type(field), allocatable :: later
  type(pair) :: s
  integer :: i, k
  allocate (a%x(0:n - 1), b%x(-3:n - 4), empty%x(5:4))
  do i = 0, n - 1
    a%x(i) = mod(i, 13) / 8.0
    b%x(i - 3) = mod(i, 7) - 2.5
  end do
  a%name = 'first'; a%unit = units(1, -1); a%on => coarse; a%story = 'long ago'
  allocate (a%marks(2:4), source=7)
  b%name = 'second'; b%marks = [1]; b%range = [3, 4]
  c = a + b  ! inlined
  call show(c)
  do k = 1, 2  ! the first has other bounds, and the second has these
    c = b + a * a  ! inlined
    call show(c)
  end do
  d = a - 2.0 * b  ! inlined
  call show(d)
  d = d - d * b  ! inlined
  call show(d)
  do k = 1, 2  ! the first frees components
    d = -(a + d)  ! inlined
    call show(d)
  end do
  e = a * b  ! inlined
  call show(e)
  e = e * e  ! inlined
  call show(e)
  a = a - 0.25 * slope(a * b, 9.0)  ! inlined
  call show(a)
  a = slope(slope(a))  ! inlined
  call show(a)
  do k = 1, 3
    many(k) = a + b  ! inlined
    many(k) = many(1) + many(k)  ! inlined
    call show(many(k))
  end do
  do k = 1, 2
    later = a + a  ! inlined
    call show(later)
  end do
  call show(a * b + b)  ! inlined
  print *, (a + b) .dot. (a - b)  ! inlined
  if (((a + b) .dot. b) > 1) print *, 'large'  ! inlined
  e = a - smoothed(a + b) - b  ! inlined
  call show(e)
  c = halved(a + c)
  call show(c)
  c = halved(a * a)
  call show(c)
  c = empty + empty
  call show(c)
  deallocate (b%marks)
  call show(2.0 * b)  ! inlined
  call update(d, a, b)
  call show(d)
  call update(a, a, b)
  call show(a)
  call update(b, a, b)
  call show(b)
  s%p = a%x(:); s%q = b%x(:)
  do k = 1, 2
    s = s + 0.5d0 * turned(s)  ! inlined
    s = swapped(s)  ! inlined
    s = s + 0.25d0 * s  ! inlined
  end do
  print *, s%p(::397), s%q(::397), lbound(s%p), lbound(s%q)
end program components
