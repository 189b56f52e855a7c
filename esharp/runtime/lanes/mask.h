/* Template: the family's mask. es_bits gives it as an integer with one bit for each lane. */

#if ES_VECTOR_BYTES == 64

typedef JOIN(__mmask, N) MASK;

ES_INLINE unsigned OF_MASK(es_bits)(MASK m) { return m; }
ES_INLINE bool OF_MASK(any)(MASK m) { return m != 0; }
ES_INLINE bool OF_MASK(all)(MASK m) { return m == ALL_BITS; }
ES_INLINE MASK OF_MASK(splat)(bool on) { return on ? ALL_BITS : 0; }
ES_INLINE MASK OF_MASK(first)(int64_t count) {
  return count >= N ? ALL_BITS : count > 0 ? (1u << count) - 1 : 0;
}
ES_INLINE bool OF_MASK(lane)(MASK m, int lane) { return m >> lane & 1; }

#else

typedef MASK_LANES MASK;

ES_INLINE unsigned OF_MASK(es_bits)(MASK m) {
  /* gcc would not see in time what the instruction makes of a constant. */
#if defined ES_X86 && N == HALF
  if (!__builtin_constant_p(m)) return JOIN(FULL, movemask_pd)((F64)m);
#elif defined ES_X86
  if (!__builtin_constant_p(m)) return JOIN(FULL, movemask_ps)((F32)m);
#endif
#define OR_BIT(lane) | (m[lane] & 1 << lane)
  return 0 EACH_LANE(OR_BIT);
#undef OR_BIT
}

#ifdef ES_NEON
ES_INLINE bool OF_MASK(any)(MASK m) { return vmaxvq_u32((uint32x4_t)m) != 0; }
ES_INLINE bool OF_MASK(all)(MASK m) { return vminvq_u32((uint32x4_t)m) != 0; }
#else
ES_INLINE bool OF_MASK(any)(MASK m) { return OF_MASK(es_bits)(m) != 0; }
ES_INLINE bool OF_MASK(all)(MASK m) { return OF_MASK(es_bits)(m) == ALL_BITS; }
#endif

ES_INLINE MASK OF_MASK(splat)(bool on) { return (MASK){0} - (int)on; }

ES_INLINE MASK OF_MASK(first)(int64_t count) {
  /* Compared in 32-bit pieces, because SSE2 has no 64-bit comparison. */
  typedef int32_t pieces __attribute__((vector_size(ES_VECTOR_BYTES)));
  pieces lane = (pieces){JOIN(EACH_OF_, WHOLE)(LANE_NUMBER)} / (WHOLE / N);
  return (MASK)(lane < (int32_t)(count >= N ? N : count > 0 ? count : 0));
}

ES_INLINE bool OF_MASK(lane)(MASK m, int lane) { return OF_MASK(es_bits)(m) >> lane & 1; }

#endif

/* Whether gcc knows that every lane is live. */
ES_INLINE bool OF_MASK(es_is_whole)(MASK m) {
  return __builtin_constant_p(m) && OF_MASK(es_bits)(m) == ALL_BITS;
}
