! Scalars that each trip sets before it reads them, and what they hold after the loop.
module state
  implicit none
  integer :: scratch, shared_i
  type pair
    real :: x, y
  end type
  type(pair) :: kept
contains
  subroutine square(x)
    integer :: x
    scratch = x * x + shared_i
  end subroutine

  subroutine halve(x, half)
    integer :: x, half
    half = x / 2
  end subroutine

  subroutine with_dummies(a, n, t, i)
    integer :: n, a(n), t, i
    do i = 1, n  ! simd
      t = a(i) + 1
      a(i) = mod(t * 3, 101)
    end do
  end subroutine
end module

program private_scalars
  use state
  implicit none
  integer, parameter :: n = 1003, m = 37
  character(len=4) :: deck = "0 5"
  integer :: a(n), b(n), g(m, n), i, j, k, t, u, none, five, last
  integer(8) :: wide
  integer(1) :: tiny
  real :: r
  real(8) :: d
  complex(8) :: z
  logical :: flag
  type(pair) :: p

  read (deck, *) none, five
  a = [(mod(i * 37, 101) - 50, i = 1, n)]
  b = 0
  g = 1

  do i = 5, n, 3  ! simd
    t = a(i) * i
    b(i) = t + t
  end do
  print *, i, t, sum(b)

  t = -5
  j = -6
  do i = n, none
    t = a(i)
    do j = 1, m
      g(j, i) = t
    end do
  end do
  print *, i, j, t

  do i = 1, n  ! simd
    k = i + 2
    do j = five, none
      t = g(j, i)
      g(j, i) = t + k
    end do
  end do
  print *, i, j, k, t

  do i = n, 1, -1  ! simd
    k = 2 * i
    do j = 1, m, 2
      t = g(j, i) + j
      g(j, i) = t * k
    end do
  end do
  print *, i, j, k, t, sum(g)

  do i = 1, n  ! simd
    if (a(i) < -45 .and. i < n / 2) then
      t = a(i)
      r = -1.0 / i
      d = -1d0 / i
      z = cmplx(d, -r, 8)
      wide = -i * 1234567890123_8
      tiny = int(a(i), 1)
      flag = mod(i, 2) == 0
      b(i) = t
    end if
  end do
  print *, t, r, d, z, wide, tiny, flag

  do i = 1, n  ! simd
    if (a(i) > 1000) t = i
    do j = 1, a(i) / 10
      u = g(j, i) + j
      g(j, i) = u
    end do
  end do
  print *, t, u, j, sum(g)

  do i = 1, n  ! simd
    if (a(i) > 0) then
      t = 1
    else if (a(i) < -20) then
      cycle
    else
      t = 2
    end if
    b(i) = t
  end do
  print *, t, sum(b)

  last = n
  do i = 1, last  ! simd
    last = a(i)
    b(i) = last
  end do
  print *, i, last, sum(b)

  i = 7
  do i = i + 1, n  ! simd
    b(i) = i
  end do
  print *, i, sum(b)

  do shared_i = 1, n  ! simd
    call square(a(shared_i))
    call halve(scratch, u)
    b(shared_i) = scratch + u
  end do
  print *, shared_i, scratch, sum(b)

  kept%y = 3
  do i = 1, n  ! simd
    p%x = a(i)
    p%y = i
    kept%x = p%x * p%y + kept%y
    b(i) = int(kept%x)
  end do
  print *, kept, sum(b)

  t = 1
  do i = 1, n
    if (a(i) > 40) t = a(i)
    b(i) = t
  end do
  print *, t, sum(b)

  call with_dummies(b, n, t, k)
  print *, t, k, sum(b)
end program
