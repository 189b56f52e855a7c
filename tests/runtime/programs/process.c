/* What a process does around its sites. The first argument names a scenario, which prints "ok". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "check.h"
#include "runtime.h"

enum { ELEMENTS = 4096, SHORT = 20, LONG = 1000000 }; /* the last two are cycles of an element */
static const char *argument;

typedef struct {
  char visits[ELEMENTS];
  pthread_t owners[ELEMENTS];
} record;

static void visit(const void *untyped, es_rows *rows) {
  record *record = (void *)untyped;
  while (es_next_row(rows))
    for (int64_t i = rows->from - 1; i < rows->to; i++)
      record->visits[i]++, record->owners[i] = pthread_self();
}

/* Checks that each element is done once, and returns how often the thread changes, plus one. */
static int site(double cost) {
  record record = {0};
  es_map(0, &(es_space){1, {ELEMENTS}, 1, cost, false}, visit, &record);
  int threads = 1;
  for (int i = 0; i < ELEMENTS; i++) {
    CHECK(record.visits[i] == 1);
    threads += i > 0 && record.owners[i] != record.owners[i - 1];
  }
  return threads;
}

static void on_each_thread(es_share *share) {
  es_run_team(0, es_threads_for(ELEMENTS, 1e12), share, &(pthread_t){pthread_self()});
}

static pthread_t start(void *(*run)(void *)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
  return thread;
}

/* A thread that has been joined may be listed for a moment longer. */
static void await_being_alone(void) {
  for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;) usleep(1000);
}

/* ---- Forks ---- */

static void in_child(int generations) {
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    CHECK(site(LONG) == es_all_threads);
    if (generations > 1) in_child(generations - 1);
    exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static atomic_bool is_over;

static void *keep_working(void *unused) {
  while (!is_over) site(SHORT), site(LONG);
  return unused;
}

static void *fork_here(void *unused) { return site(LONG), in_child(1), unused; }

static void forks(void) {
  in_child(1);
  CHECK(site(LONG) == es_all_threads);
  in_child(2);
  CHECK(es_worker_count() == 0); /* or Python would warn of the fork */
  CHECK(site(LONG) == es_all_threads && system("exit 3") == 3 << 8);
  pthread_join(start(fork_here), NULL);
  pthread_t other = start(keep_working);
  for (int round = 0; round < 20; round++) in_child(1);
  is_over = true;
  pthread_join(other, NULL);
}

/* ---- Many callers ---- */

static void *call_often(void *unused) {
  for (int round = 0; round < 300; round++) {
    site(SHORT);
    if (round % 10 == 0) CHECK(site(LONG) > 1 || es_threads_with_a_cpu == 1);
    if (round % 100 == 0) es_dismiss_workers();
  }
  return unused;
}

static void callers(void) {
  pthread_t threads[4];
  for (int n = 0; n < 4; n++) threads[n] = start(call_often);
  for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);
}

/* ---- Threads that cannot be made ---- */

static atomic_int threads_left = 1 << 20;

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *given) {
  return threads_left-- > 0 ? __real_pthread_create(thread, attributes, run, given) : EAGAIN;
}

static void refused(void) {
  es_threads_with_a_cpu = es_all_threads;
  for (int allowed = 0; allowed < 3; allowed++) {
    threads_left = allowed;
    CHECK(site(LONG) == allowed + 1 && site(LONG) == allowed + 1);
    es_dismiss_workers();
  }
}

/* ---- Signals ---- */

static void signals(void) {
  sigset_t wanted, present;
  CHECK(site(LONG) == es_all_threads);
  CHECK(sigprocmask(SIG_BLOCK, NULL, &present) == 0 && !sigismember(&present, SIGTERM));
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  kill(getpid(), SIGTERM); /* fatal, if any thread takes it */
  site(LONG);
  CHECK(sigwaitinfo(&wanted, NULL) == SIGTERM);
}

static void succeed(int unused) { (void)unused, puts("ok"), exit(0); }

static void fault_in_worker(const void *caller, int thread, int threads) {
  (void)caller, (void)threads;
  if (thread == 1) *(volatile char *)guarded_memory(1).end = 0;
}

static void faults(void) {
  signal(SIGSEGV, succeed);
  on_each_thread(fault_in_worker);
  CHECK(false);
}

/* ---- Ends ---- */

static void exit_in_caller(const void *caller, int thread, int threads) {
  (void)caller, (void)threads;
  if (thread == 0) succeed(0);
  for (;;) pause();
}

static void caller_exits(void) { on_each_thread(exit_in_caller); }

static atomic_int stuck;

static void stick(const void *caller, int thread, int threads) {
  (void)caller, (void)thread, (void)threads;
  for (stuck++;;) pause();
}

static void *never_end(void *unused) { return on_each_thread(stick), unused; }

static void exit_beside_site(void) {
  start(never_end);
  while (stuck < es_all_threads) usleep(1000);
}

static void last_thread_ends(void) {
  site(LONG);
  puts("ok");
  pthread_exit(NULL);
}

static void idle(void) {
  CHECK(site(LONG) == es_all_threads);
  await_being_alone();
  CHECK(site(LONG) == es_all_threads);
}

/* ---- The user's OpenMP, in a library that comes later ---- */

static void stay_alone(void) { CHECK(site(LONG) == 1); }

static void opened_openmp(void) {
  es_threads_with_a_cpu = es_all_threads;
  CHECK(site(LONG) == es_all_threads && !es_has_openmp());
  void (*in_region)(void (*)(void)) = dlsym(dlopen(argument, RTLD_NOW), "in_region");
  in_region(stay_alone);
  CHECK(site(LONG) == es_all_threads);
}

#ifdef _OPENMP
static int mine;
#pragma omp threadprivate(mine)

static cpu_set_t affinity(void) {
  cpu_set_t cpus;
  CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
  return cpus;
}

static void check_unbound(const void *caller, int thread, int threads) {
  (void)caller, (void)threads;
  cpu_set_t cpus = affinity();
  if (thread > 0) CHECK(CPU_COUNT(&cpus) == atoi(argument));
}

static void linked_openmp(void) {
  cpu_set_t before[5];
  atomic_int arrived = 0;
#pragma omp parallel num_threads(5)
  before[mine = arrived++] = affinity();
  CHECK(es_threads_with_a_cpu == atoi(argument));
  on_each_thread(check_unbound);
  for (int round = 0; round < 100; round++) site(SHORT);
#pragma omp parallel num_threads(5)
  {
    cpu_set_t now = affinity();
    CHECK(CPU_EQUAL(&now, &before[mine]));
    stay_alone();
    arrived += mine;
  }
  CHECK(arrived == 5 + 0 + 1 + 2 + 3 + 4);
}
#endif

int main(int argc, char **argv) {
  (void)argc, argument = argv[2];
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(), puts("ok"), 0;
  SCENARIO(forks) SCENARIO(callers) SCENARIO(refused) SCENARIO(signals) SCENARIO(faults)
  SCENARIO(caller_exits) SCENARIO(exit_beside_site) SCENARIO(last_thread_ends) SCENARIO(idle)
  SCENARIO(opened_openmp)
#ifdef _OPENMP
  SCENARIO(linked_openmp)
#endif
  return 99;
}
