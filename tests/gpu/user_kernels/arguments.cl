#define real8 double
struct particle { real8 x; int hits; };
#define INDEX get_global_id(0)

kernel void scale_up(short n, real8 by, const float2 shift, global real8 *restrict a, global long *total) {
  if (INDEX < n) a[INDEX] = by * a[INDEX] + shift.x - shift.y;
  if (INDEX == 0) *total = n;
}

__kernel void Doubled(__global float const *v, long n, __global float *w) {
  if (INDEX < n) w[INDEX] = 2 * v[INDEX];
}

#pragma esharp threads((size(p) + 1) / 2) block(32)
kernel void hit(global struct particle *p, long n, global const char *wanted) {
  for (int i = 2 * INDEX; i < 2 * INDEX + 2 && i < n; i++) p[i].hits += wanted[i];
}

#pragma esharp threads(8, size(grid, 2) - 2) block(4, 1)
kernel void fill_inside(global int *grid) { grid[1 + INDEX + 10 * (1 + get_global_id(1))] = 7; }

#pragma esharp threads(1) block(1)
kernel void tell(global const float *v, long n, global int *result) { *result = 1; }
