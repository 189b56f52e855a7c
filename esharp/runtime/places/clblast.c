/* Matrix products by CLBlast, which is loaded at the first of them if the machine has it. */
#include <dlfcn.h>

#include "gemm.h"

enum { BY_COLUMNS = 102, AS_IT_IS = 111, TRANSPOSED = 112 };

/* These go by value, so they must be passed as OpenCL's own cl_float2 and cl_double2 are. */
typedef union {
  _Alignas(8) float parts[2];
#ifdef __x86_64__
  float __attribute__((vector_size(8))) both;
#endif
} float_pair;
typedef union {
  _Alignas(16) double parts[2];
#ifdef __x86_64__
  double __attribute__((vector_size(16))) both;
#endif
} double_pair;

#define GEMM_OF(factor)                                                                          \
  int (*)(int, int, int, size_t, size_t, size_t, factor, uint64_t, size_t, size_t, uint64_t, size_t, \
          size_t, factor, uint64_t, size_t, size_t, void **, void **)

static void *routine_for(const es_gemm *gemm) {
  static const char *const names[ES_GEMMS] = {"CLBlastSgemm", "CLBlastDgemm", "CLBlastCgemm", "CLBlastZgemm"};
  static bool has_tried;
  static void *library;
  if (!has_tried) library = dlopen("libclblast.so.1", RTLD_NOW | RTLD_NODELETE);
  has_tried = true;
  return library ? dlsym(library, names[gemm->routine]) : NULL;
}

int es_clblast_multiply(void *queue, const es_gemm *g, void **event) {
  void *routine = routine_for(g);
  if (!routine) return ES_NO_CLBLAST;
#define ORDER(of) (of.is_transposed ? TRANSPOSED : AS_IT_IS)
#define MATRIX(of, factor) of.memory.buffer, of.memory.offset / sizeof(factor), of.leading
#define GEMM(factor, one, zero)                                                                    \
  ((GEMM_OF(factor))routine)(BY_COLUMNS, ORDER(g->a), ORDER(g->b), g->m, g->n, g->k, one,          \
                             MATRIX(g->a, factor), MATRIX(g->b, factor), zero, MATRIX(g->c, factor), \
                             &queue, event)
  switch (g->routine) {
  case ES_SGEMM: return GEMM(float, 1, 0);
  case ES_DGEMM: return GEMM(double, 1, 0);
  case ES_CGEMM: return GEMM(float_pair, (float_pair){{1}}, (float_pair){{0}});
  default: return GEMM(double_pair, (double_pair){{1}}, (double_pair){{0}});
  }
}
