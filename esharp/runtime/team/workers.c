/* Keeps the worker threads: starts them, hands them their shares, and ends them.

   Each worker watches a cache line of its own, where the calling thread posts an order and later
   finds the outcome. It spins for a while, and then sleeps on a futex. A share that its worker has
   not begun when the caller has done its own is done by the caller, so a worker that sleeps or has
   no CPU holds nothing up.

   All copies of the runtime in a process share the workers. None is left when the process forks,
   when a copy whose code they run is unloaded, or when there has been no work for a while. */
#define _GNU_SOURCE
#include "workers.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "process.h"

typedef _Atomic uint32_t futex;

/* A worker is IDLE, POSTED and WORKING in turn. AWAITED is added while the caller sleeps. */
enum { IDLE = 0, POSTED = 1, WORKING = 2, AWAITED = 4, DISMISSED = 8 };

typedef struct {
  _Alignas(ES_ALIGNMENT) futex state;
  _Atomic int16_t callers_cpu, spin_microseconds;
  es_order order;
  es_outcome outcome;
  es_team *team;
  pthread_t thread;
} worker;

/* ENDING is soon over, and is waited for. */
enum { FREE, TAKEN, ENDING };
enum { BELL_BITS = 32, MOST_TEAMS = 12 };

struct es_team {
  _Alignas(ES_ALIGNMENT) atomic_int use;
  worker *workers; /* by the number of the thread, so the first is not used */
  int hired, places;
  bool is_full;    /* the system has refused a thread */
  bool has_lapsed; /* its one worker has ended, and is yet to be joined */
  uint64_t stack_bytes;
  /* A bit is set for each worker that sleeps, so that one call wakes many, and only those wanted. */
  _Alignas(ES_ALIGNMENT) futex bells[ES_MOST_THREADS / BELL_BITS];
};

static struct pool {
  es_team teams[MOST_TEAMS];
  atomic_int unloading; /* how many copies wait for the teams */
  bool has_key;
  pthread_key_t in_region; /* set in each worker, and in a caller while it has a team */
  uint64_t stack_growth;
} *pool;

#define EACH_TEAM(team) for (es_team *team = pool->teams; team < pool->teams + MOST_TEAMS; team++)

static bool is_passive;

bool es_is_on_team(void) { return pool && pool->has_key && pthread_getspecific(pool->in_region); }
uint64_t *es_stack_growth(void) { return &pool->stack_growth; }
int es_worker_count(void) { return pool ? *(volatile int *)&pool->teams->hired : 0; }

static void mark_thread(es_team *team) {
  if (pool->has_key) pthread_setspecific(pool->in_region, team);
}

/* ---- Waiting ---- */

enum { SPIN_MICROSECONDS = 3000, SPIN_BESIDE_OPENMP = 15, MICROSECONDS_BETWEEN_YIELDS = 20 };
enum { SECONDS_UNTIL_LAPSE = 1 };

/* Returns false if the deadline has passed. */
static bool sleep_on(futex *word, uint32_t seen, uint32_t bits, const struct timespec *deadline) {
  int before = errno;
  bool is_late = syscall(SYS_futex, word, FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG, seen, deadline,
                         NULL, bits) != 0 && errno == ETIMEDOUT;
  errno = before;
  return !is_late;
}

static void wake(futex *word, uint32_t bits) {
  syscall(SYS_futex, word, FUTEX_WAKE_BITSET | FUTEX_PRIVATE_FLAG, INT_MAX, NULL, NULL, bits);
}

/* Returns whether the word changed in time. Sets `spun` to the microseconds that it took, if many. */
static bool spin_while(futex *word, uint32_t value, int microseconds, double *spun) {
  enum { LOOKS_BETWEEN_CLOCKS = 64 };
  for (double started = 0, yielded = 0; microseconds;) {
    for (int look = 0; look < LOOKS_BETWEEN_CLOCKS; look++, relax())
      if (*word != value) return true;
    double now = 1e6 * es_seconds();
    if (started == 0) started = yielded = now;
    if ((*spun = now - started) > microseconds) break;
    if (now - yielded > MICROSECONDS_BETWEEN_YIELDS) sched_yield(), yielded = now;
  }
  return *word != value;
}

/* The user's OpenMP may want the CPUs back at any moment. Its own idle threads spin for long, and
   only a thread that wakes from sleep is let in before them. */
static int spin_for(int threads) {
  if (is_passive || threads > es_threads_with_a_cpu) return 0;
  return es_has_openmp() ? SPIN_BESIDE_OPENMP : SPIN_MICROSECONDS;
}

/* Wakes those that sleep among the workers numbered below `end`, whose states have been set. */
static void ring(es_team *team, int end) {
  atomic_thread_fence(memory_order_seq_cst);
  for (futex *bell = team->bells; end > 0; bell++, end -= BELL_BITS) {
    uint32_t bits = *bell & (end >= BELL_BITS ? ~0u : (1u << end) - 1);
    if (!bits) continue;
    *bell &= ~bits;
    wake(bell, bits);
  }
}

/* ---- Ending workers ---- */

static bool take(es_team *team, int use) {
  for (;; sched_yield()) {
    int found = FREE;
    if (atomic_compare_exchange_strong(&team->use, &found, use)) return true;
    if (found == TAKEN) return false;
  }
}

static void give_back(es_team *team) {
  atomic_store_explicit(&team->use, FREE, memory_order_release);
}

static void dismiss_from(es_team *team, int first) {
  for (int n = first; n <= team->hired; n++) team->workers[n].state = DISMISSED;
  ring(team, team->hired + 1);
  for (int n = first; n <= team->hired; n++) pthread_join(team->workers[n].thread, NULL);
  team->hired = first - 1;
  team->is_full = team->has_lapsed = false;
}

/* The first worker ends an idle team. Else a process whose own threads have all ended would stay. */
static bool lapse(es_team *team) {
  if (!atomic_compare_exchange_strong(&team->use, &(int){FREE}, ENDING)) return false;
  dismiss_from(team, 2);
  team->has_lapsed = true;
  give_back(team);
  return true;
}

static void dismiss_all(es_team *team) {
  dismiss_from(team, 1);
  if (team->workers) munmap(team->workers, team->places * sizeof(worker));
  team->workers = NULL, team->places = 0;
}

void es_dismiss_workers(void) {
  EACH_TEAM(team) if (take(team, ENDING)) dismiss_all(team), give_back(team);
}

/* Teams that were at work in the parent have neither their workers nor their callers here. */
static void forget_teams(void) {
  memset(pool->teams, 0, sizeof pool->teams);
  pool->unloading = 0;
}

void es_start_workers(void) {
  _Static_assert(sizeof *pool <= ES_PART_BYTES, "the pool must fit its part");
  pool = es_process_wide(ES_TEAM_PART);
  if (!pool->has_key) pool->has_key = pthread_key_create(&pool->in_region, NULL) == 0;
  const char *policy = getenv("OMP_WAIT_POLICY");
  is_passive = policy && strncasecmp(policy + strspn(policy, " \t"), "passive", 7) == 0;
  pthread_atfork(es_dismiss_workers, NULL, forget_teams);
}

static atomic_bool has_hired, is_exiting, is_unloaded;

/* What atexit was given runs before the destructors at exit, but after them at dlclose. */
static void note_exit(void) { is_exiting = true; }

/* Workers may be running this copy's code for a site of another, so an unloading waits for them. */
__attribute__((destructor)) static void end_teams(void) {
  is_unloaded = true;
  if (!has_hired) return;
  if (is_exiting || es_is_on_team()) return es_dismiss_workers();
  pool->unloading++;
  EACH_TEAM(team) {
    while (!take(team, ENDING)) usleep(100);
    dismiss_all(team), give_back(team);
  }
  pool->unloading--;
}

/* ---- A worker's life ---- */

/* Returns false if the team has lapsed. */
static bool sleep_until_rung(worker *self, int number) {
  futex *bell = &self->team->bells[number / BELL_BITS];
  uint32_t bit = 1u << number % BELL_BITS, seen = *bell |= bit;
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += SECONDS_UNTIL_LAPSE;
  for (; seen & bit && self->state == IDLE; seen = *bell)
    if (!sleep_on(bell, seen, bit, number == 1 ? &deadline : NULL)) return !lapse(self->team);
  if (seen & bit) *bell &= ~bit;
  return true;
}

/* A worker earns its spinning by its work. So one that does little beside the program's serial code
   sleeps, and the sites that cannot afford to wake it then find that they are faster alone. */
enum { SPIN_FOR_WORK = 12, MOST_EARNED_MICROSECONDS = 20000, SPIN_AFTER_SLEEP = 50 };

static void *work(void *untyped) {
  worker *self = untyped;
  int number = self - self->team->workers;
  mark_thread(self->team);
  for (double earned = SPIN_MICROSECONDS;;) {
    double spun = 0;
    bool is_called = spin_while(&self->state, IDLE, es_least(self->spin_microseconds, earned), &spun);
    earned = earned > spun ? earned - spun : 0;
    if (!is_called && !sleep_until_rung(self, number)) return NULL;
    if (!is_called && earned < SPIN_AFTER_SLEEP) earned = SPIN_AFTER_SLEEP;
    es_leave_cpu(self->callers_cpu);
    uint32_t state = self->state;
    if (state == DISMISSED) return NULL;
    if (!(state & POSTED)) continue;
    if (!atomic_compare_exchange_strong(&self->state, &state, WORKING | (state & AWAITED))) continue;
    self->outcome = self->order.run(&self->order, number);
    earned += SPIN_FOR_WORK * 1e6 * self->outcome.seconds;
    if (earned > MOST_EARNED_MICROSECONDS) earned = MOST_EARNED_MICROSECONDS;
    if (atomic_exchange(&self->state, IDLE) & AWAITED) wake(&self->state, ~0u);
  }
}

/* ---- The caller's side ---- */

static void hire(es_team *team, int threads) {
  int before = errno, first = team->hired + 1;
  if (!atomic_exchange(&has_hired, true)) atexit(note_exit);
  if (!team->workers) {
    /* The user's own malloc may have no aligned_alloc to go with it. */
    void *memory = mmap(NULL, es_all_threads * sizeof(worker), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) team->workers = memory, team->places = es_all_threads;
  }
  team->stack_bytes = es_stack_bytes;
  team->is_full = !team->workers;
  while (!team->is_full && team->hired + 1 < threads) {
    worker *new = &team->workers[team->hired + 1];
    *new = (worker){.callers_cpu = -1, .spin_microseconds = spin_for(threads), .team = team};
    if (es_can_afford_stacks(team->hired + 1) && es_create_thread(&new->thread, work, new))
      team->hired++;
    else team->is_full = true;
  }
  es_cpus cpus;
  if (es_cpus_for_workers(&cpus))
    for (int n = first; n <= team->hired; n++) es_confine(team->workers[n].thread, &cpus);
  errno = before;
}

/* While another thread has the first team, the CPUs are in use, and short work does without. */
es_team *es_take_team(int *threads) {
  es_team *team = pool->teams, *end = team + (es_needs_own_threads ? MOST_TEAMS : 1);
  if (is_unloaded || pool->unloading) end = team;
  while (team < end && !take(team, TAKEN)) team++;
  if (team < end) {
    /* A library that needs larger stacks may have been loaded since. */
    bool is_outgrown = team->stack_bytes < es_stack_bytes || team->places < *threads;
    if (team->has_lapsed || is_outgrown) dismiss_all(team);
    if (team->hired + 1 < *threads && !team->is_full) hire(team, *threads);
    *threads = es_least(*threads, team->hired + 1);
    if (*threads > 1) return team;
    give_back(team);
  }
  *threads = 1;
  return NULL;
}

static void await(worker *worker, int spin) {
  for (uint32_t state; (state = worker->state) != IDLE;) {
    if (state & AWAITED) {
      const double off_cpu = es_seconds_off_cpu();
      sleep_on(&worker->state, state, ~0u, NULL);
      es_charge_wait(off_cpu);
    } else if (!spin_while(&worker->state, state, spin, &(double){0})) {
      atomic_compare_exchange_strong(&worker->state, &state, state | AWAITED);
    }
  }
}

static void add(es_outcome *sum, es_outcome part) {
  sum->seconds += part.seconds;
  sum->raised |= part.raised;
}

es_outcome es_share_out(es_team *team, const es_order *order, int *threads) {
  worker *first = team->workers + 1, *end = team->workers + order->threads;
  const bool may_take_back = !es_needs_own_threads;
  const int spin = spin_for(order->threads);
  const int cpu = order->threads <= es_threads_with_a_cpu ? sched_getcpu() : -1;
  for (worker *each = first; each < end; each++) {
    each->order = *order;
    atomic_store_explicit(&each->callers_cpu, cpu, memory_order_relaxed);
    atomic_store_explicit(&each->spin_microseconds, spin, memory_order_relaxed);
    atomic_store_explicit(&each->state, POSTED, memory_order_release);
  }
  ring(team, order->threads);
  mark_thread(team);
  es_outcome sum = order->run(order, 0);

  bool has_yielded = false;
  for (worker *each = end - 1; each >= first; each--) {
    if (each->state != POSTED) continue;
    if (!has_yielded) sched_yield(); /* the worker may be waiting for this very CPU */
    has_yielded = true;
    if (may_take_back && atomic_compare_exchange_strong(&each->state, &(uint32_t){POSTED}, IDLE))
      each->outcome = order->run(order, each - team->workers), --*threads;
  }
  for (worker *each = first; each < end; each++) {
    await(each, spin);
    add(&sum, each->outcome);
  }
  mark_thread(NULL);
  give_back(team);
  return sum;
}
