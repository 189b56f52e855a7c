! Loops whose later trips would fault. The argument chooses one, since most end in a STOP.
module loops
  use iso_c_binding
  implicit none
  interface
    type(c_ptr) function mmap(at, bytes, rights, flags, file, offset) bind(c)
      import
      integer(c_long), value :: at, bytes, offset
      integer(c_int), value :: rights, flags, file
    end function
    integer(c_int) function mprotect(at, bytes, rights) bind(c)
      import
      type(c_ptr), value :: at
      integer(c_long), value :: bytes
      integer(c_int), value :: rights
    end function
  end interface
contains
  ! As with an array that lies below a thread's stack, what follows it is mapped but unreadable.
  function guarded(n) result(a)
    integer, intent(in) :: n
    real, pointer, contiguous :: a(:)
    integer, parameter :: private_and_anonymous = 34, read_and_write = 3
    type(c_ptr) :: at
    at = mmap(0_c_long, 8_c_long * n, 0, private_and_anonymous, -1, 0_c_long)
    if (mprotect(at, 4_c_long * n, read_and_write) /= 0) error stop
    call c_f_pointer(at, a, [n])
  end function

  subroutine halt(i)
    integer, intent(in) :: i
    print "(i0)", i
    stop
  end subroutine

  subroutine roots(a, b, n)
    integer :: n, i
    real :: a(n), b(n)
    do i = 1, n  ! simd
      if (a(i) < 0) call halt(i)
      b(i) = sqrt(a(i))
    end do
  end subroutine

  subroutine search(a, n, i)
    integer :: n, i
    real :: a(n)
    do i = 1, n  ! simd
      if (a(i) < 0) exit
    end do
  end subroutine

  subroutine check(a, n, ok)
    integer :: n, i
    real :: a(*)
    logical :: ok
    do i = 1, n  ! simd
      if (ok) then
        if (a(i) < 0) ok = .false.
      end if
    end do
  end subroutine

  subroutine permuted(y, order, at, n)
    integer :: n, i, order(n), at(n)
    real :: y(n)
    do i = 1, n  ! simd
      if (at(i) > n) call halt(i)
      y(order(at(i))) = exp(y(order(at(i))))
    end do
  end subroutine

  subroutine strided(k, n, by)
    integer :: n, i, by, k(n), next
    next = 0
    do i = 1, n  ! simd
      if (by == 0) call halt(i)
      next = next + n / by
      k(i) = next
    end do
  end subroutine

  subroutine packed(x, y, at, n, room)
    integer :: n, i, m, room, at(n)
    real :: x(n), y(room)
    m = 0
    do i = 1, n  ! simd
      if (x(at(i)) > 0) then
        m = m + 1
        if (m > room) call halt(i)
        y(m) = i
      end if
    end do
  end subroutine

  subroutine iterated(y, n, turns)
    integer :: n, turns, i, j
    real :: y(n), q
    do i = 1, n  ! simd
      if (turns > 1000) call halt(i)
      q = i
      do j = 1, turns
        q = sqrt(q + j)
      end do
      if (q > 1e6) call halt(-i)
      y(i) = q
    end do
  end subroutine

  subroutine doubled(y, n, turns, top)
    integer :: n, i
    integer(8) :: turns, j
    real :: y(n), q, top
    do i = 1, n  ! simd
      q = i
      do j = 1, turns
        q = 2 * q
        if (q > top) call halt(int(j))
      end do
      y(i) = q
    end do
  end subroutine

  subroutine counted(k, n, top)
    integer(8) :: n, i
    integer :: k
    real :: top
    do i = 1, n  ! simd
      if (sqrt(real(i)) > top) call halt(int(i))
      if (sin(real(i)) > 0) k = k + 1
    end do
  end subroutine
end module

program unreached_trips
  use loops
  implicit none
  integer, parameter :: n = 65536
  real, pointer, contiguous :: a(:)
  real :: b(2 * n)
  integer :: i, at(n), order(n)
  logical :: ok
  character(len=20) :: which

  a => guarded(n)
  a = 1
  b = 0
  ok = .true.
  at = [(i, i = 1, n)]
  order = at
  call get_command_argument(1, which)
  if (which /= "") then
    a(n) = -1
    at(5000:) = huge(1)
  end if
  if (which == "roots") call roots(a, b, 2 * n)
  if (which == "search") call search(a, 2 * n, i)
  if (which == "check") call check(a, 2 * n, ok)
  if (which == "permuted") call permuted(b, order, at, n)
  if (which == "strided") call strided(at, n, len_trim(which) - 7)
  if (which == "packed") call packed(a, b, at, n, 1000)
  if (which == "iterated") call iterated(b, n, huge(1) - len_trim(which))
  if (which == "doubled") call doubled(b, n, huge(1_8) - len_trim(which), 1000.0)
  if (which == "counted") call counted(i, huge(1_8) / 8 - len_trim(which), 10.0)
  if (which == "search") call halt(i)
  if (which == "check") call halt(merge(1, 0, ok))

  call roots(a, b, n)
  call search(a, n, i)
  call check(a, n, ok)
  call permuted(b, order, at, n)
  call packed(a, b, at, n, n)
  call strided(at, n, 1000)
  call doubled(b, n, 5_8, 1e9)
  call counted(i, 50_8, 1e9)
  call iterated(b, n, 5)
  print *, i, ok, b(n), at(n)
end program
