/* Numbers the sites of an executable or a library in one sequence, and keeps a record for each. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"
#include "runtime.h"

bool es_always_parallel;
es_site_record **_Atomic es_records;
_Atomic int es_site_count;

void *es_zeroed(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (memory) return memory;
  fputs("esharp: out of memory\n", stderr);
  _Exit(1);
}

/* The old table is not freed, since other threads may be running sites as a library loads. */
static void make_room(int sites) {
  static int room;
  if (sites <= room) return;
  room = es_most(sites, 2 * room);
  es_site_record **table = es_zeroed(room, sizeof *table);
  if (es_site_count) memcpy(table, es_records, es_site_count * sizeof *table);
  es_records = table;
}

/* Constructors call this, so the loader keeps the calls apart. */
void es_register(es_unit *unit) {
  es_start();
  make_room(es_site_count + unit->site_count);
  es_site_record *records = es_zeroed(unit->site_count, sizeof *records);
  unit->first_site = es_site_count;
  for (int site = 0; site < unit->site_count; site++) {
    records[site].source = &unit->sites[site];
    records[site].unit = unit;
    es_records[unit->first_site + site] = &records[site];
  }
  es_site_count += unit->site_count;
  if (esharp_profiling) es_add_to_profile(records, unit->site_count);
  es_always_parallel |= unit->always_parallel;
  es_grow_stacks(unit->extra_stack);
}

void es_note_stale_module(const char *name) {
  const char *verbose = getenv("ESHARP_VERBOSE");
  if (!verbose || !*verbose || !strcmp(verbose, "0")) return;
  fprintf(stderr,
          "esharp: module %s is not the one that a file was compiled with, so the statements that "
          "call it run serially. Recompile the files that use it\n",
          name);
}
