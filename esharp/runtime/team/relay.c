/* Runs a loop that keeps some of its work in order, as a relay of batches.

   A thread takes the next batch, waits its turn for the lead, and runs the middle while other
   threads run theirs. It then posts the batch. Whoever finds that the oldest batch is posted runs
   its trail, and those of any that follow. That is most often the batch's own thread, which still
   has the records in its cache. Each thread has room for a few batches, so a slow one holds no
   other up at once, and memory does not grow with the loop.

   A thread waits only for batches that others have taken, never for a thread to start. */
#include <stdatomic.h>

#include "grid.h"
#include "workers.h"

/* A batch repays the cache misses of taking turns, and its records fit the nearest caches.
   Changing these changes the last bits of sums under --fp loose. */
enum { BATCH_CYCLES = 20000, BATCH_BYTES = 64 << 10, BATCHES_IF_ALWAYS_PARALLEL = 64 };
enum { PIECE_TRIPS = 64, BATCHES_BETWEEN_TRIES = 8 };
enum { SLOTS_OF_A_THREAD = 3, MOST_BYTES = 256 << 20, SPINS_BETWEEN_YIELDS = 200 };

typedef struct {
  _Alignas(ES_ALIGNMENT) es_rows rows;
  es_batch batch;
  /* The tables follow, and then the partial totals. */
} slot;

typedef struct {
  grid grid;
  const void *operands;
  const es_parts *parts;
  int64_t batches, trips, slot_bytes; /* `trips`: the most in a batch */
  int slots_of_a_thread, slots;
  char *memory;
  slot *_Atomic *posted; /* by the number of the batch, modulo `slots` */
  _Alignas(ES_ALIGNMENT) _Atomic int64_t taken;
  _Atomic int64_t led;
  _Alignas(ES_ALIGNMENT) _Atomic int64_t ended;
} relay;

/* Tables a multiple of a page apart would compete for the same sets of the cache. Dead lanes may
   store to the spare line before a table. */
static int64_t table_bytes(const relay *job, int table) {
  return ((es_divide_up(job->trips * job->parts->bytes[table], ES_ALIGNMENT) + 1) | 1) * ES_ALIGNMENT;
}

static void *partial_of(const relay *job, slot *own) {
  return (char *)own + job->slot_bytes - es_divide_up(job->parts->size, ES_ALIGNMENT) * ES_ALIGNMENT;
}

static slot *new_slot(const relay *job, int number) {
  slot *own = (slot *)(job->memory + number * job->slot_bytes);
  char *table = (char *)(own + 1) + ES_ALIGNMENT;
  for (int n = 0; n < job->parts->tables; table += table_bytes(job, n++)) own->batch.tables[n] = table;
  return own;
}

static void start_batch(const relay *job, slot *own, int64_t number) {
  own->batch.first = start_chunk(&own->rows, &job->grid, job->batches, number) + 1;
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

static void run_alone(const void *untyped, int thread, int threads) {
  (void)thread, (void)threads;
  const relay *job = untyped;
  const es_parts *parts = job->parts;
  bool may_cut = job->grid.space->rank == 1 && PIECE_TRIPS % job->grid.lanes == 0;
  may_cut = may_cut && parts->middle && parts->trail && !parts->lead;
  slot *own = new_slot(job, 0);
  es_added_slowly = false;
  for (int64_t number = 0; number < job->batches; number++) {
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

static void wait_until_past(_Atomic int64_t *count, int64_t number) {
  for (int spins = 1; atomic_load_explicit(count, memory_order_acquire) <= number; spins++)
    spins % SPINS_BETWEEN_YIELDS ? relax() : (void)sched_yield();
}

/* A place in `posted` is claimed twice for each batch: by the batch's thread when its middle is done,
   and by the thread that has ended the batch before. The second to come runs the trail. */
static slot its_turn;

static void post(relay *job, slot *own, int64_t number) {
  if (atomic_exchange(&job->posted[number % job->slots], own) != &its_turn) return;
  while (own) {
    atomic_store_explicit(&job->posted[number % job->slots], NULL, memory_order_relaxed);
    run_trail(job, own);
    atomic_store_explicit(&job->ended, ++number, memory_order_release);
    own = atomic_exchange(&job->posted[number % job->slots], &its_turn);
  }
}

static void run_share(const void *untyped, int thread, int threads) {
  (void)threads;
  relay *job = (relay *)untyped;
  slot *slots[SLOTS_OF_A_THREAD];
  int64_t last_batch[SLOTS_OF_A_THREAD];
  for (int used = 0; atomic_load_explicit(&job->taken, memory_order_relaxed) < job->batches;) {
    /* The first that is free, so that the others stay out of the cache. */
    int64_t ended = atomic_load_explicit(&job->ended, memory_order_acquire);
    int at = 0, oldest = 0;
    for (; at < used && last_batch[at] >= ended; at++)
      if (last_batch[at] < last_batch[oldest]) oldest = at;
    if (at == job->slots_of_a_thread) wait_until_past(&job->ended, last_batch[at = oldest]);
    else if (at == used) slots[used++] = new_slot(job, thread * job->slots_of_a_thread + at);

    int64_t number = last_batch[at] = job->taken++;
    if (number >= job->batches) break;
    start_batch(job, slots[at], number);
    if (job->parts->lead) {
      wait_until_past(&job->led, number - 1);
      job->parts->lead(job->operands, &slots[at]->rows);
      atomic_store_explicit(&job->led, number + 1, memory_order_release);
    }
    run_middle(job, slots[at]);
    post(job, slots[at], number);
  }
}

static int64_t batches_for(const grid *grid, const es_parts *parts) {
  double bytes = 0;
  for (int n = 0; n < parts->tables; n++) bytes += parts->bytes[n] * es_elements_in(grid->space);
  double batches = grid->cycles / BATCH_CYCLES;
  if (batches < bytes / BATCH_BYTES) batches = bytes / BATCH_BYTES;
  if (es_always_parallel) batches += BATCHES_IF_ALWAYS_PARALLEL;
  return batches < grid->vectors ? (int64_t)batches + 1 : grid->vectors;
}

void es_relay(int site, const es_space *space, const void *operands, const es_parts *parts) {
  int64_t elements = es_elements_in(space);
  if (elements == 0) {
    es_note_run(site, ES_SIMD, 1);
    return;
  }
  relay job = {grid_of(space, elements), operands, parts};
  job.batches = batches_for(&job.grid, parts);
  job.trips = es_least(es_divide_up(job.grid.vectors, job.batches) * job.grid.lanes, elements);
  job.slot_bytes = sizeof(slot) + es_divide_up(parts->size, ES_ALIGNMENT) * ES_ALIGNMENT;
  for (int n = 0; n < parts->tables; n++) job.slot_bytes += table_bytes(&job, n);

  int threads = es_threads_for(site, job.batches, job.grid.cycles);
  int64_t affordable = es_most(MOST_BYTES / job.slot_bytes, 1);
  threads = es_least(threads, affordable);
  job.slots_of_a_thread = threads == 1 ? 1 : es_least(SLOTS_OF_A_THREAD, affordable / threads);
  job.slots = threads * job.slots_of_a_thread + 1;

  _Alignas(ES_ALIGNMENT) char nearby[16 << 10];
  int64_t slots_bytes = (job.slots - 1) * job.slot_bytes;
  size_t bytes = slots_bytes + job.slots * sizeof *job.posted;
  job.memory = bytes <= sizeof nearby ? nearby : es_allocate(site, bytes);
  job.posted = (void *)(job.memory + slots_bytes);
  for (int n = 0; n < job.slots; n++) atomic_init(&job.posted[n], n ? NULL : &its_turn);
  es_run_team(site, threads, threads == 1 ? run_alone : run_share, &job);
  if (job.memory != nearby) es_release(job.memory);
}
