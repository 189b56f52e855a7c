/* Template: T's moves of a few neighbouring elements for each lane, wherever the lanes lie.

   Each lane's neighbours are a row, which one load takes. Transposing N rows then gives a vector
   for each neighbour, at about a third of the cost of gathering it.

       row of lane 0:  x0 y0 z0          columns[0]:  x0 x1 ...
       row of lane 1:  x1 y1 z1    ->    columns[1]:  y0 y1 ...
       ...                               columns[2]:  z0 z1 ...

   The row of lane l starts at base + offsets[l], and its elements are `step` bytes apart. */

#if BITS >= 32

#define SIZE (BITS / 8)
#define LANES ((INTEGERS){EACH_LANE(LANE_NUMBER)})
#define AT(lane, n) (*(OF_T(es_element) *)(rows.at[lane] + (n) * step))
#define WHOLE_ROW(lane, n) (*(OF_T(es_row) *)&AT(lane, n))
typedef T OF_T(es_row) __attribute__((aligned(1), may_alias));

/* Swaps the blocks of `span` elements that lie off the diagonal. */
ES_INLINE void OF_T(es_swap_blocks)(T *v, int span) {
  if (span >= N) return;
  INTEGERS low = LANES + (((LANES & span) != 0) & (N - span));
#define SWAP(row)                                          \
  if (!(row & span)) {                                     \
    T a = v[row], b = v[row | span];                       \
    v[row] = __builtin_shuffle(a, b, low);                 \
    v[row | span] = __builtin_shuffle(a, b, low + span);   \
  }
  EACH_LANE(SWAP)
#undef SWAP
}

/* In these orders, the most shuffles fall away when only the first few columns matter. */
ES_INLINE void OF_T(es_to_columns)(T *v) {
#if N > 8
  OF_T(es_swap_blocks)(v, 8);
#endif
  OF_T(es_swap_blocks)(v, 4), OF_T(es_swap_blocks)(v, 2), OF_T(es_swap_blocks)(v, 1);
}

ES_INLINE void OF_T(es_to_rows)(T *v) {
  OF_T(es_swap_blocks)(v, 1), OF_T(es_swap_blocks)(v, 2), OF_T(es_swap_blocks)(v, 4);
#if N > 8
  OF_T(es_swap_blocks)(v, 8);
#endif
}

/* ---- Runs: the first counts[l] elements of each row, for the trips of an inner loop ----

   Dead lanes point at the panel, since even a masked move is slow on a page that is not there. */

#define WANTS(n) (on & OF(I32, gt)(counts, OF(I32, splat)(n)))

/* The CPU does not foresee loads that jump from row to row. If the rows lie close, the next lanes'
   follow them, and otherwise these lanes go on down their own. */
ES_INLINE int64_t OF_T(es_bytes_ahead)(I64 offsets) {
  uint64_t span = (uint64_t)offsets[N - 1] - (uint64_t)offsets[0];
  span += span / (N - 1);
  return span < 1024 ? 4 * span : span <= 8192 ? span : 64 * SIZE;
}
#define FORESEE(lane) __builtin_prefetch((char *)&AT(lane, done) + ahead);

#if ES_VECTOR_BYTES == 64
/* For each lane, the mask of the elements that it wants from the one at `done` on. */
ES_INLINE void OF_T(es_row_masks)(int32_t *masks, I32 counts, int done, MASK on) {
  I32 left = OF(I32, min)(OF(I32, select)(WANTS(done), counts - done, (I32){0}), OF(I32, splat)(N));
  OF(I32, es_row) *all = (void *)masks;
  *all = (OF(I32, splat)(1) << left) - 1;
  __asm__("" : "+m"(*all));
}
#endif

ES_OUT_OF_LINE void OF_T(read_runs)(T *columns, const void *base, I64 offsets, int64_t step,
                                    I32 counts, MASK on) {
  const OF(I64, es_addresses) rows = OF(I64, es_rows_of)(base, offsets, 0, on, columns);
  int64_t done = 0, ahead = OF_T(es_bytes_ahead)(offsets);
  T v[N];
#define KEEP(n) columns[done + n] = v[n];
#if ES_VECTOR_BYTES == 64
  for (int32_t masks[N]; step == SIZE && OF_MASK(any)(WANTS(done)); done += N) {
    OF_T(es_row_masks)(masks, counts, done, on);
#define READ(lane) v[lane] = OF_T(read)(&AT(lane, done), masks[lane]);
#else
  for (; step == SIZE && OF_MASK(all)(WANTS(done + N - 1)); done += N) {
#define READ(lane) v[lane] = WHOLE_ROW(lane, done);
#endif
    EACH_LANE(READ)
    EACH_LANE(FORESEE)
    OF_T(es_to_columns)(v);
    EACH_LANE(KEEP)
  }
  for (; OF_MASK(any)(WANTS(done)); done++)
    columns[done] = OF_T(gather)((const char *)base + done * step, offsets, WANTS(done));
#undef READ
#undef KEEP
}

ES_OUT_OF_LINE void OF_T(write_runs)(const T *columns, void *base, I64 offsets, int64_t step,
                                     I32 counts, MASK on) {
  const OF(I64, es_addresses) rows = OF(I64, es_rows_of)(base, offsets, 0, on, columns);
  int64_t done = 0, ahead = OF_T(es_bytes_ahead)(offsets);
  T v[N];
#define TAKE(n) v[n] = columns[done + n];
#if ES_VECTOR_BYTES == 64
  for (int32_t masks[N]; step == SIZE && OF_MASK(any)(WANTS(done)); done += N) {
    OF_T(es_row_masks)(masks, counts, done, on);
#define WRITE(lane) OF_T(write)(&AT(lane, done), v[lane], masks[lane]);
#else
  for (; step == SIZE && OF_MASK(all)(WANTS(done + N - 1)); done += N) {
#define WRITE(lane) WHOLE_ROW(lane, done) = v[lane];
#endif
    EACH_LANE(FORESEE)
    EACH_LANE(TAKE)
    OF_T(es_to_rows)(v);
    EACH_LANE(WRITE)
  }
  for (; OF_MASK(any)(WANTS(done)); done++)
    OF_T(scatter)((char *)base + done * step, offsets, columns[done], WANTS(done));
#undef WRITE
#undef TAKE
}

#undef WANTS
#undef FORESEE

/* ---- Records: the elements that the constant `wanted` has bits for, as fields are ---- */

ES_INLINE void OF_T(es_write_exactly)(void *p, T v, unsigned wanted) {
#define WRITE(n) if (wanted >> n & 1) ((OF_T(es_element) *)p)[n] = v[n];
  if (wanted == ALL_BITS) *(OF_T(es_row) *)p = v;
  else { EACH_LANE(WRITE) }
#undef WRITE
}

#if ES_VECTOR_BYTES == 64 && BYTES == 64
/* A load or store of half the width crosses fewer cache lines. */
#define IS_SHORT (wanted < 1 << N / 2)
#define SHORT(operation) JOIN(_mm256_, operation, _, SUFFIX)
#if REAL
#define CAST(from, to) JOIN(_mm512_cast, SUFFIX, from, JOIN(_, SUFFIX, to))
#else
#define CAST(from, to) JOIN(_mm512_castsi, from, _si, to)
#endif
ES_INLINE T OF_T(es_read_row)(const void *p, unsigned wanted) {
  return IS_SHORT ? OUT(CAST(256, 512)(SHORT(maskz_loadu)(wanted, p))) : OF_T(read)(p, wanted);
}
ES_INLINE void OF_T(es_write_row)(void *p, T v, unsigned wanted) {
  if (IS_SHORT) SHORT(mask_storeu)(p, wanted, CAST(512, 256)(IN(v)));
  else OF_T(write)(p, v, wanted);
}
#undef IS_SHORT
#undef SHORT
#undef CAST
#elif ES_VECTOR_BYTES == 64
ES_INLINE T OF_T(es_read_row)(const void *p, unsigned wanted) { return OF_T(read)(p, wanted); }
ES_INLINE void OF_T(es_write_row)(void *p, T v, unsigned wanted) { OF_T(write)(p, v, wanted); }
#else
ES_INLINE T OF_T(es_read_row)(const void *p, unsigned wanted) {
  if (wanted == ALL_BITS) return *(const OF_T(es_row) *)p;
#define READ(n) wanted >> n & 1 ? ((const OF_T(es_element) *)p)[n] : 0,
  return (T){EACH_LANE(READ)};
#undef READ
}
ES_INLINE void OF_T(es_write_row)(void *p, T v, unsigned wanted) {
  OF_T(es_write_exactly)(p, v, wanted);
}
#endif

/* For elements with gaps between them. */
ES_OUT_OF_LINE void OF_T(es_move_record)(T *columns, void *base, I64 offsets, int64_t step,
                                         unsigned wanted, MASK on, bool writes) {
  for (; wanted; wanted &= wanted - 1) {
    int n = __builtin_ctz(wanted);
    if (writes) OF_T(scatter)((char *)base + n * step, offsets, columns[n], on);
    else columns[n] = OF_T(gather)((char *)base + n * step, offsets, on);
  }
}

#define COPY_OUT(n) if (wanted >> n & 1) columns[n] = apart[n];
#define COPY_IN(n) if (wanted >> n & 1) apart[n] = columns[n];

/* `stride` is 0, or else the offsets are its multiples. */
ES_INLINE void OF_T(read_record)(T *columns, const void *base, I64 offsets, int64_t stride,
                                 int64_t step, unsigned wanted, MASK on) {
  if (ES_LIKELY(step == SIZE)) {
    const OF(I64, es_addresses) rows = OF(I64, es_rows_of)(base, offsets, stride, on, es_zeros);
#define READ(lane) columns[lane] = OF_T(es_read_row)(rows.at[lane], wanted);
    EACH_LANE(READ)
#undef READ
    /* Once for each line, if the rows are known to share them. */
#define FORESEE(lane)                                                                       \
  if (!__builtin_constant_p(stride) || (lane + 1) * stride / 64 != lane * stride / 64)      \
    __builtin_prefetch((const char *)base + (lane + 8 * N) * stride);
    EACH_LANE(FORESEE)
#undef FORESEE
    OF_T(es_to_columns)(columns);
  } else {
    T apart[N];
    OF_T(es_move_record)(apart, (void *)base, offsets, step, wanted, on, false);
    EACH_LANE(COPY_OUT)
  }
}

ES_INLINE void OF_T(write_record)(T *columns, void *base, I64 offsets, int64_t stride,
                                  int64_t step, unsigned wanted, MASK on) {
  if (ES_LIKELY(step == SIZE)) {
    T unused;
    const OF(I64, es_addresses) rows = OF(I64, es_rows_of)(base, offsets, stride, on, &unused);
    OF_T(es_to_rows)(columns);
    /* The next vector's first load would wait for a masked store that only reached over it. */
#define WRITE(lane)                                                                   \
  if (lane == N - 1) OF_T(es_write_exactly)(rows.at[lane], columns[lane], wanted);    \
  else OF_T(es_write_row)(rows.at[lane], columns[lane], wanted);
    EACH_LANE(WRITE)
#undef WRITE
  } else {
    T apart[N];
    EACH_LANE(COPY_IN)
    OF_T(es_move_record)(apart, base, offsets, step, wanted, on, true);
  }
}

#undef COPY_OUT
#undef COPY_IN
#undef SIZE
#undef LANES
#undef AT
#undef WHOLE_ROW

#endif
