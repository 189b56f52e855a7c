/* What generated GPU kernels are written with. NVRTC has no standard headers, and nvcc has them. */
#ifndef ESHARP_KERNELS_CUH
#define ESHARP_KERNELS_CUH

#ifdef __CUDACC_RTC__
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;
#define UINT64_C(digits) digits##UL
#define INT8_MIN (-128)
#define INT16_MIN (-32768)
#define INT32_MAX 2147483647
#define INT32_MIN (-2147483647 - 1)
#define INT64_MIN (-9223372036854775807L - 1)
#define NAN __int_as_float(0x7fc00000)
#define INFINITY __int_as_float(0x7f800000)
#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define FLT_MANT_DIG 24
#define FLT_MIN_EXP (-125)
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define DBL_MANT_DIG 53
#define DBL_MIN_EXP (-1021)
#else
#include <float.h>
#include <math.h>
#include <stdint.h>
#endif

#define ES_FUNCTION static __device__ __forceinline__
/* Our largest block must fit. Unless it is told that one is enough, ptxas spills to fit more. */
#define ES_KERNEL extern "C" __global__ __launch_bounds__(ES_BLOCK, 1)

#include "esharp_context.h"

/* Becomes a pointer to whichever structure a kernel of the user's declares. */
struct es_structures {
  const void *first;
  template <class Own> __device__ operator Own *() const { return (Own *)first; }
};

/* ---- The grid. All is in 64 bits, since an array may have more than 2^31 elements ---- */

#include "esharp_turns.h"

ES_FUNCTION es_turns es_turns_along(const es_context &es, bool reduces, bool is_wide) {
  return es_turns_of(es.along, reduces, blockIdx.x, gridDim.x, is_wide ? 0 : threadIdx.x,
                     is_wide ? 1 : blockDim.x);
}

ES_FUNCTION es_turns es_turns_across(const es_context &es, bool reduces) {
  return es_turns_of(es.across, reduces, blockIdx.y, gridDim.y, threadIdx.y, blockDim.y);
}

ES_FUNCTION int64_t es_block() { return (int64_t)blockIdx.y * gridDim.x + blockIdx.x; }
ES_FUNCTION int es_thread() { return threadIdx.y * blockDim.x + threadIdx.x; }
ES_FUNCTION int es_threads() { return blockDim.x * blockDim.y; }

/* One load in each thread does not keep the memory busy. So where threads are fewer than elements,
   a warp takes ES_BATCH runs of 32, and has all their loads in flight at once.
   `load` reads an element's operands, and returns a function that does the rest. */
template <class Load> ES_FUNCTION void es_in_batches(es_turns turns, Load load) {
  static_assert(ES_BATCH == 4, "the batch below is written out");
  const int64_t first = turns.first - turns.origin, length = turns.end - turns.origin;
  const int64_t step = turns.step, one = turns.origin + 1;
  const bool batches = blockDim.x >= ES_WARP && step < length;
  const int64_t batched = batches ? length & -(ES_BATCH * ES_WARP) : 0;
#pragma unroll 1
  for (int64_t i = (first & -ES_WARP) * ES_BATCH + (first & (ES_WARP - 1)); i < batched;
       i += step * ES_BATCH) {
    auto a = load(one + i), b = load(one + i + ES_WARP);
    auto c = load(one + i + 2 * ES_WARP), d = load(one + i + 3 * ES_WARP);
    a(), b(), c(), d();
  }
#pragma unroll 1
  for (int64_t i = batched + first; i < length; i += step) load(one + i)();
}

#define ES_PARTIALS es.partials
#define ES_SCRATCH es.scratch

/* ---- Reductions. Every thread of the block must make each of these calls ---- */

template <class To, class From> ES_FUNCTION To es_bits(From value) {
  union {
    uint64_t all;
    From source;
    To result;
  } both = {0};
  both.source = value;
  return both.result;
}
#define ES_BITS(to, from, value) es_bits<to, from>(value)

ES_FUNCTION uint64_t es_through_shared(uint64_t own, int from) {
  __shared__ uint64_t values[ES_BLOCK];
  values[es_thread()] = own;
  __syncthreads();
  const uint64_t other = values[from];
  __syncthreads();
  return other;
}

/* The value that the thread `distance` away has. The distance is a power of two. */
template <class T> ES_FUNCTION T es_partner(T own, int distance) {
  const uint64_t bits = es_bits<uint64_t>(own);
  return es_bits<T>(distance < ES_WARP ? __shfl_xor_sync(~0u, bits, distance)
                                       : es_through_shared(bits, es_thread() ^ distance));
}

#define ES_PARTNER(type, own, distance) es_partner<type>(own, distance)
#define ES_FROM_FIRST_THREAD(type, own) es_bits<type>(es_through_shared(es_bits<uint64_t>(own), 0))

/* ---- Memory, as gfortran lays it out ---- */

#define ES_DESCRIPTOR(rank)                   \
  struct {                                    \
    char *base;                               \
    int64_t offset, element_size, type, span; \
    struct {                                  \
      int64_t stride, lower, upper;           \
    } dim[rank];                              \
  }

ES_FUNCTION char *es_at(const void *base, int64_t bytes) { return (char *)base + bytes; }
ES_FUNCTION char *es_at(int, int64_t address) { return (char *)address; }
#define ES_AT(type, base, bytes) (*(type *)es_at(base, bytes))

/* A declared bound may be false. The runtime then has the CPU do the work. */
ES_FUNCTION void es_check(int *strayed, int64_t position, int64_t extent) {
  if (position >= 0 && position < extent) return;
  *(volatile int *)strayed = 1;
  asm volatile("exit;" ::: "memory");
}

/* Descriptors keep the host's addresses, so that a structure can go back as it is. */
ES_FUNCTION int64_t es_device_address(const es_context &es, uint64_t host) {
  if (es.mapping_count <= 1) return host + es.first_shift;
  const es_mapping *const mappings = (const es_mapping *)es.mappings;
  int64_t low = 0;
  for (int64_t high = es.mapping_count; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    if (mappings[middle].first <= host) low = middle;
    else high = middle;
  }
  return host + mappings[low].shift;
}

/* ---- Arithmetic ---- */

/* Out of range, the result is that of the host's instruction. */
#ifdef ES_HOST_SATURATES
template <class Real> ES_FUNCTION int32_t es_int32(Real x) { return x == x ? (int32_t)x : 0; }
template <class Real> ES_FUNCTION int64_t es_int64(Real x) { return x == x ? (int64_t)x : 0; }
template <class Real> ES_FUNCTION int32_t es_nint32(Real x) { return es_int32(::round(x)); }
#else
/* A GPU saturates, and x86 gives the least integer. */
template <class Real> ES_FUNCTION int32_t es_int32(Real x) {
  return x < (Real)2147483648.0 ? (int32_t)x : INT32_MIN;
}
template <class Real> ES_FUNCTION int64_t es_int64(Real x) {
  return x < (Real)9223372036854775808.0 ? (int64_t)x : INT64_MIN;
}
template <class Real> ES_FUNCTION int32_t es_nint32(Real x) { return es_int64(::round(x)); }
#endif

/* Keeps a product from being fused with a sum. ptxas drops any operation that it knows to change
   nothing, but it cannot know this variable, which the host could set. */
__constant__ int es_zero = 0;

ES_FUNCTION float es_rounded_float(float x) { return __int_as_float(__float_as_int(x) ^ es_zero); }

ES_FUNCTION double es_rounded_double(double x) {
  return __hiloint2double(__double2hiint(x), __double2loint(x) ^ es_zero);
}

/* A GPU negates by arithmetic, which drops the sign of a NaN. These change the sign bit alone. */
ES_FUNCTION float es_negative_float(float x) {
  return __int_as_float(__float_as_int(x) ^ (INT32_MIN | es_zero));
}

ES_FUNCTION float es_absolute_float(float x) {
  return __int_as_float(__float_as_int(x) & (INT32_MAX ^ es_zero));
}

ES_FUNCTION double es_negative_double(double x) {
  return __hiloint2double(__double2hiint(x) ^ (INT32_MIN | es_zero), __double2loint(x));
}

ES_FUNCTION double es_absolute_double(double x) {
  return __hiloint2double(__double2hiint(x) & (INT32_MAX ^ es_zero), __double2loint(x));
}

#define es_divide_float(x, y) ((x) / (y))
#define es_sqrt_float(x) ::sqrtf(x)

ES_FUNCTION float es_erfc_scaled_float(float x) { return erfcxf(x); }
ES_FUNCTION double es_erfc_scaled_double(double x) { return erfcx(x); }

#define __builtin_popcountll(i) __popcll(i)
#define __builtin_clzll(i) __clzll(i)
#define __builtin_ctzll(i) (__ffsll(i) - 1)

#include "esharp_arithmetic.h"

#undef __builtin_popcountll
#undef __builtin_clzll
#undef __builtin_ctzll

/* ---- c = matmul(a, b) ---- */

#define ES_ZERO(type) type()
#define ES_PRODUCT_KERNEL(type)                                                                  \
  ES_KERNEL void esharp_product_##type(const es_context, char *c, es_matrix of_c, const char *a, \
                                       es_matrix of_a, const char *b, es_matrix of_b) {          \
    ES_MULTIPLY(type, __shared__, __syncthreads(), threadIdx.x, blockIdx.x, blockIdx.y,          \
                gridDim.y)                                                                       \
  }

#include "esharp_product.h"

#endif
