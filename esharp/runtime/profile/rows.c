/* Charges each sample to one row of the report, so that the rows add up to the time of the run.

   Time in a kernel goes to its site. Time in the user's own code goes to the innermost loop or array
   statement, or else to the lines of its procedure. Time in a library goes to the user's line that
   called it, and so does a wait for other ranks outside any kernel. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "profile.h"

static es_row empty_row(es_row_kind kind) {
  return (es_row){.kind = kind, .file = "", .procedure = "", .callee = ""};
}

static int compare_remarks(const es_remark *a, const es_remark *b) {
  if (!a || !b) return !a - !b;
  return a->line - b->line ?: a->last_line - b->last_line ?: strcmp(a->file, b->file);
}

static int compare_keys(const void *untyped_a, const void *untyped_b) {
  const es_row *a = untyped_a, *b = untyped_b;
  if (a->kind != b->kind) return (int)a->kind - (int)b->kind;
  if (a->kind == ES_SITE_ROW) return (a->site > b->site) - (a->site < b->site);
  int by_line = a->kind == ES_LINES_ROW ? strcmp(a->procedure, b->procedure) : a->line - b->line;
  return by_line ?: strcmp(a->file, b->file) ?: strcmp(a->callee, b->callee)
                 ?: compare_remarks(a->remark, b->remark);
}

/* A row's text must not lie in a library, which may be unloaded. */
static es_row *row_like(es_row key) {
  enum { STEP = 256 };
  es_profile *profile = es_the_profile;
  es_row **found = tfind(&key, &profile->row_index, compare_keys);
  if (found) return *found;
  es_row *new = es_profile_memory(sizeof *new);
  *new = key;
  new->file = es_text("%s", key.file);
  new->procedure = es_text("%s", key.procedure), new->callee = es_text("%s", key.callee);
  tsearch(new, &profile->row_index, compare_keys);
  if (profile->row_count % STEP == 0) {
    es_row **more = es_zeroed(profile->row_count + STEP, sizeof *more);
    if (profile->row_count) memcpy(more, profile->rows, profile->row_count * sizeof *more);
    free(profile->rows);
    profile->rows = more;
  }
  return profile->rows[profile->row_count++] = new;
}

/* ---- Samples ---- */

static void cover(es_row *row, const es_remark *remark) {
  row->file = remark->file, row->line = remark->line, row->last_line = remark->last_line;
}

static es_row_kind kind_of(const es_remark *remark) {
  if (strcmp(remark->kind, "loop") == 0) return ES_LOOP_ROW;
  return strcmp(remark->kind, "statement") == 0 ? ES_STATEMENT_ROW : ES_INLINE_ROW;
}

/* What a stack has on it, from its innermost frame outwards. */
typedef struct {
  const es_frame *user, *callee; /* the first of the user's code, and what that calls */
  const es_remark *around;       /* on the first loop or statement */
  const es_remark *outer_site;   /* on the last that started parallel code */
  bool is_in_kernel, has_team;   /* ahead of the user's code */
  bool is_on_threads;            /* the user's code is in parallel code */
} call_stack;

static call_stack stack_of(const es_sample *sample) {
  call_stack found = {0};
  bool is_in_parallel_code = false;
  for (int n = 0; n < sample->depth; n++) {
    const es_frame *frame = es_frame_at(sample->frames[n]);
    if (frame->is_parallel) *(found.user ? &found.is_on_threads : &found.is_in_kernel) = true;
    if (frame->file && is_in_parallel_code) found.outer_site = frame->remark;
    is_in_parallel_code = frame->is_parallel || (is_in_parallel_code && !frame->file);
    found.has_team |= frame->has_team;
    if (!found.user && frame->file) found.user = frame;
    if (!found.user) found.callee = frame;
    if (!found.around) found.around = frame->remark ?: frame->outer;
  }
  return found;
}

static bool is_in_own_lines(const call_stack *stack) {
  const es_remark *site = stack->outer_site;
  return site && !stack->callee && strcmp(stack->user->file, site->file) == 0 &&
         site->line <= stack->user->line && stack->user->line <= site->last_line;
}

static es_row row_of(const es_sample *sample, const call_stack *stack) {
  const es_frame *user = stack->user, *callee = stack->callee;
  es_row row = empty_row(ES_CALL_ROW);
  if (stack->is_in_kernel) row.site = stack->is_on_threads ? sample->inner : sample->site;
  else if (stack->is_on_threads && is_in_own_lines(stack)) row.site = sample->site;
  if (row.site) {
    row.kind = ES_SITE_ROW;
    row.remark = row.site == sample->site ? stack->outer_site : stack->around;
    return row;
  }
  if (sample->awaits_ranks) row.kind = ES_RANKS_ROW;
  if (!user) {
    if (!sample->awaits_ranks) row.callee = es_frame_at(sample->frames[0])->name;
    return row;
  }
  row.file = user->file;
  row.line = row.last_line = user->line;
  row.procedure = user->procedure, row.remark = stack->around;
  if (sample->awaits_ranks) row.remark = NULL;
  else if (callee && user->io) row.kind = ES_IO_ROW, row.remark = NULL, cover(&row, user->io);
  else if (callee) row.callee = callee->name;
  else if (user->remark) row.kind = kind_of(user->remark), cover(&row, user->remark);
  else row.kind = ES_LINES_ROW;
  return row;
}

void es_charge_samples(void) {
  es_profile *profile = es_the_profile;
  if (!profile->sample_count) return;
  es_read_symbols(profile->samples, profile->sample_count);
  for (int n = 0; n < profile->sample_count; n++) {
    const es_sample *sample = &profile->samples[n];
    const call_stack stack = stack_of(sample);
    const es_row key = row_of(sample, &stack);
    es_row *row = row_like(key);
    row->seconds += sample->seconds, profile->sampled += sample->seconds;
    if (!stack.has_team) row->seconds_alone += sample->seconds;
    if (stack.is_on_threads && sample->site && key.site != sample->site) {
      row->is_on_threads = true;
      if (key.remark != stack.outer_site) sample->site->seconds_in_callees += sample->seconds;
    }
    row->line = es_least(row->line, key.line);
    row->last_line = es_most(row->last_line, key.last_line);
  }
  profile->sample_count = 0;
}

/* ---- Sites ---- */

static bool is_about(const es_remark *remark, const es_entry *site) {
  return remark && remark->line == site->source.line && strcmp(remark->file, site->source.file) == 0;
}

/* Also adds the rows of the inline runs to the site's time. */
static bool has_inline_rows(es_entry *site) {
  bool has_any = false;
  for (int n = 0; n < es_the_profile->row_count; n++) {
    es_row *row = es_the_profile->rows[n];
    if (row->kind == ES_SITE_ROW || row->site || !is_about(row->remark, site)) continue;
    row->site = site->leader->record;
    site->seconds += row->seconds;
    has_any = true;
  }
  return has_any;
}

/* Each site that ran has a row, even if no sample fell in it. Returns how long they slept. */
static double add_rows_of_sites(void) {
  double waited = 0;
  for (es_entry *site = es_the_profile->first; site; site = site->next) {
    site->seconds = site->record->seconds_in_callees;
    if (!es_has_run(site) || site->source.is_in_loop) continue;
    const bool is_listed = has_inline_rows(site), is_serial = site->record->tier == ES_SERIAL;
    if (site->leader != site || (is_serial && is_listed)) continue;
    es_row key = empty_row(ES_SITE_ROW);
    key.site = site->record;
    es_row *row = row_like(key);
    if (!is_about(row->remark, site)) row->remark = NULL;
    row->file = site->source.file, row->line = site->source.line;
    row->last_line = es_most(site->last_line, row->remark ? row->remark->last_line : 0);
    row->seconds += site->record->waited - site->waited;
    site->seconds += row->seconds;
    waited += site->waited = site->record->waited;
  }
  return waited;
}

/* ---- The whole run ---- */

static void add_rest(es_row_kind kind, double seconds) {
  if (seconds > 0) row_like(empty_row(kind))->seconds = seconds;
}

static const char *calls_of(const es_site_record *runs, bool is_inline) {
  int64_t count = runs->tier == ES_SERIAL ? es_calls_of(runs)
                  : is_inline             ? es_inline_calls_of(runs)
                                          : es_calls_of(runs) - es_inline_calls_of(runs);
  bool is_partial = es_the_profile->has_missed_inline_runs && (is_inline || runs->tier == ES_SERIAL);
  if (count == 0 && is_inline) return "";
  return es_text(", %lld%s call%s", (long long)count, is_partial ? "+" : "", count == 1 ? "" : "s");
}

static const char *among_ranks(const es_site_record *runs) {
  const char *bytes = es_text("; bytes: %lld between ranks, %lld from rank 0, %lld to it", (long long)runs->between_places,
                              (long long)runs->to_device, (long long)runs->to_host);
  const char *waited = es_text("; waited %.3f s", runs->waited_for_ranks);
  const bool has_moved = runs->between_places || runs->to_device || runs->to_host;
  return es_text("%s%s", has_moved ? bytes : "", runs->waited_for_ranks ? waited : "");
}

static const char *how_it_ran(const es_row *row) {
  const es_site_record *runs = row->site;
  const char *tier = es_tier_name(runs), *calls = calls_of(runs, false);
  if (es_the_profile->ranks && (runs->places || runs->waited_for_ranks))
    return es_text("%s on %d rank%s%s%s", tier, (int)es_most(runs->places, 1), runs->places > 1 ? "s" : "", calls,
                   among_ranks(runs));
  if (runs->tier >= ES_ON_DEVICE && runs->places > 1)
    tier = es_text("%s on %d places, %lld bytes between them", tier, runs->places,
                   (long long)runs->between_places);
  if (runs->tier >= ES_ON_DEVICE)
    return es_text("%s%s, %lld bytes in, %lld out", tier, calls, (long long)runs->to_device,
                   (long long)runs->to_host);
  if (runs->tier == ES_SERIAL) return es_text("serial%s", calls);
  if (runs->threads == 1) return es_text("%s, 1 thread%s", tier, calls);
  if (row->seconds_alone <= 0.2 * row->seconds)
    return es_text("%s, %d threads%s", tier, runs->threads, calls);
  return es_text("%s, %d threads but alone for %.0f%%%s", tier, runs->threads,
                 100 * row->seconds_alone / row->seconds, calls);
}

static const char *in_words(const es_row *row) {
  switch (row->kind) {
  case ES_SITE_ROW: return how_it_ran(row);
  case ES_INLINE_ROW: return es_text("inline%s", row->site ? calls_of(row->site, true) : "");
  case ES_LOOP_ROW: return es_text("serial loop in %s", row->procedure);
  case ES_STATEMENT_ROW: return es_text("serial statement in %s", row->procedure);
  case ES_LINES_ROW: return es_text("other lines in %s", row->procedure);
  case ES_CALL_ROW: return es_text(row->line ? "call of %s" : "in %s", row->callee);
  case ES_RANKS_ROW: return row->line ? "waiting for other ranks, or their data" : "waiting for other ranks";
  case ES_MPI_ROW: return "starting and ending MPI";
  case ES_IO_ROW: return es_text("input or output in %s", row->procedure);
  case ES_WAITING_ROW: return "waiting: for files, other processes or threads, or asleep";
  case ES_NO_CPU_ROW: return "waiting for a CPU";
  default: return "not sampled";
  }
}

/* A loop or a statement takes with it the time of what it calls. */
static double gain_of(const es_row *row) {
  const es_profile *profile = es_the_profile;
  if (row->kind == ES_SITE_ROW || row->kind > ES_IO_ROW) return 0;
  const double total = profile->total.wall - profile->total.in_queue; /* as on a quiet machine */
  double rest = total - row->seconds;
  for (int n = 0; row->kind <= ES_STATEMENT_ROW && n < profile->row_count; n++) {
    const es_row *other = profile->rows[n];
    if (other != row && other->kind != ES_SITE_ROW && !compare_remarks(other->remark, row->remark))
      rest -= other->seconds;
  }
  const double least_rest = 1e-3 * total; /* samples tell no finer */
  return total / (rest > least_rest ? rest : least_rest);
}

/* The compiler has no word on code that is no site, or that it did make parallel. */
static es_remark reason_of(const es_row *row) {
  es_remark why = {row->file, "", "", "", "", row->line, row->last_line};
  if (row->remark && *row->remark->code && row->kind != ES_INLINE_ROW) {
    why = *row->remark;
  } else if (row->kind == ES_INLINE_ROW) {
    why.code = "inline";
    why.message = "it was too small for a kernel, faster without one, or failed a run-time test";
    why.advice = "do more at a time, as by moving the loop around it into the statement";
  } else if (row->kind == ES_LINES_ROW && !row->remark) {
    why.code = "scalar", why.message = "it is in no DO loop or array statement";
    why.advice = "write what repeats as a DO loop that counts its trips";
  }
  return why;
}

static int hottest_first(const void *untyped_a, const void *untyped_b, void *unused) {
  (void)unused;
  const es_row *a = *(es_row *const *)untyped_a, *b = *(es_row *const *)untyped_b;
  return (a->seconds < b->seconds) - (a->seconds > b->seconds) ?: strcmp(a->file, b->file)
                                                               ?: a->line - b->line;
}

void es_finish_rows(void) {
  es_profile *profile = es_the_profile;
  const es_times total = profile->total;
  /* A library that is opened after the report leads to another. */
  for (int n = 0; n < profile->row_count; n++) {
    if (profile->rows[n]->kind != ES_SITE_ROW) profile->rows[n]->site = NULL;
    if (profile->rows[n]->kind > ES_IO_ROW) profile->rows[n]->seconds = 0;
  }
  const double off_cpu = total.wall - total.on_cpu - profile->seconds_in_mpi - add_rows_of_sites();
  const double in_queue = total.in_queue < off_cpu ? total.in_queue : off_cpu;
  add_rest(ES_MPI_ROW, profile->seconds_in_mpi);
  add_rest(ES_NO_CPU_ROW, in_queue);
  add_rest(ES_WAITING_ROW, off_cpu - in_queue);
  add_rest(ES_UNSAMPLED_ROW, total.on_cpu - profile->sampled);
  for (int n = 0; n < profile->row_count; n++) {
    es_row *row = profile->rows[n];
    row->what = es_text("%s%s", in_words(row), row->is_on_threads ? ", inside the threads tier" : "");
    row->gain = gain_of(row), row->reason = reason_of(row);
  }
  qsort_r(profile->rows, profile->row_count, sizeof *profile->rows, hottest_first, NULL);
}
