/* Moves a block of a NumPy array to and from the dense vector that Fortran takes. */
#include <string.h>

#include "python.h"

void es_find_block(const es_arrays *arrays, int64_t first, int64_t size, es_block *block) {
  block->size = size;
  for (int axis = arrays->rank - 1; axis > 0; axis--) {
    block->index[axis] = first % arrays->extents[axis];
    first /= arrays->extents[axis];
  }
  block->index[0] = first;
}

static char *address_of(const es_arrays *arrays, const es_operand *operand, const int64_t *index) {
  char *address = operand->base;
  for (int axis = 0; axis < arrays->rank; axis++) address += index[axis] * operand->strides[axis];
  return address;
}

char *es_block_in_place(const es_arrays *arrays, const es_operand *operand, const es_block *block) {
  if (operand->flags & (ES_IS_LOGICAL | ES_IS_TEXT)) return NULL;
  int64_t dense = 1, before = 0; /* of the last axes, as far as they run on without a gap */
  for (int axis = arrays->rank - 1; axis >= 0; axis--) {
    if (operand->strides[axis] != dense * operand->bytes) break;
    before += dense * block->index[axis];
    dense *= arrays->extents[axis];
  }
  char *address = address_of(arrays, operand, block->index);
  bool is_aligned = ((uintptr_t)address & (operand->alignment - 1)) == 0;
  return is_aligned && before + block->size <= dense ? address : NULL;
}

/* ---- One piece of a row ---- */

static inline __attribute__((always_inline)) void
copy_each(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t n, size_t bytes) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < n; i++) memcpy(to + i * to_step, from + i * from_step, bytes);
}

static void copy(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t n,
                 int64_t bytes) {
  if (to_step == bytes && from_step == bytes) memcpy(to, from, n * bytes);
  else if (bytes == 4) copy_each(to, to_step, from, from_step, n, 4);
  else if (bytes == 8) copy_each(to, to_step, from, from_step, n, 8);
  else if (bytes == 16) copy_each(to, to_step, from, from_step, n, 16);
  else copy_each(to, to_step, from, from_step, n, bytes);
}

#define MOVE_LOGICALS(type)                                                        \
  do {                                                                             \
    type *restrict values = (type *)buffer;                                        \
    if (direction == ES_GATHER)                                                    \
      for (int64_t i = 0; i < n; i++) values[i] = row[i * step] != 0;              \
    else                                                                           \
      for (int64_t i = 0; i < n; i++) row[i * step] = values[i] != 0;              \
  } while (0)

static __attribute__((optimize("O3"))) void
move_logicals(char *restrict row, int64_t step, char *buffer, int64_t n, int64_t kind,
              es_direction direction) {
  if (kind == 1) MOVE_LOGICALS(int8_t);
  else if (kind == 2) MOVE_LOGICALS(int16_t);
  else if (kind == 4) MOVE_LOGICALS(int32_t);
  else MOVE_LOGICALS(int64_t);
}

/* NumPy pads a string with zeros, and Fortran with blanks. */
static void repad(char *to, int64_t room, char pad, const char *from, int64_t length, char old) {
  while (length > 0 && from[length - 1] == old) length--;
  length = es_least(length, room);
  memcpy(to, from, length);
  memset(to + length, pad, room - length);
}

static void move_row(const es_operand *operand, char *row, int64_t step, char *buffer, int64_t n,
                     es_direction direction) {
  int64_t bytes = operand->bytes, wide = operand->fortran_bytes;
  if (operand->flags & ES_IS_LOGICAL) {
    move_logicals(row, step, buffer, n, wide, direction);
  } else if (operand->flags & ES_IS_TEXT) {
    for (; n > 0; n--, row += step, buffer += wide)
      if (direction == ES_GATHER) repad(buffer, wide, ' ', row, bytes, '\0');
      else repad(row, bytes, '\0', buffer, wide, ' ');
  } else if (direction == ES_GATHER) {
    copy(buffer, bytes, row, step, n, bytes);
  } else {
    copy(row, step, buffer, bytes, n, bytes);
  }
}

void es_move_block(const es_arrays *arrays, const es_operand *operand, const es_block *block,
                   char *buffer, es_direction direction) {
  const int last = arrays->rank - 1;
  const int64_t *extents = arrays->extents, *strides = operand->strides;
  int64_t index[ES_MOST_AXES];
  memcpy(index, block->index, arrays->rank * sizeof *index);
  char *row = address_of(arrays, operand, index);
  for (int64_t left = block->size;;) {
    int64_t n = es_least(left, extents[last] - index[last]);
    move_row(operand, row, strides[last], buffer, n, direction);
    if ((left -= n) == 0) return;
    buffer += n * operand->fortran_bytes;
    int axis = last;
    do {
      row -= index[axis] * strides[axis];
      index[axis--] = 0;
    } while (index[axis] == extents[axis] - 1);
    index[axis]++;
    row += strides[axis];
  }
}
