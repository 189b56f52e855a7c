/* Runs a loop that keeps some of its work in order, as a relay of batches.

   Middles run at once, and the turn to run a trail passes from batch to batch. A thread runs its own
   trails if it can, since the records are in its cache. Batches are dealt out in one of two ways:

   - In shares. Each thread has the trips that it would have in a map, and so finds the arrays where
     other loops have left them. It keeps its records until the share before has ended.
   - In rounds, if those records would be large, if the work is uneven, or if it has a lead. A thread
     takes the next batch, and has room for only a few.

   A thread waits only for work that another has taken, never for a thread to start. */
#include <stdatomic.h>

#include "grid.h"
#include "workers.h"

/* A batch repays the cache misses of taking turns, and its records fit the nearest caches.
   Changing these changes the last bits of sums under --fp loose. */
enum { BATCH_CYCLES = 20000, BATCH_BYTES = 64 << 10, BATCHES_IF_ALWAYS_PARALLEL = 64 };
enum { LARGE_LOOP_BYTES = 8 << 20, LARGE_BATCH_BYTES = 256 << 10, BYTES_IF_ALONE = 16 << 10 };
enum { PIECE_TRIPS = 64, BATCHES_BETWEEN_TRIES = 8 };
enum { SLOTS_OF_A_THREAD = 3, MOST_BYTES = 256 << 20, MOST_BYTES_AHEAD = 32 << 20, SPINS_BETWEEN_YIELDS = 200 };

typedef struct {
  _Alignas(ES_ALIGNMENT) es_rows rows;
  es_batch batch;
  /* The tables follow, and then the partial totals. */
} slot;

typedef struct {
  grid grid;
  const void *operands;
  const es_parts *parts;
  int64_t all_batches, skipped, batches; /* of the loop, before those of this run, and of this run */
  int64_t trips, slot_bytes;             /* `trips`: the most in a batch */
  int shares, slots_of_a_thread, places;
  char *memory;
  /* In rounds, by the number of a batch modulo `places`. In shares, null until a share is taken. */
  slot *_Atomic *posted;
  _Alignas(ES_ALIGNMENT) _Atomic int64_t taken;
  _Atomic int64_t led;
  _Alignas(ES_ALIGNMENT) _Atomic int64_t ended; /* batches, or shares */
} relay;

/* ---- One batch ---- */

static int64_t whole_lines(int64_t bytes) { return es_divide_up(bytes, ES_ALIGNMENT) * ES_ALIGNMENT; }

/* Tables a multiple of a page apart would compete for the same sets of the cache. Dead lanes may
   store to the spare line before a table. */
static int64_t table_bytes(const relay *job, int table) {
  return (whole_lines(job->trips * job->parts->bytes[table]) + ES_ALIGNMENT) | ES_ALIGNMENT;
}

static void *partial_of(const relay *job, slot *own) {
  return (char *)own + job->slot_bytes - whole_lines(job->parts->size);
}

static slot *slot_of(const relay *job, int thread, int64_t number) {
  return (slot *)(job->memory + (thread * job->slots_of_a_thread + number) * job->slot_bytes);
}

static void start_batch(const relay *job, slot *own, int64_t number) {
  char *table = (char *)(own + 1) + ES_ALIGNMENT;
  for (int n = 0; n < job->parts->tables; table += table_bytes(job, n++)) own->batch.tables[n] = table;
  own->batch.first = start_chunk(&own->rows, &job->grid, job->all_batches, job->skipped + number) + 1;
  own->batch.last = own->batch.first + own->rows.elements_left - 1;
  own->rows.window = &own->batch;
}

static void run_middle(const relay *job, slot *own) {
  if (job->parts->middle) job->parts->middle(job->operands, &own->rows);
  else job->parts->reducing(job->operands, &own->rows, partial_of(job, own));
}

static void run_trail(const relay *job, slot *own) {
  const es_parts *parts = job->parts;
  if (parts->trail) parts->trail(job->operands, &own->rows);
  if (parts->combine) parts->combine(parts->total, partial_of(job, own));
}

static void pause_after(int spins) { spins % SPINS_BETWEEN_YIELDS ? relax() : (void)sched_yield(); }

/* ---- Batches whose turn has come ---- */

/* A sum that goes term by term leaves the core idle. In pieces this short, the core looks ahead to
   the middle of one while it waits for the trail of the last. */
static void run_in_pieces(const relay *job, slot *own) {
  es_batch *batch = &own->batch;
  for (const int64_t last = batch->last; batch->first <= last; batch->first += PIECE_TRIPS) {
    batch->last = es_least(batch->first + PIECE_TRIPS - 1, last);
    own->rows.from = batch->first, own->rows.to = batch->last;
    job->parts->middle(job->operands, &own->rows);
    job->parts->trail(job->operands, &own->rows);
  }
}

static void run_in_turn(const relay *job, slot *own, int64_t first, int64_t end) {
  const es_parts *parts = job->parts;
  bool may_cut = job->grid.space->rank == 1 && PIECE_TRIPS % job->grid.lanes == 0;
  may_cut = may_cut && parts->middle && parts->trail && !parts->lead;
  es_added_slowly = false;
  for (int64_t number = first; number < end; number++) {
    start_batch(job, own, number);
    if (may_cut && es_added_slowly && number % BATCHES_BETWEEN_TRIES) {
      run_in_pieces(job, own);
      continue;
    }
    if (parts->lead) parts->lead(job->operands, &own->rows);
    run_middle(job, own);
    run_trail(job, own);
  }
}

static void run_alone(const void *untyped, int thread, int threads) {
  (void)thread, (void)threads;
  const relay *job = untyped;
  run_in_turn(job, slot_of(job, 0, 0), 0, job->batches);
}

/* ---- In shares ---- */

static slot its_turn;

static void take_share(relay *job, int share) {
  if (job->posted[share] || atomic_exchange(&job->posted[share], &its_turn)) return;
  const int64_t first = es_part_start(job->batches, job->shares, share);
  const int64_t count = es_part_start(job->batches, job->shares, share + 1) - first;
  int64_t kept = 0;
  for (; kept < count && job->ended < share; kept++) {
    start_batch(job, slot_of(job, share, kept), first + kept);
    run_middle(job, slot_of(job, share, kept));
  }
  for (int spins = 1; job->ended < share; pause_after(spins++))
    if (spins % SPINS_BETWEEN_YIELDS == 0) take_share(job, job->ended); /* if no thread has */
  es_added_slowly = false;
  for (int64_t n = 0; n < kept; n++) run_trail(job, slot_of(job, share, n));
  run_in_turn(job, slot_of(job, share, 0), first + kept, first + count);
  job->ended = share + 1;
}

static void run_shares(const void *untyped, int thread, int threads) {
  relay *job = (relay *)untyped;
  for (int share = thread; share < job->shares; share += threads) take_share(job, share);
}

/* ---- In rounds ---- */

static void wait_until_past(_Atomic int64_t *count, int64_t number) {
  for (int spins = 1; *count <= number; spins++) pause_after(spins);
}

/* A place in `posted` is claimed twice for each batch: by the batch's thread when its middle is done,
   and by the thread that has ended the batch before. The second to come runs the trail. Even work
   is soon over, so there the batch's thread waits to be the second. */
static void post(relay *job, slot *own, int64_t number) {
  slot *_Atomic *place = &job->posted[number % job->places];
  for (int spins = 1; !job->grid.space->uneven && *place != &its_turn; spins++) pause_after(spins);
  if (atomic_exchange(place, own) != &its_turn) return;
  while (own) {
    atomic_store_explicit(place, NULL, memory_order_relaxed);
    run_trail(job, own);
    atomic_store_explicit(&job->ended, ++number, memory_order_release);
    place = &job->posted[number % job->places];
    own = atomic_exchange(place, &its_turn);
  }
}

static void run_rounds(const void *untyped, int thread, int threads) {
  (void)threads;
  relay *job = (relay *)untyped;
  int64_t last_batch[SLOTS_OF_A_THREAD];
  for (int used = 0; job->taken < job->batches;) {
    /* The first slot that is free, so that the others stay out of the cache. */
    const int64_t ended = job->ended;
    int at = 0, oldest = 0;
    for (; at < used && last_batch[at] >= ended; at++)
      if (last_batch[at] < last_batch[oldest]) oldest = at;
    if (at == job->slots_of_a_thread) wait_until_past(&job->ended, last_batch[at = oldest]);
    else if (at == used) used++;

    const int64_t number = last_batch[at] = job->taken++;
    if (number >= job->batches) break;
    slot *own = slot_of(job, thread, at);
    start_batch(job, own, number);
    if (job->parts->lead) {
      wait_until_past(&job->led, number - 1);
      job->parts->lead(job->operands, &own->rows);
      atomic_store_explicit(&job->led, number + 1, memory_order_release);
    }
    run_middle(job, own);
    post(job, own, number);
  }
}

/* ---- While the rank before has the turn ---- */

static void run_ahead(const void *untyped, int thread, int threads) {
  (void)thread, (void)threads;
  relay *job = (relay *)untyped;
  for (int64_t number; (number = job->taken++) < job->batches;) {
    start_batch(job, slot_of(job, 0, number), number);
    run_middle(job, slot_of(job, 0, number));
  }
}

static void catch_up(const relay *job) {
  for (int64_t number = 0; number < job->batches; number++) run_trail(job, slot_of(job, 0, number));
}

/* Runs the middles of as many batches as there is room for, and then their trails. */
static int64_t run_before_turn(int site, relay job, int threads, void (*await_turn)(void)) {
  job.batches = es_least(job.batches, es_most(MOST_BYTES_AHEAD / job.slot_bytes, 1));
  job.memory = es_allocate(site, job.batches * job.slot_bytes);
  es_run_team(site, es_least(threads, job.batches), run_ahead, &job);
  await_turn();
  ES_RUN_ALONE(site, catch_up(&job));
  es_release(job.memory);
  return job.batches;
}

/* ---- The plan ---- */

static int64_t batches_for(const grid *grid, double bytes, double batch_bytes) {
  double batches = grid->cycles / (BATCH_CYCLES * (batch_bytes > BATCH_BYTES ? 4 : 1));
  if (batches < bytes / batch_bytes) batches = bytes / batch_bytes;
  if (es_always_parallel) batches += BATCHES_IF_ALWAYS_PARALLEL;
  /* A count with many factors makes equal shares. */
  int64_t count = batches < grid->vectors ? (int64_t)batches + 1 : grid->vectors;
  int64_t multiple = count > 16 ? 8 : count > 1 ? 2 : 1;
  return es_least(es_divide_up(count, multiple) * multiple, grid->vectors);
}

static double bytes_of_records(const grid *grid, const es_parts *parts) {
  double bytes = 0;
  for (int n = 0; n < parts->tables; n++) bytes += (double)parts->bytes[n] * grid->elements;
  return bytes;
}

int64_t es_batches_for(const grid *grid, const es_parts *parts) {
  const double records = bytes_of_records(grid, parts);
  const bool is_large = records > LARGE_LOOP_BYTES && !grid->space->uneven;
  return batches_for(grid, records, is_large ? LARGE_BATCH_BYTES : BATCH_BYTES);
}

void es_relay(int site, const es_space *space, const void *operands, const es_parts *parts) {
  int64_t elements = es_elements_in(space);
  if (elements == 0) {
    es_note_run(site, ES_SIMD, 1);
    return;
  }
  const grid whole = grid_of(space, elements);
  const int64_t batches = es_batches_for(&whole, parts);
  es_relay_batches(site, &whole, (es_chunks){batches, 0, batches, NULL}, operands, parts, NULL);
}

void es_relay_batches(int site, const grid *all, es_chunks batches, const void *operands,
                      const es_parts *parts, void (*await_turn)(void)) {
  const es_space *space = all->space;
  relay job = {.grid = *all, .operands = operands, .parts = parts};
  job.all_batches = batches.all, job.skipped = batches.first, job.batches = batches.count;
  const void *code = parts->middle ? (const void *)parts->middle : parts->reducing;
  const es_run whole = es_start_run(site, code, job.batches, all->cycles / batches.all * batches.count);
  int threads = whole.threads;
  /* Only totals can tell where batches end. */
  if (threads == 1 && !parts->combine && batches.count == batches.all)
    job.batches = job.all_batches = batches_for(all, bytes_of_records(all, parts), BYTES_IF_ALONE);
  job.trips = es_least(es_divide_up(all->vectors, job.all_batches) * all->lanes, all->elements);
  job.slot_bytes = sizeof(slot) + whole_lines(parts->size);
  for (int n = 0; n < parts->tables; n++) job.slot_bytes += table_bytes(&job, n);
  if (await_turn) {
    const int64_t ended = run_before_turn(site, job, threads, await_turn);
    job.skipped += ended, job.batches -= ended;
    threads = es_least(threads, es_most(job.batches, 1));
  }

  int64_t affordable = es_most(MOST_BYTES / job.slot_bytes, 1);
  threads = es_least(threads, affordable);
  es_share *run = run_rounds;
  job.slots_of_a_thread = es_least(SLOTS_OF_A_THREAD, affordable / threads);
  if (threads == 1) {
    run = run_alone, job.slots_of_a_thread = 1;
  } else if (!space->uneven && !parts->lead && job.batches * job.slot_bytes <= LARGE_LOOP_BYTES) {
    run = run_shares, job.shares = threads;
    job.slots_of_a_thread = es_divide_up(job.batches, threads);
  }
  job.places = threads * (job.shares ? 1 : job.slots_of_a_thread) + 1;

  _Alignas(ES_ALIGNMENT) char nearby[16 << 10];
  size_t slots_bytes = threads * job.slots_of_a_thread * job.slot_bytes;
  size_t bytes = slots_bytes + job.places * sizeof *job.posted;
  job.memory = bytes <= sizeof nearby ? nearby : es_allocate(site, bytes);
  job.posted = (void *)(job.memory + slots_bytes);
  for (int n = 0; n < job.places; n++) atomic_init(&job.posted[n], n || job.shares ? NULL : &its_turn);
  es_run_team(site, threads, run, &job);
  if (job.memory != nearby) es_release(job.memory);
  es_end_run(whole);
}
