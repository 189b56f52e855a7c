/* Runs an elemental procedure over NumPy arrays: the team shares out blocks of elements, and gives
   each to a Fortran wrapper as dense vectors. Blocks never depend on the number of threads. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "python.h"

/* ---- Libraries, and their entries ---- */

typedef struct library {
  pthread_rwlock_t lock; /* held alone by what may change module variables */
  bool has_large_frames;
  struct library *next;
} library;

typedef struct {
  library *library;
  void *wrapper;
  es_tier tier;
  _Atomic double cycles; /* of an element, at the last call */
  es_site site;
  es_unit unit;
} entry;

static library *libraries;

static void reset_lock(library *of) {
  of->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void in_child(void) {
  for (library *each = libraries; each; each = each->next) reset_lock(each);
}

__attribute__((constructor)) static void prepare_for_forks(void) {
  pthread_atfork(NULL, NULL, in_child);
}

/* For the library that was loaded last. Python holds its lock for this and the next. */
library *esharp_new_library(void) {
  enum { LARGE_BYTES = 1 << 20 };
  library *new = calloc(1, sizeof *new);
  if (!new) return NULL;
  reset_lock(new);
  const es_unit *unit = es_site_count ? es_records[es_site_count - 1]->unit : NULL;
  new->has_large_frames = unit && unit->extra_stack > LARGE_BYTES;
  new->next = libraries;
  return libraries = new;
}

entry *esharp_new_entry(library *in, void *wrapper, es_tier tier, const char *file, int line) {
  enum { CYCLES_UNTIL_MEASURED = 1000000 };
  entry *new = calloc(1, sizeof *new);
  if (!new || !(file = strdup(file))) return NULL;
  *new = (entry){in, wrapper, tier, CYCLES_UNTIL_MEASURED, {file, line}, {&new->site, 1}};
  es_register(&new->unit);
  return new;
}

/* ---- One thread's part ---- */

/* Each thread has a range of blocks, and then helps with those of the others. */
typedef struct {
  _Alignas(64) _Atomic int64_t next;
  int64_t end;
} range;

typedef struct {
  entry *entry;
  es_arrays arrays;
  int64_t block_size, range_count;
  range *ranges;
  es_failure failure;
  _Atomic int64_t nanoseconds;
} job;

typedef struct {
  job *job;
  int thread;
  char *buffers[ES_MOST_OPERANDS];
} share;

/* The size, the vectors, and the lengths of strings. A wrapper ignores the words beyond its own. */
enum { WORDS = 1 + ES_MOST_OPERANDS + ES_MOST_STRINGS };
#define FOUR(f, n) f(n), f(n + 1), f(n + 2), f(n + 3)
#define SIXTEEN(f, n) FOUR(f, n), FOUR(f, n + 4), FOUR(f, n + 8), FOUR(f, n + 12)
#define EIGHTY(f) SIXTEEN(f, 0), SIXTEEN(f, 16), SIXTEEN(f, 32), SIXTEEN(f, 48), SIXTEEN(f, 64)
#define TYPE_OF_WORD(n) intptr_t
#define WORD(n) words[n]
_Static_assert(WORDS == 80, "call_wrapper passes 80 words");

static void call_wrapper(void *wrapper, const intptr_t words[WORDS]) {
  ((void (*)(EIGHTY(TYPE_OF_WORD)))wrapper)(EIGHTY(WORD));
}

static bool is_scalar(const es_arrays *arrays, const es_operand *operand) {
  for (int axis = 0; axis < arrays->rank; axis++)
    if (operand->strides[axis]) return false;
  return !(operand->flags & ES_IS_WRITTEN);
}

/* Fortran's arguments may not overlap. Python lets through only an input that is an output too. */
static bool is_overwritten(const es_arrays *arrays, const es_operand *operand) {
  const es_operand *end = arrays->operands + arrays->count;
  for (const es_operand *other = arrays->operands; other < end; other++)
    if (other->flags & ES_IS_WRITTEN && other->base == operand->base) return other != operand;
  return false;
}

static void run_blocks(void *untyped) {
  const share *share = untyped;
  job *job = share->job;
  const es_arrays *arrays = &job->arrays;
  enum { FIXED, ALWAYS_MOVED, IN_PLACE_IF_IT_CAN } ways[ES_MOST_OPERANDS];
  es_block block;
  intptr_t words[WORDS] = {(intptr_t)&block.size}, *vectors = words + 1;
  intptr_t *length = vectors + arrays->count;

  es_find_block(arrays, 0, job->block_size, &block);
  for (int n = 0; n < arrays->count; n++) {
    const es_operand *operand = &arrays->operands[n];
    if (operand->flags & ES_IS_TEXT) *length++ = operand->fortran_bytes;
    ways[n] = !operand->base || is_scalar(arrays, operand) ? FIXED
              : is_overwritten(arrays, operand)            ? ALWAYS_MOVED
                                                           : IN_PLACE_IF_IT_CAN;
    if (ways[n] != FIXED || !operand->base) continue;
    es_move_block(arrays, operand, &block, share->buffers[n], ES_GATHER);
    vectors[n] = (intptr_t)share->buffers[n];
  }

  for (int turn = 0; turn < job->range_count; turn++) {
    range *range = &job->ranges[(share->thread + turn) % job->range_count];
    for (int64_t number; !job->failure.has_failed && (number = range->next++) < range->end;) {
      int64_t first = number * job->block_size;
      es_find_block(arrays, first, es_least(job->block_size, arrays->elements - first), &block);
      for (int n = 0; n < arrays->count; n++) {
        const es_operand *operand = &arrays->operands[n];
        if (ways[n] == FIXED) continue;
        char *own = ways[n] == ALWAYS_MOVED ? NULL : es_block_in_place(arrays, operand, &block);
        vectors[n] = (intptr_t)(own ? own : share->buffers[n]);
        if (!own && operand->flags & ES_IS_READ)
          es_move_block(arrays, operand, &block, share->buffers[n], ES_GATHER);
      }
      call_wrapper(job->entry->wrapper, words);
      for (int n = 0; n < arrays->count; n++)
        if (arrays->operands[n].flags & ES_IS_WRITTEN && vectors[n] == (intptr_t)share->buffers[n])
          es_move_block(arrays, &arrays->operands[n], &block, share->buffers[n], ES_SCATTER);
    }
  }
}

static int64_t buffer_bytes(const job *job, int n) {
  int64_t bytes = job->arrays.operands[n].fortran_bytes * job->block_size;
  return (bytes / ES_ALIGNMENT + 1) * ES_ALIGNMENT;
}

static void run_share(const void *untyped, int thread, int threads) {
  (void)threads;
  share share = {(job *)untyped, thread};
  job *job = share.job;
  double started = es_seconds();
  int64_t bytes = ES_ALIGNMENT;
  for (int n = 0; n < job->arrays.count; n++) bytes += buffer_bytes(job, n);
  char *memory = malloc(bytes);
  if (!memory) return es_note_failure(&job->failure, "out of memory");
  char *next = memory + -(uintptr_t)memory % ES_ALIGNMENT;
  for (int n = 0; n < job->arrays.count; next += buffer_bytes(job, n++)) share.buffers[n] = next;
  es_guard(run_blocks, &share, &job->failure);
  free(memory);
  job->nanoseconds += (int64_t)(1e9 * (es_seconds() - started));
}

/* ---- A call ---- */

/* Small enough to stay in the cache, and for a short array to be shared out. */
static int64_t block_size_for(const job *job) {
  enum { BLOCK_BYTES = 64 << 10, LARGEST = 2048, FEWEST_BLOCKS = 64, LANES = 16 };
  int64_t bytes = 1, unit = job->entry->tier == ES_SIMD ? LANES : 1;
  for (int n = 0; n < job->arrays.count; n++) bytes += job->arrays.operands[n].fortran_bytes;
  int64_t most = es_least(BLOCK_BYTES / bytes, LARGEST);
  int64_t size = es_least(job->arrays.elements / FEWEST_BLOCKS, most);
  if (size > 4 * unit) unit *= 4; /* a kernel may take several vectors at once */
  return es_least(es_most(size / unit, 1) * unit, job->arrays.elements);
}

static void *run_job(void *untyped) {
  enum { CYCLES_A_NANOSECOND = 3 };
  job *job = untyped;
  entry *entry = job->entry;
  int64_t elements = job->arrays.elements, blocks = es_divide_up(elements, job->block_size);
  int site = entry->unit.first_site;
  double cycles = elements * entry->cycles;
  int threads = entry->tier == ES_SERIAL ? 1 : es_threads_for(blocks, cycles);
  range ranges[threads];
  for (int n = 0; n < threads; n++)
    ranges[n] = (range){es_part_start(blocks, threads, n), es_part_start(blocks, threads, n + 1)};
  job->ranges = ranges, job->range_count = threads;
  if (threads == 1) run_share(job, 0, 1);
  else es_run_team(site, threads, run_share, job);
  es_note_run(site, entry->tier, 1);
  if (!job->failure.has_failed)
    entry->cycles = (double)CYCLES_A_NANOSECOND * job->nanoseconds / elements;
  return NULL;
}

/* The rank, the number of operands, the extents, and each operand with its strides. */
static void unpack(const int64_t *packed, es_arrays *arrays) {
  arrays->rank = *packed++, arrays->count = *packed++;
  arrays->extents = packed, arrays->elements = 1;
  for (int axis = 0; axis < arrays->rank; axis++) arrays->elements *= *packed++;
  for (int n = 0; n < arrays->count; n++, packed += 5 + arrays->rank)
    arrays->operands[n] =
        (es_operand){(char *)packed[0], packed[1], packed[2], packed[3], packed[4], packed + 5};
}

static void lock(library *of, bool is_exclusive) {
  (is_exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&of->lock);
}

/* The arrays are not empty. Returns false if it fails, and then sets the message. */
bool esharp_call(entry *entry, const int64_t *packed, char *message) {
  job job = {.entry = entry, .failure.message = message};
  unpack(packed, &job.arrays);
  job.block_size = block_size_for(&job);
  lock(entry->library, entry->tier == ES_SERIAL);
  if (esharp_profiling) esharp_count(entry->unit.first_site);
  /* The caller's stack may be older than the library and too small for it. */
  pthread_t thread;
  if (entry->tier == ES_SIMD || !entry->library->has_large_frames) run_job(&job);
  else if (es_create_thread(&thread, run_job, &job)) pthread_join(thread, NULL);
  else es_note_failure(&job.failure, "cannot start a thread");
  pthread_rwlock_unlock(&entry->library->lock);
  return !job.failure.has_failed;
}

/* ---- Module variables ---- */

typedef struct {
  void (*accessor)(const int64_t *given, int64_t *found, void *elements, size_t length);
  const int64_t *given;
  int64_t *found;
  void *elements;
  size_t length;
} access_job;

static void run_accessor(void *untyped) {
  const access_job *job = untyped;
  job->accessor(job->given, job->found, job->elements, job->length);
}

bool esharp_access(library *in, void *accessor, bool changes, const int64_t *given, int64_t *found,
                   void *elements, size_t length, char *message) {
  es_failure failure = {.message = message};
  lock(in, changes);
  es_guard(run_accessor, &(access_job){accessor, given, found, elements, length}, &failure);
  pthread_rwlock_unlock(&in->lock);
  return !failure.has_failed;
}
