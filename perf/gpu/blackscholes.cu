// Black-Scholes. Each thread prices four options, so that every access is 16 bytes wide.
// The maths is CUDA's accurate kind, as in the Fortran: there is no __expf and no fast division.
__device__ __forceinline__ float normal_cdf(float x) {
  float density = 0.39894228f * expf(-0.5f * x * x), k = 1.0f / (1.0f + 0.2316419f * fabsf(x));
  float tail = density * k * (0.319381530f + k * (-0.356563782f + k * (1.781477937f
               + k * (-1.821255978f + k * 1.330274429f))));
  return x < 0.0f ? tail : 1.0f - tail;
}

__device__ __forceinline__ float price(float spot, float strike, float years, int is_put,
                                       float rate, float volatility) {
  float width = volatility * sqrtf(years);
  float d1 = (logf(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / width;
  float discounted = strike * expf(-rate * years);
  float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - width);  // shared, so that no warp diverges
  return is_put ? discounted * (1.0f - n2) - spot * (1.0f - n1) : spot * n1 - discounted * n2;
}

extern "C" __global__ void __launch_bounds__(256)
blackscholes(float *__restrict__ prices, const float *__restrict__ spot,
             const float *__restrict__ strike, const float *__restrict__ years,
             const int *__restrict__ is_put, float rate, float volatility, int n) {
  unsigned four = blockIdx.x * blockDim.x + threadIdx.x;
  if (four < n / 4) {
    float4 s = ((const float4 *)spot)[four], k = ((const float4 *)strike)[four];
    float4 t = ((const float4 *)years)[four];
    int4 p = ((const int4 *)is_put)[four];
    ((float4 *)prices)[four] = make_float4(
        price(s.x, k.x, t.x, p.x, rate, volatility), price(s.y, k.y, t.y, p.y, rate, volatility),
        price(s.z, k.z, t.z, p.z, rate, volatility), price(s.w, k.w, t.w, p.w, rate, volatility));
  } else {
#pragma unroll 1
    for (unsigned i = 4 * four; i < n; i++)
      prices[i] = price(spot[i], strike[i], years[i], is_put[i], rate, volatility);
  }
}
