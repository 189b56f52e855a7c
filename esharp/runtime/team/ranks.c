/* Finds this process's place among the MPI ranks of its node, and its share of their CPUs. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime.h"

enum { MOST_RANKS = 1 << 20 };

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  char *rest;
  long number = text && *text ? strtol(text, &rest, 10) : -1;
  return number >= 0 && number <= MOST_RANKS && *rest == '\0' ? number : -1;
}

/* The list is as in "4(x2),3". Only srun sets it, so a batch script's own commands are no ranks. */
static int slurm_tasks_here(void) {
  char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
  for (long node = number_in("SLURM_NODEID"); list && node >= 0;) {
    long tasks = strtol(list, &list, 10), nodes = 1;
    if (strncmp(list, "(x", 2) == 0) nodes = strtol(list + 2, &list, 10);
    if (nodes < 1 || tasks < 1 || tasks > MOST_RANKS) break;
    if ((node -= nodes) < 0) return tasks;
    if ((list = strchr(list, ','))) list++;
  }
  return -1;
}

static es_rank first_sound(const es_rank *claims, int count) {
  for (const es_rank *each = claims; each < claims + count; each++)
    if (each->number >= 0 && each->number < each->count) return *each;
  return (es_rank){0, 1};
}

/* Slurm comes last: under mpirun in a Slurm job, its variables describe mpirun's daemons. */
es_rank es_local_rank(void) {
  const es_rank claims[] = {
      {number_in("OMPI_COMM_WORLD_LOCAL_RANK"), number_in("OMPI_COMM_WORLD_LOCAL_SIZE")},
      {number_in("MPI_LOCALRANKID"), number_in("MPI_LOCALNRANKS")},
      {number_in("SLURM_LOCALID"), slurm_tasks_here()},
  };
  return first_sound(claims, sizeof claims / sizeof *claims);
}

static es_rank launched_rank(void) {
  const es_rank claims[] = {
      {number_in("OMPI_COMM_WORLD_RANK"), number_in("OMPI_COMM_WORLD_SIZE")},
      {number_in("PMI_RANK"), number_in("PMI_SIZE")},
      {number_in("SLURM_PROCID"), number_in("SLURM_STEP_NUM_TASKS")},
  };
  return first_sound(claims, sizeof claims / sizeof *claims);
}

void es_refuse_launch(const char *cause) {
  const es_rank rank = launched_rank();
  if (rank.count == 1 || getenv("ESHARP_IN_JOB")) return;
  if (rank.number == 0) fprintf(stderr, "esharp: the launcher started %d processes, but %s\n", rank.count, cause);
  else sleep(1); /* so that the launcher does not end the first before it has spoken */
  _Exit(1);
}

static pid_t parent_of(pid_t process) {
  char path[40], line[200] = "";
  snprintf(path, sizeof path, "/proc/%d/stat", process);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  const char *after_name = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
  fclose(file);
  int parent;
  return after_name && sscanf(after_name, ") %*c %d", &parent) == 1 ? parent : 0;
}

/* A launcher starts a new process group, so it is found even if a script stands in between. */
static int cpus_of_launcher(void) {
  pid_t launcher = parent_of(getpgrp());
  cpu_set_t allowed[8];
  if (launcher <= 0 || sched_getaffinity(launcher, sizeof allowed, allowed) != 0) return 0;
  return CPU_COUNT_S(sizeof allowed, allowed);
}

/* A rank that is bound to a part of the launcher's CPUs shares them with that part of the ranks. */
int es_share_of_cpus(int allowed, int quota) {
  int64_t ranks = es_local_rank().count;
  if (ranks == 1) return es_least(allowed, quota);
  int64_t sharers = es_divide_up(ranks * allowed, es_most(cpus_of_launcher(), allowed));
  return es_most(es_least(allowed / sharers, quota / ranks), 1);
}
