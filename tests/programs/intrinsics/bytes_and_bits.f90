! Copies of bytes, counts of bits, integer powers, PACK and joined stores.
program main
  implicit none
  integer, parameter :: n = 1100
  type inner
    integer(2) :: tags(2, 3)
    character(3) :: name
  end type
  type outer
    real(8) :: mass
    type(inner) :: part
  end type
  type(outer) :: a(n), b(n), grid(10, n / 10)
  type(outer), allocatable :: kept(:)
  integer(1) :: i1(n), j1(n)
  integer(2) :: i2(n), j2(n)
  integer :: i4(n), j4(n), e(n), i, table(n / 10, 10), other(10, n / 10)
  integer(8) :: i8(n), j8(n)
  logical :: keep(n)
  real :: x(n), y(n)
  do i = 1, n
    i8(i) = merge(0_8, ishftc(i * 2654435761_8, mod(i, 64)), i == 5)
    i4(i) = int(i8(i)); i2(i) = int(i8(i), 2); i1(i) = int(i8(i), 1); e(i) = mod(i, 37) - 3
    a(i) = outer(i, inner(i2(i), achar(65 + mod(i, 26)))); a(i)%part%tags(2, 3) = 9
    keep(i) = mod(i, 32) == 0 .or. mod(i, 7) == 1 .or. (i > 500 .and. i < 600); x(i) = i
    if (e(i) > 99) print *, i
  end do
  b = a ! simd
  call show(b)
  b = a(n:1:-1) ! simd
  call show(b)
  grid = reshape(a, shape(grid)) ! simd
  call show(grid(3, :))
  kept = pack(a, keep) ! simd
  call show(kept)
  b = unpack(kept, keep, b) ! simd
  call show(b)
  table = reshape(i4, shape(table))
  print *, table(7, :)
  other = reshape(table, shape(other)) ! simd
  print *, other(4, ::9), pack(other, other > 2140000000)
  other(:5, :) = reshape(table(::2, :), [5, n / 10]) ! simd
  print *, other(4, ::9)
  j1 = eoshift(i1, 3) / (-7_1) + mod(cshift(i1, -5), 10_1) ! simd
  print *, j1(::13), j1(n - 5:), sum(j1)
  j1 = int(leadz(i1) + 9 * trailz(i1) + popcnt(i1), 1) + ishftc(i1, mod(e, 6), 5) ! simd
  j2 = int(leadz(i2) + 17 * trailz(i2) + poppar(i2), 2) + dshiftl(i2, 77_2, modulo(e, 17)) ! simd
  j4 = ieor(leadz(i4) + 33 * trailz(i4) + 999 * popcnt(i4), ishftc(i4, -3)) / (-7) ! simd
  j8 = ieor(leadz(i8) + 65_8 * trailz(i8) + popcnt(i8), dshiftr(i8, maskl(e + 3, 8), 9)) ! simd
  print *, j1(::5), j2(::5), j4(::5), j8(::5)
  j4 = 2**min(e, 30) ! simd
  j8 = int(mod(i4, 4) + merge(1, 0, mod(i4, 4) == 0), 8)**e ! simd
  print *, j4(:80), j8(:300)
  where (keep) ! simd
    y = x + 1
  elsewhere (x > 700)
    y = merge(fraction(x), -x, i4 > 0)
  elsewhere
    y = 0
  end where
  print *, y(::3)
contains
  subroutine show(items)
    type(outer) :: items(:)
    print *, size(items), items(::41), items(size(items))
  end subroutine
end program
