/* Splits the second family's vectors into two of the first family's, and joins them again. */

#define HALF_OF(kind) JOIN(kind, x, HALF)
#define LOW_LANE(lane) , lane
#define HIGH_LANE(lane) , HALF + lane

#define HALVES(kind)                                                                          \
  ES_INLINE HALF_OF(kind) JOIN(es_low_, kind)(JOIN(kind, x, N) v) {                           \
    return __builtin_shufflevector(v, v JOIN(EACH_OF_, HALF)(LOW_LANE));                      \
  }                                                                                           \
  ES_INLINE HALF_OF(kind) JOIN(es_high_, kind)(JOIN(kind, x, N) v) {                          \
    return __builtin_shufflevector(v, v JOIN(EACH_OF_, HALF)(HIGH_LANE));                     \
  }                                                                                           \
  ES_INLINE JOIN(kind, x, N) JOIN(es_join_, kind)(HALF_OF(kind) low, HALF_OF(kind) high) {    \
    return __builtin_shufflevector(low, high EACH_LANE(LOW_LANE));                            \
  }
HALVES(i32)
HALVES(f32)
#undef HALVES
#undef LOW_LANE
#undef HIGH_LANE

/* A shuffle of a vector wider than a register would go lane by lane. */
typedef union {
  I64 whole;
  HALF_OF(i64) half[2];
} es_i64_halves;

ES_INLINE HALF_OF(i64) es_low_i64(I64 v) { return (es_i64_halves){v}.half[0]; }
ES_INLINE HALF_OF(i64) es_high_i64(I64 v) { return (es_i64_halves){v}.half[1]; }
ES_INLINE I64 es_join_i64(HALF_OF(i64) low, HALF_OF(i64) high) {
  return (es_i64_halves){.half = {low, high}}.whole;
}

#define HALF_MASK JOIN(mask, HALF)
#if ES_VECTOR_BYTES == 64
ES_INLINE HALF_MASK es_low_mask(MASK m) { return m; }
ES_INLINE HALF_MASK es_high_mask(MASK m) { return m >> HALF; }
ES_INLINE MASK es_join_mask(HALF_MASK low, HALF_MASK high) { return _mm512_kunpackb(high, low); }
#else
ES_INLINE HALF_MASK es_low_mask(MASK m) {
  return (HALF_MASK)__builtin_shuffle(m, (I32){EACH_LANE(LANE_NUMBER)} / 2);
}
ES_INLINE HALF_MASK es_high_mask(MASK m) {
  return (HALF_MASK)__builtin_shuffle(m, (I32){EACH_LANE(LANE_NUMBER)} / 2 + HALF);
}
ES_INLINE MASK es_join_mask(HALF_MASK low, HALF_MASK high) {
  return __builtin_shuffle((I32)low, (I32)high, (I32){EACH_LANE(LANE_NUMBER)} * 2);
}
#endif

/* HALF_OF and HALF_MASK stay defined to the end of overwide.h. */
