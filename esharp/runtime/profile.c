/* ESHARP_PROFILE: counts and times each site, and reports at the end.

   One profile covers the executable and all libraries, even those that were unloaded. The last of
   them to end writes it. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "process.h"
#include "runtime.h"

/* Weak, because the Fortran module defines it too. */
__attribute__((weak)) bool esharp_profiling;

static const char *const tier_names[] = {
    [ES_SERIAL] = "serial", [ES_SIMD] = "simd", [ES_THREADS] = "threads",
    [ES_ON_DEVICE] = ES_KIND_NAMES};

/* All of this is on the heap, so it outlives the library that added it. */
typedef struct entry {
  const es_site_record *record;
  es_site source;
  struct entry *next;
  const struct entry *leader; /* statements that run as one all show the record of the first, */
  int followers;              /* and an equal share of its time */
} entry;

static struct {
  _Atomic int users; /* the copies of the runtime that have not ended */
  char *json_path;
  entry *first, *last;
} *profile;

static void list_after_loop(entry *statement, entry *loop) {
  entry *before = loop;
  while (before->next && before->next->leader == loop) before = before->next;
  statement->leader = loop;
  statement->next = before->next;
  before->next = statement;
  if (profile->last == before) profile->last = statement;
}

void es_add_to_profile(const es_site_record *records, int count) {
  entry *entries = es_zeroed(count, sizeof *entries), *leader = entries;
  for (int site = 0; site < count; site++) {
    entry *new = &entries[site];
    *new = (entry){.record = &records[site], .source = *records[site].source};
    new->source.file = strcpy(es_zeroed(strlen(new->source.file), 1), new->source.file);
    if (new->source.is_fused) leader->followers++;
    else leader = new;
    new->leader = leader;
    if (new->source.is_in_loop) {
      list_after_loop(new, &entries[new->source.loop]);
      continue;
    }
    *(profile->first ? &profile->last->next : &profile->first) = new;
    profile->last = new;
  }
}

/* ---- Recording ---- */

double es_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void raise_to(_Atomic int *most, int value) {
  int seen = *most;
  while (seen < value && !atomic_compare_exchange_weak(most, &seen, value)) {}
}

void es_record_run(int site, es_tier tier, int threads) {
  raise_to(&es_records[site]->tier, tier);
  raise_to(&es_records[site]->threads, threads);
}

void es_note_bytes(int site, int64_t to_device, int64_t to_host) {
  if (!esharp_profiling) return;
  es_records[site]->to_device += to_device;
  es_records[site]->to_host += to_host;
}

void esharp_enter(double *started) { *started = es_seconds(); }

void esharp_leave(int site, double started) {
  if (!esharp_profiling) return;
  es_records[site]->nanoseconds += (int64_t)(1e9 * (es_seconds() - started) + 0.5);
  es_records[site]->calls++;
  es_record_run(site, ES_SERIAL, 1);
}

/* ---- Reporting ---- */

/* If a loop ran as it was written, its statements have entries of their own. */
static bool has_run(const entry *site) {
  const es_site_record *runs = site->leader->record;
  return runs->threads > 0 && !(site->source.is_in_loop && runs->tier == ES_SERIAL);
}

static double seconds_of(const entry *site) {
  if (site->source.is_in_loop) return 0; /* the loop shows it all */
  return 1e-9 * (site->leader->record->nanoseconds / (site->leader->followers + 1));
}

static void print_table(void) {
  bool used_gpu = false;
  for (const entry *site = profile->first; site; site = site->next)
    used_gpu |= site->record->tier >= ES_ON_DEVICE;
  fprintf(stderr, "esharp profile\n%12s %12s  %-7s %7s  %ssite\n", "seconds", "calls", "ran on",
          "threads", used_gpu ? "  bytes to GPU   bytes to host  " : "");
  for (const entry *site = profile->first; site; site = site->next) {
    const es_site_record *runs = site->leader->record, *own = site->record;
    if (!has_run(site)) continue;
    fprintf(stderr, "%12.6f %12lld  %-7s %7d  ", seconds_of(site), (long long)runs->calls,
            tier_names[runs->tier], runs->threads);
    if (used_gpu)
      fprintf(stderr, "%14lld  %14lld  ", (long long)own->to_device, (long long)own->to_host);
    fprintf(stderr, "%s:%d\n", site->source.file, site->source.line);
  }
  profile->first = NULL; /* a library that is opened later gets a table of its own */
}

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
static void write_json_string(FILE *file, const char *string) {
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

static void write_sites(FILE *file) {
  const char *separator = "";
  fputs("{\"sites\": [", file);
  for (const entry *site = profile->first; site; site = site->next) {
    const es_site_record *runs = site->leader->record, *own = site->record;
    if (!has_run(site)) continue;
    fprintf(file, "%s\n  {\"file\": ", separator);
    write_json_string(file, site->source.file);
    fprintf(file,
            ", \"line\": %d, \"ran_on\": \"%s\", \"calls\": %lld, \"seconds\": %.9f, "
            "\"threads\": %d, \"bytes_to_device\": %lld, \"bytes_to_host\": %lld, "
            "\"places\": %d, \"bytes_between_places\": %lld}",
            site->source.line, tier_names[runs->tier], (long long)runs->calls, seconds_of(site),
            runs->threads, (long long)own->to_device, (long long)own->to_host,
            (int)es_most(runs->places, 1), (long long)own->between_places);
    separator = ",";
  }
  fputs("\n]}\n", file);
}

static void write_json(void) {
  FILE *file = fopen(profile->json_path, "w");
  if (file) {
    write_sites(file);
    bool failed = ferror(file);
    if (fclose(file) == 0 && !failed) return;
  }
  fprintf(stderr, "esharp: ESHARP_PROFILE: cannot write %s: %s\n", profile->json_path,
          strerror(errno));
}

static void leave_profile(void) {
  if (--profile->users == 0) (profile->json_path ? write_json : print_table)();
}

/* The program may change its directory before it ends. */
static char *absolute_path(const char *path) {
  char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0), *joined;
  if (!folder || asprintf(&joined, "%s/%s", folder, path) < 0) joined = strdup(path);
  free(folder);
  return joined;
}

void es_start_profile(void) {
  const char *setting = getenv("ESHARP_PROFILE");
  if (!setting || !*setting || strcmp(setting, "0") == 0) return;
  profile = es_process_wide(ES_PROFILE_PART);
  if (!profile->json_path && strcmp(setting, "1") != 0) profile->json_path = absolute_path(setting);
  profile->users++;
  esharp_profiling = true;
  atexit(leave_profile); /* in a library, the C library calls it when that is unloaded */
}
