/* Chooses the version of each run of a site: the user's own code or the kernels, and for each kernel
   the whole team, a part of it, or one thread. contests.c knows which has been the fastest. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "contests.h"

/* ---- ESHARP_CHOICE ---- */

static enum { FASTEST, TEAM, ALONE, WRITTEN, FLIP } setting;

void es_read_choice_setting(void) {
  static const char *const names[] = {"auto", "team", "alone", "written", "flip"};
  const char *given = getenv("ESHARP_CHOICE");
  if (!given || !*given) return;
  for (setting = FASTEST; setting <= FLIP; setting++)
    if (strcmp(given, names[setting]) == 0) return;
  setting = FASTEST;
  es_refuse_setting("ESHARP_CHOICE must be auto, team, alone, written or flip, not '%s'", given);
}

static bool measures(void) {
  return setting == FASTEST && !es_always_parallel && !es_wants_exact_threads;
}

/* The sequence has no short period that a loop over sites could fall in with. */
static int any_of(int versions) {
  static _Thread_local uint64_t state;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % versions;
}

/* ---- The team ---- */

es_run es_start_run(int site, const void *code, int64_t pieces, double cycles) {
  const int threads = es_threads_for(pieces, cycles);
  if (threads == 1) return (es_run){1, NULL};
  const int versions = 32 - __builtin_clz(threads);
  if (setting == ALONE) return (es_run){1, NULL};
  if (setting == FLIP) return (es_run){threads >> any_of(versions), NULL};
  /* On a busy machine the team is short of threads, and no time says much. */
  if (!measures() || threads < es_threads_with_a_cpu) return (es_run){threads, NULL};
  es_contest *contest = es_contest_for(site, code, cycles < 1e18 ? cycles : 1e18, versions);
  if (!contest) return (es_run){threads, NULL};
  if (!es_is_timed(site, contest, cycles)) return (es_run){threads >> contest->best, NULL};
  return (es_run){threads >> es_start_timed_run(contest, cycles), contest};
}

void es_end_run(es_run run) {
  if (run.timed) es_end_timed_run(run.timed);
}

/* ---- The user's own code ----

   A choice is negative for that code. Its size is 0 or 1 if nothing has to follow the run. Else it
   has these bits, and above them the exception flags that were raised before. */

enum { ANY_CHOICE = 1, IS_TIMED = 2, HIDES_FLAGS = 4, FLAGS_SHIFT = 3 };
/* With HIDES_FLAGS, the traits of a site: see partition/measuring.py. */
enum { FOLLOWS_DATA = 1, ROUNDS = 2 };

bool es_prefers_kernels;

int esharp_choose(int site, int64_t work, int traits) {
  int choice = 0, is_written = 0;
  if (traits & (HIDES_FLAGS | ROUNDS)) {
    const uint64_t state = es_float_state();
    if (es_without_traps(state) != state) return 0; /* only the user's code would stop */
    if (traits & HIDES_FLAGS) choice = HIDES_FLAGS | (state & ES_EXCEPTION_FLAGS) << FLAGS_SHIFT;
  }
  if (!measures()) {
    is_written = setting == WRITTEN || (setting == FLIP && any_of(2));
  } else if (!esharp_pending && !es_prefers_kernels) { /* else its time would be that of other sites */
    work = es_most(work, 1);
    es_contest *contest = es_contest_for(site, NULL, work, 2);
    if (contest && es_is_timed(site, contest, work)) {
      contest->is_hard_to_foresee = traits & FOLLOWS_DATA;
      es_records[site]->timed = contest;
      choice |= IS_TIMED;
      is_written = es_start_timed_run(contest, work);
    } else if (contest) {
      is_written = contest->best;
    }
  }
  if (is_written && esharp_profiling) es_recount_as_inline(site);
  return is_written ? -(choice | ANY_CHOICE) : choice;
}

void esharp_end_choice(int site, int choice) {
  choice = abs(choice);
  if (choice & IS_TIMED) es_end_timed_run(es_records[site]->timed);
  if (!(choice & HIDES_FLAGS)) return;
  const uint64_t state = es_float_state();
  const uint64_t before = (state & ~(uint64_t)ES_EXCEPTION_FLAGS) | choice >> FLAGS_SHIFT;
  if (before != state) es_write_float_state(before);
}
