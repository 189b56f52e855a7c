! programs/apps/heat2d.f95, written by hand for MPI. Each rank has a run of the plate's columns, and
! a ghost column on either side. The ghosts are exchanged while the inner columns are updated.
module slab
  implicit none
  private
  public :: dp, harmonic_mean, advance_column

  integer, parameter :: dp = kind(1.0d0)

contains

  elemental real(dp) function harmonic_mean(a, b)
    real(dp), intent(in) :: a, b
    harmonic_mean = 2 * a * b / (a + b)
  end function harmonic_mean

  ! t has the column and its two neighbours, and ky the faces between them.
  subroutine advance_column(nx, next, t, kx, ky, heater, power, r)
    integer, intent(in) :: nx
    real(dp), intent(inout) :: next(0:nx+1)
    real(dp), intent(in) :: t(0:nx+1, -1:1), kx(0:nx), ky(nx, -1:0), heater(nx), power, r
    integer :: i

    do i = 1, nx
      next(i) = t(i, 0) + power * heater(i) &
              + r * (kx(i)    * (t(i+1, 0) - t(i, 0)) - kx(i-1)   * (t(i, 0) - t(i-1, 0)) &
                   + ky(i, 0) * (t(i, 1)   - t(i, 0)) - ky(i, -1) * (t(i, 0) - t(i, -1)))
    end do
  end subroutine advance_column

end module slab

program heat2d_mpi
  use slab
  implicit none
  include 'mpif.h'
  integer, parameter :: nx = 840, ny = 800, steps = 450, check_every = 10
  real(dp), parameter :: r = 0.2_dp, pi = 3.141592653589793_dp, t_hot = 400, t_cold = 280
  real(dp), allocatable, asynchronous :: t(:, :)
  real(dp), allocatable :: next(:, :), spare(:, :), k(:, :), kx(:, :), ky(:, :), heater(:, :)
  real(dp) :: hottest(nx), wave(nx), power, peak, own_peak, own(4), totals(4)
  integer :: rank, ranks, before, after, first, last, low, high, requests(4), error, i, j, step
  logical :: is_checked

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  if (ranks > ny) error stop 'there are more ranks than columns'
  before = merge(rank - 1, mpi_proc_null, rank > 0)
  after = merge(rank + 1, mpi_proc_null, rank < ranks - 1)
  first = rank * ny / ranks + 1
  last = (rank + 1) * ny / ranks

  allocate(t(0:nx+1, first-1:last+1), k(0:nx+1, first-1:last+1))
  allocate(kx(0:nx, first:last), ky(nx, first-1:last), heater(nx, first:last))
  wave = [(15 * sin(40 * pi * i / nx), i = 1, nx)]
  do j = first - 1, last + 1
    do i = 0, nx + 1
      k(i, j) = merge(0.05_dp, 1.0_dp, (i - nx / 2)**2 + (j - ny / 2)**2 < (nx / 6)**2)
    end do
    t(0, j) = t_hot
    t(1:nx, j) = 300 + wave * cos(30 * pi * j / ny)
    t(nx+1, j) = t_cold
  end do
  do j = first, last
    do i = 1, nx
      heater(i, j) = exp(-real((i - nx / 3)**2 + (j - ny / 2)**2, dp) / (0.06_dp * nx)**2)
    end do
  end do
  kx = harmonic_mean(k(0:nx, first:last), k(1:nx+1, first:last))
  ky = harmonic_mean(k(1:nx, first-1:last), k(1:nx, first:last+1))
  call insulate()
  next = t

  peak = 0
  hottest = 0
  do step = 1, steps
    power = 0.8_dp * sin(pi * step / 100)**2
    is_checked = mod(step, check_every) == 0
    call mpi_irecv(t(1, first-1), nx, mpi_double_precision, before, 0, mpi_comm_world, requests(1), error)
    call mpi_irecv(t(1, last+1), nx, mpi_double_precision, after, 0, mpi_comm_world, requests(2), error)
    call mpi_isend(t(1, first), nx, mpi_double_precision, before, 0, mpi_comm_world, requests(3), error)
    call mpi_isend(t(1, last), nx, mpi_double_precision, after, 0, mpi_comm_world, requests(4), error)
    do j = first + 1, last - 1
      call advance(j)
    end do
    call mpi_waitall(4, requests, mpi_statuses_ignore, error)
    call advance(first)
    if (last > first) call advance(last)
    call move_alloc(t, spare)
    call move_alloc(next, t)
    call move_alloc(spare, next)
    call insulate()
    if (is_checked) then
      own_peak = maxval(hottest)
      call mpi_allreduce(own_peak, peak, 1, mpi_double_precision, mpi_max, mpi_comm_world, error)
    end if
  end do

  low = merge(0, first, first == 1)
  high = merge(ny + 1, last, last == ny)
  own(1) = sum(t(1:nx, first:last) - 300)
  own(2) = sum(t(:, low:high) - 300, mask=k(:, low:high) < 0.5_dp)
  own(3) = count(k(:, low:high) < 0.5_dp)
  own(4) = sum(kx(0, :) * (t(0, first:last) - t(1, first:last)))
  call mpi_reduce(own, totals, 4, mpi_double_precision, mpi_sum, 0, mpi_comm_world, error)
  if (rank == 0) then
    print '(a, es12.4)', 'mean warming      ', totals(1) / (nx * ny)
    print '(a, es12.4)', 'peak temperature  ', peak
    print '(a, es12.4)', 'inclusion warming ', totals(2) / totals(3)
    print '(a, es12.4)', 'west heat flux    ', totals(4)
  end if
  call mpi_finalize(error)

contains

  ! The peak is taken while the column is in the cache, and for each row so that it vectorises.
  subroutine advance(j)
    integer, intent(in) :: j

    call advance_column(nx, next(0, j), t(0, j-1), kx(0, j), ky(1, j-1), heater(1, j), power, r)
    if (is_checked) hottest = max(hottest, next(1:nx, j))
  end subroutine advance

  subroutine insulate()
    if (first == 1) t(:, 0) = t(:, 1)
    if (last == ny) t(:, ny+1) = t(:, ny)
  end subroutine insulate

end program heat2d_mpi
