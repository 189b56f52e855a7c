! A blast in a box of ideal gas: Euler's equations in two dimensions, with Rusanov fluxes.
! The floor reflects, and the gas leaves freely through the other sides.
module euler
  implicit none
  integer, parameter :: dp = kind(1.0d0), nx = 400, ny = 320
  integer, parameter :: mass = 1, xmom = 2, ymom = 3, energy = 4
  real(dp), parameter :: gamma = 1.4_dp, dx = 1.0_dp / nx, cfl = 0.4_dp
  real(dp), dimension(0:nx+1, 0:ny+1) :: u, v, p, c
  real(dp) :: f(0:nx+1, 0:ny+1, 4), g(0:nx+1, 0:ny+1, 4)
  real(dp) :: ax(0:nx, ny), ay(nx, 0:ny), fx(0:nx, ny), fy(nx, 0:ny)

contains

  subroutine fill_ghosts(q)
    real(dp), intent(inout) :: q(0:nx+1, 0:ny+1, 4)

    q(0, :, :) = q(1, :, :)
    q(nx+1, :, :) = q(nx, :, :)
    q(:, ny+1, :) = q(:, ny, :)
    q(:, 0, :) = q(:, 1, :)
    q(:, 0, ymom) = -q(:, 1, ymom)
  end subroutine fill_ghosts

  subroutine primitives(q)
    real(dp), intent(in) :: q(0:nx+1, 0:ny+1, 4)

    u = q(:, :, xmom) / q(:, :, mass)
    v = q(:, :, ymom) / q(:, :, mass)
    p = (gamma - 1) * (q(:, :, energy) - 0.5_dp * q(:, :, mass) * (u**2 + v**2))
    c = sqrt(gamma * p / q(:, :, mass))
  end subroutine primitives

  subroutine advance(q, dt)
    real(dp), intent(inout) :: q(0:nx+1, 0:ny+1, 4)
    real(dp), intent(in) :: dt
    integer :: k

    f(:, :, mass) = q(:, :, xmom)
    f(:, :, xmom) = q(:, :, xmom) * u + p
    f(:, :, ymom) = q(:, :, ymom) * u
    f(:, :, energy) = (q(:, :, energy) + p) * u
    g(:, :, mass) = q(:, :, ymom)
    g(:, :, xmom) = q(:, :, xmom) * v
    g(:, :, ymom) = q(:, :, ymom) * v + p
    g(:, :, energy) = (q(:, :, energy) + p) * v
    ax = max(abs(u(0:nx, 1:ny)) + c(0:nx, 1:ny), abs(u(1:nx+1, 1:ny)) + c(1:nx+1, 1:ny))
    ay = max(abs(v(1:nx, 0:ny)) + c(1:nx, 0:ny), abs(v(1:nx, 1:ny+1)) + c(1:nx, 1:ny+1))

    do k = 1, 4
      fx = 0.5_dp * (f(0:nx, 1:ny, k) + f(1:nx+1, 1:ny, k) - ax * (q(1:nx+1, 1:ny, k) - q(0:nx, 1:ny, k)))
      fy = 0.5_dp * (g(1:nx, 0:ny, k) + g(1:nx, 1:ny+1, k) - ay * (q(1:nx, 1:ny+1, k) - q(1:nx, 0:ny, k)))
      q(1:nx, 1:ny, k) = q(1:nx, 1:ny, k) &
                       - dt / dx * (fx(1:nx, :) - fx(0:nx-1, :) + fy(:, 1:ny) - fy(:, 0:ny-1))
    end do
  end subroutine advance

end module euler

program blast_wave
  use euler
  implicit none
  integer, parameter :: steps = 380
  real(dp), allocatable :: q(:, :, :)
  real(dp) :: t, dt
  integer :: i, j, step

  allocate(q(0:nx+1, 0:ny+1, 4))
  q(:, :, mass) = 1
  q(:, :, xmom) = 0.1_dp
  q(:, :, ymom) = 0.02_dp
  q(:, :, energy) = 0.1_dp / (gamma - 1)
  forall (i = 1:nx, j = 1:ny, (i - nx / 2)**2 + (j - ny / 5)**2 < 900) q(i, j, energy) = 10 / (gamma - 1)

  t = 0
  do step = 1, steps
    call fill_ghosts(q)
    call primitives(q)
    dt = cfl * dx / maxval(max(abs(u), abs(v)) + c)
    call advance(q, dt)
    t = t + dt
  end do

  call primitives(q)
  print '(a, es12.4)', 'time              ', t
  print '(a, es12.4)', 'kinetic energy    ', 0.5_dp * dx**2 * sum(q(:, :, mass) * (u**2 + v**2))
  print '(a, es12.4)', 'highest density   ', maxval(q(1:nx, 1:ny, mass))
  print '(a, es12.4)', 'load on the floor ', dx * sum(p(1:nx, 1))
end program blast_wave
