/* What the device runtime's own files know of each other. One lock guards all of their state. */
#ifndef ESHARP_DEVICE_H
#define ESHARP_DEVICE_H

#include "esharp_launch.h"
#include "runtime.h"

/* The link puts ours in the place of free and realloc. The runtime's own memory goes past them. */
void __real_free(void *memory);
void *__real_realloc(void *memory, size_t bytes);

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

/* Visits each run that `find` gives. The body may change the set. */
#define ES_EACH_RUN(run, find, set, range)                     \
  for (es_range run = find(set, range); !es_is_empty(run); \
       run = find(set, es_after(run, range)))

/* ---- opening.c ---- */

extern bool esharp_has_device;         /* there is a driver, so a kernel may run on a GPU */
extern volatile bool esharp_on_device; /* the GPU is open, so data may be there */
extern bool es_is_ending;              /* the main program is over, so no kernel may start */

bool es_finds_gpu(void); /* which it does not open */
bool es_open_device(void);
bool es_has_kernels(int site); /* those that were registered later may not suit the open GPU */
void es_warn_of_cpu(const char *cause); /* only the first call counts */

/* ---- imports.c ---- */

typedef struct {
  bool reads_flags, sets_underflow, leaves_messages;
} es_imports;

es_imports es_imports_now(void);

/* ---- driver.c ---- */

typedef struct {
  unsigned x, y;
} es_extents;

void es_lock(void);
void es_unlock(void);
void es_leave_context(void); /* sooner than es_unlock would */
uint64_t es_device_allocate(int64_t bytes); /* 0 if the device is full */
void es_device_free(uint64_t memory);
int64_t es_device_capacity(void);
void es_copy_to_device(uint64_t to, const void *from, int64_t bytes);
void es_copy_to_host(void *to, uint64_t from, int64_t bytes);
void es_copy_rows(bool to_device, void *host, uint64_t device, int64_t width, int64_t pitch,
                  int64_t rows);
void es_copy_on_device(uint64_t to, uint64_t from, int64_t bytes);
/* Does not wait for the kernel. False if the device has too little memory to start it. */
bool es_start_kernel(int site, const char *name, void **function, es_extents grid, es_extents block,
                     void **parameters);
void es_wait_for_device(void);
/* Where a kernel says that a subscript has left its bounds, and whether the last one did so. */
uint64_t es_stray_signal(void);
bool es_has_strayed(void);

/* ---- regions.c: where host addresses lie on the device ---- */

typedef struct {
  uint64_t address;
  int64_t size;
} es_block;

typedef struct {
  es_range host;
  es_block block;
  uint64_t shift; /* from a host address to the device's */
  int64_t last_use;
  bool is_shared;
} es_region;

extern es_region *es_regions; /* in order, and apart */
extern int64_t es_region_count;
extern es_block es_pool[]; /* of free blocks, oldest first */
extern int es_pooled;

/* What is taken or mapped from now on is not evicted until this is called again. */
void es_begin_use(void);
es_block es_take_block(int64_t bytes); /* its address is 0 if nothing can make room */
void es_return_block(es_block block);
void es_empty_pool(void);
es_region *es_region_at(uintptr_t address);
void es_pin(es_range range);
/* Puts `range` in one region. Where regions must be joined, it tries all of `whole` at once. */
bool es_map_range(es_range range, es_range whole);
/* Gives up the regions that meet `range` and hold nothing current. */
void es_release_unused(es_range range);

/* ---- copies.c ---- */

void es_queue_copy(es_range run); /* which is mapped, and lies after those already queued */
void es_copy_queued(bool to_device);

/* ---- residency.c: which copy of each byte is current ---- */

typedef enum { ES_TO_READ, ES_TO_WRITE, ES_TO_REPLACE } es_intent;

extern es_ranges es_on_gpu;   /* the device's copy is current */
extern es_ranges es_only_gpu; /* and the host's is not. The tag is the site that stored there */

void es_upload(int site, es_range range);
void es_mark_stored(int site, es_range range, bool may_poison);
void es_acquire(es_range range, es_intent intent);
void es_acquire_each(const es_ranges *runs, es_intent intent);
void es_acquire_shared(es_intent intent);
/* Bytes that this site stored and the host then fetched, since the site last ran on the GPU. */
int64_t *es_bytes_fetched(int site);

/* ---- host_calls.c ---- */

/* Hands back what the statements under way on the host have asked to keep. */
void es_honour_holds(void);
bool es_is_held(es_range range);
bool es_has_run_unseen_code(void);
es_range es_span_of(const CFI_cdesc_t *array);
bool es_is_contiguous(const CFI_cdesc_t *array);

/* ---- messages.c ---- */

extern es_ranges es_in_messages; /* none of these bytes is ever in es_on_gpu */

void es_begin_statement(void);
void es_end_statement(void);
void es_forget_messages(es_range gone);
void es_allow_for_unseen_messages(void);

/* ---- footprint.c: the bytes that one launch touches. A tag holds ES_READS and its kin ---- */

typedef struct {
  es_range *pieces, *hulls, *wholes; /* a hull holds all the pieces of one operand */
  int64_t count, room;
  int64_t first_linked; /* the pieces from here on are reached through components */
  bool is_out_of_reach; /* an operand is misaligned, or doubtful and not all in memory */
  es_ranges beyond[2];  /* what it might read, and write, if a subscript strays past its bounds */
} es_footprint;

const es_footprint *es_footprint_of(const es_launch *launch);

static inline bool es_may_stray(const es_footprint *footprint) {
  return footprint->beyond[0].count || footprint->beyond[1].count;
}

#define EACH_PIECE(piece, footprint)               \
  for (const es_range *piece = (footprint)->pieces; \
       piece < (footprint)->pieces + (footprint)->count; piece++)

/* ---- straying.c ---- */

int64_t es_find_overwritten(const es_footprint *footprint, bool is_wide); /* gives their bytes */
void es_copy_overwritten(es_block spare, bool is_restoring);

/* ---- choice.c ---- */

bool es_may_repay(const es_launch *launch);
bool es_repays(const es_launch *launch, const es_footprint *footprint);

#endif
