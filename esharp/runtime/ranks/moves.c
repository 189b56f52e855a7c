/* Moves a set of bytes from one rank to another. Long runs go from where they lie, and the rest in one packet. */
#include <stdlib.h>
#include <string.h>

#include "ranks.h"

enum { LONG_RUN_BYTES = 16 << 10 };

typedef struct {
  es_buffer packet;
  es_ranges runs; /* to take out of it */
} parcel;

static parcel *parcels;
static int64_t count, made, room;

static parcel *new_parcel(void) {
  ES_MAKE_ROOM(parcels, count, room);
  if (count == made) parcels[made++] = (parcel){0};
  parcels[count].runs.count = 0;
  return &parcels[count++];
}

void es_move(bool is_sending, int rank, const es_ranges *runs) {
  static bool *is_neighbour;
  if (!runs->count) return;
  if (!is_neighbour) is_neighbour = es_zeroed(es_rank_count, sizeof *is_neighbour);
  es_figures.neighbours += is_sending && !is_neighbour[rank];
  is_neighbour[rank] |= is_sending;
  es_take_from_own_devices(runs, is_sending ? ES_TO_READ : ES_TO_REPLACE);
  parcel *own = new_parcel();
  int64_t packed = 0;
  for (const es_range *run = runs->items; run < runs->items + runs->count; run++) {
    if (es_size_of(*run) >= LONG_RUN_BYTES || runs->count == 1) {
      es_post(is_sending, rank, ES_DATA_TAG, es_here(run->first), es_size_of(*run));
      continue;
    }
    char *packet = es_room_for(&own->packet, packed + es_size_of(*run));
    if (is_sending) memcpy(packet + packed, es_here(run->first), es_size_of(*run));
    else es_ranges_set(&own->runs, *run);
    packed += es_size_of(*run);
  }
  es_post(is_sending, rank, ES_DATA_TAG, own->packet.bytes, packed);
}

void es_finish_moves(void) {
  enum { MOST_KEPT_BYTES = 1 << 20 };
  es_finish_posts();
  for (parcel *each = parcels; each < parcels + count; each++) {
    const char *next = each->packet.bytes;
    for (const es_range *run = each->runs.items; run < each->runs.items + each->runs.count; next += es_size_of(*run++))
      memcpy(es_here(run->first), next, es_size_of(*run));
    if (each->packet.room > MOST_KEPT_BYTES) free(each->packet.bytes), each->packet = (es_buffer){0};
  }
  count = 0;
}
