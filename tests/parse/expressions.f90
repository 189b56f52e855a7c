! Never run: gfortran checks the type and rank that esharp gives to each item printed here.
module overloaded
  implicit none
  integer, parameter :: dp = selected_real_kind(2*precision(1.0)), short = selected_int_kind(3)
  type cell
    real(dp) :: x(3)
    integer(short) :: n = 0
    character(4) :: tags(2)
  end type
  interface operator(.eq.)
    module procedure same
  end interface
  interface operator(.dot.)
    module procedure dot
  end interface
  interface operator(*)
    module procedure apply
  end interface
  interface sqrt
    module procedure integer_root
  end interface
contains
  elemental logical(1) function same(a, b)
    type(cell), intent(in) :: a, b
    same = a%n == b%n
  end function
  real(dp) function dot(a, b)
    real, intent(in) :: a(:), b(:)
    dot = sum(a*b)
  end function
  function apply(m, v)
    real, intent(in) :: m(:, :), v(:)
    real :: apply(size(m, 1))
    apply = matmul(m, v)
  end function
  elemental integer function integer_root(i)
    integer, intent(in) :: i
    integer_root = int(sqrt(real(i)))
  end function
end module

program expressions
  use overloaded
  implicit complex*16 (z), logical*1 (l), character*3 (c)
  dimension a(3), b(3, 3), iv(2), zz(3), l(3), cs(3)
  real :: high(2, 2, 2, 2, 2, 2, 2), size
  complex :: w
  integer(8) :: wide
  integer(short) :: narrow(2)
  type(cell) :: t(4), u
  common /shared/ x2(3, 2) // y1(4)
  equivalence (a(1), first)
  half(x) = x/2

  print *, w*zz, w**wide, w*1d0, a*-a, a**-2, narrow + 1, narrow*narrow, wide/a, 1.e0 + 1.d0
  print *, (1, 2), (1, 2d0), 1._dp, 2_short, .true._1, .not. l, l .and. a > 0, c//cs, w == 1
  print *, a(2), a(:), a(::2), b(1, :), b(iv, iv), b(iv(1), iv), high(1, :, iv, 2, 1:1, 1, :)
  print *, t%x(1), t(1)%x, t(iv)%n, u%x(iv), t%tags(1)(1:2), u%tags(:)(2:), c(1:2), cs(1)(:1)
  print *, x2(:, 1) + y1(1:3), first, size, half(a(1)), outside(outside(1.)), index2(a)
  print *, (/a, b/), (/(2*k, k=1, 3)/), (/((1d0, k=1, j), j=1, 2)/), [real(dp) :: 1, 2.]
  print *, t == u, a .dot. a + 1, b*a, b*b, sqrt(iv), sqrt(a), cell((/1, 2, 3/), 1, 'a')
  print *, abs(zz), real(zz), real(wide), cmplx(zz), cmplx(a, a, dp), aimag(zz), conjg(w), dble(w)
  print *, nint(a, short), int(w), floor(a, 8), aint(a, 8), anint(1d0), logical(l), mod(a, 2.)
  print *, max(1, 2, a3=iv), min(narrow, wide), modulo(wide, 2_8), dim(iv, 1), sign(a, 1.)
  print *, amax0(1, iv), max1(a, a), dprod(a, a), float(iv), idnint(1d0), sngl(1d0), dsqrt(2d0)
  print *, ishft(wide, iv), ishftc(narrow, 1), ibits(wide, 1, 2), btest(wide, iv), not(narrow)
  print *, exponent(1d0), fraction(a), scale(x, iv), set_exponent(x, iv), nearest(a, 1.)
  print *, bit_size(wide), huge(narrow), epsilon(a), tiny(1d0), digits(wide), kind(l), range(zz)
  print *, len(cs), len_trim(cs), index(cs, 'a', .true.), scan(c, cs), adjustl(cs), trim(c)
  print *, char(iv), ichar(cs(:)(1:1)), lge(cs, 'a'), repeat(c, 2), verify(c, 'a', kind=8)
  print *, sum(b), sum(b, 1), sum(b, b > 0), product(b, mask=b > 0, dim=2), maxval(narrow, 1)
  print *, count(b > 0, 1), count(l, kind=8), all(b > 0, dim=1), any(l), norm2(b, 2)
  print *, maxloc(b), maxloc(b, 1), minloc(a, 1), minloc(a, l), maxloc(high, dim=3)
  print *, lbound(b), ubound(b, 1), shape(x), shape(high, 8), dot_product(zz, a), dot_product(l, l)
  print *, matmul(a, b), matmul(b, 1d0*b), matmul(iv, b(1:2, :)), transpose(b), merge(x, a, l)
  print *, spread(x, 1, 2), spread(b, dim=1, ncopies=2), pack(b, .true.), unpack(a, b > 0, 0.)
  print *, cshift(b, iv(1), 2), eoshift(b, 1, dim=2), transfer(a, w), transfer(a, zz)
  print *, transfer(x, 1, 2), reshape(a, iv), reshape(b, (/(1, k=1, 3), 9/)), reshape(b, iv(1:1))
  print *, reshape(b, shape(b), order=(/2, 1/)), reshape(b, ubound(b) - lbound(b) + 1)
  print *, reshape(a, spread(1, 1, 3))
end program
