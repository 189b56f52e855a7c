! Expected: prints 249145767 1004900655 12401487, with the marked statements parallel.
program p
  implicit none
  integer, parameter :: nx = 400, ny = 250, n = nx * ny
  integer(8) :: a(n), b(n), u(nx, ny)
  integer :: i, j, perm(n)
  a = [(mod(i, 101), i = 1, n)]
  perm = [(mod(i * 7, n) + 1, i = 1, n)]
  u = reshape(a, shape(u))
  do concurrent (i = 1:n) ! parallel
    b(perm(i)) = a(i)
  end do
  print *, sum(b * a)
  do concurrent (j = 1:ny, i = 1:nx) ! parallel
    b(i + (j - 1) * nx) = 3 * u(i, j)
  end do
  print *, sum(b * a)
  do concurrent (j = 2:ny - 1, i = 2:nx - 1, mod(i + j, 2) == 0) ! parallel
    u(i, j) = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)
  end do
  print *, sum(u)
end
