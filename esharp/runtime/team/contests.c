/* Finds the fastest of some versions that give the same bits, by timing them as the program runs.

   Most runs take the best version so far, and read no clock. Now and then that version has a turn,
   in which its runs are timed. If another version is due, its turn comes next, and the faster one
   stays. A turn has a few laps and counts its best, since the first wakes threads and moves data
   between caches, and the system may interrupt any.

   A version is due when the time since its last turn is many times what a new one would lose. So
   however slow it is, its turns take a small share of the site's time. */
#include "contests.h"

#include <stdatomic.h>
#include <stdlib.h>

/* In seconds. A lap is long beside a reading of the clock, and a long turn needs no more laps. */
static const double LAP = 60e-6, LONG_TURN = 4e-3, LONGEST_REST = 0.02;
enum { LAPS = 3, HOPELESS_RATIO = 6 };
/* A version waits for so many times its loss. That grows while it keeps losing. */
enum { PATIENCE_AFTER_UPSET = 4, FIRST_PATIENCE = 24, MOST_PATIENCE = 400 };
/* Even a version that is as fast loses this share of its turn, by moving data. */
static const double LEAST_LOSS = 0.3;
/* What a later version may lose and still win, and what an earlier one must gain. */
static const double TIE = 1.02, CLEAR_WIN = 0.95;
/* For the guess at how long the user's own code takes. */
static const double SECONDS_A_CYCLE = 0.3e-9, MOST_GUESSED_RATIO = 40;

es_contest *es_new_contest(int site, const void *code, int size_class, int versions) {
  es_site_record *record = es_records[site];
  es_contest *new = calloc(1, sizeof *new);
  if (!new) return NULL;
  new->code = code, new->size_class = size_class, new->versions = versions;
  /* The first run is not timed: it starts threads, and is the first to touch its pages. */
  new->work_until_turn = (double)(UINT64_MAX >> size_class);
  for (int each = 0; each < versions; each++) new->of[each].patience = FIRST_PATIENCE;
  atomic_compare_exchange_strong(&record->measurer, &(void *){NULL}, __builtin_thread_pointer());
  new->next = record->contests;
  while (!atomic_compare_exchange_weak(&record->contests, &new->next, new)) {}
  return new;
}

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }

/* ---- When a version is due ---- */

/* How many times as long as the best it will take. Half of the threads take at most twice as long. */
static double expected_ratio(const es_contest *contest, int version) {
  const double best = contest->of[contest->best].rate;
  if (contest->of[version].rate) return contest->of[version].rate / best;
  if (contest->code) return version > contest->best ? 1 << (version - contest->best) : 1;
  return contest->is_hard_to_foresee ? 2 : least(SECONDS_A_CYCLE / best, MOST_GUESSED_RATIO);
}

static double seconds_until_due(const es_contest *contest, int version) {
  const double ratio = most(expected_ratio(contest, version), 1);
  const double lap = most(LAP, ratio * contest->of[contest->best].rate * contest->work);
  const double turn = ratio > HOPELESS_RATIO ? lap : most(lap, least(LAPS * lap, LONG_TURN));
  const double loss = turn * most(1 - 1 / ratio, LEAST_LOSS);
  return contest->of[version].tried_at + contest->of[version].patience * loss - contest->spent;
}

/* The rest is cut short, so that it is seen if new data make the best version slow. */
static void plan_next_turn(es_contest *contest, bool may_challenge) {
  double rest = most(LONGEST_REST, contest->spent / FIRST_PATIENCE);
  contest->on_turn = contest->best;
  for (int version = 0; version < contest->versions; version++) {
    if (version == contest->best) continue;
    const double wait = seconds_until_due(contest, version);
    if (wait <= 0 && may_challenge) {
      contest->on_turn = version;
      return;
    }
    rest = least(rest, most(wait, 0));
  }
  contest->work_until_turn = contest->rested_work = rest / contest->of[contest->best].rate;
}

/* ---- Turns ---- */

static void judge(es_contest *contest, int challenger) {
  const int holder = contest->best;
  const double bar = contest->of[holder].rate * (challenger > holder ? TIE : CLEAR_WIN);
  const bool is_upset = contest->of[challenger].rate < bar;
  const int loser = is_upset ? holder : challenger;
  double *patience = &contest->of[loser].patience;
  /* The holder may only have been unlucky, so it is soon tried again, but not if that keeps on. */
  const bool is_news = is_upset && !contest->of[holder].tried_at;
  *patience = is_news ? PATIENCE_AFTER_UPSET : least(4 * *patience, MOST_PATIENCE);
  if (is_upset) *patience = least(*patience, 2 * FIRST_PATIENCE), contest->best = challenger;
  contest->of[loser].tried_at = contest->spent;
}

static void end_turn(es_contest *contest) {
  const int version = contest->on_turn;
  const bool is_challenge = version != contest->best;
  contest->of[version].rate = contest->turn_rate;
  contest->spent += contest->turn_seconds + contest->rested_work * contest->turn_rate;
  contest->laps = contest->turn_seconds = contest->rested_work = 0;
  if (is_challenge) judge(contest, version);
  plan_next_turn(contest, !is_challenge);
}

int es_start_timed_run(es_contest *contest, double work) {
  contest->work = work;
  contest->started = es_seconds();
  return contest->on_turn;
}

void es_end_timed_run(es_contest *contest) {
  if (!contest->started) return; /* a run within this one has taken the clock */
  contest->lap_seconds += es_seconds() - contest->started;
  contest->lap_work += contest->work;
  contest->started = contest->work_until_turn = 0;
  if (contest->lap_seconds < LAP) return;

  const double rate = contest->lap_seconds / contest->lap_work;
  contest->turn_rate = contest->laps++ ? least(contest->turn_rate, rate) : rate;
  contest->turn_seconds += contest->lap_seconds;
  contest->lap_seconds = contest->lap_work = 0;
  const bool is_hopeless = contest->on_turn != contest->best && contest->turn_seconds > LAPS * LAP &&
                           contest->turn_rate > HOPELESS_RATIO * contest->of[contest->best].rate;
  if (contest->laps == LAPS || contest->turn_seconds > LONG_TURN || is_hopeless) end_turn(contest);
}
