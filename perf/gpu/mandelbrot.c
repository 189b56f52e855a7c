#include "host.h"

int main(int count, char **arguments) {
  int n, rounds;
  start(count, arguments, "mandelbrot", &n, &rounds);
  size_t pixels = (size_t)n * n, bytes = pixels * sizeof(int);
  int *image = allocate(bytes);
  on_device gpu_image = upload(image, bytes);

  double seconds, sampled = 0, total = 0;
  extents threads = {n, n}, block = {8, 16};
  for (int pass = 1; pass <= 2; pass++) {
    double started = now();
    for (int round = rounds; round >= 1; round--) {
      float left = -2.0f + 0.001f * (round % 16), pitch = 2.5f / n;
      LAUNCH(threads, block, GIVE(gpu_image), GIVE(left), GIVE(pitch), GIVE(n));
    }
    int last;
    download(&last, gpu_image, bytes - sizeof last, sizeof last);
    sampled += last;
    seconds = now() - started;
  }

  download(image, gpu_image, 0, bytes);
  for (size_t i = 0; i < pixels; i++) total += image[i];
  report(seconds, sampled, total / pixels);
}
