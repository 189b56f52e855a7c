/* The functions of libm that gfortran calls for ANINT and NINT on x86-64, where no instruction
   rounds halves away from zero. An object that calls one carries these, under private names.

   A call of glibc's goes through a table, and its `round` branches on whether a number is below a
   half, which a processor cannot predict. These work on the bits, so they give the same results in
   every rounding mode and on any CPU, and raise no exception that glibc's do not. */
#include <stdint.h>
#include <string.h>

#define LIKELY(condition) __builtin_expect(condition, 1)
/* The functions are so short that a second line to fetch costs them a sixth of their time. */
#define AT_A_CACHE_LINE __attribute__((aligned(64)))

#define ROUNDING(real, suffix, Bits, FRACTION_BITS, BIAS)                                          \
  /* The bits of a half, of 1, and of the size from which all numbers are whole. */                \
  static const Bits half##suffix = (Bits)(BIAS - 1) << FRACTION_BITS;                              \
  static const Bits one##suffix = (Bits)BIAS << FRACTION_BITS;                                     \
  static const Bits whole##suffix = (Bits)(BIAS + FRACTION_BITS) << FRACTION_BITS;                 \
                                                                                                   \
  AT_A_CACHE_LINE real round##suffix(real x) {                                                     \
    Bits bits;                                                                                     \
    memcpy(&bits, &x, sizeof x);                                                                   \
    const Bits size = bits << 1 >> 1;                                                              \
    if (LIKELY(size < one##suffix)) {                                                              \
      bits = (bits ^ size) | (one##suffix & -(Bits)(size >= half##suffix));                        \
    } else if (LIKELY(size < whole##suffix)) {                                                     \
      /* A half is added, and may carry into the exponent. */                                      \
      const Bits fraction = (((Bits)1 << FRACTION_BITS) - 1) >> ((size >> FRACTION_BITS) - BIAS);  \
      bits = (bits + fraction / 2 + 1) & ~fraction;                                                \
    } else {                                                                                       \
      return x != x ? x + x : x; /* the sum makes a NaN quiet */                                   \
    }                                                                                              \
    memcpy(&x, &bits, sizeof x);                                                                   \
    return x;                                                                                      \
  }                                                                                                \
                                                                                                   \
  AT_A_CACHE_LINE long lround##suffix(real x) {                                                    \
    Bits bits;                                                                                     \
    memcpy(&bits, &x, sizeof x);                                                                   \
    const Bits size = bits << 1 >> 1, unit = (Bits)1 << FRACTION_BITS;                             \
    const long sign = -(long)(bits >> (8 * sizeof x - 1)) | 1;                                     \
    if (size < one##suffix) return sign & -(long)(size >= half##suffix);                           \
    if (!LIKELY(size < whole##suffix)) return (long)x;                                             \
    const Bits halves = (unit | (size & (unit - 1))) >> (BIAS + FRACTION_BITS - 1 - size / unit);  \
    return sign * (long)((halves + 1) / 2);                                                        \
  }                                                                                                \
                                                                                                   \
  long long llround##suffix(real x) { return lround##suffix(x); }

ROUNDING(float, f, uint32_t, 23, 127)
ROUNDING(double, , uint64_t, 52, 1023)
