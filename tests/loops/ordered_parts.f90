! Loops that keep a part of their work in order. Each rounds, so any other order would show.
module m
  implicit none
  type pt
    real(8) :: cut, pot
  contains
    procedure :: add
    generic :: operator(+) => add
  end type
contains
  function add(a, b) result(c)
    type(pt) :: c
    class(pt), intent(in) :: a, b
    c%cut = a%cut + b%cut
    c%pot = a%pot + b%pot
  end function
  subroutine maybe(x, s, t)
    real(8) :: x(:), s
    real(8), optional :: t
    integer :: i
    do i = 1, size(x)  ! simd
      if (x(i) > 1d300) s = s + sqrt(x(i))
      if (present(t)) t = t + exp(x(i) / 1d9) / 3
    end do
  end subroutine
  subroutine twice(x, s, t)
    real(8) :: x(:), s, t
    integer :: i
    do i = 1, size(x)  ! simd
      s = s + x(i) / 3
      t = t + x(i) / 7
    end do
  end subroutine
  subroutine show(label, v)
    character(len=*), intent(in) :: label
    real(8), intent(in) :: v(:)
    integer(8) :: h
    integer :: q
    h = size(v)
    do q = 1, size(v)
      h = modulo(h * 1000003_8 + modulo(transfer(v(q), h), 2147483629_8), 2147483647_8)
    end do
    print "(a, t30, i12, es25.16)", label, h, v(1)
  end subroutine
end module
program ordered
  use m
  implicit none
  integer, parameter :: n = 30011, few = 301
  real(8) :: x(n), y(n), z(n), h(61), f(3, few), r(3, few), g(97, 103), w(2, 2), gap(2)
  real(8) :: s, t, u, c, d, e
  real :: single, hits(61)
  logical :: is_seen
  complex(8) :: zs, zp
  integer :: i, j, k, seed, a(n), next(n), at
  type(pt) :: total

  seed = 1
  do i = 1, n  ! simd
    seed = modulo(seed * 75 + 74, 65537)
    a(i) = modulo(seed, 1999) + 1
    x(i) = sqrt(seed / 7d0) - 60 + 1 / (seed + 0.1d0)
    y(i) = sqrt(seed / 11d0) / 3
  end do
  call show('seed', [x, y, dble(a), dble(seed)])

  do i = 1, few  ! simd
    do k = 1, a(i) / 400 + 3
      seed = modulo(seed * 75 + 74, 65537)
      r(min(k, 3), i) = sqrt(seed / 65537d0) / 1.1d0 + sin(k / 1d4) / 7
    end do
  end do
  call show('seed in an inner loop', [r, dble(seed)])

  z(1) = 1
  do i = 2, n  ! simd
    z(i) = z(i - 1) + y(i)
    x(i) = x(i) + sin(z(i)) / 3
  end do
  call show('prefix first', [x, z])

  do i = 2, n  ! simd
    y(i) = y(i) + cos(x(i))**2 / 3
    z(i) = z(i - 1) / 2 + y(i)
  end do
  call show('recurrence after', [y, z])

  s = 0; t = 0; u = -0d0
  do i = 1, n  ! simd
    s = s + x(i) * y(i)
    t = y(i) * y(i) + t
    if (x(i) > 1d9) u = u - x(i)
  end do
  call show('dots', [s, t, u])

  single = 0; is_seen = .false.
  do i = n, 1, -2  ! simd
    if (a(i) < 50) cycle
    is_seen = is_seen .or. a(i) > 900
    single = single - real(y(i))
  end do
  call show('single', [dble(single), merge(1d0, 0d0, is_seen)])

  s = 0; t = 1; zs = 0; zp = 1
  do i = 1, n  ! simd
    e = sin(x(i))
    s = s + e - cos(y(i))
    if (e > 0) then
      t = t * (1 + e / 1000)
      zp = zp * cmplx(1, e / 100, 8)
    else
      zs = zs - cmplx(e, x(i), 8)
    end if
    single = single + e
  end do
  call show('chains', [s, t, real(zs), aimag(zs), real(zp), aimag(zp), dble(single)])

  total = pt(0, 0); w = 0
  do i = 1, n  ! simd
    if (a(i) > 700) total = total + pt(x(i) / 3, y(i) / 7)
    do k = 1, 2
      w(:, k) = w(:, k) + x(i) / (k + y(i))
    end do
  end do
  call show('components', [total%cut, total%pot, w])

  s = 0; c = 0
  do i = 1, n  ! simd
    d = sin(x(i)) - c
    t = s + d
    c = (t - s) - d
    s = t
  end do
  call show('Kahan', [s, c, t])

  s = 0
  do i = 1, n  ! simd
    e = exp(x(i) / 50)
    if (s < 5000) then
      s = s + e * y(a(i))
    else if (a(i) > 1900) then
      s = s - 300
    end if
  end do
  call show('guards itself', [s])

  h = 0; z = 0
  do i = 1, n  ! simd
    j = 1 + modulo(a(i) * a(i), 61)
    h(j) = h(j) + sqrt(y(i)) / 3
    if (x(i) > 0) z(a(i)) = x(i) / y(i) + z(a(i) + 1) * 0.5d0
  end do
  call show('scatters', [h, z])

  do i = 1, n
    next(i) = 1 + modulo(i * 7, n)
  end do
  do k = 1, 2
    s = 0
    do i = 1, n  ! simd
      y(next(i)) = sin(y(next(i))) + 2
      s = s + y(next(i)) / 3
    end do
    call show('permuted, then repeating', [s, y])
    next(5) = next(n - 5)
    at = merge(n / 2, 3, k == 1)
    do i = 1, n / 2  ! simd
      x(i + at) = x(i) / 3 + 1
      s = s + cos(x(i))
    end do
    call show('apart, then meeting', [s, x])
    if (k > 2) print *, 'this keeps the loop serial'
  end do

  do i = 1, few  ! simd
    do j = 1, a(i) / 50
      z(i) = z(i) / 2 + sin(x(j))
      h(k) = h(k) + 0.1d0
    end do
  end do
  call show('rows with nothing in them', [h, z])

  hits = 0
  do i = 1, few  ! simd
    single = 0
    do j = 1, a(i)
      single = single + real(j) / 7
      hits(1 + mod(j * j, 61)) = hits(1 + mod(j * j, 61)) + single
    end do
  end do
  call show('narrow lanes', dble(hits))

  f = 0; s = 0
  do i = 1, few - 1  ! simd
    do j = i + 1, few
      c = r(1, i) - r(1, j); d = r(2, i) - r(2, j); e = r(3, i) - r(3, j)
      t = c**2 + d**2 + e**2 + 1d-3
      if (t > 0.2d0) cycle
      u = 1 / t**3 / sqrt(t)
      s = s + u * t
      f(1, i) = f(1, i) + u * c
      f(2, i) = f(2, i) + u * d
      f(1, j) = f(1, j) - u * c
      f(2, j) = f(2, j) - u * d
    end do
  end do
  call show('third law', [s, f])

  s = 0; t = 0; c = 0
  do i = 1, n  ! simd
    u = 0
    inner: do j = 1, modulo(a(i), 23) - 2
      e = x(a(j + i / 2)) / y(i)
      u = u + e
      s = s + e * e
      if (e > 1.5d0) exit inner
      if (e < -1) cycle
      do k = 1, modulo(j, 3)
        t = t + sqrt(abs(e + k))
      end do
      s = s - 1 / (3 + e * e)
    end do inner
    z(i) = u
    c = c + u
  end do
  call show('ragged', [s, t, c, z])

  do i = 1, n
    next(i) = merge(0, a(i) + i, a(i) + i > n .or. a(i) > 1700)
  end do
  s = 0
  do i = 1, n  ! simd
    at = i
    do while (at /= 0)
      s = s + sin(x(at)) / y(i)
      at = next(at)
    end do
  end do
  call show('linked lists', [s])

  s = 0
  do j = 1, 103  ! simd
    do i = 1, 97
      g(i, j) = x(i + j) / 3
      s = s + g(i, j)**2
    end do
  end do
  call show('box', [s, g])

  total = pt(0, 0)
  do i = 1, n  ! simd
    if (i == 7) cycle
    gap = r(:2, 1 + mod(i, few)) - x(i)
    e = sum(gap**2)
    if (i > 20000 .and. a(i) == 5) exit
    if (e > 900) total = total + pt(1 / e, sqrt(e))
  end do
  call show('until an exit', [total%cut, total%pot, dble(i)])

  t = 0
  call maybe(x, 0d0)
  call maybe(x(::2), s, t)
  call twice(x, s, t)
  call twice(x(:0), s, t)
  call show('dummies', [s, t])
end program
