! Each form of kernel, and what OpenCL's prelude computes by itself. It prints only exact results.
module work
  implicit none
  integer :: length = 40
  type point
    integer :: x, y
  contains
    procedure :: norm
  end type
contains
  elemental integer function norm(p)
    class(point), intent(in) :: p
    norm = abs(p%x) + abs(p%y)
  end function
  elemental integer function sieve(x)
    integer, intent(in) :: x
    integer :: varying(length), fixed(70), k
    do k = 1, length
      varying(k) = modulo(x * k, 11)
    end do
    do k = 1, 70
      fixed(k) = k + varying(modulo(k, length) + 1)
    end do
    sieve = sum(fixed(::x)) + maxval(varying)
  end function
  subroutine smooth(nx, ny, t, new)
    integer :: nx, ny, t(1), new(*), i, j, k
    do j = 1, ny
      do i = 1, nx
        k = i + (j - 1) * nx
        new(k) = t(k)
        if (j > 1) new(k) = new(k) + t(k - nx)
      end do
    end do
  end subroutine
end module

program forms
  use work
  implicit none
  integer, parameter :: n = 99
  integer :: a(n), b(n), c(n), i
  integer(8) :: whole(n)
  real(8) :: x(n), y(n), m(9, 11), square(9, 9)
  complex :: z(n), w(n)
  type(point) :: points(n)
  read (*, *, end=1) a
1 do i = 1, n
    if (i < 0) print *, i
    a(i) = i
    x(i) = (2d0**(i - 20) + 0.5d0) * (-1)**i
    y(i) = i / 3d0 - 4
    z(i) = cmplx(y(i) / 9, -0.3 * i / n)
    points(i) = point(i, -2 * i)
    m(modulo(i, 9) + 1, (i - 1) / 9 + 1) = i
  end do
  b(:3) = sieve(a(:3))
  print *, b(:3)
  whole = nint(x) + 3_8 * floor(real(x)) + ishftc(int(x, 8), 9) + trailz(a) + leadz(a)
  print *, whole
  x = erfc_scaled(y)
  w = acos(z)**a(3) + sqrt(z)
  do i = 1, n
    if (abs(x(i) / erfc_scaled(y(i)) - 1) > 1d-13) print *, y(i), x(i)
    if (abs(w(i) - acos(z(i))**3 - sqrt(z(i))) > 1e-4) print *, z(i), w(i)
  end do
  square = matmul(m, transpose(m))
  print *, square(:, 4)
  points%x = points%norm() + a
  print *, points(n)%x, maxloc(points%x)
  call smooth(9, 11, a, b)
  c = nint(m(a, 1)) ! past the end of a column
  print *, b, c
end program
