/* Runs a loop's portions: puts the data of each on its place, starts its chunks, and notes what they
   stored. All the data is in place before any kernel starts, so the places work at the same time. */
#include <stdlib.h>

#include "launch.h"

#define EACH_PORTION(portion) for (es_portion *portion = portions; portion < portions + count; portion++)

void *es_host_buffer(int site, int64_t bytes) {
  void *memory = __real_realloc(NULL, es_most(bytes, 1));
  if (!memory) es_fail(site, "out of memory");
  return memory;
}

/* ---- Before the kernels ---- */

static bool take(es_place *place, es_block *block, int64_t bytes) {
  return !bytes || (*block = es_take_block(place, bytes)).buffer;
}

/* The table through which a kernel finds what components point at. */
static bool list_mappings(int site, es_portion *portion) {
  static es_mapping *table;
  static int64_t room;
  const es_footprint *footprint = portion->footprint;
  int64_t count = 0;
  for (int64_t at = footprint->first_linked; at < footprint->count; at++) {
    const es_region *region = es_region_at(portion->place, footprint->pieces[at].first);
    if (count && table[count - 1].first >= region->host.first) continue;
    ES_MAKE_ROOM(table, count, room);
    table[count++] = (es_mapping){region->host.first, region->block.buffer + region->shift};
  }
  portion->mapping_count = count;
  portion->first_shift = count ? table[0].shift : 0;
  if (count <= 1) return true;
  const int64_t bytes = count * sizeof *table;
  if (!take(portion->place, &portion->mappings, bytes)) return false;
  ES_ASK(portion->place, send, ES_MAIN_QUEUE, (es_memory){portion->mappings.buffer}, table, bytes);
  es_note_bytes(site, bytes, 0);
  return true;
}

static bool make_room(const es_work *work, es_portion *portion) {
  es_place *place = portion->place;
  const es_footprint *footprint = portion->footprint;
  for (int64_t at = 0; at < footprint->count; at++) es_pin(place, footprint->hulls[at]);
  for (int64_t at = 0; at < footprint->count; at++)
    if (!es_map_range(place, footprint->hulls[at], footprint->wholes[at])) return false;
  int64_t partials = 0, scratch = 0;
  for (const es_chunk *chunk = portion->chunks; chunk < portion->chunks + portion->chunk_count; chunk++) {
    partials += es_partial_bytes(work, *chunk);
    scratch = es_most(scratch, es_scratch_bytes(work, *chunk));
  }
  return take(place, &portion->partials, partials) && take(place, &portion->scratch, scratch) &&
         take(place, &portion->spare, es_find_overwritten(&portion->overwritten, work, footprint)) &&
         list_mappings(work->site, portion);
}

static void upload(const es_work *work, es_portion *portion) {
  const es_launch *launch = work->launch;
  const es_footprint *footprint = portion->footprint;
  for (int each = 0; each < launch->operand_count; each++) {
    ES_MAKE_ROOM(portion->operands, each, portion->operand_room);
    /* A kernel may yet ask whether it is there. */
    portion->operands[each] = (es_memory){0, (intptr_t)launch->operands[each].host};
  }
  for (int64_t at = 0; at < footprint->count; at++) {
    const es_range piece = footprint->pieces[at];
    es_region *region = es_region_at(portion->place, piece.first);
    region->is_shared |= (piece.tag & ES_SHARED) != 0;
    if (at < footprint->first_linked) {
      const int number = footprint->hulls[at].tag;
      portion->operands[number] = es_memory_in(region, (uintptr_t)launch->operands[number].host);
    }
    if ((piece.tag & (ES_READS | ES_DOUBTFUL)) == ES_READS)
      ES_EACH_RUN(run, es_first_out, &es_in_messages, piece) es_upload(work->site, portion->place, run);
  }
}

bool es_furnish(const es_work *work, es_portion *portions, int count) {
  es_begin_use();
  EACH_PORTION(portion) if (!make_room(work, portion)) return false;
  EACH_PORTION(portion) upload(work, portion);
  EACH_PORTION(portion) es_send_borrowed(work->site, portion);
  EACH_PORTION(portion) es_copy_overwritten(portion, false);
  return true;
}

/* ---- The kernels ---- */

es_outcome es_start_chunk(const es_work *work, const es_portion *portion, int queue, es_chunk chunk,
                          es_call call) {
  const es_launch *launch = work->launch;
  const es_shape *shape = &work->shape;
  if (launch->own_way) return launch->own_way->start(work, portion->place, chunk, call.operands);
  call.site = work->site;
  call.function = *es_function_of(launch->kernel, portion->place, shape->is_wide);
  call.grid = es_grid_of(work, chunk), call.block = shape->block;
  call.walk = launch->kernel->walk, call.is_wide = shape->is_wide;
  call.along = (es_side){chunk.first[ES_ALONG], chunk.end[ES_ALONG], shape->span[ES_ALONG]};
  call.across = (es_side){chunk.first[ES_ACROSS], chunk.end[ES_ACROSS], shape->span[ES_ACROSS]};
  call.scratch_bytes = launch->scratch_bytes;
  call.mappings = (es_memory){portion->mappings.buffer};
  call.mapping_count = portion->mapping_count, call.first_shift = portion->first_shift;
  call.arguments = launch->arguments, call.argument_count = launch->argument_count;
  call.checks_bounds = launch->checks_bounds;
  return ES_ASK(portion->place, launch, queue, &call);
}

/* What has been stored cannot be undone, so the CPU cannot take over. */
void es_fail_midway(int site) {
  es_device_failed(site, "the device ran out of memory when a part of the statement had already run; "
                         "a lower ESHARP_DEVICE_MEMORY leaves more for its driver");
  _Exit(2);
}

/* False if the very first chunk does not start. */
static bool start_portions(const es_work *work, es_portion *portions, int count) {
  EACH_PORTION(portion) {
    es_call call = {.partials = {portion->partials.buffer}, .scratch = {portion->scratch.buffer},
                    .operands = portion->operands};
    for (const es_chunk *chunk = portion->chunks; chunk < portion->chunks + portion->chunk_count; chunk++) {
      if (es_start_chunk(work, portion, ES_MAIN_QUEUE, *chunk, call) != ES_DONE) {
        if (chunk == portions->chunks) return false;
        es_clear_out(portion->place);
        if (es_start_chunk(work, portion, ES_MAIN_QUEUE, *chunk, call) != ES_DONE) es_fail_midway(work->site);
      }
      portion->place->is_busy = true;
      call.partials.offset += es_partial_bytes(work, *chunk);
    }
  }
  return true;
}

/* ---- After them ---- */

static void fetch_partials(const es_work *work, const es_portion *portion) {
  const es_chunk *const end = portion->chunks + portion->chunk_count;
  int64_t bytes = 0;
  for (const es_chunk *chunk = portion->chunks; chunk < end; chunk++) bytes += es_partial_bytes(work, *chunk);
  char *const partials = es_host_buffer(work->site, bytes), *next = partials;
  es_fetch(portion->place, partials, (es_memory){portion->partials.buffer}, bytes);
  for (const es_chunk *chunk = portion->chunks; chunk < end; next += es_partial_bytes(work, *chunk++))
    es_keep_partials(work, *chunk, next);
  __real_free(partials);
}

static void mark_stored(int site, const es_portion *portion) {
  EACH_PIECE(piece, portion->footprint) {
    if (!(piece->tag & ES_WRITES)) continue;
    if (piece->tag & ES_DOUBTFUL)
      ES_EACH_RUN(run, es_first_out, &portion->borrowed, *piece) es_mark_stored(site, portion->place, run, false);
    else
      ES_EACH_RUN(run, es_first_out, &es_in_messages, *piece)
        es_mark_stored(site, portion->place, run, !(piece->tag & ES_POINTERS));
  }
}

void es_settle(const es_work *work, es_portion *portions, int count) {
  *es_bytes_fetched(work->site) = 0;
  EACH_PORTION(portion) es_take_back_borrowed(work->site, portion);
  EACH_PORTION(portion) mark_stored(work->site, portion);
  EACH_PORTION(portion)
    EACH_PIECE(piece, portion->footprint) if (piece->tag & ES_FLEETING) es_acquire_here(*piece, ES_TO_WRITE);
  es_note_places(work->site, count);
}

void es_dismiss(es_portion *portions, int count) {
  EACH_PORTION(portion) {
    es_block *blocks[] = {&portion->partials, &portion->scratch, &portion->mappings, &portion->spare};
    for (size_t at = 0; at < sizeof blocks / sizeof *blocks; at++) {
      es_return_block(portion->place, *blocks[at]);
      *blocks[at] = (es_block){0};
    }
    __real_free(portion->sent);
    portion->sent = NULL;
  }
}

bool es_run_portions(const es_work *work, es_portion *portions, int count) {
  bool has_run = es_furnish(work, portions, count) && start_portions(work, portions, count);
  if (has_run && es_has_strayed(work, portions, count)) {
    EACH_PORTION(portion) es_copy_overwritten(portion, true);
    has_run = false;
  }
  if (has_run && work->partials) EACH_PORTION(portion) fetch_partials(work, portion);
  if (has_run) es_settle(work, portions, count);
  es_dismiss(portions, count);
  return has_run;
}
