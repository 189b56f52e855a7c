/* What host.f90 says of the data that it is about to use. esharp_device.f90 describes each call. */
#define _GNU_SOURCE
#include <fenv.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "device.h"

/* As in esharp_device.f90. */
enum { INTENT = 3, HELD = 4, HELD_FOR_GOOD = 8 };
enum { LENT_BY_POINTER = -1, LENT_FOR_ITS_LIFE }; /* or else by the procedure of that number */

/* A copy takes about as long to start as to move this many bytes, and each row of a 2-D copy as
   long as that many. */
enum { BYTES_A_COPY = 64 << 10, BYTES_A_ROW = 256 };
/* So after this many small ones with no kernel between them, ever more is taken at once. */
enum { FEW_COPIES = 64, MOST_DOUBLINGS = 12 };

static const es_range WHAT_IS_SHARED = {0, 0};

static bool has_main_program;
static _Atomic bool has_called_out;
_Atomic bool es_has_traded_addresses; /* with code that we cannot see, for all we know */
static int64_t copies_since_launch;
static es_ranges lent; /* storage that is no compiler's temporary. The tag is who says so */

/* ---- Arrays as bytes ---- */

typedef struct {
  es_range span;
  int64_t run_bytes, runs; /* its elements lie in runs with no gap */
  int first_axis;          /* along which the runs are apart */
} layout;

static layout layout_of(const CFI_cdesc_t *array) {
  uintptr_t base = (uintptr_t)array->base_addr;
  layout found = {{base, base + array->elem_len}, array->elem_len, 1, 0};
  if (!base) return (layout){0};
  for (int d = 0; d < array->rank; d++) {
    int64_t extent = array->dim[d].extent, stride = array->dim[d].sm;
    if (extent == -1 && d == array->rank - 1) return (layout){{base, UINTPTR_MAX}};
    if (extent <= 0) return (layout){0};
    if (stride < 0) found.span.first += (extent - 1) * stride;
    else found.span.end += (extent - 1) * stride;
    if (found.runs == 1 && (stride == found.run_bytes || extent == 1)) {
      found.run_bytes *= extent;
      found.first_axis = d + 1;
    } else {
      found.runs *= extent;
    }
  }
  return found;
}

static bool is_assumed_size(layout of) { return of.span.end == UINTPTR_MAX; }

/* Nothing says where an assumed-size array ends. Its sections may lie in any later region. */
es_range es_span_of(const CFI_cdesc_t *array) { return layout_of(array).span; }

bool es_is_contiguous(const CFI_cdesc_t *array) {
  int64_t stride = array->elem_len;
  for (int d = 0; d < array->rank; stride *= array->dim[d++].extent)
    if (array->dim[d].sm != stride && array->dim[d].extent != 1) return false;
  return true;
}

const es_ranges *es_runs_of(const CFI_cdesc_t *array) {
  static es_ranges runs;
  const layout of = layout_of(array);
  runs.count = 0;
  for (int64_t run = 0; run < of.runs; run++) {
    uintptr_t first = of.span.first;
    for (int64_t d = of.first_axis, left = run; d < array->rank; left /= array->dim[d++].extent)
      first += left % array->dim[d].extent * labs(array->dim[d].sm);
    es_ranges_set(&runs, (es_range){first, first + of.run_bytes});
  }
  return &runs;
}

static bool needs_work(es_range range, es_intent intent) {
  if (es_ranks && es_ranks->has_claim(range, intent)) return true;
  return es_meets(intent == ES_TO_READ ? &es_not_on_host : &es_on_places, range);
}

static void acquire_run(es_range run, es_intent intent) {
  if (!needs_work(run, intent)) return;
  es_acquire(run, intent);
  int64_t doublings = es_least(copies_since_launch++ - FEW_COPIES, MOST_DOUBLINGS);
  if (doublings < 0) return;
  uintptr_t window = (uintptr_t)BYTES_A_COPY << doublings, first = run.first / window * window;
  ES_EACH_PLACE(place) {
    const es_region *region = es_region_at(place, run.first);
    if (!region) continue;
    es_range near = {es_most(first, region->host.first), es_least(first + window, region->host.end)};
    es_acquire(near, intent == ES_TO_READ ? ES_TO_READ : ES_TO_WRITE);
  }
}

static void acquire_array(const CFI_cdesc_t *array, es_intent intent) {
  layout of = layout_of(array);
  if (!needs_work(of.span, intent)) return;
  int64_t unwanted = es_size_of(of.span) - of.runs * of.run_bytes;
  if (is_assumed_size(of) || (of.runs > FEW_COPIES && unwanted / of.runs < BYTES_A_ROW)) {
    es_acquire(of.span, intent == ES_TO_READ ? ES_TO_READ : ES_TO_WRITE);
    return;
  }
  const es_ranges *runs = es_runs_of(array);
  if (runs->count > FEW_COPIES) es_acquire_each(runs, intent);
  else for (int64_t at = 0; at < runs->count; at++) acquire_run(runs->items[at], intent);
}

static void acquire_unnamed(es_range range, es_intent intent) {
  if (es_is_empty(range)) es_acquire_shared(intent);
  else es_acquire(range, intent);
}

/* ---- Holds. The tag is the intent. No kernel starts in a parallel region, so none is needed ---- */

typedef struct {
  es_range *items;
  int64_t count, room;
} hold_list;

enum { START_OF_STATEMENT = -1, START_OF_PROCEDURE = -2 };
bool es_has_other_files;
static _Thread_local hold_list holds;
static es_ranges held_for_good[2]; /* to read, and to write */
static int shared_for_good = -1;

static void push_hold(es_range range) {
  ES_MAKE_ROOM(holds.items, holds.count, holds.room);
  holds.items[holds.count++] = range;
}

static void hold(es_range range, int how) {
  range.tag = (how & INTENT) == ES_TO_READ ? ES_TO_READ : ES_TO_WRITE;
  if (es_in_parallel_region()) return;
  if (how & HELD) push_hold(range);
  else if (es_is_empty(range)) shared_for_good = es_most(shared_for_good, range.tag);
  else es_ranges_set(&held_for_good[range.tag], range);
}

void esharp_begin_holds(void) {
  es_begin_statement();
  if (!es_in_parallel_region()) push_hold((es_range){.tag = START_OF_STATEMENT});
}

void esharp_end_holds(void) {
  es_end_statement();
  if (es_in_parallel_region()) return;
  while (holds.count && holds.items[--holds.count].tag != START_OF_STATEMENT) {}
}

/* What its callers hold as shared is out of their reach until a procedure departs. */
static bool is_shared_held(void) {
  for (const es_range *each = holds.items + holds.count; each-- > holds.items;) {
    if (each->tag == START_OF_PROCEDURE) return false;
    if (each->tag != START_OF_STATEMENT && es_is_empty(*each)) return true;
  }
  return true; /* code that knows nothing of the device has called us */
}

static bool is_always_in_force(es_range entry) {
  return entry.tag >= 0 && !(es_has_other_files && es_is_empty(entry));
}

static void honour_callers_holds(void) {
  for (const es_range *each = holds.items; each < holds.items + holds.count; each++)
    if (is_always_in_force(*each)) acquire_unnamed(*each, each->tag);
  if (!es_has_other_files || !is_shared_held()) return;
  /* Even a pure procedure in another file may go on to change what it passed to us. */
  es_acquire_shared(ES_TO_WRITE);
  lent.count = 0;
}

/* A kind that ESHARP_DEVICE names is opened at the first chance that its driver allows. */
static void open_if_demanded(void) {
  if (es_place_count || es_device_setting != ES_NAMED_DEVICE || es_is_ending) return;
  fenv_t modes;
  feholdexcept(&modes);
  es_lock();
  es_open_device();
  es_unlock();
  fesetenv(&modes);
}

void esharp_arrive(void) {
  open_if_demanded();
  if (!es_in_parallel_region()) push_hold((es_range){.tag = START_OF_PROCEDURE});
}

void esharp_hold(const CFI_cdesc_t *dummy, int intent) {
  es_range bytes = es_span_of(dummy);
  if (!es_is_empty(bytes)) hold(bytes, intent | HELD);
}

void esharp_depart(void) {
  if (es_in_parallel_region()) return;
  while (holds.count && holds.items[--holds.count].tag != START_OF_PROCEDURE) {}
  if (!esharp_on_device) return;
  es_lock();
  honour_callers_holds();
  if (es_has_other_files && is_shared_held()) es_wait_for_places();
  /* The caller may go on to end the program or to unload us, and then nothing can be fetched. */
  if (!holds.count && !has_main_program) {
    es_acquire(ES_EVERYTHING, ES_TO_WRITE);
    es_release_unused(ES_EVERYTHING);
  }
  es_unlock();
}

void es_honour_holds(void) {
  copies_since_launch = 0;
  honour_callers_holds();
  for (int intent = ES_TO_READ; intent <= ES_TO_WRITE; intent++)
    ES_EACH_RUN(run, es_first_in, &held_for_good[intent], ES_EVERYTHING) es_acquire(run, intent);
  if (shared_for_good >= 0) es_acquire_shared(shared_for_good);
}

bool es_is_held(es_range range) {
  bool is_shared = range.tag & ES_SHARED;
  if (is_shared && es_has_other_files && is_shared_held()) return true;
  if (es_is_empty(es_first_out(&es_in_messages, range))) return true;
  for (const es_range *each = holds.items; each < holds.items + holds.count; each++) {
    bool covers = each->first <= range.first && each->end >= range.end;
    if (!is_always_in_force(*each) || each->tag != ES_TO_WRITE) continue;
    if (es_is_empty(*each) ? is_shared : covers) return true;
  }
  return es_is_empty(es_first_out(&held_for_good[ES_TO_WRITE], range)) ||
         (is_shared && shared_for_good == ES_TO_WRITE);
}

/* ---- Where control comes into view, and leaves it ---- */

void esharp_begin_program(void) {
  has_main_program = true;
  open_if_demanded();
}

/* A fault in a kernel whose results nobody read is still a fault. */
void esharp_end_program(int has_unseen_code) {
  es_lock();
  es_is_ending = true;
  /* For its exit handlers. What ranks hold may not fit, so that comes only if such code has run. */
  if (has_unseen_code) (has_called_out ? es_acquire_shared : es_acquire_shared_here)(ES_TO_READ);
  es_wait_for_places();
  es_unlock();
}

static void await_places(void) {
  if (!esharp_on_device) return;
  es_lock();
  es_wait_for_places();
  es_unlock();
}

void esharp_call_out(int may_keep_buffers) {
  if (may_keep_buffers && !has_called_out) has_called_out = true;
  if (!es_has_traded_addresses) es_has_traded_addresses = true;
  await_places();
}

bool es_has_run_unseen_code(void) {
  return has_called_out || (es_has_other_files && !has_main_program);
}

/* ---- Acquiring ---- */

void esharp_acquire(const CFI_cdesc_t *variable, int how) {
  if (!esharp_on_device && how & HELD) return esharp_hold(variable, how & INTENT); /* which needs no lock */
  es_lock();
  acquire_array(variable, how & INTENT);
  if (how & ~INTENT && !es_is_empty(es_span_of(variable))) hold(es_span_of(variable), how);
  es_unlock_in_same_epoch();
}

void esharp_peek(const CFI_cdesc_t *array, int is_first) {
  enum { MOST_RUNS = 1 << 16 };
  const layout of = layout_of(array);
  if (!es_ranks || is_assumed_size(of) || of.runs > MOST_RUNS) return esharp_acquire(array, ES_TO_READ);
  es_lock();
  if (needs_work(of.span, ES_TO_READ)) {
    const es_ranges *runs = es_runs_of(array);
    es_ranks->pin(runs, is_first);
    es_acquire_each_here(runs, ES_TO_READ);
  } else if (is_first) {
    es_ranks->pin(&(es_ranges){0}, true);
  }
  es_unlock();
}

void esharp_acquire_bytes(intptr_t first, intptr_t count, int how) {
  esharp_acquire(&(CFI_cdesc_t){.base_addr = (void *)first, .elem_len = count}, how);
}

static void acquire_and_hold(es_range range, int how) {
  if (!esharp_on_device && how & HELD) { /* the thread's own list needs no lock */
    hold(range, how);
    return;
  }
  es_lock();
  acquire_unnamed(range, how & INTENT);
  if (how & ~INTENT) hold(range, how);
  /* Code that we cannot see may free what was lent. */
  if ((how & INTENT) != ES_TO_READ) lent.count = 0;
  es_unlock();
}

void esharp_acquire_all(int how) { acquire_and_hold(ES_EVERYTHING, how); }
void esharp_acquire_shared(int how) { acquire_and_hold(WHAT_IS_SHARED, how); }

void esharp_acquire_around(const CFI_cdesc_t *array, int how, int is_shared) {
  if (es_has_driver || !es_ranks) return acquire_and_hold(is_shared ? WHAT_IS_SHARED : ES_EVERYTHING, how);
  es_lock();
  const es_range storage = es_untagged(es_ranks->storage_around((uintptr_t)array->base_addr));
  if (needs_work(storage, how & INTENT)) es_acquire(storage, how & INTENT);
  if (how & ~INTENT) hold(storage, how);
  es_unlock();
}

/* The keys of the procedures of other files that do not keep track of their data, and of those that use none. */
static es_ranges distrusted, sealed;

static void add_key(es_ranges *keys, int64_t key) {
  es_lock();
  es_ranges_set(keys, (es_range){key, key + 1});
  es_unlock();
}

static bool has_key(const es_ranges *keys, int64_t key) {
  es_lock();
  const bool has = es_meets(keys, (es_range){key, key + 1});
  es_unlock_in_same_epoch();
  return has;
}

void es_distrust(int64_t key) { add_key(&distrusted, key); }
void es_note_seal(int64_t key) { add_key(&sealed, key); }

void esharp_acquire_for_callee(int how, int64_t key) {
  if (key && !has_key(&distrusted, key)) return;
  esharp_acquire_shared(how);
  esharp_call_out((how & INTENT) != ES_TO_READ);
}

/* A sealed callee may be a timer, or may end the program. */
void esharp_acquire_unless_sealed(int how, int64_t key, int64_t seal) {
  if (has_main_program && !es_has_traded_addresses && has_key(&sealed, seal)) await_places();
  else esharp_acquire_for_callee(how, key);
}

void esharp_acquire_if_copied(const CFI_cdesc_t *array, int how) {
  int64_t stride = array->elem_len;
  for (int d = 0; d < array->rank; stride *= array->dim[d++].extent) {
    if (array->dim[d].sm == stride) continue;
    esharp_acquire(array, how);
    return;
  }
}

/* ---- Lifetimes ---- */

void esharp_lend(const CFI_cdesc_t *variable, int lender) {
  if (!esharp_on_device) return; /* or we would not hear when this storage goes */
  layout of = layout_of(variable);
  if (is_assumed_size(of)) of.span.end = of.span.first + 1;
  es_lock();
  if (es_is_empty(es_first_out(&lent, of.span))) return es_unlock_in_same_epoch();
  ES_EACH_RUN(run, es_first_out, &lent, of.span)
    es_ranges_set(&lent, (es_range){run.first, run.end, lender});
  es_unlock();
}

void es_forget_lenders(void) { lent.count = 0; }

/* A procedure that lends its own dummy may have declared that too long. */
bool es_is_vouched_for(es_range range) {
  ES_EACH_RUN(run, es_first_in, &lent, range) if (run.tag > LENT_FOR_ITS_LIFE) return false;
  return es_is_empty(es_first_out(&lent, range));
}

static void forget(es_range range) {
  if (es_ranks) es_ranks->forget(range);
  es_acquire_here(range, ES_TO_REPLACE);
  es_ranges_clear(&lent, range);
  es_release_unused(range);
}

void esharp_return(const CFI_cdesc_t *dummy, int procedure, int is_target) {
  layout of = layout_of(dummy);
  es_lock();
  /* A temporary is wholly apart from all that others have lent, so one byte tells. */
  es_range lender = es_first_in(&lent, (es_range){of.span.first, of.span.first + 1});
  if (es_is_empty(lender) || lender.tag == procedure ||
      (is_target && lender.tag == LENT_BY_POINTER)) {
    es_acquire(of.span, ES_TO_WRITE);
    forget(of.span);
  }
  es_unlock();
}

static int holds_address(struct dl_phdr_info *file, size_t size, void *address) {
  (void)size;
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++)
    if (part->p_type == PT_LOAD &&
        (uintptr_t)address - (file->dlpi_addr + part->p_vaddr) < part->p_memsz)
      return true;
  return false;
}

void esharp_forget(const CFI_cdesc_t *local, int even_if_static) {
  /* A large local is static, and old programs count on its value at the next call. */
  if (!even_if_static && dl_iterate_phdr(holds_address, local->base_addr)) return;
  es_lock();
  forget(es_span_of(local));
  es_forget_messages(es_span_of(local));
  es_unlock();
}

/* gfortran frees in many places that no statement shows. All of them come here. A loop frees the same few
   temporaries again and again, so we remember which blocks there is nothing to forget of. */
static void before_freeing(void *memory, es_intent intent) {
  enum { BITS = 6 };
  static _Thread_local struct { uintptr_t first, end, epoch; } forgotten[1 << BITS];
  const int64_t reserved = es_ranks ? es_ranks->reserved_bytes(memory) : 0;
  es_range block = {(uintptr_t)memory, (uintptr_t)memory + (reserved ? (size_t)reserved : malloc_usable_size(memory))};
  __auto_type last = &forgotten[es_hash_of(block.first, BITS)];
  if (last->first == block.first && last->end == block.end && last->epoch == __atomic_load_n(&es_epoch, __ATOMIC_RELAXED))
    return;
  es_lock();
  if (intent == ES_TO_READ) es_acquire(block, intent);
  forget(block);
  es_forget_messages(block);
  last->first = block.first, last->end = block.end, last->epoch = es_epoch;
  es_unlock_in_same_epoch();
}

void __wrap_free(void *memory) {
  if (esharp_on_device && memory) before_freeing(memory, ES_TO_REPLACE);
  __real_free(memory);
}

void *__wrap_realloc(void *memory, size_t bytes) {
  if (esharp_on_device && memory) before_freeing(memory, ES_TO_READ);
  return __real_realloc(memory, bytes);
}
