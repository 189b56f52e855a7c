/* Strings of one-byte characters in the CPU's kernels. The shorter of two is padded with blanks.
   The lengths are mostly constants, so these functions are inlined and fold to a few moves. */
#ifndef ESHARP_STRINGS_H
#define ESHARP_STRINGS_H

#include <stdint.h>

#define ES_STRING(length) __typeof__(char[length])
#define ES_STRING_FUNCTION static inline __attribute__((always_inline))

ES_STRING_FUNCTION void es_copy_string(char *to, int64_t room, const char *from, int64_t length) {
  __builtin_memmove(to, from, length < room ? length : room);
  if (length < room) __builtin_memset(to + length, ' ', room - length);
}

/* Eight characters from `start`, with the first in the highest bits. None past the end is read. */
ES_STRING_FUNCTION uint64_t es_string_word(const char *text, int64_t length, int64_t start) {
  const uint64_t blanks = UINT64_C(0x0101010101010101) * ' ';
  const int64_t left = length - start;
  uint64_t word = 0;
  if (left <= 0) return blanks;
  if (left >= 8) {
    __builtin_memcpy(&word, text + start, 8);
    return __builtin_bswap64(word);
  }
  uint32_t four = 0;
  uint16_t two = 0;
  if (left & 4) __builtin_memcpy(&four, text + start, 4);
  if (left & 2) __builtin_memcpy(&two, text + start + (left & 4), 2);
  if (left & 1) word = (uint64_t)(uint8_t)text[length - 1] << 8 * (left & 6);
  return __builtin_bswap64(word | four | (uint64_t)two << 8 * (left & 4) | blanks << 8 * left);
}

/* Negative if `a` comes first, and zero if the two are equal. */
ES_STRING_FUNCTION int es_string_order(const char *a, int64_t a_length, const char *b,
                                       int64_t b_length) {
  const int64_t longest = a_length > b_length ? a_length : b_length;
  const int64_t shortest = a_length + b_length - longest;
  int64_t start = 0;
  if (shortest == 1 && longest == 1) return (uint8_t)*a - (uint8_t)*b;
  if (shortest > 32) { /* the C library takes a whole vector at a time */
    const int order = __builtin_memcmp(a, b, shortest);
    if (order) return order;
    start = shortest;
  }
#pragma GCC unroll 4
  for (; start + 8 < longest; start += 8) {
    const uint64_t x = es_string_word(a, a_length, start), y = es_string_word(b, b_length, start);
    if (x != y) return x > y ? 1 : -1;
  }
  const uint64_t x = es_string_word(a, a_length, start), y = es_string_word(b, b_length, start);
  return (x > y) - (x < y);
}

/* Not zero if the two differ. gcc inlines a memcmp of which nothing else is asked. */
ES_STRING_FUNCTION int es_strings_differ(const char *a, int64_t a_length, const char *b,
                                         int64_t b_length) {
  if (a_length != b_length) return es_string_order(a, a_length, b, b_length);
  /* As integers, they can have lanes. */
#define ES_AS_INTEGERS(type)                                                \
  if (a_length == sizeof(type)) {                                           \
    type x, y;                                                              \
    __builtin_memcpy(&x, a, sizeof x), __builtin_memcpy(&y, b, sizeof y);   \
    return x != y;                                                          \
  }
  ES_AS_INTEGERS(int8_t) ES_AS_INTEGERS(int16_t) ES_AS_INTEGERS(int32_t) ES_AS_INTEGERS(int64_t)
#undef ES_AS_INTEGERS
  return __builtin_memcmp(a, b, a_length) != 0;
}

#undef ES_STRING_FUNCTION

#endif
