// Mandelbrot. The squares serve both the test and the next step.
kernel void mandelbrot(global int *restrict image, float left, float pitch, int n) {
  const int limit = 255;
  int i = get_global_id(0), j = get_global_id(1);
  if (i >= n || j >= n) return;
  float cr = left + pitch * (i + 1), ci = -1.25f + pitch * (j + 1), zr = 0.0f, zi = 0.0f;
  int steps = 0;
  for (; steps < limit; steps++) {
    float zr_squared = zr * zr, zi_squared = zi * zi;
    if (zr_squared + zi_squared > 4.0f) break;
    zi = (zr + zr) * zi + ci;
    zr = zr_squared - zi_squared + cr;
  }
  image[(size_t)j * n + i] = steps;
}
