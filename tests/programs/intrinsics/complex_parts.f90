! %re and %im, read and stored, wherever a variable may stand.
module fields
  implicit none
  complex(8), parameter :: unit = (0.5d0, -2d0)
  type wave
    integer :: k
    complex :: z, modes(2)
  end type
contains
  elemental complex(8) function turned(z) result(w)
    complex(8), intent(in) :: z
    complex(8) :: pair(2)
    type(wave) :: own
    w%re = z%im
    w%im = w%re
    if (z%re > 3) w%im = -z%re
    pair%re = [z%re, 1d0]
    pair(1)%im = 2; pair(2)%im = z%im
    pair(1 + mod(int(z%re), 2))%re = 9
    own%z = (1, 2); own%z%im = real(z%re); own%modes = 0; own%modes(2)%re = own%z%im
    w = w + sum(pair) + own%z + sum(own%modes)
  end function
  elemental real(8) function size_of(z)
    complex(8), intent(in) :: z
    size_of = abs(z%re) + abs(z%im)
  end function
  elemental subroutine split(x, half, rest)
    real(8), intent(in) :: x
    real(8), intent(out) :: half
    real(8), intent(inout) :: rest
    half = x / 2
    rest = rest + half
  end subroutine
  pure function power(z)
    complex(8), intent(in) :: z(:)
    real(8) :: power(size(z))
    power = z%re**2 + z%im**2
  end function
  subroutine fill(z, x)
    complex(8) :: z(:)
    real(8) :: x(:)
    z%im = x + z%re ! simd
  end subroutine
end module

program complex_parts
  use fields
  implicit none
  integer, parameter :: n = 29
  complex(8), target :: z(n)
  complex(8), allocatable :: w(:)
  complex(8) :: one
  complex(16) :: wide(n)
  real(8) :: x(n)
  real(8), pointer :: view(:)
  type(wave) :: waves(n)
  integer :: p, order(n)
  do p = 1, n
    z(p) = cmplx(mod(p, 7), p, 8); order(p) = 1 + mod(p * 3, n); waves(p) = wave(p, p, (1, 2))
  end do
  z%re = order ! simd
  print *, z
  w = z; one = (3, 4); wide = z
  x = z%re * one%im + w(order)%im * unit%re + z(2)%im + z%kind ! simd
  z%re = z(n:1:-1)%im ! simd
  print *, x, z
  z(2:)%im = z(:n - 1)%im + x(2:) ! simd
  z%re = abs(z(n:1:-1)) ! simd
  w(order)%re = x ! simd
  where (w%im > 9) w%im = -w%re ! simd
  print *, z, w
  waves%z%im = waves%modes(2)%re + waves%k ! simd
  forall (p = 1:n) waves(p)%modes%im = p * waves(p)%z%re ! simd
  print *, waves
  z = turned(cmplx(order, x, 8)) ! simd
  x = size_of(z + 1) + size_of(unit) + power(2 * z) + size_of(z) ! simd
  print *, z, x
  do concurrent (p = 1:n) ! simd
    call split(x(p), z(p)%re, z(p)%im)
  end do
  call fill(z(::2), x(::2))
  wide%im = wide%re / 3 ! threads
  print *, z, wide
  print *, maxval(z%im), count(w%re > 50), cshift(w%im, 1) ! simd
  view => x_of(z)
  view = z(n:1:-1)%im + z%re ! simd
  print *, z
contains
  function x_of(z)
    use iso_c_binding
    complex(8), target :: z(n)
    real(8), pointer :: x_of(:), both(:)
    call c_f_pointer(c_loc(z), both, [2 * n])
    x_of => both(::2)
  end function
end program
