/* Works out the bytes that a rank needs for some chunks of a loop, and those that it stores.

   A CPU's kernel checks no subscript. So where one may pass a false bound, the rank needs all that it could
   lead to, within the operand's *fence*: the array itself, or the storage that a dummy is a part of. */
#include "ranks.h"

static bool may_stray(const es_touch *touch, bool *is_unknown) {
  bool strays = false;
  for (const es_axis *axis = touch->axes; axis < touch->axes + touch->rank; axis++) {
    if (axis->count <= 0) return false;
    if (axis->is_checked && es_leaves_bounds(*axis)) strays = true, *is_unknown |= axis->is_unknown;
  }
  return strays;
}

void es_find_fences(es_range *fences, const es_launch *launch, bool must_be_readable) {
  for (const es_touch *touch = launch->touches; touch < launch->touches + launch->touch_count; touch++) {
    const es_operand *operand = &launch->operands[touch->operand];
    if (!operand->host || !may_stray(touch, &(bool){false})) continue;
    if (!(operand->how & ES_UNFENCED)) fences[touch->operand] = es_whole_of(operand, touch);
    else fences[touch->operand] = (must_be_readable ? es_readable_around : es_storage_around)((uintptr_t)operand->host);
  }
}

void es_add_to_reach(es_reach *reach, es_range piece, bool is_detailed) {
  const int how = piece.tag;
  piece.tag = 0;
  if (how & ES_IN_TURN && how & ES_WRITES) es_ranges_set(&reach->carried, piece);
  else if (how & ES_WRITES) es_ranges_set(&reach->stores, piece);
  if (how & ES_READS) es_ranges_set(&reach->needs, piece);
  es_ranges_set(&reach->wholes, piece);
  if (!is_detailed) return;
  if (how & ES_FLEETING) es_ranges_set(&reach->fleeting, piece);
  if (how & ES_DOUBTFUL) es_ranges_set(&reach->doubtful, piece);
  if (how & ES_SHARED) es_ranges_set(&reach->shared, piece);
  if (how & ES_POINTERS) es_ranges_set(&reach->with_pointers, piece);
}

static struct {
  es_reach *reach;
  const es_job *job;
  bool is_detailed;
} finding;

static void add_strayed(const es_operand *operand, const es_touch *touch, bool is_unknown) {
  es_axis axes[ES_MAX_RANK];
  const es_touch unclipped = {touch->operand, touch->how | ES_CERTAIN, touch->rank, touch->axes};
  const es_range fence = finding.job->fences[touch->operand], whole = es_whole_of(operand, touch);
  es_range piece = is_unknown ? fence : es_overlap_of(es_piece_of(operand, &unclipped, axes), fence);
  piece.tag = ((operand->how | touch->how) & ~ES_FILLS) | ES_READS;
  const es_range before = {piece.first, whole.first, piece.tag | ES_DOUBTFUL};
  const es_range after = {whole.end, piece.end, piece.tag | ES_DOUBTFUL};
  es_add_to_reach(finding.reach, es_overlap_of(before, piece), finding.is_detailed);
  es_add_to_reach(finding.reach, es_overlap_of(piece, whole), finding.is_detailed);
  es_add_to_reach(finding.reach, es_overlap_of(after, piece), finding.is_detailed);
}

static void add_touch(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  bool is_unknown = false;
  if (may_stray(touch, &is_unknown)) add_strayed(operand, touch, is_unknown);
  else es_add_to_reach(finding.reach, es_piece_of(operand, touch, axes), finding.is_detailed);
}

/* A vector may load elements that no trip needs, so all of each array must have addresses. */
static void add_wholes(es_reach *reach, const es_launch *launch) {
  int last = -1;
  for (const es_touch *touch = launch->touches; touch < launch->touches + launch->touch_count; touch++) {
    const es_operand *operand = &launch->operands[touch->operand];
    if (touch->operand == last || !operand->host || operand->how & ES_DOUBTFUL) continue;
    es_ranges_set(&reach->wholes, es_whole_of(operand, touch));
    last = touch->operand;
  }
}

void es_find_reach(es_reach *reach, const es_job *job, const es_chunk *chunks, int count, bool is_detailed) {
  const es_launch *launch = &job->launch;
  es_ranges *const sets[] = {&reach->needs,    &reach->stores,   &reach->wholes, &reach->carried,
                             &reach->fleeting, &reach->doubtful, &reach->shared, &reach->with_pointers};
  for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) sets[n]->count = 0;
  if (!count) return;
  finding.reach = reach, finding.job = job, finding.is_detailed = is_detailed;
  add_wholes(reach, launch);
  for (int number = 0; number < launch->operand_count; number++)
    if (launch->operands[number].host) es_each_touch(launch, number, chunks, count, add_touch);
}
