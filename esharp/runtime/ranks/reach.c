/* Works out the bytes that a rank needs for some chunks of a loop, and those that it stores.

   A CPU's kernel checks no subscript. So where one may pass a false bound, the rank needs all that it could
   lead to, within the operand's *fence*: the array itself, or the storage that a dummy is a part of.
   A dummy may also be declared larger than that storage, so the fence limits what only some trips touch. */
#include <stdlib.h>

#include "ranks.h"

enum { WIDE_GAP_BYTES = 256, FEW_BYTES = 16 << 10, FEW_COLUMNS = 64 };

static bool may_stray(const es_touch *touch, bool *is_unknown) {
  bool strays = false;
  for (const es_axis *axis = touch->axes; axis < touch->axes + touch->rank; axis++) {
    if (axis->count <= 0) return false;
    if (axis->is_checked && es_leaves_bounds(*axis)) strays = true, *is_unknown |= axis->is_unknown;
  }
  return strays;
}

static bool may_be_missing(const es_operand *operand, const es_touch *touch) {
  return operand->how & ES_UNFENCED && !(touch->how & ES_CERTAIN);
}

void es_find_fences(es_range *fences, const es_launch *launch, bool must_be_readable) {
  for (const es_touch *touch = launch->touches; touch < launch->touches + launch->touch_count; touch++) {
    const es_operand *operand = &launch->operands[touch->operand];
    es_range *const fence = &fences[touch->operand];
    if (!operand->host) continue;
    if (!may_stray(touch, &(bool){false})) {
      if (may_be_missing(operand, touch) && !fence->end) *fence = es_storage_around((uintptr_t)operand->host);
    } else if (operand->how & ES_UNFENCED) {
      *fence = (must_be_readable ? es_readable_around : es_storage_around)((uintptr_t)operand->host);
    } else {
      *fence = es_whole_of(operand, touch);
    }
  }
}

static struct {
  es_reach *reach;
  const es_job *job;
  es_reach_wanted wanted;
  es_range fence; /* of the touch at hand */
} finding;

static void list_piece(es_range piece) {
  es_reach *reach = finding.reach;
  const int how = piece.tag;
  if (how & ES_WRITES) es_list_range(how & ES_IN_TURN ? &reach->carried : &reach->stores, piece);
  if (how & ES_READS) es_list_range(&reach->needs, piece);
  if (!finding.wanted.is_detailed) return;
  if (how & ES_FLEETING) es_list_range(&reach->fleeting, piece);
  if (how & ES_DOUBTFUL) es_list_range(&reach->doubtful, piece);
  if (how & ES_SHARED) es_list_range(&reach->shared, piece);
  if (how & ES_POINTERS) es_list_range(&reach->with_pointers, piece);
}

/* A block's fence may be out of date, since a shared library frees without telling us. */
static void add_piece(es_range piece) {
  const es_range fence = finding.fence;
  list_piece(es_overlap_of((es_range){piece.first, piece.end, piece.tag | (fence.tag & ES_DOUBTFUL)}, fence));
  if (fence.tag == ES_ON_THE_HEAP && piece.end > fence.end)
    list_piece((es_range){es_most(piece.first, fence.end), piece.end, piece.tag | ES_DOUBTFUL});
}

static void add_strayed(const es_operand *operand, const es_touch *touch, bool is_unknown) {
  es_axis axes[ES_MAX_RANK];
  const es_touch unclipped = {touch->operand, touch->how | ES_CERTAIN, touch->rank, touch->axes};
  const es_range fence = finding.job->fences[touch->operand], whole = es_whole_of(operand, touch);
  const es_range widest = {fence.first, fence.end > whole.end ? fence.end : whole.end};
  es_range piece = is_unknown ? widest : es_overlap_of(es_piece_of(operand, &unclipped, axes), widest);
  piece.tag = ((operand->how | touch->how) & ~ES_FILLS) | ES_READS;
  es_list_range(&finding.reach->wholes, piece);
  add_piece(es_overlap_of((es_range){piece.first, whole.first, piece.tag | ES_DOUBTFUL}, piece));
  add_piece(es_overlap_of(piece, whole));
  add_piece(es_overlap_of((es_range){whole.end, piece.end, piece.tag | ES_DOUBTFUL}, piece));
}

/* The last axis whose positions lie far apart, beside what the axes before it span. -1 if there is none, or if
   there would be too many runs. The axes go upwards. */
static int axis_with_gaps(const es_operand *operand, const es_axis *axes, int rank) {
  int64_t span = operand->element_size;
  int found = -1;
  double runs = 1;
  for (int d = 0; d < rank; d++) {
    const int64_t apart = labs(axes[d].step * axes[d].stride);
    if (axes[d].count > 1 && (found >= 0 || apart - span >= es_most(WIDE_GAP_BYTES, span / 2))) found = d, runs *= axes[d].count;
    span += (axes[d].count - 1) * apart;
  }
  return runs <= finding.wanted.most_runs ? found : -1;
}

static void add_runs(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  const es_range piece = es_piece_of(operand, touch, axes);
  const int d = es_is_empty(piece) || piece.tag & ES_DOUBTFUL ? -1 : axis_with_gaps(operand, axes, touch->rank);
  if (d < 0) return add_piece(piece);
  const es_axis all = axes[d];
  axes[d].count = 1;
  for (int64_t n = 0; n < all.count; n++, axes[d].first += all.step)
    add_runs(operand, &(es_touch){touch->operand, touch->how, touch->rank, axes});
}

/* A block of a reduction along a row ends a few columns into a neighbour's home. Their gaps need not come too. */
static void add_near_home(const es_operand *operand, const es_touch *touch, es_range piece, es_axis *axes) {
  const int d = piece.tag & (ES_WRITES | ES_DOUBTFUL) ? -1 : axis_with_gaps(operand, axes, touch->rank);
  if (d < 0 || axes[d].step != 1 || axes[d].extent == ES_UNBOUNDED) return add_piece(piece);
  const int64_t first = axes[d].first, end = first + axes[d].count;
  const int64_t home = es_most(first, es_part_start(axes[d].extent, es_rank_count, finding.wanted.rank));
  const int64_t home_end = es_least(end, es_part_start(axes[d].extent, es_rank_count, finding.wanted.rank + 1));
  if (home >= home_end || axes[d].count - (home_end - home) > FEW_COLUMNS) return add_piece(piece);
  const int64_t borders[] = {first, home, home_end, end};
  const es_touch part = {touch->operand, touch->how, touch->rank, axes};
  for (int n = 0; n < 3; n++) {
    axes[d].first = borders[n], axes[d].count = borders[n + 1] - borders[n];
    if (n == 1) add_piece(es_piece_of(operand, &part, (es_axis[ES_MAX_RANK]){0}));
    else add_runs(operand, &part);
  }
}

/* A rank keeps the gaps too, if they make no more than its share of the array. It will mostly have those already. */
static void add_touch(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  bool is_unknown = false;
  finding.fence = may_be_missing(operand, touch) ? finding.job->fences[touch->operand] : ES_EVERYTHING;
  if (may_stray(touch, &is_unknown)) return add_strayed(operand, touch, is_unknown);
  const es_range piece = es_piece_of(operand, touch, axes);
  es_list_range(&finding.reach->wholes, piece);
  const int64_t share = es_size_of(es_whole_of(operand, touch)) / es_rank_count;
  if (!finding.wanted.most_runs || es_is_empty(piece)) add_piece(piece);
  else if (es_size_of(piece) > share + share / 4 + FEW_BYTES) add_runs(operand, touch);
  else add_near_home(operand, touch, piece, axes);
}

/* A vector may load elements that no trip needs, so all of each array must have addresses. */
static void add_whole(const es_launch *launch, int number) {
  const es_operand *operand = &launch->operands[number];
  const es_touch *touch = launch->touches, *const end = touch + launch->touch_count;
  while (touch < end && touch->operand != number) touch++;
  if (touch < end && !(operand->how & ES_DOUBTFUL)) es_list_range(&finding.reach->wholes, es_whole_of(operand, touch));
}

void es_find_reach(es_reach *reach, const es_job *job, es_reach_wanted wanted) {
  const es_launch *launch = &job->launch;
  es_ranges *const sets[] = {&reach->needs,    &reach->stores,   &reach->wholes, &reach->carried,
                             &reach->fleeting, &reach->doubtful, &reach->shared, &reach->with_pointers};
  for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) sets[n]->count = 0;
  if (!wanted.count) return;
  finding.reach = reach, finding.job = job, finding.wanted = wanted;
  for (int number = 0; number < launch->operand_count; number++) {
    if (!launch->operands[number].host) continue;
    add_whole(launch, number);
    es_each_touch(launch, number, wanted.chunks, wanted.count, add_touch);
  }
  finding.fence = ES_EVERYTHING;
  for (const es_range *each = wanted.linked; each < wanted.linked + wanted.linked_count; each++)
    add_piece(*each), es_list_range(&reach->wholes, *each);
  for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) es_make_set(sets[n]);
}
