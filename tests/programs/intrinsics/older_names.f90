! GNU's elemental intrinsics, the specific names of Fortran 77, and BOZ arguments.
program older_names
  implicit none
  integer, parameter :: n = 53
  real :: s(n), t(n), a(n, 9)
  real(8) :: x(n), y(n), d(n, 14)
  complex :: c(n), w(n, 3)
  complex(8) :: z(n), v(n, 3)
  integer :: i(n), j(n), k(n, 12), p
  integer(8) :: long(n)
  integer(1) :: bytes(n)
  logical :: l(n), m(n, 4)
  do p = 1, n
    x(p) = 15 * (p - 27) + merge(0.37d0, 0d0, mod(p, 4) == 0)
    y(p) = (p - 26.6d0) / 27
    s(p) = real(x(p)); t(p) = real(y(p))
    z(p) = cmplx(y(p), p / 40d0, 8); c(p) = cmplx(z(p))
    i(p) = (p - 20) * 40503001; j(p) = mod(p, 33); l(p) = mod(p, 3) == 0
    long(p) = i(p) * 70001_8; bytes(p) = int(p * 4 - 100, 1)
  end do

  d(:, 1) = sind(x); d(:, 2) = dcosd(x); d(:, 3) = tand(x); d(:, 4) = cotand(x) ! simd
  d(:, 5) = asind(y); d(:, 6) = dacosd(y); d(:, 7) = atand(x); d(:, 8) = atan2d(y, x) ! simd
  d(:, 9) = dcotan(y); d(:, 10) = bessel_jn(j, x); d(:, 11) = dbesyn(2, abs(y)) ! simd
  d(:, 12) = besj0(x) + dbesy1(abs(y)); d(:, 13) = dfloat(i); d(:, 14) = amax1(x, y) ! simd
  print '(7z17)', d
  a(:, 1) = sind(s); a(:, 2) = cosd(s); a(:, 3) = tand(s); a(:, 4) = cotand(s) ! simd
  a(:, 5) = asind(t); a(:, 6) = acosd(t); a(:, 7) = atan2d(t, s); a(:, 8) = cotan(t) ! simd
  a(:, 9) = besjn(3, s) + amin0(long, 7_8) + alog10(abs(t)) + amod(s, t) + cabs(c) ! simd
  print '(9z9)', a
  w(:, 1) = ccotan(c); w(:, 2) = c + complex(j(2), i(3)); w(:, 3) = cexp(c) ! simd
  v(:, 1) = zcotan(z); v(:, 2) = z * complex(s(2), y(2)); v(:, 3) = dconjg(cdsqrt(z)) + dmax1(y, t) ! simd
  print '(6z9)', w
  print '(6z17)', v

  k(:, 1) = lshift(i, j); k(:, 2) = rshift(i, j); k(:, 3) = int2(x) + int(int8(s) / 2) ! simd
  k(:, 4) = max0(long, 5_8); k(:, 5) = min1(x, y) + isign(j, i) + idim(j, 9) + idnint(x) ! simd
  k(:, 6) = [(xor(i(p), lshift(i(p), 7)) - and(i(p), z'fff') + or(j(p), 64), p = 1, n)] ! simd
  l = [(xor(l(p), and(j(p) > 4, or(l(p), i(p) < 0))), p = 1, n)] ! simd
  k(:, 7) = iand(i, z'ff00') + ior(b'101', j) + ieor(j=z'ffffffff', i=j) ! simd
  k(:, 8) = merge_bits(i, o'777', z'f0f0f0f0'); k(:, 9) = dshiftl(z'ff', i, j) ! simd
  k(:, 10) = iand(bytes, z'f0') + int(z'1fffffffe'); k(:, 11) = int(iand(long, z'ffff00000000') / 2**30) ! simd
  k(:, 12) = int(s * real(z'40400000') + dble(z'4008000000000000') + aimag(cmplx(t, z'41200000'))) ! simd
  print '(12z9)', k
  m(:, 1) = bge(i, z'80000000'); m(:, 2) = blt(z'f0', bytes) ! simd
  m(:, 3) = is_iostat_end(j - 3); m(:, 4) = is_iostat_eor(bytes + 2_1) ! simd
  print '(53l1)', m, l
end program
