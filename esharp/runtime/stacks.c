/* Gives every thread enough stack for what the serial build can run. */
#define _GNU_SOURCE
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

static uint64_t worker_stack_bytes(void) {
  uint64_t limit = soft_limit(RLIMIT_STACK);
  return (limit == RLIM_INFINITY ? UNLIMITED_BYTES : limit) + es_extra_stack + SLACK_BYTES;
}

/* ---- OMP_STACKSIZE ----

   libgomp reads it as it loads, and then ignores the default size of a thread. So a value that is
   too small is taken out of the environment before any library starts, and put back after. */

static const char *const stack_settings[] = {"OMP_STACKSIZE=", "GOMP_STACKSIZE="};
enum { SETTINGS = sizeof stack_settings / sizeof *stack_settings };

static struct {
  char **slot, *entry;
} hidden[SETTINGS];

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

static void hide_small_settings(int argc, char **argv, char **environment) {
  (void)argc, (void)argv;
  for (char **slot = environment; *slot; slot++)
    for (int i = 0; i < SETTINGS; i++) {
      size_t length = strlen(stack_settings[i]);
      if (hidden[i].slot || strncmp(*slot, stack_settings[i], length) != 0) continue;
      if (openmp_size_in_bytes(*slot + length) >= worker_stack_bytes()) continue;
      hidden[i].slot = slot;
      hidden[i].entry = *slot;
      *slot = "ESHARP_HIDDEN_SETTING=";
    }
}

#ifdef __GLIBC__ /* other C libraries pass no environment to these functions */
__attribute__((used, section(".preinit_array")))
static void (*const before_libraries_start)(int, char **, char **) = hide_small_settings;
#endif

static void restore_settings(void) {
  for (int i = 0; i < SETTINGS; i++)
    if (hidden[i].slot) *hidden[i].slot = hidden[i].entry;
}

/* ---- Sizes ---- */

/* Stacks are only address space until they are used, but the system refuses a mapping larger than
   its memory, and `ulimit -v` counts them all. */
static uint64_t affordable_stack_bytes(int threads) {
  uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  uint64_t share = soft_limit(RLIMIT_AS) / 4 / threads;
  return es_most(share < memory / 2 ? share : memory / 2, 2 * SLACK_BYTES);
}

static void grow_main_stack(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  limit.rlim_cur += es_extra_stack;
  if (limit.rlim_cur > limit.rlim_max) limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_STACK, &limit);
}

void es_size_stacks(int threads) {
  restore_settings();
  uint64_t wanted = worker_stack_bytes(), affordable = affordable_stack_bytes(threads);
  pthread_attr_t attributes;
  if (pthread_getattr_default_np(&attributes) == 0) {
    pthread_attr_setstacksize(&attributes, wanted < affordable ? wanted : affordable);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
  }
  if (es_extra_stack > 0) grow_main_stack();
}
