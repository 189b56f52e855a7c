/* launch REPORT CPUS PROGRAM [ARGUMENT...]: runs a program, and writes to the file REPORT its wait
   status, its seconds and its peak resident kilobytes. CPUS is a list, as 0,1, or is empty for all.

   Python cannot do this itself: a child's peak starts from the size of the process that forked it. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS_UNTIL_HUNG = 600 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void fail(const char *what) {
  perror(what);
  exit(127);
}

static void keep_to(char *list) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (char *cpu; (cpu = strsep(&list, ","));) CPU_SET(atoi(cpu), &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus)) fail("sched_setaffinity");
}

int main(int count, char **arguments) {
  if (count < 4) return 2;
  if (*arguments[2]) keep_to(arguments[2]);
  double started = now();
  pid_t child = fork();
  if (child == 0) {
    alarm(SECONDS_UNTIL_HUNG);
    execv(arguments[3], arguments + 3);
    fail(arguments[3]);
  }
  int status;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) < 0) fail(arguments[3]);
  double seconds = now() - started;
  FILE *report = fopen(arguments[1], "w");
  if (!report) fail(arguments[1]);
  fprintf(report, "%d %.6f %ld\n", status, seconds, usage.ru_maxrss);
  return fclose(report) != 0;
}
