/* Asks for huge pages under what a kernel is about to fill.

   They are faulted in several times as fast. Anywhere else they could cost memory, since one store
   makes a whole huge page resident. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "process.h"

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

/* Ranges that need not be asked for again, until a new block may have taken the place of one. */
enum { REMEMBERED = 61 };
static _Atomic uintptr_t advised[REMEMBERED];
_Atomic unsigned es_large_blocks;

/* The system uses a huge page only where the whole of it lies in the range. */
void es_ask_for_huge_pages(const void *memory, size_t bytes) {
  if (!es_shared_settings()->is_our_program) return;
  uintptr_t start = (uintptr_t)memory, mark = start + bytes + es_large_blocks;
  if (advised[start % REMEMBERED] == mark) return;
  advised[start % REMEMBERED] = mark;
  int callers_errno = errno;
  uintptr_t first = start + -start % ES_HUGE_PAGE_BYTES;
  uintptr_t end = start + bytes - (start + bytes) % ES_HUGE_PAGE_BYTES;
  if (first < end && !free_pages_go_to_the_host()) madvise((void *)first, end - first, MADV_HUGEPAGE);
  errno = callers_errno;
}
