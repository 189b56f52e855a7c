/* The second family's 64-bit integers, which fill two registers. Each operation is done on the
   halves, because gcc would do it lane by lane. */

#define BINARY(result, join, name)                                \
  ES_INLINE result OF(I64, name)(I64 a, I64 b) {                  \
    return join(ON_HALF(name)(es_low_i64(a), es_low_i64(b)),      \
                ON_HALF(name)(es_high_i64(a), es_high_i64(b)));   \
  }
BINARY(MASK, es_join_mask, eq)
BINARY(MASK, es_join_mask, ne)
BINARY(MASK, es_join_mask, lt)
BINARY(MASK, es_join_mask, le)
BINARY(MASK, es_join_mask, gt)
BINARY(MASK, es_join_mask, ge)
BINARY(I64, es_join_i64, min)
BINARY(I64, es_join_i64, max)
#undef BINARY

ES_INLINE I64 OF(I64, abs)(I64 v) {
  return es_join_i64(ON_HALF(abs)(es_low_i64(v)), ON_HALF(abs)(es_high_i64(v)));
}

ES_INLINE I64 OF(I64, div)(I64 a, I64 b, MASK on) {
  return es_join_i64(ON_HALF(div)(es_low_i64(a), es_low_i64(b), es_low_mask(on)),
                     ON_HALF(div)(es_high_i64(a), es_high_i64(b), es_high_mask(on)));
}

ES_INLINE I64 OF(I64, load)(const void *p, int64_t stride, MASK on) {
  return es_join_i64(ON_HALF(load)(p, stride, es_low_mask(on)),
                     ON_HALF(load)((const char *)p + HALF * stride, stride, es_high_mask(on)));
}

ES_INLINE void OF(I64, store)(void *p, int64_t stride, I64 v, MASK on) {
  ON_HALF(store)(p, stride, es_low_i64(v), es_low_mask(on));
  ON_HALF(store)((char *)p + HALF * stride, stride, es_high_i64(v), es_high_mask(on));
}

ES_INLINE I64 OF(I64, gather)(const void *base, I64 offsets, MASK on) {
  return es_join_i64(ON_HALF(gather)(base, es_low_i64(offsets), es_low_mask(on)),
                     ON_HALF(gather)(base, es_high_i64(offsets), es_high_mask(on)));
}

ES_INLINE I64 OF(I64, lookup)(const void *base, I32 index, int64_t scale, MASK on) {
  return es_join_i64(ON_HALF(lookup)(base, es_low_i32(index), scale, es_low_mask(on)),
                     ON_HALF(lookup)(base, es_high_i32(index), scale, es_high_mask(on)));
}

ES_INLINE void OF(I64, scatter)(void *base, I64 offsets, I64 v, MASK on) {
  ON_HALF(scatter)(base, es_low_i64(offsets), es_low_i64(v), es_low_mask(on));
  ON_HALF(scatter)(base, es_high_i64(offsets), es_high_i64(v), es_high_mask(on));
}

#undef ON_HALF
#undef HALF_OF
#undef HALF_MASK
