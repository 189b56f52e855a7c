/* Template: T's loads and stores at a fixed stride. Lane l is at p + l * stride bytes.
   read and write take neighbouring elements; load and store are best for a constant stride. */

#define SIZE (BITS / 8)
#define AT(lane) (*(OF_T(es_element) *)((char *)p + (lane) * stride))
#define READ(lane) AT(lane),
#define WRITE(lane) AT(lane) = v[lane];
#define LANES ((INTEGERS){EACH_LANE(LANE_NUMBER)})
#define REVERSED(v) __builtin_shuffle(v, N - 1 - LANES)

typedef T OF_T(es_unaligned) __attribute__((aligned(1), may_alias));
#define VECTOR_AT(p) (*(OF_T(es_unaligned) *)(p))

/* ---- Any stride and any mask ---- */

ES_OUT_OF_LINE T OF_T(es_load_lanes)(const void *p, int64_t stride, MASK on) {
  if (OF_MASK(all)(on)) return (T){EACH_LANE(READ)};
  return OF_T(gather)(p, OF(I64, es_multiples)(stride), on);
}

ES_OUT_OF_LINE void OF_T(es_store_lanes)(void *p, int64_t stride, T v, MASK on) {
  if (OF_MASK(all)(on)) { EACH_LANE(WRITE) }
  else OF_T(scatter)(p, OF(I64, es_multiples)(stride), v, on);
}

#if ES_VECTOR_BYTES == 64

/* ---- AVX-512: a mask costs nothing, and lanes a few elements apart are shuffled ---- */

#define LOAD_WHERE(p, live) OUT(X86(maskz_loadu)(live, p))
#define STORE_WHERE(p, v, live) X86(mask_storeu)(p, live, IN(v))

ES_INLINE T OF_T(read)(const void *p, MASK on) {
  if (OF_MASK(es_is_whole)(on)) return VECTOR_AT(p); /* gcc can see through this one */
  return LOAD_WHERE(p, on);
}

ES_INLINE void OF_T(write)(void *p, T v, MASK on) { STORE_WHERE(p, v, on); }

#ifdef __BMI2__
#define MAX_STEP 8
#define DEPOSIT _pdep_u32
#else
#define MAX_STEP 1
#define DEPOSIT(bits, places) (bits)
#endif

/* Lanes `step` elements apart lie in `step` vectors of memory. These are the elements of one of
   those vectors that belong to live lanes. */
ES_INLINE MASK OF_T(es_live_elements)(MASK on, int step, int piece) {
  int first_lane = (piece * N + step - 1) / step;
  unsigned every_step = ((UINT64_C(1) << 32 / step * step) - 1) / ((1u << step) - 1);
  return DEPOSIT(on >> first_lane, every_step << (first_lane * step - piece * N));
}

ES_INLINE MASK OF_T(es_reverse_mask)(MASK on) {
  MASK_LANES lanes = OF(MASK_LANES, select)(on, OF(MASK_LANES, splat)(-1), (MASK_LANES){0});
  lanes = __builtin_shuffle(lanes, N - 1 - OF(MASK_LANES, lanes)());
  return OF(MASK_LANES, lt)(lanes, (MASK_LANES){0});
}

#define IS_FEW_ELEMENTS(stride) \
  ((stride) % SIZE == 0 && (stride) > SIZE && (stride) <= MAX_STEP * SIZE)

ES_INLINE T OF_T(load)(const void *p, int64_t stride, MASK on) {
  if (ES_LIKELY(stride == SIZE)) return LOAD_WHERE(p, on);
  if (__builtin_constant_p(stride) && stride == -SIZE)
    return REVERSED(LOAD_WHERE(&AT(N - 1), OF_T(es_reverse_mask)(on)));
  if (!__builtin_constant_p(stride) || !IS_FEW_ELEMENTS(stride)) {
    if (OF_MASK(es_is_whole)(on) && __builtin_constant_p(stride)) return (T){EACH_LANE(READ)};
    return OF_T(es_load_lanes)(p, stride, on);
  }

  int step = stride / SIZE;
  T v = {0};
#pragma GCC unroll 8
  for (int piece = 0; piece < step; piece++) {
    T elements = LOAD_WHERE((char *)p + piece * BYTES, OF_T(es_live_elements)(on, step, piece));
    INTEGERS place = LANES * (JOIN(es_i, BITS))step - (JOIN(es_i, BITS))(piece * N);
    INTEGERS done = place < 0;
    v = __builtin_shuffle(v, elements, (done & LANES) | (~done & (N + (place & (N - 1)))));
  }
  return v;
}

ES_INLINE void OF_T(store)(void *p, int64_t stride, T v, MASK on) {
  if (ES_LIKELY(stride == SIZE)) {
    STORE_WHERE(p, v, on);
  } else if (__builtin_constant_p(stride) && stride == -SIZE) {
    STORE_WHERE(&AT(N - 1), REVERSED(v), OF_T(es_reverse_mask)(on));
  } else if (__builtin_constant_p(stride) && IS_FEW_ELEMENTS(stride)) {
    int step = stride / SIZE;
#pragma GCC unroll 8
    for (int piece = 0; piece < step; piece++) {
      INTEGERS lane = (LANES + (JOIN(es_i, BITS))(piece * N)) / (JOIN(es_i, BITS))step;
      STORE_WHERE((char *)p + piece * BYTES, __builtin_shuffle(v, lane),
                  OF_T(es_live_elements)(on, step, piece));
    }
  } else if (OF_MASK(es_is_whole)(on) && __builtin_constant_p(stride)) {
    EACH_LANE(WRITE)
  } else {
    OF_T(es_store_lanes)(p, stride, v, on);
  }
}

/* A field of neighbouring structures. With every lane live, all of those structures may be read,
   so each field takes the same few loads, and gcc makes them once. */
ES_INLINE T OF_T(field)(const void *structure, int64_t offset, int64_t stride, MASK on) {
  bool is_known = OF_MASK(es_is_whole)(on) && __builtin_constant_p(offset);
  if (!is_known || !IS_FEW_ELEMENTS(stride) || offset % SIZE)
    return OF_T(load)((const char *)structure + offset, stride, on);

  const OF_T(es_unaligned) *pieces = structure;
  int step = stride / SIZE, first = offset / SIZE;
  INTEGERS place = LANES * (JOIN(es_i, BITS))step + (JOIN(es_i, BITS))first;
  T v = {0};
#pragma GCC unroll 4
  for (int piece = 0; piece < step; piece += 2) {
    T chosen = __builtin_shuffle(pieces[piece], pieces[piece + (piece + 1 < step)], place);
    int lanes_before = (piece * N - first + step - 1) / step;
    v = piece ? OF_T(select)(ALL_BITS << lanes_before, chosen, v) : chosen;
  }
  return v;
}

#undef LOAD_WHERE
#undef STORE_WHERE
#undef MAX_STEP
#undef DEPOSIT
#undef IS_FEW_ELEMENTS

#else

/* ---- Elsewhere: plain loads and stores while every lane is live ---- */

#define HAS_MASKED_MOVES (ES_VECTOR_BYTES == 32 && BITS >= 32)
#define LIVE OF(INTEGERS, es_to_register)(CONVERT(INTEGERS, MASK_LANES)(on))

ES_INLINE T OF_T(read)(const void *p, MASK on) {
#if HAS_MASKED_MOVES
  if (OF_MASK(es_is_whole)(on)) return VECTOR_AT(p);
  return OUT(X86(maskload)(p, LIVE));
#else
  if (ES_LIKELY(OF_MASK(all)(on))) return VECTOR_AT(p);
  return OF_T(es_load_lanes)(p, SIZE, on);
#endif
}

ES_INLINE void OF_T(write)(void *p, T v, MASK on) {
  if (ES_LIKELY(OF_MASK(all)(on))) VECTOR_AT(p) = v;
#if HAS_MASKED_MOVES
  else X86(maskstore)(p, LIVE, IN(v));
#else
  else OF_T(es_store_lanes)(p, SIZE, v, on);
#endif
}

ES_INLINE T OF_T(load)(const void *p, int64_t stride, MASK on) {
  if (ES_LIKELY(stride == SIZE)) return OF_T(read)(p, on);
  if (__builtin_constant_p(stride) && ES_LIKELY(OF_MASK(all)(on))) {
    if (stride == -SIZE) return REVERSED(VECTOR_AT(&AT(N - 1)));
    /* The second load starts an element early, so that it ends with the last lane. */
    if (stride == 2 * SIZE)
      return __builtin_shuffle(VECTOR_AT(p), VECTOR_AT((char *)p + BYTES - SIZE),
                               2 * LANES - (LANES >= N / 2));
    return (T){EACH_LANE(READ)};
  }
  return OF_T(es_load_lanes)(p, stride, on);
}

ES_INLINE void OF_T(store)(void *p, int64_t stride, T v, MASK on) {
  bool full = OF_MASK(all)(on);
  if (ES_LIKELY(full && stride == SIZE)) {
    VECTOR_AT(p) = v;
  } else if (__builtin_constant_p(stride) && stride == -SIZE && ES_LIKELY(full)) {
    VECTOR_AT(&AT(N - 1)) = REVERSED(v);
  } else if (__builtin_constant_p(stride) && ES_LIKELY(full)) {
    EACH_LANE(WRITE)
#if HAS_MASKED_MOVES
  } else if (stride == SIZE) {
    X86(maskstore)(p, LIVE, IN(v));
#endif
  } else {
    OF_T(es_store_lanes)(p, stride, v, on);
  }
}

ES_INLINE T OF_T(field)(const void *structure, int64_t offset, int64_t stride, MASK on) {
  return OF_T(load)((const char *)structure + offset, stride, on);
}

#undef HAS_MASKED_MOVES
#undef LIVE

#endif

/* ---- For a stride that is known only at run time, these compile much faster ---- */

ES_INLINE T OF_T(read_spaced)(const void *p, int64_t stride, MASK on) {
  if (ES_LIKELY(stride == SIZE)) return OF_T(read)(p, on);
  return OF_T(es_load_lanes)(p, stride, on);
}

ES_INLINE void OF_T(write_spaced)(void *p, int64_t stride, T v, MASK on) {
  if (ES_LIKELY(stride == SIZE)) OF_T(write)(p, v, on);
  else OF_T(es_store_lanes)(p, stride, v, on);
}

/* Faster where the lanes are surely far apart, as in a transposed array. */
ES_INLINE T OF_T(read_apart)(const void *p, int64_t stride, MASK on) {
  if (ES_LIKELY(OF_MASK(all)(on))) return (T){EACH_LANE(READ)};
  return OF_T(es_load_lanes)(p, stride, on);
}

/* ---- A store that bypasses the cache, and so does not first read what it overwrites ----

   It goes in pieces of 16 bytes, which is all that malloc aligns to. They join on the way out. */

ES_INLINE void OF_T(stream)(void *p, bool streams, T v, MASK on) {
#if defined ES_X86 && BYTES >= 16
  if (__builtin_expect(streams, 0) && OF_MASK(all)(on) && (uintptr_t)p % 16 == 0) {
    typedef int64_t words __attribute__((vector_size(BYTES)));
#define PIECE(n) \
  __builtin_ia32_movntdq((__v2di *)p + n, \
                         (__v2di)__builtin_shufflevector((words)v, (words)v, 2 * n, 2 * n + 1));
    PIECE(0)
#if BYTES >= 32
    PIECE(1)
#endif
#if BYTES == 64
    PIECE(2) PIECE(3)
#endif
#undef PIECE
    return;
  }
#endif
  (void)streams;
  OF_T(write)(p, v, on);
}

/* Lanes `span` apart change places. */
ES_INLINE T OF_T(swapped)(T v, int span) {
  return __builtin_shuffle(v, LANES ^ (JOIN(es_i, BITS))span);
}

#undef SIZE
#undef AT
#undef READ
#undef WRITE
#undef LANES
#undef REVERSED
#undef VECTOR_AT
