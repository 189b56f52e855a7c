/* A dummy may be declared longer than its argument, if only some trips touch it. What lies past the argument
   is then another's, such as malloc's. So such a touch is doubtful, unless a caller has lent all its bytes, or
   they are on a device because a loop certainly touched them.

   What is only read may stay on a device all the same. It is there *on trust*, and leaves before a doubtful store.
   It leaves before any other array's touch too: that may be new there, and filled by the host without a word. */
#include "launch.h"

static es_ranges on_trust; /* the tag tells which dummy */
static es_ranges doubted;  /* numbers of operands, in the loop at hand */
static bool doubts_a_store;

static bool is_unproved(es_range piece) {
  return (piece.tag & (ES_DUMMY | ES_CERTAIN)) == ES_DUMMY && !es_is_vouched_for(piece);
}

static bool is_on_places(es_range piece) { return es_is_empty(es_first_out(&es_on_places, piece)); }
static void doubt(const es_touch *touch) { es_ranges_set(&doubted, (es_range){touch->operand, touch->operand + 1}); }
static int tag_of(const es_operand *operand) { return es_hash_of((uintptr_t)operand->host, 31); }

static void end_trust(es_range range) {
  ES_EACH_RUN(run, es_first_in, &on_trust, range) es_acquire_here(run, ES_TO_WRITE);
  es_ranges_clear(&on_trust, range);
}

static void weigh_store(const es_operand *operand, const es_touch *touch) {
  const es_range piece = es_piece_of(operand, touch, (es_axis[ES_MAX_RANK]){0});
  if (operand->link_count) end_trust(ES_EVERYTHING); /* its components may lie anywhere */
  ES_EACH_RUN(run, es_first_in, &on_trust, piece) if (run.tag != tag_of(operand)) end_trust(run);
  if (piece.tag & ES_CERTAIN && !(piece.tag & ES_DOUBTFUL) && on_trust.count) es_ranges_clear(&on_trust, piece);
  if (!(piece.tag & ES_WRITES) || !is_unproved(piece)) return;
  end_trust(piece);
  if (!is_on_places(piece)) doubt(touch), doubts_a_store = true;
}

static void weigh_read(const es_operand *operand, const es_touch *touch) {
  const es_range piece = es_piece_of(operand, touch, (es_axis[ES_MAX_RANK]){0});
  if (piece.tag & ES_WRITES || !is_unproved(piece) || is_on_places(piece)) return;
  const uintptr_t start = (uintptr_t)operand->host;
  const bool ends_sooner = es_is_vouched_for((es_range){start, start + 1});
  if (ends_sooner || doubts_a_store || !es_is_in_memory(piece)) return doubt(touch);
  ES_EACH_RUN(run, es_first_out, &es_on_places, piece)
    es_ranges_set(&on_trust, (es_range){run.first, run.end, tag_of(operand)});
}

void es_weigh_dummies(const es_launch *launch, const es_chunk *chunks, int count) {
  for (int pass = 0; pass < 2; pass++)
    for (int number = 0; number < launch->operand_count; number++) {
      const es_operand *operand = &launch->operands[number];
      if (operand->host && (operand->how & ES_DUMMY || on_trust.count))
        es_each_touch(launch, number, chunks, count, pass ? weigh_read : weigh_store);
    }
}

bool es_is_doubted(const es_touch *touch) {
  const es_range number = {touch->operand, touch->operand + 1};
  return doubted.count && !(touch->how & ES_CERTAIN) && !es_is_empty(es_first_in(&doubted, number));
}

void es_forget_doubts(void) { doubted.count = 0, doubts_a_store = false; }
