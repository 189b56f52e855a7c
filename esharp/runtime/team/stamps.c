/* Finds which pieces of a chain's loops must wait for which, from the addresses that they touch.

   The memory that the chain stores to is cut into cells. Each holds the stamp of the latest piece
   that stored to it, and of the latest that touched it at all. Names play no part, so it does not
   matter how the user's arrays overlap. To take too many bytes can only make a piece wait longer. */
#include <stdlib.h>

#include "chains.h"

enum { LEAST_CELL_SHIFT = 11, MOST_CELLS = 1 << 17, MOST_CELLS_IF_ALWAYS_PARALLEL = 1 << 12 };
enum { MOST_TAKEN_APART = 32 };

typedef struct {
  stamp stored, touched;
} cell;

typedef struct {
  byte_range bytes;
  cell *cells;
} segment;

/* Some cells that a piece touches. */
typedef struct {
  cell *first;
  int count;
  int piece : 31; /* -1 for all */
  bool stores : 1;
} entry;

struct ledger {
  const chain *queue;
  int shift, segment_count;
  entry *entries; /* of the present loop */
  int64_t entry_count, room;
  bool is_short; /* of memory */
  segment *segments;
  cell cells[];
};

/* ---- The bytes of a touch ---- */

typedef struct {
  int64_t first[ES_MAX_RANK], last[ES_MAX_RANK]; /* the indices, counted from 0 */
} box;

typedef struct {
  const es_chain_touch *access, *end;
  ledger *book;                           /* with none, the walk only measures */
  const segment *segments, *segments_end; /* those that it meets */
  int piece;
  byte_range hull;
  int64_t bytes;
} walk;

static void add_entry(ledger *book, entry new) {
  if (book->entry_count == book->room) {
    entry *larger = realloc(book->entries, (2 * book->room + 1024) * sizeof(entry));
    book->is_short |= !larger;
    if (!larger) return;
    book->entries = larger, book->room = 2 * book->room + 1024;
  }
  book->entries[book->entry_count++] = new;
}

static inline void visit(walk *own, byte_range range) {
  if (!own->book) {
    own->hull = (byte_range){es_least(own->hull.low, range.low), es_most(own->hull.high, range.high)};
    own->bytes += range.high - range.low;
    return;
  }
  for (const segment *part = own->segments; part < own->segments_end; part++) {
    const int64_t low = es_most(range.low, part->bytes.low) - part->bytes.low;
    const int64_t high = es_least(range.high, part->bytes.high) - part->bytes.low;
    if (low >= high) continue;
    const int64_t first = low >> own->book->shift, last = (high - 1) >> own->book->shift;
    const bool stores = own->access->kind == ES_A_WRITE;
    add_entry(own->book, (entry){part->cells + first, last - first + 1, own->piece, stores});
  }
}

static inline byte_range moved(byte_range range, int64_t stride, int64_t first, int64_t last) {
  return (byte_range){range.low + es_least(stride * first, stride * last),
                      range.high + es_most(stride * first, stride * last)};
}

static void follow(walk *own, const box *indices, const es_chain_touch *move, byte_range range) {
  for (; move < own->end && !is_access(move); move++) {
    int64_t first = 0, last = es_most(move->count, 1) - 1;
    if (move->kind == ES_WITH_AN_INDEX) {
      const int64_t period = move->count;
      first = indices->first[move->axis] + move->turns;
      last = indices->last[move->axis] + move->turns;
      if (first >= period) {
        first -= period, last -= period;
      } else if (last >= period) {
        follow(own, indices, move + 1, moved(range, move->bytes, 0, last - period));
        last = period - 1;
      }
    } else if (last < MOST_TAKEN_APART && labs(move->bytes) > 2 * (range.high - range.low)) {
      for (; first < last; first++)
        follow(own, indices, move + 1, moved(range, move->bytes, first, first));
    }
    range = moved(range, move->bytes, first, last);
  }
  visit(own, range);
}

static void walk_box(walk *first, const walk *end, const box *indices) {
  for (walk *own = first; own < end; own++) {
    const es_chain_touch *access = own->access;
    follow(own, indices, access + 1, (byte_range){access->bytes, access->bytes + access->count});
  }
}

static void walk_piece(walk *first, const walk *end, const grid *grid, int64_t pieces, int piece) {
  const int rank = grid->space->rank;
  es_rows rows;
  box indices;
  start_chunk(&rows, grid, pieces, piece);
  for (walk *own = first; own < end; own++) own->piece = piece;
  if (rank == 1) {
    indices.first[0] = rows.from - 1, indices.last[0] = rows.to - 1;
    walk_box(first, end, &indices);
  }
  for (es_tile part; rank > 1 && es_next_rows(&rows, &part);) {
    indices.first[0] = part.from - 1, indices.last[0] = part.to - 1;
    indices.first[1] = part.first_row - 1, indices.last[1] = part.last_row - 1;
    for (int d = 2; d < rank; d++) indices.first[d] = indices.last[d] = rows.index[d] - 1;
    walk_box(first, end, &indices);
  }
}

byte_range es_hull_of(const es_chain_touch *access, const es_chain_touch *end, const es_space *space) {
  walk own = {access, end, .hull = {INT64_MAX, INT64_MIN}};
  box all;
  for (int d = 0; d < space->rank; d++) all.first[d] = 0, all.last[d] = space->extent[d] - 1;
  walk_box(&own, &own + 1, &all);
  return own.hull;
}

/* ---- The cells ---- */

static int by_address(const void *a, const void *b) {
  const int64_t first = ((const segment *)a)->bytes.low, second = ((const segment *)b)->bytes.low;
  return (first > second) - (first < second);
}

/* Sorts and merges the hulls of the writes, or of all accesses. Gives how many are left. */
static int merged(const chain *queue, bool takes_reads, segment *found, int64_t *bytes) {
  int count = 0, kept = 0;
  for (int n = 0; n < queue->touch_count; n++)
    if (queue->touches[n].kind == ES_A_WRITE || (takes_reads && is_access(&queue->touches[n])))
      found[count++].bytes = queue->hulls[n];
  qsort(found, count, sizeof *found, by_address);
  for (int n = 0; n < count; n++) {
    if (kept && found[n].bytes.low <= found[kept - 1].bytes.high)
      found[kept - 1].bytes.high = es_most(found[kept - 1].bytes.high, found[n].bytes.high);
    else found[kept++] = found[n];
  }
  *bytes = 0;
  for (int n = 0; n < kept; n++) *bytes += found[n].bytes.high - found[n].bytes.low;
  return kept;
}

int64_t es_bytes_touched(const chain *queue) {
  segment found[queue->touch_count + 1];
  int64_t bytes;
  merged(queue, true, found, &bytes);
  return bytes;
}

ledger *es_open_ledger(const chain *queue) {
  segment found[queue->touch_count + 1];
  int64_t bytes;
  const int count = merged(queue, false, found, &bytes);
  int shift = es_always_parallel ? 0 : LEAST_CELL_SHIFT;
  while (bytes >> shift > (es_always_parallel ? MOST_CELLS_IF_ALWAYS_PARALLEL : MOST_CELLS)) shift++;
  const int64_t cells = (bytes >> shift) + count;
  ledger *book = calloc(1, sizeof *book + cells * sizeof(cell) + count * sizeof(segment));
  if (!book) return NULL;
  *book = (ledger){queue, shift, count, .segments = (segment *)(book->cells + cells)};
  cell *next = book->cells;
  for (int n = 0; n < count; n++) {
    book->segments[n] = (segment){found[n].bytes, next};
    next += ((found[n].bytes.high - found[n].bytes.low) >> shift) + 1;
  }
  return book;
}

bool es_close_ledger(ledger *book) {
  const bool is_whole = book && !book->is_short;
  if (book) free(book->entries);
  free(book);
  return is_whole;
}

/* As under a vector subscript. To go through all those cells for each piece would take too long. */
static bool reaches_far(const walk *own, const grid *grid, int64_t pieces, byte_range hull) {
  walk trial = {.access = own->access, .end = own->end};
  walk_piece(&trial, &trial + 1, grid, pieces, pieces / 2);
  return trial.bytes / MOST_TAKEN_APART > (hull.high - hull.low) / pieces + (1 << own->book->shift);
}

static void list_entries(ledger *book, const queued_loop *loop, int64_t pieces) {
  const chain *queue = book->queue;
  const grid grid = grid_for(loop);
  walk near[loop->end_touch - loop->first_touch + 1], *near_end = near;
  book->entry_count = 0;
  for (int n = loop->first_touch; n < loop->end_touch; n++) {
    if (!is_access(&queue->touches[n])) continue;
    const byte_range hull = queue->hulls[n];
    const segment *first = book->segments, *end = first + book->segment_count;
    while (first < end && first->bytes.high <= hull.low) first++;
    while (first < end && end[-1].bytes.low >= hull.high) end--;
    if (first == end) continue;
    walk own = {&queue->touches[n], &queue->touches[loop->end_touch], book, first, end, .piece = -1};
    if (reaches_far(&own, &grid, pieces, hull)) visit(&own, hull);
    else *near_end++ = own;
  }
  for (int piece = 0; near < near_end && piece < pieces; piece++)
    walk_piece(near, near_end, &grid, pieces, piece);
}

void es_look_up(ledger *book, const queued_loop *loop, int64_t pieces, stamp *stamps) {
  list_entries(book, loop, pieces);
  stamp of_all = 0;
  for (const entry *each = book->entries; each < book->entries + book->entry_count; each++) {
    stamp *when = each->piece < 0 ? &of_all : &stamps[each->piece], found = *when;
    for (const cell *at = each->first; at < each->first + each->count; at++)
      found = latest(found, each->stores ? at->touched : at->stored);
    *when = found;
  }
  for (int piece = 0; of_all && piece < pieces; piece++) stamps[piece] = latest(stamps[piece], of_all);
}

void es_enter(ledger *book, int64_t pieces, const stamp *stamps) {
  stamp of_all = 0;
  for (int piece = 0; piece < pieces; piece++) of_all = latest(of_all, stamps[piece]);
  for (const entry *each = book->entries; each < book->entries + book->entry_count; each++) {
    const stamp when = each->piece < 0 ? of_all : stamps[each->piece];
    for (cell *at = each->first; at < each->first + each->count; at++) {
      at->touched = latest(at->touched, when);
      if (each->stores) at->stored = latest(at->stored, when);
    }
  }
}
