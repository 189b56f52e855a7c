/* Template: T's comparisons, and the arithmetic that C has no vector operator for. */

#define COPY(lane) x,
ES_INLINE T OF_T(splat)(S x) { return (T){EACH_LANE(COPY)}; }
#undef COPY

ES_INLINE T OF_T(lanes)(void) { return (T){EACH_LANE(LANE_NUMBER)}; }

/* ---- To and from masks ---- */

#if ES_VECTOR_BYTES == 64

ES_INLINE T OF_T(select)(MASK m, T a, T b) { return OUT(X86(mask_mov)(IN(b), m, IN(a))); }

#if REAL
#define PREDICATE(of_integers, of_reals) _CMP_##of_reals
#else
#define PREDICATE(of_integers, of_reals) _MM_CMPINT_##of_integers
#endif
#define COMPARISON(name, operator, ...)                                    \
  ES_INLINE MASK OF_T(name)(T a, T b) {                                    \
    return JOIN(X86(cmp), _mask)(IN(a), IN(b), PREDICATE(__VA_ARGS__));    \
  }

#else

ES_INLINE T OF_T(select)(MASK m, T a, T b) {
  INTEGERS chosen = CONVERT(INTEGERS, MASK_LANES)(m);
  return (T)((chosen & (INTEGERS)a) | (~chosen & (INTEGERS)b));
}

#if REAL && ES_VECTOR_BYTES == 32
/* Unlike C's operators, these raise no exception for a NaN. */
#define COMPARISON(name, operator, of_integers, of_reals)                                        \
  ES_INLINE MASK OF_T(name)(T a, T b) {                                                          \
    return CONVERT(MASK_LANES, INTEGERS)((INTEGERS)OUT(X86(cmp)(IN(a), IN(b), _CMP_##of_reals))); \
  }
#else
#define COMPARISON(name, operator, ...) \
  ES_INLINE MASK OF_T(name)(T a, T b) { return CONVERT(MASK_LANES, INTEGERS)(a operator b); }
#endif

#endif

COMPARISON(eq, ==, EQ, EQ_OQ)
COMPARISON(ne, !=, NE, NEQ_UQ)
COMPARISON(lt, <, LT, LT_OQ)
COMPARISON(le, <=, LE, LE_OQ)
COMPARISON(gt, >, NLE, GT_OQ)
COMPARISON(ge, >=, NLT, GE_OQ)
#undef COMPARISON
#undef PREDICATE

/* ---- Minimum, maximum and magnitude. If either real is NaN, min and max give b. ---- */

#if ES_VECTOR_BYTES == 64 || (defined ES_X86 && (REAL || (defined __SSE4_1__ && BITS < 64)))
ES_INLINE T OF_T(min)(T a, T b) { return OUT(X86(min)(IN(a), IN(b))); }
ES_INLINE T OF_T(max)(T a, T b) { return OUT(X86(max)(IN(a), IN(b))); }
#else
ES_INLINE T OF_T(min)(T a, T b) { return OF_T(select)(OF_T(lt)(a, b), a, b); }
ES_INLINE T OF_T(max)(T a, T b) { return OF_T(select)(OF_T(gt)(a, b), a, b); }
#endif

#if REAL
ES_INLINE T OF_T(abs)(T v) { return (T)((INTEGERS)v & JOIN(INT, BITS, _MAX)); }
#elif ES_VECTOR_BYTES == 64 || (defined ES_X86 && defined __SSSE3__ && BITS < 64)
ES_INLINE T OF_T(abs)(T v) { return OUT(X86(abs)(IN(v))); }
#else
ES_INLINE T OF_T(abs)(T v) {
  T sign = v >> (BITS - 1);
  return (v ^ sign) - sign;
}
#endif

#if !REAL && BITS == 64
/* Only its low 32 bits are right. */
ES_INLINE T OF_T(low_product)(T a, T b) {
#ifdef ES_X86
  return OUT(JOIN(PREFIX, mul_epu32)(IN(a), IN(b)));
#else
  return a * b;
#endif
}
#endif

/* ---- Reals ---- */

#if REAL

ES_INLINE T OF_T(copysign)(T a, T b) {
  return (T)((INTEGERS)OF_T(abs)(a) | ((INTEGERS)b & JOIN(INT, BITS, _MIN)));
}

#if BYTES == 16
#define NEON(operation, v) (T) JOIN(operation, q_f, BITS)((JOIN(float, BITS, JOIN(x, N), _t))v)
#else
#define NEON(operation, v) (T) JOIN(operation, _f32)((float32x2_t)v)
#endif

ES_INLINE T OF_T(sqrt)(T v) {
#if defined ES_X86
  return OUT(X86(sqrt)(IN(v)));
#elif defined ES_NEON
  return NEON(vsqrt, v);
#else
  for (int lane = 0; lane < N; lane++) v[lane] = BITS == 32 ? sqrtf(v[lane]) : sqrt(v[lane]);
  return v;
#endif
}

#if defined ES_X86 && defined __SSE4_1__

#if BYTES == 64
#define ROUND(v, direction) OUT(X86(roundscale)(IN(v), direction | _MM_FROUND_NO_EXC))
#else
#define ROUND(v, direction) OUT(X86(round)(IN(v), direction | _MM_FROUND_NO_EXC))
#endif
ES_INLINE T OF_T(trunc)(T v) { return ROUND(v, _MM_FROUND_TO_ZERO); }
#undef ROUND

#elif defined ES_NEON

ES_INLINE T OF_T(trunc)(T v) { return NEON(vrnd, v); }

#else

ES_INLINE T OF_T(trunc)(T v) {
  /* Reals of this size have no fraction, so adding it rounds to an integer. */
  T whole = OF_T(splat)(BITS == 32 ? 0x1p23 : 0x1p52), size = OF_T(abs)(v);
  T nearest = (size + whole) - whole;
  T below = OF_T(select)(OF_T(gt)(nearest, size), nearest - 1, nearest);
  return OF_T(select)(OF_T(lt)(size, whole), OF_T(copysign)(below, v), v);
}

#endif

ES_INLINE T OF_T(round)(T v) {
#ifdef ES_NEON
  return NEON(vrnda, v);
#else
  /* A fraction added once more carries if it is half or more. Every step is exact, so the rounding
     mode does not matter. Sizes are compared as integers, which raises nothing. */
  T size = OF_T(abs)(v), whole = OF_T(splat)(BITS == 32 ? 0x1p23 : 0x1p52);
  T small = OF_T(select)(OF(INTEGERS, lt)((INTEGERS)size, (INTEGERS)whole), size, (T){0});
  return OF_T(copysign)(OF_T(trunc)(size + (small - OF_T(trunc)(small))), v);
#endif
}

ES_INLINE bool OF_T(es_fits_32_bits)(T v) {
  return ES_LIKELY(OF_MASK(all)(OF_T(lt)(OF_T(abs)(v), OF_T(splat)(0x1p30))));
}

/* gfortran truncates, and then steps on if that went the wrong way. Out of range, it shows. */
#define DIRECTED(name, is_right, step)                                                    \
  ES_INLINE I32 OF_T(name)(T v) {                                                         \
    I32 whole = CONVERT(I32, T)(v);                                                       \
    return OF(I32, select)(OF_T(is_right)(CONVERT(T, I32)(whole), v), whole, whole step); \
  }
DIRECTED(floor32, le, -1)
DIRECTED(ceiling32, ge, +1)
#undef DIRECTED

/* On x86, gfortran rounds to 64 bits and drops the high ones. */
ES_INLINE I32 OF_T(nint)(T v) {
#ifdef __x86_64__
  if (!OF_T(es_fits_32_bits)(v)) return CONVERT(I32, I64)(CONVERT(I64, T)(OF_T(round)(v)));
  /* Doubling is exact, and carries a fraction that is half or more. */
  return CONVERT(I32, T)(v + v) - CONVERT(I32, T)(v);
#else
  return CONVERT(I32, T)(OF_T(round)(v));
#endif
}

#undef NEON

#endif

/* ---- The remainder of reals, with the bits that fmod gives ---- */

#if REAL

ES_OUT_OF_LINE T OF_T(es_fmod_lanes)(T a, T p, unsigned live) {
  for (; live; live &= live - 1) {
    int lane = __builtin_ctz(live);
    a[lane] = BITS == 32 ? fmodf(a[lane], p[lane]) : fmod(a[lane], p[lane]);
  }
  return a;
}

/* A fused a - q * p is exact while q is. The quotient may have been rounded up to the next whole
   number, which shows as a negative rest. Sizes are compared as integers, which raises nothing. */
ES_INLINE T OF_T(fmod)(T a, T p, MASK on) {
#if defined ES_X86 && defined __FMA__
  enum { FRACTION_BITS = BITS == 32 ? 23 : 52 };
  const JOIN(es_i, BITS) least_normal = (JOIN(es_i, BITS))1 << FRACTION_BITS;
  INTEGERS size = (INTEGERS)OF_T(abs)(a), period = (INTEGERS)OF_T(abs)(p);
  INTEGERS infinity = (INTEGERS)OF_T(splat)(INFINITY), unit = (INTEGERS){0} + least_normal;
  MASK plain = OF(INTEGERS, lt)(size, infinity) & OF(INTEGERS, lt)(period, infinity) &
               OF(INTEGERS, ge)(period, unit) &
               OF(INTEGERS, lt)(size - period, unit * (FRACTION_BITS - 1));
  if (ES_LIKELY(!OF_MASK(any)(on & ~plain))) {
    MASK wraps = on & OF(INTEGERS, ge)(size, period);
    T x = OF_T(select)(wraps, (T)size, (T){0});
    T y = OF_T(select)(wraps, (T)period, OF_T(splat)(1));
    T rest = OUT(X86(fnmadd)(IN(OF_T(trunc)(x / y)), IN(y), IN(x)));
    rest += OF_T(select)(OF_T(lt)(rest, (T){0}), y, (T){0});
    return OF_T(select)(wraps, OF_T(copysign)(rest, a), a);
  }
#endif
  return OF_T(es_fmod_lanes)(a, p, OF_MASK(es_bits)(on));
}

#endif
