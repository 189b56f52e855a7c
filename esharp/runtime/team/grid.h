/* An index space as a sequence of vectors, which are the units that chunks are made of. */
#ifndef ESHARP_GRID_H
#define ESHARP_GRID_H

#include "runtime.h"

typedef struct {
  const es_space *space;
  int64_t lanes, vectors_per_row, vectors;
  double cycles;
  int64_t elements, skipped; /* a rank's grid starts after that many vectors of the space */
} grid;

static inline grid grid_of(const es_space *space, int64_t elements) {
  int64_t lanes = es_most(space->lanes, 1), per_row = es_divide_up(space->extent[0], lanes);
  return (grid){space, lanes, per_row, es_rows_in(space) * per_row, elements * space->cost, elements, 0};
}

static inline int64_t elements_before(const grid *grid, int64_t vector) {
  int64_t row = vector / grid->vectors_per_row;
  return row * grid->space->extent[0] + vector % grid->vectors_per_row * grid->lanes;
}

static inline grid part_of_grid(grid whole, int64_t first, int64_t end) {
  whole.skipped = first, whole.vectors = end - first;
  whole.elements = elements_before(&whole, end) - elements_before(&whole, first);
  whole.cycles = whole.elements * whole.space->cost;
  return whole;
}

/* Sets `rows` to walk some elements, from a position in a row. All are counted from 0. */
static inline void start_at(es_rows *rows, const es_space *space, int64_t row, int64_t position, int64_t count) {
  rows->space = space;
  rows->started = false;
  rows->elements_left = count;
  rows->from = position + 1;
  rows->to = position + count;
  for (int d = 1; d < space->rank; d++) {
    rows->index[d] = row % space->extent[d] + 1;
    row /= space->extent[d];
  }
}

static inline void start_between(es_rows *rows, const es_space *space, int64_t first, int64_t end) {
  start_at(rows, space, first / space->extent[0], first % space->extent[0], end - first);
}

/* Sets `rows` to walk some of `chunks` nearly equal chunks. Returns the elements before them. */
static inline int64_t
start_chunks(es_rows *rows, const grid *grid, int64_t chunks, int64_t chunk, int64_t end_chunk) {
  int64_t first = grid->skipped + es_part_start(grid->vectors, chunks, chunk);
  int64_t end = grid->skipped + es_part_start(grid->vectors, chunks, end_chunk);
  int64_t before = elements_before(grid, first);
  start_at(rows, grid->space, first / grid->vectors_per_row, first % grid->vectors_per_row * grid->lanes,
           elements_before(grid, end) - before);
  return before;
}

static inline int64_t start_chunk(es_rows *rows, const grid *grid, int64_t chunks, int64_t chunk) {
  return start_chunks(rows, grid, chunks, chunk, chunk + 1);
}

int64_t es_blocks_for(const grid *grid); /* the chunks of a reduction */
int64_t es_batches_for(const grid *grid, const es_parts *parts);

/* ---- Running a part of a loop, as one rank does ---- */

void es_map_grid(int site, grid part, es_map_body *body, const void *operands);
void es_roll_grid(int site, grid part, es_map_body *compute, const void *operands, es_map_body *store,
                  int64_t reach, size_t size);

/* Some of the `all` nearly equal chunks of a whole grid. */
typedef struct {
  int64_t all, first, count;
  const int64_t *starts; /* unless null, these say at which elements the chunks start, and the last ends */
} es_chunks;

/* Leaves the blocks' partials one after another. */
void es_reduce_blocks(int site, const grid *whole, es_chunks blocks, es_reduce_body *body, const void *operands,
                      char *partials, size_t size);
/* Unless it is null, `await_turn` is called before the first trail. The loop then has no lead. */
void es_relay_batches(int site, const grid *whole, es_chunks batches, const void *operands,
                      const es_parts *parts, void (*await_turn)(void));

#endif
