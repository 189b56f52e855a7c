/* Finds room for workers, and keeps them off the calling thread's CPU.

   The system often starts or wakes a thread on the CPU of the one that asked for it. libgomp's
   threads wait by spinning, so each region then takes two time slices, until one of them is moved. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime.h"

/* Tests point this at a file of their own. */
#ifndef ES_LOAD_FILE
#define ES_LOAD_FILE "/proc/loadavg"
#endif

int es_idle_cpus(void) {
  int running = 0;
  FILE *file = fopen(ES_LOAD_FILE, "re");
  if (file && fscanf(file, "%*s %*s %*s %d", &running) != 1) running = 0;
  if (file) fclose(file);
  return sysconf(_SC_NPROCESSORS_ONLN) - running;
}

int es_present_cpu(void) { return sched_getcpu(); }

void es_leave_cpu(int cpu) {
  cpu_set_t allowed, others;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  others = allowed;
  CPU_CLR(cpu, &others);
  if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/* libgomp hardly spins while it has more threads than CPUs. So with one to spare, the caller sleeps
   while the new threads start, and they can move away at once. The next region ends the spare. */
void es_create_workers(int threads) {
  static _Thread_local bool created;
  if (es_end_outgrown_workers()) created = false;
  if (created) return;
  created = true;
  if (threads != omp_get_num_procs()) return;
  int cpu = sched_getcpu();
#pragma omp parallel num_threads(threads + 1)
  if (omp_get_thread_num() % threads != 0) es_leave_cpu(cpu);
}
