/* Template: checks the masks and each type of the family with N lanes. */

#define MASK JOIN(mask, N)
#define OF_MASK(name) JOIN(name, _, MASK)
#define EACH_LANE for (int l = 0; l < N; l++)

APART MASK OF_MASK(from_bits)(unsigned live) {
  JOIN(i32x, N) bits = (int)live >> JOIN(lanes_i32x, N)() & 1;
  return JOIN(ne_i32x, N)(bits, JOIN(splat_i32x, N)(0));
}

APART unsigned OF_MASK(to_bits)(MASK m) {
  unsigned live = 0;
  EACH_LANE live |= OF_MASK(lane)(m, l) << l;
  return live;
}

APART void OF_MASK(check)(void) {
  unsigned all = (1u << N) - 1;
  for (unsigned live = 0; live <= all; live++) {
    unsigned other = random_live(N);
    MASK m = OF_MASK(from_bits)(live), o = OF_MASK(from_bits)(other);
    CHECK(OF_MASK(to_bits)(m) == live);
    CHECK(OF_MASK(to_bits)((m & ~o) | (~m & o)) == (live ^ other));
    CHECK(OF_MASK(to_bits)(m ^ o) == (live ^ other));
    CHECK(OF_MASK(any)(m) == (live != 0) && OF_MASK(any)(~m) == (live != all));
    CHECK(OF_MASK(all)(m) == (live == all) && OF_MASK(all)(~m) == (live == 0));
    CHECK(OF_MASK(to_bits)(OF_MASK(splat)(live & 1)) == (live & 1 ? all : 0));
  }
  for (int round = 0; round < ROUNDS; round++) {
    int64_t count = round <= N ? round : random_integer();
    unsigned expected = count <= 0 ? 0 : count >= N ? all : (1u << count) - 1;
    CHECK(OF_MASK(to_bits)(OF_MASK(first)(count)) == expected);
  }
}

#define REAL 0
#define KIND i8
#include "lanes_type_checks.h"
#define KIND i16
#include "lanes_type_checks.h"
#define KIND i32
#include "lanes_type_checks.h"
#define KIND i64
#include "lanes_type_checks.h"
#undef REAL
#define REAL 1
#define KIND f32
#include "lanes_type_checks.h"
#if N == FEW
#define KIND f64
#include "lanes_type_checks.h"
#endif
#undef REAL

static int JOIN(check_family_, N)(void) {
  OF_MASK(check)();
  int types = JOIN(check_i8x, N)() + JOIN(check_i16x, N)() + JOIN(check_i32x, N)() +
              JOIN(check_i64x, N)() + JOIN(check_f32x, N)();
#if N == FEW
  types += JOIN(check_f64x, N)();
#endif
  return types;
}
