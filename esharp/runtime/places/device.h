/* What the files above the table of places know of each other. One lock guards all of their state. */
#ifndef ESHARP_DEVICE_H
#define ESHARP_DEVICE_H

#include "place.h"
#include "process.h"

/* Makes room in a growing array for one item more than `count`. */
#define ES_MAKE_ROOM(items, count, room) \
  ((count) < (room) ? (void)0 : (void)((items) = es_grow(items, &(room), sizeof *(items))))
void *es_grow(void *items, int64_t *room, size_t item_size);

/* ---- ranges.c: a set of bytes, each with a tag ---- */

typedef struct {
  uintptr_t first, end;
  int tag;
} es_range;

typedef struct {
  es_range *items; /* in order, and apart */
  int64_t count, room;
} es_ranges;

static const es_range ES_EVERYTHING = {1, UINTPTR_MAX, 0};

int64_t es_position_in(const es_ranges *set, uintptr_t address); /* of the first range that ends after it */
void es_ranges_set(es_ranges *set, es_range range);
void es_ranges_clear(es_ranges *set, es_range range);
void es_ranges_subtract(es_ranges *set, const es_ranges *gone);
/* The first run of bytes within `range` that is in the set, or not in it. Empty if there is none. */
es_range es_first_in(const es_ranges *set, es_range range);
es_range es_first_out(const es_ranges *set, es_range range);
int64_t es_bytes_in(const es_ranges *set, es_range range);

static inline bool es_is_empty(es_range range) { return range.first >= range.end; }
static inline int64_t es_size_of(es_range range) { return range.end - range.first; }
static inline es_range es_after(es_range part, es_range whole) {
  return (es_range){part.end, whole.end, whole.tag};
}
static inline bool es_meet(es_range a, es_range b) { return a.first < b.end && b.first < a.end; }
static inline es_range es_untagged(es_range range) { return (es_range){range.first, range.end}; }

/* Visits each run that `find` gives. The body may change the set. */
#define ES_EACH_RUN(run, find, set, range)                     \
  for (es_range run = find(set, range); !es_is_empty(run); \
       run = find(set, es_after(run, range)))

#define ES_EACH_RANGE(run, set) ES_EACH_RUN(run, es_first_in, set, ES_EVERYTHING)

static inline bool es_meets(const es_ranges *set, es_range range) { return !es_is_empty(es_first_in(set, range)); }

/* ---- A place: a device, and what we have on it ---- */

/* An address keeps its remainder by this on a device, and so its alignment. */
enum { ES_KEPT_ALIGNMENT = 16 };
enum { ES_MOST_POOLED = 128 };

typedef struct {
  uint64_t buffer;
  int64_t size;
} es_block;

typedef struct {
  es_range host;
  es_block block;
  int64_t shift; /* from a host address to the offset in the block */
  int64_t last_use;
  bool is_shared;
} es_region;

typedef struct {
  es_device device;
  bool is_busy;       /* its main queue may hold work */
  es_ranges current;  /* the bytes of which it has the latest values */
  es_region *regions; /* in order, and apart */
  int64_t region_count, region_room;
  es_block pool[ES_MOST_POOLED]; /* of free blocks, oldest first */
  int pooled;
  int64_t held; /* in all its blocks */
  es_staging staging[ES_QUEUES];
  int64_t staging_bytes[ES_QUEUES];
} es_place;

extern es_place *es_places;

#define ES_EACH_PLACE(place) for (es_place *place = es_places; place < es_places + es_place_count; place++)

/* Calls a function of the place's kind. */
#define ES_ASK(place, function, ...) \
  (es_enter_driver(), (place)->device.kind->function(&(place)->device, ##__VA_ARGS__))

static inline es_memory es_memory_in(const es_region *region, uintptr_t host) {
  return (es_memory){region->block.buffer, host + region->shift};
}

/* ---- opening.c ---- */

extern bool es_has_driver;             /* so a kernel may run on a GPU */
extern bool esharp_has_device;         /* that, or there are other ranks */
extern volatile bool esharp_on_device; /* data may be on a device, or on another rank */
extern bool es_is_ending;              /* the main program is over, so no kernel may start */

/* What the copies of the runtime in a process share. */
typedef struct {
  _Atomic bool has_warned;
  bool is_forked;
  struct es_leftover *_Atomic leftovers;
} es_process_device;

static inline es_process_device *es_shared_device(void) { return es_process_wide(ES_DEVICE_PART); }

bool es_finds_gpu(void); /* which it does not open */
bool es_open_device(void);
int es_kind_in_use(void); /* its number in kinds.h */
es_images *es_all_images(void); /* of that kind */
/* Sets the kernel's functions of one form. Units that came later may not suit the open places. */
es_outcome es_find_functions(es_kernel *kernel, bool is_wide);
void es_warn_of_cpu(const char *cause); /* only the first call counts */

static inline void **es_function_of(const es_kernel *kernel, const es_place *place, bool is_wide) {
  return &kernel->functions[2 * (place - es_places) + is_wide];
}

/* ---- leftovers.c ---- */

void es_free_leftovers(void);

/* ---- imports.c ---- */

typedef struct {
  bool reads_flags, sets_underflow, leaves_messages;
} es_imports;

es_imports es_imports_now(void);
extern bool es_mpi_is_ours; /* the program is built with --distribute, so no call of MPI is the user's */

/* ---- lock.c ---- */

static inline int es_hash_of(uintptr_t address, int bits) { return address * 0x9e3779b97f4a7c15u >> (64 - bits); }

void es_lock(void);
void es_unlock(void);
/* Storage that was forgotten stays so until this changes, as es_unlock makes it do. */
extern uint64_t es_epoch;
void es_unlock_in_same_epoch(void); /* if we have come to know of no more storage */
void es_forget_lock(void);  /* in a forked child */
void es_enter_driver(void); /* until the thread gives up the lock */
void es_leave_driver(void); /* sooner than es_unlock would */
void es_wait_for_places(void);

/* ---- regions.c: where host addresses lie on a place ---- */

/* What is taken or mapped from now on is not evicted until this is called again. */
void es_begin_use(void);
es_block es_take_block(es_place *place, int64_t bytes); /* its buffer is 0 if nothing can make room */
void es_return_block(es_place *place, es_block block);
/* Gives the driver all the memory that is not in use. */
void es_clear_out(es_place *place);
es_region *es_region_at(const es_place *place, uintptr_t address);
void es_pin(es_place *place, es_range range);
/* Puts `range` in one region. Where regions must be joined, it tries all of `whole` at once. */
bool es_map_range(es_place *place, es_range range, es_range whole);
/* On every place, gives up the regions that meet `range` and hold nothing current. */
void es_release_unused(es_range range);

/* ---- copies.c: between the host and a place ---- */

void es_queue_copy(es_place *place, es_range run); /* which is mapped there */
void es_copy_queued(bool is_sending);
void es_fetch(es_place *place, void *to, es_memory from, int64_t bytes);

/* ---- residency.c: which copies of each byte are current ---- */

typedef enum { ES_TO_READ, ES_TO_WRITE, ES_TO_REPLACE } es_intent;

extern es_ranges es_on_places;   /* some place's copy is current */
extern es_ranges es_not_on_host; /* and the host's is not. The tag is the site that stored there */

void es_upload(int site, es_place *place, es_range range);
void es_mark_stored(int site, es_place *place, es_range range, bool may_poison);
void es_vacate(es_place *place, es_range range);
void es_poison(es_range stale); /* if ESHARP_POISON asks for that */
void es_acquire(es_range range, es_intent intent);
void es_acquire_each(const es_ranges *runs, es_intent intent);
void es_acquire_shared(es_intent intent);
/* From the devices of this rank alone. */
void es_acquire_here(es_range range, es_intent intent);
void es_acquire_each_here(const es_ranges *runs, es_intent intent);
void es_acquire_shared_here(es_intent intent);
/* Bytes that this site stored and the host then fetched, since the site last ran on the GPU. */
int64_t *es_bytes_fetched(int site);

/* The other ranks, as rank 0's host sees them: see ranks/. They are asked before the devices are. */
typedef struct {
  bool (*propose)(const es_launch *launch); /* if so, es_spread will see to the loop and its data */
  bool (*has_claim)(es_range range, es_intent intent);
  void (*acquire)(const es_ranges *runs, es_intent intent);
  void (*acquire_shared)(es_intent intent);
  void (*peek)(const es_ranges *runs); /* as for reading, but only until the next peek */
  void (*pin)(const es_ranges *runs, bool is_first); /* a peek that lasts until the next pin that is first */
  void (*forget)(es_range range);
  int64_t (*reserved_bytes)(void *memory); /* 0 unless es_after_allocating gave it */
  es_range (*storage_around)(uintptr_t address);
  void (*wait)(void);
} es_other_ranks;

extern const es_other_ranks *es_ranks; /* null on any other rank, and in a job of one */

/* ---- host_calls.c ---- */

/* Hands back what the statements under way on the host have asked to keep. */
void es_honour_holds(void);
bool es_is_held(es_range range);
bool es_has_run_unseen_code(void);
void es_forget_lenders(void);
bool es_is_vouched_for(es_range range); /* by a caller that knows how long its array is */
es_range es_span_of(const CFI_cdesc_t *array);
const es_ranges *es_runs_of(const CFI_cdesc_t *array); /* until the next call */
bool es_is_contiguous(const CFI_cdesc_t *array);

/* ---- messages.c ---- */

extern es_ranges es_in_messages; /* none of these bytes is ever in es_on_places */

void es_begin_statement(void);
void es_end_statement(void);
void es_forget_messages(es_range gone);
void es_allow_for_unseen_messages(void);

#endif
