! Sums that --fp loose regroups, into scalars and into arrays.
module m
contains
  subroutine lies(h, a, y, n)
    real(8) :: h(1), y(n)
    integer :: a(n)
    do i = 1, n  ! its subscripts pass the declared bound
      h(a(i)) = h(a(i)) + y(i)
    end do
  end subroutine
end module
program loose
  use m
  implicit none
  integer, parameter :: n = 30011
  real(8) :: x(n), h(0:60), g(3, 61), v(3), s, p, e
  complex(8) :: z
  integer :: a(n), i, j
  do i = 1, n
    a(i) = 1 + modulo(i * i, 60)
    x(i) = 1 + sin(dble(i)) / 3
  end do
  s = 0; p = 1; z = 0; v = 0
  do i = 1, n  ! simd
    s = s + x(i) - 0.1d0
    p = p * (1 + x(i) / n)
    z = z + cmplx(x(i), 1, 8)
    v = v + x(i) * [1, 2, 3]
  end do
  print *, s, p, z, v
  h = 1; g = 0
  do i = 1, n  ! simd
    h(a(i) - 1) = h(a(i) - 1) + x(i)
    g(:, a(i)) = g(:, a(i)) - x(i)
  end do
  print *, h, g
  call lies(h, a, x, n)
  print *, h
  s = 0
  do i = 1, n  ! simd
    e = sqrt(x(i)) / 3
    if (i > 29000 .and. a(i) == 2) exit
    s = s + e
  end do
  print *, s, i
end program
