/* What the parts of the runtime behind `esharp.load` know of each other. */
#ifndef ESHARP_PYTHON_H
#define ESHARP_PYTHON_H

#include <stdatomic.h>

#include "runtime.h"

/* esharp/python/ufuncs/ has these numbers too. */
enum { ES_MESSAGE_BYTES = 400, ES_MOST_AXES = 64, ES_MOST_OPERANDS = 64, ES_MOST_STRINGS = 15 };
enum { ES_IS_READ = 1, ES_IS_WRITTEN = 2, ES_IS_LOGICAL = 4, ES_IS_TEXT = 8 };

/* ---- faults.c ---- */

/* The first failure among the threads of a call. */
typedef struct {
  atomic_bool has_failed;
  char *message;
} es_failure;

void es_note_failure(es_failure *failure, const char *message);

/* Runs `work`, and returns here if it faults or stops. Sites within it stay on this thread. */
void es_guard(void (*work)(void *), void *argument, es_failure *failure);

/* ---- blocks.c ---- */

/* A NumPy array, broadcast to the shape of the call. */
typedef struct {
  char *base;                  /* NULL for an absent argument */
  int64_t bytes, fortran_bytes; /* of an element; a logical or a string may be wider in Fortran */
  int64_t alignment, flags;
  const int64_t *strides;
} es_operand;

/* The last axis varies fastest. */
typedef struct {
  int64_t rank, count, elements;
  const int64_t *extents;
  es_operand operands[ES_MOST_OPERANDS];
} es_arrays;

/* Elements that are neighbours in that order. */
typedef struct {
  int64_t size, index[ES_MOST_AXES];
} es_block;

void es_find_block(const es_arrays *arrays, int64_t first, int64_t size, es_block *block);

/* Where the block lies, if Fortran can take it from there; else NULL. */
char *es_block_in_place(const es_arrays *arrays, const es_operand *operand, const es_block *block);

typedef enum { ES_GATHER, ES_SCATTER } es_direction;
void es_move_block(const es_arrays *arrays, const es_operand *operand, const es_block *block,
                   char *buffer, es_direction direction);

#endif
