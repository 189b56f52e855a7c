/* Tries the sets of bytes against a plain array, and moves a rank's copies out of the way. No MPI is needed. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "ranks/ranks.h"

#define CHECK(test) ((test) ? (void)0 : (printf("line %d fails\n", __LINE__), exit(1)))

int es_this_rank = 1, es_site_under_way, es_place_count;
int64_t es_shift, es_mask;

void *__real_realloc(void *memory, size_t bytes) { return realloc(memory, bytes); }
void es_acquire_here(es_range range, es_intent intent) {}
void es_release_unused(es_range range) {}
void es_fail(int site, const char *message) { puts(message), exit(1); }

enum { BYTES = 200, TAGS = 3, ABSENT = -1 };

static void draw(es_ranges *set, int *tags) {
  const int longest = 1 + rand() % 60;
  set->count = 0;
  for (int first = 1, end; first < BYTES; first = end) {
    const int tag = rand() % (TAGS + 1) - 1;
    end = es_least(first + 1 + rand() % longest, BYTES);
    for (int at = first; at < end; at++) tags[at] = tag;
    if (tag != ABSENT) es_ranges_set(set, (es_range){first, end, tag});
  }
}

static void compare(const es_ranges *set, const int *tags) {
  for (int at = 1; at < BYTES; at++) {
    const es_range found = es_first_in(set, (es_range){at, at + 1});
    CHECK((es_is_empty(found) ? ABSENT : found.tag) == tags[at]);
  }
  for (const es_range *each = set->items + 1; each < set->items + set->count; each++)
    CHECK(each[-1].end < each->first || (each[-1].end == each->first && each[-1].tag != each->tag));
}

static void try_sets(void) {
  es_ranges set = {0}, other = {0}, both = {0};
  int tags[BYTES], others[BYTES];
  for (int round = 0; round < 6000; round++) {
    draw(&set, tags), draw(&other, others);
    const int way = round % 4;
    if (way == 0) es_add_tagged(&set, &other, ES_OWN_TAGS);
    if (way == 1) es_add_ranges(&set, &other);
    if (way == 2) es_clear_ranges(&set, &other);
    if (way == 3) es_find_overlap(&both, &set, &other);
    for (int at = 1; at < BYTES; at++)
      if (way == 3) tags[at] = others[at] == ABSENT ? ABSENT : tags[at];
      else if (others[at] != ABSENT) tags[at] = (int[]){others[at], 0, ABSENT}[way];
    compare(way == 3 ? &both : &set, tags);
  }
}

static void map(uintptr_t first, uintptr_t bytes) { es_map_here(&(es_ranges){&(es_range){first, first + bytes}, 1, 1}); }

static void try_mirror(void) {
  enum { MB = 1 << 20 };
  const uintptr_t low = 4 * MB, high = (uintptr_t)__builtin_frame_address(0) - 8 * MB;
  es_start_mirror();
  map(low, 3 * MB), map(high, 3 * MB);
  memset(es_here(low), 1, 3 * MB), memset(es_here(high + MB), 2, MB);
  madvise(es_here(low + MB), MB, MADV_DONTFORK); /* which makes three mappings of one */

  /* The copy of this address would fall on our own stack. */
  int own = 42;
  const int64_t first_shift = es_shift;
  const uintptr_t awkward = ((uintptr_t)&own - es_shift) & es_mask;
  map(awkward, sizeof own);
  CHECK(es_shift != first_shift && own == 42 && *(int *)es_here(awkward) == 0);
  for (int at = 0; at < 3 * MB; at += 1000) CHECK(*es_here(low + at) == 1 && *es_here(high + at) == (at / MB == 1 ? 2 : 0));

  /* An array must not be cut in two by the end of the address space. */
  const uintptr_t across = es_mask - es_shift - MB;
  map(across, 2 * MB);
  CHECK(es_here(across + 2 * MB - 1) == es_here(across) + 2 * MB - 1 && *es_here(low) == 1);
  memset(es_here(across), 3, 2 * MB);
}

int main(void) {
  try_sets();
  try_mirror();
  puts("ok");
}
