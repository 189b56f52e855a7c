! Code that esharp cannot see starts a receive into a column. The message arrives after a kernel
! whose stores lie around that column.
program unseen
  use mpi
  integer, parameter :: n = 64
  real :: a(n, n), sent(n)
  integer :: error, rank, request, round
  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  a = 1
  do round = 1, 2
    sent = 100 * round + rank
    call start_receiving(a(1, 8), n, 1 - rank, request)
    a(:, 1:n:2) = a(:, 1:n:2) + 3
    call mpi_barrier(mpi_comm_world, error)
    call mpi_send(sent, n, mpi_real, 1 - rank, 0, mpi_comm_world, error)
    call mpi_wait(request, mpi_status_ignore, error)
    if (rank == 0) print *, sum(a), a(2, 8)
  end do
  call mpi_finalize(error)
end program
