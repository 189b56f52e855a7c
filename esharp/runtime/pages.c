/* Spares large arrays their page faults: freed memory is used again, and pages are huge. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

#if defined __GLIBC__ && defined MADV_HUGEPAGE

enum { HUGE_PAGE_BYTES = 2 << 20, REUSED_BYTES = 512 << 20 };

/* The range is widened to whole pages, so that neighbouring arrays form one mapping. */
static void ask_for_huge_pages(const void *memory, size_t bytes) {
  if (bytes < HUGE_PAGE_BYTES || !memory) return;
  size_t into_page = (uintptr_t)memory % getpagesize();
  madvise((char *)memory - into_page, bytes + into_page, MADV_HUGEPAGE);
}

/* ALLOCATE and gfortran's temporaries come here. The symbol is hidden, so shared libraries keep
   their own malloc, and the memory is that of whichever allocator owns realloc and free. It is
   weak for a static link, where the C library's wins. */
__asm__(".hidden malloc");
__attribute__((weak)) void *malloc(size_t bytes) {
  void *volatile nothing = NULL; /* or gcc would turn the call back into one of malloc */
  void *memory = realloc(nothing, bytes);
  ask_for_huge_pages(memory, bytes);
  return memory;
}

void es_prepare_pages(void) {
  /* Older glibc refuses a threshold above 32 MB. */
  if (!mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)) mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BYTES);

  /* The linker's bounds of the zeroed data, where arrays of fixed size lie. */
  extern char __bss_start[], _end[];
  ask_for_huge_pages(__bss_start, _end - __bss_start);
}

#else

void es_prepare_pages(void) {}

#endif
