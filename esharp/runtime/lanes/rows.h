/* Template: T's moves of a run of neighbouring elements for each lane, wherever the lanes lie.

   Each lane's run is a row, and one load takes N elements of it. Transposing N rows then gives a
   vector for each of those, at about a third of the cost of gathering it.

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

ES_INLINE void OF_T(es_transpose)(T *v) {
#if N > 8
  OF_T(es_swap_blocks)(v, 8);
#endif
  OF_T(es_swap_blocks)(v, 4), OF_T(es_swap_blocks)(v, 2), OF_T(es_swap_blocks)(v, 1);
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
  const OF(I64, es_addresses) rows = OF(I64, es_rows_of)(base, offsets, on, columns);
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
    OF_T(es_transpose)(v);
    EACH_LANE(KEEP)
  }
  for (; OF_MASK(any)(WANTS(done)); done++)
    columns[done] = OF_T(gather)((const char *)base + done * step, offsets, WANTS(done));
#undef READ
#undef KEEP
}

ES_OUT_OF_LINE void OF_T(write_runs)(const T *columns, void *base, I64 offsets, int64_t step,
                                     I32 counts, MASK on) {
  const OF(I64, es_addresses) rows = OF(I64, es_rows_of)(base, offsets, on, columns);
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
    OF_T(es_transpose)(v);
    EACH_LANE(WRITE)
  }
  for (; OF_MASK(any)(WANTS(done)); done++)
    OF_T(scatter)((char *)base + done * step, offsets, columns[done], WANTS(done));
#undef WRITE
#undef TAKE
}

#undef WANTS
#undef FORESEE

#undef SIZE
#undef LANES
#undef AT
#undef WHOLE_ROW

#endif
