/* Template: the general product, by packed blocks and tiles that stay in registers.

   Each element is the sum, in order, of blocks of BLOCK_DEPTH terms that are added in order. That
   holds whatever is packed and wherever a thread's share ends. */

/* ---- The first `count` lanes of a vector, or all of them if it has no more ---- */

INLINE vector TYPED(load_first)(const void *from, int64_t count) {
#ifdef __AVX512F__
  return MASKED(load)(from, (vector){0}, (1u << es_least(count, LANES)) - 1);
#else
  if (count >= LANES) return *(const vector *)from;
  vector v = {0};
#pragma GCC unroll 8
  for (int lane = 0; lane < LANES - 1; lane++)
    if (lane < count) v[lane] = ((const real *)from)[lane];
  return v;
#endif
}

INLINE void TYPED(store_first)(void *to, vector v, int64_t count) {
#ifdef __AVX512F__
  MASKED(store)(to, v, (1u << es_least(count, LANES)) - 1);
#else
  if (count >= LANES) *(vector *)to = v;
  else for (int lane = 0; lane < count; lane++) ((real *)to)[lane] = v[lane];
#endif
}

/* ---- Packing: m becomes panels of `height` rows, each one column after another ---- */

/* Reads down whole columns, which the hardware prefetches. */
INLINE void TYPED(pack_columns)(real *restrict panels, matrix m, int height) {
  for (int64_t k = 0; k < m.columns; k++) {
    real *to = panels + k * height;
    for (int64_t top = 0; top < m.rows; top += height, to += height * m.columns)
#pragma GCC unroll 4
      for (int i = 0; i < height; i += LANES) {
        if (top + i >= m.rows) break;
        int64_t count = es_least(m.rows - top - i, height - i);
        __builtin_prefetch(address(&m, top + i, k + 2));
        TYPED(store_first)(to + i, TYPED(load_first)(address(&m, top + i, k), count), height - i);
      }
  }
}

/* Few columns at a time, so that both the reads and the writes stay within a few cache lines. */
INLINE void TYPED(pack_rows)(real *restrict panel, matrix m, int height) {
  enum { STRIP = 8 };
  for (int64_t top = 0; top < m.rows; top += height, panel += height * m.columns) {
    int64_t rows = es_least(height, m.rows - top), k = 0;
    if (rows < height) memset(panel, 0, height * m.columns * sizeof(real));
    for (; k + STRIP <= m.columns; k += STRIP)
      for (int64_t i = 0; i < rows; i++) {
        __builtin_prefetch(address(&m, top + i + height, k), 0, 2);
#pragma GCC unroll 8
        for (int s = 0; s < STRIP; s++) panel[(k + s) * height + i] = AT(&m, top + i, k + s);
      }
    for (; k < m.columns; k++)
      for (int64_t i = 0; i < rows; i++) panel[k * height + i] = AT(&m, top + i, k);
  }
}

INLINE panels TYPED(pack)(real *memory, matrix m, int height) {
  if (m.row_step == sizeof(real)) TYPED(pack_columns)(memory, m, height);
  else TYPED(pack_rows)(memory, m, height);
  int64_t column_step = height * sizeof(real);
  return (panels){(char *)memory, sizeof(real), column_step, column_step * m.columns};
}

/* A complex matrix, seen as real. Each column is followed by i times itself. */
static panels TYPED(pack_complex)(real *restrict memory, matrix m) {
  for (int64_t k = 0; k < m.columns; k += 2)
    for (int64_t top = 0; top < m.rows; top += TILE_ROWS) {
      real *column = memory + top * m.columns + k * TILE_ROWS, *turned = column + TILE_ROWS;
      int64_t rows = es_least(m.rows - top, TILE_ROWS);
      if (rows == TILE_ROWS && m.row_step == sizeof(real)) {
        const real *from = &AT(&m, top, k);
        __builtin_prefetch(address(&m, top, k + 4));
        for (int i = 0; i < TILE_ROWS; i++) column[i] = from[i];
        for (int i = 0; i < TILE_ROWS; i += 2) turned[i] = -from[i + 1], turned[i + 1] = from[i];
        continue;
      }
      for (int64_t i = 0; i < rows; i += 2) {
        const real *z = &AT(&m, top + i, k);
        column[i] = turned[i + 1] = z[0];
        column[i + 1] = z[1], turned[i] = -z[1];
      }
    }
  int64_t column_step = TILE_ROWS * sizeof(real);
  return (panels){(char *)memory, sizeof(real), column_step, column_step * m.columns};
}

/* ---- Tiles ---- */

static __attribute__((noinline)) void TYPED(store_strided)(const matrix *c, const real *sums,
                                                           bool adding) {
  for (int64_t j = 0; j < c->columns; j++)
    for (int64_t i = 0; i < c->rows; i++)
      AT(c, i, j) = adding ? AT(c, i, j) + sums[j * TILE_ROWS + i] : sums[j * TILE_ROWS + i];
}

/* c = a b, or c += a b, for a tile `vectors` high. The last vector may be short. `b` is transposed.
   A `regular` tile is whole and has both operands packed, so that all its steps are constants. */
INLINE void TYPED(multiply_tile)(matrix c, panels a, panels b, int64_t depth, bool adding,
                                 int vectors, bool regular) {
  if (regular) {
    c.rows = TILE_ROWS, c.columns = TILE_COLUMNS, c.row_step = b.row_step = sizeof(real);
    a.column_step = TILE_ROWS * sizeof(real), b.column_step = TILE_COLUMNS * sizeof(real);
  }
  int64_t last_rows = c.rows - (vectors - 1) * LANES, offsets[TILE_COLUMNS];
  vector sums[TILE_COLUMNS][TILE_VECTORS];
  EACH_COLUMN(j) {
    /* Columns beyond the edge repeat the first, and are not stored. */
    offsets[j] = j < c.columns ? j * b.row_step : 0;
    EACH_VECTOR(v) sums[j][v] = (vector){0};
  }

  const char *a_column = a.base, *b_row = b.base;
#define ADD_A_TERM                                                                          \
  do {                                                                                      \
    vector factors[TILE_VECTORS];                                                           \
    EACH_VECTOR(v) {                                                                        \
      const char *from = a_column + v * VECTOR_BYTES;                                       \
      bool whole = regular || v < vectors - 1;                                              \
      factors[v] = whole ? *(const vector *)from : TYPED(load_first)(from, last_rows);      \
      if (regular && v * VECTOR_BYTES % 64 == 0) __builtin_prefetch(from + PREFETCH_BYTES); \
    }                                                                                       \
    EACH_COLUMN(j) EACH_VECTOR(v) sums[j][v] += factors[v] * *(real *)(b_row + offsets[j]); \
    a_column += a.column_step, b_row += b.column_step;                                      \
  } while (0)
  if (regular) {
    /* c is fetched a column at a time, lest it hold up a and b. */
    int64_t terms = depth / TILE_COLUMNS;
    for (int j = 0; j < TILE_COLUMNS; j++) {
      EACH_VECTOR(v) __builtin_prefetch(address(&c, v * LANES, j), 0, 2);
      __builtin_prefetch(address(&c, TILE_ROWS - 1, j), 0, 2);
      for (int64_t k = terms; k > 0; k--) {
        __builtin_prefetch(b_row + PREFETCH_BYTES);
        ADD_A_TERM;
      }
    }
    depth %= TILE_COLUMNS;
  }
  for (; depth > 0; depth--) ADD_A_TERM;
#undef ADD_A_TERM

  if (c.row_step != sizeof(real)) {
    vector spilled[TILE_COLUMNS][TILE_VECTORS];
    EACH_COLUMN(j) EACH_VECTOR(v) spilled[j][v] = sums[j][v];
    TYPED(store_strided)(&c, (const real *)spilled, adding);
    return;
  }
  EACH_COLUMN(j) {
    if (j >= c.columns) break;
    EACH_VECTOR(v) {
      char *to = address(&c, v * LANES, j);
      int64_t count = v < vectors - 1 ? LANES : last_rows;
      if (adding) sums[j][v] += TYPED(load_first)(to, count);
      TYPED(store_first)(to, sums[j][v], count);
    }
  }
}

static __attribute__((noinline)) void
TYPED(multiply_regular_tile)(const matrix *c, const panels *a, const panels *b, int64_t depth,
                             bool adding) {
  TYPED(multiply_tile)(*c, *a, *b, depth, adding, TILE_VECTORS, true);
}

static __attribute__((noinline)) void
TYPED(multiply_any_tile)(const matrix *c, const panels *a, const panels *b, int64_t depth,
                         bool adding) {
  if (c->rows <= LANES) TYPED(multiply_tile)(*c, *a, *b, depth, adding, 1, false);
  else if (c->rows <= 2 * LANES || TILE_VECTORS == 2)
    TYPED(multiply_tile)(*c, *a, *b, depth, adding, 2, false);
  else TYPED(multiply_tile)(*c, *a, *b, depth, adding, TILE_VECTORS, false);
}

/* ---- Blocks ---- */

INLINE void TYPED(multiply_block)(matrix c, panels a, panels b, int64_t depth, bool adding,
                                  bool packed) {
  for (int64_t left = 0; left < c.columns; left += TILE_COLUMNS, b.base += b.panel_step) {
    panels a_panel = a;
    for (int64_t top = 0; top < c.rows; top += TILE_ROWS, a_panel.base += a.panel_step) {
      matrix tile = part(&c, top, left, TILE_ROWS, TILE_COLUMNS);
      bool whole = tile.rows == TILE_ROWS && tile.columns == TILE_COLUMNS;
      if (packed && whole && c.row_step == sizeof(real))
        TYPED(multiply_regular_tile)(&tile, &a_panel, &b, depth, adding);
      else
        TYPED(multiply_any_tile)(&tile, &a_panel, &b, depth, adding);
    }
  }
}

static void TYPED(multiply_share)(const void *whole, int thread, int threads) {
  enum { BLOCK_ROWS = BLOCK_TILES * TILE_ROWS };
  const product p = share_of(whole, TILE_ROWS, thread, threads);
  if (p.c.rows <= 0 || p.c.columns <= 0) return;

  /* Packing pays only for an operand that is used often and does not stay in the cache as it is. */
  int64_t depth = es_least(p.a.columns, BLOCK_DEPTH);
  bool packing_b = p.c.rows > BLOCK_ROWS;
  bool a_is_near = p.c.rows * depth * sizeof(real) <= NEAR_BYTES && !packing_b;
  bool packing_a = p.a.row_step != sizeof(real) || (!a_is_near && p.c.columns > FEW_USES);
  packing_a |= p.complex;
  int64_t rows = es_least(es_divide_up(p.c.rows, TILE_ROWS) * TILE_ROWS, BLOCK_ROWS);
  int64_t a_size = packing_a ? depth * rows : 0;
  int64_t b_size = packing_b ? depth * es_least(p.c.columns + TILE_COLUMNS, BLOCK_COLUMNS) : 0;
  real *memory = a_size + b_size ? es_allocate(p.site, (a_size + b_size) * sizeof(real)) : NULL;

  for (int64_t left = 0; left < p.c.columns; left += BLOCK_COLUMNS)
    for (int64_t k = 0; k < p.a.columns; k += BLOCK_DEPTH) {
      matrix b = transposed(part(&p.b, k, left, BLOCK_DEPTH, BLOCK_COLUMNS));
      panels b_panels =
          packing_b ? TYPED(pack)(memory + a_size, b, TILE_COLUMNS) : in_place(b, TILE_COLUMNS);
      for (int64_t top = 0; top < p.c.rows; top += BLOCK_ROWS) {
        matrix a = part(&p.a, top, k, BLOCK_ROWS, BLOCK_DEPTH);
        panels a_panels = p.complex   ? TYPED(pack_complex)(memory, a)
                          : packing_a ? TYPED(pack)(memory, a, TILE_ROWS)
                                      : in_place(a, TILE_ROWS);
        TYPED(multiply_block)(part(&p.c, top, left, BLOCK_ROWS, BLOCK_COLUMNS), a_panels, b_panels,
                              a.columns, k > 0, packing_a && packing_b);
      }
    }
  es_release(memory);
}
