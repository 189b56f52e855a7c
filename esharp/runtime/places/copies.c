/* Moves runs of bytes between their two homes. Evenly spaced ones, such as a row of a matrix, go in
   one copy. */
#include "device.h"

/* Rows of one matrix come interleaved, and this many can be told apart. */
enum { MOST_PATTERNS = 4, FEWEST_IN_PATTERN = 4 };

typedef struct {
  uintptr_t host;
  uint64_t shift;
  int64_t bytes; /* 0 once it is copied */
} run_copy;

static run_copy *queue;
static int64_t queued, room;

void es_queue_copy(es_range run) {
  while (!es_is_empty(run)) {
    const es_region *region = es_region_at(run.first);
    int64_t bytes = es_least(run.end, region->host.end) - run.first;
    ES_MAKE_ROOM(queue, queued, room);
    queue[queued++] = (run_copy){run.first, region->shift, bytes};
    run.first += bytes;
  }
}

/* How many runs from `first` on, taking one in every `step`, are alike and evenly spaced. */
static int64_t pattern_length(int64_t first, int step) {
  if (first + step >= queued) return 1;
  const run_copy *head = &queue[first];
  const uintptr_t pitch = head[step].host - head->host;
  const uintptr_t end = es_region_at(head->host)->host.end;
  int64_t count = 1;
  for (; first + count * step < queued && pitch <= INT32_MAX; count++) {
    const run_copy *next = &head[count * step];
    if (next->bytes != head->bytes || next->host != head->host + count * pitch) break;
    if (next->host >= end) break;
  }
  return count;
}

void es_copy_queued(bool to_device) {
  for (int64_t first = 0; first < queued; first++) {
    const run_copy head = queue[first];
    if (!head.bytes) continue;
    int step = 1;
    int64_t count = pattern_length(first, step);
    while (count < FEWEST_IN_PATTERN && step < MOST_PATTERNS) count = pattern_length(first, ++step);
    if (count >= FEWEST_IN_PATTERN) {
      es_copy_rows(to_device, (void *)head.host, head.host + head.shift, head.bytes,
                   queue[first + step].host - head.host, count);
      for (int64_t each = 0; each < count; each++) queue[first + each * step].bytes = 0;
    } else if (to_device) {
      es_copy_to_device(head.host + head.shift, (void *)head.host, head.bytes);
    } else {
      es_copy_to_host((void *)head.host, head.host + head.shift, head.bytes);
    }
  }
  queued = 0;
}
