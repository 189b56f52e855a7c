/* Starts and ends a job. The link puts our main before the program's, which only rank 0 goes on to. */
#define _GNU_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ranks.h"

/* Less work than this, in cycles of scalar code, cannot repay a message. */
static const double LEAST_TO_SPREAD = 3e4;
/* How long a program that has failed waits for the ranks to finish their loops. */
static const double SECONDS_AFTER_AN_ERROR = 2;
/* A rank gives back the pages of what rank 0 has taken, if the C library would. */
enum { LARGE_BLOCK_BYTES = 32 << 20 };

int __real_main(int count, char **words);
void esharp_arrive(void);

/* ---- Any rank but 0 ---- */

static void forget_taken(const es_ranges *taken) {
  es_forget_copies(taken);
  es_take_from_own_devices(taken, ES_TO_REPLACE);
  ES_EACH_RANGE(run, taken) if (es_size_of(run) >= LARGE_BLOCK_BYTES) es_release_pages(run);
}

/* MPICH tells its launcher of a good end only from an exit handler. That runs before this one, and no other does. */
static void skip_other_handlers(int status, void *unused) {
  if (es_this_rank != 0) _Exit(status);
}

static _Noreturn void serve(void) {
  es_watch_for_failures();
  es_start_mirror();
  if (esharp_profiling) es_stop_sampling();
  esharp_arrive(); /* as a procedure that knows of its devices */
  es_write_float_state(ES_USUAL_MODES);
  for (;;) {
    const es_order *order = es_take_order();
    es_lock();
    forget_taken(&order->taken);
    if (order->purpose == ES_RUN) {
      es_run_plan(es_plan_for(order->job), &order->wanted);
    } else if (order->purpose == ES_FETCH) {
      es_exchange(NULL, &order->wanted);
    } else {
      es_finish_posts();
      es_wait_for_places();
      es_answer(NULL, 0, 0);
    }
    es_unlock();
    if (order->purpose != ES_END && order->purpose != ES_END_WITH_FIGURES) continue;
    if (order->purpose == ES_END_WITH_FIGURES) es_gather_figures();
    es_leave_job();
    exit(0);
  }
}

/* ---- Rank 0 ---- */

static pid_t own_process;

static bool ranks_answer_by(double deadline) {
  const es_node node = es_node_under(0);
  for (int n = 0; n < node.child_count; n++)
    if (es_await(node.children[n], ES_ANSWER_TAG, deadline) < 0) return false;
  return true;
}

static void end_job(int status, void *unused) {
  if (getpid() != own_process || (es_has_failed |= es_site_under_way >= 0)) return;
  es_lock();
  const uint64_t state = es_step_in();
  es_is_ending = true;
  if (es_rank_count > 1) es_issue((es_order){esharp_profiling ? ES_END_WITH_FIGURES : ES_END});
  if (ranks_answer_by(status ? es_seconds() + SECONDS_AFTER_AN_ERROR : INFINITY)) {
    es_answer(NULL, 0, 0);
    if (esharp_profiling && es_rank_count > 1) es_gather_figures();
    es_start_or_end_mpi(es_leave_job);
  } else {
    es_has_failed = true;
  }
  es_on_ranks.count = es_only_on_ranks.count = 0;
  es_step_out(state);
  es_unlock();
}

/* ---- Starting ---- */

/* Without a launcher MPI is left alone, since it may take long to start. A child of the job has the job's variables. */
static bool has_launcher(void) {
  static const char *const marks[] = {"OMPI_COMM_", "PMI_", "PMIX_RANK", "SLURM_STEP_ID", "PALS_RANKID",
                                      "ALPS_APP_PE", "MV2_COMM_", "FLUX_TASK_RANK", "JSM_NAMESPACE_RANK"};
  for (char **each = environ; *each && !getenv("ESHARP_IN_JOB"); each++)
    for (size_t n = 0; n < sizeof marks / sizeof *marks; n++)
      if (es_starts_with(*each, marks[n])) return true;
  return false;
}

/* What each seal stands for: see toolchain/seals.py. */
void esharp_seal(void) {}

static void before_constructors(void) { es_mpi_is_ours = true; }

__attribute__((used, section(".preinit_array"))) static void (*const run_first)(void) = before_constructors;

int __wrap_main(int count, char **words) {
  if (!has_launcher()) return __real_main(count, words);
  const uint64_t state = es_step_in();
  on_exit(skip_other_handlers, NULL);
  es_start_or_end_mpi(es_join_job);
  if (es_rank_count == 1)
    es_refuse_launch("they cannot reach each other. Use the launcher of the MPI that the program was built with");
  setenv("ESHARP_IN_JOB", "1", true);
  es_start_owners();
  es_start_figures();
  es_least_to_spread = es_always_parallel ? 0 : LEAST_TO_SPREAD;
  if (es_this_rank != 0) serve();
  if (es_rank_count > 1) es_start_host();
  own_process = getpid();
  on_exit(end_job, NULL);
  es_step_out(state);
  return __real_main(count, words);
}
