! Relaxes a ring of springs in a few dimensions. Each node is a short row of a matrix, and the
! loop over the nodes is the user's own, so each array statement has only a few elements.
module springs
  implicit none
  private
  public :: relax

  integer, parameter, public :: dp = kind(1.0d0)

contains

  subroutine relax(position, velocity, dt, energy)
    real(dp), intent(inout) :: position(:, :), velocity(:, :)
    real(dp), intent(in) :: dt
    real(dp), intent(out) :: energy
    real(dp) :: gap(size(position, 2)), length
    integer :: node, next

    energy = 0
    do node = 1, size(position, 1)
      next = modulo(node, size(position, 1)) + 1
      gap = position(next, :) - position(node, :)
      length = sqrt(sum(gap**2))
      velocity(node, :) = velocity(node, :) + dt * (1 - 0.1_dp / length) * gap
      velocity(next, :) = velocity(next, :) - dt * (1 - 0.1_dp / length) * gap
      energy = energy + 0.5_dp * (length - 0.1_dp)**2
    end do
    do node = 1, size(position, 1)
      if (maxval(abs(velocity(node, :))) > 0.01_dp) velocity(node, :) = 0.999_dp * velocity(node, :)
      position(node, :) = position(node, :) + dt * velocity(node, :)
    end do
  end subroutine relax

end module springs

program short_rows
  use springs
  implicit none
  integer, parameter :: nodes = 300, dimensions = 5, steps = 80000
  real(dp), allocatable :: position(:, :), velocity(:, :)
  real(dp) :: energy
  integer :: node, axis, step

  allocate(position(nodes, dimensions), velocity(nodes, dimensions))
  do axis = 1, dimensions
    position(:, axis) = [(9 * cos(6.283185307179586_dp * axis * node / nodes + axis), node = 1, nodes)]
  end do
  velocity = 0

  do step = 1, steps
    call relax(position, velocity, 1.0e-4_dp, energy)
  end do

  print '(a, es12.4)', 'spring energy  ', energy
  print '(a, es12.4)', 'kinetic energy ', 0.5_dp * sum(velocity**2)
  print '(a, es12.4)', 'widest reach   ', maxval(abs(position))
end program short_rows
