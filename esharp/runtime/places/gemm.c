/* Describes a product of strided matrices by leading dimensions and transposes. */
#include "gemm.h"

#include <limits.h>

static es_matrix transposed(es_matrix of) {
  return (es_matrix){.rows = of.columns, .columns = of.rows,
                     .row_step = of.column_step, .column_step = of.row_step};
}

static bool describe(es_matrix of, es_memory memory, int64_t size, es_gemm_matrix *described) {
  const bool is_transposed = of.row_step != size;
  if (is_transposed) of = transposed(of);
  const int64_t leading = of.column_step / size;
  *described = (es_gemm_matrix){memory, (of.columns - 1) * of.column_step + of.rows * size, leading,
                                is_transposed};
  return of.row_step == size && of.column_step % size == 0 && memory.offset % size == 0 &&
         of.rows <= leading && leading <= INT_MAX && of.columns <= INT_MAX;
}

bool es_as_gemm(const es_product *product, es_gemm *gemm) {
  const CFI_type_t types[ES_GEMMS] = {CFI_type_float, CFI_type_double, CFI_type_float_Complex,
                                      CFI_type_double_Complex};
  gemm->routine = ES_SGEMM;
  while (gemm->routine < ES_GEMMS && types[gemm->routine] != product->type) gemm->routine++;
  if (gemm->routine == ES_GEMMS) return false;

  /* GEMM stores by columns. For a result that is stored by rows, it makes the transpose. */
  const int64_t size = product->element_size;
  const bool is_flipped = product->matrices[0].row_step != size;
  es_gemm_matrix *const described[] = {&gemm->c, is_flipped ? &gemm->b : &gemm->a,
                                       is_flipped ? &gemm->a : &gemm->b};
  for (int at = 0; at < 3; at++) {
    const es_matrix of = is_flipped ? transposed(product->matrices[at]) : product->matrices[at];
    if (!describe(of, product->memories[at], size, described[at])) return false;
    if (at == 0) gemm->m = of.rows, gemm->n = of.columns;
  }
  gemm->k = product->matrices[1].columns;
  return true;
}
