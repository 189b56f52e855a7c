/* Runs work on the team, as if the calling thread had done it all. */
#include <time.h>

#include "workers.h"

_Thread_local bool es_inside_site;

static void set_float_state(uint64_t state) {
  if (state != es_float_state()) es_write_float_state(state);
}

static double seconds_on_cpu(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static es_outcome do_share(const es_order *order, int thread) {
  double (*const work_clock)(void) = order->may_be_stopped ? seconds_on_cpu : es_seconds;
  double started = work_clock();
  set_float_state(es_without_traps(order->float_state));
  es_inside_site = true;
  order->share(order->job, thread, order->threads);
  es_inside_site = false;
  uint64_t raised = es_float_state() & ES_EXCEPTION_FLAGS;
  return (es_outcome){work_clock() - started, raised};
}

int es_run_region(int threads, es_share *share, const void *job) {
  const uint64_t callers_state = es_float_state();
  set_float_state(es_without_traps(callers_state));
  es_team *team = es_take_team(&threads);
  const es_order order = {do_share, share, job, callers_state, threads, es_may_be_stopped};
  const double opened = es_seconds();
  es_outcome outcome = team ? es_share_out(team, &order, &threads) : do_share(&order, 0);
  if (team) es_note_saving(outcome.seconds - (es_seconds() - opened));
  set_float_state(callers_state | outcome.raised);
  return threads;
}

void es_run_team(int site, int threads, es_share *share, const void *job) {
  if (threads == 1) {
    ES_RUN_ALONE(site, share(job, 0, 1));
    return;
  }
  threads = es_run_region(threads, share, job);
  es_note_run(site, ES_SIMD, threads);
}
