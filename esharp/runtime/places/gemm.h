/* A matrix product as the BLAS routine GEMM takes it. The kinds of place use this to call a library. */
#ifndef ESHARP_GEMM_H
#define ESHARP_GEMM_H

#include "place.h"

/* In the order of the routines' first letters: S, D, C and Z. */
typedef enum { ES_SGEMM, ES_DGEMM, ES_CGEMM, ES_ZGEMM, ES_GEMMS } es_gemm_routine;

typedef struct {
  es_memory memory;
  int64_t bytes; /* from its first element to the end of its last */
  int leading;   /* the elements from one stored column to the next */
  bool is_transposed;
} es_gemm_matrix;

typedef struct {
  es_gemm_routine routine;
  int m, n, k;
  es_gemm_matrix a, b, c;
} es_gemm;

/* False if the type or the strides do not allow it. */
bool es_as_gemm(const es_product *product, es_gemm *gemm);

/* ---- cublas.c. Each stream has a handle of its own, so that every run gives the same bits ---- */

bool es_cublas_multiply(void **handle, void *stream, const es_gemm *gemm); /* a NULL one is made */
void es_cublas_close(void *handle);

/* ---- clblast.c. Each buffer is a cl_mem. Gives an OpenCL status, or ES_NO_CLBLAST ---- */

enum { ES_NO_CLBLAST = 1 };
int es_clblast_multiply(void *queue, const es_gemm *gemm, void **event);

#endif
