/* Template: a complex product is a real one with twice the rows and twice the terms.

   With each number's two parts in two rows, a column of c is the sum of a's columns times the real
   parts in b, and i times a's columns times the imaginary parts. Packing makes the latter. */

#define PAIR ((int64_t)(2 * sizeof(real)))

static void TYPED(copy_complex)(const matrix *to, const matrix *from) {
  for (int64_t j = 0; j < to->columns; j++)
    for (int64_t i = 0; i < to->rows; i++) memcpy(address(to, i, j), address(from, i, j), PAIR);
}

/* The matrix itself if its columns have no gaps, and else room for a copy. */
static matrix TYPED(without_gaps)(int site, matrix m) {
  if (m.row_step == PAIR) return m;
  char *memory = es_allocate(site, m.rows * m.columns * PAIR);
  return (matrix){memory, m.rows, m.columns, PAIR, m.rows * PAIR};
}

static void TYPED(multiply_complex_plainly)(const product *p) {
  for (int64_t j = 0; j < p->c.columns; j++)
    for (int64_t i = 0; i < p->c.rows; i++) {
      real re = 0, im = 0, *sum = &AT(&p->c, i, j);
      for (int64_t k = 0; k < p->a.columns; k++) {
        const real *x = &AT(&p->a, i, k), *y = &AT(&p->b, k, j);
        re += x[0] * y[0] - x[1] * y[1], im += x[0] * y[1] + x[1] * y[0];
      }
      sum[0] = re, sum[1] = im;
    }
}

static void TYPED(multiply_complex_by_tiles)(const product *p) {
  matrix a = p->a, b = TYPED(without_gaps)(p->site, p->b), c = TYPED(without_gaps)(p->site, p->c);
  if (b.base != p->b.base) TYPED(copy_complex)(&b, &p->b);
  /* Only even rows and columns of a are addressed, so halved steps serve. */
  product as_real = {p->site,
                     {c.base, 2 * c.rows, c.columns, sizeof(real), c.column_step},
                     {a.base, 2 * a.rows, 2 * a.columns, a.row_step / 2, a.column_step / 2},
                     {b.base, 2 * b.rows, b.columns, sizeof(real), b.column_step},
                     true};
  TYPED(multiply_by_tiles)(&as_real);
  if (b.base != p->b.base) es_release(b.base);
  if (c.base == p->c.base) return;
  TYPED(copy_complex)(&p->c, &c);
  es_release(c.base);
}

static void TYPED(multiply_complex_on_rank)(const void *whole, es_rows *rows) {
  const product own = columns_of(whole, rows);
  TYPED(multiply_complex_by_tiles)(&own);
}

static void TYPED(multiply_complex)(const product *p) {
  if (es_awaits_loop && spreads(p, TYPED(multiply_complex_on_rank))) return;
  if ((double)p->c.rows * p->c.columns * p->a.columns > TINY_PRODUCT) return TYPED(multiply_complex_by_tiles)(p);
  es_note_run(p->site, ES_SIMD, 1);
  TYPED(multiply_complex_plainly)(p);
}

#undef PAIR
