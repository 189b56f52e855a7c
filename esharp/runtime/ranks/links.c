/* Finds what the pointer and allocatable components in each share lead to. Only rank 0 follows them.

   That takes about as long as a light loop over the same elements. So a loop keeps what it has found, until
   it has other operands, or anything stores to the structures that it has read. */
#include <string.h>

#include "ranks.h"

typedef struct es_links {
  int64_t age;
  es_ranges holders; /* as they were listed */
  es_range *pieces;
  int64_t room, *ends;
} links;

static es_ranges watched;
static int64_t age = 1;

bool es_is_watched(es_range range) { return watched.count && es_meets(&watched, range); }

void es_note_changes(const es_ranges *runs) {
  if (es_sets_meet(&watched, runs)) age++, watched.count = 0;
}

bool es_has_links(const es_launch *launch) {
  for (int n = 0; n < launch->operand_count; n++)
    if (launch->operands[n].link_count) return true;
  return false;
}

static bool is_direct(const es_component *link, int count) {
  for (const es_component *end = link + count; link < end; link++)
    if (link->link_count && (!link->count || !is_direct(link->links, link->link_count))) return false;
  return true;
}

/* The elements that each rank follows, as a list in which equal lists mean equal elements. */
static es_ranges listed;
static bool may_keep;

enum { NUMBERS, BYTES };

static void list(uintptr_t a, uintptr_t b, int what) { es_list_tagged(&listed, (es_range){a, b, what}); }

static void list_touch(const es_operand *operand, const es_touch *touch) {
  es_axis axes[ES_MAX_RANK];
  const es_range piece = es_piece_of(operand, touch, axes);
  if (es_is_empty(piece)) return;
  may_keep &= !(piece.tag & (ES_FLEETING | ES_DOUBTFUL)) && is_direct(operand->links, operand->link_count);
  list(piece.first, piece.end, BYTES);
  for (int d = 0; d < touch->rank; d++) list(axes[d].count, axes[d].step * axes[d].stride, NUMBERS);
}

static bool is_as_before(const links *known) {
  if (known->age != age || known->holders.count != listed.count) return false;
  for (int64_t at = 0; at < listed.count; at++) {
    const es_range a = listed.items[at], b = known->holders.items[at];
    if (a.first != b.first || a.end != b.end || a.tag != b.tag) return false;
  }
  return true;
}

static void follow_all(links *known, const es_shares *shares) {
  static es_footprint footprint;
  int64_t count = 0;
  for (int rank = 0; rank < es_rank_count; known->ends[rank++] = count) {
    es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS];
    const int chunk_count = es_chunks_of(shares, rank, chunks);
    if (!chunk_count) continue;
    es_find_footprint(&footprint, &shares->cut.job->launch, chunks, chunk_count, NULL);
    for (int64_t at = footprint.first_linked; at < footprint.count; at++) {
      ES_MAKE_ROOM(known->pieces, count, known->room);
      known->pieces[count++] = footprint.pieces[at];
    }
  }
  const es_ranges spare = known->holders;
  known->holders = listed, listed = spare;
  known->age = may_keep ? age : 0;
  for (const es_range *each = known->holders.items; may_keep && each < known->holders.items + known->holders.count; each++)
    if (each->tag == BYTES) es_ranges_set(&watched, es_untagged(*each));
}

void es_forget_links(const es_job *job) { job->launch.kernel->on_ranks.links->age = 0; }

void es_find_links(es_job *job) {
  const es_shares *shares = es_cut_into_shares(job);
  const es_launch *launch = &job->launch;
  links *known = launch->kernel->on_ranks.links;
  if (!known) {
    known = launch->kernel->on_ranks.links = es_zeroed(1, sizeof *known);
    known->ends = es_zeroed(es_rank_count, sizeof *known->ends);
  }
  listed.count = 0, may_keep = true;
  for (int rank = 0; rank < es_rank_count; rank++) {
    es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS];
    const int count = es_chunks_of(shares, rank, chunks);
    list(rank, count, NUMBERS);
    for (int n = 0; n < launch->operand_count && count; n++)
      if (launch->operands[n].link_count) es_each_touch(launch, n, chunks, count, list_touch);
  }
  if (!is_as_before(known)) follow_all(known, shares);
  job->linked = known->pieces, job->linked_ends = known->ends;
}
