/* A cuBLAS for the stand-in GPU, defined against NVIDIA's header. It checks each call as cuBLAS's
   manual says, computes on the host, and prints the arguments on standard error. */
#include <cublas_v2.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "cublas.h"

/* Declared again as esharp has them, these are errors unless NVIDIA has the same. */
#define DECLARE(name, ...) cublasStatus_t name(__VA_ARGS__);
EACH_CUBLAS_FUNCTION(DECLARE)
#define COMPARE(name, value) _Static_assert(CUBLAS_##name == value, #name);
EACH_CUBLAS_CONSTANT(COMPARE)
_Static_assert(sizeof(cublasStatus_t) == sizeof(unsigned) && sizeof(cublasOperation_t) == sizeof(unsigned), "");

#define REQUIRE(test) ((test) ? (void)0 : (fprintf(stderr, "cuBLAS: not so: %s\n", #test), abort()))

struct cublasContext {
  CUcontext context;
  cudaStream_t stream;
};

static CUcontext current(void) {
  CUcontext context = NULL;
  REQUIRE(cuCtxGetCurrent(&context) == CUDA_SUCCESS && context);
  return context;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
  if (getenv("MOCK_CUBLAS_FAILS")) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = calloc(1, sizeof **handle);
  (*handle)->context = current();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  REQUIRE(handle->context == current());
  free(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

/* Packed, from the device. */
static void *fetched(const void *first, size_t size, int rows, int columns, int leading) {
  char *packed = malloc(size * rows * columns);
  REQUIRE(leading >= rows && (size_t)first % size == 0);
  for (size_t j = 0; j < columns; j++)
    REQUIRE(!cuMemcpyDtoH(packed + j * rows * size, (CUdeviceptr)first + j * leading * size, rows * size));
  return packed;
}

#define GEMM(letter, theirs, number)                                                                 \
  cublasStatus_t cublas##letter##gemm_v2(cublasHandle_t handle, cublasOperation_t ta, cublasOperation_t tb, \
                                         int m, int n, int k, const theirs *alpha, const theirs *a,  \
                                         int lda, const theirs *b, int ldb, const theirs *beta,      \
                                         theirs *c, int ldc) {                                       \
    REQUIRE(handle->context == current() && cuStreamSynchronize(handle->stream) == CUDA_SUCCESS);    \
    REQUIRE(*(const number *)alpha == 1 && *(const number *)beta == 0 && ldc >= m);                  \
    REQUIRE(ta != CUBLAS_OP_C && tb != CUBLAS_OP_C);                                                 \
    fprintf(stderr, #letter " %c%c %d %d %d %d %d %d\n", "NT"[ta], "NT"[tb], m, n, k, lda, ldb, ldc); \
    number *x = fetched(a, sizeof *x, ta ? k : m, ta ? m : k, lda);                                  \
    number *y = fetched(b, sizeof *y, tb ? n : k, tb ? k : n, ldb);                                  \
    for (size_t j = 0; j < n; j++) {                                                                 \
      number column[m];                                                                              \
      for (int i = 0; i < m; i++) {                                                                  \
        column[i] = 0;                                                                               \
        for (int l = 0; l < k; l++) column[i] += x[ta ? l + i * k : i + l * m] * y[tb ? j + l * n : l + j * k]; \
      }                                                                                              \
      REQUIRE(!cuMemcpyHtoD((CUdeviceptr)(c + j * ldc), column, sizeof column));                     \
    }                                                                                                \
    REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS); /* or another stream may overtake those copies */   \
    free(x), free(y);                                                                                \
    return CUBLAS_STATUS_SUCCESS;                                                                    \
  }

GEMM(S, float, float)
GEMM(D, double, double)
GEMM(C, cuComplex, float _Complex)
GEMM(Z, cuDoubleComplex, double _Complex)
