! A Ricker pulse in a layered block of rock: the acoustic wave equation, fourth order in space.
! The top is a free surface, and a sponge soaks up what reaches the other faces.
module acoustics
  implicit none
  integer, parameter :: sp = kind(1.0)
  real(sp), parameter :: c0 = -7.5_sp, c1 = 4.0_sp / 3, c2 = -1.0_sp / 12, pi = 3.14159265_sp

contains

  pure real(sp) function ricker(t, frequency)
    real(sp), intent(in) :: t, frequency
    real(sp) :: a

    a = (pi * (frequency * t - 1))**2
    ricker = (1 - 2 * a) * exp(-a)
  end function ricker

  pure function sponge(n, width) result(s)
    integer, intent(in) :: n, width
    real(sp) :: s(n)
    integer :: i

    s = [(exp(-(0.02_sp * max(0, width - i, i - n - 1 + width))**2), i = 1, n)]
  end function sponge

end module acoustics

program acoustic3d
  use acoustics
  implicit none
  integer, parameter :: nx = 128, ny = 120, nz = 112, steps = 150
  real(sp), parameter :: h = 10, dt = 1.2e-3_sp
  real(sp), allocatable, dimension(:, :, :) :: p, pold, pnew, lap, courant2, damping
  real(sp) :: sx(nx), sy(ny), sz(nz), trace(steps)
  integer :: i, j, k, step

  allocate(p(-1:nx+2, -1:ny+2, -1:nz+2))
  allocate(pold, pnew, mold=p)
  allocate(lap(nx, ny, nz), courant2(nx, ny, nz), damping(nx, ny, nz))
  sx = sponge(nx, 15)
  sy = sponge(ny, 15)
  sz = sponge(nz, 15)
  sz(1:nz/2) = 1
  forall (i = 1:nx, j = 1:ny, k = 1:nz)
    courant2(i, j, k) = (merge(3200, 2200, k + i / 8 > nz / 3) * dt / h)**2
    damping(i, j, k) = sx(i) * sy(j) * sz(k)
  end forall
  ! A faint background, so that no denormal numbers run ahead of the wave.
  p = 1.0e-12_sp
  pold = p
  pnew = p

  do step = 1, steps
    lap = c0 * p(1:nx, 1:ny, 1:nz) &
        + c1 * (p(0:nx-1, 1:ny, 1:nz) + p(2:nx+1, 1:ny, 1:nz) &
              + p(1:nx, 0:ny-1, 1:nz) + p(1:nx, 2:ny+1, 1:nz) &
              + p(1:nx, 1:ny, 0:nz-1) + p(1:nx, 1:ny, 2:nz+1)) &
        + c2 * (p(-1:nx-2, 1:ny, 1:nz) + p(3:nx+2, 1:ny, 1:nz) &
              + p(1:nx, -1:ny-2, 1:nz) + p(1:nx, 3:ny+2, 1:nz) &
              + p(1:nx, 1:ny, -1:nz-2) + p(1:nx, 1:ny, 3:nz+2))
    pnew(1:nx, 1:ny, 1:nz) = damping * (2 * p(1:nx, 1:ny, 1:nz) - damping * pold(1:nx, 1:ny, 1:nz) &
                                        + courant2 * lap)
    pnew(nx/2, ny/2, 16) = pnew(nx/2, ny/2, 16) + ricker(step * dt, 20.0_sp)
    pnew(:, :, 0) = 0
    pnew(:, :, -1) = -pnew(:, :, 1)
    pold = p
    p = pnew
    trace(step) = p(nx/2 + 12, ny/2, 8)
  end do

  print '(a, es11.3)', 'largest echo      ', maxval(abs(trace))
  print '(a, i11)',    'at step           ', maxloc(abs(trace), 1)
  print '(a, es11.3)', 'energy of trace   ', sum(trace**2)
  print '(a, es11.3)', 'energy of field   ', sum(real(p(1:nx, 1:ny, 1:nz), kind(1.0d0))**2)
end program acoustic3d
