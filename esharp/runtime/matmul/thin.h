/* Template: products whose result has few columns. Packing would cost more than the product. */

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
