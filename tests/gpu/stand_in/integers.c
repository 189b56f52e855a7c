/* Integer and bit operations. Each serves every width, through its type's mask and sign bit. */
#include "operations.h"

#define WIDE(value) widen(value, mask, sign)
#define RANK(value) (((value) & mask) ^ sign) /* orders signed values as unsigned ones */

static inline u64 least(u64 a, u64 b) { return a < b ? a : b; }
static inline u64 low_bits(u64 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

OPERATION(copy, a)
OPERATION(extend, WIDE(a))
OPERATION(choose, c & 1 ? a : b)
OPERATION(compare_integers, mode >> ((u64)(RANK(a) >= RANK(b)) + (RANK(a) > RANK(b))) & 1)
OPERATION(clamp_signed, (i64)a < (i64)b ? b : (i64)a > (i64)c ? c : a)
OPERATION(clamp_unsigned, least(a, c))

/* ---- Bits ---- */

static inline u64 shifted_right(u64 value, u32 count, bool is_signed) {
  u64 fill = is_signed ? (i64)value >> 63 : 0;
  return count >= 64 ? fill : ((value ^ fill) >> count) ^ fill;
}

static inline u64 looked_up(u64 a, u64 b, u64 c, u64 table) {
  u64 result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

static inline u64 reversed(u64 value) {
  value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  value = (value & 0x0F0F0F0F0F0F0F0F) << 4 | (value >> 4 & 0x0F0F0F0F0F0F0F0F);
  return __builtin_bswap64(value);
}

static inline u64 top_bit(u64 value, bool is_signed, u64 bits, bool as_shift) {
  if (is_signed && (i64)value < 0) value = ~value;
  if (!value) return UINT32_MAX;
  u64 place = 63 - __builtin_clzll(value);
  return as_shift ? bits - 1 - place : place;
}

static inline u64 field(u64 value, u64 start, u64 length, bool is_signed) {
  if (!length) return 0;
  u64 mask = low_bits(length);
  return widen(shifted_right(value, start, is_signed), mask, is_signed ? mask / 2 + 1 : 0);
}

static inline u64 with_field(u64 part, u64 whole, u64 start, u64 length) {
  if (start >= 64) return whole;
  u64 mask = low_bits(length) << start;
  return (whole & ~mask) | (part << start & mask);
}

static inline u64 permuted(u64 bytes, u64 selectors) {
  u64 result = 0;
  for (int place = 0; place < 4; place++, selectors >>= 4) {
    u64 byte = bytes >> 8 * (selectors & 7) & 255;
    result |= (selectors & 8 ? (byte >> 7) * 255 : byte) << 8 * place;
  }
  return result;
}

#define JOINED (b << 32 | (u32)a)
#define FUNNEL_COUNT (mode ? least((u32)c, 32) : c & 31) /* the mode is .clamp */

OPERATION(bit_and, a & b)
OPERATION(bit_or, a | b)
OPERATION(bit_xor, a ^ b)
OPERATION(bit_not, ~a)
OPERATION(logical_not, !(a & mask))
OPERATION(look_up_bits, looked_up(a, b, c, d))
OPERATION(shift_left, (b & UINT32_MAX) >= 64 ? 0 : a << (b & 63))
OPERATION(shift_right, shifted_right(WIDE(a), b, sign))
OPERATION(funnel_left, JOINED << FUNNEL_COUNT >> 32)
OPERATION(funnel_right, JOINED >> FUNNEL_COUNT)
OPERATION(insert_part, (a & ((1ull << mode) - 1)) | b << mode)
OPERATION(extract_part, a >> mode)
OPERATION(count_ones, __builtin_popcountll(a & mask))
OPERATION(count_leading_zeros, a & mask ? __builtin_clzll(a & mask) - (64 - bits) : bits)
OPERATION(reverse_bits, reversed(a) >> (64 - bits))
OPERATION(find_top_bit, top_bit(WIDE(a), sign, bits, mode))
OPERATION(extract_field, field(WIDE(a), b & 255, c & 255, sign))
OPERATION(insert_field, with_field(a, b, c & 255, d & 255))
OPERATION(permute_bytes, permuted(JOINED, c))

/* ---- Arithmetic ---- */

static inline i64 part_of(u64 word, int at, int bits, bool is_signed) {
  u64 top = word << (64 - bits * (at + 1));
  return is_signed ? (i64)top >> (64 - bits) : (i64)(top >> (64 - bits));
}

static inline u64 dotted(u64 a, u64 b, int mode) {
  int terms = mode & DOT_OF_TWO ? 2 : 4, skipped = mode & DOT_OF_HIGH_BYTES ? 2 : 0;
  i64 sum = 0;
  for (int at = 0; at < terms; at++)
    sum += part_of(a, at, 32 / terms, mode & DOT_SIGNED_A) *
           part_of(b, skipped + at, 8, mode & DOT_SIGNED_B);
  return sum;
}

static inline u64 high_half(u64 a, u64 b, u64 bits, bool is_signed) {
  if (bits < 64) return a * b >> bits;
  return is_signed ? (u64)((__int128)(i64)a * (i64)b >> 64) : (u64)((unsigned __int128)a * b >> 64);
}

/* A GPU does not trap on a zero divisor, or on the quotient that overflows. */
static inline u64 quotient(u64 a, u64 b, bool is_signed) {
  if (!b) return ~0ull;
  return !is_signed ? a / b : (i64)b == -1 ? -a : (u64)((i64)a / (i64)b);
}

OPERATION(add, a + b)
OPERATION(subtract, a - b)
OPERATION(negate, -a)
OPERATION(absolute, a & sign ? -a : a)
OPERATION(minimum, RANK(a) < RANK(b) ? a : b)
OPERATION(maximum, RANK(a) > RANK(b) ? a : b)
OPERATION(multiply_low, a * b)
OPERATION(multiply_high, high_half(WIDE(a), WIDE(b), bits, sign))
OPERATION(multiply_wide, WIDE(a) * WIDE(b))
OPERATION(multiply_add, a * b + c)
OPERATION(divide, quotient(WIDE(a), WIDE(b), sign))
OPERATION(modulo, a - b * quotient(WIDE(a), WIDE(b), sign))
OPERATION(dot_product, c + dotted(a, b, mode))
OPERATION(absolute_difference, c + (RANK(a) < RANK(b) ? b - a : a - b))
OPERATION(add_with_carry, a + b + c)
OPERATION(carry_of_sum, ((a & b) | ((a | b) & ~(a + b + c))) >> (bits - 1) & 1)
OPERATION(subtract_with_borrow, a - b - c)
OPERATION(borrow_of_difference, ((~a & b) | ((~a | b) & (a - b - c))) >> (bits - 1) & 1)
