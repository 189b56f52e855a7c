/* What we use of cuBLAS. A test compiles this after NVIDIA's header, where any difference is an error. */
#ifndef ESHARP_CUBLAS_H
#define ESHARP_CUBLAS_H

typedef struct cublasContext *cublasHandle_t;
typedef struct CUstream_st *cudaStream_t;

#ifndef CUBLAS_API_H_
typedef unsigned cublasStatus_t, cublasOperation_t;
typedef struct float2 cuComplex;
typedef struct double2 cuDoubleComplex;
#endif

#define EACH_CUBLAS_CONSTANT(C) C(STATUS_SUCCESS, 0) C(OP_N, 0) C(OP_T, 1)

#define GEMM_OF(element)                                                                       \
  cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const element *,        \
      const element *, int, const element *, int, const element *, element *, int

#define EACH_CUBLAS_FUNCTION(F)                         \
  F(cublasCreate_v2, cublasHandle_t *)                  \
  F(cublasDestroy_v2, cublasHandle_t)                   \
  F(cublasSetStream_v2, cublasHandle_t, cudaStream_t)   \
  F(cublasSgemm_v2, GEMM_OF(float))                     \
  F(cublasDgemm_v2, GEMM_OF(double))                    \
  F(cublasCgemm_v2, GEMM_OF(cuComplex))                 \
  F(cublasZgemm_v2, GEMM_OF(cuDoubleComplex))

#endif
