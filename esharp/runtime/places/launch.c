/* Takes the offer of a loop. It runs on data that stays on the places if that fits, is streamed
   through them if not, and else goes back to the CPU with its data. */
#include <fenv.h>
#include <stdio.h>
#include <string.h>

#include "launch.h"

void es_note_places(int site, int count) {
  if (count > es_records[site]->places) es_records[site]->places = count;
}

/* What cannot fit must not first drive everything else out. */
static bool could_fit(const es_portion *portion) {
  static es_ranges spans;
  const es_device *device = &portion->place->device;
  const es_footprint *footprint = portion->footprint;
  int64_t at_most = 0;
  for (int64_t at = 0; at < footprint->count; at++) {
    if (es_size_of(footprint->hulls[at]) > device->largest_buffer) return false;
    at_most += es_size_of(footprint->hulls[at]);
  }
  return at_most <= device->capacity || es_find_spans(&spans, footprint) <= device->capacity;
}

/* The driver needs memory of its own to start a kernel, and we may be holding all of it. Or a
   region may be larger than this launch needs. */
static void start_afresh(void) {
  es_begin_use();
  ES_EACH_PLACE(place) es_clear_out(place);
}

static int on_first_place(const es_work *work, const es_ranks_part *part, es_portion *portion) {
  portion->place = es_places, portion->footprint = work->whole, portion->chunk_count = part->count;
  memcpy(portion->chunks, part->chunks, part->count * sizeof *part->chunks);
  return 1;
}

static bool run_somehow(const es_work *work, const es_ranks_part *part) {
  static es_portion portions[ES_MOST_PLACES];
  const es_launch *launch = work->launch;
  const int count = part ? on_first_place(work, part, portions) : es_cut(work, portions);
  bool fits = true;
  for (int each = 0; each < count; each++) fits &= could_fit(&portions[each]);
  for (int tries = 0; fits && tries < 2; tries++) {
    if (tries) start_afresh();
    if (es_run_portions(work, portions, count)) return true;
    if (launch->kernel->has_strayed) return false;
  }
  if (part) return false;
  return launch->own_way ? launch->own_way->stream(work) : launch->rank && es_stream_loop(work);
}

static void warn_of_no_room(int site) {
  static bool has_warned;
  if (has_warned) return;
  has_warned = true;
  fprintf(stderr, "%s:%d: warning: the GPU has too little memory, so statements that do not fit "
                  "run on the CPU\n", es_records[site]->source->file, es_records[site]->source->line);
}

static bool run_on_places(const es_launch *launch, const es_footprint *footprint, const es_ranks_part *part) {
  es_kernel *kernel = launch->kernel;
  es_work work = {launch, kernel->site, footprint, es_shape_of(launch)};
  if (footprint->first_linked < footprint->count && !es_places->device.kind->has_addresses) return false;
  es_outcome outcome = es_find_functions(kernel, work.shape.is_wide);
  if (outcome == ES_NO_ROOM) start_afresh(), outcome = es_find_functions(kernel, work.shape.is_wide);
  if (outcome == ES_NO_KERNEL) return false;
  if (part) work.partials = part->partials;
  else if (launch->combine) work.partials = es_host_buffer(work.site, es_partial_bytes(&work, es_whole_loop(launch)));
  const bool has_run = outcome == ES_DONE && run_somehow(&work, part);
  if (!has_run && !kernel->has_strayed) warn_of_no_room(work.site);
  if (part) return has_run;
  if (has_run && launch->combine) es_combine_partials(&work);
  __real_free(work.partials);
  es_honour_holds();
  return has_run;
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

static bool offload(const es_launch *launch, const es_ranks_part *part, bool is_free, uint64_t float_state) {
  static es_footprint footprint;
  const char *hindrance = is_free ? unlike_a_gpu(launch->kernel->site, float_state) : NULL;
  es_allow_for_unseen_messages();
  es_weigh_dummies(launch, part ? part->chunks : NULL, part ? part->count : 0);
  es_find_footprint(&footprint, launch, part ? part->chunks : NULL, part ? part->count : 0, NULL);
  bool runs = is_free && !footprint.is_out_of_reach && !launch->kernel->has_strayed &&
              (es_device_setting == ES_NAMED_DEVICE || launch->is_demanded || es_repays(launch, &footprint)) && es_finds_gpu();
  if (runs && hindrance) es_warn_of_cpu(hindrance);
  runs = runs && !hindrance && es_open_device() && run_on_places(launch, &footprint, part);
  if (!runs) es_hand_to_host(&footprint);
  EACH_PIECE(piece, &footprint) es_release_unused(*piece);
  es_forget_doubts();
  launch->kernel->has_run |= runs;
  return runs;
}

bool es_offer_to_devices(const es_launch *launch, const es_ranks_part *part) {
  if (!es_has_driver) return false;
  bool is_free = launch->kernel->name && !es_in_parallel_region() && !es_is_ending;
  bool has_run = is_free && es_device_setting == ES_NAMED_DEVICE; /* if there is nothing to do */
  bool matters = es_place_count || (is_free && (launch->is_demanded || es_may_repay(launch)));
  if (launch->row > 0 && launch->rows > 0 && matters) {
    /* Our own arithmetic must raise no exception that STOP would report. */
    const uint64_t float_state = es_float_state();
    fenv_t modes;
    feholdexcept(&modes);
    es_lock();
    has_run = offload(launch, part, is_free, float_state);
    es_unlock();
    fesetenv(&modes);
  }
  if (has_run) es_note_run(launch->kernel->site, ES_ON_DEVICE + es_kind_in_use(), 1);
  return has_run;
}

bool es_ranks_have_data;
double es_least_to_spread;

bool es_offload(const es_launch *launch) {
  return !(es_ranks && es_ranks->propose(launch)) && es_offer_to_devices(launch, NULL);
}
