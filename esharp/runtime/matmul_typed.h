/* Template: matmul.c's algorithms for one type, `real`. */

#define LANES ((int)(VECTOR_BYTES / sizeof(real)))
#define TILE_ROWS (TILE_VECTORS * LANES)
#define vector TYPED(vector)
typedef real vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
#define AT(m, row, column) (*(real *)address(m, row, column))
#define VECTOR_AT(m, row, column) (*(vector *)address(m, row, column))

static void TYPED(multiply_plainly)(const product *p) {
  for (int64_t j = 0; j < p->c.columns; j++)
    for (int64_t i = 0; i < p->c.rows; i++) {
      real sum = 0;
      for (int64_t k = 0; k < p->a.columns; k++) sum += AT(&p->a, i, k) * AT(&p->b, k, j);
      AT(&p->c, i, j) = sum;
    }
}

/* ---- A result of few columns: a is read where it lies ---- */

/* For an `a` with contiguous columns: adds up multiples of them. */
static void TYPED(add_columns)(const void *operands, es_rows *chunk) {
  enum { HEIGHT = 1024 };
  const product p = *(const product *)operands;
  while (es_next_row(chunk))
    for (int64_t row = chunk->from - 1; row < chunk->to; row += HEIGHT)
      for (int64_t j = 0; j < p.c.columns; j++) {
        _Alignas(VECTOR_BYTES) real sums[HEIGHT];
        int64_t rows = es_least(HEIGHT, chunk->to - row);
        memset(sums, 0, rows * sizeof(real));
        for (int64_t k = 0; k < p.a.columns; k++) {
          const real *column = &AT(&p.a, row, k), factor = AT(&p.b, k, j);
          int64_t i = 0;
          for (; i + LANES <= rows; i += LANES)
            *(vector *)&sums[i] += *(const vector *)&column[i] * factor;
          for (; i < rows; i++) sums[i] += column[i] * factor;
        }
        for (int64_t i = 0; i < rows; i++) AT(&p.c, row + i, j) = sums[i];
      }
}

/* For an `a` with contiguous rows and a `b` with contiguous columns. */
static void TYPED(take_dot_products)(const void *operands, es_rows *chunk) {
  const product p = *(const product *)operands;
  while (es_next_row(chunk))
    for (int64_t i = chunk->from - 1; i < chunk->to; i++)
      for (int64_t j = 0; j < p.c.columns; j++) {
        const real *row = &AT(&p.a, i, 0), *column = &AT(&p.b, 0, j);
        vector even = {0}, odd = {0};
        int64_t k = 0;
        for (; k + 2 * LANES <= p.a.columns; k += 2 * LANES) {
          even += *(const vector *)&row[k] * *(const vector *)&column[k];
          odd += *(const vector *)&row[k + LANES] * *(const vector *)&column[k + LANES];
        }
        real sum = 0;
        if (k > 0)
          for (int lane = 0; lane < LANES; lane++) sum += even[lane] + odd[lane];
        for (; k < p.a.columns; k++) sum += row[k] * column[k];
        AT(&p.c, i, j) = sum;
      }
}

/* Returns false if the strides suit neither method. */
static bool TYPED(multiply_few_columns)(const product *p) {
  es_space space = {.rank = 1, .extent = {p->c.rows}, .lanes = 1};
  space.cost = 2.0 * p->a.columns * p->c.columns / LANES + 1;
  if (p->a.row_step == sizeof(real) && p->c.rows >= LANES) {
    space.lanes = 4 * LANES;
    es_map(p->site, &space, TYPED(add_columns), p);
    return true;
  }
  if (p->a.column_step != sizeof(real)) return false;
  product dots = *p;
  real *copy = NULL;
  if (p->b.row_step != sizeof(real)) {
    int64_t column_bytes = p->b.rows * sizeof(real);
    copy = es_allocate(p->site, column_bytes * p->b.columns);
    dots.b = (matrix){(char *)copy, p->b.rows, p->b.columns, sizeof(real), column_bytes};
    for (int64_t j = 0; j < p->b.columns; j++)
      for (int64_t k = 0; k < p->b.rows; k++) AT(&dots.b, k, j) = AT(&p->b, k, j);
  }
  es_map(p->site, &space, TYPED(take_dot_products), &dots);
  es_release(copy);
  return true;
}

/* ---- The general case: packed blocks and register tiles ---- */

/* Copies m as panels of `height` rows, each one column after another. Zeros fill the last vector
   of a short panel. */
static __attribute__((noinline)) void TYPED(pack)(real *restrict panel, matrix m, int height) {
  /* Few columns at a time, so that both the reads and the writes stay within a few cache lines. */
  enum { STRIP = 16 };
  for (int64_t top = 0; top < m.rows; top += height, panel += height * m.columns) {
    int64_t rows = es_least(height, m.rows - top), copied = 0;
    if (m.row_step == sizeof(real) && rows >= LANES) {
      copied = rows / LANES * LANES;
      for (int64_t k = 0; k < m.columns; k++)
        for (int64_t i = 0; i < copied; i += LANES)
          *(vector *)&panel[k * height + i] = VECTOR_AT(&m, top + i, k);
    }
    if (rows % LANES != 0 && height % LANES == 0)
      for (int64_t k = 0; k < m.columns; k++)
        *(vector *)&panel[k * height + rows / LANES * LANES] = (vector){0};
    for (int64_t left = 0; left < m.columns; left += STRIP)
      for (int64_t i = copied; i < rows; i++)
        for (int64_t k = left; k < es_least(left + STRIP, m.columns); k++)
          panel[k * height + i] = AT(&m, top + i, k);
  }
}

/* Stores a tile that is cut short or is not contiguous. */
static __attribute__((noinline)) void TYPED(store_edge)(const matrix *c, const real *sums,
                                                        int height, bool adding) {
  for (int64_t j = 0; j < c->columns; j++)
    for (int64_t i = 0; i < c->rows; i++)
      AT(c, i, j) = adding ? AT(c, i, j) + sums[j * height + i] : sums[j * height + i];
}

/* c = a b, or c += a b, for one tile `vectors` high and a packed panel of a. */
static inline __attribute__((always_inline)) void
TYPED(multiply_tile)(const matrix *c, const real *a, const matrix *b, int vectors, bool adding) {
  vector sums[TILE_COLUMNS][TILE_VECTORS];
  int64_t offsets[TILE_COLUMNS];
#pragma GCC unroll 8
  for (int j = 0; j < TILE_COLUMNS; j++) {
    /* Columns beyond the edge repeat the first, and are not stored. */
    offsets[j] = j < b->columns ? j * b->column_step : 0;
#pragma GCC unroll 3
    for (int v = 0; v < vectors; v++) {
      sums[j][v] = (vector){0};
      if (vectors > 1) __builtin_prefetch(address(c, v * LANES, j), 1);
    }
  }

  const char *row = b->base;
  for (int64_t k = b->rows; k > 0; k--, a += TILE_ROWS, row += b->row_step)
#pragma GCC unroll 8
    for (int j = 0; j < TILE_COLUMNS; j++)
#pragma GCC unroll 3
      for (int v = 0; v < vectors; v++)
        sums[j][v] += ((const vector *)a)[v] * *(const real *)(row + offsets[j]);

  vector finished[TILE_COLUMNS * TILE_VECTORS];
#pragma GCC unroll 8
  for (int j = 0; j < TILE_COLUMNS; j++)
#pragma GCC unroll 3
    for (int v = 0; v < vectors; v++) finished[j * vectors + v] = sums[j][v];

  if (c->rows < vectors * LANES || c->row_step != sizeof(real)) {
    TYPED(store_edge)(c, (const real *)finished, vectors * LANES, adding);
    return;
  }
  for (int j = 0; j < c->columns; j++) {
    vector *column = &VECTOR_AT(c, 0, j);
#pragma GCC unroll 3
    for (int v = 0; v < vectors; v++) {
      if (adding) column[v] += finished[j * vectors + v];
      else column[v] = finished[j * vectors + v];
    }
  }
}

/* The same for a column of tiles. */
static __attribute__((noinline)) void TYPED(multiply_strip)(const matrix *c, const real *a,
                                                            matrix b, bool adding) {
  int64_t row = 0;
  for (; row + TILE_ROWS <= c->rows; row += TILE_ROWS, a += TILE_ROWS * b.rows) {
    matrix tile = part(c, row, 0, TILE_ROWS, TILE_COLUMNS);
    TYPED(multiply_tile)(&tile, a, &b, TILE_VECTORS, adding);
  }
  for (; row < c->rows; row += LANES, a += LANES) {
    matrix tile = part(c, row, 0, LANES, TILE_COLUMNS);
    TYPED(multiply_tile)(&tile, a, &b, 1, adding);
  }
}

static void TYPED(multiply_share)(const void *whole, int thread, int threads) {
  enum { BLOCK_ROWS = BLOCK_TILES * TILE_ROWS };
  const product p = share_of(whole, TILE_ROWS, thread, threads);
  if (p.c.rows <= 0 || p.c.columns <= 0) return;

  /* Packing b pays only if several blocks of a will use it. */
  bool packing_b = p.c.rows > BLOCK_ROWS;
  int64_t depth = es_least(p.a.columns, BLOCK_DEPTH);
  int64_t a_size = depth * es_least(es_divide_up(p.c.rows, TILE_ROWS) * TILE_ROWS, BLOCK_ROWS);
  int64_t b_size = packing_b ? depth * es_least(p.c.columns + TILE_COLUMNS, BLOCK_COLUMNS) : 0;
  real *packed_a = es_allocate(p.site, (a_size + b_size) * sizeof(real));
  real *packed_b = packed_a + a_size;

  for (int64_t left = 0; left < p.c.columns; left += BLOCK_COLUMNS)
    for (int64_t k = 0; k < p.a.columns; k += BLOCK_DEPTH) {
      matrix b = part(&p.b, k, left, BLOCK_DEPTH, BLOCK_COLUMNS);
      if (packing_b) TYPED(pack)(packed_b, transposed(b), TILE_COLUMNS);
      for (int64_t top = 0; top < p.c.rows; top += BLOCK_ROWS) {
        TYPED(pack)(packed_a, part(&p.a, top, k, BLOCK_ROWS, BLOCK_DEPTH), TILE_ROWS);
        for (int64_t j = 0; j < b.columns; j += TILE_COLUMNS) {
          matrix c = part(&p.c, top, left + j, BLOCK_ROWS, TILE_COLUMNS);
          matrix panel = part(&b, 0, j, BLOCK_DEPTH, TILE_COLUMNS);
          if (packing_b)
            panel = (matrix){(char *)&packed_b[j * b.rows], panel.rows, panel.columns,
                             TILE_COLUMNS * sizeof(real), sizeof(real)};
          TYPED(multiply_strip)(&c, packed_a, panel, k > 0);
        }
      }
    }
  es_release(packed_a);
}

static void TYPED(multiply)(const product *p) {
  double multiplications = (double)p->c.rows * p->c.columns * p->a.columns;
  if (multiplications <= TINY_PRODUCT) {
    es_note_run(p->site, ES_SIMD, 1);
    TYPED(multiply_plainly)(p);
    return;
  }
  product mirror = mirrored(p);
  if (p->c.columns <= FEW_COLUMNS && TYPED(multiply_few_columns)(p)) return;
  if (p->c.rows <= FEW_COLUMNS && TYPED(multiply_few_columns)(&mirror)) return;
  int64_t tiles = es_divide_up(p->c.rows, TILE_ROWS) * es_divide_up(p->c.columns, TILE_COLUMNS);
  es_run_team(p->site, es_threads_for(tiles, multiplications / LANES), TYPED(multiply_share), p);
}

#undef LANES
#undef TILE_ROWS
#undef vector
#undef AT
#undef VECTOR_AT
