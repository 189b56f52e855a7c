/* Shapes a loop's blocks of threads, from its sizes alone.

   A reduction is cut into fixed blocks of neighbouring elements, and their totals are combined in a
   fixed tree. A chunk holds whole blocks, so the bits are the same however the loop is shared out. */
#include <stdlib.h>
#include <string.h>

#include "launch.h"

enum { MOST_ALONG_X = INT32_MAX, MOST_ALONG_Y = 65535 };
/* Changing any of these changes the last bits of real reductions. */
enum { REDUCING_BLOCKS = 1024, MOST_IN_REDUCING_BLOCK = 1 << 16, FAR_APART_BYTES = 256 };
enum { SCRATCH_BYTES = 256 << 20, ELEMENTS_THAT_FILL_A_GPU = 1 << 15 };
enum { ELEMENTS_WORTH_BATCHING = 1 << 19, BATCHING_WIDTH = 64, PATCH_WIDTH = 8, PATCH_HEIGHT = 16 };
/* A loop that does not reduce takes fewer blocks at once, so as to leave this share for its data. */
enum { SCRATCHES_TO_A_DEVICE = 8 };

static int64_t power_of_two_for(int64_t count, int64_t least, int64_t most) {
  while (least < count && least < most) least *= 2;
  return least;
}

static int64_t rounded_up(int64_t count, int64_t unit) { return es_divide_up(count, unit) * unit; }

static bool is_wide(const es_launch *launch) {
  const es_kernel *kernel = launch->kernel;
  if (!kernel->wide_name) return false;
  if (launch->width < ES_WARP) return kernel->prefers_wide && es_always_parallel;
  return kernel->prefers_wide || launch->row * launch->rows < ELEMENTS_THAT_FILL_A_GPU;
}

/* How many elements of a row a thread takes at once. */
static int64_t batch_of(const es_launch *launch) {
  bool batches = launch->kernel->walk == ES_BATCHING && launch->row >= ES_BATCH * ES_WARP &&
                 launch->row * launch->rows >= ELEMENTS_WORTH_BATCHING;
  return batches ? ES_BATCH : 1;
}

/* Short rows share a block. A block has whole warps, and a kernel of rank 1 no second axis. */
static es_extents block_of(const es_launch *launch, int64_t batch) {
  int64_t most = launch->scratch_bytes ? ES_WARP : ES_BLOCK, widest = most;
  /* Neighbouring rows often read the same lines, or leave a loop at about the same time. */
  if (batch > 1 && launch->rows >= ES_BLOCK / BATCHING_WIDTH && !launch->combine) widest = BATCHING_WIDTH;
  if (launch->kernel->walk == ES_DIVERGING && launch->rows >= PATCH_HEIGHT && !launch->combine)
    widest = PATCH_WIDTH, most = es_least(most, PATCH_WIDTH * PATCH_HEIGHT);
  int64_t width = power_of_two_for(es_divide_up(launch->row, batch), launch->rows == 1 ? ES_WARP : 1, widest);
  return (es_extents){width, power_of_two_for(launch->rows, es_divide_up(ES_WARP, width), most / width)};
}

/* A reduction along a row of a matrix takes very small blocks, or it could not be cut near the column
   where other statements are. */
static bool reduces_far_apart(const es_launch *launch) {
  if (!launch->combine || launch->rows > 1) return false;
  for (const es_touch *touch = launch->touches; touch < launch->touches + launch->touch_count; touch++)
    for (const es_axis *axis = touch->axes + 1; axis < touch->axes + touch->rank; axis++)
      if (axis->index && labs(axis->stride) >= FAR_APART_BYTES) return true;
  return false;
}

/* A block is a part of one row, or else whole rows. Scratch memory may allow only a few. */
static void fix_blocks(const es_launch *launch, es_shape *shape) {
  const int64_t elements = launch->row * launch->rows;
  int64_t each = es_least(es_divide_up(elements, REDUCING_BLOCKS), MOST_IN_REDUCING_BLOCK);
  each = es_most(each, es_divide_up(elements, shape->most_blocks));
  const int64_t in_row = shape->span[ES_ACROSS] > 1 ? 1 : es_most(launch->row / each, 1);
  const int64_t rows = es_most(es_divide_up(each, launch->row), es_divide_up(launch->rows, MOST_ALONG_Y));
  shape->span[ES_ALONG] = rounded_up(es_divide_up(launch->row, rows > 1 ? 1 : in_row), shape->span[ES_ALONG]);
  shape->span[ES_ACROSS] = rounded_up(rows, shape->span[ES_ACROSS]);
  shape->most_blocks = INT64_MAX;
  for (int side = 0; side < 2; side++) shape->grain[side] = shape->span[side];
}

es_shape es_shape_of(const es_launch *launch) {
  if (launch->own_way)
    return (es_shape){.grain = {launch->own_way->grain[ES_ALONG], launch->own_way->grain[ES_ACROSS]}};
  es_shape shape = {is_wide(launch), .span = {1, 1}, .grain = {1, 1}, .most_blocks = INT64_MAX};
  if (shape.is_wide) {
    shape.block = (es_extents){power_of_two_for(launch->width, ES_WARP, ES_BLOCK), 1};
  } else if (reduces_far_apart(launch)) {
    shape.block = (es_extents){ES_WARP, 1};
  } else {
    shape.block = block_of(launch, batch_of(launch));
    shape.span[ES_ALONG] = shape.block.x * batch_of(launch);
    shape.span[ES_ACROSS] = shape.block.y;
  }
  shape.elements_in_block = shape.is_wide ? 1 : shape.block.x * shape.block.y;
  if (launch->scratch_bytes) {
    int64_t bytes = SCRATCH_BYTES;
    ES_EACH_PLACE(place)
      if (!launch->combine) bytes = es_least(bytes, place->device.capacity / SCRATCHES_TO_A_DEVICE);
    shape.most_blocks = es_most(bytes / launch->scratch_bytes / shape.elements_in_block, 1);
  }
  if (launch->combine) fix_blocks(launch, &shape);
  return shape;
}

es_extents es_grid_of(const es_work *work, es_chunk chunk) {
  const es_shape *shape = &work->shape;
  const int64_t along = es_divide_up(es_length_of(chunk, ES_ALONG), shape->span[ES_ALONG]);
  const int64_t across = es_divide_up(es_length_of(chunk, ES_ACROSS), shape->span[ES_ACROSS]);
  const int64_t x = es_least(along, es_least(shape->most_blocks, MOST_ALONG_X));
  return (es_extents){x, es_least(across, es_least(shape->most_blocks / x, MOST_ALONG_Y))};
}

static int64_t blocks_in(const es_work *work, es_chunk chunk) {
  const es_extents grid = es_grid_of(work, chunk);
  return (int64_t)grid.x * grid.y;
}

int64_t es_partial_bytes(const es_work *work, es_chunk chunk) {
  return work->launch->combine ? blocks_in(work, chunk) * work->launch->total_size : 0;
}

int64_t es_scratch_bytes(const es_work *work, es_chunk chunk) {
  const int64_t each = work->launch->scratch_bytes;
  return each ? blocks_in(work, chunk) * work->shape.elements_in_block * each : 0;
}

void es_keep_partials(const es_work *work, es_chunk chunk, const char *partials) {
  const int64_t size = work->launch->total_size, *span = work->shape.span;
  const es_extents grid = es_grid_of(work, chunk), all = es_grid_of(work, es_whole_loop(work->launch));
  const int64_t first = chunk.first[ES_ACROSS] / span[ES_ACROSS] * all.x + chunk.first[ES_ALONG] / span[ES_ALONG];
  for (int64_t y = 0; y < grid.y; y++)
    memcpy(work->partials + (first + y * all.x) * size, partials + y * grid.x * size, grid.x * size);
}

void es_combine_partials(const es_work *work) {
  const es_launch *launch = work->launch;
  es_fold(launch->combine, work->partials, blocks_in(work, es_whole_loop(launch)), launch->total_size);
  launch->combine(launch->total, work->partials);
}
