/* Runs the loops of the threads tier on our team.

   Such a loop stands in an OpenMP TEAMS construct, only so that gfortran makes a function of it. The
   link sends the one call of libgomp that this leaves to the last function of this file. */
#include "runtime.h"

typedef struct {
  void (*body)(void *);
  void *variables;
  int64_t blocks;
  uint64_t float_state;
  uint16_t wide_modes;
  pthread_t caller;
} loop;

/* esharp_team announces the loop whose construct comes next. */
static _Thread_local struct {
  bool is_due;
  int site;
  int64_t blocks;
  es_run run;
} announced;

static _Thread_local int64_t first_block, last_block;

void esharp_team(int site, int64_t blocks, double cycles, int *threads) {
  const void *loop = __builtin_return_address(0);
  announced.run = blocks > 0 ? es_start_run(site, loop, blocks, cycles) : (es_run){1, NULL};
  *threads = announced.run.threads;
  announced.is_due = true, announced.site = site, announced.blocks = blocks;
}

void esharp_blocks(int64_t *first, int64_t *last) {
  *first = first_block, *last = last_block;
}

/* x86 keeps the modes and flags of real(10) apart from the others. The flags have the same bits. */
#ifdef __x86_64__
static uint16_t wide_modes(void) {
  uint16_t modes;
  __asm__ volatile("fnstcw %0" : "=m"(modes));
  return modes;
}

static void start_wide_reals(uint16_t modes) { __asm__ volatile("fnclex; fldcw %0" : : "m"(modes)); }

static uint64_t wide_flags(void) {
  uint16_t status;
  __asm__ volatile("fnstsw %0" : "=m"(status));
  return status & ES_EXCEPTION_FLAGS;
}
#else
static uint16_t wide_modes(void) { return 0; }
static void start_wide_reals(uint16_t modes) { (void)modes; }
static uint64_t wide_flags(void) { return 0; }
#endif

/* Unlike a kernel, this is gfortran's code, and runs with the caller's traps. */
static void run_share(const void *untyped, int thread, int threads) {
  const loop *loop = untyped;
  first_block = es_part_start(loop->blocks, threads, thread) + 1;
  last_block = es_part_start(loop->blocks, threads, thread + 1);
  const bool is_caller = pthread_equal(loop->caller, pthread_self());
  if (!is_caller) start_wide_reals(loop->wide_modes);
  es_write_float_state(loop->float_state);
  loop->body(loop->variables);
  es_write_float_state(es_without_traps(es_float_state()) | (is_caller ? 0 : wide_flags()));
}

static void run_announced(void (*body)(void *), void *variables, int threads) {
  announced.is_due = false;
  const int site = announced.site;
  const es_run run = announced.run;
  if (threads > 1) {
    loop loop = {body, variables, announced.blocks, es_float_state(), wide_modes(), pthread_self()};
    threads = es_run_region(threads, run_share, &loop);
  } else {
    const bool was_inside = es_inside_site;
    first_block = 1, last_block = announced.blocks;
    es_inside_site = true;
    body(variables);
    es_inside_site = was_inside;
  }
  es_end_run(run);
  es_note_run(site, ES_THREADS, threads);
}

typedef void teams_entry(void (*body)(void *), void *variables, unsigned teams, unsigned limit,
                         unsigned flags);

__attribute__((weak)) teams_entry GOMP_teams_reg;
ES_HIDDEN teams_entry __wrap_GOMP_teams_reg;

/* A construct that was not announced is the user's own. */
void __wrap_GOMP_teams_reg(void (*body)(void *), void *variables, unsigned teams, unsigned limit,
                           unsigned flags) {
  if (announced.is_due) return run_announced(body, variables, teams);
  if (GOMP_teams_reg) return GOMP_teams_reg(body, variables, teams, limit, flags);
  /* The link has left libgomp out, so nothing asks which team it is in. */
  for (unsigned team = 0; team < es_most(teams, 1); team++) body(variables);
}
