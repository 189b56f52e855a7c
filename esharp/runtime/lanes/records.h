/* Template: T's moves of a few neighbouring fields of a record in each lane.

       record of lane 0:  x0 y0 z0          fields[0]:  x0 x1 ...
       record of lane 1:  x1 y1 z1    ->    fields[1]:  y0 y1 ...
       ...                                  fields[2]:  z0 z1 ...

   The constant `wanted` has a bit for each field to move, and the lowest is set. A load may also
   take what lies between those fields. A store touches nothing else. */

#if BITS >= 32

#define SIZE (BITS / 8)
#define LANES ((INTEGERS){EACH_LANE(LANE_NUMBER)})
#define NUMBER(n) ((JOIN(es_i, BITS))(n))
#define ROWS OF(I64, es_addresses)

/* ---- Any layout: for fields with gaps between them, or records that lie further apart ---- */

ES_OUT_OF_LINE void OF_T(es_move_apart)(T *fields, void *base, I64 offsets, int64_t step,
                                        unsigned wanted, MASK on, bool writes) {
  for (; wanted; wanted &= wanted - 1) {
    int n = __builtin_ctz(wanted);
    if (writes) OF_T(scatter)((char *)base + n * step, offsets, fields[n], on);
    else fields[n] = OF_T(gather)((char *)base + n * step, offsets, on);
  }
}

/* The copies let the caller's fields stay in registers. */
#define COPY(n) if (wanted >> n & 1) to[n] = from[n];
ES_INLINE void OF_T(read_fields)(T *to, const void *base, I64 offsets, int64_t step,
                                 unsigned wanted, MASK on) {
  T from[8];
  OF_T(es_move_apart)(from, (void *)base, offsets, step, wanted, on, false);
  EACH_OF_8(COPY)
}

ES_INLINE void OF_T(write_fields)(const T *from, void *base, I64 offsets, int64_t step,
                                  unsigned wanted, MASK on) {
  T to[8];
  EACH_OF_8(COPY)
  OF_T(es_move_apart)(to, base, offsets, step, wanted, on, true);
}
#undef COPY

/* ---- Pieces: 16 bytes of each record, or 32 if T has 64, wherever the records lie ----

   A load can put a piece in any part of a register, and a store can take it from there. So only
   the shuffles within pieces remain. A piece starts `skip` bytes into its record. */

#if BYTES >= 16
#define WIDTH (16 / SIZE)
#else
#define WIDTH N
#endif
#define AT(lane) (rows.at[lane] + skip)
typedef S OF_T(es_piece) __attribute__((vector_size(WIDTH * SIZE)));
#define PIECE OF_T(es_piece)
/* Only for memory: gcc for Arm fails on an argument of such a type. */
typedef PIECE OF_T(es_unaligned_piece) __attribute__((aligned(1), may_alias));

/* After log2(width) rounds, each square of that width is transposed. */
ES_INLINE void OF_T(es_zip)(T *v, int width) {
  INTEGERS place = LANES & NUMBER(width - 1);
  INTEGERS low = LANES - place + place / 2 + (place & 1) * N;
  T zipped[8];
#define ZIP(n) \
  if (n < width) \
    zipped[n] = __builtin_shuffle(v[n / 2], v[n / 2 + width / 2], low + n % 2 * width / 2);
#define KEEP(n) if (n < width) v[n] = zipped[n];
  EACH_OF_8(ZIP)
  EACH_OF_8(KEEP)
#undef ZIP
#undef KEEP
}

ES_INLINE void OF_T(es_transpose_pieces)(T *v, int width) {
  OF_T(es_zip)(v, width);
  if (width > 2) OF_T(es_zip)(v, width);
  if (width > 4) OF_T(es_zip)(v, width);
}

ES_INLINE PIECE OF_T(es_read_piece)(const void *p, unsigned wanted) {
  if (wanted >> (WIDTH - 1)) return *(const OF_T(es_unaligned_piece) *)p;
#if WIDTH == 4
  typedef int64_t halves __attribute__((vector_size(16)));
  typedef int64_t half __attribute__((aligned(1), may_alias));
#if ES_VECTOR_BYTES >= 32
  if (wanted > 3) return (PIECE)_mm_maskload_ps(p, _mm_setr_epi32(-1, -1, -1, 0));
#endif
  if (wanted > 1) {
    PIECE piece = (PIECE)(halves){*(const half *)p};
    if (wanted > 3) piece[2] = ((const OF_T(es_element) *)p)[2];
    return piece;
  }
#endif
  return (PIECE){*(const OF_T(es_element) *)p};
}

ES_INLINE void OF_T(es_write_piece)(void *p, PIECE piece, unsigned wanted) {
  if (wanted == (1u << WIDTH) - 1) {
    *(OF_T(es_unaligned_piece) *)p = piece;
    return;
  }
#if WIDTH == 4
  typedef double halves __attribute__((vector_size(16)));
  typedef double half __attribute__((aligned(1), may_alias));
  if ((wanted & 3) == 3) *(half *)p = ((halves)piece)[0], wanted &= ~3;
#endif
#define WRITE(n) if (wanted >> n & 1) ((OF_T(es_element) *)p)[n] = piece[n];
  EACH_OF_2(WRITE)
#if WIDTH == 4
  WRITE(2) WRITE(3)
#endif
#undef WRITE
}

/* Vector n holds the pieces of lanes n, n + WIDTH and so on. */
#define READ(lane) (__m128d) OF_T(es_read_piece)(AT(lane), wanted)
#if BYTES == 64
#define JOINED(n)                                                                              \
  (T) _mm512_insertf64x2(                                                                      \
      _mm512_insertf64x2(_mm512_insertf64x2(_mm512_castpd128_pd512(READ(n)), READ(n + WIDTH), 1), \
                         READ(n + 2 * WIDTH), 2),                                              \
      READ(n + 3 * WIDTH), 3)
#define PART(v, n) (PIECE) _mm512_extractf64x2_pd((__m512d)v, n)
#elif BYTES == 32
#define JOINED(n) (T) _mm256_insertf128_pd(_mm256_castpd128_pd256(READ(n)), READ(n + WIDTH), 1)
#define PART(v, n) \
  (PIECE)(n ? _mm256_extractf128_pd((__m256d)v, 1) : _mm256_castpd256_pd128((__m256d)v))
#else
#define JOINED(n) OF_T(es_read_piece)(AT(n), wanted)
#define PART(v, n) v
#endif

ES_INLINE void OF_T(read_pieces)(T *fields, ROWS rows, int64_t skip, unsigned wanted) {
  fields[0] = JOINED(0), fields[1] = JOINED(1);
#if WIDTH == 4
  fields[2] = JOINED(2), fields[3] = JOINED(3);
#endif
  OF_T(es_transpose_pieces)(fields, WIDTH);
}

ES_INLINE void OF_T(write_pieces)(T *fields, ROWS rows, int64_t skip, unsigned wanted) {
  OF_T(es_transpose_pieces)(fields, WIDTH);
#define WRITE(lane) \
  OF_T(es_write_piece)(AT(lane), PART(fields[lane % WIDTH], lane / WIDTH), wanted);
  EACH_LANE(WRITE)
#undef WRITE
}

#undef READ
#undef JOINED
#undef PART

#if BYTES == 64

#define WIDE (N / 2)
#define IS_WHOLE (wanted == (1u << WIDE) - 1)
#if BITS == 64
#define WIDE_MOVE(operation, ...) JOIN(_mm256_, operation, _epi64)(__VA_ARGS__)
#else
#define WIDE_MOVE(operation, ...) JOIN(_mm256_, operation, _epi32)(__VA_ARGS__)
#endif

ES_INLINE void OF_T(read_wide_pieces)(T *fields, ROWS rows, int64_t skip, unsigned wanted) {
#define READ(lane) \
  wanted >> (WIDE - 1) ? _mm256_loadu_si256((void *)AT(lane)) \
                       : WIDE_MOVE(maskz_loadu, wanted, AT(lane))
#define JOINED(n) \
  fields[n] = (T)_mm512_inserti64x4(_mm512_castsi256_si512(READ(n)), READ(n + WIDE), 1);
#if BITS == 64
  EACH_OF_4(JOINED)
#else
  EACH_OF_8(JOINED)
#endif
#undef READ
#undef JOINED
  OF_T(es_transpose_pieces)(fields, WIDE);
}

ES_INLINE void OF_T(es_write_wide_piece)(char *p, __m256i piece, unsigned wanted, bool is_last) {
  if (IS_WHOLE) {
    _mm256_storeu_si256((void *)p, piece);
  } else if (is_last) { /* the next load would wait for a masked store that only reached over it */
    OF_T(es_write_piece)(p, (PIECE)_mm256_castsi256_si128(piece), wanted & ((1u << WIDTH) - 1));
    OF_T(es_write_piece)(p + 16, (PIECE)_mm256_extracti128_si256(piece, 1), wanted >> WIDTH);
  } else {
    WIDE_MOVE(mask_storeu, p, wanted, piece);
  }
}

ES_INLINE void OF_T(write_wide_pieces)(T *fields, ROWS rows, int64_t skip, unsigned wanted) {
  OF_T(es_transpose_pieces)(fields, WIDE);
#define PART(v, n) n ? _mm512_extracti64x4_epi64((__m512i)v, 1) : _mm512_castsi512_si256((__m512i)v)
#define WRITE(lane) \
  OF_T(es_write_wide_piece)(AT(lane), PART(fields[lane % WIDE], lane / WIDE), wanted, \
                            lane == N - 1);
  EACH_LANE(WRITE)
#undef PART
#undef WRITE
}

#undef WIDE
#undef IS_WHOLE
#undef WIDE_MOVE

#endif

/* ---- Whole vectors: with AVX-512, for records of 2 to 4 elements that follow one another ---- */

#if ES_VECTOR_BYTES == 64

/* The elements that live lanes want, as one bit for each element of memory. */
ES_INLINE uint64_t OF_T(es_elements_wanted)(int count, unsigned wanted, MASK on) {
  uint64_t firsts = ((UINT64_C(1) << (16 * count - 1) << 1) - 1) / ((1u << count) - 1);
#ifdef __BMI2__
  return _pdep_u64(on, firsts) * wanted;
#else
#define OR_FIRST(lane) | (uint64_t)(on >> lane & 1) << lane * count
  return ((0 EACH_LANE(OR_FIRST)) & firsts) * wanted;
#undef OR_FIRST
#endif
}

/* From `count` vectors laid end to end. */
ES_INLINE T OF_T(es_pick)(const T *v, int count, INTEGERS places) {
  T early = __builtin_shuffle(v[0], v[1], places);
  if (count == 2) return early;
  INTEGERS is_early = places < 2 * N;
  if (count == 3)
    return __builtin_shuffle(early, v[2], (is_early & LANES) | (~is_early & (places - N)));
  T late = __builtin_shuffle(v[2], v[3], places);
  return __builtin_shuffle(early, late, LANES + (~is_early & N));
}

ES_INLINE void OF_T(read_records)(T *fields, const void *p, int count, unsigned wanted, MASK on) {
  uint64_t live = OF_T(es_elements_wanted)(count, wanted, on);
  T whole[4];
  INTEGERS firsts = LANES * NUMBER(count);
#define READ(n) if (n < count) whole[n] = OF_T(read)((const char *)p + n * BYTES, live >> n * N);
#define PICK(n) if (wanted >> n & 1) fields[n] = OF_T(es_pick)(whole, count, firsts + n);
  EACH_OF_4(READ)
  EACH_OF_4(PICK)
#undef READ
#undef PICK
}

ES_INLINE void OF_T(write_records)(const T *fields, void *p, int count, unsigned wanted, MASK on) {
  uint64_t live = OF_T(es_elements_wanted)(count, wanted, on);
  INTEGERS lanes = LANES;
#define WRITE(n)                                                                          \
  if (n < count) {                                                                        \
    INTEGERS element = lanes + n * N, lane = element / NUMBER(count);                     \
    T whole = OF_T(es_pick)(fields, count, (element - lane * NUMBER(count)) * N + lane);  \
    OF_T(write)((char *)p + n * BYTES, whole, live >> n * N);                             \
  }
  EACH_OF_4(WRITE)
#undef WRITE
}

#endif

#undef SIZE
#undef LANES
#undef NUMBER
#undef ROWS
#undef WIDTH
#undef AT
#undef PIECE

#endif
