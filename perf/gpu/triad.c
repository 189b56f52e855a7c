#include "host.h"

int main(int count, char **arguments) {
  int n, rounds;
  start(count, arguments, "triad", &n, &rounds);
  size_t bytes = n * sizeof(double);
  double *a = allocate(bytes), *b = allocate(bytes), *c = allocate(bytes);
  for (int i = 1; i <= n; i++) b[i - 1] = 1 + i % 97, c[i - 1] = 2 + i % 13;
  on_device gpu_a = upload(a, bytes), gpu_b = upload(b, bytes), gpu_c = upload(c, bytes);

  double seconds, sampled = 0, total = 0;
  for (int pass = 1; pass <= 2; pass++) {
    double started = now(), last;
    for (int round = rounds; round >= 1; round--) {
      double scale = 0.4 * round;
      launch((extents){divide_up(n, 2), 1}, (extents){256, 1},
             (void *[]){&gpu_a, &gpu_b, &gpu_c, &scale, &n});
    }
    download(&last, gpu_a + bytes - sizeof last, sizeof last);
    sampled += last;
    seconds = now() - started;
  }

  download(a, gpu_a, bytes);
  for (int i = 0; i < n; i++) total += a[i];
  report(seconds, sampled, total / n);
}
