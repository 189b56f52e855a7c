/* Takes the offer of a loop on rank 0, and spreads it or keeps it.

   An offer comes in two calls. The first, from launches.c, says what the loop touches. The second, from the
   entry point of its kernel, says how it may be cut and what runs it. */
#include <string.h>

#include "ranks.h"

/* Smaller arrays are sent, zeros or not. */
enum { WORTH_A_LOOK_AT_PAGES = 256 << 10 };

static es_buffer offered;
static es_reach whole;

static void find_fences(es_job *job, bool must_be_readable) {
  static es_buffer fences;
  const int64_t bytes = job->launch.operand_count * sizeof *job->fences;
  job->fences = memset(es_room_for(&fences, bytes), 0, bytes);
  es_find_fences(job->fences, &job->launch, must_be_readable);
}

static void find_whole_reach(const es_job *job, es_reach_wanted wanted) {
  const es_chunk all = es_whole_loop(&job->launch);
  wanted.chunks = &all, wanted.count = 1;
  if (job->linked_ends) wanted.linked = job->linked, wanted.linked_count = job->linked_ends[es_rank_count - 1];
  es_find_reach(&whole, job, wanted);
}

/* Brings all that the loop touches to rank 0. */
static void keep(es_job *job) {
  static es_footprint footprint;
  if (!es_ranks_have_data) return;
  es_reach_wanted wanted = {0};
  if (!job->linked_ends && es_has_links(&job->launch)) {
    es_find_footprint(&footprint, &job->launch, NULL, 0, NULL);
    wanted.linked = footprint.pieces + footprint.first_linked, wanted.linked_count = footprint.count - footprint.first_linked;
  }
  find_fences(job, false);
  find_whole_reach(job, wanted);
  if (es_sets_meet(&es_only_on_ranks, &whole.needs) || es_sets_meet(&es_on_ranks, &whole.stores))
    wanted.most_runs = ES_MOST_RUNS, find_whole_reach(job, wanted);
  es_ranks->acquire(&whole.needs, ES_TO_READ);
  es_ranks->acquire(&whole.stores, ES_TO_REPLACE);
  es_ranks->acquire(&whole.carried, ES_TO_REPLACE);
}

/* Bytes that only a doubtful address leads to may be anything's. They can be read, if they are there at all. */
static bool are_doubts_harmless(void) {
  ES_EACH_RANGE(doubtful, &whole.doubtful)
    ES_EACH_RUN(run, es_first_out, &es_on_ranks, doubtful) {
      if (es_meets(&whole.stores, run) || es_meets(&whole.carried, run)) return false;
      for (uintptr_t at = run.first; at < run.end;) {
        const es_range readable = es_readable_around(at);
        if (es_is_empty(readable)) return false;
        at = readable.end;
      }
    }
  return true;
}

static es_ranges blank_pages(void) {
  static es_ranges blank;
  blank.count = 0;
  ES_EACH_RANGE(need, &whole.needs)
    ES_EACH_RUN(at_home, es_first_out, &es_on_ranks, need)
      ES_EACH_RUN(run, es_first_out, &es_not_on_host, at_home)
        if (es_size_of(run) >= WORTH_A_LOOK_AT_PAGES) es_find_blank(&blank, run);
  return blank;
}

static const es_ranges *wanted_by_rank_0(const es_plan *plan) {
  static es_ranges by_site, wanted;
  es_find_overlap(&by_site, &es_only_on_ranks, &plan->reach.needs);
  wanted.count = 0;
  es_add_ranges(&wanted, &by_site);
  es_drop_common(plan, &wanted);
  return &wanted;
}

static const es_plan *best_plan(es_job *job) {
  const es_plan *plan = es_plan_for(job);
  if (job->linked_ends || !es_is_lopsided(plan, &whole)) return plan;
  const double at_homes = es_gain_in_the_long_run(plan, &whole, wanted_by_rank_0(plan));
  job->is_even = true, plan = es_plan_for(job);
  job->is_even = es_gain_in_the_long_run(plan, &whole, wanted_by_rank_0(plan)) > at_homes;
  return es_plan_for(job);
}

static bool can_be_shared(const es_loop *loop) {
  return loop->parts ? !loop->parts->lead : loop->body || loop->reducing;
}

static bool spread(es_job *job) {
  const bool has_links = es_has_links(&job->launch);
  const bool is_on_device = es_has_driver && (es_device_setting == ES_NAMED_DEVICE || es_place_count);
  /* A library's bits depend on how a product is cut, and a device follows rank 0's addresses. */
  if (!can_be_shared(&job->loop) || (is_on_device && job->launch.kernel->name && (job->launch.own_way || has_links)))
    return false;
  job->may_use_device = job->launch.kernel->name && !job->launch.own_way && !has_links;
  job->has_device_blocks = job->may_use_device && job->loop.reducing && is_on_device;
  job->wants_answer = job->loop.reducing || es_imports_now().reads_flags;
  es_forget_mappings();
  find_fences(job, false);
  find_whole_reach(job, (es_reach_wanted){0});
  if (!es_may_be_worth_it(job, &whole)) return false;
  if (has_links) {
    es_find_links(job);
    es_start_tracking(), es_ranks_have_data = true; /* so that we hear when they change */
  }
  find_fences(job, true);
  find_whole_reach(job, (es_reach_wanted){.is_detailed = true});
  if (!are_doubts_harmless()) return false;
  job->blank = blank_pages();
  const es_plan *plan = best_plan(job);
  if (!plan->is_possible || (plan->cut.sharers == 1 && plan->share.run_count)) return false;
  if (!es_is_worth_it(plan, &whole, wanted_by_rank_0(plan))) return false;

  es_start_tracking();
  es_acquire_each(&whole.carried, ES_TO_WRITE);
  const es_ranges *wanted = wanted_by_rank_0(plan);
  es_issue((es_order){ES_RUN, .wanted = *wanted, .job = job});
  es_run_plan(plan, wanted);
  es_note_spread(plan, &whole);
  es_honour_holds();
  es_note_places(job->site, plan->cut.sharers);
  es_note_run(job->site, ES_SIMD, 1);
  return true;
}

/* gfortran may have given the offer another copy of a constant, or a temporary that is gone by now. */
static void take_kernels_addresses(const es_launch *launch, const es_loop *loop) {
  for (es_operand *each = (es_operand *)launch->operands; each < launch->operands + launch->operand_count; each++)
    if (each->argument && loop->addresses[each->argument - 1]) each->host = loop->addresses[each->argument - 1];
}

static bool take_loop(int site, const es_space *space, const es_loop *loop) {
  es_job job = {site, *(es_launch *)offered.bytes, *space, *loop, es_step_in()};
  job.launch.total = loop->total;
  take_kernels_addresses(&job.launch, loop);
  const bool is_spread = spread(&job);
  if (!is_spread) {
    keep(&job);
    es_note_refusal(&job.launch);
    if (job.linked_ends) es_forget_links(&job);
  }
  es_step_out(job.float_state);
  const bool has_run = is_spread || (!job.launch.own_way && es_offer_to_devices(&job.launch, NULL));
  es_unlock();
  return has_run;
}

/* The lock is held from here until take_loop ends. */
bool es_propose(const es_launch *launch) {
  if (launch->row <= 0 || launch->rows <= 0) return false;
  const bool is_product_for_device = launch->own_way && es_has_driver && launch->kernel->name;
  const bool is_free = launch->rank && !is_product_for_device && !es_in_parallel_region() && !es_is_ending;
  if (!is_free && !esharp_on_device) return false;
  es_lock();
  if (is_free) {
    es_copy_launch(&offered, launch);
    es_awaits_loop = take_loop;
    return true;
  }
  const uint64_t state = es_step_in();
  keep(&(es_job){.launch = *launch});
  es_step_out(state);
  es_unlock();
  return false;
}
