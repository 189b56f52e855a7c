/* Scalar helpers for generated kernels: the intrinsics that C lacks, with gfortran's results. */
#ifndef ESHARP_SCALARS_H
#define ESHARP_SCALARS_H

#include <float.h>
#include <math.h>

#include "esharp.h"

typedef struct {
  float re, im;
} es_complex_float;

typedef struct {
  double re, im;
} es_complex_double;

#define ES_COMPLEX(type, re, im) __builtin_complex((type)(re), (type)(im))
#define ES_BITS(to, from, value) (((union { from source; to result; }){value}).result)
#define ES_AT(type, base, bytes) (*(type *)((uintptr_t)(base) + (bytes)))

static inline bool es_in_period(uint64_t first, uint64_t last, uint64_t period) {
  return first < period && last < period;
}

/* Rounds a value here, so that gcc cannot fuse it into the next operation. */
#if defined __x86_64__
#define ES_FLOAT_REGISTER "+v"
#define ES_VECTOR_MATH __attribute__((const))
#elif defined __aarch64__
#define ES_FLOAT_REGISTER "+w"
#define ES_VECTOR_MATH __attribute__((const, aarch64_vector_pcs))
#else
#define ES_FLOAT_REGISTER "+m"
#endif
#define ES_ROUNDED(value) \
  ({ __auto_type es_value = (value); __asm__("" : ES_FLOAT_REGISTER(es_value)); es_value; })

/* An array of an element's own that is too large for the stack. */
static inline void es_release_at(void *pointer) { es_release(*(void **)pointer); }
#define ES_ON_THE_HEAP __attribute__((cleanup(es_release_at)))

/* ---- Powers ---- */

static inline int64_t es_integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  uint64_t power = 1;
  for (uint64_t square = base; exponent; exponent >>= 1, square *= square)
    if (exponent & 1) power *= square;
  return power;
}

float _gfortran_pow_r4_i8(float, int64_t);
double _gfortran_pow_r8_i8(double, int64_t);
_Complex float _gfortran_pow_c4_i4(_Complex float, int32_t);
_Complex float _gfortran_pow_c4_i8(_Complex float, int64_t);
_Complex double _gfortran_pow_c8_i4(_Complex double, int32_t);
_Complex double _gfortran_pow_c8_i8(_Complex double, int64_t);

/* ---- The bits of an integer that is `width` bits wide ---- */

static inline uint64_t es_maskr(int width, int count) {
  (void)width;
  return count ? ~UINT64_C(0) >> (64 - count) : 0;
}

static inline uint64_t es_maskl(int width, int count) { return ~es_maskr(width, width - count); }

static inline int es_popcnt(int width, uint64_t i) {
  return __builtin_popcountll(i & es_maskr(width, width));
}

static inline int es_poppar(int width, uint64_t i) { return es_popcnt(width, i) & 1; }
static inline int es_trailz(int width, uint64_t i) { return i ? __builtin_ctzll(i) : width; }

static inline int es_leadz(int width, uint64_t i) {
  return i ? __builtin_clzll(i << (64 - width)) : width;
}

static inline uint64_t es_dshiftl(int width, uint64_t i, uint64_t j, int shift) {
  if (shift == 0 || shift == width) return shift ? j : i;
  return i << shift | (j & es_maskr(width, width)) >> (width - shift);
}

static inline uint64_t es_dshiftr(int width, uint64_t i, uint64_t j, int shift) {
  return es_dshiftl(width, i, j, width - shift);
}

static inline uint64_t es_ishftc(int width, uint64_t i, int shift, int size) {
  uint64_t field = es_maskr(width, size);
  return (i & ~field) | (es_dshiftl(size, i, i, shift < 0 ? shift + size : shift) & field);
}

/* ---- The model of a real ---- */

#define ES_REAL_MODEL(type, f, kind, DIGITS, LEAST_EXPONENT, TINY)                              \
  type _gfortran_erfc_scaled_r##kind(type);                                                     \
  static inline type es_erfc_scaled_##type(type x) { return _gfortran_erfc_scaled_r##kind(x); } \
  static inline int es_exponent_##type(type x) {                                                \
    int exponent;                                                                               \
    frexp##f(x, &exponent);                                                                     \
    return isfinite(x) ? exponent : INT32_MAX;                                                  \
  }                                                                                             \
  static inline type es_fraction_##type(type x) {                                               \
    int exponent;                                                                               \
    return isfinite(x) ? frexp##f(x, &exponent) : NAN;                                          \
  }                                                                                             \
  static inline type es_scale_##type(type x, int i) { return scalbn##f(x, i); }                 \
  static inline type es_set_exponent_##type(type x, int i) {                                    \
    return scalbn##f(es_fraction_##type(x), i);                                                 \
  }                                                                                             \
  static inline type es_rrspacing_##type(type x) {                                              \
    return es_set_exponent_##type(fabs##f(x), DIGITS);                                          \
  }                                                                                             \
  static inline type es_spacing_##type(type x) {                                                \
    if (x == 0 || !isfinite(x)) return x == 0 ? TINY : NAN;                                     \
    int exponent = es_exponent_##type(x) - DIGITS;                                              \
    return scalbn##f(1, exponent < LEAST_EXPONENT - 1 ? LEAST_EXPONENT - 1 : exponent);         \
  }                                                                                             \
  static inline type es_nearest_##type(type x, double direction) {                              \
    return nextafter##f(x, signbit(direction) ? -INFINITY : INFINITY);                          \
  }
ES_REAL_MODEL(float, f, 4, FLT_MANT_DIG, FLT_MIN_EXP, FLT_MIN)
ES_REAL_MODEL(double, , 8, DBL_MANT_DIG, DBL_MIN_EXP, DBL_MIN)
#undef ES_REAL_MODEL

#endif
