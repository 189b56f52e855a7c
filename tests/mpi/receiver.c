#include <mpi.h>

void start_receiving_(float *buffer, int *n, int *source, MPI_Fint *request) {
  MPI_Request own;
  MPI_Irecv(buffer, *n, MPI_REAL, *source, 0, MPI_COMM_WORLD, &own);
  *request = MPI_Request_c2f(own);
}
