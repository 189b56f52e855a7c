/* The product of two matrices, on the team.

   The order in which an element's terms are added depends on the shapes and strides alone, so the
   result has the same bits for every number of threads. */
#include <string.h>

#include "runtime.h"

/* A tile of the result stays in registers: TILE_VECTORS vectors in each of TILE_COLUMNS columns. */
#if defined __AVX512F__
enum { VECTOR_BYTES = 64, TILE_VECTORS = 3, TILE_COLUMNS = 8, BLOCK_TILES = 8 };
#elif defined __AVX__
enum { VECTOR_BYTES = 32, TILE_VECTORS = 2, TILE_COLUMNS = 6, BLOCK_TILES = 12 };
#elif defined __aarch64__
enum { VECTOR_BYTES = 16, TILE_VECTORS = 3, TILE_COLUMNS = 6, BLOCK_TILES = 16 };
#else
enum { VECTOR_BYTES = 16, TILE_VECTORS = 2, TILE_COLUMNS = 4, BLOCK_TILES = 24 };
#endif

/* While BLOCK_DEPTH terms are added, BLOCK_TILES tiles' rows of a stay in the second-level cache,
   and BLOCK_COLUMNS columns of b in the third. */
enum { BLOCK_DEPTH = 256, BLOCK_COLUMNS = 256 * TILE_COLUMNS };
/* An `a` is read where it lies if it has up to this many bytes, or b up to this many columns. */
enum { NEAR_BYTES = 96 << 10, FEW_USES = 2 * TILE_COLUMNS };
/* How far ahead packed panels are fetched. */
enum { PREFETCH_BYTES = 768 };
/* Up to this many multiplications, any preparation costs more than it saves. */
enum { TINY_PRODUCT = 32 };
/* Up to this many columns, most of a tile would be empty. */
enum { FEW_COLUMNS = 2 };

/* Steps are in bytes. */
typedef struct {
  char *base;
  int64_t rows, columns, row_step, column_step;
} matrix;

typedef struct {
  int site;
  matrix c, a, b;
  bool complex; /* all three are seen as real: see complex.h */
} product;

/* A matrix that is read a tile's rows at a time, whether it is packed or not. */
typedef struct {
  const char *base;
  int64_t row_step, column_step, panel_step;
} panels;

static inline panels in_place(matrix m, int height) {
  return (panels){m.base, m.row_step, m.column_step, height * m.row_step};
}

static matrix matrix_of(const CFI_cdesc_t *array) {
  const CFI_dim_t *dim = array->dim;
  return (matrix){array->base_addr, es_most(dim[0].extent, 0), es_most(dim[1].extent, 0),
                  dim[0].sm, dim[1].sm};
}

static inline char *address(const matrix *m, int64_t row, int64_t column) {
  return m->base + row * m->row_step + column * m->column_step;
}

static inline matrix transposed(matrix m) {
  return (matrix){m.base, m.columns, m.rows, m.column_step, m.row_step};
}

/* The part that starts at (row, column), cut short at the matrix's edges. */
static inline matrix part(const matrix *m, int64_t row, int64_t column, int64_t rows,
                          int64_t columns) {
  return (matrix){address(m, row, column), es_least(rows, m->rows - row),
                  es_least(columns, m->columns - column), m->row_step, m->column_step};
}

/* The same product, as c' = b' a'. */
static product mirrored(const product *p) {
  return (product){p->site, transposed(p->c), transposed(p->b), transposed(p->a), false};
}

/* One thread's rectangle of the result, in whole tiles. It may be empty. Threads share nothing,
   so each packs its own operands, and the grid is the one that costs the busiest thread least. */
static product share_of(const product *whole, int tile_rows, int thread, int threads) {
  enum { PACKING_COST = 32 }; /* of one element, in multiplications */
  if (threads == 1) return *whole;
  int64_t down = es_divide_up(whole->c.rows, tile_rows);
  int64_t across = es_divide_up(whole->c.columns, TILE_COLUMNS);
  int64_t bands = 1, least_cost = INT64_MAX;
  for (int candidate = 1; candidate <= threads; candidate++) {
    int64_t rows = es_divide_up(down, candidate) * tile_rows;
    int64_t columns = es_divide_up(across, threads / candidate) * TILE_COLUMNS;
    int64_t cost = rows * columns + PACKING_COST * (rows + columns);
    if (cost < least_cost) least_cost = cost, bands = candidate;
  }
  int64_t strips = threads / bands, band = thread % bands, strip = thread / bands;
  int64_t row = es_part_start(down, bands, band) * tile_rows;
  int64_t rows = es_part_start(down, bands, band + 1) * tile_rows - row;
  int64_t column = es_part_start(across, strips, strip) * TILE_COLUMNS;
  int64_t columns = es_part_start(across, strips, strip + 1) * TILE_COLUMNS - column;
  int64_t depth = whole->a.columns;
  return (product){whole->site, part(&whole->c, row, column, rows, columns),
                   part(&whole->a, row, 0, rows, depth), part(&whole->b, 0, column, depth, columns),
                   whole->complex};
}

/* ---- On several ranks: each takes whole tiles' columns, as a thread may ---- */

static product columns_of(const product *whole, const es_rows *rows) {
  const int64_t first = (rows->from - 1) / whole->c.rows, count = rows->elements_left / whole->c.rows;
  product own = *whole;
  own.c.base = ES_HERE(own.c.base), own.a.base = ES_HERE(own.a.base), own.b.base = ES_HERE(own.b.base);
  own.c = part(&own.c, 0, first, own.c.rows, count);
  own.b = part(&own.b, 0, first, own.b.rows, count);
  return own;
}

/* Any other product adds its terms in an order that depends on the number of columns. */
static bool spreads(const product *p, es_map_body *by_tiles) {
  const bool has_tiles = p->c.rows > FEW_COLUMNS && p->c.columns > FEW_COLUMNS && p->c.rows <= INT32_MAX / TILE_COLUMNS &&
                         (double)p->c.rows * p->c.columns * p->a.columns > TINY_PRODUCT;
  const es_space space = {.rank = 1, .extent = {p->c.rows * p->c.columns}, .lanes = p->c.rows * TILE_COLUMNS,
                          .cost = 4.0 * p->a.columns / VECTOR_BYTES};
  const void *const addresses[] = {p->c.base, p->a.base, p->b.base};
  return es_spread(p->site, &space, &(es_loop){ES_GIVEN(*p), .addresses = addresses, .body = has_tiles ? by_tiles : NULL, .has_own_team = true});
}

#define INLINE static inline __attribute__((always_inline))
#define EACH_COLUMN(j) _Pragma("GCC unroll 8") for (int j = 0; j < TILE_COLUMNS; j++)
#define EACH_VECTOR(v) _Pragma("GCC unroll 3") for (int v = 0; v < vectors; v++)

/* MASKED names builtins, because immintrin.h takes longer to compile than this file. */
#define real float
#define MASKED(move) __builtin_ia32_##move##ups512_mask
#define TYPED(name) name##_float
#include "typed.h"
#undef real
#undef MASKED
#undef TYPED

#define real double
#define MASKED(move) __builtin_ia32_##move##upd512_mask
#define TYPED(name) name##_double
#include "typed.h"
#undef real
#undef MASKED
#undef TYPED

static inline product product_of(int site, const CFI_cdesc_t *c, const CFI_cdesc_t *a,
                                 const CFI_cdesc_t *b) {
  product p = {site, matrix_of(c), matrix_of(a), matrix_of(b), false};
  if (p.a.columns != p.b.rows) es_fail(site, "the arguments of matmul do not conform");
  if (p.c.rows != p.a.rows || p.c.columns != p.b.columns)
    es_fail(site, "the result of matmul does not have the shape of the left side");
  return p;
}

void esharp_matmul(int site, CFI_cdesc_t *c, const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  product p = product_of(site, c, a, b);
  if (c->elem_len == sizeof(float)) multiply_float(&p);
  else multiply_double(&p);
}

void esharp_complex_matmul(int site, CFI_cdesc_t *c, const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  product p = product_of(site, c, a, b);
  if (c->elem_len == 2 * sizeof(float)) multiply_complex_float(&p);
  else multiply_complex_double(&p);
}
