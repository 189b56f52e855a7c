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

static __attribute__((optimize("no-tree-vectorize"))) void
OWN(add_few)(int sums, REAL *totals, const REAL *const *terms, int64_t count,
             bool (*add_block)(REAL *, const REAL *)) {
  /* A sum whose blocks keep failing, as one that wanders round zero, tries less and less often. */
  int pause[AT_ONCE] = {0}, paused[AT_ONCE] = {0};
  int64_t slowly = 0;
  for (int64_t done = 0; done < count; done += BLOCK) {
    REAL *slow[AT_ONCE];
    const REAL *its_terms[AT_ONCE];
    int64_t length = es_least(count - done, BLOCK);
    int left = 0;
    for (int n = 0; n < sums; n++) {
      if (add_block && length == BLOCK && paused[n]-- <= 0) {
        if (add_block(&totals[n], terms[n] + done)) {
          pause[n] = paused[n] = 0;
          continue;
        }
        paused[n] = pause[n];
        pause[n] = es_least(2 * pause[n] + 1, LONGEST_PAUSE);
      }
      slow[left] = &totals[n], its_terms[left++] = terms[n] + done;
    }
    if (left == 1) OWN(add_each)(1, slow, its_terms, length);
    if (left == 2) OWN(add_each)(2, slow, its_terms, length);
    if (left == 3) OWN(add_each)(3, slow, its_terms, length);
    if (left == 4) OWN(add_each)(4, slow, its_terms, length);
    slowly += left ? length : 0;
  }
  es_added_slowly = slowly > count - count / 4;
}

void ADD_IN_ORDER(int sums, REAL *totals, const REAL *const *terms, int64_t count, int vector_bytes) {
  bool (*add_block)(REAL *, const REAL *) = NAMED(add_block, REAL, 16);
#ifdef __x86_64__
  if (vector_bytes == 32) add_block = NAMED(add_block, REAL, 32);
  if (vector_bytes == 64) add_block = NAMED(add_block, REAL, 64);
#endif
  (void)vector_bytes;
  if (!rounds_to_nearest()) add_block = NULL;
  for (int n = 0; n < sums; n += AT_ONCE)
    OWN(add_few)(es_least(sums - n, AT_ONCE), totals + n, terms + n, count, add_block);
}

#undef OWN
#undef REAL
#undef BITS
#undef FRACTION
#undef ADD_IN_ORDER
