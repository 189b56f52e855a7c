/* Cuts an index space into chunks, for maps, rolling windows and reductions.

   The unit of cutting is a vector: `lanes` elements of one row, or what is left at its end. So an
   element has the same lane and the same neighbours, whatever the number of threads. */
#include <stdatomic.h>

#include "grid.h"

/* A share of uneven work has about this many chunks, unless they would fall below these cycles. */
enum { UNEVEN_ROUNDS = 128, UNEVEN_CHUNK_CYCLES = 1000 };
/* Changing any of these changes the last bits of real reductions. */
enum { BLOCK_CYCLES = 4096, MANY_BLOCKS = 2048, MOST_BLOCKS = 1 << 18, BLOCK_ELEMENTS = 4096 };
enum { THIN_BLOCK_ELEMENTS = 32, MIN_BLOCKS_IF_ALWAYS_PARALLEL = 64 };

/* The same for a single chunk, with none of the divisions that a small call would feel. */
static inline void start_whole(es_rows *rows, const es_space *space, int64_t elements) {
  rows->space = space;
  rows->started = false;
  rows->elements_left = elements;
  rows->from = 1;
  rows->to = elements;
  for (int d = 1; d < space->rank; d++) rows->index[d] = 1;
}

/* Large runs go through their pieces forwards and backwards in turn, so that each starts among the
   data that the last one left in the cache. */
enum { PIECE_ELEMENTS = 32768 };
static _Thread_local bool went_forwards;

static bool goes_backwards(const es_space *space, int64_t elements, bool may) {
  if (elements <= 2 * PIECE_ELEMENTS && !es_always_parallel) return false;
  went_forwards = !(went_forwards && may && !space->uneven);
  return !went_forwards;
}

/* ---- Uneven work ----

   Each thread starts on its own contiguous share, whose data its cache may hold from the last loop.
   When that is done, it takes chunks from the shares that follow. */

typedef struct {
  _Alignas(ES_ALIGNMENT) _Atomic int64_t taken; /* beside the first, which is its owner's */
} share_count;

typedef struct {
  share_count *counts;
  int64_t chunks;
  int threads, share, shares_left;
} taker;

static void clear_counts(share_count *counts, int threads) {
  for (int share = 0; share < threads; share++) atomic_init(&counts[share].taken, 0);
}

/* Each of these gives -1 when no chunk is left. */
static int64_t next_chunk(taker *own) {
  for (; own->shares_left; own->shares_left--, own->share = (own->share + 1) % own->threads) {
    int64_t chunk = es_part_start(own->chunks, own->threads, own->share) + 1;
    chunk += atomic_fetch_add_explicit(&own->counts[own->share].taken, 1, memory_order_relaxed);
    if (chunk < es_part_start(own->chunks, own->threads, own->share + 1)) return chunk;
  }
  return -1;
}

static int64_t first_chunk(taker *own, share_count *counts, int64_t chunks, int thread, int threads) {
  /* With few chunks, to look at every other share would cost more than it could save. */
  *own = (taker){counts, chunks, threads, thread, es_least(threads, es_divide_up(chunks, threads))};
  int64_t first = es_part_start(chunks, threads, thread);
  return first < es_part_start(chunks, threads, thread + 1) ? first : next_chunk(own);
}

/* ---- Maps ---- */

typedef struct {
  grid grid;
  es_map_body *body;
  const void *operands;
  bool backwards;
  share_count *counts; /* if the work is uneven */
} map_job;

static int64_t chunks_for(const grid *grid, int threads) {
  int64_t rounds = 1;
  if (grid->space->uneven && threads > 1) {
    double affordable = grid->cycles / UNEVEN_CHUNK_CYCLES / threads;
    rounds = affordable < UNEVEN_ROUNDS && !es_always_parallel ? affordable + 1 : UNEVEN_ROUNDS;
  }
  return es_least(rounds * threads, grid->vectors);
}

static void map_chunk(const map_job *job, int64_t chunks, int64_t chunk) {
  es_rows rows;
  start_chunk(&rows, &job->grid, chunks, chunk);
  job->body(job->operands, &rows);
}

static void map_share(const void *untyped, int thread, int threads) {
  const map_job *job = untyped;
  if (job->backwards) {
    int64_t pieces = es_divide_up(job->grid.elements, threads * PIECE_ELEMENTS);
    for (int64_t piece = pieces - 1; piece >= 0; piece--)
      map_chunk(job, threads * pieces, thread * pieces + piece);
    return;
  }
  int64_t chunks = chunks_for(&job->grid, threads);
  if (chunks <= threads) {
    if (thread < chunks) map_chunk(job, chunks, thread);
    return;
  }
  taker own;
  int64_t chunk = first_chunk(&own, job->counts, chunks, thread, threads);
  for (; chunk >= 0; chunk = next_chunk(&own)) map_chunk(job, chunks, chunk);
}

__attribute__((noinline)) void es_map_grid(int site, grid part, es_map_body *body, const void *operands) {
  const es_space *space = part.space;
  map_job job = {part, body, operands, goes_backwards(space, part.elements, !space->tiled), NULL};
  const es_run run = es_start_run(site, body, job.grid.vectors, job.grid.cycles);
  const int threads = run.threads;
  share_count counts[space->uneven ? threads : 1];
  if (space->uneven) clear_counts(job.counts = counts, threads);
  es_run_team(site, threads, map_share, &job);
  es_end_run(run);
}

void es_map(int site, const es_space *space, es_map_body *body, const void *operands) {
  int64_t elements = es_elements_in(space);
  if (elements == 0) {
    es_note_run(site, ES_SIMD, 1);
  } else if (elements * space->cost < es_cycles_worth_a_team && !es_always_parallel) {
    es_rows rows;
    start_whole(&rows, space, elements);
    ES_RUN_ALONE(site, body(operands, &rows));
  } else {
    es_map_grid(site, grid_of(space, elements), body, operands);
  }
}

/* ---- Rolling ----

   Each share of the space is cut into blocks at least as long as the reach. A block is stored when
   the next has been computed, but a share's first and last wait until all shares have been. */

enum { WINDOW_BYTES = 16 << 10, WINDOWS = 3 };

typedef struct {
  grid grid;
  es_map_body *compute, *store;
  const void *operands;
  int64_t size, shares, blocks; /* blocks of each share */
  int64_t windows, window_bytes;
  char *memory;
  bool backwards;
} roll_job;

static void start_block(es_rows *rows, const roll_job *job, int64_t share, int64_t block) {
  int64_t chunks = job->shares * job->blocks;
  int64_t chunk = share * job->blocks + (job->backwards ? job->blocks - 1 - block : block);
  int64_t window = share * job->windows + (block == 0 ? 0 : 2 - block % 2);
  int64_t before = start_chunk(rows, &job->grid, chunks, chunk);
  rows->window = (void *)((uintptr_t)job->memory + window * job->window_bytes - before * job->size);
}

static void roll_share(const void *untyped, int thread, int threads) {
  const roll_job *job = untyped;
  for (int64_t share = thread; share < job->shares; share += threads) {
    es_rows rows, waiting[2];
    for (int64_t block = 0; block < job->blocks; block++) {
      start_block(&rows, job, share, block);
      waiting[block % 2] = rows;
      job->compute(job->operands, &rows);
      if (block >= 2) job->store(job->operands, &waiting[1 - block % 2]);
    }
  }
}

static void store_ends(const void *untyped, int thread, int threads) {
  const roll_job *job = untyped;
  for (int64_t share = thread; share < job->shares; share += threads)
    for (int64_t block = 0; block < job->blocks; block += es_most(job->blocks - 1, 1)) {
      es_rows rows;
      start_block(&rows, job, share, block);
      job->store(job->operands, &rows);
    }
}

void es_roll(int site, const es_space *space, es_map_body *compute, const void *operands,
             es_map_body *store, int64_t reach, size_t size) {
  int64_t elements = es_elements_in(space);
  if (elements == 0) es_note_run(site, ES_SIMD, 1);
  else es_roll_grid(site, grid_of(space, elements), compute, operands, store, reach, size);
}

void es_roll_grid(int site, grid grid, es_map_body *compute, const void *operands, es_map_body *store,
                  int64_t reach, size_t size) {
  const int64_t elements = grid.elements, width = grid.space->extent[0];
  const es_run run = es_start_run(site, compute, grid.vectors, grid.cycles);
  const int threads = run.threads;

  /* Any run of `vectors` holds at least `least` elements, wherever the rows end. */
  int64_t least = es_most(es_least(reach, elements), es_always_parallel ? 1 : WINDOW_BYTES / size);
  int64_t vectors = least / width * grid.vectors_per_row;
  if (least % width) vectors += es_divide_up(least % width, grid.lanes) + 1;
  int64_t blocks = es_most(grid.vectors / threads / vectors, 1);

  vectors = es_divide_up(grid.vectors, threads * blocks);
  int64_t most = es_least(vectors * grid.lanes, es_divide_up(vectors, grid.vectors_per_row) * width);
  int64_t bytes = es_divide_up(most * size, ES_ALIGNMENT) * ES_ALIGNMENT;
  int64_t windows = es_least(blocks, WINDOWS);
  char *memory = es_allocate(site, threads * windows * bytes);

  roll_job job = {grid,   compute, store, operands, size, threads,
                  blocks, windows, bytes, memory,   goes_backwards(grid.space, elements, true)};
  es_run_team(site, threads, roll_share, &job);
  es_run_team(site, threads, store_ends, &job);
  es_release(memory);
  es_end_run(run);
}

/* ---- Reductions ---- */

typedef struct {
  const grid *grid;
  es_chunks blocks;
  es_reduce_body *body;
  const void *operands;
  char *partials;
  size_t size;
  bool backwards;
  share_count *counts; /* if the work is uneven */
} reduce_job;

/* Blocks stay short in a vast loop, so that a rank's share can end close to where its data does. But each has a
   partial, and a search, which is uneven, visits each even after it has ended. */
int64_t es_blocks_for(const grid *grid) {
  const int64_t short_blocks = es_least(grid->elements / BLOCK_ELEMENTS, MOST_BLOCKS);
  const int64_t most = grid->space->uneven ? MANY_BLOCKS : es_most(MANY_BLOCKS, short_blocks);
  const double affordable = grid->cycles / BLOCK_CYCLES;
  int64_t blocks = affordable < most ? affordable : most;
  blocks = es_most(blocks, es_always_parallel ? MIN_BLOCKS_IF_ALWAYS_PARALLEL : 1);
  if (grid->space->thin) blocks = es_most(blocks, es_least(grid->elements / THIN_BLOCK_ELEMENTS, most));
  return es_least(blocks, grid->vectors);
}

void es_fold(es_combine *combine, char *partials, int64_t count, int64_t spacing) {
  const int64_t bytes = count * spacing;
  for (int64_t apart = spacing; apart < bytes; apart *= 2)
    for (int64_t at = 0; at + apart < bytes; at += 2 * apart) combine(partials + at, partials + at + apart);
}

static inline void reduce_block(const reduce_job *job, int64_t block) {
  const es_chunks *blocks = &job->blocks;
  es_rows rows;
  if (blocks->starts) start_between(&rows, job->grid->space, blocks->starts[block], blocks->starts[block + 1]);
  else start_chunk(&rows, job->grid, blocks->all, blocks->first + block);
  job->body(job->operands, &rows, job->partials + block * job->size);
}

static void reduce_share(const void *untyped, int thread, int threads) {
  const reduce_job *job = untyped;
  const int64_t count = job->blocks.count;
  if (job->counts) {
    taker own;
    int64_t block = first_chunk(&own, job->counts, count, thread, threads);
    for (; block >= 0; block = next_chunk(&own)) reduce_block(job, block);
    return;
  }
  const int64_t first = es_part_start(count, threads, thread);
  const int64_t piece = job->backwards ? es_divide_up(job->blocks.all * PIECE_ELEMENTS, job->grid->elements) : count;
  for (int64_t end = es_part_start(count, threads, thread + 1); end > first; end -= piece)
    for (int64_t block = es_most(end - piece, first); block < end; block++) reduce_block(job, block);
}

void es_reduce_blocks(int site, const grid *whole, es_chunks blocks, es_reduce_body *body, const void *operands,
                      char *partials, size_t size) {
  const es_space *space = whole->space;
  const es_run run = es_start_run(site, body, blocks.count, whole->cycles / blocks.all * blocks.count);
  const bool backwards = goes_backwards(space, whole->elements / blocks.all * blocks.count, true);
  reduce_job job = {whole, blocks, body, operands, partials, size, backwards, NULL};
  share_count counts[space->uneven ? run.threads : 1];
  if (space->uneven && run.threads > 1) clear_counts(job.counts = counts, run.threads);
  es_run_team(site, run.threads, reduce_share, &job);
  es_end_run(run);
}

static __attribute__((noinline)) void
reduce_in_blocks(int site, const es_space *space, es_reduce_body *body, const void *operands,
                 es_combine *combine, void *result, size_t size) {
  const grid whole = grid_of(space, es_elements_in(space));
  const int64_t blocks = es_blocks_for(&whole);
  _Alignas(ES_ALIGNMENT) char nearby[2048];
  char *partials = blocks * size <= sizeof nearby ? nearby : es_allocate(site, blocks * size);
  es_reduce_blocks(site, &whole, (es_chunks){blocks, 0, blocks, NULL}, body, operands, partials, size);
  es_fold(combine, partials, blocks, size);
  combine(result, partials);
  if (partials != nearby) es_release(partials);
}

void es_reduce(int site, const es_space *space, es_reduce_body *body, const void *operands,
               es_combine *combine, void *result, size_t size) {
  _Alignas(ES_ALIGNMENT) char partial[2 * ES_ALIGNMENT];
  int64_t elements = es_elements_in(space);
  bool one_block = elements * space->cost < 2 * BLOCK_CYCLES && !es_always_parallel && !space->thin;
  if (elements == 0) {
    es_note_run(site, ES_SIMD, 1);
  } else if (one_block && size <= sizeof partial) {
    es_rows rows;
    start_whole(&rows, space, elements);
    ES_RUN_ALONE(site, body(operands, &rows, partial));
    combine(result, partial);
  } else {
    reduce_in_blocks(site, space, body, operands, combine, result, size);
  }
}
