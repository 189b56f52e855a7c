/* bandwidth BYTES: prints the most bytes a second that all threads move through arrays of that size.

   It is the best of three loops that read two numbers for each that they write. Bytes are
   counted as for the programs: what the loop names, and not the line that a store fetches first. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

enum { LINE = 8, HUGE_PAGE = 2 << 20 }; /* doubles in a cache line; bytes */
static const double SECONDS_A_LOOP = 0.15;
typedef double line __attribute__((vector_size(LINE * sizeof(double))));

static void triad(line *a, const line *b, const line *c, long lines) {
#pragma omp parallel for schedule(static)
  for (long i = 0; i < lines; i++) a[i] = b[i] + 0.5 * c[i];
}

static void triad_past_the_cache(line *a, const line *b, const line *c, long lines) {
#pragma omp parallel for schedule(static)
  for (long i = 0; i < lines; i++) {
    line value = b[i] + 0.5 * c[i];
#if defined __AVX512F__
    _mm512_stream_pd((double *)&a[i], value);
#elif defined __SSE2__
    for (int k = 0; k < LINE; k += 2)
      _mm_stream_pd((double *)&a[i] + k, (__m128d){value[k], value[k + 1]});
#else
    a[i] = value;
#endif
  }
}

/* The mean, after a pass to warm up: a program must keep its speed up too. */
static double seconds_a_pass(void loop(line *, const line *, const line *, long), line *a,
                             const line *b, const line *c, long lines) {
  loop(a, b, c, lines);
  double started = omp_get_wtime();
  int passes = 0;
  for (; !passes || omp_get_wtime() < started + SECONDS_A_LOOP; passes++) loop(a, b, c, lines);
  return (omp_get_wtime() - started) / passes;
}

static double larger(double a, double b) { return a > b ? a : b; }

int main(int count, char **arguments) {
  long lines = count == 2 ? atol(arguments[1]) / (long)sizeof(line) : 0;
  line *all;
  if (lines < 3 || posix_memalign((void **)&all, HUGE_PAGE, lines * sizeof(line))) return 1;
  madvise(all, lines * sizeof(line), MADV_HUGEPAGE);
  long third = lines / 3, half = lines / 2;
#pragma omp parallel for schedule(static)
  for (long i = 0; i < third; i++) all[i] = all[third + i] = all[2 * third + i] = (line){};
  for (long i = 3 * third; i < lines; i++) all[i] = (line){};

  line *a = all, *b = a + third, *c = b + third;
  double plain = third / seconds_a_pass(triad, a, b, c, third);
  double past = third / seconds_a_pass(triad_past_the_cache, a, b, c, third);
  double in_place = half / seconds_a_pass(triad, all, all, all + half, half);
  printf("%.0f\n", 3 * sizeof(line) * larger(plain, larger(past, in_place)));
}
