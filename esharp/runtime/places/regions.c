/* A place's memory: a pool of blocks, and the regions of host memory that they stand for.

   The main queue does its work in order, and the others are idle unless a loop is being streamed.
   So a block can be used again at once. */
#include <string.h>

#include "device.h"

static int64_t now;

void es_begin_use(void) { now++; }

/* ---- The pool ---- */

static es_block leave_pool(es_place *place, int position) {
  es_block *at = place->pool + position, block = *at;
  memmove(at, at + 1, (--place->pooled - position) * sizeof *at);
  return block;
}

static void free_from_pool(es_place *place, int position) {
  const es_block block = leave_pool(place, position);
  place->held -= block.size;
  ES_ASK(place, free, block.buffer);
}

void es_return_block(es_place *place, es_block block) {
  if (!block.buffer) return;
  if (place->pooled == ES_MOST_POOLED) free_from_pool(place, 0);
  place->pool[place->pooled++] = block;
}

static void empty_pool(es_place *place) {
  while (place->pooled) free_from_pool(place, place->pooled - 1);
}

/* The smallest that wastes no more than an eighth. */
static es_block from_pool(es_place *place, int64_t bytes) {
  int best = -1;
  for (int each = 0; each < place->pooled; each++) {
    int64_t size = place->pool[each].size;
    if (size >= bytes && size - bytes <= bytes / 8 && (best < 0 || size <= place->pool[best].size))
      best = each;
  }
  return best < 0 ? (es_block){0} : leave_pool(place, best);
}

static es_block new_block(es_place *place, int64_t bytes) {
  if (bytes > place->device.capacity - place->held) return (es_block){0};
  const es_block block = {ES_ASK(place, allocate, bytes), bytes};
  if (block.buffer) place->held += bytes;
  return block;
}

/* ---- Regions ---- */

/* The position of the first region that ends after `address`. */
static int64_t position_of(const es_place *place, uintptr_t address) {
  int64_t low = 0, high = place->region_count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (place->regions[middle].host.end <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

static bool meets(const es_place *place, int64_t position, es_range range) {
  return position < place->region_count && place->regions[position].host.first < range.end;
}

es_region *es_region_at(const es_place *place, uintptr_t address) {
  int64_t at = position_of(place, address);
  return meets(place, at, (es_range){address, address + 1}) ? &place->regions[at] : NULL;
}

static void remove_region(es_place *place, int64_t at) {
  es_region *region = &place->regions[at];
  es_return_block(place, region->block);
  memmove(region, region + 1, (--place->region_count - at) * sizeof *region);
}

static void evict(es_place *place, int64_t at) {
  es_vacate(place, place->regions[at].host);
  remove_region(place, at);
}

static bool evict_least_recent(es_place *place) {
  int64_t oldest = -1;
  for (int64_t at = 0; at < place->region_count; at++) {
    int64_t used = place->regions[at].last_use;
    if (used < now && (oldest < 0 || used < place->regions[oldest].last_use)) oldest = at;
  }
  if (oldest >= 0) evict(place, oldest);
  return oldest >= 0;
}

void es_clear_out(es_place *place) {
  for (int64_t at = place->region_count - 1; at >= 0; at--)
    if (place->regions[at].last_use < now) evict(place, at);
  empty_pool(place);
}

static es_block take_block(es_place *place, int64_t bytes, bool may_evict) {
  if (bytes > place->device.largest_buffer) return (es_block){0};
  for (;;) {
    es_block block = from_pool(place, bytes);
    if (!block.buffer) block = new_block(place, bytes);
    if (block.buffer) return block;
    if (place->pooled) empty_pool(place);
    else if (!may_evict || !evict_least_recent(place)) return block;
  }
}

es_block es_take_block(es_place *place, int64_t bytes) { return take_block(place, bytes, true); }

void es_pin(es_place *place, es_range range) {
  for (int64_t at = position_of(place, range.first); meets(place, at, range); at++)
    place->regions[at].last_use = now;
}

/* The range, with all of each region that it meets. */
static es_range joined(const es_place *place, es_range range) {
  for (int64_t at = position_of(place, range.first); meets(place, at, range); at++) {
    es_range host = place->regions[at].host;
    if (host.first < range.first) range.first = host.first;
    if (host.end > range.end) range.end = host.end;
  }
  return range;
}

/* Makes one region of a range, and moves into it the regions that lie within. */
static bool add_region(es_place *place, es_range range, bool may_evict) {
  es_pin(place, range);
  int64_t skipped = range.first % ES_KEPT_ALIGNMENT;
  es_block block = take_block(place, skipped + es_size_of(range), may_evict);
  if (!block.buffer) return false;
  es_region region = {range, block, skipped - range.first, now, false};
  int64_t at = position_of(place, range.first);
  while (meets(place, at, range)) {
    const es_region old = place->regions[at];
    ES_EACH_RUN(run, es_first_in, &place->current, old.host)
      ES_ASK(place, copy, es_memory_in(&region, run.first), &place->device,
             es_memory_in(&old, run.first), es_size_of(run));
    region.is_shared |= old.is_shared;
    remove_region(place, at);
  }
  ES_MAKE_ROOM(place->regions, place->region_count, place->region_room);
  memmove(place->regions + at + 1, place->regions + at, (place->region_count++ - at) * sizeof region);
  place->regions[at] = region;
  return true;
}

bool es_map_range(es_place *place, es_range range, es_range whole) {
  int64_t at = position_of(place, range.first);
  if (!meets(place, at, range)) return add_region(place, range, true);
  const es_range old = place->regions[at].host;
  if (old.first <= range.first && old.end >= range.end) return true;
  /* A window that slides along an array would else grow its region at each step. */
  if (add_region(place, joined(place, whole), false) || add_region(place, joined(place, range), true))
    return true;
  /* There is no room for the old beside the new. Other operands may lie in the old. */
  range = joined(place, range);
  for (at = position_of(place, range.first); meets(place, at, range);) evict(place, at);
  return add_region(place, range, true);
}

void es_release_unused(es_range range) {
  ES_EACH_PLACE(place)
    for (int64_t at = position_of(place, range.first); meets(place, at, range);) {
      if (es_is_empty(es_first_in(&place->current, place->regions[at].host))) remove_region(place, at);
      else at++;
    }
}
