/* Gives each rank its share of a loop. Every rank works this out for all, and comes to the same.

   The loop is cut at the homes of its chief array, as for several devices. But a cut moves to the nearest unit,
   so that each vector and each block is the one that a single process would have, and gives the same bits. */
#include "ranks.h"

static es_shares shares;

static bool is_relay(const es_job *job) { return job->loop.parts; }

int64_t es_unit_start(const es_loop_cut *cut, int64_t unit) {
  if (!cut->job->has_device_blocks)
    return elements_before(&cut->grid, es_part_start(cut->grid.vectors, cut->units, unit));
  const es_launch *launch = &cut->job->launch;
  const int64_t *span = cut->device_block, in_row = es_divide_up(launch->row, span[ES_ALONG]);
  return es_least(unit / in_row * span[ES_ACROSS], launch->rows) * launch->row + unit % in_row * span[ES_ALONG];
}

static int64_t unit_nearest(const es_loop_cut *cut, int64_t element) {
  int64_t low = 0, high = cut->units;
  if (element <= 0 || element >= cut->grid.elements) return element <= 0 ? low : high;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    *(es_unit_start(cut, middle) <= element ? &low : &high) = middle;
  }
  return element - es_unit_start(cut, low) <= es_unit_start(cut, high) - element ? low : high;
}

static int64_t count_units(es_loop_cut *cut) {
  const es_job *job = cut->job;
  if (is_relay(job)) return es_batches_for(&cut->grid, job->loop.parts);
  if (!job->has_device_blocks) return job->loop.reducing ? es_blocks_for(&cut->grid) : cut->grid.vectors;
  const es_work on_device = {&job->launch, .shape = es_shape_of(&job->launch)};
  for (int side = 0; side < 2; side++) cut->device_block[side] = on_device.shape.span[side];
  return es_partial_bytes(&on_device, es_whole_loop(&job->launch)) / job->launch.total_size;
}

static void add_run(int rank, int64_t first, int64_t end) {
  es_rank_share *share = &shares.of[rank];
  if (first < end) share->runs[share->run_count++] = (es_units){first, end};
}

/* A window stores one run before it computes the next, so those of one rank must be out of each other's reach. */
static bool may_have_layers(const es_loop_cut *cut, const es_axis *axis, int64_t in_trip) {
  if (!cut->job->loop.store) return !is_relay(cut->job);
  int64_t longest = 0;
  for (int passed = 0; passed < es_rank_count; passed++)
    longest = es_most(longest, es_trips_before(axis, passed + 1, es_rank_count) - es_trips_before(axis, passed, es_rank_count));
  return (axis->count - longest) * in_trip > cut->job->loop.reach + 2 * cut->grid.lanes;
}

/* The axes after the one that is cut are layers, and each rank has a run in each. */
static bool cut_at_homes(es_loop_cut *cut, const es_axis *axis) {
  const es_launch *launch = &cut->job->launch;
  int64_t in_trip = 1;
  for (int d = 0; d < axis->index - 1; d++) in_trip *= launch->extents[d];
  const int64_t in_layer = in_trip * launch->extents[axis->index - 1], layers = cut->grid.elements / in_layer;
  if (layers > ES_MOST_LAYERS || (layers > 1 && !may_have_layers(cut, axis, in_trip))) return false;
  if (is_relay(cut->job) && axis->step < 0) return false;
  int64_t first = 0;
  for (int64_t start = 0; start < cut->grid.elements; start += in_layer)
    for (int passed = 0; passed < es_rank_count; passed++) {
      const int64_t end = unit_nearest(cut, start + es_trips_before(axis, passed + 1, es_rank_count) * in_trip);
      add_run(axis->step > 0 ? passed : es_rank_count - 1 - passed, first, end);
      first = end;
    }
  return true;
}

const es_shares *es_cut_into_shares(const es_job *job) {
  es_loop_cut *const cut = &shares.cut;
  if (!shares.of) shares.of = es_zeroed(es_rank_count, sizeof *shares.of);
  for (int rank = 0; rank < es_rank_count; rank++) shares.of[rank].run_count = 0;
  cut->job = job;
  cut->grid = grid_of(&job->space, es_elements_in(&job->space));
  cut->units = count_units(cut);
  const es_axis axis = es_axis_to_cut(&job->launch);
  if (!axis.index && !job->is_even) add_run(es_first_home(&axis, es_rank_count), 0, cut->units);
  else if (job->is_even || !cut_at_homes(cut, &axis))
    for (int rank = 0; rank < es_rank_count; rank++)
      add_run(rank, es_part_start(cut->units, es_rank_count, rank), es_part_start(cut->units, es_rank_count, rank + 1));
  int64_t most = cut->sharers = 0;
  for (const es_rank_share *share = shares.of; share < shares.of + es_rank_count; share++) {
    int64_t units = 0;
    for (int n = 0; n < share->run_count; n++) units += share->runs[n].end - share->runs[n].first;
    cut->sharers += units > 0, most = es_most(most, units);
  }
  cut->largest = (double)most / cut->units;
  return &shares;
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

int es_chunks_of(const es_shares *all, int rank, es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS]) {
  const es_loop_cut *cut = &all->cut;
  const es_rank_share *share = &all->of[rank];
  int count = 0;
  for (const es_units *run = share->runs; run < share->runs + share->run_count; run++)
    count += es_chunks_between(&cut->job->launch, es_unit_start(cut, run->first), es_unit_start(cut, run->end), chunks + count);
  return count;
}
