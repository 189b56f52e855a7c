/* Knows which copies of each byte are current, and moves those that are not.

   The host and any number of places may hold a byte's latest value. A store leaves only one. */
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* As a real it is about -1e34 or -1e269, and as an integer far out of any bounds. */
enum { POISON = 0xf7 };

es_ranges es_on_places, es_not_on_host;
const es_other_ranks *es_ranks;

int64_t *es_bytes_fetched(int site) { return &es_records[site]->bytes_fetched; }

/* A place that has the first byte of a run, which is cut short to what that one has. */
static es_place *holder_of(es_range *run) {
  for (es_place *place = es_places;; place++) {
    const es_range held = es_first_in(&place->current, *run);
    if (es_is_empty(held) || held.first != run->first) continue;
    run->end = es_least(held.end, es_region_at(place, run->first)->host.end);
    return place;
  }
}

/* ---- To a place ---- */

static void pass_on(int site, es_place *place, es_range run) {
  es_place *source = holder_of(&run);
  const es_region *to = es_region_at(place, run.first), *from = es_region_at(source, run.first);
  run.end = es_least(run.end, to->host.end);
  ES_ASK(place, copy, es_memory_in(to, run.first), &source->device, es_memory_in(from, run.first),
         es_size_of(run));
  es_ranges_set(&place->current, es_untagged(run));
  es_records[site]->between_places += es_size_of(run);
}

void es_upload(int site, es_place *place, es_range range) {
  if (es_is_empty(es_first_out(&place->current, range))) return;
  ES_EACH_RUN(missing, es_first_out, &place->current, range)
    ES_EACH_RUN(run, es_first_out, &es_not_on_host, missing) {
      es_queue_copy(place, run);
      es_note_bytes(site, es_size_of(run), 0);
      es_ranges_set(&place->current, es_untagged(run));
    }
  es_copy_queued(true);
  for (es_range run; !es_is_empty(run = es_first_out(&place->current, range));) pass_on(site, place, run);
  es_ranges_set(&es_on_places, es_untagged(range));
}

static bool poisons(void) {
  static int answer = -1;
  if (answer < 0) {
    const char *setting = getenv("ESHARP_POISON");
    answer = setting && *setting && strcmp(setting, "0") != 0;
  }
  return answer;
}

void es_poison(es_range stale) {
  if (poisons()) memset((void *)stale.first, POISON, es_size_of(stale));
}

void es_mark_stored(int site, es_place *place, es_range range, bool may_poison) {
  if (may_poison && poisons()) ES_EACH_RUN(run, es_first_out, &es_not_on_host, range) es_poison(run);
  ES_EACH_PLACE(other) if (other != place) es_ranges_clear(&other->current, range);
  es_ranges_set(&place->current, es_untagged(range));
  es_ranges_set(&es_on_places, es_untagged(range));
  es_ranges_set(&es_not_on_host, (es_range){range.first, range.end, site});
}

/* ---- To the host ---- */

static void queue_fetch(es_range range) {
  ES_EACH_RUN(run, es_first_in, &es_not_on_host, range) {
    es_place *place = holder_of(&run);
    es_queue_copy(place, run);
    es_note_bytes(run.tag, 0, es_size_of(run));
    *es_bytes_fetched(run.tag) += es_size_of(run);
  }
}

void es_acquire_here(es_range range, es_intent intent) {
  if (intent != ES_TO_REPLACE) queue_fetch(range);
  es_copy_queued(false);
  es_ranges_clear(&es_not_on_host, range);
  if (intent == ES_TO_READ) return;
  es_ranges_clear(&es_on_places, range);
  ES_EACH_PLACE(place) es_ranges_clear(&place->current, range);
}

void es_acquire_each_here(const es_ranges *runs, es_intent intent) {
  if (!runs->count) return;
  for (int64_t at = 0; at < runs->count && intent != ES_TO_REPLACE; at++) queue_fetch(runs->items[at]);
  es_copy_queued(false);
  es_ranges_subtract(&es_not_on_host, runs);
  if (intent == ES_TO_READ) return;
  es_ranges_subtract(&es_on_places, runs);
  ES_EACH_PLACE(place) es_ranges_subtract(&place->current, runs);
}

void es_acquire_shared_here(es_intent intent) {
  ES_EACH_PLACE(place)
    for (const es_region *each = place->regions; each < place->regions + place->region_count; each++)
      if (each->is_shared) es_acquire_here(each->host, intent);
}

void es_acquire(es_range range, es_intent intent) {
  if (es_ranks && !es_is_empty(range)) es_ranks->acquire(&(es_ranges){&range, 1, 1}, intent);
  es_acquire_here(range, intent);
}

void es_acquire_each(const es_ranges *runs, es_intent intent) {
  if (es_ranks) es_ranks->acquire(runs, intent);
  es_acquire_each_here(runs, intent);
}

void es_acquire_shared(es_intent intent) {
  if (es_ranks) es_ranks->acquire_shared(intent);
  es_acquire_shared_here(intent);
}

/* The bytes that the place has there come back, and those of other places stay where they are. */
void es_vacate(es_place *place, es_range range) {
  static es_ranges held;
  held.count = 0;
  ES_EACH_RUN(run, es_first_in, &place->current, range) es_ranges_set(&held, run);
  es_acquire_each_here(&held, ES_TO_READ);
  es_ranges_clear(&place->current, range);
  es_ranges_clear(&es_on_places, range);
  ES_EACH_PLACE(other) ES_EACH_RUN(run, es_first_in, &other->current, range) es_ranges_set(&es_on_places, run);
}
