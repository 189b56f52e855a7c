! Loops that may leave or stop. The trips after that would fault, or never end.
module checks
  implicit none
contains
  subroutine fail(i, x)
    integer :: i
    real(8) :: x
    print *, "bad value", i, x
    stop
  end subroutine

  real(8) function root(i, x)
    integer :: i
    real(8) :: x
    if (x < 0) call fail(i, x)
    root = sqrt(x)
  end function

  integer function last_above(a, n, least) result(i)
    integer :: n, a(n), least
    do i = n, 1, -2  ! simd
      if (a(i) > least) return
    end do
  end function

  integer function sentinel(a) result(i)
    integer :: a(*)
    do i = 1, 2000000000  ! simd
      if (a(i) > 4000) exit
    end do
  end function

  integer function overstated(a, n) result(i)
    integer :: n, a(n)
    do i = 1, n
      if (a(i) > 4000) exit
    end do
  end function
end module

program early_exits
  use checks
  implicit none
  integer, parameter :: n = 9001, m = 90, wild = 2000000000
  integer :: a(n), c(n), g(m, m), i, j, k, t, seen, mark, round, marks(7)
  real(8) :: x(n), y(n), high

  marks = [1, 2, 3, 4, 778, n, 4321]
  do round = 1, 7
    mark = marks(round)
    a = [(modulo(i * i, 1999) - 999, i = 1, n)]
    a(mark) = 5000
    x = a

    c = wild
    c(:mark) = [(i, i = 1, mark)]
    t = -1
    do i = 1, n  ! simd
      if (a(c(i)) > 4000) exit
      t = a(i) * 3
    end do
    print *, i, t

    c = 0
    c(:mark) = 1 + abs(a(:mark))
    t = 0; k = 0; high = 0
    do i = 1, n  ! simd
      t = t + (1000000 + i) / c(i) / 100
      if (c(i) > 5000) then
        print *, "found", i, t
        go to 10
      end if
      high = max(high, x(i))
      k = c(i)
    end do
    t = -t
10  print *, i, t, k, high

    c(:mark) = 1 + abs(a(:mark))
    seen = 0
    do 20 i = 1, wild  ! simd
      t = c(i)
      do while (t /= 1)
        t = t / 2
      end do
      if (a(i) == 998) seen = i
      if (c(i) > 5000) exit
20  continue
    print *, i, t, seen

    k = 0
    do i = 1, n  ! simd
      if (a(i) > 4000) then
        print *, "after", k
        exit
      end if
      k = a(i)
    end do

    g = reshape(a, [m, m])
    rows: do j = 1, m  ! simd
      do i = 1, m
        if (g(i, j) > 4000) exit rows
      end do
    end do rows
    print *, i, j, last_above(a, n, 4000), sentinel(a), overstated(a, wild)

    do i = 1, n  ! serial
      if (a(i) > 4000) exit
      c(i) = i
    end do
    print *, sum(c)
  end do

  x = abs(x)
  do round = 1, 2
    do j = 1, m  ! simd
      do i = 1, m
        g(i, j) = g(i, j) + 1
        if (g(i, j) > 6000) error stop "too large"
      end do
    end do
    print *, sum(g)
    c = [(n + 1 - i, i = 1, n)]
    if (round == 2) then
      x([n - 499, n - 800]) = -3
      c(600:) = wild
    end if
    do i = 1, n  ! simd
      y(i) = root(i, x(c(i))) + 1
      if (y(i) > 1000) then
        print *, y(:i)
        stop
      end if
    end do
    print *, maxval(y), y(17)
  end do
end program
