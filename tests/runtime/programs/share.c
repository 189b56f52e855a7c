/* share LAUNCHERS_CPUS OWN_CPUS QUOTA: prints this rank's place, and its share. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"

static int launchers_cpus;

int sched_getaffinity(pid_t process, size_t size, cpu_set_t *allowed) {
  if (process != getppid()) return -1;
  CPU_ZERO_S(size, allowed);
  for (int cpu = 0; cpu < launchers_cpus; cpu++) CPU_SET_S(cpu, size, allowed);
  return 0;
}

int main(int argc, char **argv) {
  if (argc != 4 || setpgid(0, 0) != 0) return 1;
  launchers_cpus = atoi(argv[1]);
  es_rank rank = es_local_rank();
  printf("%d of %d has %d\n", rank.number, rank.count,
         es_share_of_cpus(atoi(argv[2]), atoi(argv[3])));
}
