/* Fortran's arithmetic for a device's kernels. This is both CUDA C++ and OpenCL C. */

#define ES_PASTED(first, second) first##second
#define ES_JOINED(first, second) ES_PASTED(first, second)

/* Integers wrap round, as they do on the CPU. */
#define ES_WRAPPING(bits, type)                                                       \
  ES_FUNCTION type es_plus##bits(type a, u##type b) { return (u##type)a + b; }  \
  ES_FUNCTION type es_minus##bits(type a, u##type b) { return (u##type)a - b; } \
  ES_FUNCTION type es_times##bits(type a, u##type b) { return (u##type)a * b; }
ES_WRAPPING(32, int32_t)
ES_WRAPPING(64, int64_t)
#undef ES_WRAPPING

#include "esharp_numbers.h"

#define ES_REAL float
#include "esharp_reals.h"

#ifndef ES_NO_DOUBLES
#define es_divide_double(x, y) ((x) / (y))
#define ES_REAL double
#include "esharp_reals.h"
#endif
