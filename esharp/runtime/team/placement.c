/* Finds room for workers, and keeps them off the calling thread's CPU.

   The system often starts or wakes a thread on the CPU of the one that asked for it, and the two
   then take turns until one is moved. Only the affinity of our own threads is ever changed. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime.h"

/* Tests point this at a file of their own. */
#ifndef ES_LOAD_FILE
#define ES_LOAD_FILE "/proc/loadavg"
#endif

/* Between its regions OpenMP's threads spin, and so count as running. */
static int threads_of_openmp(void) {
  enum { LINKS_OF_ANY_FOLDER = 2 };
  struct stat tasks;
  if (!es_has_openmp() || stat("/proc/self/task", &tasks) != 0) return 0;
  int64_t others = (int64_t)tasks.st_nlink - LINKS_OF_ANY_FOLDER - 1 - es_worker_count();
  return es_least(es_most(others, 0), es_threads_with_a_cpu - 1);
}

int es_idle_cpus(void) {
  int running = 0;
  FILE *file = fopen(ES_LOAD_FILE, "re");
  if (file && fscanf(file, "%*s %*s %*s %d", &running) != 1) running = 0;
  if (file) fclose(file);
  return sysconf(_SC_NPROCESSORS_ONLN) - es_most(running - threads_of_openmp(), running > 0);
}

/* ---- Affinity ---- */

#define SET(cpus) sizeof(es_cpus), (cpus)->sets

static es_cpus at_start;

static void add(es_cpus *cpus, const es_cpus *more) {
  CPU_OR_S(sizeof *cpus, cpus->sets, cpus->sets, more->sets);
}

/* A program that has confined itself confines its workers. But where OpenMP has bound the main
   thread to the first of its places, they may use all of those. */
bool es_cpus_for_workers(es_cpus *cpus) {
  es_cpus of_main;
  if (sched_getaffinity(0, SET(cpus)) != 0) return false;
  if (sched_getaffinity(getpid(), SET(&of_main)) == 0) add(cpus, &of_main);
  if (es_openmp_binds_threads()) add(cpus, &at_start), es_add_openmp_places(cpus);
  return true;
}

int es_allowed_cpus(void) {
  es_cpus cpus;
  es_start_openmp();
  if (!es_cpus_for_workers(&cpus)) return es_most(sysconf(_SC_NPROCESSORS_ONLN), 1);
  at_start = cpus;
  return CPU_COUNT_S(sizeof cpus, cpus.sets);
}

static void move_off(pthread_t thread, const es_cpus *allowed, int cpu) {
  es_cpus others = *allowed;
  CPU_CLR_S(cpu, sizeof others, others.sets);
  pthread_setaffinity_np(thread, SET(&others)); /* refused if there are none */
  pthread_setaffinity_np(thread, SET(allowed));
}

void es_confine(pthread_t thread, const es_cpus *cpus) { move_off(thread, cpus, sched_getcpu()); }

void es_leave_cpu(int cpu) {
  es_cpus allowed;
  if (cpu >= 0 && sched_getcpu() == cpu && sched_getaffinity(0, SET(&allowed)) == 0)
    move_off(pthread_self(), &allowed, cpu);
}
