! Conjugate gradients for Poisson's equation on a plate, with two reductions in every step.
! Usage: gradients ROWS COLUMNS STEPS
program gradients
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), allocatable :: x(:, :), r(:, :), p(:, :), q(:, :)
  real(dp) :: alpha, rho, rho_old
  character(len=20) :: words(3)
  integer :: nx, ny, steps, i, j, step

  do i = 1, 3
    call get_command_argument(i, words(i))
  end do
  read (words, *) nx, ny, steps
  allocate(x(nx, ny), r(nx, ny), q(nx, ny), p(0:nx+1, 0:ny+1))
  do j = 1, ny
    do i = 1, nx
      r(i, j) = modulo(3 * i + 5 * j, 11)
    end do
  end do
  x = 0
  p = 0
  p(1:nx, 1:ny) = r
  rho = sum(r**2)

  do step = 1, steps
    q = 4 * p(1:nx, 1:ny) - p(0:nx-1, 1:ny) - p(2:nx+1, 1:ny) - p(1:nx, 0:ny-1) - p(1:nx, 2:ny+1)
    alpha = rho / sum(p(1:nx, 1:ny) * q)
    x = x + alpha * p(1:nx, 1:ny)
    r = r - alpha * q
    rho_old = rho
    rho = sum(r**2)
    p(1:nx, 1:ny) = r + (rho / rho_old) * p(1:nx, 1:ny)
  end do

  print '(2es25.16)', rho, sum(x)
end program gradients
