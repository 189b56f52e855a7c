/* Packs an array for streaming, where a chunk touches a few rows of it and so a little of every
   column, as in matmul(a, x). The kernel takes the strides of such an array as arguments, so those
   rows can lie on the device as a small array of their own. */
#include "launch.h"

static es_pack *found;
static int64_t ends[ES_MAX_RANK], most_filled;
static bool is_read;

static void add_touch(const es_operand *operand, const es_touch *touch) {
  int64_t firsts[ES_MAX_RANK], lasts[ES_MAX_RANK], elements = 1;
  for (int d = 0; d < touch->rank; d++) {
    const es_axis *axis = &touch->axes[d];
    const int64_t other_end = axis->first + (axis->count - 1) * axis->step;
    firsts[d] = es_most(es_least(axis->first, other_end), 0), lasts[d] = es_most(axis->first, other_end);
    if (axis->extent != ES_UNBOUNDED) lasts[d] = es_least(lasts[d], axis->extent - 1);
    if (axis->count <= 0 || firsts[d] > lasts[d]) return;
    elements *= axis->step ? axis->count : 1;
  }
  for (int d = 0; d < touch->rank; d++) {
    found->firsts[d] = found->box.rank ? es_least(found->firsts[d], firsts[d]) : firsts[d];
    ends[d] = es_most(found->box.rank ? ends[d] : 0, lasts[d] + 1);
  }
  found->box = (es_box){operand->element_size, touch->rank};
  found->is_stored |= (touch->how & ES_WRITES) != 0;
  is_read |= (touch->how & ES_READS) != 0;
  if (touch->how & ES_FILLS) most_filled = es_most(most_filled, elements * operand->element_size);
}

es_pack es_pack_of(const es_launch *launch, int number, es_chunk chunk) {
  const es_operand *operand = &launch->operands[number];
  es_pack pack = {.host = {(char *)operand->host}};
  found = &pack, most_filled = 0, is_read = false;
  es_each_touch(launch, number, &chunk, 1, add_touch);
  for (int d = 0; d < pack.box.rank; d++) {
    pack.box.counts[d] = ends[d] - pack.firsts[d];
    pack.host.steps[d] = operand->strides[d];
    pack.host.start += pack.firsts[d] * operand->strides[d];
  }
  pack.is_sent = is_read || most_filled < es_bytes_of_box(&pack.box);
  return pack;
}

/* Whether all the operand's touches follow an index of the loop along one axis, and in one way. */
static bool is_cut_by(const es_launch *launch, int operand, int index) {
  const es_touch *first = launch->touches, *const end = first + launch->touch_count;
  while (first->operand != operand) first++;
  for (int d = 0; d < first->rank; d++) {
    const es_axis *own = &first->axes[d];
    bool agree = own->step != 0;
    for (const es_touch *each = first; each < end; each++)
      agree &= each->operand != operand || (each->axes[d].index == index && each->axes[d].first == own->first &&
                                            each->axes[d].step == own->step);
    if (agree) return true;
  }
  return false;
}

/* A pack is a second copy of its bytes, and goes back whole. So if they change, no other operand may
   reach them, and the packs of two chunks must not meet. */
bool es_may_pack(const es_work *work, int operand) {
  const es_launch *launch = work->launch;
  const es_footprint *whole = work->whole;
  if (!launch->operands[operand].strides) return false;
  bool is_stored = false;
  for (int64_t own = 0; own < whole->first_linked; own++) {
    const es_range piece = whole->pieces[own];
    if (whole->hulls[own].tag != operand) continue;
    if (piece.tag & ES_DOUBTFUL) return false;
    is_stored |= (piece.tag & ES_WRITES) != 0;
  }
  for (int64_t own = 0; own < whole->first_linked; own++)
    for (int64_t at = 0; at < whole->count && whole->hulls[own].tag == operand; at++) {
      const bool is_other = at >= whole->first_linked || whole->hulls[at].tag != operand;
      if (is_other && (is_stored || whole->pieces[at].tag & ES_WRITES) && es_meet(whole->hulls[own], whole->pieces[at]))
        return false;
    }
  for (int index = 1; index <= launch->rank && is_stored; index++)
    if (launch->rank > 2 || !is_cut_by(launch, operand, index)) return false;
  return true;
}
