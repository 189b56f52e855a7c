#include "host.h"

int main(int count, char **arguments) {
  int n, rounds;
  start(count, arguments, "blackscholes", &n, &rounds);
  size_t bytes = n * sizeof(float);
  float *prices = allocate(bytes), *spot = allocate(bytes), *strike = allocate(bytes);
  float *years = allocate(bytes);
  int *is_put = allocate(bytes);
  for (int i = 1; i <= n; i++) {
    spot[i - 1] = 60.0f + 0.125f * (i % 101);
    strike[i - 1] = 60.0f + 0.125f * (i % 89);
    years[i - 1] = 0.5f + 0.0625f * (i % 31);
    is_put[i - 1] = i % 7 / 4;
  }
  on_device gpu_prices = upload(prices, bytes), gpu_spot = upload(spot, bytes);
  on_device gpu_strike = upload(strike, bytes), gpu_years = upload(years, bytes);
  on_device gpu_is_put = upload(is_put, bytes);

  double seconds, sampled = 0, total = 0;
  extents threads = {divide_up(n, ELEMENTS_FOR_A_THREAD(4)), 1}, block = {256, 1};
  for (int pass = 1; pass <= 2; pass++) {
    double started = now();
    for (int round = rounds; round >= 1; round--) {
      float rate = 0.02f, volatility = 0.2f + 0.01f * (round % 16);
      LAUNCH(threads, block, GIVE(gpu_prices), GIVE(gpu_spot), GIVE(gpu_strike), GIVE(gpu_years),
             GIVE(gpu_is_put), GIVE(rate), GIVE(volatility), GIVE(n));
    }
    float last;
    download(&last, gpu_prices, bytes - sizeof last, sizeof last);
    sampled += last;
    seconds = now() - started;
  }

  download(prices, gpu_prices, 0, bytes);
  for (int i = 0; i < n; i++) total += prices[i];
  report(seconds, sampled, total / n);
}
