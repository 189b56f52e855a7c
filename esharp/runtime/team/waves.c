/* Plans and runs a chain in waves, so that what one loop leaves in the cache is there for the next.

   Each loop is cut into small pieces, and each piece has a natural owner and wave, by how far through
   its grid it lies. It keeps those unless it must wait. If it waits for a piece of the same owner, it
   joins that one's wave, so each loop of a chain of stencils lags a little behind the one before. If
   it waits for another owner's, it goes to the next phase, where the shares are moved by a half so
   that the seam has one owner. A grid whose planes outgrow the cache is swept strip by strip.

   Where a piece goes changes only the speed: stamps.c sees to it that none runs too early. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chains.h"

enum { PIECE_BYTES = 4 << 10, MOST_PIECES = 1 << 15, WINDOW_BYTES = 32 << 10 };
enum { WAVES_IN_THE_CACHE = 2, LEAST_ROWS_IN_A_STRIP = 12 };
enum { MOST_COMPONENTS = 27 }; /* a last axis so short is no part of the grid */
enum { EDGE_SHARE = 8 };       /* a loop with less than this part of a grid follows the others */
enum { EDGES_FIRST = 1, FIRST_PHASE = 2 };

/* Consecutive pieces of one loop. */
typedef struct {
  stamp when;
  int loop;
  int64_t first, end;
  int source;     /* of one that stores, the task that computes, in the order of their making */
  int window;     /* of both */
  int64_t origin; /* the elements before the window's first */
} task;

struct es_waves {
  int owners, task_count, windows;
  int64_t window_bytes, pieces[MOST_LOOPS];
  task tasks[];
};

/* ---- The natural place of a piece ---- */

typedef struct {
  int rank;
  int64_t elements, planes;
} shape;

static shape shape_of(const queued_loop *loop) {
  const int64_t *extent = loop->extent;
  int rank = loop->space.rank;
  while (rank > 1 && extent[rank - 1] <= MOST_COMPONENTS && extent[rank - 2] > MOST_COMPONENTS) rank--;
  shape found = {rank, 1, extent[rank - 1]};
  for (int d = 0; d < rank; d++) found.elements *= extent[d];
  return found;
}

/* How many planes beside its own an element reads. */
static int64_t halo_of(const chain *queue, const queued_loop *loop) {
  const int last_axis = shape_of(loop).rank - 1;
  int64_t halo = 0, plane = 0;
  for (int n = loop->first_touch; n < loop->end_touch; n++) {
    const es_chain_touch *move = &queue->touches[n];
    if (is_access(move)) plane = 0;
    if (move->kind == ES_WITH_AN_INDEX && move->axis == last_axis) {
      plane = move->bytes;
      if (move->turns) halo = es_most(halo, 2);
    }
    if (move->kind == ES_IN_A_RANGE && move->bytes == plane) halo = es_most(halo, move->count - 1);
  }
  return halo;
}

typedef struct {
  shape largest; /* of two that are alike, the one with more axes */
  int owners, strips, waves; /* of each strip */
  bool backwards;
} layout;

static int64_t own_cache_bytes(void) {
  const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? bytes : 1 << 20;
}

static int64_t between(int64_t low, int64_t value, int64_t high) {
  return es_most(low, es_least(value, high));
}

static layout layout_of(const chain *queue, bool backwards) {
  const bool is_exact = es_always_parallel || es_wants_exact_threads;
  layout plan = {.owners = is_exact ? es_all_threads : es_threads_with_a_cpu, .strips = 1,
                 .backwards = backwards};
  int64_t halos = 0, rows = 0;
  for (const queued_loop *loop = queue->loops; loop < queue->loops + queue->loop_count; loop++) {
    const shape own = shape_of(loop);
    if (own.rank > 2) halos += halo_of(queue, loop), rows = loop->extent[own.rank - 2];
    if (own.elements * own.rank > plan.largest.elements * plan.largest.rank) plan.largest = own;
  }
  if (es_always_parallel) return (layout){plan.largest, plan.owners, 2, 5, backwards};
  const int64_t bytes = es_bytes_touched(queue), cache = own_cache_bytes();
  if (plan.largest.rank > 2 && halos) {
    const int64_t in_use = bytes / plan.largest.planes * (2 + halos) / 2;
    plan.strips = between(1, es_divide_up(in_use, cache * 2 / 3), rows / LEAST_ROWS_IN_A_STRIP);
  }
  const int64_t waves = es_divide_up(bytes / plan.strips, cache / WAVES_IN_THE_CACHE);
  plan.waves = between(1, es_divide_up(waves, plan.owners) * plan.owners, MOST_WAVES / plan.strips);
  return plan;
}

/* `after` is the latest of the pieces that it must follow. */
static stamp placed(const layout *plan, const shape *own, int64_t element, stamp after) {
  const double depth = (double)(element % own->elements) / own->elements;
  const bool is_edge = own->elements * EDGE_SHARE < plan->largest.elements;
  if (is_edge && after && owner_of(after) != SEVERAL_OWNERS) return after;
  if (is_edge && !after) return stamp_of(EDGES_FIRST, depth * plan->owners, 0);

  const double planes = depth * (own->rank > 2 ? own->planes : plan->largest.planes);
  const int strip = (planes - (int64_t)planes) * plan->strips;
  const int forwards = strip * plan->waves + (int)(depth * plan->waves);
  const int wave = is_edge ? 0 : plan->backwards ? plan->strips * plan->waves - 1 - forwards : forwards;
  for (int phase = es_most(phase_of(after), FIRST_PHASE);; phase++) {
    const int owner = (int)(depth * plan->owners + phase % 2 * 0.5) % plan->owners;
    if (phase > phase_of(after)) return stamp_of(phase, owner, wave);
    if (owner == owner_of(after)) return stamp_of(phase, owner, es_most(wave, wave_of(after)));
  }
}

/* ---- Planning ---- */

static int64_t pieces_of(const chain *queue, const queued_loop *loop) {
  enum { PIECES_IF_ALWAYS_PARALLEL = 200 };
  if (loop->role == STORES) return pieces_of(queue, loop - 1);
  const grid grid = grid_for(loop);
  if (loop->role == REDUCES) return es_blocks_for(&grid);
  if (es_always_parallel) return es_least(grid.vectors, PIECES_IF_ALWAYS_PARALLEL);
  int64_t stride = 1;
  for (int n = loop->first_touch; n < loop->end_touch; n++)
    if (queue->touches[n].kind == ES_WITH_AN_INDEX && queue->touches[n].axis == 0)
      stride = es_most(stride, labs(queue->touches[n].bytes));
  const int64_t pieces = es_elements_in(&loop->space) / es_most(PIECE_BYTES / stride, 1);
  return between(1, pieces, es_least(grid.vectors, MOST_PIECES));
}

static int64_t elements_before_piece(const grid *grid, int64_t pieces, int64_t piece) {
  return elements_before(grid, es_part_start(grid->vectors, pieces, piece));
}

double es_seconds_to_plan(const chain *queue) {
  double touches = 0;
  for (const queued_loop *loop = queue->loops; loop < queue->loops + queue->loop_count; loop++)
    touches += pieces_of(queue, loop) * (loop->end_touch - loop->first_touch);
  return 15e-9 * touches + 50e-6;
}

/* Makes tasks of a loop's pieces. `sources`: for each piece, the task that computes its window. */
static void add_tasks(es_waves *plan, int number, const queued_loop *loop, const stamp *stamps,
                      int *sources) {
  const grid grid = grid_for(loop);
  const int64_t pieces = plan->pieces[number];
  task *last = NULL;
  for (int64_t piece = 0; piece < pieces; piece++) {
    bool goes_on = last && last->when == stamps[piece];
    if (goes_on && loop->role == STORES) goes_on = last->source == sources[piece];
    if (loop->role == COMPUTES) {
      const int64_t end = elements_before_piece(&grid, pieces, piece + 1);
      goes_on = goes_on && (end - last->origin) * loop->size <= WINDOW_BYTES;
      const int64_t origin = goes_on ? last->origin : elements_before_piece(&grid, pieces, piece);
      plan->window_bytes = es_most(plan->window_bytes, (end - origin) * loop->size);
      sources[piece] = plan->task_count - goes_on;
    }
    if (!goes_on) {
      const bool has_window = loop->role == COMPUTES || loop->role == STORES;
      last = &plan->tasks[plan->task_count++];
      *last = (task){stamps[piece], number, piece, .source = has_window ? sources[piece] : -1};
      const int64_t first = has_window ? plan->tasks[last->source].first : piece;
      last->origin = elements_before_piece(&grid, pieces, first);
    }
    last->end = piece + 1;
  }
}

static int by_time(const void *a, const void *b) {
  const task *first = a, *second = b;
  if (first->when != second->when) return first->when < second->when ? -1 : 1;
  return first->loop != second->loop ? first->loop - second->loop : first->first - second->first;
}

/* A window is free once all of it has been stored: for its owner at once, if no other has read it in
   this phase, and else from the next phase. */
static bool give_out_windows(es_waves *plan, const chain *queue) {
  struct use {
    int64_t unstored;
    int window;
    stamp stored;
  } *uses = calloc(plan->task_count, sizeof *uses);
  stamp *freed = malloc(plan->task_count * sizeof *freed);
  const stamp in_use = ~0u;
  for (task *each = plan->tasks; uses && freed && each < plan->tasks + plan->task_count; each++) {
    if (each->source < 0) continue;
    struct use *use = &uses[each->source];
    if (queue->loops[each->loop].role == STORES) {
      use->stored = latest(use->stored, each->when);
      if (!(use->unstored -= each->end - each->first)) freed[use->window] = use->stored;
    } else {
      int own = 0, any = plan->windows;
      for (; own < plan->windows && freed[own] >> 13 != each->when >> 13; own++)
        if (phase_of(freed[own]) < phase_of(each->when)) any = own;
      *use = (struct use){each->end - each->first, own < plan->windows ? own : any, 0};
      plan->windows += use->window == plan->windows;
      freed[use->window] = in_use;
    }
    each->window = use->window;
  }
  const bool is_done = uses && freed;
  free(uses), free(freed);
  return is_done;
}

es_waves *es_plan_waves(const chain *queue, bool backwards) {
  const layout places = layout_of(queue, backwards);
  es_waves head = {.owners = places.owners};
  int64_t all_pieces = 0;
  for (int n = 0; n < queue->loop_count; n++)
    all_pieces += head.pieces[n] = pieces_of(queue, &queue->loops[n]);
  es_waves *plan = malloc(sizeof *plan + all_pieces * sizeof(task));
  stamp *stamps = malloc(MOST_PIECES * sizeof *stamps);
  int *sources = malloc(MOST_PIECES * sizeof *sources);
  ledger *book = es_open_ledger(queue);
  bool is_made = plan && stamps && sources && book;
  if (is_made) *plan = head;
  for (int n = 0; is_made && n < queue->loop_count; n++) {
    const queued_loop *loop = &queue->loops[n];
    const grid grid = grid_for(loop);
    const shape own = shape_of(loop);
    const int64_t pieces = plan->pieces[n];
    /* A piece that stores starts from the stamp of the one that computed it. */
    if (loop->role != STORES) memset(stamps, 0, pieces * sizeof *stamps);
    es_look_up(book, loop, pieces, stamps);
    for (int64_t piece = 0; piece < pieces; piece++)
      stamps[piece] = placed(&places, &own, elements_before_piece(&grid, pieces, piece), stamps[piece]);
    if (n + 1 < queue->loop_count) es_enter(book, pieces, stamps);
    add_tasks(plan, n, loop, stamps, sources);
  }
  is_made &= es_close_ledger(book);
  free(stamps), free(sources);
  if (is_made) {
    qsort(plan->tasks, plan->task_count, sizeof(task), by_time);
    plan->window_bytes = es_divide_up(plan->window_bytes, ES_ALIGNMENT) * ES_ALIGNMENT;
    is_made = give_out_windows(plan, queue);
  }
  es_waves *kept = is_made ? realloc(plan, sizeof *plan + plan->task_count * sizeof(task)) : NULL;
  if (!kept) free(plan);
  return kept;
}

/* ---- Running ---- */

typedef struct {
  const es_waves *plan;
  const chain *queue;
  const task *first, *end; /* of one phase */
  const char *operands;
  char *windows, *partials;
  int64_t spacing;
  grid grids[MOST_LOOPS];
} phase_job;

static void run_task(const phase_job *job, const task *work) {
  const queued_loop *loop = &job->queue->loops[work->loop];
  const grid *grid = &job->grids[work->loop];
  const void *operands = job->operands + loop->operands_at;
  const int64_t pieces = job->plan->pieces[work->loop];
  if (esharp_profiling) es_note_site(loop->site);
  es_rows rows;
  if (loop->role == REDUCES) {
    for (int64_t block = work->first; block < work->end; block++) {
      start_chunk(&rows, grid, pieces, block);
      loop->reducing(operands, &rows, job->partials + block * job->spacing);
    }
    return;
  }
  start_chunks(&rows, grid, pieces, work->first, work->end);
  const uintptr_t window = (uintptr_t)job->windows + work->window * job->plan->window_bytes;
  rows.window = (void *)(window - work->origin * loop->size);
  loop->body(operands, &rows);
}

/* The first task that is not before this stamp. */
static const task *first_from(const task *first, const task *end, stamp when) {
  while (first < end) {
    const task *middle = first + (end - first) / 2;
    if (middle->when < when) first = middle + 1;
    else end = middle;
  }
  return first;
}

static void run_share(const void *untyped, int thread, int threads) {
  const phase_job *job = untyped;
  for (int owner = thread; owner < job->plan->owners; owner += threads) {
    const stamp start = stamp_of(phase_of(job->first->when), owner, 0);
    const task *each = first_from(job->first, job->end, start);
    for (; each < job->end && owner_of(each->when) == owner; each++) run_task(job, each);
  }
}

static double cycles_of(const phase_job *job) {
  double cycles = 0;
  for (const task *each = job->first; each < job->end; each++)
    cycles += job->grids[each->loop].cycles * (each->end - each->first) / job->plan->pieces[each->loop];
  return cycles;
}

void es_run_waves(const es_waves *plan, const chain *queue, const char *operands, void *total) {
  const queued_loop *last = &queue->loops[queue->loop_count - 1];
  const int64_t blocks = last->role == REDUCES ? plan->pieces[queue->loop_count - 1] : 0;
  phase_job job = {plan, queue, plan->tasks, .operands = operands};
  for (int n = 0; n < queue->loop_count; n++) job.grids[n] = grid_for(&queue->loops[n]);
  job.spacing = es_divide_up(last->size, ES_ALIGNMENT) * ES_ALIGNMENT;
  job.windows = es_allocate(last->site, plan->windows * plan->window_bytes + blocks * job.spacing);
  job.partials = job.windows + plan->windows * plan->window_bytes;

  int most_threads = 1;
  for (const task *end = plan->tasks + plan->task_count; job.first < end; job.first = job.end) {
    job.end = first_from(job.first, end, stamp_of(phase_of(job.first->when) + 1, 0, 0));
    const bool is_shared = owner_of(job.first->when) != owner_of(job.end[-1].when);
    const int threads = es_threads_for(is_shared ? plan->owners : 1, cycles_of(&job));
    if (threads == 1) ES_RUN_ALONE(last->site, run_share(&job, 0, 1));
    else most_threads = es_most(most_threads, es_run_region(threads, run_share, &job));
  }
  for (int n = 0; n < queue->loop_count; n++) es_note_run(queue->loops[n].site, ES_SIMD, most_threads);
  es_fold(last->combine, job.partials, blocks, job.spacing);
  if (blocks) last->combine(total, job.partials);
  es_release(job.windows);
}
