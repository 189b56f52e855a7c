// A work-group stages a piece of a column in local memory, with one more point at each end.
#pragma esharp threads(size(from, 1), size(from, 2)) block(64)
__kernel void blur(__global const float *from, long n, long m,
                   __global float *to, long to_n, long to_m) {
  __local float piece[64 + 2];
  const long first = get_group_id(0) * 64, i = get_global_id(0), column = get_global_id(1) * n;
  for (int at = get_local_id(0); at < 64 + 2; at += 64)
    piece[at] = from[column + clamp(first + at - 1, 0L, n - 1)];
  barrier(CLK_LOCAL_MEM_FENCE);
  __local const float *own = &piece[get_local_id(0) + 1];
  if (i < n) to[column + i] = 0.25f * ((own[-1] + own[1]) + 2 * own[0]);
}
