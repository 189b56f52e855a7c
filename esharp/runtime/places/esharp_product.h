/* The body of a device's kernel for c = matmul(a, b). This is both CUDA C++ and OpenCL C.

   A block makes a tile of c, a 4 x 4 grid of elements in each thread. Terms are added in order.
   `shared` is the dialect's word for a block's memory, and `wait` is its barrier. */

#define ES_ADD_TERM_float(sum, a, b) sum += a * b
#define ES_ADD_TERM_double ES_ADD_TERM_float
#define ES_ADD_TERM_float2(sum, z, w) \
  sum.x += z.x * w.x, sum.x -= z.y * w.y, sum.y += z.x * w.y, sum.y += z.y * w.x
#define ES_ADD_TERM_double2 ES_ADD_TERM_float2

/* Padding keeps threads out of one bank, but OpenCL promises only 32 KB, which double2 fills. */
#define ES_MULTIPLY(T, shared, wait, thread, tile_down, tile_across, tiles_across)                \
  enum { SIDE = 16, EACH = ES_TILE / SIDE, DEPTH = 16 };                                          \
  shared T left[DEPTH][ES_TILE], right[ES_TILE][DEPTH + (sizeof(T) < 16)];                        \
  const T zero = ES_ZERO(T);                                                                      \
  const int down = thread % SIDE, across = thread / SIDE;                                         \
  const int64_t top = (int64_t)tile_down * ES_TILE, terms = of_a.columns;                         \
  for (int64_t edge = (int64_t)tile_across * ES_TILE; edge < of_c.columns;                        \
       edge += (int64_t)tiles_across * ES_TILE) {                                                 \
    T sums[EACH][EACH];                                                                           \
    for (int n = 0; n < EACH * EACH; n++) sums[n / EACH][n % EACH] = zero;                        \
    for (int64_t done = 0; done < terms; done += DEPTH) {                                         \
      for (int n = 0; n < EACH; n++) {                                                            \
        const int64_t row = top + down + n * SIDE, column = edge + across + n * SIDE;             \
        const bool in_a = row < of_a.rows && done + across < terms;                               \
        const bool in_b = column < of_b.columns && done + down < terms;                           \
        left[across][down + n * SIDE] =                                                           \
            in_a ? ES_AT(T, a, row * of_a.row_step + (done + across) * of_a.column_step) : zero;  \
        right[across + n * SIDE][down] =                                                          \
            in_b ? ES_AT(T, b, (done + down) * of_b.row_step + column * of_b.column_step) : zero; \
      }                                                                                           \
      wait;                                                                                       \
      for (int k = 0; k < DEPTH; k++)                                                             \
        for (int j = 0; j < EACH; j++)                                                            \
          for (int i = 0; i < EACH; i++)                                                          \
            ES_ADD_TERM_##T(sums[j][i], left[k][down + i * SIDE], right[across + j * SIDE][k]);   \
      wait;                                                                                       \
    }                                                                                             \
    for (int j = 0; j < EACH; j++)                                                                \
      for (int i = 0; i < EACH; i++) {                                                            \
        const int64_t row = top + down + i * SIDE, column = edge + across + j * SIDE;             \
        if (row < of_c.rows && column < of_c.columns)                                             \
          ES_AT(T, c, row * of_c.row_step + column * of_c.column_step) = sums[j][i];              \
      }                                                                                           \
  }
