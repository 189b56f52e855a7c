/* What kernels ask about their index spaces. Inline, these would be a third of a kernel's build. */
#include "runtime.h"

bool es_next_rows(es_rows *rows, es_tile *tile) {
  if (!es_next_row(rows)) return false;
  int64_t width = rows->space->extent[0], more = 0;
  if (rows->from == 1) more = rows->space->extent[1] - rows->index[1];
  if (more * width > rows->elements_left) more = rows->elements_left / width;
  *tile = (es_tile){rows->from, rows->to, rows->index[1], rows->index[1] + more};
  rows->index[1] += more;
  rows->elements_left -= more * width;
  return true;
}

void es_join_rows(es_space *space, int axis) {
  if (space->extent[0] <= 0 || space->extent[axis] <= 0) return;
  space->extent[0] *= space->extent[axis];
  space->extent[axis] = 1;
}

void es_ungroup_if_few(es_space *space, int groups, int lanes) {
  enum { LARGE_CYCLES = 50000 };
  int64_t elements = es_elements_in(space);
  if (elements < groups * space->lanes && elements * space->cost > LARGE_CYCLES) space->lanes = lanes;
}

bool es_outgrows_cache(const es_space *space, int64_t bytes) {
  enum { LONG_ROW = 256 };
  bytes *= es_elements_in(space);
  return es_always_parallel || (bytes > 2 * es_cache_bytes && space->extent[0] >= LONG_ROW);
}

void es_will_fill(const es_space *space, const void *first, int64_t bytes) {
  bytes *= es_elements_in(space);
  if (bytes >= ES_HUGE_PAGE_BYTES) es_ask_for_huge_pages(first, bytes);
}
