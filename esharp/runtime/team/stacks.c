/* Makes our threads, and gives every thread enough stack for what the serial build can run. */
#define _GNU_SOURCE
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime.h"

/* The slack is for our own frames. */
enum { SLACK_BYTES = 256 << 10, USUAL_BYTES = 8 << 20, UNLIMITED_BYTES = 1 << 30 };

_Atomic uint64_t es_stack_bytes;
static uint64_t serial_bytes;

static uint64_t soft_limit(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* Stacks are only address space until they are used, but `ulimit -v` and `-d` count them all. Most
   of that room is left for the program's arrays. */
static uint64_t room_for_stacks(void) {
  uint64_t all = soft_limit(RLIMIT_AS), data = soft_limit(RLIMIT_DATA);
  return (all < data ? all : data) / 4;
}

bool es_can_afford_stacks(int count) { return es_stack_bytes <= room_for_stacks() / count; }

static uint64_t bytes_in_setting(const char *name) {
  char *unit, *text = getenv(name);
  if (!text) return 0;
  double size = strtoull(text, &unit, 10);
  switch (unit[strspn(unit, " \t")]) {
    case 'b': case 'B': break;
    case 'm': case 'M': size *= 0x1p20; break;
    case 'g': case 'G': size *= 0x1p30; break;
    default: size *= 0x1p10;
  }
  return size < 0x1p62 ? size : 0;
}

/* A thread keeps its thread-local variables, such as THREADPRIVATE arrays, on its stack. */
static int add_thread_locals(struct dl_phdr_info *library, size_t size, void *bytes) {
  (void)size;
  for (int n = 0; n < library->dlpi_phnum; n++)
    if (library->dlpi_phdr[n].p_type == PT_TLS) *(uint64_t *)bytes += library->dlpi_phdr[n].p_memsz;
  return 0;
}

void es_size_stacks(int threads) {
  uint64_t bytes = soft_limit(RLIMIT_STACK), besides = SLACK_BYTES;
  if (bytes > UNLIMITED_BYTES) {
    /* The system refuses a mapping that is larger than its memory. */
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t share = es_least(room_for_stacks() / threads - USUAL_BYTES, memory / 2);
    bytes = es_most(es_least(bytes == RLIM_INFINITY ? UNLIMITED_BYTES : bytes, share), USUAL_BYTES);
  }
  uint64_t asked = es_most(bytes_in_setting("OMP_STACKSIZE"), bytes_in_setting("GOMP_STACKSIZE"));
  dl_iterate_phdr(add_thread_locals, &besides);
  es_stack_bytes = serial_bytes = es_most(bytes, asked) + besides;
}

static void grow_main_stack(uint64_t bytes) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  limit.rlim_cur += bytes;
  if (limit.rlim_cur > limit.rlim_max) limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_STACK, &limit);
}

/* The user's own threads may run sites too. */
static void grow_default_stack(uint64_t bytes) {
  pthread_attr_t attributes;
  size_t present;
  if (pthread_getattr_default_np(&attributes) != 0) return;
  pthread_attr_getstacksize(&attributes, &present);
  pthread_attr_setstacksize(&attributes, present + bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

void es_grow_stacks(int64_t bytes) {
  uint64_t *growth = es_stack_growth();
  if ((uint64_t)bytes > *growth) {
    grow_main_stack(bytes - *growth);
    grow_default_stack(bytes - *growth);
    *growth = bytes;
  }
  es_stack_bytes = serial_bytes + *growth;
}

bool es_create_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return false;
  pthread_attr_setstacksize(&attributes, es_stack_bytes);
  sigset_t blocked, callers;
  sigfillset(&blocked);
  for (size_t n = 0; n < sizeof faults / sizeof *faults; n++) sigdelset(&blocked, faults[n]);
  pthread_sigmask(SIG_BLOCK, &blocked, &callers); /* a thread starts with its maker's mask */
  bool is_made = pthread_create(thread, &attributes, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  pthread_attr_destroy(&attributes);
  return is_made;
}
