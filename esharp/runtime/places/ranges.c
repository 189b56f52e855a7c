/* Sets of bytes, as sorted arrays of ranges. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

void *es_grow(void *items, int64_t *room, size_t item_size) {
  *room = 2 * *room + 16;
  items = __real_realloc(items, *room * item_size);
  if (items) return items;
  fputs("esharp: out of memory\n", stderr);
  exit(2);
}

int64_t es_position_in(const es_ranges *set, uintptr_t address) {
  int64_t low = 0, high = set->count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (set->items[middle].end <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

/* Puts `count` ranges in the place of those from `from` up to `to`. It adds at most one. */
static void splice(es_ranges *set, int64_t from, int64_t to, const es_range *ranges, int count) {
  ES_MAKE_ROOM(set->items, set->count, set->room);
  if (to - from != count)
    memmove(set->items + from + count, set->items + to, (set->count - to) * sizeof *ranges);
  memcpy(set->items + from, ranges, count * sizeof *ranges);
  set->count += count - (to - from);
}

void es_ranges_clear(es_ranges *set, es_range range) {
  int64_t from = es_position_in(set, range.first), to = from;
  while (to < set->count && set->items[to].first < range.end) to++;
  if (from == to || es_is_empty(range)) return;
  es_range head = set->items[from], tail = set->items[to - 1], left[2];
  int count = 0;
  if (head.first < range.first) left[count++] = (es_range){head.first, range.first, head.tag};
  if (tail.end > range.end) left[count++] = (es_range){range.end, tail.end, tail.tag};
  splice(set, from, to, left, count);
}

void es_ranges_set(es_ranges *set, es_range range) {
  if (es_is_empty(range)) return;
  es_ranges_clear(set, range);
  int64_t from = es_position_in(set, range.first), to = from;
  const es_range *items = set->items;
  if (from > 0 && items[from - 1].end == range.first && items[from - 1].tag == range.tag)
    range.first = items[--from].first;
  if (to < set->count && items[to].first == range.end && items[to].tag == range.tag)
    range.end = items[to++].end;
  splice(set, from, to, &range, 1);
}

void es_ranges_subtract(es_ranges *set, const es_ranges *gone) {
  static es_ranges left;
  left.count = 0;
  for (int64_t at = 0; at < set->count; at++)
    ES_EACH_RUN(run, es_first_out, gone, set->items[at]) {
      ES_MAKE_ROOM(left.items, left.count, left.room);
      left.items[left.count++] = run;
    }
  const es_ranges spare = *set;
  *set = left;
  left = spare;
}

es_range es_first_in(const es_ranges *set, es_range range) {
  int64_t at = es_position_in(set, range.first);
  if (at == set->count) return (es_range){0};
  es_range found = set->items[at];
  if (found.first < range.first) found.first = range.first;
  if (found.end > range.end) found.end = range.end;
  return found;
}

es_range es_first_out(const es_ranges *set, es_range range) {
  int64_t at = es_position_in(set, range.first);
  for (; at < set->count && set->items[at].first <= range.first && !es_is_empty(range); at++)
    range.first = set->items[at].end;
  if (at < set->count && set->items[at].first < range.end) range.end = set->items[at].first;
  return range;
}

int64_t es_bytes_in(const es_ranges *set, es_range range) {
  int64_t bytes = 0;
  if (es_is_empty(range)) return 0;
  for (int64_t at = es_position_in(set, range.first); at < set->count && set->items[at].first < range.end; at++) {
    const es_range each = set->items[at];
    bytes += (each.end < range.end ? each.end : range.end) - (each.first > range.first ? each.first : range.first);
  }
  return bytes;
}
