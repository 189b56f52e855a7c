/* Tells whether the subscripts of a store repeat. With no memory for that, it says they may. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "runtime.h"

/* The key of a trip that stores nothing, as in preconditions/stores.py. */
#define NO_KEY INT64_MIN

enum { MOST_BITS_FOR_A_KEY = 512 }; /* keys that lie farther apart are sorted instead */

typedef struct {
  const char *first;
  int64_t count, stride;
} key_list;

#define FOR_EACH_KIND static inline __attribute__((always_inline))

FOR_EACH_KIND int64_t key_at(key_list keys, int bytes, int64_t position) {
  const char *key = keys.first + position * keys.stride;
  switch (bytes) {
  case 1: return *(const int8_t *)key;
  case 2: return *(const int16_t *)key;
  case 4: return *(const int32_t *)key;
  default: return *(const int64_t *)key;
  }
}

/* For qsort_r, since under -fno-underscoring `qsort` may well be a subroutine of the user's. */
static int compare_first_integers(const void *a, const void *b, void *unused) {
  (void)unused;
  int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
  return (first > second) - (first < second);
}

FOR_EACH_KIND bool distinct_by_sorting(key_list keys, int bytes) {
  int64_t *sorted = malloc(keys.count * sizeof *sorted);
  if (!sorted) return false;
  for (int64_t i = 0; i < keys.count; i++) sorted[i] = key_at(keys, bytes, i);
  qsort_r(sorted, keys.count, sizeof *sorted, compare_first_integers, NULL);
  bool distinct = true;
  for (int64_t i = 1; i < keys.count; i++)
    distinct &= sorted[i] != sorted[i - 1] || sorted[i] == NO_KEY;
  free(sorted);
  return distinct;
}

FOR_EACH_KIND bool distinct_by_bits(key_list keys, int bytes, int64_t least, int64_t greatest) {
  uint64_t *seen = calloc((greatest - least) / 64 + 1, sizeof *seen), repeated = 0;
  if (!seen) return false;
  for (int64_t i = 0; i < keys.count && !repeated; i++) {
    int64_t key = key_at(keys, bytes, i);
    if (key == NO_KEY) continue;
    uint64_t *word = &seen[(uint64_t)(key - least) / 64], bit = 1ull << ((key - least) & 63);
    repeated = *word & bit;
    *word |= bit;
  }
  free(seen);
  return !repeated;
}

FOR_EACH_KIND bool distinct(key_list keys, int bytes) {
  int64_t least = INT64_MAX, greatest = NO_KEY, rises = 0, falls = 0;
  for (int64_t i = 1; i < keys.count; i++) {
    rises += key_at(keys, bytes, i) > key_at(keys, bytes, i - 1);
    falls += key_at(keys, bytes, i) < key_at(keys, bytes, i - 1);
  }
  if (es_most(rises, falls) >= keys.count - 1) return true;
  for (int64_t i = 0; i < keys.count; i++) {
    int64_t key = key_at(keys, bytes, i);
    least = es_least(least, key == NO_KEY ? INT64_MAX : key);
    greatest = es_most(greatest, key);
  }
  if (greatest <= least) return distinct_by_sorting(keys, bytes);
  bool are_sparse = ((uint64_t)greatest - least) / MOST_BITS_FOR_A_KEY > (uint64_t)keys.count;
  return are_sparse ? distinct_by_sorting(keys, bytes)
                    : distinct_by_bits(keys, bytes, least, greatest);
}

static int64_t elements_of(const CFI_cdesc_t *array) {
  int64_t count = 1;
  for (int d = 0; d < array->rank; d++) count *= es_most(array->dim[d].extent, 0);
  return count;
}

__attribute__((optimize("tree-vectorize", "vect-cost-model=dynamic"))) bool
esharp_distinct(const CFI_cdesc_t *array) {
  const char *first = array->base_addr;
  int64_t count = elements_of(array), stride = array->dim[0].sm;
  switch (array->elem_len) {
  case 1: return distinct((key_list){first, count, stride}, 1);
  case 2: return distinct((key_list){first, count, stride}, 2);
  case 4: /* with a constant stride, the scans are vectorised */
    return stride == 4 ? distinct((key_list){first, count, 4}, 4)
                       : distinct((key_list){first, count, stride}, 4);
  case 8: return distinct((key_list){first, count, stride}, 8);
  default: return false;
  }
}

/* A range whose low end is above its high one is empty. */
bool esharp_disjoint(const CFI_cdesc_t *low_ends, const CFI_cdesc_t *high_ends) {
  const int64_t *lows = low_ends->base_addr, *highs = high_ends->base_addr;
  int64_t given = elements_of(low_ends), count = 0;
  struct {
    int64_t low, high;
  } *ranges = malloc(given * sizeof *ranges + 1);
  if (!ranges) return false;
  bool is_sorted = true, disjoint = true;
  for (int64_t i = 0; i < given; i++) {
    if (lows[i] > highs[i]) continue;
    is_sorted &= count == 0 || ranges[count - 1].low <= lows[i];
    ranges[count].low = lows[i], ranges[count++].high = highs[i];
  }
  if (!is_sorted) qsort_r(ranges, count, sizeof *ranges, compare_first_integers, NULL);
  for (int64_t i = 1; i < count; i++) disjoint &= ranges[i - 1].high < ranges[i].low;
  free(ranges);
  return disjoint;
}
