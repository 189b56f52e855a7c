/* Template: T's loads and stores at computed subscripts, which for most vectors are neighbours.

   So it is for `a(min(i + 1, n))`, and for the cell upwind of each face. One comparison finds that
   out, and the other vectors are gathered by a call. */

#define SIZE (BITS / 8)

ES_INLINE bool OF_T(es_are_neighbours)(I64 offsets, MASK on) {
#if N == WHOLE
  typedef HALF_OF(i64) half;
  half start = ON_HALF(splat)(offsets[0]) + ON_HALF(lanes)() * SIZE;
  MASK strays = es_join_mask(ON_HALF(ne)(es_low_i64(offsets), start),
                             ON_HALF(ne)(es_high_i64(offsets), start + HALF * SIZE));
#else
  MASK strays = OF(I64, ne)(offsets, OF(I64, splat)(offsets[0]) + OF(I64, lanes)() * SIZE);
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
  if (!OF_T(es_are_neighbours)(offsets, on)) return OF_T(es_gather_apart)(base, offsets, on);
  return OF_T(read)((const void *)((uintptr_t)base + offsets[0]), on);
}

ES_INLINE T OF_T(lookup_near)(const void *base, I32 index, int64_t scale, MASK on) {
  MASK strays = OF(I32, ne)(index, OF(I32, splat)(index[0]) + OF(I32, lanes)());
  if (!ES_LIKELY(scale == SIZE && index[0] <= INT32_MAX - N && !OF_MASK(any)(on & strays)))
    return OF_T(es_lookup_apart)(base, index, scale, on);
  return OF_T(read)((const void *)((uintptr_t)base + (int64_t)index[0] * SIZE), on);
}

ES_INLINE void OF_T(scatter_near)(void *base, I64 offsets, T v, MASK on) {
  if (OF_T(es_are_neighbours)(offsets, on)) OF_T(write)((void *)((uintptr_t)base + offsets[0]), v, on);
  else OF_T(scatter)(base, offsets, v, on);
}

#undef SIZE
