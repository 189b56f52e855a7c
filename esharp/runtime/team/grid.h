/* An index space as a sequence of vectors, which are the units that chunks are made of. */
#ifndef ESHARP_GRID_H
#define ESHARP_GRID_H

#include "runtime.h"

typedef struct {
  const es_space *space;
  int64_t lanes, vectors_per_row, vectors;
  double cycles;
} grid;

static inline grid grid_of(const es_space *space, int64_t elements) {
  int64_t lanes = es_most(space->lanes, 1), per_row = es_divide_up(space->extent[0], lanes);
  return (grid){space, lanes, per_row, es_rows_in(space) * per_row, elements * space->cost};
}

static inline int64_t elements_before(const grid *grid, int64_t vector) {
  int64_t row = vector / grid->vectors_per_row;
  return row * grid->space->extent[0] + vector % grid->vectors_per_row * grid->lanes;
}

/* Sets `rows` to walk some of `chunks` nearly equal chunks. Returns the elements before them. */
static inline int64_t
start_chunks(es_rows *rows, const grid *grid, int64_t chunks, int64_t chunk, int64_t end_chunk) {
  const es_space *space = grid->space;
  int64_t first = es_part_start(grid->vectors, chunks, chunk);
  int64_t end = es_part_start(grid->vectors, chunks, end_chunk);
  rows->space = space;
  rows->started = false;
  int64_t before = elements_before(grid, first);
  rows->elements_left = elements_before(grid, end) - before;
  rows->from = first % grid->vectors_per_row * grid->lanes + 1;
  rows->to = rows->from + rows->elements_left - 1;
  int64_t row = first / grid->vectors_per_row;
  for (int d = 1; d < space->rank; d++) {
    rows->index[d] = row % space->extent[d] + 1;
    row /= space->extent[d];
  }
  return before;
}

static inline int64_t start_chunk(es_rows *rows, const grid *grid, int64_t chunks, int64_t chunk) {
  return start_chunks(rows, grid, chunks, chunk, chunk + 1);
}

int64_t es_blocks_for(const grid *grid); /* the chunks of a reduction */

#endif
