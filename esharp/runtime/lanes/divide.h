/* Template: the family's integer division. No machine divides integer vectors, but the quotient
   of two doubles truncates to the right integer in any rounding mode while the operands are below
   2^52. */

#if N == HALF

/* Does whatever the machine's own instruction does. */
static __attribute__((noinline, cold, unused)) void es_divide_by_zero(void) {
  volatile int dividend = 1, zero = 0;
  dividend = dividend / zero;
}

ES_INLINE I32 OF(I32, es_quotient)(I32 a, I32 b) {
  return CONVERT(I32, F64)(CONVERT(F64, I32)(a) / CONVERT(F64, I32)(b));
}

ES_OUT_OF_LINE I64 OF(I64, es_quotient)(I64 a, I64 b) {
#if ES_VECTOR_BYTES == 64
  I64 high_bits = (OF(I64, abs)(a) | OF(I64, abs)(b)) >> 52;
  if (OF_MASK(all)(OF(I64, eq)(high_bits, (I64){0})))
    return CONVERT(I64, F64)(CONVERT(F64, I64)(a) / CONVERT(F64, I64)(b));
#endif
  return a / b;
}

#else

ES_INLINE I32 OF(I32, es_quotient)(I32 a, I32 b) {
  return es_join_i32(OF(HALF_OF(i32), es_quotient)(es_low_i32(a), es_low_i32(b)),
                     OF(HALF_OF(i32), es_quotient)(es_high_i32(a), es_high_i32(b)));
}

#endif

#define QUOTIENT_BY_FLOATS(type)                                               \
  ES_INLINE type OF(type, es_quotient)(type a, type b) {                       \
    return CONVERT(type, F32)(CONVERT(F32, type)(a) / CONVERT(F32, type)(b));  \
  }
QUOTIENT_BY_FLOATS(I8)
QUOTIENT_BY_FLOATS(I16)
#undef QUOTIENT_BY_FLOATS

/* gcc turns division by a constant into shifts and multiplications. */
#define AND_SAFE(lane) &(b[lane] > 0 || b[lane] < -1)
#define DIVISION(type)                                                                  \
  ES_INLINE type OF(type, div)(type a, type b, MASK on) {                               \
    if (__builtin_constant_p(b) && (1 EACH_LANE(AND_SAFE))) return a / b;               \
    MASK zero = OF(type, eq)(b, (type){0});                                             \
    if (OF_MASK(any)(on & zero)) es_divide_by_zero();                                   \
    return OF(type, es_quotient)(a, OF(type, select)(on & ~zero, b, OF(type, splat)(1))); \
  }
DIVISION(I8)
DIVISION(I16)
DIVISION(I32)
#if N == HALF
DIVISION(I64)
#endif
#undef DIVISION
#undef AND_SAFE
