! A microwave cavity with a lossy dielectric ball: Maxwell's equations on Yee's grid.
! The walls conduct perfectly, but for the last, which mirrors the field.
module yee
  implicit none
  integer, parameter :: dp = kind(1.0d0), nx = 72, ny = 64, nz = 80
  real(dp), parameter :: courant = 0.55_dp
  real(dp), allocatable, dimension(:, :, :) :: ex, ey, ez, hx, hy, hz, ca, cb

contains

  subroutine update_h()
    hx = hx + courant * (ey(:, :, 1:nz) - ey(:, :, 0:nz-1) - ez(:, 1:ny, :) + ez(:, 0:ny-1, :))
    hy = hy + courant * (ez(1:nx, :, :) - ez(0:nx-1, :, :) - ex(:, :, 1:nz) + ex(:, :, 0:nz-1))
    hz = hz + courant * (ex(:, 1:ny, :) - ex(:, 0:ny-1, :) - ey(1:nx, :, :) + ey(0:nx-1, :, :))
  end subroutine update_h

  subroutine update_e()
    ex(:, 1:ny-1, 1:nz-1) = ca(:, 1:ny-1, 1:nz-1) * ex(:, 1:ny-1, 1:nz-1) + cb(:, 1:ny-1, 1:nz-1) &
      * (hz(:, 2:ny, 1:nz-1) - hz(:, 1:ny-1, 1:nz-1) - hy(:, 1:ny-1, 2:nz) + hy(:, 1:ny-1, 1:nz-1))
    ey(1:nx-1, :, 1:nz-1) = ca(1:nx-1, :, 1:nz-1) * ey(1:nx-1, :, 1:nz-1) + cb(1:nx-1, :, 1:nz-1) &
      * (hx(1:nx-1, :, 2:nz) - hx(1:nx-1, :, 1:nz-1) - hz(2:nx, :, 1:nz-1) + hz(1:nx-1, :, 1:nz-1))
    ez(1:nx-1, 1:ny-1, :) = ca(1:nx-1, 1:ny-1, :) * ez(1:nx-1, 1:ny-1, :) + cb(1:nx-1, 1:ny-1, :) &
      * (hy(2:nx, 1:ny-1, :) - hy(1:nx-1, 1:ny-1, :) - hx(1:nx-1, 2:ny, :) + hx(1:nx-1, 1:ny-1, :))
    ex(:, :, nz) = ex(:, :, nz-1)
    ey(:, :, nz) = ey(:, :, nz-1)
  end subroutine update_e

end module yee

program maxwell
  use yee
  implicit none
  integer, parameter :: steps = 280
  real(dp), allocatable :: eps(:, :, :), loss(:, :, :)
  real(dp) :: probe
  integer :: i, j, k, step

  allocate(ex(nx, 0:ny, 0:nz), ey(0:nx, ny, 0:nz), ez(0:nx, 0:ny, nz), source=0.0_dp)
  allocate(hx(0:nx, ny, nz), hy(nx, 0:ny, nz), hz(nx, ny, 0:nz), source=0.0_dp)
  allocate(eps(nx, ny, nz), loss(nx, ny, nz))
  eps = 1
  forall (i = 1:nx, j = 1:ny, k = 1:nz, (i - 45)**2 + (j - 30)**2 + (k - 50)**2 < 200) eps(i, j, k) = 4
  loss = merge(0.01_dp, 0.0_dp, eps > 1)
  ca = (1 - loss) / (1 + loss)
  cb = courant / (eps * (1 + loss))

  probe = 0
  do step = 1, steps
    call update_h()
    call update_e()
    ez(15, 20, :) = ez(15, 20, :) + sin(0.2_dp * step) * exp(-((step - 60) / 25.0_dp)**2)
    probe = probe + ez(45, 30, 50)**2
  end do

  print '(a, es12.4)', 'electric energy   ', (sum(ex**2) + sum(ey**2) + sum(eps * ez(1:, 1:, :)**2)) / 2
  print '(a, es12.4)', 'magnetic energy   ', (sum(hx**2) + sum(hy**2) + sum(hz**2)) / 2
  print '(a, es12.4)', 'dose in the ball  ', probe
end program maxwell
