! Folds that may be regrouped. The data hold ties, zeros of both signs and NaN.
module tallies
  implicit none
  type tally
    integer :: count = 0
    logical :: overlaps = .false.
    real(8) :: low = 0
  end type
  interface operator(+)
    module procedure joined
  end interface
contains
  pure type(tally) function joined(a, b)
    type(tally), intent(in) :: a, b
    joined%count = a%count + b%count
    joined%overlaps = a%overlaps .or. b%overlaps
    joined%low = min(a%low, b%low)
  end function

  subroutine count_if_asked(a, asked, hits)
    integer :: a(:), i
    logical :: asked
    integer, optional :: hits
    do i = 1, size(a)  ! simd
      if (asked .and. a(i) > 0) hits = hits + 1
    end do
  end subroutine
end module

program exact_folds
  use tallies
  implicit none
  integer, parameter :: n = 20011, m = 67
  integer :: a(n), g(m, m), top(m), i, j, k, p, q, first, last, bits(3), round
  integer(8) :: total
  integer(1) :: small
  logical :: every, found, odd
  real(8) :: x(n), y(n), u(m, m), v(m, m), rows(m), high, low, t, zero
  real :: single
  type(tally) :: whole, pair

  zero = 0
  k = 1
  do i = 1, n
    k = modulo(k * 75 + 74, 65537)
    a(i) = modulo(k, 1999) - 999
  end do
  g = reshape(a, [m, m])

  total = 5; k = 1; bits = [-1, 0, 7]; small = 3; every = .true.; found = .false.; odd = .true.
  do i = 1, n  ! simd
    total = a(i) + total - i
    k = k * ior(a(i), 1)
    small = small + a(i)
    bits(1) = iand(bits(1), ior(a(i), 72))
    bits(2) = ior(iand(a(i), 21), bits(2))
    bits(3) = ieor(bits(3), a(i))
    every = every .and. a(i) > -999
    odd = odd .eqv. a(i) > 0
    if (a(i) == 17) found = .true.
  end do
  print *, total, k, small, bits, every, found, odd

  do i = 1, n  ! simd
    pair = tally(a(i), a(i) == 998, a(i))
    whole = whole + pair
  end do
  print *, whole
  k = 0
  call count_if_asked(a, .true., k)
  call count_if_asked(a, .false.)
  print *, k

  k = -5000; first = 0; last = 0
  do i = n, 1, -1  ! simd
    j = modulo(a(i) * a(i), 1009)
    if (j > k) first = i
    if (j >= k) then
      k = j
      last = i
    end if
  end do
  print *, k, first, last

  do j = 1, m  ! simd
    k = -huge(k)
    top(j) = 0
    do i = 1, m
      k = max(g(i, j), k)
      if (g(i, j) > 0) top(j) = top(j) + 1
    end do
    top(j) = top(j) * 10000 + k
  end do
  print *, top

  do round = 1, 5
    x = a / 8
    if (round >= 2) x = merge(sign(zero, a + 0.5d0), -abs(x) - 1, modulo(a, 5) == 0)
    if (round == 3) x = merge(-x, x, x == 0)
    if (round >= 4) x(4000:4001) = zero / zero
    if (round == 4) x(10) = 7
    if (round == 5) x(m * m) = zero / zero
    u = reshape(x, [m, m])

    high = -9; low = 9; single = 0
    do i = 1, n  ! simd
      if (x(i) > high) high = x(i)
      if (low >= -x(i)) low = -x(i)
    end do
    print *, high, low

    high = -9; low = 9
    do j = 1, m  ! simd
      do i = m, 1, -1
        v(i, j) = u(i, j) + 1
        if (u(i, j) > high) high = u(i, j)
        t = -u(i, j)
        if (t <= low) low = t
      end do
    end do
    print *, high, low, count(v > 0)

    high = -9
    do j = 1, m  ! simd
      do i = 1, m
        v(i, j) = u(i, j) - 1
        if (u(i, j) < high) cycle
        high = u(i, j)
      end do
    end do
    print *, high, count(v > 0)

    p = 1
    do i = 2, n  ! simd
      if (abs(x(i)) > abs(x(p))) p = i
    end do
    print *, p

    high = -9; p = 0; k = 0
    do i = 1, n  ! simd
      y(i) = x(i) * 2
      if (a(i) /= 995 .and. x(i) >= high) then
        p = i
        high = x(i)
        k = a(n + 1 - i)
      end if
    end do
    print *, high, p, k, count(y > 0)

    low = 1; p = 0
    do 20 i = 1, n  ! simd
      if (-x(i) >= low) go to 20
      low = -x(i)
      p = i
20  continue
    print *, low, p

    low = 1; p = 0; q = 0
    do j = 1, m  ! simd
      do i = j, m
        if (u(i, j) < low) then
          low = u(i, j); p = i; q = j
        end if
      end do
    end do
    print *, low, p, q

    do j = 1, m  ! simd
      t = -9
      do i = 1, m
        if (u(i, j) > t) t = u(i, j)
      end do
      rows(j) = t
    end do
    print "(67f7.1)", rows

    high = -9
    do i = 1, n  ! simd
      high = max(high, x(i))
    end do
    print *, high

    high = -9
    do i = 1, m * m  ! simd
      y(i) = x(i) + 1
      high = max(high, x(i))
    end do
    print *, high, count(y > 0)

    high = -9
    y = x
    do j = 1, m  ! simd
      do i = 2, m
        high = max(high, y(i + (j - 1) * m))
        y(i + (j - 1) * m) = y(i - 1 + (j - 1) * m) + 1
      end do
    end do
    print *, high, count(y > 0)
  end do

  k = 0
  do i = 1, n  ! serial
    k = k + a(i)
    if (k > 900) k = max(k - 2000, a(i))
  end do
  print *, k
end program
