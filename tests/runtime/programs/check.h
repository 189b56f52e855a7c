/* What the test programs share: assertions, random numbers and memory between guard pages. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__func__, __LINE__, #condition))

static _Noreturn __attribute__((unused)) void fail(const char *where, int line, const char *what) {
  fprintf(stderr, "%s, line %d: %s\n", where, line, what);
  exit(1);
}

static __attribute__((noinline, unused)) uint64_t random_bits(void) {
  static uint64_t state = 88172645463325252;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

/* Touching the byte before `first`, or the one at `end`, faults. */
typedef struct {
  char *first, *end;
} guarded;

static __attribute__((unused)) guarded guarded_memory(size_t bytes) {
  size_t page = sysconf(_SC_PAGESIZE), size = (bytes / page + 1) * page;
  char *all = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(all != MAP_FAILED && mprotect(all + page, size, PROT_READ | PROT_WRITE) == 0);
  return (guarded){all + page, all + page + size};
}

static __attribute__((unused)) void release_guarded(guarded memory) {
  size_t page = sysconf(_SC_PAGESIZE);
  munmap(memory.first - page, memory.end - memory.first + 2 * page);
}
