! Heat conduction in a plate whose columns are shared out among MPI ranks. The edges are held at
! 300 K, and a pulsed heater warms a patch. Each step exchanges one column with each neighbour.
! Usage: mpirun -np RANKS heat_halos [SIDE STEPS]
module plate
  use mpi
  implicit none
  private
  public :: dp, advance

  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: r = 0.2_dp  ! diffusivity * dt / dx**2

contains

  elemental real(dp) function stepped(here, north, south, west, east, heat)
    real(dp), intent(in) :: here, north, south, west, east, heat
    stepped = here + r * ((north + south) + (west + east) - 4 * here) + heat
  end function stepped

  subroutine update(t, next, heater, power, first, last)
    real(dp), intent(in) :: t(0:, 0:), heater(:, :), power
    real(dp), intent(inout) :: next(0:, 0:)
    integer, intent(in) :: first, last
    integer :: n

    n = size(heater, 1)
    next(1:n, first:last) = stepped(t(1:n, first:last), &
                                    t(0:n-1, first:last), t(2:n+1, first:last), &
                                    t(1:n, first-1:last-1), t(1:n, first+1:last+1), &
                                    power * heater(:, first:last))
  end subroutine update

  ! The inner columns need no halo, so they are computed while the messages travel.
  subroutine advance(t, next, heater, power, west, east)
    real(dp), intent(inout), contiguous :: t(0:, 0:), next(0:, 0:)
    real(dp), intent(in) :: heater(:, :), power
    integer, intent(in) :: west, east
    integer :: n, m, requests(4), error

    n = size(heater, 1)
    m = size(heater, 2)
    call mpi_irecv(t(1, 0), n, mpi_double_precision, west, 1, mpi_comm_world, requests(1), error)
    call mpi_irecv(t(1, m+1), n, mpi_double_precision, east, 2, mpi_comm_world, requests(2), error)
    call mpi_isend(t(1, m), n, mpi_double_precision, east, 1, mpi_comm_world, requests(3), error)
    call mpi_isend(t(1, 1), n, mpi_double_precision, west, 2, mpi_comm_world, requests(4), error)
    call update(t, next, heater, power, 2, m - 1)
    call mpi_waitall(4, requests, mpi_statuses_ignore, error)
    call update(t, next, heater, power, 1, 1)
    call update(t, next, heater, power, m, m)
  end subroutine advance

end module plate

program heat_halos
  use mpi
  use plate
  implicit none
  real(dp), parameter :: pi = 3.141592653589793_dp
  real(dp), allocatable :: t(:, :), next(:, :), heater(:, :)
  real(dp) :: own(2), whole(2), peak
  integer :: side = 2048, steps = 400
  integer :: rank, ranks, west, east, before, m, i, j, step, error
  character(20) :: word

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  if (command_argument_count() == 2) then
    call get_command_argument(1, word)
    read (word, *) side
    call get_command_argument(2, word)
    read (word, *) steps
  end if
  if (side < ranks) error stop 'the plate needs a column for each rank'

  west = merge(rank - 1, mpi_proc_null, rank > 0)
  east = merge(rank + 1, mpi_proc_null, rank < ranks - 1)
  before = side * rank / ranks
  m = side * (rank + 1) / ranks - before
  allocate(t(0:side+1, 0:m+1), next(0:side+1, 0:m+1), heater(side, m))

  t = 300
  next = 300
  forall (i = 1:side, j = 1:m)
    heater(i, j) = 1 / (1 + ((i - side / 3)**2 + (before + j - side / 2)**2) / (0.05_dp * side)**2)
  end forall

  do step = 1, steps, 2
    call advance(t, next, heater, sin(pi * step / 100)**2, west, east)
    call advance(next, t, heater, sin(pi * (step + 1) / 100)**2, west, east)
  end do

  own(1) = sum(t(1:side, 1:m) - 300)
  own(2) = sum((t(1:side, 1:m) - t(0:side-1, 1:m))**2)
  peak = maxval(t(1:side, 1:m))
  call mpi_reduce(own, whole, 2, mpi_double_precision, mpi_sum, 0, mpi_comm_world, error)
  call mpi_allreduce(mpi_in_place, peak, 1, mpi_double_precision, mpi_max, mpi_comm_world, error)
  if (rank == 0) then
    print '(a, es16.8)', 'mean warming     ', whole(1) / side / side
    print '(a, es16.8)', 'roughness        ', whole(2)
    print '(a, es16.8)', 'peak temperature ', peak
  end if
  call mpi_finalize(error)
end program heat_halos
