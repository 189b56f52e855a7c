/* What the files of ESHARP_PROFILE know of each other. docs/runtime.md says how they work.

   One profile covers the executable and all libraries, even those that were unloaded. So all that
   it keeps outlives the library that added it. */
#ifndef ESHARP_PROFILE_H
#define ESHARP_PROFILE_H

#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "process.h"

/* ---- What is recorded ---- */

typedef struct es_entry {
  const es_site_record *record;
  es_site source;
  struct es_entry *next;
  struct es_entry *leader; /* statements that run as one all show the record of the first */
  int last_line;           /* of the last statement that is fused with it */
  double seconds, waited;  /* the second is the part of its record's that its row has */
} es_entry;

enum { ES_MOST_FRAMES = 44 };

typedef struct {
  double seconds; /* of CPU time since the sample before */
  es_site_record *site, *inner; /* the last whose parallel code began, and the last inside another */
  int depth;
  bool awaits_ranks;
  uintptr_t frames[ES_MOST_FRAMES]; /* innermost first */
} es_sample;

typedef struct {
  double wall, on_cpu, in_queue; /* the third is spent waiting for a CPU */
} es_times;

/* What the compiler says of some lines of the user's: see esharp/passes/remarks.py. */
typedef struct {
  const char *file, *kind, *code, *message, *advice;
  int line, last_line;
} es_remark;

typedef enum {
  ES_SITE_ROW, ES_INLINE_ROW, ES_LOOP_ROW, ES_STATEMENT_ROW, ES_LINES_ROW, ES_CALL_ROW, ES_RANKS_ROW,
  ES_IO_ROW, ES_WAITING_ROW, ES_NO_CPU_ROW, ES_MPI_ROW, ES_UNSAMPLED_ROW
} es_row_kind;

/* One line of the report. Text that is not known is empty. */
typedef struct {
  es_row_kind kind;
  const char *file, *procedure, *callee;
  int line, last_line;
  const es_remark *remark; /* on the nearest loop or statement around it, in any caller */
  const es_site_record *site;
  bool is_on_threads; /* a site of the threads tier calls it */
  double seconds, seconds_alone; /* the second is of a site, with no team at work */
  double gain; /* how many times as fast the run would be without it; 0 if that means nothing */
  const char *what;
  es_remark reason; /* its code is empty if there is none */
} es_row;

/* A copy of the runtime that has not ended. */
typedef struct es_copy {
  void (*handler)(int, siginfo_t *, void *);
  bool *is_counting;
  struct es_copy *next;
} es_copy;

typedef struct {
  const char *json_path, *folder;
  char *spare;
  size_t spare_bytes;
  es_copy *copies;
  es_entry *first, *last;
  es_rank_figures *ranks; /* of a job that --distribute has spread over several */
  int rank_count;
  double seconds_in_mpi;      /* to start it and to end it */
  volatile bool awaits_ranks; /* the sampled thread does, now */

  /* counts.c */
  es_site_record *current, *inner; /* as in a sample */
  int64_t inline_runs_left;
  bool has_missed_inline_runs;

  /* sampler.c. One thread is sampled: the one that started the profile. */
  void *thread;
  int thread_id, timer;
  clockid_t cpu_clock;
  bool has_timer;
  _Atomic bool is_busy;
  int64_t interval, samples_taken;
  es_sample *samples;
  int sample_count;
  double last_on_cpu;
  es_times since, total;

  /* rows.c */
  void *row_index;
  es_row **rows;
  int row_count;
  double sampled;
} es_profile;

extern es_profile *es_the_profile;

static inline bool es_is_sampled_thread(void) {
  return __builtin_thread_pointer() == es_the_profile->thread;
}

/* ---- counts.c ---- */

extern bool esharp_counting;
void es_allow_inline_counts(int64_t runs);

static inline int64_t es_inline_calls_of(const es_site_record *runs) {
  return runs->own_inline_calls + runs->other_inline_calls;
}

static inline int64_t es_calls_of(const es_site_record *runs) {
  return runs->own_calls + runs->other_calls + es_inline_calls_of(runs);
}

const char *es_tier_name(const es_site_record *runs);

/* If a loop ran as it was written, its statements have entries of their own. */
static inline bool es_has_run(const es_entry *site) {
  const es_site_record *runs = site->leader->record;
  if (runs->tier != ES_SERIAL) return true;
  return es_calls_of(runs) > 0 && !site->source.is_in_loop;
}

/* ---- sampler.c ---- */

void es_take_sample(int signal, siginfo_t *info, void *context);
void es_pause_sampling(void);  /* and adds the time since it last began to the totals */
void es_resume_sampling(void); /* on behalf of the first of the copies, or ends it if there is none */
void es_sample_this_thread(void);

/* ---- symbols.c ---- */

typedef struct {
  const char *name;  /* of its function, or else of its library */
  bool is_parallel;  /* parallel code starts here, as at a kernel's entry point */
  bool has_team;     /* it hands work to the team */
  /* The rest is set only in the user's Fortran. */
  const char *file, *procedure;
  int line;
  const es_remark *remark, *io; /* the innermost of each kind that holds the line */
  const es_remark *outer;       /* or that holds a call which was inlined here */
} es_frame;

void es_read_symbols(const es_sample *samples, int count); /* of the libraries that these reach */
const es_frame *es_frame_at(uintptr_t address);

/* ---- rows.c ---- */

void es_charge_samples(void); /* while the code that they point into is still loaded */
void es_finish_rows(void);    /* then they add up to the total, and the hottest is first */

/* ---- table.c, json.c ---- */

void es_print_table(FILE *file, int rank);
void es_print_json(FILE *file, int rank);

/* ---- lifetime.c ---- */

/* Both last as long as the process. */
void *es_profile_memory(size_t bytes); /* zeroed */
__attribute__((format(printf, 1, 2))) const char *es_text(const char *format, ...);

#endif
