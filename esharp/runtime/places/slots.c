/* One chunk of a streamed loop in its slot: where its bytes lie, and their way there and back.

   First come the spans of the operands that move, then the packs, then the partials of its blocks,
   and last its scratch memory. Staging memory has the same layout. */
#include "launch.h"

/* Of the chunk that was last laid out. */
static es_footprint moving;
static es_ranges spans;

/* With an address beyond all the spans, gives where they end. */
static int64_t offset_of(uintptr_t address) {
  int64_t offset = 0;
  for (const es_range *span = spans.items; span < spans.items + spans.count; span++) {
    offset += span->first % ES_KEPT_ALIGNMENT;
    if (address < span->end) return offset + (address - span->first);
    offset = es_aligned(offset + es_size_of(*span));
  }
  return offset;
}

#define EACH_OPERAND(number, loop, those) \
  for (int number = 0; number < (loop)->work->launch->operand_count; number++) \
    if ((loop)->those[number])

es_layout es_lay_out(const es_streamed_loop *loop, es_chunk chunk) {
  const es_work *work = loop->work;
  es_find_footprint(&moving, work->launch, &chunk, 1, loop->moves);
  es_find_spans(&spans, &moving);
  es_layout at = {&moving, offset_of(UINTPTR_MAX)};
  at.partials = at.packs;
  EACH_OPERAND(number, loop, packs) {
    const es_pack pack = es_pack_of(work->launch, number, chunk);
    at.partials += es_aligned(es_bytes_of_box(&pack.box));
  }
  at.scratch = es_aligned(at.partials + es_partial_bytes(work, chunk));
  at.end = at.scratch + es_scratch_bytes(work, chunk);
  return at;
}

static const es_ranges *runs_that(int how, int unless) {
  static es_ranges runs;
  runs.count = 0;
  EACH_PIECE(piece, &moving)
    if (piece->tag & how && !(piece->tag & unless)) es_ranges_set(&runs, es_untagged(*piece));
  return &runs;
}

/* ---- There ---- */

static void send(int site, const es_slot *slot, int64_t offset, int64_t bytes) {
  ES_ASK(slot->place, send, slot->queue, (es_memory){slot->block.buffer, offset}, slot->staging + offset, bytes);
  es_note_bytes(site, bytes, 0);
}

static void fetch(const es_slot *slot, int64_t offset, int64_t bytes) {
  ES_ASK(slot->place, fetch, slot->queue, slot->staging + offset, (es_memory){slot->block.buffer, offset}, bytes);
}

static void send_spans(const es_work *work, const es_slot *slot, es_memory *operands) {
  for (const es_range *hull = moving.hulls; hull < moving.hulls + moving.count; hull++) {
    const int64_t skipped = hull->first - (uintptr_t)work->launch->operands[hull->tag].host;
    operands[hull->tag] = (es_memory){slot->block.buffer, offset_of(hull->first) - skipped};
  }
  const es_ranges *runs = runs_that(ES_READS, ES_LEAVES_GAPS);
  ES_EACH_RUN(run, es_first_in, runs, ES_EVERYTHING) {
    es_copy_bytes(work->site, slot->staging + offset_of(run.first), (void *)run.first, es_size_of(run));
    send(work->site, slot, offset_of(run.first), es_size_of(run));
  }
}

static es_memory send_pack(int site, const es_slot *slot, const es_pack *pack, int64_t offset, int64_t *strides) {
  const es_strided packed = es_packed(&pack->box, slot->staging + offset);
  if (pack->is_sent) {
    es_copy_box(site, &pack->box, packed, pack->host);
    send(site, slot, offset, es_bytes_of_box(&pack->box));
  }
  for (int d = 0; d < pack->box.rank; d++) offset -= pack->firsts[d] * (strides[d] = packed.steps[d]);
  return (es_memory){slot->block.buffer, offset};
}

es_outcome es_start_in_slot(const es_streamed_loop *loop, const es_slot *slot, es_chunk chunk) {
  const es_work *work = loop->work;
  const es_launch *launch = work->launch;
  const es_portion *portion = &loop->portions[slot->place - es_places];
  const es_layout at = es_lay_out(loop, chunk);
  es_memory operands[launch->operand_count + 1];
  es_pack *packs = es_host_buffer(work->site, launch->operand_count * sizeof *packs);
  for (int each = 0; each < launch->operand_count; each++) operands[each] = portion->operands[each];
  send_spans(work, slot, operands);
  int64_t offset = at.packs;
  EACH_OPERAND(number, loop, packs) {
    const es_pack *pack = &packs[number];
    packs[number] = es_pack_of(launch, number, chunk);
    operands[number] = send_pack(work->site, slot, pack, offset, launch->operands[number].strides);
    offset += es_aligned(es_bytes_of_box(&pack->box));
  }
  es_call call = {.operands = operands};
  if (work->partials) call.partials = (es_memory){slot->block.buffer, at.partials};
  if (launch->scratch_bytes) call.scratch = (es_memory){slot->block.buffer, at.scratch};
  const es_outcome outcome = es_start_chunk(work, portion, slot->queue, chunk, call);
  offset = at.packs;
  EACH_OPERAND(number, loop, packs) {
    const es_pack *pack = &packs[number];
    for (int d = 0; d < pack->box.rank; d++) launch->operands[number].strides[d] = pack->host.steps[d];
    if (pack->is_stored && outcome == ES_DONE) fetch(slot, offset, es_bytes_of_box(&pack->box));
    offset += es_aligned(es_bytes_of_box(&pack->box));
  }
  __real_free(packs);
  if (outcome != ES_DONE) return outcome;
  const es_ranges *runs = runs_that(ES_WRITES, 0);
  ES_EACH_RUN(run, es_first_in, runs, ES_EVERYTHING) fetch(slot, offset_of(run.first), es_size_of(run));
  es_note_bytes(work->site, 0, es_bytes_in(runs, ES_EVERYTHING));
  if (work->partials) fetch(slot, at.partials, es_partial_bytes(work, chunk));
  return ES_DONE;
}

/* ---- And back ---- */

static struct {
  int site;
  char *staging;
} finishing;

/* What lies between its elements was never sent. */
static void store_between_gaps(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  if (!(es_piece_of(operand, touch, axes).tag & ES_LEAVES_GAPS)) return;
  es_box box = {operand->element_size, touch->rank};
  es_strided host = {(char *)operand->host};
  for (int d = 0; d < touch->rank; d++) {
    box.counts[d] = axes[d].count, host.steps[d] = axes[d].step * axes[d].stride;
    host.start += axes[d].first * axes[d].stride;
  }
  es_strided staged = host;
  staged.start = finishing.staging + offset_of((uintptr_t)host.start);
  es_copy_box(finishing.site, &box, host, staged);
}

void es_finish_in_slot(const es_streamed_loop *loop, const es_slot *slot, es_chunk chunk) {
  const es_work *work = loop->work;
  const es_layout at = es_lay_out(loop, chunk);
  const es_ranges *runs = runs_that(ES_WRITES, ES_LEAVES_GAPS);
  ES_EACH_RUN(run, es_first_in, runs, ES_EVERYTHING)
    es_copy_bytes(work->site, (void *)run.first, slot->staging + offset_of(run.first), es_size_of(run));
  finishing.site = work->site, finishing.staging = slot->staging;
  EACH_OPERAND(number, loop, moves) es_each_touch(work->launch, number, &chunk, 1, store_between_gaps);
  int64_t offset = at.packs;
  EACH_OPERAND(number, loop, packs) {
    const es_pack pack = es_pack_of(work->launch, number, chunk);
    if (pack.is_stored) es_copy_box(work->site, &pack.box, pack.host, es_packed(&pack.box, slot->staging + offset));
    es_note_bytes(work->site, 0, pack.is_stored * es_bytes_of_box(&pack.box));
    offset += es_aligned(es_bytes_of_box(&pack.box));
  }
  if (work->partials) es_keep_partials(work, chunk, slot->staging + at.partials);
}
