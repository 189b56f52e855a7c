! A pollutant spreads through an aquifer: finite volumes on an unstructured mesh of triangles.
! Each cell lists its three neighbours, and the cells are numbered in no geometric order within patches.
module mesh
  implicit none
  integer, parameter :: dp = kind(1.0d0), patch = 4096

contains

  elemental integer function renumbered(cell)
    integer, intent(in) :: cell
    renumbered = (cell - 1) / patch * patch + mod(1237 * mod(cell - 1, patch), patch) + 1
  end function renumbered

  ! Cuts each square of an m by m grid in two. A cell on the edge is its own neighbour.
  subroutine triangulate(m, neighbour, x, y)
    integer, intent(in) :: m
    integer, intent(out) :: neighbour(:, :)
    real(dp), intent(out) :: x(:), y(:)
    integer :: i, j, lower, upper

    do j = 1, m
      do i = 1, m
        upper = 2 * (i + m * (j - 1))
        lower = upper - 1
        neighbour(renumbered(lower), :) = &
          renumbered([upper, merge(upper - 2, lower, i > 1), merge(upper - 2 * m, lower, j > 1)])
        neighbour(renumbered(upper), :) = &
          renumbered([lower, merge(lower + 2, upper, i < m), merge(lower + 2 * m, upper, j < m)])
        x(renumbered([lower, upper])) = [i - 2.0_dp / 3, i - 1.0_dp / 3] / m
        y(renumbered([lower, upper])) = [j - 2.0_dp / 3, j - 1.0_dp / 3] / m
      end do
    end do
  end subroutine triangulate

end module mesh

program groundwater
  use mesh
  implicit none
  integer, parameter :: m = 384, cells = 2 * m * m, steps = 640
  real(dp), parameter :: dt = 0.2_dp, decay = 1.0e-3_dp
  integer, allocatable :: neighbour(:, :), wells(:)
  real(dp), allocatable :: x(:), y(:), head(:), permeability(:), c(:), inflow(:)
  real(dp), allocatable :: conductance(:, :), flow(:, :)
  real(dp) :: pumped
  integer :: i, side, step

  allocate(neighbour(cells, 3), x(cells), y(cells), conductance(cells, 3), flow(cells, 3), inflow(cells))
  call triangulate(m, neighbour, x, y)
  permeability = exp(0.8_dp * sin(23 * x) * cos(17 * y) - 1)
  head = 150 * (1 - x) + 6 * sin(9 * y)
  do side = 1, 3
    conductance(:, side) = 2 / (1 / permeability + 1 / permeability(neighbour(:, side)))
    flow(:, side) = conductance(:, side) * (head(neighbour(:, side)) - head)
  end do
  wells = [(1 + 1471 * i, i = 1, 200)]
  c = 1.0e-6_dp + exp(-90 * ((x - 0.3_dp)**2 + (y - 0.5_dp)**2))

  pumped = 0
  do step = 1, steps
    inflow = 0
    do side = 1, 3
      inflow = inflow + conductance(:, side) * (c(neighbour(:, side)) - c) &
             + flow(:, side) * merge(c(neighbour(:, side)), c, flow(:, side) > 0)
    end do
    c = c + dt * (inflow - decay * c)
    pumped = pumped + 0.1_dp * sum(c(wells))
    c(wells) = 0.9_dp * c(wells)
  end do

  print '(a, es12.4)', 'mass left          ', sum(c) / cells
  print '(a, es12.4)', 'mass pumped out    ', pumped / cells
  print '(a, es12.4)', 'centre of the plume', sum(c * x) / sum(c)
  print '(a, es12.4)', 'worst concentration', maxval(c)
end program groundwater
