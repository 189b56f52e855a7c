/* Masked vector operations for generated kernels, at the build machine's vector width.

   There are two families of types. The one with ES_VECTOR_BYTES / 8 lanes holds every scalar. The
   one with ES_VECTOR_BYTES / 4 lanes has no doubles, and its 64-bit integers fill two registers.
   Names are concrete: load_f32x16, any_mask8, convert_f64x8_from_i32x8.

   A dead lane, one that is off in the mask `on`, never faults, traps or stores.

   The files in lanes/ are templates, which are included once for each family or type. */
#ifndef ESHARP_LANES_H
#define ESHARP_LANES_H

#include <math.h>

#include "esharp.h"
#include "esharp_scalars.h"

#if defined __AVX512F__ && defined __AVX512VL__ && defined __AVX512DQ__ && defined __AVX512BW__
#define ES_VECTOR_BYTES 64
#elif defined __AVX2__
#define ES_VECTOR_BYTES 32
#else
#define ES_VECTOR_BYTES 16
#endif

/* With ES_PORTABLE_LANES, any machine can test the code that uses no intrinsics. */
#if defined __x86_64__ && !(defined ES_PORTABLE_LANES && ES_VECTOR_BYTES == 16)
#define ES_X86
#include <immintrin.h>
#elif defined __aarch64__ && !defined ES_PORTABLE_LANES
#define ES_NEON
#include <arm_neon.h>
#endif

/* On AMD's cores the prefetcher learns nothing from the instruction that gathers. A load for each
   of 8 lanes is nearly as quick in the cache, and twice as quick beyond it. */
#ifdef __SSE4A__
#define ES_GATHERS_ARE_BLIND
#endif

#define ES_INLINE static inline __attribute__((always_inline))
#define ES_NESTED inline __attribute__((always_inline))
#define ES_OUT_OF_LINE static __attribute__((noinline, unused))

/* Code that takes little of a run's time gets less of the build's. ES_COLD is for the loops of a
   kernel that seldom runs, and ES_GLUE for what only hands a kernel to the runtime. */
#ifdef __OPTIMIZE__
#define ES_COLD __attribute__((optimize("O1,no-thread-jumps,no-tree-dominator-opts,no-tree-pta")))
#define ES_GLUE __attribute__((optimize("Og")))
#define ES_PLAIN __attribute__((optimize("O3,tree-vectorize"))) /* gcc gives its loops lanes */
#else
#define ES_PLAIN
#define ES_COLD
#define ES_GLUE
#endif

#define ES_UNROLLED _Pragma("GCC unroll 16")
#define ES_EACH_LIVE_LANE(mask, on)                                                     \
  for (unsigned es_live = es_bits_##mask(on), lane; es_live && (lane = __builtin_ctz(es_live), 1); \
       es_live &= es_live - 1)

#define ES_LIKELY(condition) __builtin_expect(condition, 1)

/* How many of the `count` elements from `first` lie on its side of a cut. */
ES_INLINE int64_t es_before_cut(int64_t first, int64_t count, int64_t cut) {
  return cut > first && cut - first < count ? cut - first : count;
}

/* How many of them make whole vectors, or else lie within one. So a cut moves no later element to
   another vector, and where a chunk starts changes nothing. */
ES_INLINE int64_t es_within_vector(int64_t first, int64_t count, int lanes) {
  int64_t room = lanes - ((first - 1) & (lanes - 1));
  return count <= room ? count : room < lanes ? room : count & -lanes;
}

/* For a kernel that refills its lanes. A strip's last trips leave lanes idle, so it is as long as
   it can be with enough strips to share out. The slots have room for a vector past the last. */
enum { ES_MOST_IN_A_STRIP = 1024, ES_SLOTS = ES_MOST_IN_A_STRIP + 16 };
static inline void es_cut_into_strips(es_space *space) {
  int64_t elements = 1;
  for (int axis = 0; axis < space->rank; axis++) elements *= space->extent[axis];
  while (space->lanes < ES_MOST_IN_A_STRIP && elements >= 64 * space->lanes) space->lanes *= 2;
}

/* What dead lanes read, and where they store. Each holds the fields of one Move. */
#define ES_RECORD_BYTES 256
static const char es_zeros[ES_RECORD_BYTES] __attribute__((aligned(ES_VECTOR_BYTES), unused));

/* For a load that goes from column to column. Later vectors will want what lies below it. */
ES_INLINE void es_foresee(const void *p) { __builtin_prefetch((const char *)p + 512); }

/* Makes streamed stores visible to other threads. */
ES_INLINE void es_end_streaming(bool streams) {
#ifdef ES_X86
  if (streams) _mm_sfence();
#endif
  (void)streams;
}

/* ---- The templates' vocabulary, which kernels do not see ---- */

#define PASTE(a, b, c, d, ...) a##b##c##d
#define JOIN(...) PASTE(__VA_ARGS__, , , )

/* Repetition by the preprocessor: a loop would keep the vector in memory until it was unrolled. */
#define EACH_OF_2(step) step(0) step(1)
#define EACH_OF_4(step) EACH_OF_2(step) step(2) step(3)
#define EACH_OF_8(step) EACH_OF_4(step) step(4) step(5) step(6) step(7)
#define EACH_OF_16(step) \
  EACH_OF_8(step) step(8) step(9) step(10) step(11) step(12) step(13) step(14) step(15)
#define EACH_LANE(step) JOIN(EACH_OF_, N)(step)
#define LANE_NUMBER(lane) lane,

/* The family has N lanes. */
#define I8 JOIN(i8x, N)
#define I16 JOIN(i16x, N)
#define I32 JOIN(i32x, N)
#define I64 JOIN(i64x, N)
#define F32 JOIN(f32x, N)
#define F64 JOIN(f64x, N)
#define MASK JOIN(mask, N)
#define ALL_BITS ((1u << N) - 1)

/* The type T has N lanes of the scalar S. INTEGERS has lanes of the same size. */
#define T JOIN(LETTER, BITS, x, N)
#define S JOIN(es_, LETTER, BITS)
#define INTEGERS JOIN(i, BITS, x, N)

#define OF(type, name) JOIN(name, _, type)
#define OF_T(name) OF(T, name)
#define OF_MASK(name) OF(MASK, name)
#define CONVERT(to, from) JOIN(convert_, to, _from_, from)

/* An intrinsic's argument and result, for a type that may fill only part of a register. */
#define IN(v) OF_T(es_to_register)(v)
#define OUT(r) OF_T(es_from_register)(r)

typedef int8_t es_i8;
typedef int16_t es_i16;
typedef int32_t es_i32;
typedef int64_t es_i64;
typedef float es_f32;
typedef double es_f64;

/* ---- The families. The second builds on the first, which has HALF as many lanes. ---- */

/* FULL and HALVED are the prefixes of x86 intrinsics for a whole vector and for half of one. */
#if ES_VECTOR_BYTES == 64
#define HALF 8
#define WHOLE 16
#define FULL _mm512_
#define HALVED _mm256_
#elif ES_VECTOR_BYTES == 32
#define HALF 4
#define WHOLE 8
#define FULL _mm256_
#define HALVED _mm_
#else
#define HALF 2
#define WHOLE 4
#define FULL _mm_
#define HALVED _mm_
#endif

#define N HALF
#include "../lanes/family.h"
#undef N

#define N WHOLE
#include "../lanes/family.h"
#undef N

#undef PASTE
#undef JOIN
#undef EACH_OF_2
#undef EACH_OF_4
#undef EACH_OF_8
#undef EACH_OF_16
#undef EACH_LANE
#undef LANE_NUMBER
#undef I8
#undef I16
#undef I32
#undef I64
#undef F32
#undef F64
#undef MASK
#undef ALL_BITS
#undef T
#undef S
#undef INTEGERS
#undef OF
#undef OF_T
#undef OF_MASK
#undef CONVERT
#undef IN
#undef OUT
#undef HALF
#undef WHOLE
#undef FULL
#undef HALVED

#endif
