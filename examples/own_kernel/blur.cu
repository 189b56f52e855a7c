// A block stages a piece of a column in shared memory, with one more point at each end.
#pragma esharp threads(size(from, 1), size(from, 2)) block(64)
extern "C" __global__ void blur(const float *from, long long n, long long m,
                                float *to, long long to_n, long long to_m) {
  __shared__ float piece[64 + 2];
  const long long first = blockIdx.x * 64ll, i = first + threadIdx.x, column = blockIdx.y * n;
  for (int at = threadIdx.x; at < 64 + 2; at += 64)
    piece[at] = from[column + min(max(first + at - 1, 0ll), n - 1)];
  __syncthreads();
  const float *own = &piece[threadIdx.x + 1];
  if (i < n) to[column + i] = 0.25f * ((own[-1] + own[1]) + 2 * own[0]);
}
