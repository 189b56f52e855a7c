/* The runtime's malloc. The first argument names a check, and the second is a size. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "check.h"
#include "runtime.h"

/* Through these, gcc can neither drop a call nor assume what it returns. */
static void *(*volatile get)(size_t) = malloc;
static void (*volatile release)(void *) = free;

static char *filled(size_t bytes) {
  char *memory = get(bytes);
  CHECK(memory);
  return memset(memory, 1, bytes);
}

static void refuses(size_t bytes) {
  const size_t sizes[] = {(size_t)1 << 62, PTRDIFF_MAX, SIZE_MAX - 4096, SIZE_MAX - 8, SIZE_MAX};
  for (int round = 0; round < 4; round++) {
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
      errno = 0, CHECK(!get(sizes[i]) && errno == ENOMEM);
    release(filled(bytes));
  }
}

static void aligns(size_t bytes) {
  for (int i = 0; i < 100; i++) CHECK((uintptr_t)get(bytes) % 64 == 0);
}

static long page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

/* glibc alone would give these pages back in each round. */
static long faults_in_later_rounds(size_t bytes) {
  enum { ARRAYS = 16, ROUNDS_TO_LEARN = 5 };
  long before = 0;
  for (int round = 0; round < 2 * ROUNDS_TO_LEARN; round++) {
    char *arrays[ARRAYS];
    if (round == ROUNDS_TO_LEARN) before = page_faults();
    for (int n = 0; n < ARRAYS; n++) arrays[n] = filled(bytes);
    for (int n = 0; n < ARRAYS; n++) release(arrays[n]);
  }
  return page_faults() - before;
}

static void reuses(size_t bytes) { CHECK(faults_in_later_rounds(bytes) < 20); }

static void gives_back(size_t bytes) { CHECK(faults_in_later_rounds(bytes) > 500); }

static void do_nothing(const void *job, int thread, int threads) {
  (void)job, (void)thread, (void)threads;
}

/* The block fits the address space only without the workers' stacks. */
static void makes_room(size_t bytes) {
  es_run_team(0, es_threads_for(1000, 1e12), do_nothing, NULL);
  CHECK(es_worker_count() > 0 && get(bytes));
  es_run_team(0, es_threads_for(1000, 1e12), do_nothing, NULL);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(atoll(argv[2])), 0;
  SCENARIO(refuses) SCENARIO(aligns) SCENARIO(reuses) SCENARIO(gives_back) SCENARIO(makes_room)
  return 99;
}
