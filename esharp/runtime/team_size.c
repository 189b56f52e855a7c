/* Decides how many threads a run of a site takes. No result depends on the answer.

   Small work stays on the calling thread. Middling work leaves out the threads that have no CPU,
   and for a while all of them if other programs keep the team from running together. */
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "runtime.h"

/* What a parallel region costs. Threads beyond the CPUs sleep and are woken for each region. */
enum { REGION_CYCLES = 3000, SPINNING_THREAD_CYCLES = 200, SLEEPING_THREAD_CYCLES = 15000 };
/* libgomp ends the threads that a region leaves out, and creates them again for a larger one. */
enum { NEW_THREAD_CYCLES = 500000 };
/* Work must outweigh a cost by this factor, since data also has to move between caches. */
enum { PAYBACK = 4 };
/* Work that outlasts the system's time slices gains from threads on a busy machine too. */
enum { LONG_RUN_CYCLES = 100000000 };

static int all_threads = 1;
int es_threads_with_a_cpu = 1;
double es_cycles_worth_a_team;
static double worth_waking_all, worth_creating_all;
static atomic_bool *has_had_all;

void es_start_team(int threads, int cpus) {
  all_threads = threads;
  es_threads_with_a_cpu = es_least(threads, cpus);
  es_cycles_worth_a_team =
      PAYBACK * (REGION_CYCLES + es_threads_with_a_cpu * SPINNING_THREAD_CYCLES);
  worth_waking_all = threads > cpus ? (double)PAYBACK * threads * SLEEPING_THREAD_CYCLES : 0;
  worth_creating_all = threads > cpus ? (double)PAYBACK * threads * NEW_THREAD_CYCLES : 0;
  has_had_all = calloc(es_site_count + 1, sizeof *has_had_all);
  if (!has_had_all) all_threads = 1;
}

/* ---- A busy machine ----

   A region ends only when every thread has had a CPU, and the others spin until then. So where
   programs compete for CPUs, a region of microseconds can take a whole time slice. */

/* In seconds. Savings are capped so that a good past does not excuse a bad present for long. */
static const double MOST_SAVED = 0.02, SAVED_AFTER_REST = 0.001, LONGEST_REST = 0.5;
/* A rest is this many times as long as the loss that led to it. */
enum { REST_FACTOR = 32 };

/* It starts full, since the first region loses milliseconds while its new threads find CPUs. */
static _Thread_local double saved = 0.02, rest_until;

void es_note_saving(double seconds) {
  saved = saved + seconds < MOST_SAVED ? saved + seconds : MOST_SAVED;
  if (saved >= 0) return;
  double rest = REST_FACTOR * -(seconds < saved ? seconds : saved);
  rest_until = es_seconds() + (rest < LONGEST_REST ? rest : LONGEST_REST);
  saved = SAVED_AFTER_REST;
}

static bool team_is_resting(void) {
  if (rest_until != 0 && es_seconds() >= rest_until) rest_until = 0;
  return rest_until != 0;
}

/* ---- The decision ---- */

int es_threads_for(int site, int64_t pieces, double cycles) {
  if (!es_always_parallel && (cycles < es_cycles_worth_a_team || pieces < 2)) return 1;
  if (all_threads == 1 || es_inside_site || omp_get_level() > 0) return 1;
  if (es_always_parallel) return all_threads;

  /* A site's first run is not held back, so a profile is the same however busy the machine is. */
  if (cycles >= worth_waking_all && !has_had_all[site]) {
    has_had_all[site] = true;
    return all_threads;
  }
  if (cycles < LONG_RUN_CYCLES && team_is_resting()) return 1;
  return cycles >= worth_creating_all ? all_threads : es_threads_with_a_cpu;
}
