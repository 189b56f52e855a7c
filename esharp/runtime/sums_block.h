/* Template: adds whole blocks of terms to a sum, in vectors of BYTES, until one fails.
   Returns how many terms it has added. */

TARGET static int64_t NAMED(add_blocks, REAL, BYTES)(REAL *sum, const REAL *terms, int64_t count) {
  typedef REAL reals __attribute__((vector_size(BYTES), aligned(1), may_alias));
  typedef BITS integers __attribute__((vector_size(BYTES)));
  enum { LANES = BYTES / sizeof(REAL), EXPONENTS = 1 << (8 * sizeof(REAL) - 1 - FRACTION) };
  const BITS magnitude = ((uint64_t)EXPONENTS << FRACTION) - 1;

  /* The sum lies between `power` and twice that. Nothing below may overflow or be subnormal. */
  union { REAL real; BITS bits; } start = {*sum}, power, half_unit;
  BITS exponent = (start.bits & magnitude) >> FRACTION;
  if (exponent < 2 * FRACTION || exponent > EXPONENTS - 4) return 0;
  power.bits = exponent << FRACTION;
  half_unit.bits = (exponent - FRACTION - 1) << FRACTION;

  const REAL shift = power.real + power.real / 2; /* adding it rounds a small term to the unit */
  const REAL sign = start.bits < 0 ? -1 : 1;
  integers lanes;
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;

  REAL size = sign * start.real;
  int64_t done = 0;
  for (; done + BLOCK <= count; done += BLOCK) {
    reals net[2] = {{0}}, gross[2] = {{0}};
    integers ties = {0}; /* negative if there is one */
#pragma GCC unroll 2
    for (int i = 0; i < BLOCK; i += 2 * LANES)
#pragma GCC unroll 2
      for (int n = 0; n < 2; n++) {
        reals term = *(const reals *)(terms + done + i + n * LANES), rounded = term + shift - shift;
        ties |= half_unit.bits - 1 - ((integers)(term - rounded) & magnitude);
        net[n] += rounded;
        gross[n] += (reals)((integers)rounded & magnitude);
      }
    net[0] += net[1], gross[0] += gross[1];
#pragma GCC unroll 4
    for (int span = LANES / 2; span; span /= 2) {
      net[0] += __builtin_shuffle(net[0], lanes ^ span);
      gross[0] += __builtin_shuffle(gross[0], lanes ^ span);
      ties |= __builtin_shuffle(ties, lanes ^ span);
    }
    if (ties[0] < 0 || !__builtin_isless(gross[0][0], power.real / 4)) break;

    /* However the terms are ordered, the sum's size stays between these two ends. */
    REAL growth = sign * net[0][0];
    REAL least = size - (gross[0][0] - growth) / 2, most = size + (gross[0][0] + growth) / 2;
    if (least <= power.real || most >= 2 * power.real) break;
    size += growth;
  }
  *sum = sign * size;
  return done;
}

#undef BYTES
#undef TARGET
