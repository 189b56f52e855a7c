// A five-point stencil on a square of n + 2 a side.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void stencil(global double *restrict to, global const double *restrict from, int n) {
  size_t i = get_global_id(0), j = get_global_id(1), pitch = n + 2, at = (j + 1) * pitch + i + 1;
  if (i < n && j < n)
    to[at] = 0.25 * (from[at - 1] + from[at + 1] + from[at - pitch] + from[at + pitch]);
}
