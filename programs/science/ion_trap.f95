! A cloud of ions in a Penning trap, pushed by Boris's method and cooled by a buffer gas.
module ions
  implicit none
  integer, parameter :: dp = kind(1.0d0)

  type ion
    real(dp) :: x, y, z, vx, vy, vz
    real(dp) :: charge_to_mass
    integer :: bounces
  end type ion

contains

  ! The electric field is a quadrupole, and the magnetic field b is along z.
  elemental subroutine accelerate(p, gradient, b, dt)
    type(ion), intent(inout) :: p
    real(dp), intent(in) :: gradient, b, dt
    real(dp) :: kick, t, s, ux, uy, wx, wy

    kick = 0.5_dp * dt * p%charge_to_mass
    t = kick * b
    s = 2 * t / (1 + t**2)
    ux = p%vx + kick * gradient * p%x
    uy = p%vy + kick * gradient * p%y
    wx = ux + uy * t
    wy = uy - ux * t
    p%vx = ux + wy * s + kick * gradient * p%x
    p%vy = uy - wx * s + kick * gradient * p%y
    p%vz = p%vz - 4 * kick * gradient * p%z
  end subroutine accelerate

  elemental real(dp) function kinetic_energy(p)
    type(ion), intent(in) :: p
    kinetic_energy = 0.5_dp * (p%vx**2 + p%vy**2 + p%vz**2) / p%charge_to_mass
  end function kinetic_energy

end module ions

program ion_trap
  use ions
  implicit none
  integer, parameter :: n = 200000, steps = 240
  real(dp), parameter :: dt = 0.03_dp, drag = 0.02_dp, end_cap = 1.0_dp
  type(ion), allocatable :: cloud(:)
  real(dp), allocatable :: s(:)
  real(dp) :: hottest
  integer :: i, step

  allocate(cloud(n))
  s = [(real(i, dp), i = 1, n)]
  cloud%x = 0.5_dp * sin(1.1_dp * s)
  cloud%y = 0.5_dp * cos(2.3_dp * s)
  cloud%z = 0.8_dp * sin(3.7_dp * s)
  cloud%vx = cos(0.7_dp * s)
  cloud%vy = sin(1.9_dp * s)
  cloud%vz = cos(2.9_dp * s)
  cloud%charge_to_mass = 1 + 0.25_dp * mod(nint(s), 3)
  cloud%bounces = 0

  hottest = 0
  do step = 1, steps
    call accelerate(cloud, 0.5_dp + 0.05_dp * cos(step * dt), 4.0_dp, dt)
    cloud%vz = cloud%vz * (1 - drag * dt)
    cloud%x = cloud%x + dt * cloud%vx
    cloud%y = cloud%y + dt * cloud%vy
    cloud%z = cloud%z + dt * cloud%vz
    where (abs(cloud%z) > end_cap)
      cloud%z = sign(2 * end_cap, cloud%z) - cloud%z
      cloud%vz = -cloud%vz
      cloud%bounces = cloud%bounces + 1
    end where
    hottest = max(hottest, sum(kinetic_energy(cloud)) / n)
  end do

  print '(a, es12.4)', 'highest mean energy ', hottest
  print '(a, es12.4)', 'final mean energy   ', sum(kinetic_energy(cloud)) / n
  print '(a, es12.4)', 'radius of the cloud ', sqrt(sum(cloud%x**2 + cloud%y**2) / n)
  print '(a, es12.3)', 'bounces for each ion', real(sum(cloud%bounces), dp) / n
end program ion_trap
