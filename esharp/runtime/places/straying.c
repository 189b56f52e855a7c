/* Undoes a kernel whose subscripts have strayed past a false bound.

   Such a kernel gives up, and the CPU does the work again. That mends all that the kernel stored,
   but for what the work also reads. So the device keeps a copy of those bytes. */
#include "device.h"

static es_ranges overwritten;

int64_t es_find_overwritten(const es_footprint *footprint, bool is_wide) {
  overwritten.count = 0;
  if (!es_may_stray(footprint)) return 0;
  EACH_PIECE(stored, footprint) {
    if (!(stored->tag & ES_WRITES)) continue;
    es_range bytes = {stored->first, stored->end};
    /* A block goes on without a thread that gave up, and may then store anything. */
    if (is_wide || stored >= footprint->pieces + footprint->first_linked)
      es_ranges_set(&overwritten, bytes);
    EACH_PIECE(read, footprint)
      if (!(read->tag & ES_WRITES))
        es_ranges_set(&overwritten, (es_range){es_most(read->first, bytes.first),
                                               es_least(read->end, bytes.end)});
  }
  return es_bytes_in(&overwritten, ES_EVERYTHING);
}

void es_copy_overwritten(es_block spare, bool is_restoring) {
  uint64_t kept = spare.address;
  ES_EACH_RUN(run, es_first_in, &overwritten, ES_EVERYTHING) {
    const es_region *region = es_region_at(run.first);
    run.end = es_least(run.end, region->host.end);
    uint64_t own = run.first + region->shift;
    es_copy_on_device(is_restoring ? own : kept, is_restoring ? kept : own, es_size_of(run));
    kept += es_size_of(run);
  }
}
