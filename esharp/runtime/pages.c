/* Places large arrays well: on cache lines, on huge pages, and in memory that is used again.

   ALLOCATE and gfortran's temporaries come to the malloc and calloc below. These are hidden, so
   shared libraries keep their own, and weak, for a static link. The memory comes from realloc or
   posix_memalign, so it belongs to whichever allocator owns free. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

#if defined __GLIBC__ && defined MADV_HUGEPAGE

enum { LARGE_BYTES = 256 << 10, HUGE_PAGE_BYTES = 2 << 20, REUSED_BYTES = 512 << 20 };
enum { CACHE_LINE_BYTES = 64 };

/* A virtual machine may hand each free huge page back to its host, and then faulting one in takes
   several times as long as the small pages would. This is bit 5 of the balloon device's features. */
static bool free_pages_go_to_the_host(void) {
  enum { UNKNOWN, NO, YES, REPORTING_BIT = 5 };
  static atomic_int answer;
  if (answer != UNKNOWN) return answer == YES;
  char features[REPORTING_BIT + 1] = {0};
  glob_t found;
  if (glob("/sys/bus/virtio/drivers/virtio_balloon/virtio*/features", 0, NULL, &found) == 0) {
    int file = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
      if (read(file, features, sizeof features) < 0) features[REPORTING_BIT] = 0;
      close(file);
    }
    globfree(&found);
  }
  answer = features[REPORTING_BIT] == '1' ? YES : NO;
  return answer == YES;
}

/* The range is widened to whole pages, so that neighbouring arrays form one mapping. */
static void ask_for_huge_pages(const void *memory, size_t bytes) {
  if (bytes < HUGE_PAGE_BYTES || free_pages_go_to_the_host()) return;
  size_t into_page = (uintptr_t)memory % getpagesize();
  madvise((char *)memory - into_page, bytes + into_page, MADV_HUGEPAGE);
}

__attribute__((weak)) void *__libc_malloc(size_t), *__libc_realloc(void *, size_t);

static inline void *real_malloc(size_t bytes) {
  if (realloc == __libc_realloc) return __libc_malloc(bytes); /* glibc's own: the short way */
  void *volatile nothing = NULL; /* or gcc would turn the call back into one of malloc */
  return realloc(nothing, bytes);
}

/* ---- Reuse ----

   A program's first arrays get mappings of their own, where they can be aligned alike. Once it is
   seen to free large arrays and make new ones, they go on a heap that keeps its pages, since
   memory that returns to the system is faulted in again on its next use. */

static atomic_bool reusing;

static bool shows_turnover(void *memory) {
  enum { REMEMBERED = 64 };
  static void *_Atomic earlier[REMEMBERED];
  static atomic_int count;
  int slot = count++;
  /* glibc puts a large block on its heap only after one has been freed. */
  if (slot >= REMEMBERED || (uintptr_t)memory < (uintptr_t)sbrk(0)) return true;
  earlier[slot] = memory;
  for (int i = 0; i < slot; i++)
    if (earlier[i] == memory) return true;
  return false;
}

static void start_reusing(void) {
  reusing = true;
  /* Older glibc refuses a threshold above 32 MB. */
  if (!mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)) mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES);
}

/* Aligned blocks would fragment the heap, so neighbours are only kept a multiple of 4 KB apart. At
   a few bytes more, x86 takes each load for one that depends on the store before it. */
static size_t padded_for_the_heap(size_t bytes) {
  enum { PERIOD = 4096, HEADER = sizeof(size_t) };
  return (bytes + HEADER + PERIOD - 1) / PERIOD * PERIOD - HEADER;
}

static __attribute__((noinline)) void *allocate_large(size_t bytes) {
  void *memory = NULL;
  if (bytes > PTRDIFF_MAX) errno = ENOMEM;
  else if (reusing) memory = real_malloc(padded_for_the_heap(bytes));
  else if (posix_memalign(&memory, CACHE_LINE_BYTES, bytes) != 0) errno = ENOMEM;
  else if (shows_turnover(memory)) start_reusing();
  if (memory) ask_for_huge_pages(memory, bytes);
  return memory;
}

/* Fresh pages are left untouched, for the system to clear on the thread that first uses them. */
static void clear(char *memory, size_t bytes) {
  if (bytes >= LARGE_BYTES && (!reusing || bytes >= REUSED_BYTES)) {
    size_t page = getpagesize(), head = -(uintptr_t)memory % page, tail = (bytes - head) % page;
    if (madvise(memory + head, bytes - head - tail, MADV_DONTNEED) == 0) {
      memset(memory + bytes - tail, 0, tail);
      bytes = head;
    }
  }
  memset(memory, 0, bytes);
}

static inline void *allocate(size_t bytes) {
  return bytes < LARGE_BYTES ? real_malloc(bytes) : allocate_large(bytes);
}

__asm__(".hidden malloc\n.hidden calloc");

__attribute__((weak)) void *malloc(size_t bytes) { return allocate(bytes); }

/* gfortran calls this for an ALLOCATE that is followed by an assignment of zero. */
__attribute__((weak)) void *calloc(size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
  void *memory = allocate(bytes);
  if (memory) clear(memory, bytes);
  return memory;
}

void es_prepare_pages(void) {}

#else

void es_prepare_pages(void) {}

#endif
