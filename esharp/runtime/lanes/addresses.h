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

typedef union {
  char *at[N];
  I64 all;
} OF(I64, es_addresses);

/* To load them back is quicker than to pick them out of a register, which gcc would do. */
ES_INLINE OF(I64, es_addresses) OF(I64, es_in_memory)(I64 all) {
  OF(I64, es_addresses) addresses = {.all = all};
  __asm__("" : "+m"(addresses));
  return addresses;
}

/* Dead lanes get `spare`, so that none needs a branch, which could be mispredicted. */
ES_INLINE OF(I64, es_addresses)
OF(I64, es_rows_of)(const void *base, I64 offsets, int64_t stride, MASK on, const void *spare) {
  bool is_full = __builtin_constant_p(OF_MASK(es_bits)(on)) && OF_MASK(all)(on);
  if (is_full && !(__builtin_constant_p(stride) && stride == 0)) {
#define ADDRESS(lane) (char *)base + lane * stride,
    return (OF(I64, es_addresses)){{EACH_LANE(ADDRESS)}};
#undef ADDRESS
  }
  I64 all = offsets + (int64_t)base;
  return OF(I64, es_in_memory)(OF(I64, select)(on, all, OF(I64, splat)((int64_t)spare)));
}
