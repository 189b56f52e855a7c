/* Whether a loop repays its messages.

   The rates are those of a nominal cluster, and nothing is timed, so every run sends the same messages. The
   choice never changes a bit of what the CPUs compute. */
#include <math.h>
#include <unistd.h>

#include "ranks.h"

/* Cycles are those of a kernel on one core. An order that nobody answers costs rank 0 little. */
static const double CORE_CYCLES = 8e9, MEMORY_BYTES = 2e10, NETWORK_BYTES = 3e9;
static const double ORDER = 2e-6, HOP = 2e-6, FETCH = 1e-4, RUN = 3e-7;
/* Until we know better, the host is taken to read all of a result that is smaller than this. */
enum { LARGE_RESULT_BYTES = 1 << 20, LONGEST_PAUSE = 256 };

/* Of the loops that were spread only to spare a fetch, less what others have gained since. */
static double losses;
static double debt; /* all that spreading has cost since the program last paid for it, less its gains */

void es_note_fetch(int64_t bytes) { debt += bytes / NETWORK_BYTES; }

static int64_t bytes_of(const es_ranges *set) { return es_bytes_in(set, ES_EVERYTHING); }

static int64_t bytes_in_both(const es_ranges *set, const es_ranges *other) {
  int64_t bytes = 0;
  ES_EACH_RANGE(run, set) bytes += es_bytes_in(other, run);
  return bytes;
}

static double seconds_alone(const es_job *job, const es_reach *whole) {
  const double elements = es_elements_in(&job->space), cycles = elements * job->space.cost;
  /* The range of a row of a matrix holds much that the loop leaves alone. */
  const double spanned = bytes_of(&whole->needs) + bytes_of(&whole->stores), most = 8 * job->launch.cycles * elements;
  const double computing = cycles / CORE_CYCLES / es_all_threads, loading = (spanned < most ? spanned : most) / MEMORY_BYTES;
  return computing > loading ? computing : loading;
}

/* What it takes to bring the data to rank 0, and later to send back what is stored there. */
static double seconds_to_keep(const es_reach *whole) {
  const int64_t bytes = bytes_in_both(&whole->needs, &es_only_on_ranks) + bytes_in_both(&whole->stores, &es_only_on_ranks);
  return bytes ? FETCH + bytes / NETWORK_BYTES : 0;
}

static bool outgrows_rank_0(const es_reach *whole) {
  static double memory;
  if (!memory) memory = (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
  return bytes_of(&whole->needs) + bytes_of(&whole->stores) > memory / 4;
}

static double work_of(const es_launch *launch) { return launch->cycles * launch->row * launch->rows; }

bool es_may_be_worth_it(const es_job *job, const es_reach *whole) {
  const double to_keep = seconds_to_keep(whole);
  const bool is_due = es_is_due(job->launch.kernel, work_of(&job->launch));
  if (es_always_parallel || (to_keep > 0 && to_keep > losses)) return true;
  return seconds_alone(job, whole) > 2 * ORDER && (is_due || losses < 0);
}

static double seconds_saved(const es_plan *plan, const es_reach *whole) {
  const es_job *job = plan->cut.job;
  const int levels = 32 - __builtin_clz(es_rank_count - 1);
  double saved = seconds_alone(job, whole) * (1 - plan->cut.largest) - ORDER - job->wants_answer * 2 * levels * HOP;
  saved -= (plan->reach.needs.count + plan->reach.stores.count) * RUN;
  if (job->loop.parts) saved -= plan->cut.sharers * (HOP + bytes_of(&whole->carried) / NETWORK_BYTES);
  return saved - bytes_in_both(&whole->stores, &whole->fleeting) * (1 - plan->cut.largest) / NETWORK_BYTES;
}

/* Rank 0's traffic stands for that of any rank. The host is taken to read as much of the result as it did last time. */
static double seconds_moving(const es_plan *plan, const es_reach *whole, const es_ranges *wanted) {
  const es_job *job = plan->cut.job;
  const int64_t stored = bytes_of(&whole->stores), last_time = es_least(*es_bytes_fetched(job->site), stored);
  const int64_t fetched = job->launch.kernel->on_ranks.has_run ? last_time : stored < LARGE_RESULT_BYTES ? stored : 0;
  return (es_bytes_to_hand_out(plan) + bytes_of(wanted) + fetched) / NETWORK_BYTES;
}

/* One run of a light loop never repays the data that it moves, but many do. So the program earns credit for each
   saving that it passes up. What it pays for one loop then also lets the loops around that move their data. */
static bool repays(double saved, int runs, double moving, double to_keep) {
  static es_account account;
  const double loss = moving - saved;
  if (loss <= 0) {
    if (losses > 0) losses = losses > -loss ? losses + loss : 0;
  } else if (losses + loss < to_keep && (to_keep > 0 || saved > 0)) {
    losses += loss;
  } else if (saved > 0 && (account.credit += saved * (runs - 1), es_can_afford(&account, saved, 2 * moving))) {
    losses = -3 * moving, debt = 3 * moving;
  } else {
    return false;
  }
  if ((debt += loss) < 0) account.has_just_paid = false;
  return true;
}

bool es_is_lopsided(const es_plan *plan, const es_reach *whole) {
  return plan->cut.largest * es_rank_count > 1.5 && seconds_alone(plan->cut.job, whole) > 10 * ORDER;
}

/* Data that has moved for an even cut should then stay. It does not if other loops take it back to its homes. */
double es_gain_in_the_long_run(const es_plan *plan, const es_reach *whole, const es_ranges *wanted) {
  enum { MANY_RUNS = 16, FEW_TRIES = 3 };
  const int runs = plan->cut.job->launch.kernel->on_ranks.costly_even_cuts < FEW_TRIES ? MANY_RUNS : 1;
  return plan->is_possible ? runs * seconds_saved(plan, whole) - seconds_moving(plan, whole, wanted) : -INFINITY;
}

bool es_is_worth_it(const es_plan *plan, const es_reach *whole, const es_ranges *wanted) {
  es_kernel *kernel = plan->cut.job->launch.kernel;
  const double saved = seconds_saved(plan, whole), moving = seconds_moving(plan, whole, wanted);
  if (!es_always_parallel && !outgrows_rank_0(whole) && !repays(saved, 1 + kernel->on_ranks.pause, moving, seconds_to_keep(whole)))
    return false;
  kernel->on_ranks.costly_even_cuts += plan->cut.job->is_even && moving > saved;
  kernel->on_ranks.has_run = true, kernel->on_ranks.pause = kernel->on_ranks.offers_to_skip = 0;
  return true;
}

/* To weigh an offer takes about a microsecond, which a short loop would feel. */
void es_note_refusal(const es_launch *launch) {
  es_kernel *kernel = launch->kernel;
  if (es_always_parallel || kernel->on_ranks.offers_to_skip > 0) return;
  kernel->on_ranks.pause = es_least(kernel->on_ranks.pause + kernel->on_ranks.pause / 4 + 1, LONGEST_PAUSE);
  kernel->on_ranks.offers_to_skip = kernel->on_ranks.pause + 1;
  kernel->on_ranks.refused_work = work_of(launch);
}
