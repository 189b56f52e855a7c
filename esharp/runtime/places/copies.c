/* Moves runs of bytes between the host and the places. Evenly spaced ones, such as a row of a
   matrix, go in one copy. */
#include "device.h"

/* Rows of one matrix come interleaved, and this many can be told apart. */
enum { MOST_PATTERNS = 4, FEWEST_IN_PATTERN = 4 };

typedef struct {
  es_place *place;
  const es_region *region;
  uintptr_t host;
  int64_t bytes; /* 0 once it is copied */
} run_copy;

static run_copy *queue;
static int64_t queued, room;

void es_fetch(es_place *place, void *to, es_memory from, int64_t bytes) {
  ES_ASK(place, fetch, ES_MAIN_QUEUE, to, from, bytes);
  place->is_busy = false;
}

void es_queue_copy(es_place *place, es_range run) {
  while (!es_is_empty(run)) {
    const es_region *region = es_region_at(place, run.first);
    int64_t bytes = es_least(run.end, region->host.end) - run.first;
    ES_MAKE_ROOM(queue, queued, room);
    queue[queued++] = (run_copy){place, region, run.first, bytes};
    run.first += bytes;
  }
}

/* How many runs from `first` on, taking one in every `step`, are alike and evenly spaced. */
static int64_t pattern_length(int64_t first, int step) {
  if (first + step >= queued) return 1;
  const run_copy *head = &queue[first];
  const uintptr_t pitch = head[step].host - head->host;
  int64_t count = 1;
  for (; first + count * step < queued && pitch <= INT32_MAX; count++) {
    const run_copy *next = &head[count * step];
    if (next->bytes != head->bytes || next->host != head->host + count * pitch) break;
    if (next->region != head->region) break;
  }
  return count;
}

void es_copy_queued(bool is_sending) {
  for (int64_t first = 0; first < queued; first++) {
    const run_copy head = queue[first];
    if (!head.bytes) continue;
    const es_memory there = es_memory_in(head.region, head.host);
    int step = 1;
    int64_t count = pattern_length(first, step);
    while (count < FEWEST_IN_PATTERN && step < MOST_PATTERNS) count = pattern_length(first, ++step);
    if (count >= FEWEST_IN_PATTERN) {
      ES_ASK(head.place, copy_rows, is_sending, (void *)head.host, there, head.bytes,
             queue[first + step].host - head.host, count);
      for (int64_t each = 0; each < count; each++) queue[first + each * step].bytes = 0;
    } else if (is_sending) {
      ES_ASK(head.place, send, ES_MAIN_QUEUE, there, (void *)head.host, head.bytes);
    } else {
      es_fetch(head.place, (void *)head.host, there, head.bytes);
    }
  }
  queued = 0;
}
