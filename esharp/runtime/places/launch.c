/* One launch: puts its data on the device, shapes its grid, and settles what it stored. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

enum { MOST_ALONG_X = INT32_MAX, MOST_ALONG_Y = 65535 };
/* Changing any of these changes the last bits of real reductions. */
enum { REDUCING_BLOCKS = 1024, SCRATCH_BYTES = 256 << 20, ELEMENTS_THAT_FILL_A_GPU = 1 << 15 };
enum { ELEMENTS_WORTH_BATCHING = 1 << 19, BATCHING_WIDTH = 64, PATCH_WIDTH = 8, PATCH_HEIGHT = 16 };

/* ---- The grid, which depends on the sizes alone ---- */

typedef struct {
  bool is_wide;
  es_extents grid, block;
  int64_t blocks, elements_at_once;
} shape;

static int64_t power_of_two_for(int64_t count, int64_t least, int64_t most) {
  while (least < count && least < most) least *= 2;
  return least;
}

static bool is_wide(const es_launch *launch) {
  const es_kernel *kernel = launch->kernel;
  if (!kernel->wide_name) return false;
  if (launch->width < ES_WARP) return kernel->prefers_wide && es_always_parallel;
  return kernel->prefers_wide || launch->row * launch->rows < ELEMENTS_THAT_FILL_A_GPU;
}

/* How many threads go along a row. */
static int64_t threads_for_row(const es_launch *launch) {
  bool batches = launch->kernel->walk == ES_BATCHING && launch->row >= ES_BATCH * ES_WARP &&
                 launch->row * launch->rows >= ELEMENTS_WORTH_BATCHING;
  return batches ? es_divide_up(launch->row, ES_BATCH) : launch->row;
}

/* Short rows share a block. A block has whole warps, and a kernel of rank 1 no second axis. */
static es_extents block_of(const es_launch *launch, int64_t threads) {
  int64_t most = launch->scratch_bytes ? ES_WARP : ES_BLOCK, widest = most;
  /* Neighbouring rows often read the same lines, or leave a loop at about the same time. */
  if (threads < launch->row && launch->rows >= ES_BLOCK / BATCHING_WIDTH) widest = BATCHING_WIDTH;
  if (launch->kernel->walk == ES_DIVERGING && launch->rows >= PATCH_HEIGHT)
    widest = PATCH_WIDTH, most = es_least(most, PATCH_WIDTH * PATCH_HEIGHT);
  int64_t width = power_of_two_for(threads, launch->rows == 1 ? ES_WARP : 1, widest);
  return (es_extents){width, power_of_two_for(launch->rows, es_divide_up(ES_WARP, width), most / width)};
}

static shape shape_of(const es_launch *launch) {
  if (launch->tiles_down) {
    es_extents grid = {launch->tiles_down, es_least(launch->tiles_across, MOST_ALONG_Y)};
    return (shape){.grid = grid, .block = {ES_BLOCK, 1}};
  }
  shape s = {is_wide(launch)};
  int64_t along_row = s.is_wide ? launch->row : threads_for_row(launch);
  s.block = s.is_wide ? (es_extents){power_of_two_for(launch->width, ES_WARP, ES_BLOCK), 1}
                      : block_of(launch, along_row);
  es_extents at_once = s.is_wide ? (es_extents){1, 1} : s.block; /* the elements of one block */
  int64_t most = launch->combine ? REDUCING_BLOCKS : INT64_MAX, each = at_once.x * at_once.y;
  if (launch->scratch_bytes)
    most = es_least(most, es_most(SCRATCH_BYTES / launch->scratch_bytes / each, 1));
  s.grid.x = es_least(es_divide_up(along_row, at_once.x), es_least(most, MOST_ALONG_X));
  s.grid.y = es_least(es_divide_up(launch->rows, at_once.y), es_least(most / s.grid.x, MOST_ALONG_Y));
  s.blocks = (int64_t)s.grid.x * s.grid.y;
  s.elements_at_once = s.blocks * each;
  return s;
}

/* ---- Before the kernel ---- */

/* What cannot fit must not first drive everything else out. */
static bool could_fit(const es_footprint *footprint) {
  static es_ranges all;
  all.count = 0;
  for (int64_t at = 0; at < footprint->count; at++)
    es_ranges_set(&all, (es_range){footprint->hulls[at].first, footprint->hulls[at].end});
  return es_bytes_in(&all, ES_EVERYTHING) <= es_device_capacity();
}

static bool map_footprint(const es_footprint *footprint) {
  for (int64_t at = 0; at < footprint->count; at++) es_pin(footprint->hulls[at]);
  for (int64_t at = 0; at < footprint->count; at++)
    if (!es_map_range(footprint->hulls[at], footprint->wholes[at])) return false;
  return true;
}

/* The table through which a kernel finds what components point at. */
static es_block list_mappings(const es_launch *launch, const es_footprint *footprint,
                              es_context *context) {
  static es_mapping *table;
  static int64_t room;
  int64_t count = 0;
  for (int64_t at = footprint->first_linked; at < footprint->count; at++) {
    const es_region *region = es_region_at(footprint->pieces[at].first);
    if (count && table[count - 1].first >= region->host.first) continue;
    ES_MAKE_ROOM(table, count, room);
    table[count++] = (es_mapping){region->host.first, region->shift};
  }
  context->mapping_count = count;
  context->first_shift = count ? table[0].shift : 0;
  es_block block = count > 1 ? es_take_block(count * sizeof *table) : (es_block){0};
  if (!block.address) return block;
  es_copy_to_device(block.address, table, count * sizeof *table);
  es_note_bytes(launch->kernel->site, count * sizeof *table, 0);
  context->mappings = (es_mapping *)block.address;
  return block;
}

/* Bytes that only a doubtful pointer leads to may belong to anything. So they do not stay on the
   device, and only those that the kernel changes come back. So it is with what MPI is using. */
static es_ranges borrowed; /* the tag says whether the kernel may store there */

static void borrow(es_range piece, bool is_written) {
  if (piece.tag & ES_DOUBTFUL)
    ES_EACH_RUN(run, es_first_out, &es_on_gpu, piece)
      es_ranges_set(&borrowed, (es_range){run.first, run.end, is_written});
  ES_EACH_RUN(run, es_first_in, &es_in_messages, piece)
    es_ranges_set(&borrowed, (es_range){run.first, run.end, is_written});
}

static void upload(const es_launch *launch, const es_footprint *footprint) {
  int site = launch->kernel->site;
  for (int each = 0; each < launch->operand_count; each++)
    launch->operands[each].device = (uintptr_t)launch->operands[each].host;
  for (int64_t at = 0; at < footprint->count; at++) {
    es_range piece = footprint->pieces[at];
    es_region *region = es_region_at(piece.first);
    region->is_shared |= (piece.tag & ES_SHARED) != 0;
    if (at < footprint->first_linked) {
      es_operand *operand = &launch->operands[footprint->hulls[at].tag];
      operand->device = (uintptr_t)operand->host + region->shift;
    }
    if ((piece.tag & (ES_READS | ES_DOUBTFUL)) == ES_READS)
      ES_EACH_RUN(run, es_first_out, &es_in_messages, piece) es_upload(site, run);
  }
  borrowed.count = 0;
  for (int is_written = 0; is_written <= 1; is_written++)
    EACH_PIECE(piece, footprint)
      if (!(piece->tag & ES_WRITES) == !is_written) borrow(*piece, is_written);
}

static void *host_buffer(int site, int64_t bytes) {
  void *memory = __real_realloc(NULL, es_most(bytes, 1));
  if (!memory) es_fail(site, "out of memory");
  return memory;
}

/* Gives the borrowed bytes as they were sent. */
static char *send_borrowed(int site) {
  char *sent = host_buffer(site, es_bytes_in(&borrowed, ES_EVERYTHING)), *next = sent;
  ES_EACH_RUN(run, es_first_in, &borrowed, ES_EVERYTHING) {
    const es_region *region = es_region_at(run.first);
    run.end = es_least(run.end, region->host.end);
    memmove(next, (void *)run.first, es_size_of(run));
    es_copy_to_device(run.first + region->shift, next, es_size_of(run));
    es_note_bytes(site, es_size_of(run), 0);
    next += es_size_of(run);
  }
  return sent;
}

/* ---- After it ---- */

static void take_back_borrowed(int site, const char *sent) {
  ES_EACH_RUN(run, es_first_in, &borrowed, ES_EVERYTHING) {
    const es_region *region = es_region_at(run.first);
    run.end = es_least(run.end, region->host.end);
    if (run.tag) {
      char *now = host_buffer(site, es_size_of(run)), *host = (char *)run.first;
      es_copy_to_host(now, run.first + region->shift, es_size_of(run));
      es_note_bytes(site, 0, es_size_of(run));
      for (int64_t at = 0; at < es_size_of(run); at++)
        if (now[at] != sent[at]) host[at] = now[at];
      __real_free(now);
    }
    sent += es_size_of(run);
  }
}

static void settle(int site, const es_footprint *footprint) {
  *es_bytes_fetched(site) = 0;
  EACH_PIECE(piece, footprint) {
    if (!(piece->tag & ES_WRITES)) continue;
    if (piece->tag & ES_DOUBTFUL)
      ES_EACH_RUN(run, es_first_out, &borrowed, *piece) es_mark_stored(site, run, false);
    else
      ES_EACH_RUN(run, es_first_out, &es_in_messages, *piece)
        es_mark_stored(site, run, !(piece->tag & ES_POINTERS));
  }
  EACH_PIECE(piece, footprint) if (piece->tag & ES_FLEETING) es_acquire(*piece, ES_TO_WRITE);
  es_honour_holds();
}

static void combine_partials(const es_launch *launch, es_block partials, int64_t blocks) {
  char *each = host_buffer(launch->kernel->site, blocks * launch->total_size);
  es_copy_to_host(each, partials.address, blocks * launch->total_size);
  for (int64_t block = 0; block < blocks; block++)
    launch->combine(launch->total, each + block * launch->total_size);
  __real_free(each);
}

/* ---- The whole ---- */

/* False if the device has no room or the kernel strays. Then the CPU can do the work. */
static bool run_on_device(const es_launch *launch, const es_footprint *footprint) {
  es_kernel *kernel = launch->kernel;
  shape s = shape_of(launch);
  es_context context = {.scratch_bytes = launch->scratch_bytes};
  es_block partials = {0}, scratch = {0}, mappings = {0}, spare = {0};
  es_begin_use();
  bool fits = map_footprint(footprint);
  if (fits && launch->combine) {
    partials = es_take_block(s.blocks * launch->total_size);
    fits = (context.partials = (void *)partials.address);
  }
  if (fits && launch->scratch_bytes) {
    scratch = es_take_block(s.elements_at_once * launch->scratch_bytes);
    fits = (context.scratch = (char *)scratch.address);
  }
  int64_t spare_bytes = es_find_overwritten(footprint, s.is_wide);
  if (fits && spare_bytes) {
    spare = es_take_block(spare_bytes);
    fits = spare.address;
  }
  if (fits) {
    mappings = list_mappings(launch, footprint, &context);
    fits = context.mapping_count <= 1 || mappings.address;
  }
  if (fits) {
    launch->parameters[0] = &context;
    if (launch->stray_signal) *launch->stray_signal = es_stray_signal();
    upload(launch, footprint);
    char *sent = send_borrowed(kernel->site);
    es_copy_overwritten(spare, false);
    fits = es_start_kernel(kernel->site, s.is_wide ? kernel->wide_name : kernel->name,
                           s.is_wide ? &kernel->wide_function : &kernel->function, s.grid, s.block,
                           launch->parameters);
    if (fits && es_may_stray(footprint) && es_has_strayed()) {
      es_copy_overwritten(spare, true);
      kernel->has_strayed = true;
      fits = false;
    }
    if (fits) take_back_borrowed(kernel->site, sent);
    __real_free(sent);
  }
  if (fits && launch->combine) combine_partials(launch, partials, s.blocks);
  if (fits) settle(kernel->site, footprint);
  es_return_block(partials), es_return_block(scratch), es_return_block(mappings);
  es_return_block(spare);
  return fits;
}

/* The driver needs memory of its own to start a kernel, and we may be holding all of it. Or a
   region may be larger than this launch needs. */
static bool run_afresh(const es_launch *launch, const es_footprint *footprint) {
  if (launch->kernel->has_strayed) return false;
  es_acquire(ES_EVERYTHING, ES_TO_WRITE);
  es_release_unused(ES_EVERYTHING);
  es_empty_pool();
  return run_on_device(launch, footprint);
}

static void warn_of_no_room(int site) {
  static bool has_warned;
  if (has_warned) return;
  has_warned = true;
  fprintf(stderr, "%s:%d: warning: the GPU has too little memory, so statements that do not fit "
                  "run on the CPU\n", es_records[site]->source->file, es_records[site]->source->line);
}

/* A failed launch may have sent data that is not to stay, so that too is taken back. */
static void hand_to_host(const es_footprint *footprint) {
  es_acquire_each(&footprint->beyond[0], ES_TO_READ);
  es_acquire_each(&footprint->beyond[1], ES_TO_WRITE);
  EACH_PIECE(piece, footprint) if (piece->tag & ES_READS) es_acquire(*piece, ES_TO_READ);
  EACH_PIECE(piece, footprint)
    if (piece->tag & (ES_WRITES | ES_FLEETING)) es_acquire(*piece, ES_TO_REPLACE);
}

/* Why a GPU would not compute as the program expects, or NULL. It rounds to nearest, keeps subnormal
   numbers, traps nothing and raises no flags. */
static const char *unlike_a_gpu(int site, uint64_t state) {
#if defined __x86_64__
  const uint64_t flushing = 0x8040; /* both bits, as -Ofast sets them */
#else
  const uint64_t flushing = 1ull << 56;
#endif
  const uint64_t changed = (state & ~(uint64_t)ES_EXCEPTION_FLAGS) ^ ES_USUAL_MODES;
  if (es_imports_now().reads_flags) return "the program reads exception flags, and a GPU raises none";
  if (!changed) return NULL;
  if (es_without_traps(state) != state) return "floating-point exceptions trap, and on a GPU none does";
  if (changed & ~flushing) return "the program has changed the rounding mode";
  /* -Ofast allows subnormal numbers to be lost, but does not promise it. */
  bool is_optional = changed == flushing && !es_imports_now().sets_underflow &&
                     !es_records[site]->unit->images->is_strict;
  return is_optional ? NULL : "subnormal numbers are to be flushed to zero, and a GPU keeps them";
}

static bool offload(const es_launch *launch, bool is_free, uint64_t float_state) {
  const char *hindrance = is_free ? unlike_a_gpu(launch->kernel->site, float_state) : NULL;
  es_allow_for_unseen_messages();
  const es_footprint *footprint = es_footprint_of(launch);
  bool runs = is_free && !footprint->is_out_of_reach && !launch->kernel->has_strayed &&
              (es_device_setting == ES_CUDA_DEVICE || es_repays(launch, footprint)) && es_finds_gpu();
  if (runs && hindrance) es_warn_of_cpu(hindrance);
  runs = runs && !hindrance && es_open_device() && es_has_kernels(launch->kernel->site);
  if (runs) {
    runs = could_fit(footprint) && (run_on_device(launch, footprint) || run_afresh(launch, footprint));
    if (!runs && !launch->kernel->has_strayed) warn_of_no_room(launch->kernel->site);
    if (!runs) es_honour_holds();
  }
  if (!runs) hand_to_host(footprint);
  EACH_PIECE(piece, footprint) es_release_unused(*piece);
  if (runs && esharp_profiling) es_wait_for_device(); /* or its time would be some later site's */
  launch->kernel->has_run |= runs;
  return runs;
}

bool es_offload(const es_launch *launch) {
  bool is_free = !es_in_parallel_region() && !es_is_ending;
  bool has_run = is_free && es_device_setting == ES_CUDA_DEVICE; /* if there is nothing to do */
  bool matters = esharp_on_device || (is_free && es_may_repay(launch));
  if (launch->row > 0 && launch->rows > 0 && matters) {
    /* Our own arithmetic must raise no exception that STOP would report. */
    const uint64_t float_state = es_float_state();
    fenv_t modes;
    feholdexcept(&modes);
    es_lock();
    has_run = offload(launch, is_free, float_state);
    es_unlock();
    fesetenv(&modes);
  }
  if (has_run) es_note_run(launch->kernel->site, ES_CUDA, 1);
  return has_run;
}
