/* Joins and parts whole sets of bytes. A row of a matrix has thousands of runs, and so may an array on many
   ranks. To insert those one by one would take time in the square of their number. */
#include <stdlib.h>
#include <string.h>

#include "ranks.h"

enum { LEFT_OUT = INT32_MIN };

static void append(es_ranges *set, es_range range) {
  es_range *last = set->count ? &set->items[set->count - 1] : NULL;
  if (es_is_empty(range)) return;
  if (last && last->end == range.first && last->tag == range.tag) return (void)(last->end = range.end);
  ES_MAKE_ROOM(set->items, set->count, set->room);
  set->items[set->count++] = range;
}

/* One pass over the part of the set that `more` lies in. */
void es_add_tagged(es_ranges *set, const es_ranges *more, int tag) {
  static es_ranges made;
  if (!more->count) return;
  const int64_t from = es_position_in(set, more->items[0].first - 1);
  int64_t to = from;
  uintptr_t done = made.count = 0;
  for (const es_range *each = more->items; each < more->items + more->count; done = each++->end) {
    for (; to < set->count && set->items[to].first < each->end; to++) {
      append(&made, es_overlap_of(set->items[to], (es_range){done, each->first}));
      if (set->items[to].end > each->end) break;
    }
    if (tag != LEFT_OUT) append(&made, (es_range){each->first, each->end, tag == ES_OWN_TAGS ? each->tag : tag});
  }
  if (to < set->count) append(&made, es_overlap_of(set->items[to++], (es_range){done, UINTPTR_MAX}));
  const int64_t count = set->count + made.count - (to - from);
  while (set->room < count) set->items = es_grow(set->items, &set->room, sizeof *set->items);
  if (made.count != to - from) memmove(set->items + from + made.count, set->items + to, (set->count - to) * sizeof *set->items);
  if (made.count) memcpy(set->items + from, made.items, made.count * sizeof *set->items);
  set->count = count;
}

void es_add_ranges(es_ranges *set, const es_ranges *more) { es_add_tagged(set, more, 0); }

void es_clear_ranges(es_ranges *set, const es_ranges *gone) {
  enum { FAR_FEWER = 8 };
  if (set->count * FAR_FEWER >= gone->count) es_add_tagged(set, gone, LEFT_OUT);
  else if (set->count) es_ranges_subtract(set, gone);
}

void es_find_overlap(es_ranges *both, const es_ranges *set, const es_ranges *other) {
  both->count = 0;
  for (int64_t at = 0; at < other->count; at++) ES_EACH_RUN(run, es_first_in, set, other->items[at]) append(both, run);
}

bool es_sets_meet(const es_ranges *set, const es_ranges *other) {
  for (int64_t at = 0; set->count && at < other->count; at++)
    if (es_meets(set, other->items[at])) return true;
  return false;
}

void es_list_tagged(es_ranges *list, es_range range) {
  ES_MAKE_ROOM(list->items, list->count, list->room);
  list->items[list->count++] = range;
}

void es_list_range(es_ranges *list, es_range range) {
  es_range *last = list->count ? &list->items[list->count - 1] : NULL;
  if (es_is_empty(range)) return;
  if (!last || last->first > range.end || range.first > last->end) return es_list_tagged(list, es_untagged(range));
  *last = (es_range){range.first < last->first ? range.first : last->first, range.end > last->end ? range.end : last->end};
}

static int by_first(const void *left, const void *right) {
  const uintptr_t a = ((const es_range *)left)->first, b = ((const es_range *)right)->first;
  return (a > b) - (a < b);
}

void es_sort_ranges(es_ranges *list) {
  if (list->count > 1) qsort(list->items, list->count, sizeof *list->items, by_first);
}

void es_make_set(es_ranges *list) {
  const int64_t count = list->count;
  es_sort_ranges(list);
  list->count = 0;
  for (int64_t at = 0; at < count; at++) es_list_range(list, list->items[at]);
}
