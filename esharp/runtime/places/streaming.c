/* Runs work that is too large for the places, by passing its chunks through a ring of slots.

   A slot has room for one chunk, staging memory and a queue of its own. While one slot's kernel runs,
   the next one's bytes are on their way, and the host empties and fills a third. */
#include "launch.h"

/* Staging memory takes 0.4 ms for each MB to set up, and a larger chunk would go no faster. */
enum { USUAL_SLOT_BYTES = 32 << 20, MOST_SLOT_BYTES = 1 << 30 };

static bool fill_slot(es_slot *slot, int64_t bytes) {
  es_place *place = slot->place;
  es_staging *staging = &place->staging[slot->queue];
  if (place->staging_bytes[slot->queue] < bytes) {
    if (staging->bytes) ES_ASK(place, free_staging, *staging);
    *staging = ES_ASK(place, allocate_staging, bytes);
    place->staging_bytes[slot->queue] = staging->bytes ? bytes : 0;
  }
  slot->staging = staging->bytes;
  return slot->staging && (slot->block = es_take_block(place, bytes)).buffer;
}

/* False if the first chunk does not start. */
static bool pass_through(es_stream *stream, const es_slot *slots, int count, int64_t chunks) {
  /* The main queue may still be bringing what stays, or be using the slots' memory. */
  for (int each = 0; each < es_least(stream->places, count); each++) es_places[each].is_busy = true;
  es_wait_for_places();
  for (int64_t chunk = 0; chunk < chunks + count; chunk++) {
    const es_slot *slot = &slots[chunk % count];
    if (chunk >= count) {
      ES_ASK(slot->place, wait, slot->queue);
      stream->finish(stream->work, slot, chunk - count);
    }
    if (chunk >= chunks || stream->start(stream->work, slot, chunk) == ES_DONE) continue;
    ES_ASK(slot->place, wait, slot->queue);
    es_clear_out(slot->place);
    if (stream->start(stream->work, slot, chunk) == ES_DONE) continue;
    if (chunk) es_fail_midway(stream->work->site);
    ES_ASK(slot->place, wait, slot->queue);
    return false;
  }
  es_note_places(stream->work->site, es_least(stream->places, count));
  return true;
}

static bool run_in_slots(es_stream *stream, int on_each, int64_t bytes, int64_t chunks) {
  es_slot slots[ES_MOST_PLACES * ES_MOST_SLOTS];
  const int wanted = es_least(on_each * stream->places, chunks);
  int count = 0;
  for (; count < wanted; count++) {
    slots[count] = (es_slot){&es_places[count % stream->places], 1 + count / stream->places};
    if (!fill_slot(&slots[count], bytes)) break;
  }
  const bool has_run = count == wanted && pass_through(stream, slots, count, chunks);
  while (count--) es_return_block(slots[count].place, slots[count].block);
  return has_run;
}

/* Two slots are enough for copies to overlap kernels, and leave larger chunks than three. If the
   driver or other programs have some of the memory, we try again with half as much. */
bool es_run_stream(es_stream *stream) {
  int64_t wanted = es_least(stream->ample_bytes, MOST_SLOT_BYTES), room = INT64_MAX;
  wanted = es_most(es_most(wanted, stream->least_bytes), USUAL_SLOT_BYTES);
  for (const es_place *place = es_places; place < es_places + stream->places; place++) {
    room = es_least(room, place->device.capacity - stream->other_bytes);
    wanted = es_least(wanted, place->device.largest_buffer);
  }
  while (room >= stream->least_bytes && wanted >= stream->least_bytes) {
    int on_each = es_least(stream->most_slots, room / ES_MOST_SLOTS >= wanted ? ES_MOST_SLOTS : 2);
    int64_t bytes = es_least(wanted, room / on_each), chunks = stream->plan(stream->work, bytes);
    if (!chunks && on_each > 1) on_each = 1, chunks = stream->plan(stream->work, bytes = es_least(wanted, room));
    if (!chunks) return false;
    if (run_in_slots(stream, on_each, bytes, chunks)) return true;
    room = on_each * bytes / 2;
  }
  return false;
}
