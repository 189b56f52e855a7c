/* Works out the bytes that chunks of a loop touch, following pointer and allocatable components. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "launch.h"

enum { HULLS_TO_A_MARGIN = 16, LONG_RUN_BYTES = 64 };

static es_footprint *found;

static void add_piece(es_range piece, es_range hull, es_range whole) {
  if (found->count == found->room) {
    int64_t room = found->room;
    found->hulls = es_grow(found->hulls, &room, sizeof piece);
    room = found->room;
    found->wholes = es_grow(found->wholes, &room, sizeof piece);
    found->pieces = es_grow(found->pieces, &found->room, sizeof piece);
  }
  found->pieces[found->count] = piece;
  found->hulls[found->count] = hull;
  found->wholes[found->count++] = whole;
}

static es_range widened(es_range range, es_range other) {
  if (other.first < range.first) range.first = other.first;
  if (other.end > range.end) range.end = other.end;
  return range;
}

/* Moves one end of a range, by a distance of either sign. */
static void stretch(es_range *range, int64_t distance) {
  *(distance < 0 ? &range->first : &range->end) += distance;
}

/* A CPU takes a real(8) from any address, and a GPU faults. */
static void check_alignment(const void *base, const es_axis *axes, int rank, int64_t alignment) {
  uintptr_t bits = (uintptr_t)base;
  for (int d = 0; d < rank; d++) bits |= axes[d].count > 1 || axes[d].first ? axes[d].stride : 0;
  found->is_out_of_reach |= bits % alignment != 0;
}

/* ---- An undefined pointer may hold any address ---- */

static es_ranges readable;
static bool knows_readable;

static bool is_in_memory(es_range range) {
  if (!knows_readable) {
    knows_readable = true;
    readable.count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    unsigned long first, end;
    char reads;
    while (maps && fscanf(maps, "%lx-%lx %c%*[^\n]", &first, &end, &reads) == 3)
      if (reads == 'r') es_ranges_set(&readable, (es_range){first, end});
    if (maps) fclose(maps);
  }
  return !es_is_empty(range) && es_is_empty(es_first_out(&readable, range));
}

bool es_is_in_memory(es_range range) {
  knows_readable = false;
  return is_in_memory(range);
}

/* ---- Components ---- */

typedef ES_DESCRIPTOR(ES_MAX_RANK) descriptor;

static void follow(const char *element, const es_component *links, int count, int how);

static void follow_each(const char *base, const es_axis *axes, int rank, const es_component *links,
                        int count, int how) {
  if (rank == 0) {
    follow(base, links, count, how);
    return;
  }
  const es_axis *axis = &axes[rank - 1];
  for (int64_t n = 0; n < axis->count; n++)
    follow_each(base + (axis->first + n * axis->step) * axis->stride, axes, rank - 1, links, count,
                how);
}

/* Neighbouring elements mostly point at neighbouring storage. */
static void add_linked(es_range piece) {
  enum { LOOK_BACK = 4 };
  for (int64_t at = found->count - 1; at >= es_most(found->first_linked, found->count - LOOK_BACK); at--) {
    es_range *old = &found->pieces[at];
    if (old->tag == piece.tag && old->first <= piece.end && piece.first <= old->end) {
      *old = found->hulls[at] = found->wholes[at] = widened(*old, piece);
      return;
    }
  }
  add_piece(piece, piece, piece);
}

static void follow_descriptor(const descriptor *given, const es_component *link, int how) {
  if (!given->base) return;
  how = link->how | (how & ES_DOUBTFUL) | (link->is_pointer ? ES_DOUBTFUL : 0);
  es_range piece = {(uintptr_t)given->base, (uintptr_t)given->base + link->element_size, how};
  es_axis axes[ES_MAX_RANK];
  double elements = 1;
  for (int d = 0; d < link->rank; d++) {
    int64_t count = (uint64_t)given->dim[d].upper - given->dim[d].lower + 1, stride, reach;
    int64_t unit = link->is_pointer ? given->span : link->element_size;
    if (count <= 0 || __builtin_mul_overflow(given->dim[d].stride, unit, &stride) ||
        __builtin_mul_overflow(count - 1, stride, &reach))
      return;
    axes[d] = (es_axis){0, count, 1, count, stride};
    stretch(&piece, reach);
    elements *= count;
  }
  if (how & ES_DOUBTFUL && (!is_in_memory(piece) || elements > es_size_of(piece))) return;
  check_alignment(given->base, axes, link->rank, link->alignment);
  add_linked(piece);
  if (!link->link_count) return;
  es_acquire(piece, ES_TO_READ);
  follow_each(given->base, axes, link->rank, link->links, link->link_count, how);
}

static void follow(const char *element, const es_component *links, int count, int how) {
  for (const es_component *link = links; link < links + count; link++) {
    const char *member = element + link->offset;
    if (link->count == 0) follow_descriptor((const descriptor *)member, link, how);
    for (int64_t n = 0; n < link->count; n++)
      follow(member + n * link->element_size, link->links, link->link_count, how);
  }
}

static int by_address(const void *left, const void *right, void *unused) {
  (void)unused;
  uintptr_t a = ((const es_range *)left)->first, b = ((const es_range *)right)->first;
  return (a > b) - (a < b);
}

static void join_linked(void) {
  int64_t count = found->count;
  qsort_r(found->pieces + found->first_linked, count - found->first_linked, sizeof *found->pieces,
          by_address, NULL);
  found->count = found->first_linked;
  for (int64_t at = found->first_linked; at < count; at++) add_linked(found->pieces[at]);
}

/* ---- Operands ---- */

static es_axis ascending(es_axis axis) {
  if (axis.step < 0) {
    axis.first += (axis.count - 1) * axis.step;
    axis.step = -axis.step;
  }
  if (axis.step == 0 && axis.count > 0) axis.count = axis.step = 1;
  return axis;
}

bool es_leaves_bounds(es_axis axis) {
  axis = ascending(axis);
  return axis.count > 0 && axis.extent != ES_UNBOUNDED &&
         (axis.first < 0 || axis.first + (axis.count - 1) * axis.step >= axis.extent);
}

/* Leaves out the positions that lie outside the array. False if none is left. */
static bool clip(es_axis *axis) {
  int64_t before = es_divide_up(es_most(-axis->first, 0), axis->step);
  axis->first += before * axis->step;
  if (axis->first >= axis->extent) return false;
  axis->count = es_least(axis->count - before, (axis->extent - 1 - axis->first) / axis->step + 1);
  return axis->count > 0;
}

static bool has_long_runs(const es_operand *operand, const es_axis *axes) {
  return axes->step * axes->stride == operand->element_size && axes->count * operand->element_size >= LONG_RUN_BYTES;
}

es_range es_piece_of(const es_operand *operand, const es_touch *touch, es_axis *axes) {
  uintptr_t base = (uintptr_t)operand->host;
  es_range piece = {base, base + operand->element_size, operand->how | touch->how};
  int64_t bytes = operand->element_size;
  for (int d = 0; d < touch->rank; d++) {
    axes[d] = ascending(touch->axes[d]);
    if (axes[d].count <= 0) return (es_range){0};
    if (es_leaves_bounds(axes[d])) {
      /* Nothing tells whose bytes lie past a bound, or when they go. */
      if (piece.tag & ES_CERTAIN) piece.tag |= ES_DOUBTFUL;
      else if (!clip(&axes[d])) return (es_range){0};
    }
    piece.first += axes[d].first * axes[d].stride;
    piece.end += axes[d].first * axes[d].stride;
    stretch(&piece, (axes[d].count - 1) * axes[d].step * axes[d].stride);
    bytes *= axes[d].count;
  }
  /* What lies between the elements must survive the copy back. */
  bool is_filled = piece.tag & ES_FILLS && bytes == es_size_of(piece);
  if (!is_filled && (piece.tag & (ES_FILLS | ES_DOUBTFUL)) == ES_FILLS && has_long_runs(operand, axes))
    piece.tag |= ES_LEAVES_GAPS;
  if (!is_filled || piece.tag & ES_DOUBTFUL) piece.tag = (piece.tag & ~ES_FILLS) | ES_READS;
  if (is_filled && !operand->link_count) piece.tag &= ~ES_POINTERS;
  return base ? piece : (es_range){0};
}

es_range es_whole_of(const es_operand *operand, const es_touch *touch) {
  es_range whole = {(uintptr_t)operand->host, (uintptr_t)operand->host + operand->element_size};
  for (int d = 0; d < touch->rank; d++)
    stretch(&whole, es_most(touch->axes[d].extent - 1, 0) * touch->axes[d].stride);
  return whole;
}

static void note_straying(const es_operand *operand, const es_touch *touch) {
  for (int d = 0; d < touch->rank; d++)
    if (touch->axes[d].is_checked && es_leaves_bounds(touch->axes[d]))
      es_ranges_set(&found->beyond[(touch->how & ES_WRITES) != 0],
                    operand->how & ES_UNFENCED ? ES_EVERYTHING : es_whole_of(operand, touch));
}

static es_range hull, whole; /* of the operand at hand */

static void add_touch(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  note_straying(operand, touch);
  es_range piece = es_piece_of(operand, touch, axes);
  if (es_is_empty(piece)) return;
  if (es_is_doubted(touch)) piece.tag |= ES_DOUBTFUL;
  check_alignment(operand->host, axes, touch->rank, operand->alignment);
  found->is_out_of_reach |= piece.tag & ES_DOUBTFUL && !is_in_memory(piece);
  hull = widened(hull, piece);
  whole = widened(widened(whole, hull), piece.tag & ES_DOUBTFUL ? hull : es_whole_of(operand, touch));
  add_piece(piece, hull, whole);
}

static void follow_touch(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  es_range piece = es_piece_of(operand, touch, axes);
  if (es_is_empty(piece) || (piece.tag & ES_DOUBTFUL && !is_in_memory(piece))) return;
  es_acquire(piece, ES_TO_READ);
  follow_each(operand->host, axes, touch->rank, operand->links, operand->link_count, piece.tag);
}

void es_find_footprint(es_footprint *footprint, const es_launch *launch, const es_chunk *chunks,
                       int count, const bool *wanted) {
  found = footprint;
  found->count = found->beyond[0].count = found->beyond[1].count = 0;
  found->is_out_of_reach = knows_readable = false;
  for (int number = 0; number < launch->operand_count; number++) {
    if (!launch->operands[number].host || (wanted && !wanted[number])) continue;
    const int64_t first = found->count;
    hull = whole = (es_range){UINTPTR_MAX, 0, number};
    es_each_touch(launch, number, chunks, count, add_touch);
    /* A place that has a part of an array needs room for its halos, but not for all the rest. */
    const uintptr_t margin = es_size_of(hull) / HULLS_TO_A_MARGIN;
    if (count && hull.first - whole.first > margin) whole.first = hull.first - margin;
    if (count && whole.end - hull.end > margin) whole.end = hull.end + margin;
    for (int64_t at = first; at < found->count; at++) found->hulls[at] = hull, found->wholes[at] = whole;
  }
  found->first_linked = found->count;
  for (int number = 0; number < launch->operand_count; number++)
    if (launch->operands[number].link_count && (!wanted || wanted[number]))
      es_each_touch(launch, number, chunks, count, follow_touch);
  join_linked();
  found->is_out_of_reach |= knows_readable && !readable.count;
}

/* ---- What follows from a footprint ---- */

int64_t es_find_spans(es_ranges *spans, const es_footprint *footprint) {
  spans->count = 0;
  for (int64_t at = 0; at < footprint->count; at++) es_ranges_set(spans, es_untagged(footprint->hulls[at]));
  return es_bytes_in(spans, ES_EVERYTHING);
}

bool es_claim_stores(es_ranges *claimed, const es_footprint *footprint) {
  EACH_PIECE(piece, footprint)
    if (piece->tag & ES_WRITES && !es_is_empty(es_first_in(claimed, *piece))) return false;
  EACH_PIECE(piece, footprint) if (piece->tag & ES_WRITES) es_ranges_set(claimed, es_untagged(*piece));
  return true;
}

/* A failed launch may have sent data that is not to stay, so that too is taken back. */
void es_hand_to_host(const es_footprint *footprint) {
  es_acquire_each_here(&footprint->beyond[0], ES_TO_READ);
  es_acquire_each_here(&footprint->beyond[1], ES_TO_WRITE);
  EACH_PIECE(piece, footprint) if (piece->tag & ES_READS) es_acquire_here(*piece, ES_TO_READ);
  EACH_PIECE(piece, footprint)
    if (piece->tag & (ES_WRITES | ES_FLEETING)) es_acquire_here(*piece, ES_TO_REPLACE);
}
