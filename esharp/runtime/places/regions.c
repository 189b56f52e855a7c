/* Device memory: a pool of blocks, and the regions of host memory that they stand for.

   All copies and kernels go in order on one stream, so a block can be used again at once. */
#include <string.h>

#include "device.h"

enum { MOST_POOLED = 128 };
/* An address keeps its remainder by this on the device, and so its alignment. */
enum { ALIGNMENT = 16 };

es_region *es_regions;
int64_t es_region_count;
static int64_t region_room, now;
es_block es_pool[MOST_POOLED];
int es_pooled;

void es_begin_use(void) { now++; }

/* ---- The pool ---- */

static es_block leave_pool(int position) {
  es_block block = es_pool[position];
  memmove(es_pool + position, es_pool + position + 1, (--es_pooled - position) * sizeof *es_pool);
  return block;
}

void es_return_block(es_block block) {
  if (!block.address) return;
  if (es_pooled == MOST_POOLED) es_device_free(leave_pool(0).address);
  es_pool[es_pooled++] = block;
}

void es_empty_pool(void) {
  while (es_pooled) es_device_free(leave_pool(es_pooled - 1).address);
}

/* The smallest that wastes no more than an eighth. */
static es_block from_pool(int64_t bytes) {
  int best = -1;
  for (int each = 0; each < es_pooled; each++) {
    int64_t size = es_pool[each].size;
    if (size >= bytes && size - bytes <= bytes / 8 && (best < 0 || size <= es_pool[best].size))
      best = each;
  }
  return best < 0 ? (es_block){0} : leave_pool(best);
}

/* ---- Regions ---- */

/* The position of the first region that ends after `address`. */
static int64_t position_of(uintptr_t address) {
  int64_t low = 0, high = es_region_count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (es_regions[middle].host.end <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

static bool meets(int64_t position, es_range range) {
  return position < es_region_count && es_regions[position].host.first < range.end;
}

es_region *es_region_at(uintptr_t address) {
  int64_t at = position_of(address);
  return meets(at, (es_range){address, address + 1}) ? &es_regions[at] : NULL;
}

static void remove_region(int64_t at) {
  es_return_block(es_regions[at].block);
  memmove(es_regions + at, es_regions + at + 1, (--es_region_count - at) * sizeof *es_regions);
}

static void evict(int64_t at) {
  es_acquire(es_regions[at].host, ES_TO_WRITE);
  remove_region(at);
}

static bool evict_least_recent(void) {
  int64_t oldest = -1;
  for (int64_t at = 0; at < es_region_count; at++) {
    int64_t used = es_regions[at].last_use;
    if (used < now && (oldest < 0 || used < es_regions[oldest].last_use)) oldest = at;
  }
  if (oldest >= 0) evict(oldest);
  return oldest >= 0;
}

static es_block take_block(int64_t bytes, bool may_evict) {
  if (bytes > es_device_capacity()) return (es_block){0};
  for (;;) {
    es_block block = from_pool(bytes);
    if (!block.address) block = (es_block){es_device_allocate(bytes), bytes};
    if (block.address) return block;
    if (es_pooled) es_empty_pool();
    else if (!may_evict || !evict_least_recent()) return block;
  }
}

es_block es_take_block(int64_t bytes) { return take_block(bytes, true); }

void es_pin(es_range range) {
  for (int64_t at = position_of(range.first); meets(at, range); at++) es_regions[at].last_use = now;
}

/* The range, with all of each region that it meets. */
static es_range joined(es_range range) {
  for (int64_t at = position_of(range.first); meets(at, range); at++) {
    es_range host = es_regions[at].host;
    if (host.first < range.first) range.first = host.first;
    if (host.end > range.end) range.end = host.end;
  }
  return range;
}

/* Makes one region of a range, and moves into it the regions that lie within. */
static bool add_region(es_range range, bool may_evict) {
  es_pin(range);
  int64_t skipped = range.first % ALIGNMENT;
  es_block block = take_block(skipped + es_size_of(range), may_evict);
  if (!block.address) return false;
  es_region region = {range, block, block.address + skipped - range.first, now, false};
  int64_t at = position_of(range.first);
  while (meets(at, range)) {
    const es_region old = es_regions[at];
    ES_EACH_RUN(run, es_first_in, &es_on_gpu, old.host)
      es_copy_on_device(run.first + region.shift, run.first + old.shift, es_size_of(run));
    region.is_shared |= old.is_shared;
    remove_region(at);
  }
  ES_MAKE_ROOM(es_regions, es_region_count, region_room);
  memmove(es_regions + at + 1, es_regions + at, (es_region_count++ - at) * sizeof *es_regions);
  es_regions[at] = region;
  return true;
}

bool es_map_range(es_range range, es_range whole) {
  int64_t at = position_of(range.first);
  if (!meets(at, range)) return add_region(range, true);
  if (es_regions[at].host.first <= range.first && es_regions[at].host.end >= range.end) return true;
  /* A window that slides along an array would else grow its region at each step. */
  if (add_region(joined(whole), false) || add_region(joined(range), true)) return true;
  /* There is no room for the old beside the new. Other operands may lie in the old. */
  range = joined(range);
  for (at = position_of(range.first); meets(at, range);) evict(at);
  return add_region(range, true);
}

void es_release_unused(es_range range) {
  for (int64_t at = position_of(range.first); meets(at, range);) {
    if (es_is_empty(es_first_in(&es_on_gpu, es_regions[at].host))) remove_region(at);
    else at++;
  }
}
