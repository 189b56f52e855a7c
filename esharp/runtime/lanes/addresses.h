/* Template: an address for each of the family's lanes, for the loads that take them one by one. */

#if N == WHOLE
#define ON_HALF(name) OF(HALF_OF(i64), name) /* to the end of overwide.h */

ES_INLINE I64 OF(I64, splat)(int64_t x) {
  return es_join_i64(ON_HALF(splat)(x), ON_HALF(splat)(x));
}

ES_INLINE I64 OF(I64, lanes)(void) {
  return es_join_i64(ON_HALF(lanes)(), ON_HALF(lanes)() + HALF);
}

ES_INLINE I64 OF(I64, select)(MASK m, I64 a, I64 b) {
  return es_join_i64(ON_HALF(select)(es_low_mask(m), es_low_i64(a), es_low_i64(b)),
                     ON_HALF(select)(es_high_mask(m), es_high_i64(a), es_high_i64(b)));
}
#endif

/* Arithmetic on a vector of two registers goes by halves, or gcc would take it through memory. */
#if N == WHOLE
#define BY_HALVES(v, operation) es_join_i64(es_low_i64(v) operation, es_high_i64(v) operation)
#else
#define BY_HALVES(v, operation) (v operation)
#endif

ES_INLINE I64 OF(I64, es_multiples)(int64_t stride) {
  return BY_HALVES(OF(I64, lanes)(), * stride);
}

ES_INLINE I64 OF(I64, es_scaled)(I32 index, int64_t scale) {
  I64 wide = CONVERT(I64, I32)(index);
  return BY_HALVES(wide, * scale);
}

typedef struct {
  char *at[N];
} OF(I64, es_addresses);

/* Dead lanes get `spare`, so that none needs a branch, which could be mispredicted. */
ES_INLINE OF(I64, es_addresses)
OF(I64, es_rows_of)(const void *base, I64 offsets, MASK on, const void *spare) {
  I64 live = BY_HALVES(offsets, + (int64_t)base);
  union {
    I64 all;
    char *at[N];
  } rows = {OF(I64, select)(on, live, OF(I64, splat)((int64_t)spare))};
  /* To load them back is quicker than to pick them out of a register, which gcc would do. */
  __asm__("" : "+m"(rows));
#define ADDRESS(lane) rows.at[lane],
  return (OF(I64, es_addresses)){{EACH_LANE(ADDRESS)}};
#undef ADDRESS
}

ES_INLINE OF(I64, es_addresses)
OF(I64, es_spaced_rows)(const void *base, int64_t stride, MASK on, const void *spare) {
#define ADDRESS(lane) (char *)base + lane * stride,
  if (OF_MASK(es_is_whole)(on)) return (OF(I64, es_addresses)){{EACH_LANE(ADDRESS)}};
#undef ADDRESS
  return OF(I64, es_rows_of)(base, OF(I64, es_multiples)(stride), on, spare);
}

/* Where the indices come straight from memory, gcc then loads each as a scalar. */
ES_INLINE OF(I64, es_addresses)
OF(I64, es_indexed_rows)(const void *base, I32 index, int64_t scale, MASK on, const void *spare) {
#define ADDRESS(lane) (char *)((uintptr_t)base + index[lane] * scale),
  if (OF_MASK(es_is_whole)(on)) return (OF(I64, es_addresses)){{EACH_LANE(ADDRESS)}};
#undef ADDRESS
  return OF(I64, es_rows_of)(base, OF(I64, es_scaled)(index, scale), on, spare);
}

/* The CPU is slow to foresee loads that jump from record to record. One for each line is enough. */
ES_INLINE void OF(I64, es_foresee_rows)(const void *base, int64_t stride) {
#define FORESEE(lane)                                                                  \
  if (!__builtin_constant_p(stride) || (lane + 1) * stride / 64 != lane * stride / 64) \
    __builtin_prefetch((const char *)base + (lane + 64) * stride);
  EACH_LANE(FORESEE)
#undef FORESEE
}

#undef BY_HALVES
