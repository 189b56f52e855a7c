/* Matrix products by cuBLAS, which is loaded at the first of them if the machine has it. */
#include "cublas.h"

#include <dlfcn.h>

#include "gemm.h"

#define DEFINE(name, value) ES_##name = value,
enum { EACH_CUBLAS_CONSTANT(DEFINE) };

#define DECLARE(name, ...) cublasStatus_t (*name)(__VA_ARGS__);
static struct {
  EACH_CUBLAS_FUNCTION(DECLARE)
} cublas;

static bool load(const char *file) {
  void *library = dlopen(file, RTLD_NOW | RTLD_NODELETE);
#define LOAD(name, ...) &&(*(void **)&cublas.name = dlsym(library, #name))
  return library EACH_CUBLAS_FUNCTION(LOAD);
}

/* cuBLAS 13 does not start under an older driver, and then 12 may. */
static cublasHandle_t new_handle(void) {
  static const char *const files[] = {"libcublas.so.13", "libcublas.so.12"};
  static size_t tried;
  static bool works;
  cublasHandle_t handle;
  if (works) return cublas.cublasCreate_v2(&handle) == ES_STATUS_SUCCESS ? handle : NULL;
  while (!works && tried < sizeof files / sizeof *files)
    works = load(files[tried++]) && cublas.cublasCreate_v2(&handle) == ES_STATUS_SUCCESS;
  return works ? handle : NULL;
}

static void *address_of(es_gemm_matrix of) { return (char *)of.memory.buffer + of.memory.offset; }
static cublasOperation_t operation_on(es_gemm_matrix of) { return of.is_transposed ? ES_OP_T : ES_OP_N; }

bool es_cublas_multiply(void **handle, void *stream, const es_gemm *g) {
  if (!*handle && !(*handle = new_handle())) return false;
  if (cublas.cublasSetStream_v2(*handle, stream) != ES_STATUS_SUCCESS) return false;
  /* With a beta of 0, it does not read the result. Each pair serves as a real and as a complex. */
  _Alignas(16) static const float floats[2][2] = {{1, 0}, {0, 0}};
  _Alignas(16) static const double doubles[2][2] = {{1, 0}, {0, 0}};
#define GEMM(letter, factors)                                                                       \
  cublas.cublas##letter##gemm_v2(*handle, operation_on(g->a), operation_on(g->b), g->m, g->n, g->k, \
                                 (const void *)factors[0], address_of(g->a), g->a.leading,          \
                                 address_of(g->b), g->b.leading, (const void *)factors[1],          \
                                 address_of(g->c), g->c.leading)
  const cublasStatus_t status = g->routine == ES_SGEMM   ? GEMM(S, floats)
                                : g->routine == ES_DGEMM ? GEMM(D, doubles)
                                : g->routine == ES_CGEMM ? GEMM(C, floats)
                                                         : GEMM(Z, doubles);
  /* After a failure, our own kernel stores the whole result, or finds that the GPU has failed. */
  return status == ES_STATUS_SUCCESS;
}

void es_cublas_close(void *handle) {
  if (handle && cublas.cublasDestroy_v2) cublas.cublasDestroy_v2(handle);
}
