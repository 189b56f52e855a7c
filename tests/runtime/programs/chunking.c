/* Checks how es_map and es_reduce cut many spaces, and prints a digest of the reductions. */
#include <stdatomic.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"
#include "runtime.h"

typedef struct {
  const es_space *space;
  _Atomic int *visits;
  int *owners;
} visit_log;

static int64_t elements_in(const es_space *space) {
  int64_t elements = 1;
  for (int d = 0; d < space->rank; d++) elements *= space->extent[d] > 0 ? space->extent[d] : 0;
  return elements;
}

/* Checks the piece of a row, and returns how many elements come before it. */
static int64_t position_of(const es_rows *rows, const es_space *space) {
  CHECK(1 <= rows->from && rows->from <= rows->to && rows->to <= space->extent[0]);
  CHECK((rows->from - 1) % space->lanes == 0);
  CHECK(rows->to == space->extent[0] || rows->to % space->lanes == 0);
  int64_t row = 0;
  for (int d = space->rank - 1; d >= 1; d--) {
    CHECK(1 <= rows->index[d] && rows->index[d] <= space->extent[d]);
    row = row * space->extent[d] + rows->index[d] - 1;
  }
  return row * space->extent[0] + rows->from - 1;
}

static void visit(const void *operands, es_rows *rows) {
  static atomic_int threads_seen;
  static _Thread_local int thread;
  if (!thread) thread = ++threads_seen;
  const visit_log *log = operands;
  while (es_next_row(rows)) {
    int64_t first = position_of(rows, log->space);
    for (int64_t i = first; i <= first + rows->to - rows->from; i++) {
      log->visits[i]++;
      log->owners[i] = thread;
    }
  }
}

static void check_map(const es_space *space) {
  int64_t elements = elements_in(space);
  visit_log log = {space, calloc(elements + 1, sizeof(int)), calloc(elements + 1, sizeof(int))};
  es_map(0, space, visit, &log);
  int changes = 0;
  for (int64_t i = 0; i < elements; i++) {
    CHECK(log.visits[i] == 1);
    changes += i > 0 && log.owners[i] != log.owners[i - 1];
  }
  CHECK(space->uneven || changes < es_all_threads);
  free((void *)log.visits);
  free(log.owners);
}

/* The digest changes with the edges of the blocks and with their tree. */
typedef struct {
  int64_t first, end;
  uint64_t digest;
} span;

static void find_span(const void *space, es_rows *rows, void *partial) {
  span *found = partial;
  CHECK((uintptr_t)partial % _Alignof(span) == 0);
  *found = (span){-1, -1, 0};
  while (es_next_row(rows)) {
    int64_t position = position_of(rows, space);
    if (found->first < 0) found->first = found->end = position;
    CHECK(position == found->end);
    found->end += rows->to - rows->from + 1;
  }
}

static void join_spans(void *result, const void *partial) {
  span *whole = result;
  const span *next = partial;
  CHECK(next->first == whole->end && next->end > next->first);
  whole->end = next->end;
  whole->digest = whole->digest * 1099511628211 + next->digest * 31 + next->end;
}

static void fill_and_find_span(const void *space, es_rows *rows, void *partial) {
  memset(partial, 1, 5000);
  find_span(space, rows, partial);
}

static uint64_t check_reduce(const es_space *space, bool large_partial) {
  span whole = {0};
  if (large_partial) es_reduce(1, space, fill_and_find_span, space, join_spans, &whole, 5000);
  else es_reduce(1, space, find_span, space, join_spans, &whole, sizeof whole);
  CHECK(whole.end == elements_in(space));
  return whole.digest;
}

static es_space random_space(void) {
  static const double costs[] = {0, 0.25, 3, 100, 1e6};
  es_space space = {.rank = 1 + random_bits() % 4, .lanes = 1 << random_bits() % 5};
  int widest = space.rank == 1 ? 5000 : space.rank == 2 ? 70 : 12;
  for (int d = 0; d < space.rank; d++)
    space.extent[d] = (int)(random_bits() % (random_bits() % 4 ? widest : 4)) - 1;
  space.cost = costs[random_bits() % 5];
  space.uneven = random_bits() % 2;
  return space;
}

static void count_elements(const void *total, es_rows *rows) {
  while (es_next_row(rows)) {
    position_of(rows, rows->space);
    *(_Atomic int64_t *)total += rows->to - rows->from + 1;
  }
}

int main(void) {
  uint64_t digest = 0;
  for (int round = 0; round < 200; round++) {
    es_space space = random_space();
    check_map(&space);
    digest = digest * 31 + check_reduce(&space, false);
    if (round % 4 == 0) CHECK(check_reduce(&space, true) == check_reduce(&space, false));
  }

  es_space deepest = {.rank = ES_MAX_RANK, .lanes = 4, .cost = 1e4};
  for (int d = 0; d < ES_MAX_RANK; d++) deepest.extent[d] = 1 + d % 2;
  check_map(&deepest);

  const es_space huge[] = {{1, {(INT64_C(1) << 40) + 5}, 16, 1, false},
                           {2, {(INT64_C(1) << 31) + 3, 5}, 8, 1, true},
                           {3, {100003, 300, 101}, 8, 1, false}};
  for (int i = 0; i < 3; i++) {
    _Atomic int64_t total = 0;
    es_map(2, &huge[i], count_elements, (void *)&total);
    CHECK(total == elements_in(&huge[i]));
    digest = digest * 31 + check_reduce(&huge[i], false);
  }
  printf("%llx\n", (unsigned long long)digest);
}
