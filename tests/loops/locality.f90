! DO CONCURRENT with locality specifiers, which gfortran has from version 15.
program locality
  implicit none
  integer, parameter :: n = 301, m = 23
  type point
    integer :: x = 4, y = 5
  end type
  integer :: a(m, n), b(m, n), w(0:2), i, j, k, t, most
  real :: total
  type(point) :: p

  a = reshape([(mod(i * 37, 101), i = 1, m * n)], [m, n])
  t = -1
  k = -2
  w = [7, 8, 9]
  p = point(1, 2)
  do concurrent (i = 1:m, j = 1:n) local(t, k) local_init(w, p) shared(a, b) default(none)  ! simd
    t = a(i, j) + p%y
    do k = 0, 2
      w(k) = w(k) + t
    end do
    p%y = w(mod(t, 3))
    b(i, j) = p%x + p%y
  end do
  print *, t, k, w, p, sum(b)

  total = 0
  most = 0
  do concurrent (i = 1:m, j = 1:n, a(i, j) > 3) reduce(+: total) reduce(max: most)  ! simd
    total = total + sqrt(real(b(i, j))) / 7
    most = max(most, b(i, j))
  end do
  print *, total, most

  do j = 1, n  ! simd
    t = j
    do concurrent (i = 1:m) local_init(t)
      t = t + a(i, j)
      b(i, j) = t
    end do
    b(1, j) = t
  end do
  print *, sum(b)
end program
