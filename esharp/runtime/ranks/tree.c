/* The tree in which orders go down and answers come up. No rank has more than two children.

   A subtree is a run of ranks, and so mostly has a run of a reduction's blocks. It folds what it can of the
   blocks' fixed tree, so an answer holds only a few totals, however many ranks stand behind it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ranks.h"

es_node es_node_under(int root) {
  const int own = (es_this_rank - root + es_rank_count) % es_rank_count;
  es_node node = {-1};
  for (int top = 0, end = es_rank_count;;) {
    const int middle = top + 1 + (end - top) / 2;
    if (top == own) {
      if (top + 1 < middle) node.children[node.child_count++] = (top + 1 + root) % es_rank_count;
      if (middle < end) node.children[node.child_count++] = (middle + root) % es_rank_count;
      return node;
    }
    node.parent = (top + root) % es_rank_count;
    if (own < middle) top++, end = middle;
    else top = middle;
  }
}

/* An answer is a header, and then branches. A branch's total follows it. */
typedef struct {
  _Alignas(16) uint64_t flags;
} header;

/* The blocks from `first` on, a multiple of `count`, which is a power of 2. The loop may end among them. */
typedef struct {
  _Alignas(16) int64_t first;
  int64_t count;
} branch;

static es_buffer answer;
static int64_t branch_count;
static uint64_t flags, modes = ES_USUAL_MODES; /* the modes are the last loop's */

static int64_t spacing_for(int64_t size) { return sizeof(branch) + es_aligned(size); }
static int64_t bytes_for(int64_t branches, int64_t size) { return sizeof(header) + branches * spacing_for(size); }
static branch *branch_at(int64_t number, int64_t size) { return (branch *)(answer.bytes + bytes_for(number, size)); }

void es_begin_arithmetic(uint64_t state) { es_write_float_state(modes = state & ~(uint64_t)ES_EXCEPTION_FLAGS); }

void es_end_arithmetic(void) {
  flags |= es_float_state() & ES_EXCEPTION_FLAGS;
  es_write_float_state(ES_USUAL_MODES);
}

void es_add_partials(es_combine *combine, int64_t size, int64_t all, int64_t first, int64_t count, char *partials) {
  while (count > 0) {
    int64_t width = 1;
    while (!(first & width) && width < count && (2 * width <= count || first + count == all)) width *= 2;
    const int64_t taken = es_least(width, count);
    es_fold(combine, partials, taken, size);
    es_room_for(&answer, bytes_for(branch_count + 1, size));
    branch *own = branch_at(branch_count++, size);
    *own = (branch){first, width};
    memcpy(own + 1, partials, size);
    first += taken, count -= taken, partials += taken * size;
  }
}

static int by_first(const void *left, const void *right) {
  const int64_t a = ((const branch *)left)->first, b = ((const branch *)right)->first;
  return (a > b) - (a < b);
}

/* Does what es_fold would, wherever both sides of a fork are at hand. */
static void join_branches(es_combine *combine, int64_t size, int64_t all) {
  qsort(branch_at(0, size), branch_count, spacing_for(size), by_first);
  int64_t kept = 0;
  for (int64_t at = 0; at < branch_count; at++) {
    branch *top = memmove(branch_at(kept++, size), branch_at(at, size), spacing_for(size));
    while (top->first) {
      branch *before = kept > 1 ? branch_at(kept - 2, size) : NULL;
      if (!(top->first & top->count)) {
        if (top->first + top->count < all) break;
      } else if (before && before->count == top->count && before->first + before->count == top->first) {
        combine(before + 1, top + 1);
        top = before, kept--;
      } else {
        break;
      }
      top->count *= 2;
    }
  }
  branch_count = kept;
}

const void *es_answer(es_combine *combine, int64_t size, int64_t all) {
  static es_buffer heard;
  const es_node node = es_node_under(0);
  es_room_for(&answer, sizeof(header));
  for (const int *child = node.children; child < node.children + node.child_count; child++) {
    const int64_t bytes = es_await(*child, ES_ANSWER_TAG, INFINITY), more = (bytes - sizeof(header)) / spacing_for(size);
    es_post(false, *child, ES_ANSWER_TAG, es_room_for(&heard, bytes), bytes);
    es_finish_posts();
    flags |= ((header *)heard.bytes)->flags;
    es_room_for(&answer, bytes_for(branch_count + more, size));
    memcpy(branch_at(branch_count, size), heard.bytes + sizeof(header), bytes - sizeof(header));
    branch_count += more;
  }
  es_begin_arithmetic(modes), join_branches(combine, size, all), es_end_arithmetic();
  *(header *)answer.bytes = (header){flags};
  if (node.parent >= 0) es_post(true, node.parent, ES_ANSWER_TAG, answer.bytes, bytes_for(branch_count, size));
  es_finish_posts();
  const void *total = branch_count ? branch_at(0, size) + 1 : NULL;
  branch_count = 0;
  if (node.parent >= 0) flags = 0;
  return total;
}

uint64_t es_take_flags(void) {
  const uint64_t raised = flags;
  flags = 0;
  return raised;
}
