/* Template: counts of the bits in T's lanes. */

#if !REAL

#define UNSIGNED JOIN(u, BITS, x, N)
#define EACH_BYTE(byte) ((JOIN(uint, BITS, _t))(UINT64_C(0x0101010101010101) * byte))

ES_INLINE T OF_T(popcnt)(T v) {
#if ES_VECTOR_BYTES == 64 && (BITS >= 32 ? defined __AVX512VPOPCNTDQ__ : defined __AVX512BITALG__)
  return OUT(X86(popcnt)(IN(v)));
#else
  UNSIGNED sums = (UNSIGNED)v;
  sums -= sums >> 1 & EACH_BYTE(0x55);
  sums = (sums & EACH_BYTE(0x33)) + (sums >> 2 & EACH_BYTE(0x33));
  sums = (sums + (sums >> 4)) & EACH_BYTE(0x0f);
  ES_UNROLLED for (int span = 8; span < BITS; span *= 2) sums += sums >> span;
  return (T)sums & 0x7f;
#endif
}

ES_INLINE T OF_T(poppar)(T v) { return OF_T(popcnt)(v) & 1; }
ES_INLINE T OF_T(trailz)(T v) { return OF_T(popcnt)(~v & (v - 1)); }

ES_INLINE T OF_T(leadz)(T v) {
#if ES_VECTOR_BYTES == 64 && BITS >= 32 && defined __AVX512CD__
  return OUT(X86(lzcnt)(IN(v)));
#else
  ES_UNROLLED for (int span = 1; span < BITS; span *= 2) v |= v >> span;
  return OF_T(popcnt)(~v);
#endif
}

#undef UNSIGNED
#undef EACH_BYTE

#endif
