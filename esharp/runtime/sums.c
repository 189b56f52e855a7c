/* Adds reals in order, with the very roundings of `s = s + t(i)`, but without waiting for each.

   While a sum stays between two powers of two, all its values are multiples of one unit. To add a
   term is then to round the term to a multiple of that unit, and to add that exactly. Exact
   additions may be regrouped, so a block of terms takes a few vector instructions. That fails if
   the sum may reach a power of two, or if a term lies halfway between two multiples, since the tie
   is broken by the sum's last bit. Such a block is added term by term. */
#include "runtime.h"

enum { BLOCK = 128, LONGEST_PAUSE = 32 * BLOCK, AT_ONCE = 4 };

_Thread_local bool es_added_slowly;

static bool rounds_to_nearest(void) {
  volatile double one = 1;
  return one + 0x1.8p-53 > 1 && one + 0x1p-54 == 1;
}

/* It is -0.0, since adding 0.0 would change that. Rounding downwards has it the other way round.
   It is 1 if there is none, since any addition would flush a subnormal total. */
double esharp_idle_zero(void) {
  if (es_float_state() & ES_FLUSHING) return 1;
  volatile double one = 1, zero = one - one;
  return -zero;
}

#define PASTE(a, b, c) a##_##b##_##c
#define NAMED(a, b, c) PASTE(a, b, c)

#define REAL float
#define BITS int32_t
#define FRACTION 23
#define ADD_IN_ORDER es_add_in_order_f32
#include "sums.h"

#define REAL double
#define BITS int64_t
#define FRACTION 52
#define ADD_IN_ORDER es_add_in_order_f64
#include "sums.h"
