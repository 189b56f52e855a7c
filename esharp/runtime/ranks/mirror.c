/* Gives a rank other than 0 a place for each byte of rank 0's.

   One shift leads from any address there to its copy here. So a kernel follows pointers as they are, and an
   array keeps its layout, of which only the pages that the rank touches take memory. If a copy would fall on
   something of the rank's own, all copies move to another shift. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ranks.h"

enum { LARGEST_PAGE = 64 << 10, MOST_TRIES = 64 };
/* An address keeps its remainder by this, and so its alignment and its place in the caches. */
static const int64_t SHIFT_UNIT = 1 << 30;

static es_ranges mapped;

/* These spread evenly over the address space, however many are tried. */
static void try_next_shift(void) {
  static uint64_t fraction;
  fraction += 0x9e3779b97f4a7c15u;
  es_shift = (fraction >> __builtin_clzll(es_mask)) / SHIFT_UNIT * SHIFT_UNIT;
}

/* The stack lies at the top of the address space. */
void es_start_mirror(void) {
  es_mask = UINT64_MAX >> __builtin_clzll((uintptr_t)__builtin_frame_address(0));
  try_next_shift();
}

static bool map_run(es_range run) {
  char *const wanted = es_here(run.first);
  /* No array may lie across the end of the address space, or begin at a null pointer. */
  if (!wanted || es_here(run.end) < wanted) return false;
  void *got = mmap(wanted, es_size_of(run), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (got != wanted && got != MAP_FAILED) munmap(got, es_size_of(run));
  return got == wanted;
}

/* The system moves pages only within one of its mappings, and a run may have become several. */
static void move_pages(char *from, char *to, int64_t bytes) {
  if (mremap(from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to) return;
  const int64_t half = bytes / 2 / LARGEST_PAGE * LARGEST_PAGE;
  if (half) return move_pages(from, to, half), move_pages(from + half, to + half, bytes - half);
  mmap(to, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  memcpy(to, from, bytes);
  munmap(from, bytes);
}

static bool map_all(const es_ranges *runs) {
  for (int64_t at = 0; at < runs->count; at++) {
    if (map_run(runs->items[at])) continue;
    while (at--) munmap(es_here(runs->items[at].first), es_size_of(runs->items[at]));
    return false;
  }
  return true;
}

static void move_all(es_range added) {
  static es_ranges all;
  const int64_t old_shift = es_shift;
  es_acquire_here(ES_EVERYTHING, ES_TO_WRITE);
  es_release_unused(ES_EVERYTHING);
  all.count = 0;
  es_add_ranges(&all, &mapped);
  es_ranges_set(&all, added);
  for (int tries = 0; try_next_shift(), !map_all(&all); tries++) {
    if (tries < MOST_TRIES) continue;
    char message[80];
    snprintf(message, sizeof message, "cannot reserve %lld bytes of addresses", (long long)es_size_of(added));
    es_fail(es_site_under_way, message);
  }
  ES_EACH_RANGE(run, &mapped) move_pages((char *)((run.first + old_shift) & es_mask), es_here(run.first), es_size_of(run));
}

void es_map_here(const es_ranges *runs) {
  if (es_this_rank == 0) return;
  ES_EACH_RANGE(run, runs) {
    const es_range pages = {run.first / LARGEST_PAGE * LARGEST_PAGE, es_divide_up(run.end, LARGEST_PAGE) * LARGEST_PAGE};
    ES_EACH_RUN(missing, es_first_out, &mapped, pages) {
      if (!map_run(missing)) move_all(missing);
      es_ranges_set(&mapped, missing);
    }
  }
}

static void release(es_range range) {
  const uintptr_t page = getpagesize(), first = es_divide_up(range.first, page) * page, end = range.end / page * page;
  if (first < end) madvise(es_here(first), end - first, MADV_DONTNEED);
}

void es_release_pages(es_range range) {
  if (es_this_rank == 0) release(range);
  else ES_EACH_RUN(run, es_first_in, &mapped, range) release(run);
}

void es_take_from_own_devices(const es_ranges *runs, es_intent intent) {
  if (es_place_count) ES_EACH_RANGE(run, runs) es_acquire_here(es_range_here(run), intent);
}
