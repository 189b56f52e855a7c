/* Works out what all ranks need and store in a loop, and keeps what this rank must know of that.

   It takes time in proportion to the number of ranks. But a time loop gives the same few jobs again and again,
   so plans are kept, under all the numbers that they depend on. */
#include <string.h>

#include "ranks.h"

enum { MOST_PLANS = 256, MOST_KEPT_RUNS = 1 << 14 };

/* ---- Planning ---- */

static void find_reach(es_reach *reach, const es_shares *shares, int rank) {
  const es_job *job = shares->cut.job;
  es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS];
  const int count = es_chunks_of(shares, rank, chunks);
  const int64_t first = rank && job->linked_ends ? job->linked_ends[rank - 1] : 0;
  const int64_t end = job->linked_ends ? job->linked_ends[rank] : 0;
  es_find_reach(reach, job, (es_reach_wanted){chunks, count, job->linked + first, end - first, ES_MOST_RUNS / shares->cut.sharers, rank});
}

static void keep_common(es_ranges *common, const es_ranges *needs) {
  static es_ranges both;
  es_find_overlap(&both, common, needs);
  common->count = 0;
  es_add_ranges(common, &both);
}

static void add_share(es_plan *plan, int rank, const es_reach *reach, bool is_first) {
  ES_EACH_RANGE(run, &reach->stores) es_list_tagged(&plan->owned, (es_range){run.first, run.end, rank});
  if (rank) ES_EACH_RANGE(run, &reach->needs) es_list_tagged(&plan->asked, (es_range){run.first, run.end, rank});
  /* Between two ranks, a message of its own costs no more. */
  if (plan->cut.sharers > 2) (is_first ? es_add_ranges : keep_common)(&plan->common, &reach->needs);
  if (is_first) es_add_ranges(&plan->carried, &reach->carried);
  if (rank < es_this_rank || es_this_rank == 0) plan->before = rank;
  if (rank > es_this_rank && !plan->after) plan->after = rank;
}

static void join_shares(es_plan *plan) {
  es_sort_ranges(&plan->owned), es_sort_ranges(&plan->asked);
  for (const es_range *each = plan->owned.items; each < plan->owned.items + plan->owned.count; each++) {
    plan->is_possible &= each == plan->owned.items || each[-1].end <= each->first;
    es_list_range(&plan->stores, *each);
    if (each->tag != es_this_rank) es_list_range(&plan->stored_elsewhere, *each);
  }
  plan->is_possible &= !es_sets_meet(&plan->carried, &plan->stores);
  for (int64_t at = 0; at < plan->asked.count; at++) es_list_range(&plan->needed, plan->asked.items[at]);
  uintptr_t *farthest = (uintptr_t *)es_room_for(&plan->farthest, plan->asked.count * sizeof *farthest);
  for (int64_t at = 0; at < plan->asked.count; at++) farthest[at] = es_most(plan->asked.items[at].end, at ? farthest[at - 1] : 0);
}

static void make_plan(es_plan *plan, const es_job *job) {
  static es_reach others;
  const es_shares *shares = es_cut_into_shares(job);
  es_ranges *const sets[] = {&plan->owned, &plan->stores, &plan->stored_elsewhere, &plan->asked,
                             &plan->needed, &plan->common, &plan->carried};
  for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) sets[n]->count = 0;
  plan->cut = shares->cut, plan->share = shares->of[es_this_rank];
  plan->is_possible = true, plan->before = plan->after = 0;
  for (int rank = 0, seen = 0; rank < es_rank_count; rank++) {
    es_reach *reach = rank == es_this_rank ? &plan->reach : &others;
    find_reach(reach, shares, rank);
    if (shares->of[rank].run_count) add_share(plan, rank, reach, !seen++);
  }
  join_shares(plan);
}

void es_find_askers(es_ranges *found, const es_plan *plan, es_range run) {
  const uintptr_t *farthest = (const uintptr_t *)plan->farthest.bytes;
  int64_t low = 0, high = plan->asked.count;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (farthest[middle] <= run.first) low = middle + 1;
    else high = middle;
  }
  for (const es_range *each = plan->asked.items + low; each < plan->asked.items + plan->asked.count && each->first < run.end; each++)
    if (es_meet(*each, run)) es_list_tagged(found, es_overlap_of(*each, run));
}

/* ---- Keeping plans ---- */

typedef struct {
  es_buffer words;
  int64_t count;
  uint64_t hash;
} key;

static key own;

static void add(int count, const int64_t *words) {
  int64_t *all = (int64_t *)es_room_for(&own.words, (own.count + count) * sizeof *words);
  for (int n = 0; n < count; n++) own.hash = own.hash * 31 + (all[own.count++] = words[n]);
}

#define ADD(...) add(sizeof (int64_t[]){__VA_ARGS__} / sizeof(int64_t), (int64_t[]){__VA_ARGS__})

static void add_touch(const es_touch *touch, int rank) {
  for (const es_axis *axis = touch->axes; axis < touch->axes + touch->rank; axis++) {
    const es_course *course = axis->course;
    ADD(axis->first, axis->count, axis->step, axis->extent, axis->stride);
    if (!course) continue;
    ADD(course->base, course->step, course->low, course->high, course->period, course->divisor);
    add(rank + 1, course->least), add(rank + 1, course->most);
  }
}

/* What is the same in each offer of one kernel is left out. */
static void find_key(const es_job *job) {
  const es_launch *launch = &job->launch;
  int64_t cost;
  memcpy(&cost, &job->space.cost, sizeof cost);
  own.count = own.hash = 0;
  ADD((intptr_t)launch->kernel, job->is_even, job->has_device_blocks, job->space.lanes, cost, job->loop.reach, launch->width, launch->scratch_bytes);
  add(job->space.rank, job->space.extent), add(launch->rank, launch->extents);
  if (job->loop.parts) add(job->loop.parts->tables, job->loop.parts->bytes);
  for (int n = 0; n < launch->operand_count; n++)
    ADD((intptr_t)launch->operands[n].host, job->fences[n].first, job->fences[n].end, job->fences[n].tag);
  for (int n = 0; n < launch->touch_count; n++) add_touch(&launch->touches[n], launch->rank);
  if (!job->linked_ends) return;
  add(es_rank_count, job->linked_ends);
  for (const es_range *each = job->linked; each < job->linked + job->linked_ends[es_rank_count - 1]; each++)
    ADD(each->first, each->end, each->tag);
}

const es_plan *es_plan_for(const es_job *job) {
  static struct {
    key key;
    int64_t last_use;
  } known[MOST_PLANS];
  static es_plan *plans;
  static int count;
  static int64_t now;
  if (!plans) plans = es_zeroed(MOST_PLANS, sizeof *plans);
  find_key(job);
  int at = 0, oldest = 0;
  for (; at < count; at++) {
    const key *old = &known[at].key;
    if (old->hash == own.hash && old->count == own.count && !memcmp(old->words.bytes, own.words.bytes, own.count * sizeof(int64_t))) break;
    if (known[at].last_use < known[oldest].last_use) oldest = at;
  }
  if (at == count) {
    at = count < MOST_PLANS && (!count || known[oldest].last_use) ? count++ : oldest;
    make_plan(&plans[at], job);
    const key spare = known[at].key;
    known[at].key = own, own = spare;
  }
  es_plan *plan = &plans[at];
  /* A vast plan is the first to make way, so that there are never many. */
  known[at].last_use = plan->asked.count + plan->owned.count > MOST_KEPT_RUNS ? 0 : ++now;
  plan->cut.job = job, plan->cut.grid.space = &job->space;
  return plan;
}
