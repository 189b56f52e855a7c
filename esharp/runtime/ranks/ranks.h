/* What the files that spread a program over MPI ranks know of each other. docs/runtime.md says how they work.

   Rank 0 runs the program, and passes *orders* down a tree. From an order, each rank works out the same
   shares of a loop and the same owners of each byte, and so knows by itself what to send and to expect.
   All addresses are rank 0's, unless they have been through es_here. */
#ifndef ESHARP_RANKS_RANKS_H
#define ESHARP_RANKS_RANKS_H

#include "places/launch.h"
#include "team/grid.h"

extern int es_this_rank, es_rank_count;

typedef struct {
  char *bytes;
  int64_t room;
} es_buffer;

/* With room for that many bytes. What it held is kept. */
static inline char *es_room_for(es_buffer *buffer, int64_t bytes) {
  while (buffer->room < bytes || !buffer->bytes) buffer->bytes = es_grow(buffer->bytes, &buffer->room, 1);
  return buffer->bytes;
}

static inline es_range es_overlap_of(es_range a, es_range b) {
  return (es_range){a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end, a.tag};
}

/* ---- sets.c: whole sets of bytes at once ---- */

enum { ES_OWN_TAGS = INT32_MAX };

void es_add_ranges(es_ranges *set, const es_ranges *more); /* without their tags */
void es_add_tagged(es_ranges *set, const es_ranges *more, int tag);
void es_clear_ranges(es_ranges *set, const es_ranges *gone);
void es_find_overlap(es_ranges *both, const es_ranges *set, const es_ranges *other); /* with the tags of `set` */
bool es_sets_meet(const es_ranges *set, const es_ranges *other);
/* A list takes ranges in any order, and they may overlap. */
void es_list_tagged(es_ranges *list, es_range range);
void es_list_range(es_ranges *list, es_range range); /* which it joins to the last, if they touch */
void es_sort_ranges(es_ranges *list);
void es_make_set(es_ranges *list);

/* ---- transport.c: all the calls of MPI ---- */

typedef enum { ES_ORDER_TAG, ES_DATA_TAG, ES_ANSWER_TAG, ES_FAILURE_TAG, ES_FIGURES_TAG } es_tag;

typedef struct {
  int status, site;
  char message[1000];
} es_failure;

extern es_rank_figures es_figures;

void es_join_job(void);
void es_leave_job(void);
/* The bytes are MPI's until es_finish_posts. */
void es_post(bool is_sending, int rank, es_tag tag, void *bytes, int64_t count);
void es_finish_posts(void);
/* Waits for a message, and gives its size. Or -1, if it has not come by that time of es_seconds. */
int64_t es_await(int rank, es_tag tag, double deadline);
void es_abort_job(int status);
void es_send_failure(const es_failure *failure);

/* ---- failures.c ---- */

extern int es_site_under_way;
extern bool es_has_failed; /* so rank 0 aborts the job as it exits */

void es_watch_for_failures(void); /* on any rank but 0 */
_Noreturn void es_report_failure(const es_failure *failure);

/* ---- tree.c ---- */

typedef struct {
  int parent; /* -1 at the root */
  int child_count, children[2];
} es_node;

es_node es_node_under(int root);
/* The totals of some aligned runs of blocks. Takes `count` partials, which it changes. */
void es_add_partials(es_combine *combine, int64_t size, int64_t all, int64_t first, int64_t count, char *partials);
/* Gathers exception flags and those totals. On rank 0 it gives the root's total, if there is one. */
const void *es_answer(es_combine *combine, int64_t size, int64_t all);
/* Between these, the program's rounding mode and traps are in force, and its flags are gathered. */
void es_begin_arithmetic(uint64_t state);
void es_end_arithmetic(void);
uint64_t es_take_flags(void); /* on rank 0: those that have come since it was last asked */

/* ---- mirror.c: where a rank keeps its copies ---- */

static inline char *es_here(uintptr_t address) { return (char *)((address + es_shift) & es_mask); }
static inline es_range es_range_here(es_range range) {
  return (es_range){(uintptr_t)es_here(range.first), (uintptr_t)es_here(range.first) + es_size_of(range)};
}

void es_start_mirror(void);
void es_map_here(const es_ranges *runs); /* which may change es_shift */
void es_release_pages(es_range range);   /* whole ones within it. On a rank but 0 they then read as zeros */
void es_take_from_own_devices(const es_ranges *runs, es_intent intent);

/* ---- storage.c: what lies at rank 0's addresses ---- */

void es_watch_allocations(void);
int64_t es_bytes_of_storage(void); /* in the large blocks and the executable */
int64_t es_reserved_bytes(void *memory);
enum { ES_ON_THE_HEAP = 1 };
/* It holds all of the variable or block that has this address. It may have more, even what is not mapped,
   and then its tag is ES_DOUBTFUL. Else it is 0 or ES_ON_THE_HEAP. */
es_range es_storage_around(uintptr_t address);
es_range es_readable_around(uintptr_t address); /* within that, and empty if the address is not readable */
void es_forget_mappings(void);                  /* which those two remember */
/* Adds the long runs of pages that were never touched, and so hold zeros. */
void es_find_blank(es_ranges *blank, es_range range);

/* ---- orders.c ---- */

/* A loop for all ranks to run. */
typedef struct {
  int site;
  es_launch launch;
  es_space space;
  es_loop loop;
  uint64_t float_state;
  bool is_even; /* it is cut into equal parts, and not at the homes of an array */
  bool may_use_device, has_device_blocks, wants_answer;
  es_range *fences;     /* for each operand, what a subscript that strays cannot leave */
  es_range *linked;     /* what components lead to, rank after rank */
  int64_t *linked_ends; /* null if no operand has links */
  es_ranges blank;
} es_job;

typedef struct {
  enum { ES_FETCH, ES_RUN, ES_ANSWER, ES_END, ES_END_WITH_FIGURES } purpose;
  es_ranges taken;  /* the host has changed these since the last order */
  es_ranges wanted; /* rank 0 lacks these */
  es_job *job;
  uintptr_t lay_at, program; /* on rank 0, the address of the order and that of a function */
} es_order;

es_launch *es_copy_launch(es_buffer *to, const es_launch *launch);
void es_give_order(const es_order *order); /* es_finish_posts must follow, here and after the next */
es_order *es_take_order(void);

/* ---- reach.c: the bytes that chunks touch ---- */

typedef struct {
  es_ranges needs, stores;
  es_ranges wholes;  /* the arrays that these lie in */
  es_ranges carried; /* the trails store to these, in turn */
  /* Only rank 0 asks for these. */
  es_ranges fleeting, doubtful, shared, with_pointers;
} es_reach;

void es_find_fences(es_range *fences, const es_launch *launch, bool must_be_readable);
/* A piece is a range whose tag holds ES_READS and its kin. */
typedef struct {
  const es_chunk *chunks;
  int count;
  const es_range *linked;
  int64_t linked_count;
  int64_t most_runs; /* into which a touch with wide gaps may be split */
  int rank;          /* whose chunks they are, if they are split */
  bool is_detailed;
} es_reach_wanted;

void es_find_reach(es_reach *reach, const es_job *job, es_reach_wanted wanted);

/* ---- shares.c ---- */

enum { ES_CHUNKS_IN_A_RUN = 3, ES_MOST_RUNS = 1 << 18 };

/* A loop is a sequence of *units*, which are its vectors, its blocks or its batches. */
typedef struct {
  int64_t first, end;
} es_units;

typedef struct {
  es_units runs[ES_MOST_LAYERS];
  int run_count;
} es_rank_share;

typedef struct {
  const es_job *job;
  grid grid;
  int64_t units;
  int64_t device_block[2]; /* its length in a row, and its rows */
  int sharers;
  double largest; /* fraction of the loop in one share */
} es_loop_cut;

typedef struct {
  es_loop_cut cut;
  es_rank_share *of; /* each rank */
} es_shares;

const es_shares *es_cut_into_shares(const es_job *job); /* until the next call */
int64_t es_unit_start(const es_loop_cut *cut, int64_t unit); /* the elements before it */
int es_chunks_between(const es_launch *launch, int64_t first, int64_t end, es_chunk *chunks);
int es_chunks_of(const es_shares *shares, int rank, es_chunk chunks[ES_CHUNKS_IN_A_RUN * ES_MOST_LAYERS]);

/* ---- plans.c ---- */

typedef struct {
  es_loop_cut cut;
  bool is_possible; /* no two ranks would store to one byte */
  /* Of this rank: */
  es_rank_share share;
  es_reach reach;
  int before, after; /* in the ring of rank 0 and the sharers */
  es_ranges stored_elsewhere;
  /* Of all of them: */
  es_ranges owned, stores; /* the same bytes, with the rank for a tag and without */
  es_ranges asked, needed; /* a list and a set likewise, for the ranks but 0 */
  es_buffer farthest;      /* the largest end among those asked for, up to each */
  es_ranges common;        /* all sharers need these */
  es_ranges carried;
} es_plan;

const es_plan *es_plan_for(const es_job *job); /* until the next call */
/* Lists the part of a run that each rank but 0 needs, with the rank for a tag. */
void es_find_askers(es_ranges *found, const es_plan *plan, es_range run);

/* ---- links.c ---- */

bool es_has_links(const es_launch *launch);
/* Sets the job's `linked`. */
void es_find_links(es_job *job);
void es_forget_links(const es_job *job); /* a caller that we cannot see takes back only what has been spread */
bool es_is_watched(es_range range);
void es_note_changes(const es_ranges *runs);

/* ---- owners.c: who has each byte ---- */

extern es_ranges es_on_ranks;      /* on rank 0: another rank may have a current copy */
extern es_ranges es_only_on_ranks; /* and rank 0 has none. The tag is the site that stored there */

void es_start_owners(void);
void es_forget_copies(const es_ranges *runs);
void es_note_blank(const es_ranges *blank);
void es_drop_common(const es_plan *plan, es_ranges *wanted); /* which comes anyway */
int64_t es_bytes_to_hand_out(const es_plan *plan); /* by rank 0 */
/* Every rank gets what it needs. With no plan, only rank 0 does. */
void es_exchange(const es_plan *plan, const es_ranges *wanted);
void es_note_stores(const es_plan *plan);

/* ---- moves.c ---- */

/* Both ranks give the same set. It has moved when es_finish_moves returns. */
void es_move(bool is_sending, int rank, const es_ranges *runs);
void es_finish_moves(void);

/* ---- running.c ---- */

/* Moves the data and runs this rank's share. On rank 0 it leaves the loop's total with the job. */
void es_run_plan(const es_plan *plan, const es_ranges *wanted);

/* ---- host.c: rank 0's own code ---- */

void es_start_host(void);
void es_start_tracking(void); /* from now on the host says what it uses */
uint64_t es_step_in(void);
void es_step_out(uint64_t state);
void es_issue(es_order order); /* with what the host has taken */
void es_note_spread(const es_plan *plan, const es_reach *whole);
void es_wait_for_ranks(void);

/* ---- offers.c ---- */

bool es_propose(const es_launch *launch);

/* ---- worth.c ---- */

bool es_may_be_worth_it(const es_job *job, const es_reach *whole);
/* Where homes would give few ranks a share of much work, as they do if an array is larger than the part in use. */
bool es_is_lopsided(const es_plan *plan, const es_reach *whole);
double es_gain_in_the_long_run(const es_plan *plan, const es_reach *whole, const es_ranges *wanted);
bool es_is_worth_it(const es_plan *plan, const es_reach *whole, const es_ranges *wanted);
void es_note_fetch(int64_t bytes);
void es_note_refusal(const es_launch *launch);

/* ---- figures.c ---- */

void es_start_figures(void);
void es_gather_figures(void);

#endif
