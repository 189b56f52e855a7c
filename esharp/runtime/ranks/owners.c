/* Knows who has each byte, and moves those that a rank needs and lacks.

   The *owner* of a byte is the rank that stored it last, and only the owner sends it. Every rank knows all the
   owners. Of other copies, it knows only those that it has got or sent itself, and those that all ranks have. */
#include <stdlib.h>

#include "ranks.h"

enum { HOST = -1 }; /* rank 0's own code, as an owner */

es_ranges es_on_ranks, es_only_on_ranks;

static es_ranges owners; /* a byte that is not here is the host's */
static es_ranges own;    /* all that this rank owns */
static es_ranges everywhere, got;
static es_ranges *sent;                /* for each rank */
static int *receivers, receiver_count; /* those that it has ever sent to */

void es_start_owners(void) {
  sent = es_zeroed(es_rank_count, sizeof *sent);
  receivers = es_zeroed(es_rank_count, sizeof *receivers);
  if (es_this_rank == 0) es_ranges_set(&own, ES_EVERYTHING);
}

/* The first run of a range that has one owner, which is its tag. */
static es_range first_owned(const es_ranges *set, es_range range) {
  const es_range found = es_first_in(set, range);
  if (es_is_empty(found)) return (es_range){range.first, range.end, HOST};
  return found.first == range.first ? found : (es_range){range.first, found.first, HOST};
}

static int rank_of(int owner) { return owner == HOST ? 0 : owner; }

static void forget_other_copies(const es_ranges *runs) {
  es_clear_ranges(&everywhere, runs);
  es_clear_ranges(&got, runs);
  for (int n = 0; n < receiver_count; n++) es_clear_ranges(&sent[receivers[n]], runs);
}

void es_forget_copies(const es_ranges *runs) {
  es_clear_ranges(&owners, runs);
  (es_this_rank ? es_clear_ranges : es_add_ranges)(&own, runs);
  forget_other_copies(runs);
}

void es_note_stores(const es_plan *plan) {
  es_add_tagged(&owners, &plan->owned, ES_OWN_TAGS);
  es_clear_ranges(&own, &plan->stored_elsewhere);
  es_add_ranges(&own, &plan->reach.stores);
  forget_other_copies(&plan->stores);
  es_take_from_own_devices(&plan->stored_elsewhere, ES_TO_REPLACE);
}

void es_note_blank(const es_ranges *blank) {
  es_add_ranges(&everywhere, blank);
  if (es_this_rank == 0) return;
  es_take_from_own_devices(blank, ES_TO_REPLACE);
  ES_EACH_RANGE(run, blank) es_release_pages(run);
}

/* ---- What this rank owes the others ---- */

static int by_rank(const void *left, const void *right) {
  const es_range *a = left, *b = right;
  return a->tag != b->tag ? a->tag - b->tag : (a->first > b->first) - (a->first < b->first);
}

/* Visits each rank but 0 that needs some of our bytes and has not been sent them, unless those are `skipped`. */
static int64_t each_debt(const es_plan *plan, const es_ranges *skipped, void (*pay)(const es_plan *, int, const es_ranges *)) {
  static es_ranges ours, asked, owed;
  int64_t bytes = asked.count = 0;
  es_find_overlap(&ours, &own, &plan->needed);
  es_clear_ranges(&ours, &everywhere);
  es_clear_ranges(&ours, skipped);
  ES_EACH_RANGE(run, &ours) es_find_askers(&asked, plan, run);
  if (asked.count) qsort(asked.items, asked.count, sizeof *asked.items, by_rank);
  for (const es_range *each = asked.items, *end = each + asked.count; each < end;) {
    const int rank = each->tag;
    for (owed.count = 0; each < end && each->tag == rank; each++)
      if (rank != es_this_rank) ES_EACH_RUN(run, es_first_out, &sent[rank], *each) es_list_range(&owed, run);
    bytes += es_bytes_in(&owed, ES_EVERYTHING);
    if (pay && owed.count) pay(plan, rank, &owed);
  }
  return bytes;
}

static void count_for_profile(const es_plan *plan, const es_ranges *runs, int copies) {
  if (!esharp_profiling || !plan) return;
  ES_EACH_RANGE(whole, runs)
    ES_EACH_RUN(run, first_owned, &owners, whole) {
      es_site_record *record = es_records[plan->cut.job->site];
      *(run.tag == HOST ? &record->to_device : &record->between_places) += copies * es_size_of(run);
    }
}

static void send_owed(const es_plan *plan, int rank, const es_ranges *owed) {
  es_move(true, rank, owed);
  count_for_profile(plan, owed, 1);
  if (rank == 0) return; /* which may let go of a copy, and so always says what it lacks */
  if (!sent[rank].room) receivers[receiver_count++] = rank;
  es_add_ranges(&sent[rank], owed);
}

/* ---- What it lacks ---- */

static void receive(const es_ranges *missing) {
  static es_ranges listed, of_one;
  listed.count = 0;
  ES_EACH_RANGE(whole, missing)
    ES_EACH_RUN(run, first_owned, &owners, whole) es_list_tagged(&listed, (es_range){run.first, run.end, rank_of(run.tag)});
  if (listed.count) qsort(listed.items, listed.count, sizeof *listed.items, by_rank);
  for (const es_range *each = listed.items, *end = each + listed.count; each < end;) {
    const int rank = each->tag;
    for (of_one.count = 0; each < end && each->tag == rank; each++) es_list_range(&of_one, *each);
    es_move(false, rank, &of_one);
  }
}

static void receive_needs(const es_ranges *needs) {
  static es_ranges missing;
  missing.count = 0;
  es_add_ranges(&missing, needs);
  es_clear_ranges(&missing, &own), es_clear_ranges(&missing, &everywhere), es_clear_ranges(&missing, &got);
  es_add_ranges(&got, &missing);
  receive(&missing);
}

/* ---- What all of them need goes down a tree from its owner ---- */

static es_ranges *common_missing(const es_plan *plan) {
  static es_ranges missing;
  missing.count = 0;
  es_add_ranges(&missing, &plan->common);
  es_clear_ranges(&missing, &everywhere);
  return &missing;
}

/* Takes all the bytes of one owner out of a set, and gives its rank. */
static int take_first_owner(es_ranges *from, es_ranges *taken) {
  const int rank = rank_of(first_owned(&owners, from->items[0]).tag);
  taken->count = 0;
  ES_EACH_RANGE(whole, from)
    ES_EACH_RUN(run, first_owned, &owners, whole) if (rank_of(run.tag) == rank) es_list_range(taken, run);
  es_clear_ranges(from, taken);
  return rank;
}

static void hand_round(const es_plan *plan) {
  static es_ranges of_one;
  es_ranges *missing = common_missing(plan);
  es_map_here(missing);
  while (missing->count) {
    const es_node node = es_node_under(take_first_owner(missing, &of_one));
    if (node.parent >= 0) es_move(false, node.parent, &of_one), es_finish_moves();
    for (int n = 0; n < node.child_count; n++) es_move(true, node.children[n], &of_one);
    count_for_profile(plan, &of_one, node.child_count);
    es_finish_moves();
    es_add_ranges(&everywhere, &of_one);
  }
}

void es_drop_common(const es_plan *plan, es_ranges *wanted) { es_clear_ranges(wanted, common_missing(plan)); }

int64_t es_bytes_to_hand_out(const es_plan *plan) {
  es_ranges *apart = common_missing(plan);
  const es_ranges *blank = &plan->cut.job->blank;
  es_clear_ranges(apart, blank);
  const int64_t handed_round = es_bytes_in(apart, ES_EVERYTHING);
  es_add_ranges(apart, blank);
  return 2 * handed_round + each_debt(plan, apart, NULL);
}

void es_exchange(const es_plan *plan, const es_ranges *wanted) {
  static es_ranges owed;
  if (plan) hand_round(plan);
  if (es_this_rank == 0) receive(wanted);
  else es_find_overlap(&owed, &own, wanted), send_owed(plan, 0, &owed);
  if (plan && es_this_rank != 0) receive_needs(&plan->reach.needs);
  if (plan) each_debt(plan, &(es_ranges){0}, send_owed);
  es_finish_moves();
}
