/* Prints the profile as a table, for ESHARP_PROFILE=1. */
#include <string.h>

#include "profile.h"

enum { MOST_ROWS = 40, MOST_EXPLAINED = 15, MOST_RANKS = 16, INDENT = 28 };

/* Names and messages hold the user's text, which must not command the terminal. */
static void print_line(FILE *file, const char *text) {
  for (; *text; text++) fputc((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text, file);
  fputc('\n', file);
}

static const char *place_of(const es_row *row) {
  if (!row->line) return "";
  const char *end = row->last_line > row->line ? es_text("-%d", row->last_line) : "";
  return es_text("%s:%d%s  ", row->file, row->line, end);
}

static void print_reason(FILE *file, const es_row *row) {
  const es_remark *why = &row->reason;
  if (!*why->code) return;
  bool is_inside = strcmp(why->file, row->file) == 0 && why->line == row->line;
  const char *where = is_inside ? "" : es_text("under %s:%d, ", why->file, why->line);
  print_line(file, es_text("%*s%s%s: %s", INDENT, "", where, why->code, why->message));
  if (*why->advice) print_line(file, es_text("%*sto change: %s", INDENT, "", why->advice));
}

/* The most that any of them has, of each figure. */
static void print_figures(FILE *file, const char *title, const es_rank_figures *ranks, int count, const char *end) {
  es_rank_figures most = *ranks;
  for (const es_rank_figures *each = ranks + 1; each < ranks + count; each++) {
    if (each->seconds_waiting > most.seconds_waiting) most.seconds_waiting = each->seconds_waiting;
    most.messages_sent = es_most(most.messages_sent, each->messages_sent);
    most.bytes_sent = es_most(most.bytes_sent, each->bytes_sent);
    most.bytes_received = es_most(most.bytes_received, each->bytes_received);
    most.peak_bytes = es_most(most.peak_bytes, each->peak_bytes);
  }
  fprintf(file, "%9s %10.3f %14lld %14lld %14lld %14lld%s\n", title, most.seconds_waiting, (long long)most.messages_sent,
          (long long)most.bytes_sent, (long long)most.bytes_received, (long long)most.peak_bytes, end);
}

static void print_ranks(FILE *file, const es_rank_figures *ranks, int count) {
  fputs("     rank  waiting s  messages sent     bytes sent bytes received    peak memory\n", file);
  for (int rank = 0; rank < es_least(count, MOST_RANKS); rank++) print_figures(file, es_text("%d", rank), &ranks[rank], 1, "");
  if (count > MOST_RANKS) print_figures(file, "others", ranks + MOST_RANKS, count - MOST_RANKS, "  at most");
}

void es_print_table(FILE *file, int rank) {
  const es_profile *profile = es_the_profile;
  const double total = profile->total.wall;
  fprintf(file, "esharp profile%s: %.3f s, %lld samples\n  seconds   share   gain  where\n",
          rank < 0 ? "" : es_text(" of rank %d", rank), total, (long long)profile->samples_taken);
  double rest = 0;
  for (int n = 0; n < profile->row_count; n++) {
    const es_row *row = profile->rows[n];
    if (n >= MOST_ROWS) {
      rest += row->seconds;
      continue;
    }
    const char *gain = row->gain ? es_text("%.*fx", row->gain < 100 ? 2 : 0, row->gain) : "";
    print_line(file, es_text("%9.3f %6.1f%% %6s  %s%s", row->seconds, 100 * row->seconds / total,
                             gain, place_of(row), row->what));
    if (n < MOST_EXPLAINED) print_reason(file, row);
  }
  if (profile->row_count > MOST_ROWS)
    fprintf(file, "%9.3f %6.1f%% %6s  %d more\n", rest, 100 * rest / total, "",
            profile->row_count - MOST_ROWS);
  if (profile->ranks) print_ranks(file, profile->ranks, profile->rank_count);
}
