/* Template: T's exp and log, to about one unit in the last place.

   These two are what kernels call most. A call of libmvec spills every vector register, and its
   versions for doubles gather from tables. `library` takes the lanes that are out of the usual
   range. If it is the function's stand-in, as in a directed rounding mode, it takes all of them. */

#if REAL && defined ES_X86 && defined __FMA__

#define FMA(a, b, c) OUT(X86(fmadd)(IN(a), IN(b), IN(c)))
#define EVERY(x) OF_T(splat)(x)
#define NATURALS JOIN(u, BITS, x, N)
#if BITS == 32
#define FRACTION_BITS 23
#define ROUNDING_BIAS 0x1.8p23f
#else
#define FRACTION_BITS 52
#define ROUNDING_BIAS 0x1.8p52
#endif
#define LN2_HIGH 0x1.62e4p-1 /* so short that a multiple of it is exact */
#define LN2_LOW 1.4286068203094172321e-6

/* The sum of c[k] * x**k for an even number of terms, as two chains that run side by side. */
ES_INLINE T OF_T(es_series)(T x, const double *c, int terms) {
  T square = x * x, even = EVERY(c[terms - 2]), odd = EVERY(c[terms - 1]);
#define TERM(pair)                                                \
  if (terms - 2 * pair > 2) {                                     \
    even = FMA(even, square, EVERY(c[terms - 2 * pair - 4]));     \
    odd = FMA(odd, square, EVERY(c[terms - 2 * pair - 3]));       \
  }
  EACH_OF_4(TERM) TERM(4)
#undef TERM
  return FMA(odd, x, even);
}

/* exp(x) = 2**n * exp(r), where r = x - n * log(2) is small. */
ES_INLINE T OF_T(es_usual_exp)(T x) {
  static const double c[] = {1. / 2,      1. / 6,       1. / 24,       1. / 120,
                             1. / 720,    1. / 5040,    1. / 40320,    1. / 362880,
                             1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
  T biased = FMA(x, EVERY(1.4426950408889634), EVERY(ROUNDING_BIAS)), n = biased - ROUNDING_BIAS;
  T r = FMA(n, EVERY(-LN2_LOW), FMA(n, EVERY(-LN2_HIGH), x));
  T reduced = FMA(r * r, OF_T(es_series)(r, c, BITS == 32 ? 6 : 12), r) + 1;
  return (T)((NATURALS)reduced + ((NATURALS)biased << FRACTION_BITS));
}

/* log(x) = n * log(2) + log(1 + f), and log(1 + f) = 2 * atanh(s), where s = f / (2 + f).
   Its first term, 2 * s, is f - s * f, so that the rounding of s costs little. */
ES_INLINE T OF_T(es_usual_log)(T x) {
  static const double c[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                             2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
  NATURALS one = (NATURALS)EVERY(1), bias = (NATURALS)EVERY(ROUNDING_BIAS);
  NATURALS exponent = ((NATURALS)x + (one - (NATURALS)EVERY(0.7071067811865476))) >> FRACTION_BITS;
  T n = (T)(bias + exponent) - (T)(bias + (one >> FRACTION_BITS));
  T f = (T)((NATURALS)x - (exponent << FRACTION_BITS) + one) - 1, s = f / (f + 2), z = s * s;
  T rest = FMA(z, OF_T(es_series)(z, c, BITS == 32 ? 4 : 10), -f);
  return FMA(n, EVERY(LN2_HIGH), FMA(s, rest, n * EVERY(LN2_LOW)) + f);
}

/* Sizes are compared as integers, which raises nothing. */
ES_INLINE MASK OF_T(es_is_usual_for_exp)(T x, bool rounds_to_nearest) {
  T limit = EVERY(rounds_to_nearest ? BITS == 32 ? 86 : 707 : 0);
  return OF(INTEGERS, lt)((INTEGERS)OF_T(abs)(x), (INTEGERS)limit);
}

ES_INLINE MASK OF_T(es_is_usual_for_log)(T x, bool rounds_to_nearest) {
  T least = EVERY(BITS == 32 ? FLT_MIN : DBL_MIN), limit = EVERY(rounds_to_nearest ? INFINITY : 0);
  return OF(INTEGERS, ge)((INTEGERS)x, (INTEGERS)least) &
         OF(INTEGERS, lt)((INTEGERS)x, (INTEGERS)limit);
}

/* A lane's result does not depend on what the others hold. */
#define WITH_LIBRARY(name)                                                                      \
  ES_OUT_OF_LINE T OF_T(es_unusual_##name)(T x, MASK usual, T library(T)) { \
    T own = OF_T(es_usual_##name)(OF_T(select)(usual, x, EVERY(1)));                            \
    return OF_T(select)(usual, own, library(x));                                                \
  }                                                                                             \
  ES_INLINE T OF_T(inline_##name)(T x, T library(T), T stand_in(T)) {                          \
    MASK usual = OF_T(es_is_usual_for_##name)(x, library != stand_in);                         \
    if (ES_LIKELY(OF_MASK(all)(usual))) return OF_T(es_usual_##name)(x);                        \
    return OF_T(es_unusual_##name)(x, usual, library);                                          \
  }
WITH_LIBRARY(exp)
WITH_LIBRARY(log)

#undef WITH_LIBRARY
#undef FMA
#undef EVERY
#undef NATURALS
#undef FRACTION_BITS
#undef ROUNDING_BIAS
#undef LN2_HIGH
#undef LN2_LOW

#elif REAL && defined ES_X86

ES_INLINE T OF_T(inline_exp)(T x, T library(T), T stand_in(T) __attribute__((unused))) {
  return library(x);
}
ES_INLINE T OF_T(inline_log)(T x, T library(T), T stand_in(T) __attribute__((unused))) {
  return library(x);
}

#endif
