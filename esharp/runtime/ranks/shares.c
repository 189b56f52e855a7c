/* Gives each rank its share of a loop. Every rank works this out for all, and comes to the same.

   The loop is cut at the homes of its chief array, as for several devices. But a cut moves to the nearest unit,
   so that each vector and each block is the one that a single process would have, and gives the same bits. */
#include "ranks.h"

static bool is_relay(const es_job *job) { return job->loop.parts; }

int64_t es_unit_start(const es_plan *plan, int64_t unit) {
  if (!plan->job->has_device_blocks)
    return elements_before(&plan->grid, es_part_start(plan->grid.vectors, plan->units, unit));
  const es_launch *launch = &plan->job->launch;
  const int64_t *span = plan->on_device.shape.span, in_row = es_divide_up(launch->row, span[ES_ALONG]);
  return es_least(unit / in_row * span[ES_ACROSS], launch->rows) * launch->row + unit % in_row * span[ES_ALONG];
}

static int64_t unit_nearest(const es_plan *plan, int64_t element) {
  int64_t low = 0, high = plan->units;
  if (element <= 0 || element >= plan->grid.elements) return element <= 0 ? low : high;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    *(es_unit_start(plan, middle) <= element ? &low : &high) = middle;
  }
  return element - es_unit_start(plan, low) <= es_unit_start(plan, high) - element ? low : high;
}

static int64_t count_units(es_plan *plan) {
  const es_job *job = plan->job;
  if (is_relay(job)) return es_batches_for(&plan->grid, job->loop.parts);
  if (!job->has_device_blocks) return job->loop.reducing ? es_blocks_for(&plan->grid) : plan->grid.vectors;
  plan->on_device = (es_work){&job->launch, .shape = es_shape_of(&job->launch)};
  return es_partial_bytes(&plan->on_device, es_whole_loop(&job->launch)) / job->launch.total_size;
}

static void add_run(es_plan *plan, int rank, int64_t first, int64_t end) {
  es_rank_share *share = &plan->shares[rank];
  if (first < end) share->runs[share->run_count++] = (es_units){first, end};
}

/* A window stores one run before it computes the next, so those of one rank must be out of each other's reach. */
static bool may_have_layers(const es_plan *plan, const es_axis *axis, int64_t in_trip) {
  if (!plan->job->loop.store) return !is_relay(plan->job);
  int64_t longest = 0;
  for (int passed = 0; passed < es_rank_count; passed++)
    longest = es_most(longest, es_trips_before(axis, passed + 1, es_rank_count) - es_trips_before(axis, passed, es_rank_count));
  return (axis->count - longest) * in_trip > plan->job->loop.reach + 2 * plan->grid.lanes;
}

/* The axes after the one that is cut are layers, and each rank has a run in each. */
static bool cut_at_homes(es_plan *plan, const es_axis *axis) {
  const es_launch *launch = &plan->job->launch;
  int64_t in_trip = 1;
  for (int d = 0; d < axis->index - 1; d++) in_trip *= launch->extents[d];
  const int64_t in_layer = in_trip * launch->extents[axis->index - 1], layers = plan->grid.elements / in_layer;
  if (layers > ES_MOST_LAYERS || (layers > 1 && !may_have_layers(plan, axis, in_trip))) return false;
  if (is_relay(plan->job) && axis->step < 0) return false;
  int64_t first = 0;
  for (int64_t start = 0; start < plan->grid.elements; start += in_layer)
    for (int passed = 0; passed < es_rank_count; passed++) {
      const int64_t end = unit_nearest(plan, start + es_trips_before(axis, passed + 1, es_rank_count) * in_trip);
      add_run(plan, axis->step > 0 ? passed : es_rank_count - 1 - passed, first, end);
      first = end;
    }
  return true;
}

void es_cut_into_shares(es_plan *plan, const es_job *job) {
  if (!plan->shares) plan->shares = es_zeroed(es_rank_count, sizeof *plan->shares);
  for (int rank = 0; rank < es_rank_count; rank++) plan->shares[rank].run_count = 0;
  plan->job = job;
  plan->grid = grid_of(&job->space, es_elements_in(&job->space));
  plan->units = count_units(plan);
  const es_axis axis = es_axis_to_cut(&job->launch);
  if (!axis.index) add_run(plan, es_first_home(&axis, es_rank_count), 0, plan->units);
  else if (!cut_at_homes(plan, &axis))
    for (int rank = 0; rank < es_rank_count; rank++)
      add_run(plan, rank, es_part_start(plan->units, es_rank_count, rank), es_part_start(plan->units, es_rank_count, rank + 1));
  int64_t most = plan->sharers = 0;
  for (const es_rank_share *share = plan->shares; share < plan->shares + es_rank_count; share++) {
    int64_t units = 0;
    for (int n = 0; n < share->run_count; n++) units += share->runs[n].end - share->runs[n].first;
    plan->sharers += units > 0, most = es_most(most, units);
  }
  plan->largest = (double)most / plan->units;
}

/* The end of one row, some whole rows, and the start of another. */
int es_chunks_between(const es_launch *launch, int64_t first, int64_t end, es_chunk *chunks) {
  int count = 0;
  while (first < end) {
    const int64_t row = first / launch->row, position = first % launch->row;
    const int64_t rows = position ? 1 : es_most((end - first) / launch->row, 1);
    const int64_t length = es_least(launch->row - position, end - first);
    chunks[count++] = (es_chunk){{position, row}, {position + length, row + rows}};
    first += rows * length;
  }
  return count;
}

int es_chunks_of(const es_plan *plan, int rank, es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS]) {
  const es_rank_share *share = &plan->shares[rank];
  int count = 0;
  for (const es_units *run = share->runs; run < share->runs + share->run_count; run++)
    count += es_chunks_between(&plan->job->launch, es_unit_start(plan, run->first), es_unit_start(plan, run->end), chunks + count);
  return count;
}

static void keep_common(es_ranges *common, const es_ranges *needs) {
  for (es_range run = es_first_in(common, ES_EVERYTHING); !es_is_empty(run); run = es_first_in(common, es_after(run, ES_EVERYTHING)))
    ES_EACH_RUN(unneeded, es_first_out, needs, run) es_ranges_clear(common, unneeded);
}

bool es_find_needs(es_plan *plan) {
  const es_job *job = plan->job;
  bool is_first = true;
  plan->common.count = plan->stores.count = 0;
  for (int rank = 0; rank < es_rank_count; rank++) {
    es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS];
    es_reach *reach = &plan->shares[rank].reach;
    const int count = es_chunks_of(plan, rank, chunks);
    es_find_reach(reach, job, chunks, count, false);
    if (!count) continue;
    for (int64_t at = rank && job->linked_ends ? job->linked_ends[rank - 1] : 0; job->linked_ends && at < job->linked_ends[rank]; at++)
      es_add_to_reach(reach, job->linked[at], false);
    ES_EACH_RANGE(run, &reach->stores) {
      if (es_meets(&plan->stores, run) || es_meets(&reach->carried, run)) return false;
      es_ranges_set(&plan->stores, (es_range){run.first, run.end, rank});
    }
    /* Between two ranks, a message of its own costs no more. */
    if (plan->sharers > 2) (is_first ? es_add_ranges : keep_common)(&plan->common, &reach->needs);
    is_first = false;
  }
  return true;
}
