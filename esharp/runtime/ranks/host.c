/* Keeps rank 0's copy of the data current for the program's own code, which runs there.

   What the host reads, it fetches from the owners. What it stores to, it *takes*: the next order tells all
   ranks that their copies are stale, so a store sends no message. */
#include "ranks.h"

/* After this many fetches with no loop between them, ever more is taken at once. */
enum { FEW_FETCHES = 64, FIRST_WINDOW = 64 << 10, MOST_DOUBLINGS = 6 };
/* Output goes through rank 0 in pieces. */
enum { FIRST_ROOM_TO_PEEK = 8 << 20, MOST_STREAMS = 16, MOST_AHEAD = 256 << 10, PAGE_BYTES = 4096 };
enum { WORTH_RELEASING = 256 << 10 };

static es_ranges taken;         /* since the last order */
static es_ranges shared;        /* code that we cannot see may reach these */
static es_ranges with_pointers; /* gfortran reads these at will, even while they are stale */
static es_ranges peeked;        /* here only for output. The tag is as in es_only_on_ranks */
static es_ranges pinned;        /* an expression in the output is about to read these */
static es_ranges dropped;       /* the pages of what was peeked at, since the last loop */
static int64_t calls_since_loop, fetches_since_loop, peeked_bytes, room_to_peek;
static int64_t bytes_put_out, bytes_peeked_again; /* since room was last made */
static bool is_unanswered;
static pthread_t main_thread;

/* The program must see none of our exception flags or traps, and all of the flags that kernels raise. */
uint64_t es_step_in(void) {
  const uint64_t state = es_float_state();
  es_write_float_state(ES_USUAL_MODES);
  return state;
}

void es_step_out(uint64_t state) { es_write_float_state(state | es_take_flags()); }

void es_issue(es_order order) {
  order.taken = taken;
  es_give_order(&order);
  taken.count = 0;
}

void es_wait_for_ranks(void) {
  if (!is_unanswered) return;
  const uint64_t state = es_step_in();
  es_issue((es_order){ES_ANSWER});
  es_finish_posts();
  es_answer(NULL, 0, 0);
  is_unanswered = false;
  es_step_out(state);
}

static void release(es_range stale, int64_t least_bytes) {
  ES_EACH_RUN(run, es_first_out, &with_pointers, stale) {
    es_poison(run);
    if (es_size_of(run) >= least_bytes) es_release_pages(run);
  }
}

/* ---- Fetching and taking ---- */

static void fetch(const es_ranges *runs, bool is_peek) {
  static es_ranges wanted;
  wanted.count = 0;
  ES_EACH_RANGE(whole, runs)
    ES_EACH_RUN(run, es_first_in, &es_only_on_ranks, whole) {
      es_ranges_set(&wanted, es_untagged(run));
      es_note_bytes(run.tag, 0, es_size_of(run));
      es_site_under_way = run.tag;
      if (is_peek) es_ranges_set(&peeked, run), peeked_bytes += es_most(es_size_of(run), PAGE_BYTES);
      else *es_bytes_fetched(run.tag) += es_size_of(run);
    }
  if (!wanted.count) return;
  if (!is_peek) es_note_fetch(es_bytes_in(&wanted, ES_EVERYTHING));
  const uint64_t state = es_step_in();
  es_issue((es_order){ES_FETCH, .wanted = wanted});
  es_exchange(NULL, &wanted);
  es_clear_ranges(&es_only_on_ranks, &wanted);
  es_site_under_way = -1;
  es_step_out(state);
}

static void take(const es_ranges *runs) {
  static es_ranges gone;
  es_note_changes(runs);
  es_find_overlap(&gone, &es_on_ranks, runs);
  es_clear_ranges(&es_on_ranks, &gone);
  es_clear_ranges(&es_only_on_ranks, &gone);
  es_forget_copies(&gone);
  es_add_ranges(&taken, &gone);
  es_ranks_have_data = es_on_ranks.count || es_is_watched(ES_EVERYTHING);
}

static const es_ranges *with_window(const es_ranges *runs, uintptr_t window) {
  static es_ranges wider;
  const uintptr_t last = runs->items[runs->count - 1].end - 1;
  wider.count = 0;
  es_add_ranges(&wider, runs);
  if (last / window < UINTPTR_MAX / window)
    es_ranges_set(&wider, (es_range){es_most(last / window * window, 1), (last / window + 1) * window});
  return &wider;
}

static void acquire(const es_ranges *runs, es_intent intent) {
  es_clear_ranges(&peeked, runs);
  if (!es_sets_meet(intent == ES_TO_READ ? &es_only_on_ranks : &es_on_ranks, runs)) {
    if (intent != ES_TO_READ) es_note_changes(runs);
    return;
  }
  const int64_t doublings = es_least(fetches_since_loop++ - FEW_FETCHES, MOST_DOUBLINGS);
  const bool widens = doublings >= 0 && es_bytes_in(runs, ES_EVERYTHING) < FIRST_WINDOW;
  if (widens) es_clear_ranges(&peeked, runs = with_window(runs, (uintptr_t)FIRST_WINDOW << doublings));
  if (intent != ES_TO_REPLACE || widens) fetch(runs, false);
  if (intent != ES_TO_READ) take(runs);
}

/* ---- Keeping track costs the host a call for many of its statements ---- */

void es_start_tracking(void) { esharp_on_device = es_prefers_kernels = true; }

/* If the calls have cost more than spreading the data again would, it all comes back. */
static void stop_tracking_if_idle(void) {
  enum { BYTES_A_CALL = 100, MOST_FETCHED_BYTES = 32 << 20 };
  if (es_always_parallel || es_place_count || es_in_parallel_region()) return;
  if (calls_since_loop < es_bytes_of_storage() / BYTES_A_CALL) return;
  if (es_bytes_in(&es_only_on_ranks, ES_EVERYTHING) > MOST_FETCHED_BYTES) return;
  es_acquire(ES_EVERYTHING, ES_TO_WRITE);
  es_wait_for_ranks();
  es_forget_lenders();
  calls_since_loop = 0;
  esharp_on_device = es_prefers_kernels = false;
}

static bool has_claim(es_range range, es_intent intent) {
  enum { CALLS_BETWEEN_LOOKS = 1 << 15 };
  if (++calls_since_loop % CALLS_BETWEEN_LOOKS == 0) stop_tracking_if_idle();
  if (intent != ES_TO_READ) return es_meets(&es_on_ranks, range) || es_is_watched(range);
  return es_meets(&es_only_on_ranks, range) || (peeked.count && es_meets(&peeked, range));
}

static void acquire_shared(es_intent intent) { acquire(&shared, intent); }

static void forget(es_range range) {
  if (es_is_empty(range)) return;
  es_ranges *const sets[] = {&shared, &with_pointers, &peeked};
  for (size_t n = 0; n < sizeof sets / sizeof *sets; n++) es_ranges_clear(sets[n], range);
  take(&(es_ranges){&range, 1, 1});
}

/* ---- Output ---- */

static es_range pages_of(es_range run) {
  return (es_range){run.first / PAGE_BYTES * PAGE_BYTES, es_divide_up(run.end, PAGE_BYTES) * PAGE_BYTES};
}

static const es_ranges *in_whole_pages(const es_ranges *runs) {
  static es_ranges pages;
  pages.count = 0;
  ES_EACH_RANGE(run, runs) es_ranges_set(&pages, pages_of(run));
  return &pages;
}

static void drop_peeked(void) {
  static es_ranges kept;
  es_find_overlap(&kept, &peeked, &pinned);
  es_clear_ranges(&peeked, &kept);
  const es_ranges *pages = in_whole_pages(&peeked);
  es_add_ranges(&dropped, pages);
  es_add_tagged(&es_only_on_ranks, &peeked, ES_OWN_TAGS);
  ES_EACH_RANGE(run, pages) ES_EACH_RUN(stale, es_first_in, &es_only_on_ranks, run) release(stale, PAGE_BYTES);
  peeked.count = peeked_bytes = 0;
  es_add_tagged(&peeked, &kept, ES_OWN_TAGS);
}

/* Output by rows needs a page of every column at once. With less room, it would fetch one for each element. */
static void make_room_to_peek(void) {
  if (peeked_bytes < room_to_peek) return;
  if (bytes_peeked_again > room_to_peek / 2 && bytes_put_out < room_to_peek / 16) room_to_peek *= 2;
  else drop_peeked();
  bytes_put_out = bytes_peeked_again = 0;
}

/* Output that goes on from where it has just stopped fetches ever more at once. Any other fills up its page. */
static es_range with_what_follows(es_range run) {
  static uintptr_t stops[MOST_STREAMS], turn;
  const int64_t behind = es_bytes_in(&peeked, (es_range){run.first - es_least(run.first, MOST_AHEAD), run.first});
  bool goes_on = false;
  for (int n = 0; n < MOST_STREAMS; n++) goes_on |= stops[n] + PAGE_BYTES > run.first && stops[n] <= run.end;
  if (peeked.count) run.end = pages_of((es_range){0, es_most(run.end, run.first + goes_on * behind)}).end;
  stops[turn++ % MOST_STREAMS] = run.end;
  return run;
}

static void peek(const es_ranges *runs) {
  /* Another thread's piece would drop this one. */
  if (!pthread_equal(pthread_self(), main_thread)) return acquire(runs, ES_TO_READ);
  ES_EACH_RANGE(run, runs) bytes_put_out += es_size_of(run);
  if (!es_sets_meet(&es_only_on_ranks, runs)) return;
  es_range ahead = with_what_follows(runs->items[0]);
  make_room_to_peek();
  const bool is_again = es_sets_meet(&dropped, runs);
  const int64_t before = peeked_bytes;
  fetch(runs->count == 1 ? &(es_ranges){&ahead, 1, 1} : is_again ? in_whole_pages(runs) : runs, true);
  if (is_again) bytes_peeked_again += peeked_bytes - before;
}

static void pin(const es_ranges *runs, bool is_first) {
  if (is_first) pinned.count = 0;
  es_add_ranges(&pinned, runs);
  peek(runs);
}

/* ---- After a loop has been spread ---- */

/* Pages that the host asked for last time would only be faulted in again. */
static void note_stores(const es_plan *plan) {
  static es_ranges newly;
  const int site = plan->cut.job->site;
  newly.count = 0;
  if (!*es_bytes_fetched(site)) es_add_ranges(&newly, &plan->stored_elsewhere), es_clear_ranges(&newly, &es_only_on_ranks);
  ES_EACH_RANGE(run, &newly) release(run, WORTH_RELEASING);
  es_add_tagged(&es_only_on_ranks, &plan->stored_elsewhere, site);
  es_clear_ranges(&es_only_on_ranks, &plan->reach.stores);
  es_add_ranges(&es_on_ranks, &plan->stores);
  es_note_changes(&plan->stores);
}

void es_note_spread(const es_plan *plan, const es_reach *whole) {
  static es_ranges passing;
  const int site = plan->cut.job->site;
  passing.count = peeked.count = peeked_bytes = fetches_since_loop = calls_since_loop = 0;
  dropped.count = bytes_put_out = bytes_peeked_again = 0, room_to_peek = FIRST_ROOM_TO_PEEK;
  es_add_ranges(&passing, &whole->fleeting);
  es_add_ranges(&passing, &whole->carried);
  ES_EACH_RANGE(each, &whole->doubtful) ES_EACH_RUN(run, es_first_out, &es_on_ranks, each) es_ranges_set(&passing, run);
  es_add_ranges(&shared, &whole->shared);
  es_add_ranges(&with_pointers, &whole->with_pointers);
  es_add_ranges(&es_on_ranks, &plan->cut.job->blank);
  es_add_ranges(&es_on_ranks, &plan->needed);
  es_clear_ranges(&es_only_on_ranks, &plan->reach.needs);
  note_stores(plan);
  *es_bytes_fetched(site) = 0;
  es_ranks_have_data = true;
  is_unanswered = !plan->cut.job->wants_answer;
  es_acquire_each(&passing, ES_TO_WRITE);
  fetches_since_loop = 0;
}

/* ---- Starting ---- */

/* A child cannot reach the ranks, so its parent fetches all that is newer there. */
static void before_fork(void) {
  es_lock();
  es_acquire(ES_EVERYTHING, ES_TO_READ);
}

static es_other_ranks calls = {es_propose, has_claim, acquire, acquire_shared, peek, pin, forget,
                               es_reserved_bytes, es_storage_around, es_wait_for_ranks};

static bool refuse(const es_launch *launch) { return false; }

static void in_child(void) {
  es_forget_lock();
  es_on_ranks.count = es_only_on_ranks.count = is_unanswered = 0;
  calls.propose = refuse;
}

void es_start_host(void) {
  main_thread = pthread_self();
  es_watch_allocations();
  es_ranks = &calls;
  esharp_has_device = true;
  pthread_atfork(before_fork, es_unlock, in_child);
}
