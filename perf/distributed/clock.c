/* Preloaded, this writes to the file $CLOCK_REPORT the seconds that a Fortran main program took.

   The main that gfortran writes first calls _gfortran_set_args. Only rank 0 gets there, when MPI has started.
   Exit handlers run in reverse order, so ours runs before the one that ends MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double started;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Not atexit, since a library's handlers may wait until it is unloaded. */
static void report(int status, void *unused) {
  const double seconds = now() - started;
  FILE *file = fopen(getenv("CLOCK_REPORT"), "w");
  if (!file) return perror("CLOCK_REPORT");
  fprintf(file, "%.9f\n", seconds);
  fclose(file);
}

void _gfortran_set_args(int count, char **words) {
  void (*set_args)(int, char **) = dlsym(RTLD_NEXT, "_gfortran_set_args");
  set_args(count, words);
  on_exit(report, NULL);
  started = now();
}
