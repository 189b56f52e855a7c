// STREAM triad. Each thread moves 16 bytes of each array, the widest single access.
extern "C" __global__ void __launch_bounds__(256)
triad(double *__restrict__ a, const double *__restrict__ b, const double *__restrict__ c,
      double scale, int n) {
  unsigned pair = blockIdx.x * blockDim.x + threadIdx.x;
  if (pair < n / 2) {
    double2 x = ((const double2 *)b)[pair], y = ((const double2 *)c)[pair];
    ((double2 *)a)[pair] = make_double2(x.x + scale * y.x, x.y + scale * y.y);
  } else if (2 * pair < n) {
    a[n - 1] = b[n - 1] + scale * c[n - 1];
  }
}
