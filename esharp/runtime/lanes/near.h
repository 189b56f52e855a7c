/* Template: T's loads and stores at computed subscripts, which in most vectors follow a pattern.

   The lanes of `a(min(i + 1, n))` are mostly neighbours, and so are those of the cell upwind of each
   face. Those of `dy(row)` mostly share one element. One comparison finds that out, and the other
   vectors are gathered by a call. */

#define SIZE (BITS / 8)
#if N == HALF
#define I32_WIDTH HALVED
#else
#define I32_WIDTH FULL
#endif

ES_INLINE bool OF_T(es_are_spaced)(I64 offsets, int64_t stride, MASK on) {
#if N == WHOLE
  typedef HALF_OF(i64) half;
  half start = ON_HALF(splat)(offsets[0]) + ON_HALF(lanes)() * stride;
  MASK strays = es_join_mask(ON_HALF(ne)(es_low_i64(offsets), start),
                             ON_HALF(ne)(es_high_i64(offsets), start + HALF * stride));
#else
  MASK strays = OF(I64, ne)(offsets, OF(I64, splat)(offsets[0]) + OF(I64, lanes)() * stride);
#endif
  return ES_LIKELY(!OF_MASK(any)(on & strays));
}

ES_OUT_OF_LINE T OF_T(es_gather_apart)(const void *base, I64 offsets, MASK on) {
  return OF_T(gather)(base, offsets, on);
}

ES_OUT_OF_LINE T OF_T(es_lookup_apart)(const void *base, I32 index, int64_t scale, MASK on) {
  return OF_T(lookup)(base, index, scale, on);
}

ES_INLINE T OF_T(gather_near)(const void *base, I64 offsets, MASK on) {
  if (!OF_T(es_are_spaced)(offsets, SIZE, on)) return OF_T(es_gather_apart)(base, offsets, on);
  return OF_T(read)((const void *)((uintptr_t)base + offsets[0]), on);
}

ES_INLINE T OF_T(lookup_near)(const void *base, I32 index, int64_t scale, MASK on) {
  MASK strays = OF(I32, ne)(index, OF(I32, splat)(index[0]) + OF(I32, lanes)());
  if (!ES_LIKELY(scale == SIZE && index[0] <= INT32_MAX - N && !OF_MASK(any)(on & strays)))
    return OF_T(es_lookup_apart)(base, index, scale, on);
  return OF_T(read)((const void *)((uintptr_t)base + (int64_t)index[0] * SIZE), on);
}

ES_INLINE void OF_T(scatter_near)(void *base, I64 offsets, T v, MASK on) {
  void *first = (void *)((uintptr_t)base + offsets[0]);
  if (OF_T(es_are_spaced)(offsets, SIZE, on)) OF_T(write)(first, v, on);
  else OF_T(scatter)(base, offsets, v, on);
}

ES_INLINE T OF_T(gather_same)(const void *base, I64 offsets, MASK on) {
  if (!OF_T(es_are_spaced)(offsets, 0, on) || !OF_MASK(any)(on))
    return OF_T(es_gather_apart)(base, offsets, on);
  return OF_T(splat)(*(const OF_T(es_element) *)((uintptr_t)base + offsets[0]));
}

ES_INLINE T OF_T(lookup_same)(const void *base, I32 index, int64_t scale, MASK on) {
  if (!OF_MASK(any)(on)) return (T){0};
#if ES_VECTOR_BYTES == 64
  I32 live = (I32)JOIN(I32_WIDTH, maskz_compress_epi32)(on, OF(I32, es_to_register)(index));
  int32_t first = live[0];
#else
  int32_t first = index[__builtin_ctz(OF_MASK(es_bits)(on))];
#endif
  if (!ES_LIKELY(!OF_MASK(any)(on & OF(I32, ne)(index, OF(I32, splat)(first)))))
    return OF_T(es_lookup_apart)(base, index, scale, on);
  return OF_T(splat)(*(const OF_T(es_element) *)((uintptr_t)base + first * scale));
}

#undef SIZE
#undef I32_WIDTH
