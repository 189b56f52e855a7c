#include "host.h"

int main(int count, char **arguments) {
  int n, rounds;
  start(count, arguments, "triad", &n, &rounds);
  size_t bytes = n * sizeof(double);
  double *a = allocate(bytes), *b = allocate(bytes), *c = allocate(bytes);
  for (int i = 1; i <= n; i++) b[i - 1] = 1 + i % 97, c[i - 1] = 2 + i % 13;
  on_device gpu_a = upload(a, bytes), gpu_b = upload(b, bytes), gpu_c = upload(c, bytes);

  double seconds, sampled = 0, total = 0;
  extents threads = {divide_up(n, ELEMENTS_FOR_A_THREAD(2)), 1}, block = {256, 1};
  for (int pass = 1; pass <= 2; pass++) {
    double started = now(), last;
    for (int round = rounds; round >= 1; round--) {
      double scale = 0.4 * round;
      LAUNCH(threads, block, GIVE(gpu_a), GIVE(gpu_b), GIVE(gpu_c), GIVE(scale), GIVE(n));
    }
    download(&last, gpu_a, bytes - sizeof last, sizeof last);
    sampled += last;
    seconds = now() - started;
  }

  download(a, gpu_a, 0, bytes);
  for (int i = 0; i < n; i++) total += a[i];
  report(seconds, sampled, total / n);
}
