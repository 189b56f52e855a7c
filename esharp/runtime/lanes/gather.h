/* Template: T's loads and stores at addresses that follow no pattern. Addresses are added as
   integers, because the base may be NULL. */

typedef S OF_T(es_element) __attribute__((aligned(1), may_alias));

#if ES_VECTOR_BYTES >= 32 && BITS >= 32 && !(defined ES_GATHERS_ARE_BLIND && N <= 8)

#if ES_VECTOR_BYTES == 64 && BYTES == 32
#define GATHER_32(index, scale) X86(mmask_i32gather)((REGISTER){0}, on, index, base, scale)
#elif ES_VECTOR_BYTES == 64
#define GATHER_32(index, scale) X86(mask_i32gather)((REGISTER){0}, on, index, base, scale)
#else
#define LIVE (REGISTER) CONVERT(INTEGERS, MASK_LANES)(on)
#define GATHER_32(index, scale) X86(mask_i32gather)((REGISTER){0}, base, index, LIVE, scale)
#endif

ES_INLINE T OF_T(gather)(const void *base, I64 offsets, MASK on) {
#if N == WHOLE
#define GATHER_HALF OF(HALF_OF(JOIN(LETTER, BITS)), gather)
  return JOIN(es_join_, LETTER, BITS)(GATHER_HALF(base, es_low_i64(offsets), es_low_mask(on)),
                                      GATHER_HALF(base, es_high_i64(offsets), es_high_mask(on)));
#undef GATHER_HALF
#elif ES_VECTOR_BYTES == 64
  return OUT(JOIN(FULL, mask_i64gather_, SUFFIX)((REGISTER){0}, on, (__m512i)offsets, base, 1));
#else
  return OUT(JOIN(FULL, mask_i64gather_, SUFFIX)((REGISTER){0}, base, (__m256i)offsets, LIVE, 1));
#endif
}

#else

#if BITS >= 32
ES_INLINE
#else
ES_OUT_OF_LINE
#endif
T OF_T(gather)(const void *base, I64 offsets, MASK on) {
  const OF(I64, es_addresses) lanes = OF(I64, es_rows_of)(base, offsets, on, es_zeros);
#define READ(lane) *(OF_T(es_element) *)lanes.at[lane],
  return (T){EACH_LANE(READ)};
#undef READ
}

#endif

ES_INLINE T OF_T(lookup)(const void *base, I32 index, int64_t scale, MASK on) {
#if !defined GATHER_32 || N <= 4 /* for so few lanes, no CPU gathers more quickly */
  if (BITS >= 32 && OF_MASK(es_is_whole)(on)) {
#define READ(lane) *(OF_T(es_element) *)((uintptr_t)base + index[lane] * scale),
    return (T){EACH_LANE(READ)};
#undef READ
  }
#endif
#ifdef GATHER_32
  OF(I32, es_register) indices = OF(I32, es_to_register)(index);
  if (ES_LIKELY(scale == sizeof(S))) return OUT(GATHER_32(indices, sizeof(S)));
  if (__builtin_constant_p(scale) && scale == 8) return OUT(GATHER_32(indices, 8));
#endif
  return OF_T(gather)(base, OF(I64, es_scaled)(index, scale), on);
}

/* In the order of the lanes, so the highest wins. Scatter instructions are no faster. */
ES_OUT_OF_LINE void OF_T(scatter)(void *base, I64 offsets, T v, MASK on) {
  S spare;
  const OF(I64, es_addresses) lanes = OF(I64, es_rows_of)(base, offsets, on, &spare);
#define WRITE(lane) *(OF_T(es_element) *)lanes.at[lane] = v[lane];
  EACH_LANE(WRITE)
#undef WRITE
}

#undef LIVE
#undef GATHER_32
