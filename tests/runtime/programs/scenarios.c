/* Small uses of the runtime. The first argument names one, and the others are its numbers. */
#include <fenv.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"
#include "runtime.h"

void esharp_team(int site, int64_t blocks, double cycles, int *threads);

enum { LONGER_THAN_ANY_REST = 600000 }; /* in microseconds */

static double numbers[4];
static const es_space heavy = {1, {1024}, 1, 1e9, false};

static void note_team(const void *team, int thread, int threads) {
  (void)thread, (void)threads;
  ++*(_Atomic int *)team;
}

static int team_of(int site, es_space space) {
  _Atomic int team = 0;
  int64_t vectors = es_divide_up(space.extent[0], space.lanes);
  int threads = es_threads_for(vectors, space.extent[0] * space.cost);
  es_run_team(site, threads, note_team, (void *)&team);
  return team;
}

static es_space given_space(void) { return (es_space){1, {numbers[0]}, 8, numbers[1], false}; }

static void team(void) { printf("%d\n", team_of(0, given_space())); }

static void team_after_loss(void) {
  team_of(0, given_space());
  es_note_saving(-100);
  int resting = team_of(0, given_space()), new_site = team_of(1, given_space());
  usleep(LONGER_THAN_ANY_REST * numbers[2]);
  printf("%d %d %d\n", resting, new_site, numbers[2] ? team_of(0, given_space()) : 0);
}

static void threads_tier(void) {
  int threads;
  esharp_team(0, numbers[0], numbers[1], &threads);
  printf("%d\n", threads);
}

/* If the work is uneven, the first chunk lasts until all the others are done. */
static void note_owners(const void *owners, es_rows *rows) {
  static _Atomic int done;
  while (es_next_row(rows)) {
    for (int64_t i = rows->from; i <= rows->to; i++) ((pthread_t *)owners)[i - 1] = pthread_self();
    while (rows->space->uneven && rows->from == 1 && done < 5) usleep(100);
    done++;
  }
}

static void owners(void) {
  pthread_t owners[12];
  es_map(0, &(es_space){1, {12}, 2, 1e9, numbers[0]}, note_owners, owners);
  char letters[13] = "", next = '0';
  for (int i = 0; i < 12; i++) {
    int first = 0;
    while (owners[first] != owners[i]) first++;
    letters[i] = first == i ? next++ : letters[first];
  }
  puts(letters);
}

/* ---- Nesting ---- */

static void check_thread(const void *caller, es_rows *rows) {
  (void)rows;
  CHECK(pthread_self() == *(const pthread_t *)caller);
}

static void run_inner_sites(const void *operands, es_rows *rows) {
  (void)operands, (void)rows;
  int threads;
  es_map(1, &heavy, check_thread, &(pthread_t){pthread_self()});
  esharp_team(2, 1000, 1e12, &threads);
  CHECK(threads == 1);
}

static void nested(void) {
  es_map(0, &heavy, run_inner_sites, NULL);
  es_map(0, &(es_space){1, {1}, 1, 1, false}, run_inner_sites, NULL);
#pragma omp parallel num_threads(3)
  run_inner_sites(NULL, NULL);
  printf("%d\n", team_of(3, heavy));
}

/* ---- Floating-point state ---- */

static void divide(const void *quotients, es_rows *rows) {
  volatile double one = 1, three = 3, zero = 0;
  while (es_next_row(rows))
    for (int64_t i = rows->from; i <= rows->to; i++)
      ((double *)quotients)[i - 1] = one / (i == 1024 ? zero : three);
}

static void float_state(void) {
  static double nearest[1024], upward[1024];
  es_map(0, &heavy, divide, nearest);
  printf("%d", fetestexcept(FE_DIVBYZERO) != 0);
  feclearexcept(FE_ALL_EXCEPT);
  team_of(1, heavy);
  printf(" %d", fetestexcept(FE_DIVBYZERO) != 0);
  fesetround(FE_UPWARD);
  es_map(2, &heavy, divide, upward);
  int larger = 0;
  for (int i = 0; i < 1023; i++) larger += upward[i] > nearest[i];
  printf(" %d\n", larger);
}

/* ---- Stacks, memory and failure ---- */

static void use_stack(const void *used, es_rows *rows) {
  (void)rows;
  int64_t bytes = numbers[0] * (1 << 20);
  volatile char local[bytes];
  /* From the top, and closely enough to meet the guard page. */
  for (int64_t i = bytes - 1; i >= 0; i -= 4096) local[i] = 1;
  *(_Atomic int *)used += local[bytes - 1];
}

static void stack(void) {
  _Atomic int used = 0;
  es_map(0, &heavy, use_stack, (void *)&used);
  const char *setting = getenv("OMP_STACKSIZE");
  printf("%d %s\n", used, setting ? setting : "");
}

static void allocate(void) {
  char *memory = es_allocate(1, numbers[0]);
  if (numbers[0] > 0) memset(memory, 1, numbers[0]);
  printf("%d\n", (int)((uintptr_t)memory % 128));
  es_release(memory);
  es_release(NULL);
}

static void give_up(const void *operands, es_rows *rows) {
  (void)operands, (void)rows;
  es_fail(2, "no good");
}

static void fail_everywhere(void) {
  puts("before");
  es_map(2, &heavy, give_up, NULL);
}

static void odd_file_name(void) { team_of(6, heavy); }

static void change_folder(void) {
  team_of(0, heavy);
  CHECK(chdir("..") == 0);
}

int main(int argc, char **argv) {
  for (int i = 2; i < argc; i++) numbers[i - 2] = atof(argv[i]);
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(), 0;
  SCENARIO(team) SCENARIO(team_after_loss) SCENARIO(threads_tier)
  SCENARIO(owners) SCENARIO(nested) SCENARIO(float_state) SCENARIO(stack) SCENARIO(allocate)
  SCENARIO(fail_everywhere) SCENARIO(odd_file_name) SCENARIO(change_folder)
  return 99;
}
