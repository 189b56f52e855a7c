/* Template: conversions between the family's types, as C casts each lane.

   gcc 12 takes __builtin_convertvector lane by lane, or in pieces, when the size changes. So x86
   gets intrinsics for the conversions to and from 32-bit integers, and most others go by those. */

#define CONVERSION(to, from) ES_INLINE to CONVERT(to, from)(from v)
#define BY_COMPILER(to, from) CONVERSION(to, from) { return __builtin_convertvector(v, to); }
#define BY_WAY_OF(middle, to, from) \
  CONVERSION(to, from) { return CONVERT(to, middle)(CONVERT(middle, from)(v)); }
#define BY_INTRINSIC(to, from, prefix, name)                                          \
  CONVERSION(to, from) {                                                              \
    return OF(to, es_from_register)(JOIN(prefix, name)(OF(from, es_to_register)(v))); \
  }
#define BY_HALVES(to, from)                                                               \
  CONVERSION(JOIN(to, x, N), JOIN(from, x, N)) {                                          \
    return es_join_##to(CONVERT(HALF_OF(to), HALF_OF(from))(es_low_##from(v)),            \
                        CONVERT(HALF_OF(to), HALF_OF(from))(es_high_##from(v)));          \
  }

#if N == HALF
#define I32_PREFIX HALVED
#else
#define I32_PREFIX FULL
#endif

CONVERSION(I8, I8) { return v; }
CONVERSION(I16, I16) { return v; }
CONVERSION(I32, I32) { return v; }
CONVERSION(I64, I64) { return v; }
CONVERSION(F32, F32) { return v; }
BY_COMPILER(F32, I32)
BY_COMPILER(I32, F32)

/* ---- Short integers to 32 bits ---- */

#if defined ES_X86 && defined __SSE4_1__
BY_INTRINSIC(I32, I16, I32_PREFIX, cvtepi16_epi32)
BY_INTRINSIC(I32, I8, I32_PREFIX, cvtepi8_epi32)
#elif defined ES_X86
CONVERSION(I32, I16) {
  __m128i r = OF(I16, es_to_register)(v);
  return OF(I32, es_from_register)(_mm_srai_epi32(_mm_unpacklo_epi16(r, r), 16));
}
CONVERSION(I32, I8) {
  __m128i r = OF(I8, es_to_register)(v);
  r = _mm_unpacklo_epi8(r, r);
  return OF(I32, es_from_register)(_mm_srai_epi32(_mm_unpacklo_epi16(r, r), 24));
}
#else
BY_COMPILER(I32, I16)
CONVERSION(I32, I8) { return CONVERT(I32, I16)(__builtin_convertvector(v, I16)); }
#endif

/* ---- 32 bits to short integers ---- */

#if ES_VECTOR_BYTES == 64
BY_INTRINSIC(I16, I32, I32_PREFIX, cvtepi32_epi16)
BY_INTRINSIC(I8, I32, I32_PREFIX, cvtepi32_epi8)
#elif defined ES_X86
/* Packing saturates, so the bits that do not fit are first made copies of the sign. */
ES_INLINE __m128i OF(I32, es_pack)(I32 v, int dropped_bits) {
  v = (I32)((JOIN(u32x, N))v << dropped_bits) >> dropped_bits;
#if N == 8
  return _mm_packs_epi32((__m128i)es_low_i32(v), (__m128i)es_high_i32(v));
#else
  return _mm_packs_epi32(OF(I32, es_to_register)(v), _mm_setzero_si128());
#endif
}
CONVERSION(I16, I32) { return OF(I16, es_from_register)(OF(I32, es_pack)(v, 16)); }
CONVERSION(I8, I32) {
  return OF(I8, es_from_register)(_mm_packs_epi16(OF(I32, es_pack)(v, 24), _mm_setzero_si128()));
}
#else
BY_COMPILER(I16, I32)
CONVERSION(I8, I32) { return __builtin_convertvector(CONVERT(I16, I32)(v), I8); }
#endif

/* ---- 64 bits ---- */

#if N == WHOLE

BY_HALVES(i64, i32)
BY_HALVES(i32, i64)
BY_HALVES(i64, f32)
BY_HALVES(f32, i64)

#else

CONVERSION(F64, F64) { return v; }
BY_COMPILER(I64, F64)

#if defined ES_X86 && defined __SSE4_1__
BY_INTRINSIC(I64, I32, FULL, cvtepi32_epi64)
#elif defined ES_X86
CONVERSION(I64, I32) {
  __m128i r = OF(I32, es_to_register)(v);
  return (I64)_mm_unpacklo_epi32(r, _mm_srai_epi32(r, 31));
}
#else
BY_COMPILER(I64, I32)
#endif

#if ES_VECTOR_BYTES == 64
BY_INTRINSIC(I32, I64, FULL, cvtepi64_epi32)
#elif defined ES_X86
CONVERSION(I32, I64) {
  typedef int32_t pieces __attribute__((vector_size(ES_VECTOR_BYTES)));
#define LOW_PIECE(lane) , 2 * lane
  return __builtin_shufflevector((pieces)v, (pieces)v EACH_LANE(LOW_PIECE));
#undef LOW_PIECE
}
#else
BY_COMPILER(I32, I64)
#endif

#ifdef ES_X86
BY_INTRINSIC(F64, F32, FULL, cvtps_pd)
BY_INTRINSIC(F32, F64, FULL, cvtpd_ps)
BY_INTRINSIC(F64, I32, FULL, cvtepi32_pd)
BY_INTRINSIC(I32, F64, FULL, cvttpd_epi32)
#else
BY_COMPILER(F64, F32)
BY_COMPILER(F32, F64)
CONVERSION(F64, I32) { return __builtin_convertvector(CONVERT(I64, I32)(v), F64); }
#ifdef ES_NEON
/* Out of range it saturates, as the scalar instruction does. */
CONVERSION(I32, F64) { return (I32)vqmovn_s64((int64x2_t)CONVERT(I64, F64)(v)); }
#else
CONVERSION(I32, F64) { return (I32){(int32_t)v[0], (int32_t)v[1]}; }
#endif
#endif

#if ES_VECTOR_BYTES == 32
/* Each 32-bit half is made exact as the mantissa of a double, so only their sum rounds. */
CONVERSION(F64, I64) {
  u64x4 biased = (u64x4)v ^ 0x8000000000000000;
  F64 high = (F64)(biased >> 32 | 0x4530000000000000);
  F64 low = (F64)((biased & 0xffffffff) | 0x4330000000000000);
  F64 sum = (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
  return (F64)((I64)sum & (v | INT64_MAX)); /* rounding down makes a zero sum negative */
}
#else
BY_COMPILER(F64, I64)
#endif

#if ES_VECTOR_BYTES == 64
BY_INTRINSIC(I64, F32, FULL, cvttps_epi64)
BY_INTRINSIC(F32, I64, FULL, cvtepi64_ps)
#elif ES_VECTOR_BYTES == 32
BY_WAY_OF(F64, I64, F32)
/* The bits that a double cannot hold become one sticky bit, lest the value round twice. */
CONVERSION(F32, I64) {
  I64 dropped = ((v > INT64_C(1) << 53) | (v < -(INT64_C(1) << 53))) & 0x7ff;
  return CONVERT(F32, F64)(CONVERT(F64, I64)((v | ((v & dropped) + dropped)) & ~dropped));
}
#else
BY_WAY_OF(F64, I64, F32)
/* Lane by lane: by way of doubles, the value would round twice. */
CONVERSION(F32, I64) { return (F32){(float)v[0], (float)v[1]}; }
#endif

BY_WAY_OF(I32, F64, I8)
BY_WAY_OF(I32, F64, I16)
BY_WAY_OF(I32, I8, F64)
BY_WAY_OF(I32, I16, F64)

#endif

BY_WAY_OF(I32, I8, I16)
BY_WAY_OF(I32, I8, I64)
BY_WAY_OF(I32, I8, F32)
BY_WAY_OF(I32, I16, I8)
BY_WAY_OF(I32, I16, I64)
BY_WAY_OF(I32, I16, F32)
BY_WAY_OF(I32, I64, I8)
BY_WAY_OF(I32, I64, I16)
BY_WAY_OF(I32, F32, I8)
BY_WAY_OF(I32, F32, I16)

#undef CONVERSION
#undef BY_COMPILER
#undef BY_WAY_OF
#undef BY_INTRINSIC
#undef BY_HALVES
#undef I32_PREFIX
