/* Narrows the touches of a loop to those of some of its chunks.

   In a loop over j = 1:n, `u(:, j + 1)` touches n columns. A chunk of the trips 11 to 20 touches the
   columns 12 to 21. A subscript that follows none of the loop's indices keeps all its positions. */
#include "launch.h"

/* A run of trips of each index. */
typedef struct {
  int rank;
  int64_t first[ES_MAX_RANK], count[ES_MAX_RANK];
} box;

/* The largest box of a chunk that starts at this row, which moves on past it. */
static box next_box(const es_launch *launch, es_chunk chunk, int64_t *row) {
  box found = {launch->rank, {chunk.first[ES_ALONG]}, {es_length_of(chunk, ES_ALONG)}};
  const int64_t left = chunk.end[ES_ACROSS] - *row;
  int64_t rows_in_trip = 1, taken = 1;
  for (int d = 1; d < launch->rank; rows_in_trip *= launch->extents[d++]) {
    found.first[d] = *row / rows_in_trip % launch->extents[d];
    const bool holds_whole_trips = taken == rows_in_trip;
    found.count[d] = holds_whole_trips ? es_least(left / taken, launch->extents[d] - found.first[d]) : 1;
    taken *= found.count[d];
  }
  *row += taken;
  return found;
}

static es_axis part_of(es_axis axis, int64_t first, int64_t count) {
  axis.first += first * axis.step;
  axis.count = count;
  return axis;
}

/* The least that a line comes to in a box, or with a sign of 1 the most. False if that overflows. */
static bool find_extreme(const int64_t *line, const box *trips, int sign, int64_t *extreme) {
  *extreme = line[0];
  for (int64_t d = 0, term; d < trips->rank; d++) {
    const int64_t trip = trips->first[d] + ((line[d + 1] > 0) == (sign > 0) ? trips->count[d] - 1 : 0);
    if (__builtin_mul_overflow(line[d + 1], trip, &term) || __builtin_add_overflow(*extreme, term, extreme))
      return false;
  }
  return true;
}

/* Gives the number of parts, which is two where a subscript wraps round within the box. */
static int narrow(es_axis axis, const box *trips, es_axis parts[2]) {
  const es_course *course = axis.course;
  int64_t low, high;
  parts[0] = axis.index ? part_of(axis, trips->first[axis.index - 1], trips->count[axis.index - 1]) : axis;
  if (!course || !find_extreme(course->least, trips, -1, &low) || !find_extreme(course->most, trips, 1, &high))
    return 1;
  axis.first = course->base, axis.step = course->step, axis.is_unknown = false;
  if (course->divisor) low /= course->divisor, high /= course->divisor;
  if (!course->wraps) {
    low = es_least(es_most(low, course->low), course->high);
    high = es_least(es_most(high, course->low), course->high);
    parts[0] = part_of(axis, low, high - low + 1);
    return 1;
  }
  const int64_t period = course->period;
  if (period <= 0 || low < course->low || high > course->high) return 1;
  const int64_t count = es_least(high - low + 1, period);
  low = count == period ? 0 : (low % period + period) % period;
  parts[0] = part_of(axis, low, es_least(count, period - low));
  parts[1] = part_of(axis, 0, count - parts[0].count);
  return parts[1].count ? 2 : 1;
}

typedef struct {
  const es_operand *operand;
  es_touch touch; /* whose axes are those that follow */
  es_axis axes[ES_MAX_RANK], parts[ES_MAX_RANK][2];
  int part_counts[ES_MAX_RANK];
  int lowest_layered; /* each position of the axes from here on is visited by itself */
  es_visit *visit;
} narrowing;

static void visit_from(narrowing *at, int d) {
  if (d < 0) return at->visit(at->operand, &at->touch);
  for (const es_axis *part = at->parts[d]; part < at->parts[d] + at->part_counts[d]; part++)
    for (int64_t layer = 0; layer < (d < at->lowest_layered ? 1 : part->count); layer++) {
      at->axes[d] = d < at->lowest_layered ? *part : part_of(*part, layer, 1);
      visit_from(at, d - 1);
    }
}

/* Half of each of a few layers is far fewer bytes than all that lies between them. */
static void visit_narrowed(const es_operand *operand, const es_touch *touch, const box *trips,
                           es_visit *visit) {
  narrowing at;
  at.operand = operand, at.visit = visit, at.lowest_layered = touch->rank;
  at.touch = (es_touch){touch->operand, touch->how, touch->rank, at.axes};
  int64_t layers = 1;
  for (int d = touch->rank - 1; d >= 0; d--) {
    at.part_counts[d] = narrow(touch->axes[d], trips, at.parts[d]);
    const int64_t count = at.parts[d][0].count + (at.part_counts[d] > 1 ? at.parts[d][1].count : 0);
    if (count < touch->axes[d].count && layers <= ES_MOST_LAYERS) at.lowest_layered = d + 1;
    layers = es_least(layers * es_least(count, ES_MOST_LAYERS + 1), ES_MOST_LAYERS + 1);
  }
  visit_from(&at, touch->rank - 1);
}

bool es_moves(const es_touch *touch) {
  for (int d = 0; d < touch->rank; d++)
    if (touch->axes[d].index || touch->axes[d].course) return true;
  return false;
}

void es_each_touch(const es_launch *launch, int operand, const es_chunk *chunks, int count, es_visit *visit) {
  for (const es_touch *touch = launch->touches; touch < launch->touches + launch->touch_count; touch++) {
    if (touch->operand != operand) continue;
    const bool moves = count && es_moves(touch);
    if (!moves) visit(&launch->operands[operand], touch);
    for (const es_chunk *chunk = chunks; moves && chunk < chunks + count; chunk++)
      for (int64_t row = chunk->first[ES_ACROSS]; row < chunk->end[ES_ACROSS];) {
        const box trips = next_box(launch, *chunk, &row);
        visit_narrowed(&launch->operands[operand], touch, &trips, visit);
      }
  }
}
