/* Template: sums.c for the type REAL, which has FRACTION bits after the point. */

#define OWN(name) NAMED(name, of, REAL)

#ifdef __x86_64__
#define BYTES 64
#define TARGET __attribute__((target("avx512f,avx512dq")))
#include "sums_block.h"
#define BYTES 32
#define TARGET __attribute__((target("avx2")))
#include "sums_block.h"
#endif
#define BYTES 16
#define TARGET
#include "sums_block.h"

/* The chains of several sums overlap, so four take no longer than one. */
static inline __attribute__((always_inline)) void
OWN(add_each)(int sums, REAL *const *totals, const REAL *const *terms, int64_t count) {
  REAL total[AT_ONCE];
#pragma GCC unroll 4
  for (int n = 0; n < sums; n++) total[n] = *totals[n];
  for (int64_t i = 0; i < count; i++)
#pragma GCC unroll 4
    for (int n = 0; n < sums; n++) total[n] += terms[n][i];
#pragma GCC unroll 4
  for (int n = 0; n < sums; n++) *totals[n] = total[n];
}

typedef int64_t OWN(adder)(REAL *sum, const REAL *terms, int64_t count);

static __attribute__((optimize("no-tree-vectorize"))) void
OWN(add_few)(int sums, REAL *totals, const REAL *const *terms, int64_t count, OWN(adder) *add_blocks) {
  /* Each sum has got to `done`, and goes term by term up to `slow_until`. One whose blocks keep
     failing, as it does if it wanders round zero, tries them less and less often. */
  int64_t done[AT_ONCE] = {0}, slow_until[AT_ONCE] = {0}, pause[AT_ONCE], slowly = 0;
  for (int n = 0; n < sums; n++) pause[n] = es_added_slowly ? LONGEST_PAUSE / 4 : BLOCK;
  for (;;) {
    REAL *slow[AT_ONCE];
    const REAL *its_terms[AT_ONCE];
    int64_t length = count;
    int left = 0;
    for (int n = 0; n < sums; n++) {
      if (done[n] == slow_until[n] && done[n] < count) {
        int64_t added = add_blocks ? add_blocks(&totals[n], terms[n] + done[n], count - done[n]) : 0;
        done[n] += added;
        if (added) pause[n] = BLOCK;
        slow_until[n] = es_least(done[n] + pause[n], count);
        pause[n] = es_least(2 * pause[n], LONGEST_PAUSE);
      }
      if (done[n] == count) continue;
      length = es_least(length, slow_until[n] - done[n]);
      slow[left] = &totals[n], its_terms[left++] = terms[n] + done[n];
    }
    if (left == 0) break;
    if (left == 1) OWN(add_each)(1, slow, its_terms, length);
    if (left == 2) OWN(add_each)(2, slow, its_terms, length);
    if (left == 3) OWN(add_each)(3, slow, its_terms, length);
    if (left == 4) OWN(add_each)(4, slow, its_terms, length);
    for (int n = 0; n < sums; n++) done[n] += done[n] < count ? length : 0;
    slowly += length;
  }
  es_added_slowly = slowly > count - count / 4;
}

void ADD_IN_ORDER(int sums, REAL *totals, const REAL *const *terms, int64_t count, int vector_bytes) {
  OWN(adder) *add_blocks = NAMED(add_blocks, REAL, 16);
#ifdef __x86_64__
  if (vector_bytes == 32) add_blocks = NAMED(add_blocks, REAL, 32);
  if (vector_bytes == 64) add_blocks = NAMED(add_blocks, REAL, 64);
#endif
  (void)vector_bytes;
  if (!rounds_to_nearest()) add_blocks = NULL;
  for (int n = 0; n < sums; n += AT_ONCE)
    OWN(add_few)(es_least(sums - n, AT_ONCE), totals + n, terms + n, count, add_blocks);
}

#undef OWN
#undef REAL
#undef BITS
#undef FRACTION
#undef ADD_IN_ORDER
