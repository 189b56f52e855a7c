typedef double real8;
struct particle { real8 x; int hits; };
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

/* Not this: __global__ void scale_up(int n) { */
extern "C" __global__ void __launch_bounds__((128) * 2)
scale_up(short n, real8 by, const float2 shift, real8 *__restrict__ a, long long *total) {
  if (INDEX < n) a[INDEX] = by * a[INDEX] + shift.x - shift.y;
  if (INDEX == 0) *total = n;
}

__global__ void Doubled(float const v[], int64_t n, float *w) {
  if (INDEX < n) w[INDEX] = 2 * v[INDEX];
}

#pragma esharp threads((size(p) + 1) / 2) block(32)
__global__ void hit(particle *p, long n, const signed char *wanted) {
  for (int i = 2 * INDEX; i < 2 * INDEX + 2 && i < n; i++) p[i].hits += wanted[i];
}

#pragma esharp threads(8, size(grid, 2) - 2) block(4, 1)
__global__ void fill_inside(int *grid) { grid[1 + INDEX + 10 * (1 + blockIdx.y)] = 7; }

#pragma esharp threads(1) block(1)
__global__ void tell(const float *v, long n, int *result) { *result = 1; }
