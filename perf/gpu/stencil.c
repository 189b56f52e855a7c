#include "host.h"

int main(int count, char **arguments) {
  int n, rounds;
  start(count, arguments, "stencil", &n, &rounds);
  size_t pitch = n + 2, points = pitch * pitch, bytes = points * sizeof(double);
  double *u = allocate(bytes);
  for (size_t j = 0; j < pitch; j++)
    for (size_t i = 0; i < pitch; i++) u[j * pitch + i] = i % 61 + j % 43;
  on_device gpu_u = upload(u, bytes), gpu_v = upload(u, bytes);

  double seconds, sampled = 0, total = 0;
  extents threads = {n, divide_up(n, ELEMENTS_FOR_A_THREAD(4))}, block = {128, 2};
  for (int pass = 1; pass <= 2; pass++) {
    double started = now(), last;
    for (int round = 1; round <= rounds; round++) {
      LAUNCH(threads, block, GIVE(gpu_v), GIVE(gpu_u), GIVE(n));
      LAUNCH(threads, block, GIVE(gpu_u), GIVE(gpu_v), GIVE(n));
    }
    download(&last, gpu_u, (n * pitch + n) * sizeof last, sizeof last);
    sampled += last;
    seconds = now() - started;
  }

  /* Of squares, because the stencil all but keeps the plain mean, whether it is right or not. */
  download(u, gpu_u, 0, bytes);
  for (size_t i = 0; i < points; i++) total += (u[i] - 51) * (u[i] - 51);
  report(seconds, sampled, total / points);
}
