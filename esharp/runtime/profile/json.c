/* Prints the profile as JSON. docs/profiling.md lists the fields. */
#include "profile.h"

/* The length of the UTF-8 character that `text` starts with, or 0 if it is not one. */
static int utf8_length(const unsigned char *text) {
  static const int32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  if (*text < 0x80) return 1;
  if (*text < 0xc0 || *text >= 0xf8) return 0;
  int length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
  int32_t code = *text & 0x7f >> length;
  for (int i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* A byte that is not UTF-8 becomes a lone surrogate, as in Python's file names. */
static void print_string(FILE *file, const char *string) {
  fputc('"', file);
  for (const unsigned char *text = (const unsigned char *)string; *text;) {
    int length = utf8_length(text);
    if (length == 0) fprintf(file, "\\udc%02x", *text);
    else if (*text < ' ') fprintf(file, "\\u%04x", *text);
    else if (*text == '"' || *text == '\\') fprintf(file, "\\%c", *text);
    else fwrite(text, 1, length, file);
    text += length ? length : 1;
  }
  fputc('"', file);
}

static void print_text(FILE *file, const char *name, const char *text) {
  if (!*text) return;
  fprintf(file, ", \"%s\": ", name);
  print_string(file, text);
}

static void print_site(FILE *file, const es_entry *site) {
  const es_site_record *runs = site->leader->record, *own = site->record;
  fputs("{\"file\": ", file);
  print_string(file, site->source.file);
  fprintf(file,
          ", \"line\": %d, \"ran_on\": \"%s\", \"calls\": %lld, \"seconds\": %.9f, "
          "\"threads\": %d, \"bytes_to_device\": %lld, \"bytes_to_host\": %lld, "
          "\"places\": %d, \"bytes_between_places\": %lld, \"inline_calls\": %lld",
          site->source.line, es_tier_name(runs), (long long)es_calls_of(runs), site->seconds,
          (int)es_most(runs->threads, 1), (long long)own->to_device, (long long)own->to_host,
          (int)es_most(runs->places, 1), (long long)own->between_places,
          (long long)es_inline_calls_of(runs));
  if (es_the_profile->ranks) fprintf(file, ", \"seconds_waiting\": %.9f", own->waited_for_ranks);
  if (site->leader != site) fprintf(file, ", \"part_of\": %d", site->leader->source.line);
  fputc('}', file);
}

static void print_row(FILE *file, const es_row *row) {
  static const char *const kinds[] = {"site",  "inline", "loop",    "statement", "lines", "call",
                                      "ranks", "io",     "waiting", "no-cpu",    "mpi",   "unsampled"};
  fprintf(file, "{\"kind\": \"%s\", \"seconds\": %.9f", kinds[row->kind], row->seconds);
  print_text(file, "what", row->what);
  print_text(file, "file", row->file);
  if (row->line) fprintf(file, ", \"line\": %d, \"last_line\": %d", row->line, row->last_line);
  print_text(file, "procedure", row->procedure);
  print_text(file, "callee", row->callee);
  if (row->kind == ES_SITE_ROW) fprintf(file, ", \"seconds_alone\": %.9f", row->seconds_alone);
  if (row->gain) fprintf(file, ", \"gain\": %.3f", row->gain);
  const es_remark *why = &row->reason;
  if (*why->code) {
    fprintf(file, ", \"reason\": {\"line\": %d", why->line);
    print_text(file, "file", why->file);
    print_text(file, "code", why->code);
    print_text(file, "message", why->message);
    print_text(file, "advice", why->advice);
    fputc('}', file);
  }
  fputc('}', file);
}

static void print_ranks(FILE *file, const es_rank_figures *ranks, int count) {
  fputs(",\n\"ranks\": [", file);
  for (const es_rank_figures *each = ranks; each < ranks + count; each++)
    fprintf(file,
            "%s\n  {\"messages_sent\": %lld, \"bytes_sent\": %lld, \"messages_received\": %lld, "
            "\"bytes_received\": %lld, \"neighbours\": %lld, \"peak_bytes\": %lld, \"seconds_waiting\": %.9f}",
            each > ranks ? "," : "", (long long)each->messages_sent, (long long)each->bytes_sent,
            (long long)each->messages_received, (long long)each->bytes_received, (long long)each->neighbours,
            (long long)each->peak_bytes, each->seconds_waiting);
  fputs("\n]", file);
}

void es_print_json(FILE *file, int rank) {
  const es_profile *profile = es_the_profile;
  fprintf(file, "{\"seconds\": %.9f, \"samples\": %lld, \"counts_every_inline_call\": %s",
          profile->total.wall, (long long)profile->samples_taken,
          profile->has_missed_inline_runs ? "false" : "true");
  if (rank >= 0) fprintf(file, ", \"rank\": %d", rank);
  if (profile->ranks) print_ranks(file, profile->ranks, profile->rank_count);
  fputs(",\n\"lines\": [", file);
  for (int n = 0; n < profile->row_count; n++) {
    fputs(n ? ",\n  " : "\n  ", file);
    print_row(file, profile->rows[n]);
  }
  fputs("\n],\n\"sites\": [", file);
  const char *separator = "\n  ";
  for (const es_entry *site = profile->first; site; site = site->next) {
    if (!es_has_run(site)) continue;
    fputs(separator, file);
    print_site(file, site);
    separator = ",\n  ";
  }
  fputs("\n]}\n", file);
}
