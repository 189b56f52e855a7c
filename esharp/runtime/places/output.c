/* Sends output through rank 0 in pieces, so that an array need never be there whole.

   Under --distribute, host code does not acquire a plain variable that it only writes out. Instead the link
   sends its calls of libgfortran here. To write an array's parts one after another is the same as to write it. */
#include <stdlib.h>

#include "device.h"

enum { PIECE_BYTES = 1 << 20, MOST_RUNS = 1024, SMALL_GAP_BYTES = 256 };

/* As in libgfortran.h, since version 8. */
typedef struct {
  char *base;
  int64_t offset, element_size;
  int version;
  signed char rank, type;
  short attribute;
  int64_t span;
  struct {
    int64_t stride, lower, upper;
  } dim[ES_MAX_RANK];
} descriptor;

static void peek(const es_ranges *runs) {
  if (es_ranks) es_ranks->peek(runs);
  es_acquire_each_here(runs, ES_TO_READ);
}

static void peek_at_scalar(const void *address, int bytes) {
  if (!esharp_on_device) return;
  es_lock();
  peek(&(es_ranges){&(es_range){(uintptr_t)address, (uintptr_t)address + bytes}, 1, 1});
  es_unlock();
}

#define WRITES(type, parts)                                                                   \
  void _gfortran_transfer_##type##_write(void *statement, void *value, int kind);             \
  void __wrap__gfortran_transfer_##type##_write(void *statement, void *value, int kind) {     \
    peek_at_scalar(value, parts * kind);                                                      \
    _gfortran_transfer_##type##_write(statement, value, kind);                                \
  }

WRITES(integer, 1)
WRITES(logical, 1)
WRITES(real, 1)
WRITES(complex, 2)

void _gfortran_transfer_array_write(void *statement, descriptor *array, int kind, size_t length);

static int64_t extent_of(const descriptor *array, int d) { return array->dim[d].upper - array->dim[d].lower + 1; }

static void describe(CFI_cdesc_t *to, const descriptor *array) {
  to->base_addr = array->base, to->elem_len = array->element_size, to->rank = array->rank;
  for (int d = 0; d < array->rank; d++)
    to->dim[d] = (CFI_dim_t){0, es_most(extent_of(array, d), 0), array->dim[d].stride * array->element_size};
}

/* Fetches the array if it is small enough, and else says into how many pieces to cut it. */
static int64_t peek_or_count_pieces(const descriptor *array) {
  CFI_CDESC_T(ES_MAX_RANK) room;
  CFI_cdesc_t *described = (CFI_cdesc_t *)&room;
  describe(described, array);
  es_range span = es_span_of(described);
  if (es_is_empty(span)) return 1;
  if (!es_ranks || !es_ranks->has_claim(span, ES_TO_READ)) return es_acquire_here(span, ES_TO_READ), 1;
  int64_t elements = 1;
  for (int d = 0; d < array->rank; d++) elements *= extent_of(array, d);
  const int64_t bytes = elements * array->element_size, runs = labs(array->dim[0].stride) == 1 ? elements / extent_of(array, 0) : elements;
  const bool is_dense = es_size_of(span) - bytes <= (runs - 1) * SMALL_GAP_BYTES;
  const int64_t pieces = is_dense ? es_divide_up(es_size_of(span), PIECE_BYTES)
                                  : es_most(es_divide_up(bytes, PIECE_BYTES), es_divide_up(runs, MOST_RUNS));
  if (pieces > 1 && elements > 1) return pieces;
  peek(is_dense ? &(es_ranges){&span, 1, 1} : es_runs_of(described));
  return 1;
}

void __wrap__gfortran_transfer_array_write(void *statement, descriptor *array, int kind, size_t length) {
  int64_t pieces = 1;
  if (esharp_on_device) es_lock(), pieces = peek_or_count_pieces(array), es_unlock();
  if (pieces == 1) return _gfortran_transfer_array_write(statement, array, kind, length);
  descriptor part;
  __builtin_memcpy(&part, array, offsetof(descriptor, dim) + array->rank * sizeof *array->dim);
  int last = array->rank - 1;
  while (extent_of(array, last) == 1) last--;
  const int64_t extent = extent_of(array, last), step = es_most(extent / pieces, 1);
  for (int64_t first = 0; first < extent; first += step) {
    part.base = array->base + first * array->dim[last].stride * array->element_size;
    part.dim[last].upper = part.dim[last].lower + es_least(step, extent - first) - 1;
    __wrap__gfortran_transfer_array_write(statement, &part, kind, length);
  }
}
