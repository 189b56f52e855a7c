// Black-Scholes. The maths is OpenCL's accurate kind, as in the Fortran: there is no native_exp.
static float normal_cdf(float x) {
  float density = 0.39894228f * exp(-0.5f * x * x), k = 1.0f / (1.0f + 0.2316419f * fabs(x));
  float tail = density * k * (0.319381530f + k * (-0.356563782f + k * (1.781477937f
               + k * (-1.821255978f + k * 1.330274429f))));
  return x < 0.0f ? tail : 1.0f - tail;
}

static float price(float spot, float strike, float years, int is_put,
                   float rate, float volatility) {
  float width = volatility * sqrt(years);
  float d1 = (log(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / width;
  float discounted = strike * exp(-rate * years);
  float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - width);
  return is_put ? discounted * (1.0f - n2) - spot * (1.0f - n1) : spot * n1 - discounted * n2;
}

kernel void blackscholes(global float *restrict prices, global const float *restrict spot,
                         global const float *restrict strike, global const float *restrict years,
                         global const int *restrict is_put, float rate, float volatility, int n) {
  size_t i = get_global_id(0);
  if (i < n) prices[i] = price(spot[i], strike[i], years[i], is_put[i], rate, volatility);
}
