/* Decides how many threads a run of a site takes. No result depends on the answer.

   Small work stays on the calling thread. The threads that have no CPU are left out, and for a
   while more of them if other programs keep the team apart. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

/* What a parallel region costs. */
enum { REGION_CYCLES = 3000, SPINNING_THREAD_CYCLES = 200 };
/* Work must outweigh a cost by this factor, since data also has to move between caches. */
enum { PAYBACK = 4 };
/* Work that outlasts the system's time slices gains from threads on a busy machine too. */
enum { LONG_RUN_CYCLES = 100000000 };

int es_all_threads = 1, es_threads_with_a_cpu = 1;
double es_cycles_worth_a_team;
bool es_wants_exact_threads;

void es_start_team(int threads, int cpus) {
  const char *limit = getenv("OMP_THREAD_LIMIT");
  if (limit && atol(limit) > 0) threads = es_least(threads, atol(limit));
  es_all_threads = threads;
  es_threads_with_a_cpu = es_least(threads, cpus);
  es_cycles_worth_a_team =
      PAYBACK * (REGION_CYCLES + es_threads_with_a_cpu * SPINNING_THREAD_CYCLES);
  const char *exact = getenv("ESHARP_EXACT_THREADS");
  es_wants_exact_threads = exact && *exact && strcmp(exact, "0") != 0;
  es_read_choice_setting();
  es_start_workers();
}

/* ---- A busy machine ----

   A region ends only when each thread that began a share has had the time to end it. So where
   programs compete for CPUs, a region of microseconds can take a whole time slice. */

/* In seconds. Savings are capped so that a good past does not excuse a bad present for long. */
static const double MOST_SAVED = 0.02, SAVED_AFTER_REST = 0.001, LONGEST_REST = 0.5;
static const double BETWEEN_LOOKS = 0.005;
/* A rest is this many times as long as the loss that led to it. One mishap earns a short one, and
   they lengthen until the team has done well for a while. */
enum { LEAST_REST_FACTOR = 4, MOST_REST_FACTOR = 64 };

/* The team starts at the end of a rest, and so by looking for room. */
static _Thread_local double saved = 0.002, rest_until = -1, rest_factor = LEAST_REST_FACTOR;
static _Thread_local int threads_at_rest = 1;

void es_note_saving(double seconds) {
  saved += seconds;
  if (saved >= MOST_SAVED) saved = MOST_SAVED, rest_factor = LEAST_REST_FACTOR;
  if (saved >= 0) return;
  double rest = rest_factor * -(seconds < saved ? seconds : saved);
  rest_until = es_seconds() + (rest < LONGEST_REST ? rest : LONGEST_REST);
  saved = SAVED_AFTER_REST;
  threads_at_rest = 1;
  if (rest_factor < MOST_REST_FACTOR) rest_factor *= 4;
}

/* A thread that the system stops does no work meanwhile. The clock that knows this is slow to read,
   so it is kept for work that is long enough to be stopped often. */
_Thread_local bool es_may_be_stopped;
enum { STOPPABLE_CYCLES = 300000 };

/* Trying the whole team costs time slices, so a rest goes on while there is plainly no room for it.
   Meanwhile the team takes what room there is. */
static bool team_is_resting(void) {
  if (rest_until == 0 || es_seconds() < rest_until) return rest_until != 0;
  int room = es_idle_cpus() + threads_at_rest;
  rest_until = room < es_threads_with_a_cpu ? es_seconds() + BETWEEN_LOOKS : 0;
  threads_at_rest = es_most(room, 1);
  return rest_until != 0;
}

/* ---- The decision ---- */

_Thread_local bool es_needs_own_threads;

int es_threads_for(int64_t pieces, double cycles) {
  if (!es_always_parallel && (cycles < es_cycles_worth_a_team || pieces < 2)) return 1;
  if (es_all_threads == 1 || es_in_parallel_region()) return 1;
  if (es_finds_new_openmp() && es_in_parallel_region()) return 1;
  es_needs_own_threads = es_always_parallel || es_wants_exact_threads;
  if (es_needs_own_threads) return es_all_threads;
  es_may_be_stopped = cycles >= STOPPABLE_CYCLES;
  es_needs_own_threads = cycles >= LONG_RUN_CYCLES;
  return !es_needs_own_threads && team_is_resting() ? threads_at_rest : es_threads_with_a_cpu;
}
