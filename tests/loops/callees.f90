! Loops whose callees store to more than their results, or take their arguments in old ways.
module state
  implicit none
  integer, parameter :: n = 157, m = 6
  logical, parameter :: verbose = .false.
  integer :: scratch, field(n), stream = 1
  integer, private :: hidden(n)
contains
  integer function draw(seed)
    integer :: seed
    seed = modulo(seed * 75 + 74, 65537)
    draw = seed
  end function

  subroutine prepare(x)
    integer, intent(in) :: x
    if (verbose) print *, x
    scratch = x * x + 1
  end subroutine

  subroutine finish(i)
    integer :: i
    field(i) = scratch - i
    hidden(i) = -i
  end subroutine

  integer function after_change(x)
    integer, intent(in) :: x
    scratch = x + 7
    after_change = scratch + 1
  end function

  subroutine column(x, count)
    integer :: count, x(count), work(count), k
    do k = 1, count
      work(k) = x(count + 1 - k)
    end do
    x = work + 1
  end subroutine

  subroutine allocating(x)
    integer :: x(:)
    integer, allocatable :: work(:), twice(:)
    allocate(work(0:size(x) - 1))
    work(:) = x(size(x):1:-1)
    twice = 2 * work
    x = twice + work(0) + lbound(work, 1)
    deallocate(work)
  end subroutine

  subroutine pointing(x, j)
    integer, target :: x(:, :)
    integer, intent(in) :: j
    integer, pointer :: part(:), first
    part => x(2:, j)
    first => x(1, j)
    first = first + sum(part)
    part(1) = size(part)
  end subroutine

  function grown(x) result(y)
    integer :: x
    integer, allocatable :: y(:)
    y = [x, 2 * x, 3 * x]
  end function

  subroutine look_up(x, name)
    integer :: x, c(0:3), d(2, 2), e, j
    character(*) :: name
    data c(0), c(2) /3, 5/, e /9/
    data (d(1, j), j = 1, 2) /1, 2/, d(2, 1), d(2, 2) /2*7/
    data c(3) /11/
    if (trim(name) == 'tables') x = c(modulo(x, 4)) * e + d(1 + modulo(x, 2), 1 + modulo(x / 2, 2))
  end subroutine

  subroutine hand_on(x, change)
    integer :: x
    integer, save :: tally = 0
    external change
    call change(tally)
    x = x + tally
  end subroutine

  subroutine raise(x)
    integer :: x
    x = x + 1
  end subroutine

  subroutine nudge(i)
    integer :: i
    if (i == 5) i = i + 0
  end subroutine

  integer function counted(x)
    integer :: x
    integer, save :: calls = 0
    calls = calls + 1
    counted = x + calls
  end function

  subroutine show_hidden()
    print '(10i8)', hidden
  end subroutine
end module

subroutine false_bounds(x, count)
  integer :: count, x(1), k
  do k = 1, count
    x(k) = x(k) * 2 + k
  end do
end subroutine

subroutine as_matrix(x, rows, columns)
  integer :: rows, columns, x(rows, *), p, q
  do q = 1, columns
    do p = 1, rows
      x(p, q) = x(p, q) + 10 * p + q
    end do
    call false_bounds(x(2, q), 1)
  end do
end subroutine

subroutine in_common(x)
  integer :: x, y
  common /kept/ y
  y = x + 3
end subroutine

integer function square(x)
  integer :: x
  square = x * x
end function

subroutine apply(f, x, count)
  integer :: count, x(count), i
  integer, external :: f
  do i = 1, count  ! simd
    x(i) = modulo(f(x(i)), 1009)
  end do
end subroutine

program callees
  use state
  implicit none
  integer :: a(n), cube(2, 3, n), flat(m * n), i, seed, t, shared
  integer, target :: q(m, n)
  integer, pointer :: view(:), last(:)
  integer, allocatable :: sized(:), unsized(:), brief(:)
  integer, external :: square
  common /kept/ shared

  a = [(modulo(i * 31, 97), i = 1, n)]
  q = reshape([(modulo(i * 17, 89), i = 1, m * n)], [m, n])
  cube = reshape(q, [2, 3, n])
  flat = reshape(q, [m * n])

  do i = 1, n  ! simd
    seed = i
    t = draw(seed)
    a(i) = modulo(a(i) + t + 2 * draw(seed), 1000)
  end do
  print '(10i8)', a, seed

  do i = 1, n  ! simd
    call prepare(a(i))
    call finish(i)
  end do
  print '(10i8)', field, scratch
  call show_hidden()

  do i = 1, n  ! simd
    call in_common(a(i))
    call of_host()
    a(i) = shared + t
  end do
  print '(10i8)', a, shared, t

  do i = 1, n  ! simd
    scratch = i
    t = after_change(scratch)
    a(i) = t
  end do
  print '(10i8)', a

  do i = 1, n  ! simd
    call column(q(2, i), m - 1)
  end do
  do i = 1, n  ! simd
    call false_bounds(q(1, i), m)
  end do
  do i = 1, n  ! simd
    call as_matrix(q(1, i), 2, 3)
  end do
  do i = 1, n  ! simd
    call column(cube(:, :, i), m)
  end do
  do i = 1, n  ! simd
    call as_matrix(cube(1, 1, i), 3, 2)
  end do
  do i = 1, n  ! simd
    call as_matrix(flat(m * i - 5), 3, 2)
  end do
  do i = 1, n  ! simd
    call as_matrix(q(1:m:2, i), 3, 1)
  end do
  do i = 1, n  ! simd
    call allocating(q(:, i))
  end do
  do i = 1, n  ! simd
    call pointing(q, i)
  end do
  do i = 1, n  ! simd
    view => q(2:m:2, i)
    view = modulo(view, 1000) + size(view)
  end do
  do i = 1, n  ! serial
    last => q(:, i)
    last(1) = last(2)
  end do
  allocate(sized(m), unsized(1))
  do i = 1, n  ! simd
    sized = q(m:1:-1, i)
    q(:, i) = sized - q(:, i)
  end do
  do i = 1, n
    unsized = q(m:1:-1, i)
    q(:, i) = unsized + size(unsized)
  end do
  print '(10i8)', q, cube, flat, last, unsized

  do i = 1, n  ! simd
    allocate(brief(2))
    brief = [i, a(i)]
    a(i) = sum(grown(brief(2))) + brief(1)
    deallocate(brief)
  end do
  do i = 1, n  ! simd
    call look_up(a(i), 'tables  ')
  end do
  do i = 1, n  ! serial
    call hand_on(a(i), raise)
  end do
  call apply(square, a, n)
  print '(10i8)', a

  ! Each of these goes on into the next column.
  do i = 1, n - 1
    call column(q(3, i), m + 1)
  end do
  do i = 1, n - 1
    call false_bounds(cube(1, 1, i), m + 1)
    cube(1, 1, i) = modulo(cube(1, 1, i), 11)
  end do
  print '(10i8)', q, cube

  do i = 1, n  ! serial
    seed = i + 1
    a(i) = draw(seed) - draw(seed)
  end do
  do i = 1, n  ! serial
    seed = i + 2
    field(i) = seed + draw(seed)
  end do
  print '(10i8)', a, field
  do i = 1, n  ! serial
    seed = i + 3
    if (a(i) > 0 .and. draw(seed) > 0) seed = seed + 1
    field(i) = i
  end do
  do i = 1, n  ! serial
    call nudge(i)
    a(i) = i
  end do
  do i = 1, n  ! serial
    a(i) = counted(a(i))
  end do
  print '(10i8)', a, field
contains
  subroutine of_host()
    t = i * shared
  end subroutine
end program
