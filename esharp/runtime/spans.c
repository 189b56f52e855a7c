/* Measures spans, and tells whether they overlap. A wrong "yes, they may" costs only speed. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "esharp_spans.h"

int64_t esharp_address(const void *place) { return (int64_t)place; }

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

/* The kernel reads the set of signals before it finds that the request means nothing. */
static bool can_read(int64_t page) {
  return syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(int64_t)) == 0 || errno != EFAULT;
}

/* To be mapped is not enough: a large array often lies just below the guard page of a stack.
   Linux before 5.14 must be asked page by page, which is also much the faster way for a few. No
   answer is kept, since memory may be freed. */
bool esharp_mapped(int64_t from, int64_t to) {
  enum { FEW_PAGES = 8 };
  if (to <= from) return true;
  const int saved = errno;
  const int64_t size = sysconf(_SC_PAGESIZE);
  int64_t page = from - from % size;
  const bool is_short = to - page <= FEW_PAGES * size;
  if (!is_short && madvise((void *)page, to - page, MADV_POPULATE_READ) == 0) page = to;
  else if (is_short || errno == EINVAL)
    while (page < to && can_read(page)) page += size;
  errno = saved;
  return page >= to;
}

void esharp_keep_order(void) {}

void esharp_start_span(es_span *span, const void *first, int64_t bytes) {
  span->bytes = bytes;
  span->origin = span->low = (int64_t)first;
  span->high = span->low + bytes;
  span->rank = 0;
}

/* It counts as one long element. */
void esharp_span_between(es_span *span, const void *first, int64_t bytes, const void *last) {
  int64_t reach = (int64_t)last - (int64_t)first;
  esharp_start_span(span, first, reach < 0 ? 0 : reach + bytes);
}

static void add_axis(es_span *span, int64_t stride, int64_t count) {
  if (count <= 0) span->bytes = 0;
  if (span->bytes == 0) return;
  int64_t reach = stride * (count - 1);
  *(reach < 0 ? &span->low : &span->high) += reach;
  if (span->rank < ES_SPAN_AXES) span->stride[span->rank] = stride, span->count[span->rank] = count;
  span->rank++;
}

void esharp_widen_span(es_span *span, const void *last, int64_t count) {
  int64_t reach = (int64_t)last - span->origin;
  bool is_dense = reach == span->bytes * (count - 1); /* the usual case, which needs no division */
  add_axis(span, is_dense || count <= 1 ? span->bytes : reach / (count - 1), count);
}

/* gfortran passes a CLASS(*) scalar as a structure that starts with the object's address. */
void __esharp_runtime_MOD_esharp_start_object_span(es_span *span, const void *const *first,
                                                   int64_t bytes) {
  esharp_start_span(span, *first, bytes);
}

void __esharp_runtime_MOD_esharp_widen_object_span(es_span *span, const void *const *last,
                                                   int64_t count) {
  esharp_widen_span(span, *last, count);
}

int64_t __esharp_runtime_MOD_esharp_object_address(const int64_t *object) { return object[0]; }

/* The second field of that structure. */
int64_t __esharp_runtime_MOD_esharp_type_table(const int64_t *object) { return object[1]; }

void es_span_of_view(es_span *span, const es_view *view) {
  esharp_start_span(span, view->base, view->base ? view->bytes : 0);
  for (int d = 0; d < view->rank; d++) add_axis(span, view->stride[d], view->extent[d]);
}

/* How wide the span is, once each axis that moves by whole periods is left out. */
static int64_t width_within(const es_span *span, int64_t period) {
  int64_t width = span->bytes;
  for (int d = 0; d < span->rank; d++)
    if (span->stride[d] % period) width += labs(span->stride[d]) * (span->count[d] - 1);
  return width;
}

/* As two rows of a matrix do, or two components of an array of structures. */
static bool take_turns(const es_span *a, const es_span *b) {
  if (a->rank > ES_SPAN_AXES || b->rank > ES_SPAN_AXES) return false;
  for (int d = 0; d < a->rank; d++) {
    int64_t period = labs(a->stride[d]);
    if (period == 0) continue;
    int64_t gap = ((b->low - a->low) % period + period) % period;
    if (width_within(a, period) <= gap && gap + width_within(b, period) <= period) return true;
  }
  return false;
}

bool esharp_apart(const es_span *a, const es_span *b) {
  if (a->bytes == 0 || b->bytes == 0 || a->high <= b->low || b->high <= a->low) return true;
  return take_turns(a, b) || take_turns(b, a);
}

bool esharp_all_apart(const es_span *spans, int64_t count, int64_t stored) {
  for (const es_span *a = spans; a < spans + stored; a++)
    for (const es_span *b = a + 1; b < spans + count; b++)
      if (a->high > b->low && b->high > a->low && !esharp_apart(a, b)) return false;
  return true;
}

static bool are_the_same(const es_span *a, const es_span *b) {
  bool same = a->origin == b->origin && a->bytes == b->bytes && a->rank == b->rank;
  if (!same || a->rank > ES_SPAN_AXES) return false;
  for (int d = 0; d < a->rank; d++)
    if (a->stride[d] != b->stride[d] || a->count[d] != b->count[d]) return false;
  return true;
}

bool esharp_apart_or_in_step(const es_span *a, const es_span *b) {
  return esharp_apart(a, b) || are_the_same(a, b);
}

/* Each axis must step over all that the axes with shorter strides cover. */
bool esharp_one_to_one(const es_span *span) {
  if (span->bytes == 0) return true;
  if (span->rank > ES_SPAN_AXES) return false;
  for (int d = 0; d < span->rank; d++) {
    int64_t stride = labs(span->stride[d]), covered = span->bytes;
    for (int other = 0; other < span->rank; other++)
      if (other != d && labs(span->stride[other]) <= stride)
        covered += labs(span->stride[other]) * (span->count[other] - 1);
    if (span->count[d] > 1 && stride < covered) return false;
  }
  return true;
}
