! Traces bundles of rays through a doublet lens, and measures the spot at several field angles.
module vectors
  implicit none
  integer, parameter :: dp = kind(1.0d0)

  type vec3
    real(dp) :: x, y, z
  end type vec3

  interface operator(+)
    module procedure add
  end interface
  interface operator(-)
    module procedure subtract
  end interface
  interface operator(*)
    module procedure scaled
  end interface
  interface operator(.dot.)
    module procedure dot
  end interface

contains

  elemental type(vec3) function add(a, b)
    type(vec3), intent(in) :: a, b
    add = vec3(a%x + b%x, a%y + b%y, a%z + b%z)
  end function add

  elemental type(vec3) function subtract(a, b)
    type(vec3), intent(in) :: a, b
    subtract = vec3(a%x - b%x, a%y - b%y, a%z - b%z)
  end function subtract

  elemental type(vec3) function scaled(s, a)
    real(dp), intent(in) :: s
    type(vec3), intent(in) :: a
    scaled = vec3(s * a%x, s * a%y, s * a%z)
  end function scaled

  elemental real(dp) function dot(a, b)
    type(vec3), intent(in) :: a, b
    dot = a%x * b%x + a%y * b%y + a%z * b%z
  end function dot

end module vectors

module optics
  use vectors
  implicit none

  type ray
    type(vec3) :: at, along
    real(dp) :: power
  end type ray

  type surface
    real(dp) :: vertex, radius, aperture, index_ratio
  end type surface

contains

  ! A ray that misses the glass, or is wholly reflected, loses its power.
  elemental function refracted(r, s) result(next)
    type(ray), intent(in) :: r
    type(surface), intent(in) :: s
    type(ray) :: next
    type(vec3) :: centre, offset, normal
    real(dp) :: b, discriminant, cos_in, cos_out2, r0

    next = ray(r%at, r%along, 0.0_dp)
    if (r%power <= 0) return
    centre = vec3(0.0_dp, 0.0_dp, s%vertex + s%radius)
    offset = r%at - centre
    b = offset .dot. r%along
    discriminant = b**2 - (offset .dot. offset) + s%radius**2
    if (discriminant < 0) return
    next%at = r%at + (-b - sign(sqrt(discriminant), s%radius)) * r%along
    if (next%at%x**2 + next%at%y**2 > s%aperture**2) return
    normal = (1 / s%radius) * (next%at - centre)
    cos_in = -(normal .dot. r%along)
    cos_out2 = 1 - s%index_ratio**2 * (1 - cos_in**2)
    if (cos_out2 < 0) return
    next%along = s%index_ratio * r%along + (s%index_ratio * cos_in - sqrt(cos_out2)) * normal
    r0 = ((1 - s%index_ratio) / (1 + s%index_ratio))**2
    next%power = r%power * (1 - r0) * (1 - (1 - cos_in)**5)
  end function refracted

  elemental type(vec3) function on_screen(r, z)
    type(ray), intent(in) :: r
    real(dp), intent(in) :: z

    on_screen = vec3(0.0_dp, 0.0_dp, z)
    if (r%power <= 0) return
    on_screen = r%at + ((z - r%at%z) / r%along%z) * r%along
  end function on_screen

  elemental type(ray) function launched(x, y, direction)
    real(dp), intent(in) :: x, y
    type(vec3), intent(in) :: direction
    launched = ray(vec3(x, y, -5.0_dp), direction, 1.0_dp)
  end function launched

end module optics

program lens_rays
  use optics
  implicit none
  integer, parameter :: n = 400, angles = 60
  type(surface), parameter :: lens(4) = [ &
    surface(0.0_dp, 61.5_dp, 12.7_dp, 1 / 1.517_dp), surface(6.0_dp, -44.6_dp, 12.7_dp, 1.517_dp), &
    surface(6.2_dp, -44.6_dp, 12.5_dp, 1 / 1.673_dp), surface(8.7_dp, -129.9_dp, 12.0_dp, 1.673_dp)]
  type(ray), allocatable :: rays(:, :)
  type(vec3), allocatable :: spot(:, :)
  real(dp), allocatable :: x(:, :), y(:, :)
  real(dp) :: angle, power, height, blur
  integer :: i, a, s

  x = spread([(27 * (i - 0.5_dp) / n - 13.5_dp, i = 1, n)], 2, n)
  y = transpose(x)
  allocate(rays(n, n), spot(n, n))

  do a = 1, angles
    angle = 0.002_dp * a
    rays = launched(x, y, vec3(0.0_dp, sin(angle), cos(angle)))
    do s = 1, size(lens)
      rays = refracted(rays, lens(s))
    end do
    spot = on_screen(rays, 104.0_dp)
    power = sum(rays%power)
    height = sum(rays%power * spot%y) / power
    blur = sqrt(sum(rays%power * (spot%x**2 + (spot%y - height)**2)) / power)
    if (mod(a, 15) == 0) print '(a, f6.3, 3es12.3)', 'angle, light, height, blur ', angle, power / n**2, height, blur
  end do
end program lens_rays
