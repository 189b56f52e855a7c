/* Floating-point operations, in the host's current rounding mode. The approximate ones are more
   accurate here than on a GPU. */
#include <float.h>
#include <math.h>

#include "operations.h"

static inline float f32(u64 bits) { return (union { u32 bits; float value; }){bits}.value; }
static inline double f64(u64 bits) { return (union { u64 bits; double value; }){bits}.value; }
static inline u64 of_f64(double value) { return (union { double value; u64 bits; }){value}.bits; }

/* Single precision has only one NaN as a result. */
static inline u64 of_f32(float value) {
  return value != value ? 0x7FFFFFFF : (union { float value; u32 bits; }){value}.bits;
}

#define RELATION(x, y) ((x) < (y) ? LESS : (x) == (y) ? EQUAL : (x) > (y) ? GREATER : UNORDERED)
#define CLASS(x, tiny)                                                                             \
  (isnan(x) ? IS_NAN : isinf(x) ? IS_INFINITE : (x) == 0 ? IS_ZERO                                 \
   : fabs(x) < (tiny) ? IS_SUBNORMAL : IS_NORMAL)

/* A NaN loses, unless the mode is .NaN; -0 is less than +0. */
static inline double lesser(double x, double y, bool nan_wins) {
  if (isnan(x) || isnan(y)) return nan_wins ? x + y : isnan(x) ? y : x;
  return x < y || (x == y && signbit(x)) ? x : y;
}

/* The value is whole already. It saturates at the ends of the type. */
static inline u64 integer_of(double value, u64 mask, u64 sign, u64 for_nan) {
  if (isnan(value)) return widen(for_nan, mask, sign);
  if (value <= -(double)sign) return -sign;
  if (value >= (double)(mask - sign)) return mask - sign;
  return value < 0 ? (u64)(i64)value : (u64)value;
}

/* F is f32 or f64, and `f` the suffix of its functions in math.h. */
#define FOR_PRECISION(F, f, SIGN, TINY)                                                            \
  OPERATION(add_##F, of_##F(F(a) + F(b)))                                                          \
  OPERATION(subtract_##F, of_##F(F(a) - F(b)))                                                     \
  OPERATION(multiply_##F, of_##F(F(a) * F(b)))                                                     \
  OPERATION(divide_##F, of_##F(F(a) / F(b)))                                                       \
  OPERATION(fuse_##F, of_##F(fma##f(F(a), F(b), F(c))))                                            \
  OPERATION(negate_##F, a ^ SIGN)                                                                  \
  OPERATION(absolute_##F, a & ~SIGN)                                                               \
  OPERATION(minimum_##F, of_##F(lesser(F(a), F(b), mode)))                                         \
  OPERATION(maximum_##F, of_##F(-lesser(-F(a), -F(b), mode)))                                      \
  OPERATION(copy_sign_##F, (a & SIGN) | (b & ~SIGN))                                               \
  OPERATION(square_root_##F, of_##F(sqrt##f(F(a))))                                                \
  OPERATION(reciprocal_##F, of_##F(1 / F(a)))                                                      \
  OPERATION(reciprocal_root_##F, of_##F(1 / sqrt(F(a))))                                           \
  OPERATION(compare_##F, (mode & RELATION(F(a), F(b))) != 0)                                       \
  OPERATION(classify_##F, (mode & CLASS(F(a), TINY)) != 0)                                         \
  OPERATION(saturate_##F, of_##F(F(a) > 1 ? 1 : F(a) > 0 ? F(a) : 0))                              \
  OPERATION(round_##F, of_##F(nearbyint##f(F(a))))                                                 \
  OPERATION(from_signed_##F, of_##F((i64)a))                                                       \
  OPERATION(from_unsigned_##F, of_##F(a))                                                          \
  OPERATION(flush_##F, fabs##f(F(a)) < TINY ? a & SIGN : a)

FOR_PRECISION(f32, f, (1ull << 31), FLT_MIN)
FOR_PRECISION(f64, , (1ull << 63), DBL_MIN)

OPERATION(to_integer_f32, integer_of(f32(a), mask, sign, bits == 64 ? 1ull << 63 : 0))
OPERATION(to_integer_f64, integer_of(f64(a), mask, sign, 1ull << (bits - 1)))
OPERATION(widen_f32, of_f64(f32(a)))
OPERATION(narrow_f64, of_f32(f64(a)))

/* div.approx multiplies by a reciprocal, which is zero for the largest divisors. */
OPERATION(divide_roughly_f32,
          of_f32(fabsf(f32(b)) > 0x1p126f ? f32(a) * copysignf(0, f32(b)) : f32(a) / f32(b)))
OPERATION(exp2_f32, of_f32(exp2f(f32(a))))
OPERATION(log2_f32, of_f32(log2f(f32(a))))
OPERATION(sin_f32, of_f32(sinf(f32(a))))
OPERATION(cos_f32, of_f32(cosf(f32(a))))
OPERATION(tanh_f32, of_f32(tanh(f32(a))))
