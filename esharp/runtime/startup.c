/* Reads the environment and prepares the process, before the main program starts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { MAX_THREADS = 1024 };

static int requested_threads(int cpus) {
  const char *ours = getenv("ESHARP_NUM_THREADS"), *openmp = getenv("OMP_NUM_THREADS");
  char *rest;
  if (ours && *ours) {
    long threads = strtol(ours, &rest, 10);
    if (threads >= 1 && threads <= MAX_THREADS && rest[strspn(rest, " \t")] == '\0') return threads;
    fprintf(stderr, "esharp: ESHARP_NUM_THREADS must be a whole number from 1 to %d, not '%s'\n",
            MAX_THREADS, ours);
    _Exit(1); /* exit would shut down a static libgfortran that has not yet started */
  }
  /* A list has one number for each level of nesting. libgomp itself warns of a bad value. */
  if (openmp) {
    long threads = strtol(openmp, &rest, 10);
    rest += strspn(rest, " \t");
    if (threads >= 1 && (*rest == '\0' || *rest == ',')) return es_least(threads, MAX_THREADS);
  }
  return es_least(cpus, MAX_THREADS);
}

__attribute__((constructor)) static void start_runtime(void) {
  int cpus = es_usable_cpus(), threads = requested_threads(cpus);
  es_size_stacks(threads);
  es_start_team(threads, cpus);
  es_prepare_pages();
  es_start_profile();
}
