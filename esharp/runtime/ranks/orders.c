/* Lays an order out in one message, with all that it points to, and passes it down the tree.

   Every rank runs the same executable, so a function is known by its distance from one of ours. */
#include <math.h>
#include <string.h>

#include "ranks.h"

/* One walk over the pointers serves to measure a message, to copy it, and to mend it where it has arrived. */
typedef struct {
  enum { MEASURE, COPY, MEND } purpose;
  char *next;
  intptr_t data_shift, code_shift;
  bool has_links; /* only rank 0 follows components */
} walk;

static void *reach(walk *way, const void *field, size_t bytes) {
  char **const pointer = (char **)field;
  if (!*pointer) return NULL;
  if (way->purpose == MEND) return *pointer += way->data_shift;
  if (way->purpose == COPY) *pointer = memcpy(way->next, *pointer, bytes);
  way->next += es_aligned(bytes);
  return *pointer;
}

#define REACH(way, field, count) ((__typeof__(field))reach(way, &(field), (count) * sizeof *(field)))

static void reach_code(const walk *way, const void *field) {
  char **const pointer = (char **)field;
  if (*pointer && way->purpose == MEND) *pointer += way->code_shift;
}

static void walk_links(walk *way, const es_component *const *field, int count) {
  const es_component *links = REACH(way, *field, count);
  for (int n = 0; n < count; n++) walk_links(way, &links[n].links, links[n].link_count);
}

static void walk_axis(walk *way, const es_axis *axis, int rank) {
  const es_course *course = REACH(way, axis->course, 1);
  if (course) REACH(way, course->least, rank + 1), REACH(way, course->most, rank + 1);
}

static void walk_launch(walk *way, es_launch *launch) {
  REACH(way, launch->extents, launch->rank);
  reach_code(way, &launch->kernel), reach_code(way, &launch->combine);
  es_operand *operands = REACH(way, launch->operands, launch->operand_count);
  for (es_operand *each = operands; each < operands + launch->operand_count; each++) {
    if (way->purpose != MEASURE) each->strides = NULL;
    if (way->has_links) walk_links(way, &each->links, each->link_count);
    else if (way->purpose != MEASURE) each->links = NULL, each->link_count = 0;
  }
  const es_touch *touches = REACH(way, launch->touches, launch->touch_count);
  for (const es_touch *each = touches; each < touches + launch->touch_count; each++) {
    const es_axis *axes = REACH(way, each->axes, each->rank);
    for (int d = 0; d < each->rank; d++) walk_axis(way, &axes[d], launch->rank);
  }
  const es_argument *arguments = REACH(way, launch->arguments, launch->argument_count);
  for (int n = 0; n < launch->argument_count; n++) reach(way, &arguments[n].value, arguments[n].size);
}

static void walk_loop(walk *way, es_loop *loop) {
  const int64_t settled = loop->settled ? (const char *)loop->settled - (const char *)loop->operands : -1;
  char *operands = reach(way, &loop->operands, loop->operand_bytes);
  if (settled >= 0) loop->settled = (bool **)(operands + settled);
  reach(way, &loop->total, loop->size);
  reach_code(way, &loop->body), reach_code(way, &loop->store);
  reach_code(way, &loop->reducing), reach_code(way, &loop->combine);
  es_parts *parts = (es_parts *)REACH(way, loop->parts, 1);
  if (!parts) return;
  REACH(way, parts->bytes, parts->tables);
  reach(way, &parts->total, parts->size);
  reach_code(way, &parts->lead), reach_code(way, &parts->middle), reach_code(way, &parts->trail);
  reach_code(way, &parts->reducing), reach_code(way, &parts->combine);
}

static void walk_order(walk *way, es_order *order) {
  REACH(way, order->taken.items, order->taken.count);
  REACH(way, order->wanted.items, order->wanted.count);
  es_job *job = REACH(way, order->job, 1);
  if (!job) return;
  walk_launch(way, &job->launch);
  walk_loop(way, &job->loop);
  REACH(way, job->fences, job->launch.operand_count);
  REACH(way, job->blank.items, job->blank.count);
  const int64_t *ends = REACH(way, job->linked_ends, es_rank_count);
  REACH(way, job->linked, ends ? ends[es_rank_count - 1] : 0);
}

es_launch *es_copy_launch(es_buffer *to, const es_launch *launch) {
  walk way = {MEASURE, .has_links = true};
  walk_launch(&way, (es_launch *)launch);
  const int64_t head = es_aligned(sizeof *launch);
  es_launch *copy = memcpy(es_room_for(to, head + (intptr_t)way.next), launch, sizeof *launch);
  walk_launch(&(walk){COPY, to->bytes + head, .has_links = true}, copy);
  return copy;
}

static es_buffer message;

static void pass_down(int64_t bytes) {
  const es_node node = es_node_under(0);
  for (int n = 0; n < node.child_count; n++) es_post(true, node.children[n], ES_ORDER_TAG, message.bytes, bytes);
}

void es_give_order(const es_order *order) {
  walk way = {MEASURE};
  walk_order(&way, (es_order *)order);
  const int64_t head = es_aligned(sizeof *order), bytes = head + (intptr_t)way.next;
  es_order *copy = memcpy(es_room_for(&message, bytes), order, sizeof *order);
  copy->lay_at = (uintptr_t)copy, copy->program = (uintptr_t)es_give_order;
  walk_order(&(walk){COPY, message.bytes + head}, copy);
  pass_down(bytes);
}

/* The message stays as it came while the children get it. */
es_order *es_take_order(void) {
  static es_buffer own;
  const int parent = es_node_under(0).parent;
  const int64_t bytes = es_await(parent, ES_ORDER_TAG, INFINITY);
  es_post(false, parent, ES_ORDER_TAG, es_room_for(&message, bytes), bytes);
  es_finish_posts();
  pass_down(bytes);
  es_order *order = memcpy(es_room_for(&own, bytes), message.bytes, bytes);
  walk_order(&(walk){MEND, NULL, (uintptr_t)order - order->lay_at, (uintptr_t)es_give_order - order->program}, order);
  return order;
}
