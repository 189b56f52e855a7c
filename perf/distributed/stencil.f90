! Jacobi's iteration on a plate, with statements for its edges and a reduction in every step.
! Usage: stencil ROWS COLUMNS STEPS
program stencil
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), allocatable :: u(:, :), next(:, :)
  real(dp) :: change
  character(len=20) :: words(3)
  integer :: nx, ny, steps, i, j, step

  do i = 1, 3
    call get_command_argument(i, words(i))
  end do
  read (words, *) nx, ny, steps
  allocate(u(0:nx+1, 0:ny+1), next(0:nx+1, 0:ny+1))
  do j = 0, ny + 1
    do i = 0, nx + 1
      u(i, j) = modulo(3 * i + 5 * j, 11)
    end do
  end do

  change = 0
  do step = 1, steps
    u(0, :) = 10
    u(nx+1, :) = u(nx, :)
    u(:, 0) = u(:, 1)
    u(:, ny+1) = u(:, ny)
    next(1:nx, 1:ny) = 0.25_dp * (u(0:nx-1, 1:ny) + u(2:nx+1, 1:ny) + u(1:nx, 0:ny-1) + u(1:nx, 2:ny+1))
    change = change + sum((next(1:nx, 1:ny) - u(1:nx, 1:ny))**2)
    u(1:nx, 1:ny) = next(1:nx, 1:ny)
  end do

  print '(2es25.16)', change, sum(u(1:nx, 1:ny))
end program stencil
