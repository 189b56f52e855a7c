/* Bytes that only a doubtful pointer leads to may belong to anything. So they do not stay on a
   place, and only those that the kernel changes come back. So it is with what MPI is using. */
#include <string.h>

#include "launch.h"

static void find_borrowed(int site, es_portion *portion, es_range piece, bool is_written) {
  if (piece.tag & ES_DOUBTFUL) {
    ES_EACH_RUN(run, es_first_in, &es_on_places, piece) es_upload(site, portion->place, run);
    ES_EACH_RUN(run, es_first_out, &es_on_places, piece)
      es_ranges_set(&portion->borrowed, (es_range){run.first, run.end, is_written});
  }
  ES_EACH_RUN(run, es_first_in, &es_in_messages, piece)
    es_ranges_set(&portion->borrowed, (es_range){run.first, run.end, is_written});
}

void es_send_borrowed(int site, es_portion *portion) {
  portion->borrowed.count = 0;
  for (int is_written = 0; is_written <= 1; is_written++)
    EACH_PIECE(piece, portion->footprint)
      if (!(piece->tag & ES_WRITES) == !is_written) find_borrowed(site, portion, *piece, is_written);
  if (!portion->borrowed.count) return;
  char *next = portion->sent = es_host_buffer(site, es_bytes_in(&portion->borrowed, ES_EVERYTHING));
  ES_EACH_RUN(run, es_first_in, &portion->borrowed, ES_EVERYTHING) {
    const es_region *region = es_region_at(portion->place, run.first);
    run.end = es_least(run.end, region->host.end);
    memmove(next, (void *)run.first, es_size_of(run));
    ES_ASK(portion->place, send, ES_MAIN_QUEUE, es_memory_in(region, run.first), next, es_size_of(run));
    es_note_bytes(site, es_size_of(run), 0);
    next += es_size_of(run);
  }
}

void es_take_back_borrowed(int site, const es_portion *portion) {
  const char *sent = portion->sent;
  ES_EACH_RUN(run, es_first_in, &portion->borrowed, ES_EVERYTHING) {
    const es_region *region = es_region_at(portion->place, run.first);
    run.end = es_least(run.end, region->host.end);
    if (run.tag) {
      char *now = es_host_buffer(site, es_size_of(run)), *host = (char *)run.first;
      es_fetch(portion->place, now, es_memory_in(region, run.first), es_size_of(run));
      es_note_bytes(site, 0, es_size_of(run));
      for (int64_t at = 0; at < es_size_of(run); at++)
        if (now[at] != sent[at]) host[at] = now[at];
      __real_free(now);
    }
    sent += es_size_of(run);
  }
}
