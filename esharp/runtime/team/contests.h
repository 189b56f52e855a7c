/* What contests.c offers to the code that has versions to choose from. */
#ifndef ESHARP_CONTESTS_H
#define ESHARP_CONTESTS_H

#include "runtime.h"

enum { ES_MOST_VERSIONS = 11 }; /* a team of ES_MOST_THREADS, halved until one is left */

/* Some versions of one piece of work, for one class of sizes. A later version needs less of the
   machine, and so wins a tie. */
typedef struct es_contest {
  struct es_contest *next;
  const void *code;
  int size_class, versions;
  _Atomic int best;
  bool is_hard_to_foresee; /* the estimate of the work says little of a version's time */

  /* The rest is for the one thread that measures, and lies apart from what the others read. */
  char gap[64];
  double work_until_turn, rested_work, spent;
  int on_turn, laps;
  double started, work, lap_seconds, lap_work, turn_seconds, turn_rate;
  struct {
    double rate; /* seconds for a unit of work; 0 until it has been tried */
    double tried_at, patience;
  } of[ES_MOST_VERSIONS];
} es_contest;

/* `code` tells the pieces of a site apart, and is null for the site as a whole. The result is null
   if there is no memory for a new contest. */
es_contest *es_new_contest(int site, const void *code, int size_class, int versions);
/* Starts the clock, and returns the version whose turn it is. */
int es_start_timed_run(es_contest *contest, double work);
void es_end_timed_run(es_contest *contest);

static inline es_contest *es_contest_for(int site, const void *code, int64_t work, int versions) {
  const int size_class = __builtin_clzll(work | 1);
  for (es_contest *each = es_records[site]->contests; each; each = each->next)
    if (each->code == code && each->size_class == size_class) return each;
  return es_new_contest(site, code, size_class, versions);
}

/* Counts a run that is about to start. Only the first thread to reach a site measures it. */
static inline bool es_is_timed(int site, es_contest *contest, double work) {
  if (es_records[site]->measurer != __builtin_thread_pointer()) return false;
  return (contest->work_until_turn -= work) < 0;
}

#endif
