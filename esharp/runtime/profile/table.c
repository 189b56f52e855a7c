/* Prints the profile as a table, for ESHARP_PROFILE=1. */
#include <string.h>

#include "profile.h"

enum { MOST_ROWS = 40, MOST_EXPLAINED = 15, INDENT = 28 };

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
}
