/* Places large arrays well: on cache lines, and in memory that is used again.

   The link of an executable sends the calls of malloc in its own objects here. The blocks still come
   from malloc, whoever's that is, and go back to free.

   glibc gives a large block a mapping of its own, until it has freed one of that size. From then on
   such blocks go on its heap, where it keeps up to twice that size of free pages. A block of 32 MB or
   more always goes back to the system. We change none of these rules. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"

enum { MEDIUM_BYTES = 16 << 10, LARGE_BYTES = 256 << 10, LARGEST_ON_THE_HEAP = 32 << 20 };
enum { CACHE_LINE_BYTES = 64, PERIOD = 4096 };

void *__real_malloc(size_t);
__attribute__((weak)) void *__libc_malloc(size_t), __libc_free(void *);
__attribute__((weak)) void __real_free(void *); /* under --distribute */

static bool is_glibcs(void) { return __real_malloc == __libc_malloc && (free == __libc_free || __real_free == __libc_free); }

/* Pages that go back to the system are faulted in again at their next use. Where a loop does that to
   several arrays at once, as an expression of operators does to their results, glibc is shown a
   block large enough for it to keep them all. It ignores that if the user has set its limits. */
static void keep_pages_that_come_back(char *old_end) {
  static char *_Atomic highest;
  char *end = sbrk(0);
  ptrdiff_t returned = highest ? highest - old_end : 0, lesson = returned / 2 + LARGE_BYTES;
  if (end > highest) highest = end;
  if (end <= old_end || returned < MEDIUM_BYTES) return;
  highest = end;
  if (lesson >= LARGEST_ON_THE_HEAP) return;
  void *volatile block = __real_malloc(lesson);
  free(block);
}

static void *watched(size_t bytes) {
  char *old_end = sbrk(0);
  void *memory = __real_malloc(bytes);
  keep_pages_that_come_back(old_end);
  return memory;
}

/* Aligned blocks would fragment the heap, so neighbours are only kept a multiple of 4 KB apart. At
   a few bytes more, x86 takes each load for one that depends on the store before it. */
static void *on_the_heap(size_t bytes) {
  enum { HEADER = sizeof(size_t) };
  return watched((bytes + HEADER + PERIOD - 1) / PERIOD * PERIOD - HEADER);
}

static void *placed(size_t bytes) {
  static atomic_bool uses_the_heap;
  if (!is_glibcs() || bytes > PTRDIFF_MAX) return __real_malloc(bytes);
  if (uses_the_heap && bytes < LARGEST_ON_THE_HEAP) return on_the_heap(bytes);
  void *memory;
  if (posix_memalign(&memory, CACHE_LINE_BYTES, (bytes + PERIOD - 1) / PERIOD * PERIOD) != 0)
    return __real_malloc(bytes);
  bool has_own_mapping = (uintptr_t)memory % PERIOD == CACHE_LINE_BYTES;
  if (!has_own_mapping) uses_the_heap = true;
  return memory;
}

static void *allocate_array(size_t bytes) {
  if (bytes < LARGE_BYTES) return is_glibcs() ? watched(bytes) : __real_malloc(bytes);
  es_large_blocks++;
  void *memory = placed(bytes);
  if (memory || !es_worker_count()) return memory;
  es_dismiss_workers(); /* under `ulimit -v`, their stacks may be in the way */
  return placed(bytes);
}

static __attribute__((noinline)) void *announced(size_t bytes) {
  void *memory = allocate_array(bytes);
  return es_after_allocating && !es_inside_site ? es_after_allocating(memory, bytes) : memory;
}

/* Weak, in case the user wraps malloc too. */
__attribute__((weak)) void *__wrap_malloc(size_t bytes) {
  return bytes < MEDIUM_BYTES ? __real_malloc(bytes) : announced(bytes);
}
