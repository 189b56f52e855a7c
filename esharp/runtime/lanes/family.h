/* Template: all that belongs to the family of N lanes, in the order in which it is needed. */

#define VECTOR_TYPE(name, scalar) \
  typedef scalar JOIN(name, x, N) __attribute__((vector_size(N * sizeof(scalar))))
VECTOR_TYPE(i8, int8_t);
VECTOR_TYPE(i16, int16_t);
VECTOR_TYPE(i32, int32_t);
VECTOR_TYPE(i64, int64_t);
VECTOR_TYPE(u8, uint8_t);
VECTOR_TYPE(u16, uint16_t);
VECTOR_TYPE(u32, uint32_t);
VECTOR_TYPE(u64, uint64_t);
VECTOR_TYPE(f32, float);
#if N == HALF
VECTOR_TYPE(f64, double);
#endif
#undef VECTOR_TYPE

/* The integers that fill one register. */
#if N == HALF
#define MASK_LANES I64
#else
#define MASK_LANES I32
#endif

#include "mask.h"

#define TEMPLATE "register.h"
#include "each_type.h"

#if N == WHOLE
#include "halves.h"
#endif

#include "convert.h"

#define TEMPLATE "arithmetic.h"
#include "each_type.h"

#include "divide.h"

#define TEMPLATE "exp_log.h"
#include "each_type.h"

#define TEMPLATE "bits.h"
#include "each_type.h"

#include "addresses.h"

#define TEMPLATE "gather.h"
#include "each_type.h"

#define TEMPLATE "memory.h"
#include "each_type.h"

#define TEMPLATE "near.h"
#include "each_type.h"

#define TEMPLATE "records.h"
#include "each_type.h"

#define TEMPLATE "rows.h"
#include "each_type.h"

ES_INLINE int OF_MASK(count)(MASK on) { return __builtin_popcount(OF_MASK(es_bits)(on)); }

/* For each lane, the number of live lanes below it. */
ES_INLINE I32 OF(I32, ranks)(MASK on) {
  I32 lanes = OF(I32, lanes)(), own = OF(I32, select)(on, OF(I32, splat)(1), (I32){0}), sums = own;
#define ADD_BELOW(n) \
  if (1 << n < N) sums += __builtin_shuffle((I32){0}, sums, lanes + N - (1 << n));
  EACH_OF_4(ADD_BELOW)
#undef ADD_BELOW
  return sums - own;
}

#define TEMPLATE "pack.h"
#include "each_type.h"

#if N == WHOLE
#include "overwide.h"
#endif

#undef MASK_LANES
