! Code that breaks the standard and works under gfortran, at -O0 and at -O2 alike.
! Each routine is called lawfully too, so a line marked "parallel" must still run in parallel.
! A line marked "in place" has only calls whose arrays are one and the same, or take turns.
module state
  implicit none
  integer, parameter :: n = 3000
  real :: field(n), hidden(n), gain
  type grid
    real, allocatable :: u(:)
  end type
  type pair
    real :: x, y
  end type
  type counter
    integer, pointer :: hits(:)
  end type
contains
  subroutine show(name, a)
    character(*) :: name
    real :: a(:)
    integer(8) :: hash
    integer :: i
    hash = 0
    do i = 1, size(a)
      hash = mod(hash * 31 + transfer(a(i), 1), 1000000007_8)
    end do
    print '(a, 1x, i0)', name, hash
  end subroutine

  subroutine fill(a)
    real :: a(:)
    integer :: i
    do i = 1, size(a)
      a(i) = mod(i * 7, 64)
    end do
  end subroutine

  subroutine reverse(x, y)
    real :: x(:), y(:), work(size(x))
    work = x(size(x):1:-1) ! parallel
    y = work ! parallel
  end subroutine

  subroutine reverse_field(y)
    real :: y(n), work(n)
    work = field(n:1:-1) + 1 ! parallel
    y = work ! parallel
  end subroutine

  subroutine reverse_component(g, y)
    type(grid) :: g
    real :: y(:), work(size(y))
    work = g%u(size(y):1:-1) + 2 ! parallel
    y = work ! parallel
  end subroutine

  elemental real function mirrored(i)
    integer, intent(in) :: i
    mirrored = hidden(n + 1 - i)
  end function

  subroutine reverse_hidden(hidden, at)
    real :: hidden(n), work(n)
    integer :: at(n)
    work = mirrored(at) ! parallel
    hidden = work ! parallel
  end subroutine

  subroutine scale_both(a, b, s)
    real :: a(:), b(:), s, t(size(a))
    a = a + 1 ! parallel
    call show('between', a(:1))
    t = b * 2 ! parallel
    b = t + s ! parallel
  end subroutine

  subroutine total_then_scale(a, b, s)
    real :: a(:), b(:), s
    s = maxval(a) ! parallel
    b = a * gain ! parallel
  end subroutine

  subroutine double(x, y)
    real :: x(:), y(:)
    y = 2 * x + 1 ! in place
  end subroutine

  subroutine halves(x, y)
    real :: x(:, :), y(:, :)
    y = x(:, size(x, 2):1:-1) ! in place
  end subroutine

  pure function flipped(x) result(r)
    real, intent(in) :: x(:)
    real :: r(size(x)), t(size(x))
    t = x(size(x):1:-1)
    r = t
  end function

  subroutine flip(x, y)
    real :: x(:), y(:)
    y = flipped(x) + 1 ! parallel
  end subroutine

  elemental subroutine carry(from, to)
    real, intent(in) :: from
    real, intent(inout) :: to
    to = mod(from + to, 97.0)
  end subroutine

  subroutine carry_along(a, gap)
    real :: a(:)
    integer :: gap
    call carry(a(:n / 2), a(1 + gap:n / 2 + gap)) ! parallel
  end subroutine

  elemental subroutine bump(c)
    type(counter), intent(inout) :: c
    c%hits = c%hits + 1
  end subroutine

  subroutine bump_all(c)
    type(counter) :: c(:)
    call bump(c) ! parallel
  end subroutine

  subroutine scatter(a, at, b)
    real :: a(:), b(:)
    integer :: at(:)
    a(at) = a(at) + b ! parallel
  end subroutine

  subroutine scatter_rows(a, at, b)
    real :: a(:, :), b(:, :)
    integer :: at(:)
    a(at, :) = b ! parallel
  end subroutine

  subroutine scatter_computed(a, m)
    real :: a(:)
    integer :: m, i
    forall (i = 1:n) a(mod(i * 7, m) + 1) = i ! parallel
  end subroutine

  subroutine scatter_some(a, at)
    real :: a(:)
    integer :: at(:), i
    forall (i = 1:n, at(i) > 0) a(at(i)) = i ! parallel
  end subroutine

  subroutine scatter_packed(a, at)
    real :: a(:)
    integer :: at(:)
    a(pack(at, at > 0)) = a(1) + 5 ! parallel
  end subroutine

  subroutine segments(a, first, length)
    real :: a(:)
    integer :: first(:), length, i
    forall (i = 1:size(first)) a(first(i):first(i) + length) = i ! parallel
  end subroutine

  subroutine flat(a, rows)
    real :: a(:)
    integer :: rows, i, j
    forall (j = 1:50) ! parallel
      forall (i = 1:60) a(i + (j - 1) * rows) = i + 100 * j
    end forall
  end subroutine

  pure real function histogram_peak(k)
    integer, intent(in) :: k
    integer :: bins(64), i
    real :: counts(8)
    do i = 1, 64
      bins(i) = mod(i * k, 8) + 1
    end do
    counts = 0
    counts(bins) = counts(bins) + 1
    histogram_peak = maxval(counts)
  end function

  subroutine turn(x, y)
    real, target :: x(60, 50), y(:, :)
    y = cshift(x, -1, dim=2) ! parallel
  end subroutine

  subroutine copy(x, y)
    real :: x(:), y(:)
    y = x + 3 ! parallel
  end subroutine
end module

subroutine strided(m, x, incx, y, incy)
  dimension x(*), y(*)
  y(1:m) = x(1:1 + (m - 1) * incx:incx) ! parallel
  forall (i = 1:m) y(1 + (i - 1) * incy) = y(1 + (i - 1) * incy) + i ! parallel
end

subroutine reverse_old(m, x, y)
  dimension x(1), y(1), work(3000)
  work(1:m) = x(m:1:-1) ! parallel
  y(1:m) = work(1:m) ! parallel
end

subroutine reverse_in_place(m, x)
  dimension x(1)
  x(1:m) = x(m:1:-1) + 0.5
end

subroutine gather_old(m, x, at, y)
  dimension x(1), y(1), work(3000)
  integer at(1)
  work(1:m) = x(at(1:m)) ! parallel
  y(1:m) = work(1:m) ! parallel
end

subroutine next_column(a, rows, m)
  integer rows
  dimension a(rows, 3), work(3000)
  work(1:m) = a(m:1:-1, 1) ! parallel
  a(1:m, 2) = work(1:m) ! parallel
end

subroutine through_common(m)
  common /block/ a(1000), b(1000), c(1000)
  dimension work(3000)
  work(1:m) = a(m:1:-1) ! parallel
  b(1:m) = work(1:m) ! parallel
end

subroutine common_as_dummy(y)
  common /block/ a(1000), b(1000), c(1000)
  dimension y(1000), work(1000)
  work = b(1000:1:-1) + 4 ! parallel
  y = work ! parallel
end

program main
  use state
  implicit none
  real :: a(n), b(n), whole(3000), table(60, 50), other(60, 50)
  common /block/ whole
  type(grid) :: g
  type(pair) :: points(n)
  type(counter) :: counters(200)
  integer, target :: hits(4, 200)
  integer :: at(n), same(n), some(n), i, k, none

  none = command_argument_count()
  do i = 1, n
    at(i) = mod(i * 7, n) + 1
    same(i) = (i + 3) / 4
    some(i) = at(i) * mod(i, 2)
    points(i) = pair(i, -i)
  end do
  call fill(a); call fill(b); call fill(field); call fill(hidden); call fill(whole)
  allocate (g%u(n)); call fill(g%u)
  gain = 2

  call reverse(a, b); call reverse(a, a); call show('two dummies', a)
  call reverse_field(b); call reverse_field(field); call show('module', field)
  call reverse_component(g, b); call reverse_component(g, g%u); call show('component', g%u)
  call reverse_hidden(b, at); call reverse_hidden(hidden, at); call show('hidden', hidden)
  call scale_both(a, b, gain); call scale_both(a, b, b(5)); call show('scalar', b)
  call total_then_scale(a, b, field(1)); call total_then_scale(a, b, gain); call show('gain', b)
  call double(a, a); call double(a(1::2), a(2::2)); call show('in place', a)
  table = reshape(a, shape(table))
  call halves(table(:30, :), table(31:, :)); call show('halves', [table])
  call flip(a, b); call flip(a, a); call show('inlined', a)
  call carry_along(a, n / 2); call carry_along(a, 1 + none); call show('elemental', a)

  hits = 0
  do k = 0, 1
    do i = 1, size(counters)
      counters(i)%hits => hits(:, merge(i, 1, k == 0))
    end do
    call bump_all(counters)
  end do
  print *, hits(1, 1:2)

  call scatter(a, at, b); call scatter(a, same, b); call show('scatter', a)
  other = table + 1
  call scatter_rows(table, [(61 - i, i = 1, 60)], other)
  call scatter_rows(table, same(:60), other); call show('rows', [table])
  call scatter_computed(a, n); call scatter_computed(a, 100); call show('computed', a)
  call scatter_some(a, some); call scatter_some(a, same); call show('masked', a)
  call scatter_packed(a, some); call scatter_packed(a, same); call show('packed', a)
  call segments(a, [(1 + 10 * i, i = 0, 200)], 9)
  call segments(a, [(1 + 10 * i, i = 0, 200)], 700); call show('segments', a)
  call flat(a, 60); call flat(a, 7); call show('flat', a)
  forall (i = 1:3) b(i) = histogram_peak(i + none)
  call show('inside a function', b(:3))
  call turn(table, other); call turn(table, table); call show('targets', [table])
  call copy(a, b); call copy(a(:n / 2), b); call show('shapes', b)

  call fill(a)
  call strided(1000, a, 2, b, 3); call strided(n, a, none, b, none); call show('strides', b)
  call reverse_old(1000, a, a(1001)); call reverse_old(2000, a, a(500)); call show('a(1)', a)
  call reverse_in_place(n, a); call show('a(1) in place', a)
  call gather_old(1000, a, same, a(1001)); call gather_old(2000, a, at, a(500))
  call show('gather from a(1)', a)
  call next_column(a, 1000, 1000); call next_column(a, 1000, 1900); call show('columns', a)
  call through_common(1000); call through_common(1900); call show('common', whole)
  call common_as_dummy(whole); call common_as_dummy(whole(1001)); call show('as a dummy', whole)
end program
