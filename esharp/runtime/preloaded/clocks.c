/* Makes the clocks of one program run fast, by LD_PRELOAD, so that even a coarse timing changes. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { CLOCKS = 12, BILLION = 1000000000, MILLION = 1000000 };

static int64_t pace = 1, started[CLOCKS];

/* A hundredth of a second for each early reading, so that a time that prints as 0.00 changes too. */
static int64_t skipped(void) {
  static _Atomic int64_t readings;
  int64_t count = ++readings;
  return pace > 1 ? (count < 100 ? count : 100) * (BILLION / 100) : 0;
}

static int64_t nanoseconds(struct timespec time) { return time.tv_sec * BILLION + time.tv_nsec; }

__attribute__((constructor)) static void start_clocks(void) {
  pace = atoi(getenv("ESHARP_CLOCK_PACE") ?: "1");
  unsetenv("ESHARP_CLOCK_PACE"); /* a command that it runs may sleep until a set time */
  struct timespec now;
  for (int clock = 0; clock < CLOCKS; clock++)
    if (!syscall(SYS_clock_gettime, clock, &now)) started[clock] = nanoseconds(now);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
  if (syscall(SYS_clock_gettime, clock, now)) return -1;
  if (clock >= 0 && clock < CLOCKS) {
    int64_t hurried = started[clock] + pace * (nanoseconds(*now) - started[clock]) + skipped();
    *now = (struct timespec){hurried / BILLION, hurried % BILLION};
  }
  return 0;
}

static void hurry(struct timeval *spent, int64_t extra) {
  int64_t microseconds = pace * (spent->tv_sec * MILLION + spent->tv_usec) + extra;
  *spent = (struct timeval){microseconds / MILLION, microseconds % MILLION};
}

int getrusage(__rusage_who_t who, struct rusage *usage) {
  if (syscall(SYS_getrusage, who, usage)) return -1;
  hurry(&usage->ru_utime, skipped() / 1000);
  hurry(&usage->ru_stime, 0);
  return 0;
}
