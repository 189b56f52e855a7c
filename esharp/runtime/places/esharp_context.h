/* What the runtime tells each GPU kernel. Both the host and the device read this file. */
#ifndef ESHARP_CONTEXT_H
#define ESHARP_CONTEXT_H

enum { ES_BLOCK = 256, ES_WARP = 32 };
/* The elements that one thread of a batching kernel takes at once. */
enum { ES_BATCH = 4 };
/* What a kernel wants of its grid. The elements of a diverging one leave an inner loop apart. */
typedef enum { ES_PLAIN, ES_BATCHING, ES_DIVERGING } es_walk;
/* A block of the matrix product makes a square of the result that is this wide. */
enum { ES_TILE = 64 };

/* Host addresses from `first` on, up to the next mapping, lie `shift` bytes further on the GPU. */
typedef struct {
  uint64_t first, shift;
} es_mapping;

/* One side of a kernel's chunk: the positions in a row, or the rows, counted from 0. If the kernel
   reduces, each block takes `span` of them, so a block's total is the same in whatever chunk. */
typedef struct {
  int64_t first, end, span;
} es_side;

typedef struct {
  es_side along, across;
  uint64_t partials;     /* the address of one for each block, if the kernel reduces */
  uint64_t scratch;      /* and of the arrays of an element's own that are too large for a stack */
  int64_t scratch_bytes; /* for each element that is being worked on */
  uint64_t mappings;     /* of a table of them, in order, for what components point at */
  int64_t mapping_count;
  uint64_t first_shift;
} es_context;

/* Steps are in bytes. */
typedef struct {
  int64_t rows, columns, row_step, column_step;
} es_matrix;

#endif
