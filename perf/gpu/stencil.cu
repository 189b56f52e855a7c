// A five-point stencil on a square of n + 2 a side. A thread walks down four rows and keeps its
// column in registers; its left and right neighbours come from the lines that its warp has loaded.
enum { ROWS = 4 };

extern "C" __global__ void __launch_bounds__(256)
stencil(double *__restrict__ to, const double *__restrict__ from, int n) {
  int i = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  int j = 1 + ROWS * (blockIdx.y * blockDim.y + threadIdx.y);
  if (i > n || j > n) return;
  long long pitch = n + 2;
  from += j * pitch + i, to += j * pitch + i;
  if (j + ROWS - 1 <= n) {  // with no test between them, all the loads are in flight at once
    double column[ROWS + 2], sides[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS + 2; r++) column[r] = from[(r - 1) * pitch];
#pragma unroll
    for (int r = 0; r < ROWS; r++) sides[r] = from[r * pitch - 1] + from[r * pitch + 1];
#pragma unroll
    for (int r = 0; r < ROWS; r++) to[r * pitch] = 0.25 * (sides[r] + column[r] + column[r + 2]);
  } else {
#pragma unroll 1
    for (; j <= n; j++, from += pitch, to += pitch)
      *to = 0.25 * (from[-1] + from[1] + from[-pitch] + from[pitch]);
  }
}
