/* Runs this rank's share of a loop, on its device if that takes it, and else on its team. */
#include <stdlib.h>
#include <string.h>

#include "ranks.h"

/* ---- On a device ---- */

static bool run_on_device(const es_plan *plan, es_units run, char *partials) {
  const es_job *job = plan->cut.job;
  if (!job->may_use_device || !es_has_driver) return false;
  const int64_t first = es_unit_start(&plan->cut, run.first), end = es_unit_start(&plan->cut, run.end);
  es_launch launch = job->launch;
  es_operand operands[launch.operand_count + 1];
  for (int n = 0; n < launch.operand_count; n++) {
    operands[n] = launch.operands[n];
    operands[n].host = ES_HERE(operands[n].host);
    if (es_this_rank) operands[n].how &= ~ES_DUMMY; /* all of it has addresses here */
  }
  launch.operands = operands, launch.kernel->site = job->site;
  launch.cycles *= (double)(end - first) / plan->cut.grid.elements;
  es_chunk chunks[ES_CHUNKS_IN_A_RUN];
  const int count = es_chunks_between(&launch, first, end, chunks);
  return es_offer_to_devices(&launch, &(es_ranks_part){chunks, count, partials});
}

static void take_for_cpu(const es_plan *plan) {
  const es_reach *reach = &plan->reach;
  es_take_from_own_devices(&reach->needs, ES_TO_READ);
  es_take_from_own_devices(&reach->stores, ES_TO_WRITE);
  es_take_from_own_devices(&reach->carried, ES_TO_WRITE);
}

/* ---- Maps and reductions ---- */

static void map(const es_plan *plan, const es_loop *loop, es_units run) {
  const int site = plan->cut.job->site;
  if (run_on_device(plan, run, NULL)) return;
  take_for_cpu(plan);
  const grid part = part_of_grid(plan->cut.grid, run.first, run.end);
  es_rows rows;
  if (loop->store) es_roll_grid(site, part, loop->body, loop->operands, loop->store, loop->reach, loop->size);
  else if (loop->has_own_team) start_chunk(&rows, &part, 1, 0), loop->body(loop->operands, &rows);
  else es_map_grid(site, part, loop->body, loop->operands);
}

static void reduce(const es_plan *plan, const es_loop *loop, es_units run) {
  static es_buffer room, starts;
  const es_job *job = plan->cut.job;
  es_chunks blocks = {plan->cut.units, run.first, run.end - run.first};
  /* A device leaves each partial at its place among those of the whole loop. */
  const int64_t skipped = job->has_device_blocks ? run.first : 0;
  char *partials = es_room_for(&room, (skipped + blocks.count) * loop->size) + skipped * loop->size;
  if (!job->has_device_blocks || !run_on_device(plan, run, room.bytes)) {
    int64_t *listed = job->has_device_blocks ? (int64_t *)es_room_for(&starts, (blocks.count + 1) * sizeof *listed) : NULL;
    for (int64_t n = 0; listed && n <= blocks.count; n++) listed[n] = es_unit_start(&plan->cut, run.first + n);
    blocks.starts = listed;
    take_for_cpu(plan);
    es_reduce_blocks(job->site, &plan->cut.grid, blocks, loop->reducing, loop->operands, partials, loop->size);
  }
  es_add_partials(loop->combine, loop->size, plan->cut.units, run.first, blocks.count, partials);
}

/* ---- Relays: what the trails store goes from rank 0 through each sharer, and back ---- */

static const es_plan *relay_plan;

static void pass_turn(bool is_sending) {
  const es_plan *plan = relay_plan;
  const es_parts *parts = plan->cut.job->loop.parts;
  const int other = is_sending ? plan->after : plan->before;
  if (other == es_this_rank) return;
  const uint64_t state = es_float_state();
  es_write_float_state(ES_USUAL_MODES);
  es_move(is_sending, other, &plan->carried);
  es_post(is_sending, other, ES_DATA_TAG, parts->total, parts->size);
  es_finish_moves();
  es_write_float_state(state);
}

static void await_turn(void) { pass_turn(false); }

static void relay(const es_plan *plan, const es_loop *loop) {
  const es_rank_share *share = &plan->share;
  relay_plan = plan;
  if (share->run_count) {
    const es_chunks batches = {plan->cut.units, share->runs->first, share->runs->end - share->runs->first};
    take_for_cpu(plan);
    es_relay_batches(plan->cut.job->site, &plan->cut.grid, batches, loop->operands, loop->parts, es_this_rank ? await_turn : NULL);
  }
  if (share->run_count || es_this_rank == 0) pass_turn(true);
  if (es_this_rank == 0) await_turn();
}

/* ---- The whole of it ---- */

static void run_share(const es_plan *plan) {
  const es_job *job = plan->cut.job;
  const es_loop *loop = &job->loop;
  const es_rank_share *share = &plan->share;
  bool is_settled = false;
  if (loop->settled && es_this_rank) *(bool **)loop->settled = &is_settled;
  es_begin_arithmetic(job->float_state);
  if (loop->parts) relay(plan, loop);
  else for (int n = 0; n < share->run_count; n++) (loop->reducing ? reduce : map)(plan, loop, share->runs[n]);
  es_end_arithmetic();
}

void es_run_plan(const es_plan *plan, const es_ranges *wanted) {
  const es_job *job = plan->cut.job;
  const es_loop *loop = &job->loop;
  const es_reach *reach = &plan->reach;
  es_site_under_way = job->site;
  es_note_blank(&job->blank);
  es_map_here(&reach->wholes);
  es_exchange(plan, wanted);
  ES_EACH_RANGE(run, &reach->stores)
    if (es_this_rank && es_size_of(run) >= ES_HUGE_PAGE_BYTES) es_ask_for_huge_pages(es_here(run.first), es_size_of(run));
  run_share(plan);
  es_note_stores(plan);
  const void *total = job->wants_answer ? es_answer(loop->combine, loop->reducing ? loop->size : 0, plan->cut.units) : NULL;
  if (total && es_this_rank == 0) es_begin_arithmetic(job->float_state), loop->combine(loop->total, total), es_end_arithmetic();
  es_site_under_way = -1;
}
