/* What the driver of the drawn statements calls. For each line `number n1 n2 n3 density seconds`
   of input, it prints a line: `digest size epsilon` for each result, and a call's least time. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define BATCH_SECONDS 5e-5
#define LEAST_BATCHES 3

static double density, allowed, began, batch_began, least;
static int trips, batches;
static uint64_t state;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double uniform(void) {
  state = state * UINT64_C(6364136223846793005) + 1442695040888963407;
  return (state >> 40) * 0x1p-24;
}

int next_case_(int *number, int *n1, int *n2, int *n3) {
  if (scanf("%d %d %d %d %lf %lf", number, n1, n2, n3, &density, &allowed) != 6) return 0;
  state = *number, trips = batches = 0, least = 1e9;
  return 1;
}

/* Ends a batch of calls, and gives the size of the next, or 0. */
int next_trips_(void) {
  const double ended = now(), seconds = ended - batch_began;
  if (!trips) {
    trips = 1, began = ended;
  } else if (seconds < BATCH_SECONDS && !batches) {
    trips *= 4;
  } else {
    if (seconds / trips < least) least = seconds / trips;
    if (++batches >= LEAST_BATCHES && ended - began > allowed) {
      printf("%g\n", least), fflush(stdout);
      return 0;
    }
  }
  batch_began = now();
  return trips;
}

/* `type` is the first letter of its name, or z for complex. */
static inline void put(void *array, int64_t at, int type, int kind, double value) {
  if (type == 'r' || type == 'z') {
    if (kind == 4) ((float *)array)[at] = value;
    else ((double *)array)[at] = value;
  } else if (kind == 1) ((int8_t *)array)[at] = value;
  else if (kind == 2) ((int16_t *)array)[at] = value;
  else if (kind == 4) ((int32_t *)array)[at] = value;
  else ((int64_t *)array)[at] = value;
}

static int64_t numbers_in(int count, int type) { return type == 'z' ? 2L * count : count; }

void fill_values_(void *array, const int *count, const int *type, const int *kind) {
  for (int64_t at = 0; at < numbers_in(*count, *type); at++) {
    const double x = uniform();
    if (*type == 'c') { /* a word of up to six letters */
      char *text = memset((char *)array + at * *kind, ' ', *kind);
      for (int letters = 1 + x * 728, n = 0; letters && n < *kind; letters /= 3)
        text[n++] = 'a' + letters % 3;
    } else {
      put(array, at, *type, *kind, *type == 'l' ? x < density : *type == 'i' ? 1 + x * 100 : x + 0.5);
    }
  }
}

/* The number that the chosen share of the values is less than. */
void fill_cut_(void *scalar, const int *count, const int *type, const int *kind) {
  put(scalar, *count - 1, *type, *kind, *type == 'i' ? 1.95 + density * 100 : density + 0.5);
}

/* A permutation. */
void fill_order_(int32_t *array, const int *count) {
  for (int at = 0; at < *count; at++) {
    const int other = uniform() * (at + 1);
    array[at] = array[other], array[other] = at + 1;
  }
}

void digest_(const void *array, const int *count, const int *type, const int *kind) {
  if (*type != 'r' && *type != 'z') {
    uint32_t hash = *count;
    for (int64_t at = 0; at < (int64_t)*count * *kind; at++)
      hash = hash * 33 + ((const uint8_t *)array)[at];
    printf("%u 0 0 ", hash);
    return;
  }
  double total = 0, size = 0;
  for (int64_t at = 0; at < numbers_in(*count, *type); at++) {
    double x = *kind == 4 ? ((const float *)array)[at] : ((const double *)array)[at];
    if (x > 1e30 || x < -1e30) x = x > 0 ? 7 : -7; /* the extreme of no elements */
    total += x * (1 + at % 61), size += (1 + (x < 0 ? -x : x)) * (1 + at % 61);
  }
  printf("%.17g %g %g ", total, size, *kind == 4 ? 0x1p-23 : 0x1p-48);
}
