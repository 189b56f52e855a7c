/* Decides whether work is worth the team, and runs it there. */
#include <omp.h>

#include "runtime.h"

/* What a parallel region costs. Threads beyond the CPUs sleep and are woken for each region. */
enum { REGION_CYCLES = 3000, SPINNING_THREAD_CYCLES = 200, SLEEPING_THREAD_CYCLES = 15000 };
/* Work must outweigh that by this factor, since data also has to move between caches. */
enum { PAYBACK = 4 };

static int team_size = 1;
static double cycles_worth_the_team;
static _Thread_local bool inside_site;

void es_start_team(int threads, int cpus) {
  int thread_cycles = threads > cpus ? SLEEPING_THREAD_CYCLES : SPINNING_THREAD_CYCLES;
  team_size = threads;
  cycles_worth_the_team = PAYBACK * (REGION_CYCLES + (double)threads * thread_cycles);
}

/* Never part of the team: libgomp ends the threads that a smaller region leaves out, and has to
   create them again for the next larger one. */
int es_threads_for(int64_t pieces, double cycles) {
  if (!es_always_parallel && (cycles < cycles_worth_the_team || pieces < 2)) return 1;
  return inside_site || omp_get_level() > 0 ? 1 : team_size;
}

void es_run_team(int site, int threads, es_share *share, const void *job) {
  if (threads == 1) {
    bool was_inside = inside_site;
    es_note_run(site, ES_SIMD, 1);
    inside_site = true;
    share(job, 0, 1);
    inside_site = was_inside;
    return;
  }
#pragma omp parallel num_threads(threads)
  {
    int thread = omp_get_thread_num(), granted = omp_get_num_threads();
    if (thread == 0) es_note_run(site, ES_SIMD, granted);
    share(job, thread, granted);
  }
}

void esharp_team(int site, int64_t blocks, double cycles, int *threads) {
  *threads = blocks > 0 ? es_threads_for(blocks, cycles) : 1;
  es_note_run(site, ES_THREADS, *threads);
}
