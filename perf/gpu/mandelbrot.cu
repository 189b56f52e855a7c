// Mandelbrot. The host makes each warp a patch of 8 x 4 pixels, which leave the loop together more
// often than 32 in a row do. The squares serve both the test and the next step.
extern "C" __global__ void __launch_bounds__(128)
mandelbrot(int *__restrict__ image, float left, float pitch, int n) {
  const int limit = 255;
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= n || j >= n) return;
  float cr = left + pitch * (i + 1), ci = -1.25f + pitch * (j + 1), zr = 0.0f, zi = 0.0f;
  int steps = 0;
#pragma unroll 15
  for (; steps < limit; steps++) {
    float zi_squared = zi * zi;
    if (fmaf(zr, zr, zi_squared) > 4.0f) break;
    zi = fmaf(zr + zr, zi, ci);
    zr = fmaf(zr, zr, cr - zi_squared);
  }
  image[(size_t)j * n + i] = steps;
}
