/* Plays a contest against a clock that only the runs move.

   The arguments are the number of runs, the microseconds that each of two versions takes, the same
   two for the second half of the runs, and the estimate in cycles. With an estimate of 0 the
   versions are teams. It prints the whole time over the least possible, and the last winner. */
#include <stdio.h>

#define es_seconds made_up_seconds
#include "team/contests.c"

static double now = 1;
double es_seconds(void) { return now; }

static es_site_record record, *records[] = {&record};
es_site_record **_Atomic es_records = records;

int main(int argc, char **argv) {
  double given[6];
  for (int n = 1; n < argc; n++) given[n - 1] = atof(argv[n]);
  const double work = given[5] ? given[5] : 1e6;
  double ideal = 0;
  es_contest *contest = NULL;
  for (long run = 0; run < given[0]; run++) {
    const double *times = &given[2 * run < given[0] ? 1 : 3];
    contest = es_contest_for(0, given[5] ? NULL : argv, work, 2);
    const bool is_timed = es_is_timed(0, contest, work);
    now += 1e-6 * times[is_timed ? es_start_timed_run(contest, work) : contest->best];
    if (is_timed) es_end_timed_run(contest);
    ideal += 1e-6 * least(times[0], times[1]);
  }
  printf("%f %d\n", (now - 1) / ideal, contest->best);
}
