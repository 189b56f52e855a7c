subroutine start_receiving(buffer, n, source, request)
  use mpi
  integer :: n, source, request, error
  real :: buffer(n)
  call mpi_irecv(buffer, n, mpi_real, source, 0, mpi_comm_world, request, error)
end subroutine
