/* Checks esharp_matmul against a plain sum, with each matrix against a guard page, and prints a
   digest of the results' bits. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "esharp.h"

void esharp_matmul(int site, void *c, const void *a, const void *b);

typedef struct {
  CFI_CDESC_T(2) array;
  guarded memory;
} matrix;

enum { TRANSPOSED = 1, STRIDED = 2, UPSIDE_DOWN = 4, BACKWARDS = 8, LAYOUTS = 16 };
enum { UNTOUCHED = 0xff }; /* a NaN of either kind */

static char *element(const matrix *m, int64_t i, int64_t j) {
  return (char *)m->array.base_addr + i * m->array.dim[0].sm + j * m->array.dim[1].sm;
}

static double value(const matrix *m, int64_t i, int64_t j) {
  return m->array.elem_len == 4 ? *(float *)element(m, i, j) : *(double *)element(m, i, j);
}

static matrix new_matrix(int64_t rows, int64_t columns, int size, int layout, bool filled) {
  matrix m = {.array = {.elem_len = size, .rank = 2}};
  CFI_dim_t *dim = m.array.dim;
  int fast = layout & TRANSPOSED;
  dim[0].extent = rows, dim[1].extent = columns;
  dim[fast].sm = layout & STRIDED ? 2 * size : size;
  dim[!fast].sm = dim[fast].sm * dim[fast].extent;
  int64_t bytes = dim[!fast].sm * dim[!fast].extent;
  m.memory = guarded_memory(bytes);
  memset(m.memory.first, UNTOUCHED, m.memory.end - m.memory.first);
  char *base = random_bits() % 2 ? m.memory.first : m.memory.end - bytes;
  for (int d = 0; d < 2; d++)
    if (layout & UPSIDE_DOWN << d) base += (dim[d].extent - 1) * dim[d].sm, dim[d].sm *= -1;
  m.array.base_addr = base;
  for (int64_t j = 0; filled && j < columns; j++)
    for (int64_t i = 0; i < rows; i++) {
      double x = 0.5 + random_bits() % 1000003 / 1000003.0;
      if (size == 4) *(float *)element(&m, i, j) = x;
      else *(double *)element(&m, i, j) = x;
    }
  return m;
}

static uint64_t digest;
static bool comparing;

static void check_product(int64_t rows, int64_t columns, int64_t depth, int size,
                          const int layouts[3]) {
  matrix a = new_matrix(rows, depth, size, layouts[0], true);
  matrix b = new_matrix(depth, columns, size, layouts[1], true);
  matrix c = new_matrix(rows, columns, size, layouts[2], false);
  esharp_matmul(0, &c.array, &a.array, &b.array);
  for (int64_t j = 0; j < columns; j++)
    for (int64_t i = 0; i < rows; i++) {
      double sum = 0, found = value(&c, i, j);
      for (int64_t k = 0; comparing && k < depth; k++) sum += value(&a, i, k) * value(&b, k, j);
      if (comparing && !(fabs(found - sum) <= sum * (size == 4 ? 1e-5 : 1e-13))) {
        fprintf(stderr, "%ld by %ld by %ld, kind %d, layouts %d %d %d: c(%ld, %ld) is %g, not %g\n",
                rows, depth, columns, size, layouts[0], layouts[1], layouts[2], i, j, found, sum);
        exit(1);
      }
      uint64_t bits;
      memcpy(&bits, &found, sizeof bits);
      digest = (digest ^ bits >> 29 ^ bits) * 1099511628211;
      memset(element(&c, i, j), UNTOUCHED, size);
    }
  for (char *byte = c.memory.first; byte < c.memory.end; byte++) CHECK(*byte == (char)UNTOUCHED);
  release_guarded(a.memory), release_guarded(b.memory), release_guarded(c.memory);
}

static int64_t random_extent(void) { return random_bits() % (random_bits() % 3 ? 70 : 5); }

int main(int argc, char **argv) {
  comparing = argc > 1 && strcmp(argv[1], "compare") == 0;
  /* These cross the edges of each kind of block, and reach each method. */
  static const int shapes[][3] = {{437, 27, 271}, {401, 2061, 3}, {131, 43, 530}, {2100, 1, 77},
                                  {2, 1100, 91},  {67, 2, 900},   {1, 1, 999}};
  for (int size = 4; size <= 8; size += 4) {
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
      for (int variant = 0; variant < 4; variant++) {
        int layouts[3] = {variant == 1, variant == 2, 0};
        for (int m = 0; variant == 3 && m < 3; m++) layouts[m] = random_bits() % LAYOUTS;
        check_product(shapes[i][0], shapes[i][1], shapes[i][2], size, layouts);
      }
    for (int round = 0; round < 150; round++) {
      int layouts[3];
      for (int m = 0; m < 3; m++) layouts[m] = random_bits() % 2 ? random_bits() % LAYOUTS : 0;
      int64_t rows = random_extent(), columns = random_extent();
      check_product(rows, columns, random_extent(), size, layouts);
    }
  }
  printf("%llx\n", (unsigned long long)digest);
}
