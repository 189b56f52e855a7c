/* Shares a loop out among the places, so that each works on the data that it has.

   Every array has a *home axis*, which is its last long one, and each place is the home of an equal
   run of that. A loop is cut where its chief array passes from one home to the next. That depends
   on the array's shape alone, so all the statements of a time loop make the same cut, whatever their
   bounds, and only halos move. A loop that stays within one home, as a boundary's does, runs there. */
#include <stdlib.h>

#include "launch.h"

/* An assumed-size array is taken to end where the loop leaves it. */
static int64_t extent_of(const es_axis *axis) {
  if (axis->extent != ES_UNBOUNDED) return es_most(axis->extent, 1);
  return es_most(es_most(axis->first, axis->first + (axis->count - 1) * axis->step) + 1, 1);
}

static const es_axis *home_axis(const es_touch *touch) {
  const es_axis *longest = NULL;
  for (const es_axis *axis = touch->axes + touch->rank; axis-- > touch->axes;) {
    if (extent_of(axis) > ES_MOST_LAYERS) return axis;
    if (!longest || extent_of(axis) > extent_of(longest)) longest = axis;
  }
  return longest;
}

static bool is_straight(const es_axis *axis) { return axis->index && axis->step; }

/* The home axis of the largest touch of which a place needs only a part. Of equals, we prefer one
   that lies in one home, and then a store. */
static const es_axis *leading_axis(const es_launch *launch) {
  const es_axis *leader = NULL;
  double most = 0;
  for (const es_touch *touch = launch->touches; touch < launch->touches + launch->touch_count; touch++) {
    const es_axis *axis = home_axis(touch);
    if (!es_moves(touch) || !launch->operands[touch->operand].host) continue;
    if (!is_straight(axis) && axis->count != 1) continue;
    double weight = (touch->how & ES_WRITES ? 1.5 : 1) * (is_straight(axis) ? 1 : 2) * labs(axis->stride);
    for (const es_axis *outer = axis; outer < touch->axes + touch->rank; outer++) weight *= outer->count;
    if (weight > most) most = weight, leader = axis;
  }
  return leader;
}

int es_first_home(const es_axis *axis, int homes) {
  const int64_t position = axis->step < 0 ? axis->first + (axis->count - 1) * axis->step : axis->first;
  int home = 0;
  while (home + 1 < homes && es_part_start(extent_of(axis), homes, home + 1) <= position) home++;
  return home;
}

int64_t es_trips_before(const es_axis *axis, int passed, int homes) {
  if (passed == 0 || passed == homes) return passed ? axis->count : 0;
  const int64_t border = es_part_start(extent_of(axis), homes, axis->step > 0 ? passed : homes - passed);
  const int64_t distance = axis->step > 0 ? border - axis->first : axis->first - border + 1;
  return es_least(es_divide_up(es_most(distance, 0), labs(axis->step)), axis->count);
}

/* With no array to follow, the loop's own last long index is cut evenly. */
static es_axis own_axis(const es_launch *launch) {
  es_axis axes[ES_MAX_RANK];
  for (int d = 0; d < launch->rank; d++)
    axes[d] = (es_axis){0, launch->extents[d], 1, launch->extents[d], .index = d + 1};
  return *home_axis(&(es_touch){.rank = launch->rank, .axes = axes});
}

es_axis es_axis_to_cut(const es_launch *launch) {
  const es_axis *leader = leading_axis(launch);
  es_axis axis = leader ? *leader : own_axis(launch);
  if (!is_straight(&axis)) axis.index = 0;
  return axis;
}

static int64_t on_grain(int64_t position, int64_t grain, int64_t end) {
  return position == end ? end : es_least((position + grain / 2) / grain * grain, end);
}

/* Gives each place its run of the axis's index, in each layer. 0 if there are too many layers. */
static int share_out(const es_work *work, const es_axis *axis, es_portion *portions) {
  const es_launch *launch = work->launch;
  const int index = axis->index - 1, side = index ? ES_ACROSS : ES_ALONG;
  const es_chunk whole = es_whole_loop(launch);
  int64_t in_trip = 1;
  for (int d = 1; d < index; d++) in_trip *= launch->extents[d];
  const int64_t in_layer = in_trip * launch->extents[index], layers = whole.end[side] / in_layer;
  if (layers > ES_MOST_LAYERS) return 0;
  int count = 0;
  for (int passed = 0; passed < es_place_count; passed++) {
    es_portion *portion = &portions[count];
    portion->place = &es_places[axis->step > 0 ? passed : es_place_count - 1 - passed];
    portion->chunk_count = 0;
    const int64_t first = es_trips_before(axis, passed, es_place_count) * in_trip;
    const int64_t end = es_trips_before(axis, passed + 1, es_place_count) * in_trip;
    for (int64_t start = 0; start < whole.end[side]; start += in_layer) {
      es_chunk chunk = whole;
      chunk.first[side] = on_grain(start + first, work->shape.grain[side], whole.end[side]);
      chunk.end[side] = on_grain(start + end, work->shape.grain[side], whole.end[side]);
      if (es_length_of(chunk, side) > 0) portion->chunks[portion->chunk_count++] = chunk;
    }
    count += portion->chunk_count > 0;
  }
  return count;
}

/* Each byte that is stored must have one owner, with all that lies between its elements. */
static bool find_footprints(const es_work *work, es_portion *portions, int count) {
  static es_footprint footprints[ES_MOST_PLACES];
  static es_ranges claimed;
  claimed.count = 0;
  for (int each = 0; each < count; each++) {
    portions[each].footprint = &footprints[each];
    es_find_footprint(&footprints[each], work->launch, portions[each].chunks, portions[each].chunk_count, NULL);
    if (!es_claim_stores(&claimed, &footprints[each])) return false;
  }
  return true;
}

int es_cut(const es_work *work, es_portion portions[ES_MOST_PLACES]) {
  const es_launch *launch = work->launch;
  es_place *only = es_places;
  if (es_place_count > 1 && launch->rank) {
    const es_axis axis = es_axis_to_cut(launch);
    const int count = axis.index ? share_out(work, &axis, portions) : 0;
    if (count > 1 && find_footprints(work, portions, count)) return count;
    only += es_first_home(&axis, es_place_count);
  }
  portions->place = only, portions->footprint = work->whole;
  portions->chunks[0] = es_whole_loop(launch), portions->chunk_count = 1;
  return 1;
}
