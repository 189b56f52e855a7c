/* Under ESHARP_DEVICE=auto, whether a launch is worth making.

   The rates are those of a nominal machine, and nothing is timed, so that a program makes the same
   choices, and so prints the same bits, in every run and with any number of threads. */
#include "launch.h"

/* Cycles are those of scalar code on one core. */
static const double CORE_CYCLES = 1.2e10, TEAM_CYCLES = 1e11, TEAM_START = 2e-6, CPU_BYTES = 4e10;
static const double GPU_CYCLES = 3e12, GPU_THREAD_CYCLES = 5e8, GPU_BYTES = 8e11, LAUNCH = 5e-6;
static const double COPY_BYTES = 1.2e10, COPY_START = 1e-5;

static double longer(double a, double b) { return a > b ? a : b; }
static double copying(int64_t bytes) { return bytes ? COPY_START + bytes / COPY_BYTES : 0; }

static double cycles_of(const es_launch *launch) {
  return launch->cycles * launch->row * launch->rows;
}

/* The seconds that the GPU saves if the data is in place on both sides. */
static double saving(const es_launch *launch, double bytes) {
  double cycles = cycles_of(launch), one_core = cycles / CORE_CYCLES;
  double team = TEAM_START + cycles / TEAM_CYCLES;
  double sharers = launch->kernel->wide_name ? es_most(es_least(launch->width, ES_BLOCK), 1) : 1;
  double gpu = longer(cycles / GPU_CYCLES, launch->cycles / sharers / GPU_THREAD_CYCLES);
  gpu = LAUNCH + longer(gpu, bytes / GPU_BYTES) + (launch->combine ? COPY_START : 0);
  return longer(one_core < team ? one_core : team, bytes / CPU_BYTES) - gpu;
}

/* A quick test for while the GPU is closed. We cannot know how much work is to come, so we open it
   once it would have saved what opening costs. That at worst doubles the time of the best choice. */
bool es_may_repay(const es_launch *launch) {
  static _Thread_local double passed_up;
  double bytes = 0;
  for (int each = 0; each < launch->operand_count; each++) bytes += launch->operands[each].element_size;
  double saved = saving(launch, bytes * launch->row * launch->rows);
  if (saved <= 0) return false;
  passed_up += saved;
  return 1e3 * passed_up >= es_gpu_start_ms;
}

typedef struct {
  int64_t touched, stored;
  double each_time;      /* copies that no later launch is spared */
  double to_gpu, to_cpu; /* copies that each choice needs now, or causes later */
} traffic;

static traffic traffic_of(const es_footprint *footprint) {
  static es_ranges counted[2]; /* as read, and as written: pieces overlap */
  counted[0].count = counted[1].count = 0;
  traffic sum = {0};
  for (const es_range *piece = footprint->pieces; piece < footprint->pieces + footprint->count; piece++) {
    bool is_written = piece->tag & ES_WRITES;
    bool stays = !(piece->tag & (ES_FLEETING | ES_DOUBTFUL)) && !es_is_held(*piece);
    ES_EACH_RUN(run, es_first_out, &counted[is_written], *piece) {
      int64_t size = es_size_of(run), there = es_bytes_in(&es_on_places, run);
      sum.touched += size;
      if (piece->tag & ES_READS) {
        *(stays ? &sum.to_gpu : &sum.each_time) += copying(size - there);
        sum.to_cpu += copying(es_bytes_in(&es_not_on_host, run));
      }
      if (!is_written) continue;
      if (stays) sum.stored += size;
      else sum.each_time += copying(size - there);
      sum.to_cpu += copying(there);
    }
    es_ranges_set(&counted[is_written], *piece);
  }
  /* The CPU checks no subscript, and so needs all that one might stray into. */
  double to_stray = 0;
  for (int is_written = 0; is_written <= 1; is_written++)
    ES_EACH_RUN(run, es_first_in, &footprint->beyond[is_written], ES_EVERYTHING)
      to_stray += copying(es_bytes_in(is_written ? &es_on_places : &es_not_on_host, run));
  sum.to_cpu = longer(sum.to_cpu, to_stray);
  return sum;
}

/* Until the places are open, only the user's limit is known. */
static bool is_too_large(const es_footprint *footprint) {
  static es_ranges spans;
  double room = es_place_count ? 0 : es_device_memory;
  ES_EACH_PLACE(place) room += place->device.capacity;
  return es_find_spans(&spans, footprint) > room;
}

/* One run of a light loop never repays its copies, but many runs do. So a loop earns credit for
   each saving that it passes up, and spends it on the copies. */
bool es_can_afford(es_account *account, double saved, double price) {
  const bool must_pay = price > saved;
  /* If paying bought no free run, the host uses this data in between. Wait twice as long. */
  if (must_pay && account->has_just_paid) account->patience = 2 * account->patience + 1;
  account->has_just_paid = false;
  account->credit += saved;
  if (must_pay && account->credit < price * (1 + account->patience)) return false;
  account->has_just_paid = must_pay;
  account->credit = 0;
  return true;
}

bool es_repays(const es_launch *launch, const es_footprint *footprint) {
  static double losses; /* of an unbroken run of launches that were made only to spare a copy */
  es_kernel *kernel = launch->kernel;
  traffic moves = traffic_of(footprint);
  if (is_too_large(footprint)) return saving(launch, moves.touched) > copying(moves.touched);
  double saved = saving(launch, moves.touched) - moves.each_time;
  /* The host is taken to read as much of the result as it did last time, and at first all of it. */
  int64_t fetched = es_least(*es_bytes_fetched(kernel->site), moves.stored);
  double price = moves.to_gpu + copying(kernel->has_run ? fetched : moves.stored) - moves.to_cpu;
  if (saved <= 0) {
    losses -= saved;
    if (price + losses < 0) return true;
    if (moves.to_cpu > 0) losses = 0;
    return false;
  }
  if (!es_can_afford(&kernel->account, saved, price)) return false;
  losses = 0;
  return true;
}
