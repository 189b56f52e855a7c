/* Launches the tiled matrix product. */
#include "device.h"

static es_matrix matrix_of(const CFI_cdesc_t *array) {
  const CFI_dim_t *dim = array->dim;
  return (es_matrix){array->base_addr, es_most(dim[0].extent, 0), es_most(dim[1].extent, 0),
                     dim[0].sm, dim[1].sm};
}

bool es_offload_product(es_kernel *kernel, const CFI_cdesc_t *const arrays[3], const int how[3]) {
  es_matrix matrices[3];
  es_operand operands[3];
  es_axis axes[3][2];
  es_touch touches[3];
  for (int n = 0; n < 3; n++) {
    const es_matrix m = matrices[n] = matrix_of(arrays[n]);
    operands[n] = (es_operand){m.base, arrays[n]->elem_len, arrays[n]->elem_len, how[n]};
    axes[n][0] = (es_axis){0, m.rows, 1, m.rows, m.row_step};
    axes[n][1] = (es_axis){0, m.columns, 1, m.columns, m.column_step};
    touches[n] = (es_touch){n, n ? ES_READS : ES_WRITES | ES_FILLS, 2, axes[n]};
  }
  const es_matrix *c = &matrices[0], *a = &matrices[1], *b = &matrices[2];
  /* The CPU's product reports this. */
  if (a->columns != b->rows || c->rows != a->rows || c->columns != b->columns) return false;
  void *parameters[] = {NULL,         &operands[0].device, &matrices[0], &operands[1].device,
                        &matrices[1], &operands[2].device, &matrices[2]};
  /* Tiles keep a CPU's vector units busier than a plain loop does. */
  const double cycles_a_term = 0.5;
  return es_offload(&(es_launch){
      .kernel = kernel, .row = c->rows, .rows = c->columns, .cycles = 1 + cycles_a_term * a->columns,
      .operand_count = 3, .operands = operands, .touch_count = 3, .touches = touches,
      .parameters = parameters, .tiles_down = es_divide_up(c->rows, ES_TILE),
      .tiles_across = es_divide_up(c->columns, ES_TILE)});
}
