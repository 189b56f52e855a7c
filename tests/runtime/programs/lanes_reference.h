/* The part of the lanes test that needs no vector type: inputs, and what memory should hold. */

enum { ROUNDS = 3000, MAX_LANES = 16 };
#define APART static __attribute__((noinline, unused))
/* For code that holds no operation under test, and so may as well compile quickly. */
#define SCALAR static __attribute__((noinline, unused, optimize("O0")))

static guarded page;

/* Of any magnitude, and often next to a power of two or to a tie in rounding to a real. */
SCALAR int64_t random_integer(void) {
  uint64_t bits = random_bits(), power = UINT64_C(1) << random_bits() % 64;
  uint64_t nudge = random_bits() % 3 - 1, sign = random_bits() % 2 ? 1 : -1;
  switch (random_bits() % 5) {
    case 0: return nudge;
    case 1: return sign * (power + nudge);
    case 2: return sign * (power + (power >> (bits % 2 ? 24 : 53)) + nudge);
    default: return sign * (bits % power);
  }
}

SCALAR double random_real(void) {
  static const double special[] = {
      0,          0.5,        1.5,          2.5,          0x1.fffffep-2, 0x1.fffffffffffffp-2,
      0x1p23 + 1, 0x1p52 + 1, 0x1p23 - 0.5, 0x1p52 - 0.5, 0x1p-140,      0x1p-1060,
      1e300,      INFINITY,   NAN};
  double sign = random_bits() % 2 ? 1 : -1;
  if (random_bits() % 3 == 0) return sign * special[random_bits() % (sizeof special / 8)];
  return ldexp(random_integer(), -(int)(random_bits() % 12));
}

/* All lanes, the first few, the last few, or any. */
SCALAR unsigned random_live(int lanes) {
  unsigned all = (1u << lanes) - 1, count = random_bits() % (lanes + 1);
  switch (random_bits() % 4) {
    case 0: return all;
    case 1: return all >> count;
    case 2: return all << count & all;
    default: return all & random_bits();
  }
}

/* Tells the zeros apart, but not the NaNs. A long double holds any lane exactly. */
SCALAR bool same(long double a, long double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

/* ---- Memory ---- */

typedef struct {
  char *base;
  int64_t stride, offsets[MAX_LANES];
  int32_t indices[MAX_LANES];
  unsigned live;
  char values[MAX_LANES * 8];
} access_case;

typedef void accessor(access_case *);
typedef enum { STRIDED, BY_OFFSET, BY_INDEX } addressing;

/* Puts the live lanes against a guard page, so that the dead ones beyond them lie in it. */
SCALAR void place_strided(access_case *test, int lanes, int size) {
  int64_t lowest = INT32_MAX, highest = -INT32_MAX;
  for (int lane = 0; lane < lanes; lane++) {
    int64_t offset = test->offsets[lane] = lane * test->stride;
    if (!(test->live >> lane & 1)) continue;
    if (offset < lowest) lowest = offset;
    if (offset > highest) highest = offset;
  }
  test->base = random_bits() % 2 ? page.first - lowest : page.end - size - highest;
  if (!test->live) test->base = NULL;
}

/* Live lanes often collide, and dead ones point anywhere. The base may be null or far away. */
SCALAR void place_scattered(access_case *test, int lanes, int size, addressing how) {
  int64_t scale = test->stride, shift = (int64_t)(random_bits() % 3 - 1) * 2000000000;
  char *origin = (scale > 0) == random_bits() % 2 ? page.end - size : page.first;
  int direction = (scale > 0) == (origin == page.first) ? 1 : -1;
  test->base = how == BY_OFFSET && shift == 0 ? NULL : origin - shift * scale;
  for (int lane = 0; lane < lanes; lane++) {
    bool live = test->live >> lane & 1;
    int64_t steps = direction * (int64_t)(random_bits() % 20);
    test->indices[lane] = live ? shift + steps : (int32_t)random_bits();
    test->offsets[lane] = live ? origin + steps * scale - test->base : (int64_t)random_bits();
  }
}

SCALAR void check_access(const char *type, int lanes, int size, addressing how, int64_t stride,
                         accessor *read, accessor *write) {
  static char expected[1 << 16];
  size_t bytes = page.end - page.first;
  for (size_t i = 0; i < bytes; i++) expected[i] = page.first[i] = random_bits();
  for (int round = 0; round < ROUNDS / 10; round++) {
    access_case test = {.stride = stride, .live = random_live(lanes)};
    if (how == STRIDED) place_strided(&test, lanes, size);
    else place_scattered(&test, lanes, size, how);

    read(&test);
    bool right = true;
    for (int lane = 0; lane < lanes; lane++)
      if (test.live >> lane & 1)
        right &= !memcmp(test.values + lane * size, test.base + test.offsets[lane], size);

    if (write) {
      for (int i = 0; i < lanes * size; i++) test.values[i] = random_bits();
      for (int lane = 0; lane < lanes; lane++)
        if (test.live >> lane & 1)
          memcpy(expected + (test.base + test.offsets[lane] - page.first),
                 test.values + lane * size, size);
      write(&test);
    }
    if (right && !memcmp(expected, page.first, bytes)) continue;
    fprintf(stderr, "%s: wrong %s: addressing %d, stride %lld, live %x\n", type,
            right ? "store" : "load", how, (long long)stride, test.live);
    exit(1);
  }
}
