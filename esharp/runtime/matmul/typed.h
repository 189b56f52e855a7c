/* Template: matmul.c's algorithms for one type, `real`. */

#define LANES ((int)(VECTOR_BYTES / sizeof(real)))
#define TILE_ROWS (TILE_VECTORS * LANES)
#define vector TYPED(vector)
/* It may lie at any address. As a vector of `real` it may alias `real` already; with may_alias too,
   gcc 15 for Arm crashes on a parameter of this type. */
typedef real vector __attribute__((vector_size(VECTOR_BYTES), aligned(1)));
#define AT(m, row, column) (*(real *)address(m, row, column))

static void TYPED(multiply_plainly)(const product *p) {
  for (int64_t j = 0; j < p->c.columns; j++)
    for (int64_t i = 0; i < p->c.rows; i++) {
      real sum = 0;
      for (int64_t k = 0; k < p->a.columns; k++) sum += AT(&p->a, i, k) * AT(&p->b, k, j);
      AT(&p->c, i, j) = sum;
    }
}

#include "thin.h"
#include "tiles.h"

static void TYPED(multiply_by_tiles)(const product *p) {
  double multiplications = (double)p->c.rows * p->c.columns * p->a.columns;
  int64_t tiles = es_divide_up(p->c.rows, TILE_ROWS) * es_divide_up(p->c.columns, TILE_COLUMNS);
  const es_run run = es_start_run(p->site, TYPED(multiply_share), tiles, multiplications / LANES);
  es_run_team(p->site, run.threads, TYPED(multiply_share), p);
  es_end_run(run);
}

#include "complex.h"

static void TYPED(multiply_on_rank)(const void *whole, es_rows *rows) {
  const product own = columns_of(whole, rows);
  TYPED(multiply_by_tiles)(&own);
}

static void TYPED(multiply)(const product *p) {
  if (es_awaits_loop && spreads(p, TYPED(multiply_on_rank))) return;
  double multiplications = (double)p->c.rows * p->c.columns * p->a.columns;
  if (multiplications <= TINY_PRODUCT) {
    es_note_run(p->site, ES_SIMD, 1);
    TYPED(multiply_plainly)(p);
    return;
  }
  if (p->c.columns <= FEW_COLUMNS && TYPED(multiply_few_columns)(p)) return;
  if (p->c.rows <= FEW_COLUMNS) {
    product mirror = mirrored(p);
    if (TYPED(multiply_few_columns)(&mirror)) return;
  }
  TYPED(multiply_by_tiles)(p);
}

#undef LANES
#undef TILE_ROWS
#undef vector
#undef AT
