/* Knows who has each byte, and moves those that a rank needs and lacks.

   The *owner* of a byte is the rank that stored it last, and only the owner sends it. Every rank knows all the
   owners. Of other copies, it knows only those that it has got or sent itself, and those that all ranks have. */
#include "ranks.h"

enum { HOST = -1 }; /* rank 0's own code, as an owner */

es_ranges es_on_ranks, es_only_on_ranks;

static es_ranges owners; /* a byte that is not here is the host's */
static es_ranges everywhere, got;
static es_ranges *sent; /* for each rank */
static int *receivers, receiver_count; /* those that it has ever sent to */

void es_start_owners(void) {
  sent = es_zeroed(es_rank_count, sizeof *sent);
  receivers = es_zeroed(es_rank_count, sizeof *receivers);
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
  forget_other_copies(runs);
}

void es_note_stores(const es_plan *plan) {
  static es_ranges stored, by_others;
  stored.count = by_others.count = 0;
  ES_EACH_RANGE(run, &plan->stores) {
    es_ranges_set(&owners, run);
    es_ranges_set(&stored, es_untagged(run));
    if (run.tag != es_this_rank && es_place_count) es_ranges_set(&by_others, es_untagged(run));
  }
  forget_other_copies(&stored);
  es_take_from_own_devices(&by_others, ES_TO_REPLACE);
}

void es_note_blank(const es_ranges *blank) {
  es_add_ranges(&everywhere, blank);
  if (es_this_rank == 0) return;
  es_take_from_own_devices(blank, ES_TO_REPLACE);
  ES_EACH_RANGE(run, blank) es_release_pages(run);
}

/* ---- What one rank needs ---- */

/* Ranks but 0 lack what the owner has not sent them. Rank 0 may also have let go of it, and so says what it lacks. */
static void find_owed(es_ranges *owed, int rank, const es_ranges *needs) {
  owed->count = 0;
  ES_EACH_RANGE(need, needs)
    ES_EACH_RUN(run, first_owned, &owners, need) {
      if (rank_of(run.tag) != es_this_rank) continue;
      if (rank == 0) es_ranges_set(owed, es_untagged(run));
      else ES_EACH_RUN(rare, es_first_out, &everywhere, es_untagged(run))
        ES_EACH_RUN(missing, es_first_out, &sent[rank], rare) es_ranges_set(owed, missing);
    }
}

static void count_for_profile(const es_plan *plan, const es_ranges *runs, int copies) {
  if (!esharp_profiling || !plan) return;
  ES_EACH_RANGE(whole, runs)
    ES_EACH_RUN(run, first_owned, &owners, whole) {
      es_site_record *record = es_records[plan->job->site];
      *(run.tag == HOST ? &record->to_device : &record->between_places) += copies * es_size_of(run);
    }
}

static void send_owed(const es_plan *plan, int rank, const es_ranges *needs) {
  static es_ranges owed;
  find_owed(&owed, rank, needs);
  if (!owed.count) return;
  es_move(true, rank, &owed);
  count_for_profile(plan, &owed, 1);
  if (rank == 0) return;
  if (!sent[rank].room) receivers[receiver_count++] = rank;
  es_add_ranges(&sent[rank], &owed);
}

/* Takes all the bytes of one owner out of a set, and gives its rank. */
static int take_first_owner(es_ranges *from, es_ranges *taken) {
  const int rank = rank_of(first_owned(&owners, from->items[0]).tag);
  taken->count = 0;
  ES_EACH_RANGE(whole, from)
    ES_EACH_RUN(run, first_owned, &owners, whole) if (rank_of(run.tag) == rank) es_ranges_set(taken, es_untagged(run));
  es_ranges_subtract(from, taken);
  return rank;
}

static void receive_missing(const es_ranges *needs) {
  static es_ranges missing, of_one;
  missing.count = 0;
  if (es_this_rank == 0) es_add_ranges(&missing, needs);
  else ES_EACH_RANGE(need, needs)
    ES_EACH_RUN(run, first_owned, &owners, need)
      if (run.tag != es_this_rank)
        ES_EACH_RUN(rare, es_first_out, &everywhere, es_untagged(run))
          ES_EACH_RUN(lacking, es_first_out, &got, rare) es_ranges_set(&missing, lacking);
  if (es_this_rank != 0) es_add_ranges(&got, &missing);
  while (missing.count) {
    const int owner = take_first_owner(&missing, &of_one);
    es_move(false, owner, &of_one);
  }
}

/* ---- What all of them need goes down a tree from its owner ---- */

static es_ranges *common_missing(const es_plan *plan) {
  static es_ranges missing;
  missing.count = 0;
  ES_EACH_RANGE(need, &plan->common) ES_EACH_RUN(run, es_first_out, &everywhere, need) es_ranges_set(&missing, run);
  return &missing;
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
  static es_ranges owed;
  const es_ranges *common = common_missing(plan);
  int64_t bytes = 2 * es_bytes_in(common, ES_EVERYTHING);
  ES_EACH_RANGE(blank, &plan->job->blank) bytes -= 2 * es_bytes_in(common, blank);
  for (int rank = 1; rank < es_rank_count; rank++) {
    find_owed(&owed, rank, &plan->shares[rank].reach.needs);
    es_clear_ranges(&owed, common);
    es_clear_ranges(&owed, &plan->job->blank);
    bytes += es_bytes_in(&owed, ES_EVERYTHING);
  }
  return bytes;
}

void es_exchange(const es_plan *plan, const es_ranges *wanted) {
  if (plan) hand_round(plan);
  if (es_this_rank == 0) receive_missing(wanted);
  else send_owed(plan, 0, wanted);
  if (plan && es_this_rank != 0) receive_missing(&plan->shares[es_this_rank].reach.needs);
  for (int rank = 1; plan && rank < es_rank_count; rank++)
    if (rank != es_this_rank) send_owed(plan, rank, &plan->shares[rank].reach.needs);
  es_finish_moves();
}
