/* Preloaded, this stands in for MPI, and tells one process that it is rank 0 of $PRETENDED_RANKS.

   The process then plans each loop for all those ranks, and runs its own share. What it sends is dropped, and
   what it receives is zeros, at once. So its results are wrong, and its time is that of its own work.
   It uses no symbol of MPI, as MPI_REQUEST_NULL may be, since the process that starts the program loads it too. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An answer with no totals in it: see runtime/ranks/tree.c. */
enum { EMPTY_ANSWER_BYTES = 16 };
/* A loop that stays on rank 0 would fetch the arrays of all the ranks, which need not fit in this machine. */
static const double MOST_BYTES_RECEIVED = 1e9;

int MPI_Init_thread(int *count, char ***words, int required, int *provided) {
  *provided = required;
  return MPI_SUCCESS;
}

int MPI_Finalize(void) { return MPI_SUCCESS; }

int MPI_Comm_rank(MPI_Comm all, int *rank) {
  *rank = 0;
  return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm all, int *size) {
  *size = atoi(getenv("PRETENDED_RANKS"));
  return MPI_SUCCESS;
}

int MPI_Isend(const void *bytes, int count, MPI_Datatype type, int rank, int tag, MPI_Comm all, MPI_Request *post) {
  return MPI_SUCCESS;
}

int MPI_Issend(const void *bytes, int count, MPI_Datatype type, int rank, int tag, MPI_Comm all, MPI_Request *post) {
  return MPI_Isend(bytes, count, type, rank, tag, all, post);
}

int MPI_Irecv(void *bytes, int count, MPI_Datatype type, int rank, int tag, MPI_Comm all, MPI_Request *post) {
  static double received;
  if ((received += count) > MOST_BYTES_RECEIVED) {
    fprintf(stderr, "rank 0 of %s has fetched over %g bytes\n", getenv("PRETENDED_RANKS"), MOST_BYTES_RECEIVED);
    _Exit(1);
  }
  memset(bytes, 0, count);
  return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request posts[], int *is_done, MPI_Status statuses[]) {
  *is_done = 1;
  return MPI_SUCCESS;
}

int MPI_Iprobe(int rank, int tag, MPI_Comm all, int *has_come, MPI_Status *status) {
  *has_come = 1;
  return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count) {
  *count = EMPTY_ANSWER_BYTES;
  return MPI_SUCCESS;
}
