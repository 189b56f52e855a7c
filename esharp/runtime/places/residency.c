/* Knows which copy of each byte is current, and moves those that are not. */
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* As a real it is about -1e34 or -1e269, and as an integer far out of any bounds. */
enum { POISON = 0xf7 };

es_ranges es_on_gpu, es_only_gpu;

int64_t *es_bytes_fetched(int site) { return &es_records[site]->bytes_fetched; }

void es_upload(int site, es_range range) {
  ES_EACH_RUN(run, es_first_out, &es_on_gpu, range) {
    es_queue_copy(run);
    es_note_bytes(site, es_size_of(run), 0);
  }
  es_copy_queued(true);
  es_ranges_set(&es_on_gpu, (es_range){range.first, range.end});
}

static bool poisons(void) {
  static int answer = -1;
  if (answer < 0) {
    const char *setting = getenv("ESHARP_POISON");
    answer = setting && *setting && strcmp(setting, "0") != 0;
  }
  return answer;
}

void es_mark_stored(int site, es_range range, bool may_poison) {
  if (may_poison && poisons())
    ES_EACH_RUN(run, es_first_out, &es_only_gpu, range)
      memset((void *)run.first, POISON, es_size_of(run));
  es_ranges_set(&es_on_gpu, (es_range){range.first, range.end});
  es_ranges_set(&es_only_gpu, (es_range){range.first, range.end, site});
}

static void queue_fetch(es_range range) {
  ES_EACH_RUN(run, es_first_in, &es_only_gpu, range) {
    es_queue_copy(run);
    es_note_bytes(run.tag, 0, es_size_of(run));
    *es_bytes_fetched(run.tag) += es_size_of(run);
  }
}

void es_acquire(es_range range, es_intent intent) {
  if (intent != ES_TO_REPLACE) queue_fetch(range);
  es_copy_queued(false);
  es_ranges_clear(&es_only_gpu, range);
  if (intent != ES_TO_READ) es_ranges_clear(&es_on_gpu, range);
}

void es_acquire_each(const es_ranges *runs, es_intent intent) {
  if (!runs->count) return;
  for (int64_t at = 0; at < runs->count && intent != ES_TO_REPLACE; at++) queue_fetch(runs->items[at]);
  es_copy_queued(false);
  es_ranges_subtract(&es_only_gpu, runs);
  if (intent != ES_TO_READ) es_ranges_subtract(&es_on_gpu, runs);
}

void es_acquire_shared(es_intent intent) {
  for (int64_t at = 0; at < es_region_count; at++)
    if (es_regions[at].is_shared) es_acquire(es_regions[at].host, intent);
}
