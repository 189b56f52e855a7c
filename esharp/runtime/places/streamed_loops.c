/* Streams a loop whose data does not fit on the places.

   An operand of which a chunk needs only a little *moves*: each chunk's part goes from the host to a
   slot, and what the chunk stores comes back. It is *packed* if that part is spread over the whole
   array. The others, such as a table, stay on the places, as for any launch.

   Trips are independent, so no chunk reads an element that another stores. */
#include "launch.h"

/* Where there is room, a chunk is this many times the smallest, so that halos count for little. */
enum { LEAST_CHUNKS_TO_A_SLOT = 16 };

static es_portion portions[ES_MOST_PLACES];
static es_streamed_loop loop = {.portions = portions};
static es_footprint streamed, staying;
static es_chunk *chunks;
static int64_t chunk_count, chunk_room;

static es_outcome start(const es_work *work, const es_slot *slot, int64_t number) {
  (void)work;
  return es_start_in_slot(&loop, slot, chunks[number]);
}

static void finish(const es_work *work, const es_slot *slot, int64_t number) {
  (void)work;
  es_finish_in_slot(&loop, slot, chunks[number]);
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
    *(es_lay_out(&loop, with_grains(work, chunk, side, grains)).end <= bytes ? &fits : &fails) = grains;
  }
  return with_grains(work, chunk, side, fits);
}

static bool add_chunk(es_chunk chunk) {
  static es_ranges claimed;
  if (!chunk_count) claimed.count = 0;
  ES_MAKE_ROOM(chunks, chunk_count, chunk_room);
  chunks[chunk_count++] = chunk;
  return es_claim_stores(&claimed, es_lay_out(&loop, chunk).moving);
}

/* Whole rows where they fit, and else parts of one. */
static int64_t plan(const es_work *work, int64_t bytes) {
  const es_chunk whole = es_whole_loop(work->launch);
  chunk_count = 0;
  for (es_chunk rows = whole; rows.first[ES_ACROSS] < whole.end[ES_ACROSS]; rows.first[ES_ACROSS] = rows.end[ES_ACROSS]) {
    rows = longest(work, rows, ES_ACROSS, bytes);
    if (es_length_of(rows, ES_ACROSS)) {
      if (add_chunk(rows)) continue;
      return 0;
    }
    rows = with_grains(work, rows, ES_ACROSS, 1);
    for (es_chunk part = rows; part.first[ES_ALONG] < whole.end[ES_ALONG]; part.first[ES_ALONG] = part.end[ES_ALONG]) {
      part = longest(work, part, ES_ALONG, bytes);
      if (!es_length_of(part, ES_ALONG) || !add_chunk(part)) return 0;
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

static bool is_worth_packing(const es_work *work, int operand, es_chunk typical, int64_t bytes) {
  if (!bytes || !es_may_pack(work, operand)) return false;
  const es_pack pack = es_pack_of(work->launch, operand, typical);
  return es_bytes_of_box(&pack.box) < bytes / 2;
}

static void sort_operands(const es_work *work, es_chunk typical) {
  const es_launch *launch = work->launch;
  bool goes[launch->operand_count + 1], stays[launch->operand_count + 1];
  es_find_footprint(&streamed, launch, &typical, 1, NULL);
  for (int each = 0; each < launch->operand_count; each++) {
    const int64_t part = hull_size(&streamed, each);
    const bool may_go = may_move(work, each);
    loop.packs[each] = may_go && is_worth_packing(work, each, typical, part);
    loop.moves[each] = may_go && !loop.packs[each] && part < hull_size(work->whole, each) / 2;
    stays[each] = !(goes[each] = loop.moves[each] || loop.packs[each]);
  }
  es_find_footprint(&streamed, launch, NULL, 0, goes);
  es_find_footprint(&staying, launch, NULL, 0, stays);
}

static bool stores(const es_footprint *footprint) {
  EACH_PIECE(piece, footprint) if (piece->tag & ES_WRITES) return true;
  return false;
}

/* A byte that has two copies on a device must not change. */
static bool is_apart(const es_footprint *one, const es_footprint *other) {
  EACH_PIECE(a, one)
    EACH_PIECE(b, other)
      if ((a->tag | b->tag) & ES_WRITES && es_meet(*a, *b)) return false;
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
  stream.least_bytes = es_most(es_lay_out(&loop, typical).end, 1);
  stream.ample_bytes = LEAST_CHUNKS_TO_A_SLOT * stream.least_bytes;
  for (int each = 0; each < stream.places; each++) {
    if (stream.other_bytes + stream.least_bytes > es_places[each].device.capacity) return false;
    portions[each].place = &es_places[each], portions[each].footprint = &staying;
  }
  if (!is_apart(&streamed, &staying)) return false;
  es_hand_to_host(&streamed);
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
  bool moves[launch->operand_count + 1], packs[launch->operand_count + 1];
  loop.work = work, loop.moves = moves, loop.packs = packs;
  return (launch->rows > 1 && stream_from(work, sample(work, true))) ||
         (!launch->kernel->has_strayed && stream_from(work, sample(work, false)));
}
