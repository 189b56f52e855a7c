/* The intrinsics that C lacks, with gfortran's results. CPU and GPU kernels both read this file,
   after they define ES_FUNCTION. */
#ifndef ESHARP_NUMBERS_H
#define ESHARP_NUMBERS_H

typedef struct {
  float re, im;
} es_complex_float;

typedef struct {
  double re, im;
} es_complex_double;

ES_FUNCTION int64_t es_integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  uint64_t power = 1;
  for (uint64_t square = base; exponent; exponent >>= 1, square *= square)
    if (exponent & 1) power *= square;
  return power;
}

/* Of a DO loop. The distance between its bounds may not fit in their kind. */
ES_FUNCTION uint64_t es_trips(int64_t first, int64_t last, int64_t step) {
  if (step > 0 ? last < first : last > first) return 0;
  uint64_t distance = (uint64_t)last - (uint64_t)first;
  return (step > 0 ? distance / (uint64_t)step : (0 - distance) / (0 - (uint64_t)step)) + 1;
}

/* ---- The bits of an integer that is `width` bits wide ---- */

ES_FUNCTION uint64_t es_maskr(int width, int count) {
  (void)width;
  return count ? ~UINT64_C(0) >> (64 - count) : 0;
}

ES_FUNCTION uint64_t es_maskl(int width, int count) { return ~es_maskr(width, width - count); }

ES_FUNCTION int es_popcnt(int width, uint64_t i) {
  return __builtin_popcountll(i & es_maskr(width, width));
}

ES_FUNCTION int es_poppar(int width, uint64_t i) { return es_popcnt(width, i) & 1; }
ES_FUNCTION int es_trailz(int width, uint64_t i) { return i ? __builtin_ctzll(i) : width; }

ES_FUNCTION int es_leadz(int width, uint64_t i) {
  return i ? __builtin_clzll(i << (64 - width)) : width;
}

ES_FUNCTION uint64_t es_dshiftl(int width, uint64_t i, uint64_t j, int shift) {
  if (shift == 0 || shift == width) return shift ? j : i;
  return i << shift | (j & es_maskr(width, width)) >> (width - shift);
}

ES_FUNCTION uint64_t es_dshiftr(int width, uint64_t i, uint64_t j, int shift) {
  return es_dshiftl(width, i, j, width - shift);
}

ES_FUNCTION uint64_t es_ishftc(int width, uint64_t i, int shift, int size) {
  uint64_t field = es_maskr(width, size);
  return (i & ~field) | (es_dshiftl(size, i, i, shift < 0 ? shift + size : shift) & field);
}

/* ---- The model of a real ---- */

#define ES_REAL_MODEL(type, f, DIGITS, LEAST_EXPONENT, TINY)                                \
  ES_FUNCTION int es_exponent_##type(type x) {                                              \
    int exponent;                                                                           \
    frexp##f(x, &exponent);                                                                 \
    return isfinite(x) ? exponent : INT32_MAX;                                              \
  }                                                                                         \
  ES_FUNCTION type es_fraction_##type(type x) {                                             \
    int exponent;                                                                           \
    return isfinite(x) ? frexp##f(x, &exponent) : NAN;                                      \
  }                                                                                         \
  ES_FUNCTION type es_scale_##type(type x, int i) { return scalbn##f(x, i); }               \
  ES_FUNCTION type es_set_exponent_##type(type x, int i) {                                  \
    return scalbn##f(es_fraction_##type(x), i);                                             \
  }                                                                                         \
  ES_FUNCTION type es_rrspacing_##type(type x) {                                            \
    return es_set_exponent_##type(fabs##f(x), DIGITS);                                      \
  }                                                                                         \
  ES_FUNCTION type es_spacing_##type(type x) {                                              \
    if (x == 0 || !isfinite(x)) return x == 0 ? TINY : NAN;                                 \
    int exponent = es_exponent_##type(x) - DIGITS;                                          \
    return scalbn##f((type)1, exponent < LEAST_EXPONENT ? LEAST_EXPONENT - 1 : exponent);   \
  }                                                                                         \
  ES_FUNCTION type es_nearest_##type(type x, ES_WIDEST_REAL direction) {                            \
    return nextafter##f(x, (type)(signbit(direction) ? -INFINITY : INFINITY));              \
  }
#ifdef ES_NO_DOUBLES
#define ES_WIDEST_REAL float
#else
#define ES_WIDEST_REAL double
ES_REAL_MODEL(double, , DBL_MANT_DIG, DBL_MIN_EXP, DBL_MIN)
#endif
ES_REAL_MODEL(float, f, FLT_MANT_DIG, FLT_MIN_EXP, FLT_MIN)
#undef ES_REAL_MODEL

#endif
