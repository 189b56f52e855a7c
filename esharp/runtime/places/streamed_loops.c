/* Streams a loop whose data does not fit on the places.

   An operand of which a chunk needs only a little *moves*: each chunk's part goes from the host to a
   slot, and what the chunk stores comes back. The others, such as a table, stay on the places, as for
   any launch. Trips are independent, so no chunk reads an element that another stores. */
#include "launch.h"

/* Where there is room, a chunk is this many times the smallest, so that halos count for little. */
enum { LEAST_CHUNKS_TO_A_SLOT = 16 };

static bool *moves, *stays;           /* for each operand */
static es_footprint moving, staying; /* of one chunk, and of the whole loop */
static es_portion portions[ES_MOST_PLACES];
static es_chunk *chunks;
static int64_t chunk_count, chunk_room;

/* ---- A chunk in a slot: its spans, then its partials, and then its scratch memory ---- */

static es_ranges spans;

static int64_t aligned(int64_t offset) { return es_divide_up(offset, ES_KEPT_ALIGNMENT) * ES_KEPT_ALIGNMENT; }

/* With an address beyond all the spans, gives where they end. */
static int64_t offset_of(uintptr_t address) {
  int64_t offset = 0;
  for (const es_range *span = spans.items; span < spans.items + spans.count; span++) {
    offset += span->first % ES_KEPT_ALIGNMENT;
    if (address < span->end) return offset + (address - span->first);
    offset = aligned(offset + es_size_of(*span));
  }
  return offset;
}

typedef struct {
  int64_t partials, scratch, end;
} layout;

static layout lay_out(const es_work *work, es_chunk chunk) {
  es_find_footprint(&moving, work->launch, &chunk, 1, moves);
  es_find_spans(&spans, &moving);
  const int64_t partials = offset_of(UINTPTR_MAX), scratch = aligned(partials + es_partial_bytes(work, chunk));
  return (layout){partials, scratch, scratch + es_scratch_bytes(work, chunk)};
}

static const es_ranges *runs_that(int how) {
  static es_ranges runs;
  runs.count = 0;
  EACH_PIECE(piece, &moving) if (piece->tag & how) es_ranges_set(&runs, es_untagged(*piece));
  return &runs;
}

static es_outcome start(es_stream *stream, const es_slot *slot, int64_t number) {
  const es_work *work = stream->work;
  const es_launch *launch = work->launch;
  const es_portion *portion = &portions[slot->place - es_places];
  const layout at = lay_out(work, chunks[number]);
  const uint64_t buffer = slot->block.buffer;
  for (int64_t piece = 0; piece < moving.count; piece++) {
    const es_range hull = moving.hulls[piece];
    const int64_t skipped = hull.first - (uintptr_t)launch->operands[hull.tag].host;
    portion->operands[hull.tag] = (es_memory){buffer, offset_of(hull.first) - skipped};
  }
  const es_ranges *runs = runs_that(ES_READS);
  ES_EACH_RUN(run, es_first_in, runs, ES_EVERYTHING) {
    const int64_t offset = offset_of(run.first);
    es_copy_on_host(work->site, slot->staging + offset, 0, (char *)run.first, 0, es_size_of(run), 1);
    ES_ASK(slot->place, send, slot->queue, (es_memory){buffer, offset}, slot->staging + offset, es_size_of(run));
    es_note_bytes(work->site, es_size_of(run), 0);
  }
  const es_call call = {.partials = {work->partials ? buffer : 0, work->partials ? at.partials : 0},
                        .scratch = {launch->scratch_bytes ? buffer : 0, launch->scratch_bytes ? at.scratch : 0},
                        .operands = portion->operands};
  const es_outcome outcome = es_start_chunk(work, portion, slot->queue, chunks[number], call);
  for (int each = 0; each < launch->operand_count; each++)
    if (moves[each]) portion->operands[each] = (es_memory){0, (intptr_t)launch->operands[each].host};
  if (outcome != ES_DONE) return outcome;
  runs = runs_that(ES_WRITES);
  ES_EACH_RUN(run, es_first_in, runs, ES_EVERYTHING) {
    const int64_t offset = offset_of(run.first);
    ES_ASK(slot->place, fetch, slot->queue, slot->staging + offset, (es_memory){buffer, offset}, es_size_of(run));
  }
  if (work->partials)
    ES_ASK(slot->place, fetch, slot->queue, slot->staging + at.partials, call.partials,
           es_partial_bytes(work, chunks[number]));
  return ES_DONE;
}

static void finish(es_stream *stream, const es_slot *slot, int64_t number) {
  const es_work *work = stream->work;
  const layout at = lay_out(work, chunks[number]);
  const es_ranges *runs = runs_that(ES_WRITES);
  ES_EACH_RUN(run, es_first_in, runs, ES_EVERYTHING) {
    es_copy_on_host(work->site, (char *)run.first, 0, slot->staging + offset_of(run.first), 0, es_size_of(run), 1);
    es_note_bytes(work->site, 0, es_size_of(run));
  }
  if (work->partials) es_keep_partials(work, chunks[number], slot->staging + at.partials);
}

/* ---- The chunks ---- */

static es_chunk with_grains(const es_work *work, es_chunk chunk, int side, int64_t grains) {
  chunk.end[side] = es_least(chunk.first[side] + grains * work->shape.grain[side],
                             es_whole_loop(work->launch).end[side]);
  return chunk;
}

/* Makes one side as long as will fit, which may be not at all. */
static es_chunk longest(const es_work *work, es_chunk chunk, int side, int64_t bytes) {
  const int64_t left = es_whole_loop(work->launch).end[side] - chunk.first[side];
  int64_t fits = 0, fails = es_divide_up(left, work->shape.grain[side]) + 1;
  while (fails - fits > 1) {
    const int64_t grains = es_least(2 * fits + 1, (fits + fails) / 2);
    *(lay_out(work, with_grains(work, chunk, side, grains)).end <= bytes ? &fits : &fails) = grains;
  }
  return with_grains(work, chunk, side, fits);
}

static bool add_chunk(const es_work *work, es_chunk chunk) {
  static es_ranges claimed;
  if (!chunk_count) claimed.count = 0;
  ES_MAKE_ROOM(chunks, chunk_count, chunk_room);
  chunks[chunk_count++] = chunk;
  lay_out(work, chunk);
  return es_claim_stores(&claimed, &moving);
}

/* Whole rows where they fit, and else parts of one. */
static int64_t plan(es_stream *stream, int64_t bytes) {
  const es_work *work = stream->work;
  const es_chunk whole = es_whole_loop(work->launch);
  chunk_count = 0;
  for (es_chunk rows = whole; rows.first[ES_ACROSS] < whole.end[ES_ACROSS]; rows.first[ES_ACROSS] = rows.end[ES_ACROSS]) {
    rows = longest(work, rows, ES_ACROSS, bytes);
    if (es_length_of(rows, ES_ACROSS)) {
      if (add_chunk(work, rows)) continue;
      return 0;
    }
    rows = with_grains(work, rows, ES_ACROSS, 1);
    for (es_chunk part = rows; part.first[ES_ALONG] < whole.end[ES_ALONG]; part.first[ES_ALONG] = part.end[ES_ALONG]) {
      part = longest(work, part, ES_ALONG, bytes);
      if (!es_length_of(part, ES_ALONG) || !add_chunk(work, part)) return 0;
    }
  }
  return chunk_count;
}

/* ---- The operands ---- */

/* One grain from the middle of the loop, where no subscript wraps round. */
static es_chunk sample(const es_work *work, bool is_whole_row) {
  es_chunk chunk = es_whole_loop(work->launch);
  for (int side = is_whole_row ? ES_ACROSS : ES_ALONG; side <= ES_ACROSS; side++) {
    chunk.first[side] = chunk.end[side] / 2 / work->shape.grain[side] * work->shape.grain[side];
    chunk = with_grains(work, chunk, side, 1);
  }
  return chunk;
}

static int64_t hull_size(const es_footprint *footprint, int operand) {
  for (int64_t at = 0; at < footprint->first_linked; at++)
    if (footprint->hulls[at].tag == operand) return es_size_of(footprint->hulls[at]);
  return 0;
}

/* Bytes that may be anyone's cannot be stored back whole. */
static bool may_move(const es_work *work, int operand) {
  const es_footprint *whole = work->whole;
  for (int64_t at = 0; at < whole->first_linked; at++) {
    if (whole->hulls[at].tag != operand || !(whole->pieces[at].tag & ES_WRITES)) continue;
    if (whole->pieces[at].tag & ES_DOUBTFUL) return false;
    if (!es_is_empty(es_first_in(&es_in_messages, whole->pieces[at]))) return false;
  }
  return !work->launch->operands[operand].link_count;
}

static void sort_operands(const es_work *work, es_chunk typical) {
  es_find_footprint(&moving, work->launch, &typical, 1, NULL);
  for (int each = 0; each < work->launch->operand_count; each++) {
    moves[each] = hull_size(&moving, each) < hull_size(work->whole, each) / 2 && may_move(work, each);
    stays[each] = !moves[each];
  }
  es_find_footprint(&staying, work->launch, NULL, 0, stays);
}

static bool stores(const es_footprint *footprint) {
  EACH_PIECE(piece, footprint) if (piece->tag & ES_WRITES) return true;
  return false;
}

/* A byte that has two copies on a device must not change. */
static bool is_apart(const es_footprint *one, const es_footprint *other) {
  EACH_PIECE(a, one)
    EACH_PIECE(b, other)
      if ((a->tag | b->tag) & ES_WRITES && a->first < b->end && b->first < a->end) return false;
  return true;
}

static bool stream_from(const es_work *work, es_chunk typical) {
  static es_ranges ranges;
  sort_operands(work, typical);
  es_stream stream = {work, es_place_count, ES_MOST_SLOTS, .plan = plan, .start = start, .finish = finish};
  /* What stays and is stored has one copy, which the chunks change one after another. */
  if (stores(&staying)) stream.places = stream.most_slots = 1;
  stream.other_bytes = es_find_spans(&ranges, &staying);
  stream.other_bytes += ranges.count * (ES_KEPT_ALIGNMENT + sizeof(es_mapping));
  stream.least_bytes = es_most(lay_out(work, typical).end, 1);
  stream.ample_bytes = LEAST_CHUNKS_TO_A_SLOT * stream.least_bytes;
  for (int each = 0; each < stream.places; each++) {
    if (stream.other_bytes + stream.least_bytes > es_places[each].device.capacity) return false;
    portions[each].place = &es_places[each], portions[each].footprint = &staying;
  }
  es_find_footprint(&moving, work->launch, NULL, 0, moves);
  if (!is_apart(&moving, &staying)) return false;
  es_hand_to_host(&moving);
  const bool has_run = es_furnish(work, portions, stream.places) && es_run_stream(&stream) &&
                       !es_has_strayed(work, portions, stream.places);
  if (has_run) es_settle(work, portions, stream.places);
  es_dismiss(portions, stream.places);
  return has_run;
}

bool es_stream_loop(const es_work *work) {
  static es_ranges overwritten;
  const es_launch *launch = work->launch;
  /* If such a kernel strayed, what the chunks before had stored could not be undone. */
  if (es_find_overwritten(&overwritten, work, work->whole)) return false;
  moves = es_host_buffer(work->site, 2 * launch->operand_count);
  stays = moves + launch->operand_count;
  const bool has_run = (launch->rows > 1 && stream_from(work, sample(work, true))) ||
                       (!launch->kernel->has_strayed && stream_from(work, sample(work, false)));
  __real_free(moves);
  return has_run;
}
