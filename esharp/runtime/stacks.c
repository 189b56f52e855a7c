/* Gives every thread enough stack for what the serial build can run. */
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime.h"

/* The slack is for thread-local variables, which a thread keeps on its stack, and our frames. */
enum { SLACK_BYTES = 1 << 20, UNLIMITED_BYTES = 1 << 30 };

static uint64_t soft_limit(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* ---- OMP_STACKSIZE ----

   libgomp reads it as it loads, and then ignores the default size of a thread. So an executable
   takes it out of the environment before any library starts, puts it back after, and gives workers
   the larger of that size and what the units need. */

static const char *const stack_settings[] = {"OMP_STACKSIZE=", "GOMP_STACKSIZE="};
enum { SETTINGS = sizeof stack_settings / sizeof *stack_settings };

static struct {
  char **slot, *entry;
} hidden[SETTINGS];
static double asked_bytes;

static double openmp_size_in_bytes(const char *text) {
  char *unit;
  double size = strtoull(text, &unit, 10);
  switch (unit[strspn(unit, " \t")]) {
    case 'b': case 'B': return size;
    case 'm': case 'M': return size * 0x1p20;
    case 'g': case 'G': return size * 0x1p30;
    default: return size * 0x1p10;
  }
}

void es_hide_stack_settings(char **environment) {
  for (char **slot = environment; *slot; slot++)
    for (int i = 0; i < SETTINGS; i++) {
      size_t length = strlen(stack_settings[i]);
      if (hidden[i].slot || strncmp(*slot, stack_settings[i], length) != 0) continue;
      double bytes = openmp_size_in_bytes(*slot + length);
      if (bytes > asked_bytes && bytes < 0x1p62) asked_bytes = bytes;
      hidden[i].slot = slot;
      hidden[i].entry = *slot;
      *slot = "ESHARP_HIDDEN_SETTING=";
    }
}

static void restore_settings(void) {
  for (int i = 0; i < SETTINGS; i++)
    if (hidden[i].slot) *hidden[i].slot = hidden[i].entry;
}

/* ---- Sizes ---- */

static uint64_t serial_bytes, affordable_bytes, extra_bytes;

/* Stacks are only address space until they are used, but the system refuses a mapping larger than
   its memory, and `ulimit -v` counts them all. */
static uint64_t affordable_stack_bytes(int threads) {
  uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  uint64_t share = soft_limit(RLIMIT_AS) / 4 / threads;
  return es_most(share < memory / 2 ? share : memory / 2, 2 * SLACK_BYTES);
}

static void grow_main_stack(uint64_t bytes) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  limit.rlim_cur += bytes;
  if (limit.rlim_cur > limit.rlim_max) limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_STACK, &limit);
}

static void size_worker_stacks(void) {
  uint64_t wanted = es_least(serial_bytes + extra_bytes + SLACK_BYTES, affordable_bytes);
  pthread_attr_t attributes;
  if (pthread_getattr_default_np(&attributes) != 0) return;
  pthread_attr_setstacksize(&attributes, es_most(wanted, asked_bytes));
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

void es_size_stacks(int threads) {
  restore_settings();
  uint64_t limit = soft_limit(RLIMIT_STACK);
  serial_bytes = limit == RLIM_INFINITY ? UNLIMITED_BYTES : limit;
  affordable_bytes = affordable_stack_bytes(threads);
  size_worker_stacks();
}

void es_grow_stacks(int64_t bytes) {
  if ((uint64_t)bytes <= extra_bytes) return;
  grow_main_stack(bytes - extra_bytes);
  extra_bytes = bytes;
  size_worker_stacks();
}

/* A library may load after workers have started. This ends them, and new ones have the size that it
   needs. Its constructor cannot do so, for a thread that ends may wait for the loader. */
bool es_end_outgrown_workers(void) {
  static _Thread_local uint64_t extra_of_workers;
  if (extra_of_workers == extra_bytes) return false;
  extra_of_workers = extra_bytes;
  return omp_pause_resource(omp_pause_soft, omp_get_initial_device()) == 0;
}
