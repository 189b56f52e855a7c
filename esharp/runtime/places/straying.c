/* Undoes a kernel whose subscripts have strayed past a false bound.

   Such a kernel gives up, and the CPU does the work again. That mends all that the kernel stored,
   but for what the work also reads. So each place keeps a copy of those bytes. */
#include "launch.h"

int64_t es_find_overwritten(es_ranges *overwritten, const es_work *work, const es_footprint *footprint) {
  overwritten->count = 0;
  if (!es_may_stray(work->whole)) return 0;
  EACH_PIECE(stored, footprint) {
    if (!(stored->tag & ES_WRITES)) continue;
    /* A block goes on without a thread that gave up, and may then store anything. */
    if (work->shape.is_wide || stored >= footprint->pieces + footprint->first_linked)
      es_ranges_set(overwritten, es_untagged(*stored));
    EACH_PIECE(read, work->whole)
      if (!(read->tag & ES_WRITES))
        es_ranges_set(overwritten, (es_range){es_most(read->first, stored->first),
                                              es_least(read->end, stored->end)});
  }
  return es_bytes_in(overwritten, ES_EVERYTHING);
}

void es_copy_overwritten(const es_portion *portion, bool is_restoring) {
  es_place *place = portion->place;
  es_memory kept = {portion->spare.buffer};
  ES_EACH_RUN(run, es_first_in, &portion->overwritten, ES_EVERYTHING) {
    const es_region *region = es_region_at(place, run.first);
    run.end = es_least(run.end, region->host.end);
    const es_memory own = es_memory_in(region, run.first);
    ES_ASK(place, copy, is_restoring ? own : kept, &place->device, is_restoring ? kept : own, es_size_of(run));
    kept.offset += es_size_of(run);
  }
}

bool es_has_strayed(const es_work *work, const es_portion *portions, int count) {
  if (!es_may_stray(work->whole)) return false;
  es_wait_for_places();
  for (const es_portion *each = portions; each < portions + count; each++)
    work->launch->kernel->has_strayed |= ES_ASK(each->place, has_strayed);
  return work->launch->kernel->has_strayed;
}
