! Each routine leaves an array on the device, and then has the host come at it in another way.
module fields
  implicit none
  integer, parameter :: n = 600
  type :: grid
    integer :: cells = 0
    integer, allocatable :: u(:)
    integer :: edge(n) = 7
  end type grid
  type :: particle
    integer :: x, v
  end type particle
  type :: window
    integer, pointer :: p(:)
    integer :: extra
  end type window
  type :: counter
    integer, allocatable :: u(:)
  contains
    procedure :: bump
  end type counter
  integer :: shared(n)
  integer, allocatable, private :: hidden(:)
contains
  subroutine show(label, a)
    character(*), intent(in) :: label
    integer, intent(in) :: a(:)
    integer :: i, hash
    hash = 0
    do i = 1, size(a)
      hash = modulo(hash * 31 + a(i), 1000003)
    end do
    print *, label, hash
  end subroutine show

  subroutine fill(a, seed)
    integer, intent(out) :: a(:)
    integer, intent(in) :: seed
    integer :: i
    a = [(modulo(i * seed, 101), i = 1, size(a))]
  end subroutine fill

  subroutine double_flat(m, a)
    integer, intent(in) :: m
    integer, intent(inout) :: a(m)
    a = 2 * a + 1
  end subroutine double_flat

  subroutine double_contiguous(a)
    integer, contiguous, intent(inout) :: a(:)
    a = 2 * a + 3
  end subroutine double_contiguous

  subroutine double_any(a)
    integer, intent(inout) :: a(:)
    a = 2 * a + 5
  end subroutine double_any

  subroutine pass_on(a)
    integer, intent(inout) :: a(:)
    call double_any(a)
    call double_flat(size(a), a)
    a(2) = a(1)
    call double_any(a)
  end subroutine pass_on

  subroutine beside(first, rest)
    integer, intent(inout) :: first, rest(:)
    rest = rest + first
    first = first + 1
    rest = rest * first
    first = first + rest(1)
  end subroutine beside

  function ramp(a) result(b)
    integer, intent(in) :: a(:)
    integer :: b(size(a))
    b = a + 1
    b(1:1:2) = b(2)
    b = b * 3
  end function ramp

  function grown(a) result(g)
    integer, intent(in) :: a(:)
    type(grid) :: g
    g%u = a + 9
    g%edge = a - 9
  end function grown

  pure integer function total(a)
    integer, intent(in) :: a(:)
    total = sum(a)
  end function total

  integer function stirred()
    shared = shared + 1
    stirred = 1
  end function stirred

  subroutine reset(g)
    type(grid), intent(out) :: g
    g%edge(1) = g%edge(2) + 1
  end subroutine reset

  subroutine bump(self)
    class(counter), intent(inout) :: self
    self%u = self%u + 1
  end subroutine bump

  subroutine set_hidden(seed)
    integer, intent(in) :: seed
    if (.not. allocated(hidden)) allocate(hidden(n))
    call fill(hidden, seed)
  end subroutine set_hidden

  elemental integer function looked_up(i)
    integer, intent(in) :: i
    looked_up = hidden(modulo(i, n) + 1)
  end function looked_up

  elemental function spelled(i) result(text)
    integer, intent(in) :: i
    character(2) :: text
    text = achar(65 + modulo(looked_up(i), 26))
  end function spelled

  elemental subroutine through(w, k)
    type(window), intent(inout) :: w
    integer, intent(in) :: k
    if (k > 0) w%p(2) = w%p(1) + k + size(w%p)
  end subroutine through

  elemental integer function first_of(g)
    type(grid), intent(in) :: g
    first_of = g%u(1) + size(g%u)
  end function first_of

  recursive subroutine nested(depth, a)
    integer, intent(in) :: depth
    integer, intent(inout) :: a(:)
    integer :: own(n)
    own = a + depth
    if (depth > 0) call nested(depth - 1, own)
    a = modulo(a + own, 1009)
  end subroutine nested

  subroutine leave_a_local(seed)
    integer, intent(in) :: seed
    integer :: work(n)
    work = seed
    work = work + shared
    if (seed > 0) return
    shared = work
  end subroutine leave_a_local

  subroutine sized_by(a)
    integer, intent(in) :: a(:)
    integer :: work(a(1) + 1)
    print *, size(work)
  end subroutine sized_by

  subroutine apply(action, a)
    interface
      subroutine action(a)
        integer, intent(inout) :: a(:)
      end subroutine action
    end interface
    integer, intent(inout) :: a(:)
    call action(a)
    a(3) = -a(3)
    call action(a)
  end subroutine apply

  subroutine maybe(a, b)
    integer, intent(inout) :: a(:)
    integer, intent(in), optional :: b(:)
    integer :: i
    a = a + 1
    do i = 1, size(a)
      if (present(b)) a(i) = a(i) + b(i)
    end do
  end subroutine maybe
end module fields

program host_code
  use fields
  implicit none
  call copies_at_calls()
  call results_and_functions()
  call headers()
  call lifetimes()
  call structures()
  call pointers()
  call transfers()
  call other_names()
contains
  subroutine copies_at_calls()
    integer :: a(2 * n), m(30, 40), i
    type(particle) :: p(n)
    call fill(a, 3)
    call double_flat(n, a(1::2))
    call double_contiguous(a(2::2))
    call pass_on(a(2 * n:1:-3))
    call double_flat(n, a(5))
    call show("sections", a)
    a = a + 1
    call beside(a(2), a(1::2))
    call show("a scalar in a gap", a)
    p%x = a(:n)
    p%v = 1
    call pass_on(p%x)
    p%v = p%v + p%x
    call show("components", p%v)
    m = reshape(a, shape(m))
    do i = 1, 30, 7
      call pass_on(m(i, :))
      call pass_on(m(:, i))
    end do
    call show("rows and columns", reshape(m, [size(m)]))
    call apply(double_any, a)
    call maybe(a)
    call maybe(a(:n), a(n + 1:))
    call show("dummy procedures", a + 0)
  end subroutine copies_at_calls

  subroutine results_and_functions()
    integer :: a(n), b(n), k
    type(grid) :: g
    call fill(a, 5)
    b = ramp(a)
    a = ramp(a) + b
    do k = 1, 3
      a(k) = modulo(total(a), 97)
      b = b + a
    end do
    call show("results", b)
    g = grown(b)
    print *, g%u(3), g%edge(4)
    shared = a
    k = stirred()
    print *, stirred(), shared(5)
    call sized_by(modulo(a, 5))
    a = modulo(a, 7)
    call sized_by(a)
  end subroutine results_and_functions

  subroutine headers()
    integer :: a(n), i, k
    call fill(a, 7)
    do while (a(9) < 500)
      a = a + 100
      if (a(1) < 0) cycle
    end do
    shared = 0
    do k = 1, 3
      a = a + k
      if (stirred() == 5) then
        print *, "never"
      else if (shared(1) == 2) then
        print *, "second", a(4)
      else if (a(2) > 0) then
        a(2) = -1
      end if
      select case (modulo(a(3), 2))
      case (0)
        a(3) = a(3) + 1
      end select
      do i = 1, modulo(a(7), 5) + 1
        a(i + 1) = a(i) + a(n - i)
      end do
    end do
    a = a * 2
    do 10 i = 1, 3
10  if (a(i) > 0) a(i) = 0
    k = 0
20  k = k + 1
    a = a + k
    if (a(20) - 1400) 20, 20, 30
30  call show("headers", a)
  end subroutine headers

  subroutine lifetimes()
    integer, allocatable :: a(:), b(:), spare(:)
    integer :: i, k
    allocate(a(n), b(n))
    call fill(a, 11)
    do k = 1, 4
      b = a + k
      call move_alloc(a, spare)
      call move_alloc(b, a)
      call move_alloc(spare, b)
      a(k) = b(k + 1)
      call leave_a_local(modulo(k, 2))
      block
        integer :: own(n)
        own = a
        if (k == 2) cycle
        own(1) = 0
        a = a + own
      end block
    end do
    a = a + 1
    do i = 1, 3
      call move_alloc(a, spare)
      call move_alloc(b, a)
      call move_alloc(spare, b)
      a(i) = a(i) + 1
    end do
    a = [a, b(:5)]
    deallocate(b)
    allocate(b, source=a)
    b = b + a
    call nested(3, b(:n))
    call show("lifetimes", b + shared(9))
  end subroutine lifetimes

  subroutine structures()
    type(grid) :: g, h, many(40)
    type(counter) :: c
    integer :: firsts(40), i, k
    allocate(g%u(n), c%u(n))
    call fill(g%u, 13)
    g%edge = g%u * 2
    h = g
    h%u = h%u + h%edge
    call reset(g)
    g%edge = g%edge + h%u
    call show("copies of structures", g%edge)
    do k = 1, 40
      many(k)%u = h%u(k:2 * k)
    end do
    firsts = first_of(many)
    do k = 1, 40, 3
      do i = 1, size(many(k)%u)
        many(k)%u(i) = many(k)%u(i) + i
      end do
    end do
    deallocate(many(2)%u)
    allocate(many(2)%u(9), source=4)
    firsts = firsts + first_of(many)
    call show("allocatable components", firsts)
    c%u = h%u
    call c%bump()
    c%u(1) = 0
    call c%bump()
    call show("bound procedures", c%u)
    call set_hidden(3)
    h%u = looked_up(h%u)
    call set_hidden(5)
    print *, spelled(h%u(:20)), looked_up(4)
  end subroutine structures

  subroutine pointers()
    integer, target :: a(n), b(n)
    integer, pointer :: p(:), one
    type(window) :: w(50)
    integer :: chosen(50), i
    call fill(a, 17)
    b = 5
    one => a(8)
    a = a + 1
    one = one * 2
    do i = 1, 50
      chosen(i) = modulo(i, 3)
      ! The others point nowhere, and the elemental call does not follow them.
      if (chosen(i) == 1) w(i)%p => a(i * 10:i * 10 - 4:-2)
      if (chosen(i) == 2) w(i)%p => b(i * 10:i * 10 + 3)
    end do
    b(1) = b(n)
    call through(w, chosen)
    call show("through pointer components", a + b)
    do i = 1, 4
      p => a
      if (modulo(i, 2) == 0) p => b
      p(i) = p(i + 20)
    end do
    associate (left => a(:n / 2), sums => a + b)
      left = left + sums(n / 2 + 1:)
      left(1) = sums(1)
    end associate
    call show("pointers", a - b)
  end subroutine pointers

  subroutine transfers()
    integer :: a(n), b(n), i, status
    character(200) :: line
    namelist /group/ b
    call fill(a, 19)
    write (line, *) (a(i), i = 1, 5), a(n - 2:)
    b = a + 1
    read (line, *, iostat=status, end=40) i, b(i), b(30:33)
40  a = a + b
    line = "&group b(7) = 123 /"
    b = b * 2
    read (line, nml=group)
    a = a + b
    call mvbits(a(1), 0, 3, a(2), 4)
    print *, findloc(a, a(77), 1), transfer(a(3:4), 1_8)
    call show("transfers", a + 1)
  end subroutine transfers

  subroutine other_names()
    integer :: a(n), front(10)
    equivalence (a, front)
    call fill(a, 23)
    front(4) = front(5)
    a = a + 1
    print *, front
    call legacy(a, n)
    call show("other names", a + 1)
  end subroutine other_names
end program host_code

subroutine legacy(x, n)
  integer x(*), y(600)
  common /store/ y
  near(i) = x(i) + y(i + 1)
  y = x(1:600) * 2
  x(1:n) = x(1:n) + y
  call touch_common
  y = y + near(3)
  x(1:n) = x(1:n) + y
end

subroutine touch_common
  common /store/ i, j, rest(598)
  integer rest
  i = j + rest(5)
end
