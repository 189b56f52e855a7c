/* Runs work on the team, as if the calling thread had done it all. */
#include <fenv.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#include "runtime.h"

_Thread_local bool es_inside_site;

static void set_float_state(uint64_t state) {
  if (state != es_float_state()) es_write_float_state(state);
}

/* Once this thread has had other modes than the usual ones, so may its workers. */
static bool modes_may_differ(void) {
  static _Thread_local bool may;
  return may |= (es_float_state() & ~(uint64_t)ES_EXCEPTION_FLAGS) != ES_USUAL_MODES;
}

/* ---- Regions ---- */

static double seconds_on_cpu(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Returns how many threads OpenMP granted. */
static int run_region(int threads, es_share *share, const void *job, double *seconds_saved) {
  const uint64_t callers_state = es_float_state();
  _Atomic uint64_t raised = 0, nanoseconds_worked = 0;
  atomic_int arrived = 0;
  int granted = 1;
  modes_may_differ();
  es_create_workers(threads);
  const int callers_cpu = threads <= es_threads_with_a_cpu ? es_present_cpu() : -1;
  double (*const work_clock)(void) = es_may_be_stopped ? seconds_on_cpu : es_seconds;
  double opened = es_seconds();
#pragma omp parallel num_threads(threads) \
    firstprivate(share, job, callers_state, callers_cpu, work_clock)
  {
    int thread = omp_get_thread_num(), team = omp_get_num_threads();
    if (thread == 0) granted = team;
    else es_leave_cpu(callers_cpu), arrived++;
    set_float_state(es_without_traps(callers_state));
    double started = work_clock();
    share(job, thread, team);
    nanoseconds_worked += (uint64_t)(1e9 * (work_clock() - started));
    uint64_t new_flags = es_float_state() & ~callers_state & ES_EXCEPTION_FLAGS;
    if (new_flags) raised |= new_flags;
    if (es_without_traps(callers_state) != callers_state) es_write_float_state(callers_state);
    /* A worker that has not started may be waiting for this very CPU. */
    if (thread == 0 && arrived < team - 1) sched_yield();
  }
  *seconds_saved = 1e-9 * nanoseconds_worked - (es_seconds() - opened);
  set_float_state(callers_state | raised);
  return granted;
}

void es_run_team(int site, int threads, es_share *share, const void *job) {
  if (threads == 1) {
    ES_RUN_ALONE(site, share(job, 0, 1));
    return;
  }
  double seconds_saved;
  es_note_run(site, ES_SIMD, run_region(threads, share, job, &seconds_saved));
  es_note_saving(seconds_saved);
}

/* ---- The threads tier opens its own regions ---- */

static void do_nothing(const void *job, int thread, int threads) {
  (void)job, (void)thread, (void)threads;
}

/* Those regions cannot be timed from here, so now and then an empty one stands in for them. */
static void sample_the_team(int threads, double cycles) {
  enum { PERIOD = 8, CYCLES_A_MICROSECOND = 3000 };
  static _Thread_local int runs;
  static _Thread_local double cycles_shared;
  cycles_shared += cycles - cycles / threads;
  if (++runs < PERIOD) return;
  double seconds_saved;
  run_region(threads, do_nothing, NULL, &seconds_saved);
  es_note_saving(1e-6 * cycles_shared / CYCLES_A_MICROSECOND + PERIOD * seconds_saved);
  runs = cycles_shared = 0;
}

/* The region gives a worker all other modes. This one also holds for x87's wide reals. */
static void set_rounding(const void *mode, int thread, int threads) {
  (void)thread, (void)threads;
  fesetround(*(const int *)mode);
}

void esharp_team(int site, int64_t blocks, double cycles, int *threads) {
  *threads = blocks > 0 ? es_threads_for(site, blocks, cycles) : 1;
  es_note_run(site, ES_THREADS, *threads);
  if (*threads > 1) es_create_workers(*threads);
  if (*threads > 1 && !es_always_parallel) sample_the_team(*threads, cycles);
  if (*threads > 1 && modes_may_differ())
    run_region(*threads, set_rounding, &(int){fegetround()}, &(double){0});
}
