/* The operations that work on each lane by itself. */
#ifndef OPERATIONS_H
#define OPERATIONS_H

#include "program.h"

/* The mode of a comparison is the set of relations that make it true. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
/* The mode of classify is a set of these. */
enum { IS_ZERO = 1, IS_SUBNORMAL = 2, IS_NORMAL = 4, IS_INFINITE = 8, IS_NAN = 16 };

/* Defines an operation by its result for one lane, from the bits a, b, c and d of the inputs. */
#define OPERATION(name, result)                                                                    \
  void name(u64 *out, const u64 *as, const u64 *bs, const u64 *cs, const u64 *ds,                  \
            const Instruction *self) {                                                             \
    __attribute__((unused)) const u64 mask = self->mask, sign = self->sign, bits = self->bits,     \
                                      mode = self->mode;                                           \
    _Pragma("GCC ivdep") _Pragma("GCC unroll 1") EACH_LANE(lane) {                                 \
      __attribute__((unused)) const u64 a = as[lane], b = bs[lane], c = cs[lane], d = ds[lane];    \
      out[lane] = (result);                                                                        \
    }                                                                                              \
  }

/* ---- integers.c ---- */

Lanewise copy, extend, choose, compare_integers, bit_and, bit_or, bit_xor, bit_not, logical_not,
    look_up_bits, shift_left, shift_right, funnel_left, funnel_right, insert_part, extract_part,
    add, subtract, negate, absolute, minimum, maximum, multiply_low, multiply_high, multiply_wide,
    multiply_add, divide, modulo, absolute_difference, dot_product,
    add_with_carry, carry_of_sum,
    subtract_with_borrow, borrow_of_difference, count_ones, count_leading_zeros, reverse_bits,
    find_top_bit, extract_field, insert_field, permute_bytes, clamp_signed, clamp_unsigned;

/* The mode of dot_product. */
enum { DOT_SIGNED_A = 1, DOT_SIGNED_B = 2, DOT_OF_TWO = 4, DOT_OF_HIGH_BYTES = 8 };

/* ---- floats.c ---- */

#define BOTH(name) name##_f32, name##_f64
Lanewise BOTH(add), BOTH(subtract), BOTH(multiply), BOTH(divide), BOTH(fuse), BOTH(negate),
    BOTH(absolute), BOTH(minimum), BOTH(maximum), BOTH(copy_sign), BOTH(square_root),
    BOTH(reciprocal), BOTH(reciprocal_root), BOTH(compare), BOTH(classify), BOTH(saturate),
    BOTH(round), BOTH(from_signed), BOTH(from_unsigned), BOTH(flush), BOTH(to_integer),
    divide_roughly_f32, exp2_f32, log2_f32, sin_f32, cos_f32, tanh_f32, widen_f32, narrow_f64;

#endif
