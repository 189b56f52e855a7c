! Flow past a cylinder in a periodic channel, driven by a body force: D2Q9 with BGK collisions.
module d2q9
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer, parameter :: cx(0:8) = [0, 1, 0, -1, 0, 1, -1, -1, 1]
  integer, parameter :: cy(0:8) = [0, 0, 1, 0, -1, 1, 1, -1, -1]
  integer, parameter :: opposite(0:8) = [0, 3, 4, 1, 2, 7, 8, 5, 6]
  real(dp), parameter :: w(0:8) = [16, 4, 4, 4, 4, 1, 1, 1, 1] / 36.0_dp

contains

  elemental real(dp) function equilibrium(q, rho, ux, uy)
    integer, intent(in) :: q
    real(dp), intent(in) :: rho, ux, uy
    real(dp) :: cu

    cu = 3 * (cx(q) * ux + cy(q) * uy)
    equilibrium = w(q) * rho * (1 + cu + 0.5_dp * cu**2 - 1.5_dp * (ux**2 + uy**2))
  end function equilibrium

  subroutine moments(f, rho, ux, uy)
    real(dp), intent(in) :: f(:, :, 0:)
    real(dp), intent(out) :: rho(:, :), ux(:, :), uy(:, :)

    rho = sum(f, dim=3)
    ux = (f(:, :, 1) + f(:, :, 5) + f(:, :, 8) - f(:, :, 3) - f(:, :, 6) - f(:, :, 7)) / rho
    uy = (f(:, :, 2) + f(:, :, 5) + f(:, :, 6) - f(:, :, 4) - f(:, :, 7) - f(:, :, 8)) / rho
  end subroutine moments

end module d2q9

program lattice_boltzmann
  use d2q9
  implicit none
  integer, parameter :: nx = 520, ny = 180, steps = 220
  real(dp), parameter :: tau = 0.6_dp, force = 2.0e-6_dp
  real(dp), allocatable :: f(:, :, :), fpost(:, :, :), rho(:, :), ux(:, :), uy(:, :)
  logical, allocatable :: solid(:, :)
  integer :: i, j, q, step

  allocate(f(nx, ny, 0:8), fpost(nx, ny, 0:8), rho(nx, ny), ux(nx, ny), uy(nx, ny), solid(nx, ny))
  forall (i = 1:nx, j = 1:ny) solid(i, j) = (i - nx / 4)**2 + (j - ny / 2 - 3)**2 < (ny / 9)**2
  solid(:, 1) = .true.
  solid(:, ny) = .true.
  rho = 1
  ux = merge(0.0_dp, 0.06_dp, solid)
  uy = 0
  do q = 0, 8
    f(:, :, q) = equilibrium(q, rho, ux, uy)
  end do

  do step = 1, steps
    call moments(f, rho, ux, uy)
    ux = ux + tau * force / rho
    do q = 0, 8
      where (solid)
        fpost(:, :, q) = f(:, :, opposite(q))
      elsewhere
        fpost(:, :, q) = f(:, :, q) - (f(:, :, q) - equilibrium(q, rho, ux, uy)) / tau
      end where
    end do
    do q = 0, 8
      f(:, :, q) = cshift(cshift(fpost(:, :, q), -cx(q), dim=1), -cy(q), dim=2)
    end do
  end do

  call moments(f, rho, ux, uy)
  print '(a, es12.4)', 'mean density      ', sum(rho) / (nx * ny)
  print '(a, es12.4)', 'flow rate         ', sum(rho * ux, mask=.not. solid) / nx
  print '(a, es12.4)', 'highest speed     ', sqrt(maxval(ux**2 + uy**2, mask=.not. solid))
  print '(a, es12.4)', 'cross-flow energy ', sum(rho * uy**2, mask=.not. solid) / 2
end program lattice_boltzmann
