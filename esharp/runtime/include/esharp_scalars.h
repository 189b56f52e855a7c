/* Scalar helpers for the CPU's kernels. */
#ifndef ESHARP_SCALARS_H
#define ESHARP_SCALARS_H

#include <fenv.h>
#include <float.h>
#include <math.h>

#include "esharp.h"
#include "esharp_strings.h"

#define ES_FUNCTION static inline
#include "esharp_numbers.h"

#define es_int32(x) ((int32_t)(x))
#define es_int64(x) ((int64_t)(x))
#define es_nint32(x) (sizeof(x) == 4 ? __builtin_iroundf(x) : __builtin_iround(x))

#define ES_COMPLEX(type, re, im) __builtin_complex((type)(re), (type)(im))
#define ES_BITS(to, from, value) (((union { from source; to result; }){value}).result)
#define ES_AT(type, base, bytes) (*(type *)((uintptr_t)(base) + (bytes)))

static inline bool es_in_period(uint64_t first, uint64_t last, uint64_t period) {
  return first < period && last < period;
}

/* Rounds a value here, so that gcc cannot fuse it into the next operation. */
#if defined __x86_64__
#define ES_FLOAT_REGISTER "+v"
#define ES_VECTOR_MATH __attribute__((const))
#elif defined __aarch64__
#define ES_FLOAT_REGISTER "+w"
#define ES_VECTOR_MATH __attribute__((const, aarch64_vector_pcs))
#else
#define ES_FLOAT_REGISTER "+m"
#endif
#define ES_ROUNDED(value) \
  ({ __auto_type es_value = (value); __asm__("" : ES_FLOAT_REGISTER(es_value)); es_value; })

/* A function of the libmvec that the running system has, or else `otherwise`. A static link warns
   of any mention of dlopen, and finds none this way. */
static __attribute__((noinline, unused)) void *es_find_math(const char *symbol, void *otherwise) {
  extern void *dlsym(void *, const char *) __attribute__((weak));
  enum { LAZY = 1 };
  void *(*open)(const char *, int) = dlsym ? dlsym(NULL, "dlopen") : NULL;
  void *library = open ? open("libmvec.so.1", LAZY) : NULL;
  void *found = library ? dlsym(library, symbol) : NULL;
  return found ? found : otherwise;
}

/* libmvec is accurate only when rounding to nearest, so each of its functions has a stand-in that
   calls libm for each lane. A kernel takes one of the two by ES_MATH_FOR_MODE. */
#define ES_MATH_BY_LANES(name, vector, parameters, one_lane)         \
  ES_VECTOR_MATH static vector name##_libm parameters {              \
    for (size_t lane = 0; lane < sizeof x / sizeof x[0]; lane++)     \
      x[lane] = one_lane;                                            \
    return x;                                                        \
  }                                                                  \
  typedef ES_VECTOR_MATH vector(*name##_t) parameters;
#ifdef __x86_64__
#define ES_ROUNDS_TO_NEAREST (!(__builtin_ia32_stmxcsr() >> 13 & 3)) /* quicker than the call */
#else
#define ES_ROUNDS_TO_NEAREST (fegetround() == FE_TONEAREST)
#endif
#define ES_MATH_FOR_MODE(name) (ES_ROUNDS_TO_NEAREST ? name##_libmvec() : name##_libm)

#define ES_LINKED_MATH(name, symbol, vector, parameters, one_lane)   \
  ES_MATH_BY_LANES(name, vector, parameters, one_lane)               \
  ES_VECTOR_MATH vector name##_linked parameters __asm__(symbol);    \
  static inline name##_t name##_libmvec(void) { return name##_linked; }

/* For one that the compiler's libmvec lacks. The program then starts on a system without it. */
#define ES_LOADED_MATH(name, symbol, vector, parameters, one_lane)   \
  ES_MATH_BY_LANES(name, vector, parameters, one_lane)               \
  static name##_t name##_libmvec(void) {                             \
    static void *_Atomic found;                                      \
    if (!found) found = es_find_math(symbol, name##_libm);           \
    return (name##_t)found;                                          \
  }

/* An array of a trip's own whose size is large or not known. All trips of a chunk use one room,
   which starts as some bytes of the stack. */
static inline void *es_in_room(es_room *room, int site, int64_t bytes) {
  if (__builtin_expect(bytes > room->bytes, 0)) es_borrow(room, site, bytes);
  return room->memory;
}
static inline void es_leave_room(es_room *room) {
  if (room->is_borrowed) es_give_back(room);
}
#define ES_ROOM(name, bytes)                              \
  char es_near_##name[bytes] __attribute__((aligned(64))); \
  es_room name __attribute__((cleanup(es_leave_room))) = {es_near_##name, bytes, false}

/* ---- What libgfortran computes ---- */

float _gfortran_pow_r4_i8(float, int64_t);
double _gfortran_pow_r8_i8(double, int64_t);
_Complex float _gfortran_pow_c4_i4(_Complex float, int32_t);
_Complex float _gfortran_pow_c4_i8(_Complex float, int64_t);
_Complex double _gfortran_pow_c8_i4(_Complex double, int32_t);
_Complex double _gfortran_pow_c8_i8(_Complex double, int64_t);

float _gfortran_sind_r4(float), _gfortran_cosd_r4(float), _gfortran_tand_r4(float);
double _gfortran_sind_r8(double), _gfortran_cosd_r8(double), _gfortran_tand_r8(double);

float _gfortran_erfc_scaled_r4(float);
double _gfortran_erfc_scaled_r8(double);
static inline float es_erfc_scaled_float(float x) { return _gfortran_erfc_scaled_r4(x); }
static inline double es_erfc_scaled_double(double x) { return _gfortran_erfc_scaled_r8(x); }

#endif
