/* What the runtime's own files know of each other. */
#ifndef ESHARP_RUNTIME_H
#define ESHARP_RUNTIME_H

#include <pthread.h>
#include <sched.h>

#include "esharp.h"
#include "places/kinds.h"

/* The alignment of the widest vector type, which fills two AVX-512 registers. */
enum { ES_ALIGNMENT = 128 };
enum { ES_MOST_THREADS = 1024 };

static inline bool es_starts_with(const char *text, const char *start) {
  return __builtin_strncmp(text, start, __builtin_strlen(start)) == 0;
}

static inline int64_t es_least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t es_most(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t es_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* Where part `part` starts when `total` things are cut into `parts` nearly equal parts. */
static inline int64_t es_part_start(int64_t total, int64_t parts, int64_t part) {
  return total / parts * part + es_least(part, total % parts);
}

static inline int64_t es_rows_in(const es_space *space) {
  int64_t rows = 1;
  for (int d = 1; d < space->rank; d++) rows *= es_most(space->extent[d], 0);
  return rows;
}

static inline int64_t es_elements_in(const es_space *space) {
  return es_rows_in(space) * es_most(space->extent[0], 0);
}

enum { ES_HUGE_PAGE_BYTES = 2 << 20 };
void es_ask_for_huge_pages(const void *memory, size_t bytes);

/* ---- Start-up ---- */

extern int64_t es_cache_bytes;

void es_start(void); /* only the first call counts */
/* Stops a program of our own. In another's it warns, and the caller goes on with a default. */
__attribute__((format(printf, 1, 2))) void es_refuse_setting(const char *format, ...);

int es_cpu_quota(void); /* of the cgroup; INT_MAX if it has none */
void es_size_stacks(int threads);
void es_grow_stacks(int64_t extra_bytes);
int es_allowed_cpus(void);
void es_start_team(int threads, int cpus);
void es_start_workers(void);
void es_start_profile(void);

/* ---- What ranks/ sets, in a job of several ranks ---- */

typedef bool es_spreader(int site, const es_space *space, const es_loop *loop);
extern _Thread_local es_spreader *es_awaits_loop; /* from an offer until its kernel's entry point */
extern void (*es_before_failing)(int site, const char *message);
/* Hears of each array that malloc gives. If that gave none, it may give one of its own. */
extern void *(*es_after_allocating)(void *memory, size_t bytes);
extern bool es_prefers_kernels; /* since the user's own code would first have to fetch its data */

typedef struct {
  int64_t messages_sent, bytes_sent, messages_received, bytes_received;
  int64_t neighbours, peak_bytes; /* the ranks that it has sent arrays to, and its resident memory */
  double seconds_waiting;
} es_rank_figures;

/* ---- ranks.c ---- */

typedef struct {
  int number, count;
} es_rank;

es_rank es_local_rank(void); /* the first of one, if no MPI launcher started the process */
/* If a launcher started several processes, each of which would run the whole program, it stops them. */
void es_refuse_launch(const char *cause);
int es_share_of_cpus(int allowed, int quota);

/* ---- units.c ---- */

typedef struct {
  const es_site *source;
  es_unit *unit;
  struct es_contest *_Atomic contests, *timed; /* `timed`: that of the site's own run, if any */
  void *_Atomic measurer;                      /* the thread that may time it */
  int64_t bytes_fetched; /* from the GPU */
  /* For the profile. The sampled thread counts its calls apart, which needs no lock. */
  int64_t own_calls, own_inline_calls;
  double waited; /* seconds that the sampled thread slept until the team was done */
  _Atomic int64_t other_calls, other_inline_calls, to_device, to_host, between_places;
  _Atomic int tier, threads, places; /* `threads` is the most that a run has had */
  double waited_for_ranks;  /* seconds, on rank 0 */
  double seconds_in_callees; /* of the threads tier, in rows that tell of other loops */
} es_site_record;

extern es_site_record **_Atomic es_records; /* by the number of the site */
extern _Atomic int es_site_count;

/* ---- team_size.c ---- */

extern double es_cycles_worth_a_team;
extern int es_all_threads, es_threads_with_a_cpu;
extern bool es_wants_exact_threads;

/* How many threads should take work of this size, which can be cut into this many pieces. */
int es_threads_for(int64_t pieces, double cycles);

/* Of the work last decided on. With the second, each share runs on a thread of its own, even if that
   means waiting for it, or a second team. */
extern _Thread_local bool es_may_be_stopped, es_needs_own_threads;

/* Reports how much sooner a region ended than one thread would have. A loss is negative. */
void es_note_saving(double seconds);

/* ---- versions.c ---- */

void es_read_choice_setting(void);

typedef struct {
  int threads;
  struct es_contest *timed;
} es_run;

/* As es_threads_for, but it takes fewer where those have been faster. `code` tells the loops of one
   site apart. The run must be ended when its result is whole. */
es_run es_start_run(int site, const void *code, int64_t pieces, double cycles);
void es_end_run(es_run run);

/* ---- chunks.c ---- */

/* Combines neighbouring partials in a fixed tree, and leaves the root in the first. */
void es_fold(es_combine *combine, char *partials, int64_t count, int64_t spacing);

/* ---- chains.c ---- */

extern bool esharp_chaining, esharp_pending; /* whether loops have ever waited, and do now */

/* ---- placement.c ---- */

int es_idle_cpus(void); /* of the whole machine, now; negative if threads are waiting for one */

typedef struct {
  cpu_set_t sets[8];
} es_cpus;

bool es_cpus_for_workers(es_cpus *cpus); /* false if the system does not tell */
void es_confine(pthread_t thread, const es_cpus *cpus);
void es_leave_cpu(int cpu); /* if the thread is on it; nothing for -1 */

/* ---- stacks.c ---- */

extern _Atomic uint64_t es_stack_bytes; /* of each thread that is made from now on */

bool es_can_afford_stacks(int count);
/* The thread has such a stack, and takes no signal but those of its own faults. */
bool es_create_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* ---- huge_pages.c ---- */

extern _Atomic unsigned es_large_blocks; /* how many have been allocated */

/* ---- openmp.c ---- */

void es_start_openmp(void);
bool es_finds_new_openmp(void); /* looks among the libraries that were loaded since the last call */
bool es_has_openmp(void);
bool es_in_parallel_region(void); /* in a site, or in a region of the user's OpenMP */
bool es_openmp_binds_threads(void);
void es_add_openmp_places(es_cpus *cpus);

/* ---- workers.c ---- */

int es_worker_count(void);
bool es_is_on_team(void);        /* whichever copy of the runtime the team works for */
uint64_t *es_stack_growth(void); /* what the copies have added to the process's stack sizes */
void es_dismiss_workers(void); /* those that are idle; the next site starts new ones */

/* ---- team.c ---- */

extern _Thread_local bool es_inside_site;

/* Each thread has its own rounding mode, underflow mode, traps and exception flags. A kernel runs
   without traps, since a lane that is masked out may overflow. */
#if defined __x86_64__
enum { ES_EXCEPTION_FLAGS = 0x3f, ES_USUAL_MODES = 0x1f80 };
#define ES_FLUSHING 0x8040 /* subnormal results or operands count as zero */
static inline uint64_t es_float_state(void) { return __builtin_ia32_stmxcsr(); }
static inline void es_write_float_state(uint64_t state) { __builtin_ia32_ldmxcsr(state); }
static inline uint64_t es_without_traps(uint64_t state) { return state | 0x1f80; }
#elif defined __aarch64__
enum { ES_EXCEPTION_FLAGS = 0x9f, ES_USUAL_MODES = 0 };
#define ES_FLUSHING (1ull << 56)
static inline uint64_t es_float_state(void) {
  return (uint64_t)__builtin_aarch64_get_fpcr() << 32 | __builtin_aarch64_get_fpsr();
}
static inline void es_write_float_state(uint64_t state) {
  __builtin_aarch64_set_fpcr(state >> 32);
  __builtin_aarch64_set_fpsr(state);
}
static inline uint64_t es_without_traps(uint64_t state) { return state & ~(0x9f00ull << 32); }
#else
enum { ES_EXCEPTION_FLAGS = 0, ES_USUAL_MODES = 0 };
#define ES_FLUSHING 0
static inline uint64_t es_float_state(void) { return 0; }
static inline void es_write_float_state(uint64_t state) { (void)state; }
static inline uint64_t es_without_traps(uint64_t state) { return state; }
#endif

/* Does a site's work on the calling thread. Sites within it stay there too. */
#define ES_RUN_ALONE(site, work)                                                      \
  do {                                                                                \
    const bool was_inside = es_inside_site;                                           \
    const uint64_t state = es_float_state();                                          \
    const bool traps = es_without_traps(state) != state;                              \
    es_note_run(site, ES_SIMD, 1);                                                    \
    es_inside_site = true;                                                            \
    if (traps) es_write_float_state(es_without_traps(state));                         \
    work;                                                                             \
    if (traps) es_write_float_state(state | (es_float_state() & ES_EXCEPTION_FLAGS)); \
    es_inside_site = was_inside;                                                      \
  } while (0)

/* Calls `share` once for each thread. There may be fewer than were asked for, and one thread may do
   several shares in turn, so a share must not wait for another. */
typedef void es_share(const void *job, int thread, int threads);
void es_run_team(int site, int threads, es_share *share, const void *job);
/* For more than one thread. Returns how many took part, and leaves the profile to the caller. */
int es_run_region(int threads, es_share *share, const void *job);

/* ---- sums.c ---- */

extern _Thread_local bool es_added_slowly; /* most of the last run of terms, one by one */

/* ---- profile/ ---- */

/* A site that ran on several tiers is reported with the last of them in this list. The number
   of a kind of place is added to ES_ON_DEVICE. */
typedef enum { ES_SERIAL, ES_SIMD, ES_THREADS, ES_ON_DEVICE } es_tier;

double es_seconds(void);

extern bool esharp_profiling;
void es_record_run(int site, es_tier tier, int threads);

static inline void es_note_run(int site, es_tier tier, int threads) {
  if (!esharp_profiling) return;
  const es_site_record *runs = es_records[site];
  if (runs->tier < (int)tier || runs->threads < threads) es_record_run(site, tier, threads);
}

void esharp_count(int site); /* ahead of its parallel code, while esharp_profiling is set */
void es_note_site(int site); /* the next samples are its own, though it was counted earlier */
void es_recount_as_inline(int site); /* if the user's own code is then chosen */

/* No sample is taken of a thread that sleeps. These two stand around a sleep that is a site's. */
double es_seconds_off_cpu(void);
void es_charge_wait(double off_cpu_before);

void es_note_bytes(int site, int64_t to_device, int64_t to_host);
es_rank_figures *es_add_ranks_to_profile(int count);
void es_note_awaiting_ranks(bool awaits);
void es_start_or_end_mpi(void (*work)(void)); /* its time has a row of its own */
void es_stop_sampling(void); /* on a rank that is to write no profile */

/* ---- device_setting.c ---- */

extern enum es_device_setting { ES_ANY_DEVICE, ES_CPU_DEVICE, ES_NAMED_DEVICE } es_device_setting;
extern const char *es_named_kind;
extern int es_gpu_start_ms;
extern bool es_device_blas; /* whether matmul may call a library */
extern int64_t es_device_memory; /* the most to hold on each */

enum { ES_MOST_PLACES = 32 };
extern struct es_device_list {
  bool is_all;
  int count, numbers[ES_MOST_PLACES]; /* none, if any one device will do */
} es_device_list;

void es_read_device_setting(void);

#endif
