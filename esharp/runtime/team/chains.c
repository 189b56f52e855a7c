/* Queues the loops of neighbouring sites, and runs them when the host needs what they store.

   host.f90 says when that is: see partition/chains/. A chain runs loop by loop at first. If the same
   chain keeps coming, as in a time loop, it gets a plan of waves, and then runs in whichever way has
   been the faster. Both give the same bits. One thread of a process has the queue: the first to ask. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "chains.h"

enum { LEAST_ELEMENTS = 1 << 14 };       /* of a loop that starts a chain */
enum { ENOUGH_LOOPS = 12 };              /* large ones, after which a new time step starts a new chain */
enum { MOST_OPERAND_BYTES = 64 << 10, REMEMBERED = 16 };
enum { RUNS_IN_A_TRIAL = 4 };
/* Where the cache holds the whole grid, waves are a little slower, and noise must not pick them. */
static const double CLEAR_GAIN = 0.85;
enum { TIMES_THE_PLANNING = 5 }; /* that a chain must have run for, before it is planned */

typedef struct {
  int loop_count, touch_count;
  queued_loop *loops;
  es_chain_touch *touches;
  es_waves *plans[2]; /* forwards and backwards */
  bool may_turn;      /* the cache holds enough of it to repay the second plan */
  bool was_in_waves;
  int64_t last_seen, runs; /* `runs`: since it was planned */
  double seconds_left;     /* until it is planned */
  double seconds[2];       /* of a run loop by loop, and of one in waves */
} known_chain;

typedef struct {
  chain queue;
  _Alignas(16) char operands[MOST_OPERAND_BYTES];
  int64_t operand_bytes, seen;
  int large_loops, holds;
  known_chain known[REMEMBERED];
} chain_state;

static _Thread_local chain_state *own;


static void forget(known_chain *known) {
  free(known->loops), free(known->touches), free(known->plans[0]), free(known->plans[1]);
  *known = (known_chain){0};
}

/* A library may be unloaded. At exit, the thread that has the queue may still be at work. */
__attribute__((destructor)) static void free_the_queue(void) {
  if (!own || esharp_pending) return;
  for (int n = 0; n < REMEMBERED; n++) forget(&own->known[n]);
  free(own);
  own = NULL;
}

/* ---- Running the queue ---- */

static void run_loop_by_loop(void *total) {
  const chain *queue = &own->queue;
  for (const queued_loop *loop = queue->loops; loop < queue->loops + queue->loop_count; loop++) {
    const void *operands = own->operands + loop->operands_at;
    if (esharp_profiling) es_note_site(loop->site);
    if (loop->role == MAPS) es_map(loop->site, &loop->space, loop->body, operands);
    if (loop->role == COMPUTES)
      es_roll(loop->site, &loop->space, loop->body, operands, loop[1].body, loop->reach, loop->size);
    if (loop->role == REDUCES)
      es_reduce(loop->site, &loop->space, loop->reducing, operands, loop->combine, total, loop->size);
  }
}

static void run_in_waves(const es_waves *plan, void *total) {
  const chain *queue = &own->queue;
  /* What a loop stores is wanted in the cache. */
  for (const queued_loop *loop = queue->loops; loop < queue->loops + queue->loop_count; loop++)
    if (loop->streams_at >= 0) own->operands[loop->streams_at] = false;
  es_run_waves(plan, queue, own->operands, total);
}

static void *copy_of(const void *source, size_t bytes) {
  void *copy = malloc(bytes + 1);
  return copy ? memcpy(copy, source, bytes) : NULL;
}

/* Null if there is no memory for it. */
static known_chain *recognised(const chain *queue) {
  const size_t loops = queue->loop_count * sizeof(queued_loop);
  const size_t touches = queue->touch_count * sizeof(es_chain_touch);
  known_chain *oldest = own->known;
  for (known_chain *each = own->known; each < own->known + REMEMBERED; each++) {
    if (each->loop_count == queue->loop_count && each->touch_count == queue->touch_count &&
        !memcmp(each->touches, queue->touches, touches) && !memcmp(each->loops, queue->loops, loops))
      return each;
    if (each->last_seen < oldest->last_seen) oldest = each;
  }
  forget(oldest);
  *oldest = (known_chain){queue->loop_count, queue->touch_count, copy_of(queue->loops, loops),
                          copy_of(queue->touches, touches), .plans = {NULL}};
  oldest->may_turn = es_bytes_touched(queue) < 2 * es_cache_bytes;
  oldest->seconds_left = TIMES_THE_PLANNING * es_seconds_to_plan(queue) * (1 + oldest->may_turn);
  if (oldest->loops && oldest->touches) return oldest;
  forget(oldest);
  return NULL;
}

/* A way is judged by a few runs in a row, since each leaves the cache to suit itself. The slower has
   another try each time that the number of runs has grown fourfold. */
static bool takes_waves(known_chain *known) {
  const int64_t trial = known->runs++ / RUNS_IN_A_TRIAL;
  if (es_always_parallel || trial == 0) return true;
  if (trial == 1) return false; /* its first runs were slowed by fresh pages */
  const bool is_retried = !(trial & (trial - 1)) && __builtin_ctzll(trial) % 2 == 0;
  return (known->seconds[1] < CLEAR_GAIN * known->seconds[0]) != is_retried;
}

static void note_time(known_chain *known, bool in_waves, double taken) {
  double *usual = &known->seconds[in_waves];
  const bool has_changed = known->was_in_waves != in_waves;
  known->seconds_left -= taken, known->was_in_waves = in_waves;
  if (has_changed) return;
  /* A run can be held up, but not hurried. So a slow one counts for little. */
  if (*usual == 0 || taken < *usual / 1.5) *usual = taken;
  else *usual += ((taken < 1.2 * *usual ? taken : 1.2 * *usual) - *usual) / 3;
}

static void run_known(known_chain *known, void *total) {
  known->last_seen = ++own->seen;
  const bool is_due = known->seconds_left <= 0 && known->seconds[0];
  const bool in_waves = (is_due || es_always_parallel) && takes_waves(known);
  /* Each run starts among the data that the last one left in the cache. */
  es_waves **plan = &known->plans[known->runs % 2 && known->may_turn];
  if (in_waves && !*plan) *plan = es_plan_waves(&own->queue, plan != known->plans);
  const double started = es_seconds();
  if (in_waves && *plan) run_in_waves(*plan, total);
  else run_loop_by_loop(total);
  note_time(known, in_waves, es_seconds() - started);
}

static void run_queue(void *total) {
  known_chain *known = recognised(&own->queue);
  if (known) run_known(known, total);
  else run_loop_by_loop(total);
  own->queue.loop_count = own->queue.touch_count = own->operand_bytes = own->large_loops = 0;
  esharp_pending = false;
}

/* ---- What the host calls ---- */

static bool has_work(void) { return own && own->queue.loop_count; }

/* Any code may follow, so no caller's promise holds for the procedures that it calls. */
void esharp_settle(void) {
  if (has_work()) run_queue(NULL);
  if (own) own->holds = 0;
}

static void settle_for(const void *place, bool stores) {
  enum { LARGEST_NUMBER = 32 };
  const int64_t low = (int64_t)place, high = low + LARGEST_NUMBER;
  for (int n = 0; has_work() && n < own->queue.touch_count; n++) {
    const bool meets = own->queue.hulls[n].low < high && low < own->queue.hulls[n].high;
    if (meets && (stores || own->queue.touches[n].kind == ES_A_WRITE)) run_queue(NULL);
  }
}

void esharp_settle_to_read(const void *place) { settle_for(place, false); }
void esharp_settle_to_store(const void *place) { settle_for(place, true); }

void esharp_retain(void) {
  if (own) own->holds++;
}

void esharp_release(void) {
  if (own && own->holds) own->holds--;
}

void esharp_go_back(void) {
  if (has_work() && !own->holds) run_queue(NULL);
}

void esharp_lend_array(const void *array) { (void)array; }
void esharp_lend_structure(const void *structure) { (void)structure; }

/* ---- What kernels call ---- */

bool es_may_defer(const es_space *space, bool has_total) {
  static atomic_flag is_taken = ATOMIC_FLAG_INIT;
  const int64_t elements = es_elements_in(space);
  if (has_work()) return elements > 0;
  if (has_total || elements < (es_always_parallel ? 1 : LEAST_ELEMENTS)) return false;
  if (es_in_parallel_region()) return false;
  if (!own && !atomic_flag_test_and_set(&is_taken)) own = calloc(1, sizeof *own);
  if (own) esharp_chaining = true;
  return own;
}

static bool starts_a_time_step(int site, const es_link *link) {
  const chain *queue = &own->queue;
  const es_chain_touch *first = queue->touches;
  return queue->loops->site == site && link->touch_count && first->bytes == link->touches->bytes;
}

static bool has_room(const es_link *link) {
  return own->queue.loop_count + 2 <= MOST_LOOPS &&
         own->queue.touch_count + link->touch_count <= MOST_TOUCHES &&
         own->operand_bytes + link->operand_bytes <= MOST_OPERAND_BYTES;
}

/* Takes the touches up to the end, or to those of the stores. */
static const es_chain_touch *add_touches(queued_loop *loop, const es_chain_touch *first, const es_chain_touch *end) {
  chain *queue = &own->queue;
  const es_chain_touch *stop = first;
  while (stop < end && stop->kind != ES_THE_STORES) stop++;
  loop->first_touch = queue->touch_count;
  for (const es_chain_touch *each = first; each < stop; each++, queue->touch_count++) {
    queue->touches[queue->touch_count] = *each;
    const byte_range none = {0, 0};
    queue->hulls[queue->touch_count] = is_access(each) ? es_hull_of(each, stop, &loop->space) : none;
  }
  loop->end_touch = queue->touch_count;
  return stop;
}

void es_defer(int site, const es_space *space, const es_link *link) {
  chain *queue = &own->queue;
  const bool is_long = own->large_loops >= ENOUGH_LOOPS;
  if (!has_room(link) || (is_long && starts_a_time_step(site, link))) run_queue(NULL);

  queued_loop *loop = memset(&queue->loops[queue->loop_count++], 0, sizeof *loop);
  loop->role = link->reducing ? REDUCES : link->store ? COMPUTES : MAPS;
  loop->site = site;
  loop->space.rank = space->rank, loop->space.lanes = space->lanes, loop->space.cost = space->cost;
  for (int d = 0; d < space->rank; d++)
    loop->space.extent[d] = space->extent[d], loop->extent[d] = link->extent[d];
  loop->operands_at = own->operand_bytes;
  const int64_t streams_at = (const char *)link->streams - (const char *)link->operands;
  loop->streams_at = link->streams ? loop->operands_at + streams_at : -1;
  loop->reach = link->reach, loop->size = link->size;
  loop->body = link->body, loop->reducing = link->reducing, loop->combine = link->combine;
  memcpy(own->operands + own->operand_bytes, link->operands, link->operand_bytes);
  own->operand_bytes += es_divide_up(link->operand_bytes, 16) * 16;

  const es_chain_touch *end = link->touches + link->touch_count;
  const es_chain_touch *stop = add_touches(loop, link->touches, end);
  if (link->store) {
    queued_loop *stores = memcpy(&queue->loops[queue->loop_count++], loop, sizeof *loop);
    stores->role = STORES, stores->body = link->store;
    add_touches(stores, stop + 1, end);
  }
  if (es_elements_in(space) >= LEAST_ELEMENTS || es_always_parallel)
    own->large_loops += space->rank > 2 ? 2 : 1;
  esharp_pending = true;
  if (link->reducing) run_queue(link->total);
}
