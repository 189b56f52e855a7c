/* Template: T as an x86 intrinsic takes it. A short vector is the low part of 16 bytes. */

#ifdef ES_X86

#if REAL
typedef S REGISTER __attribute__((vector_size(BYTES < 16 ? 16 : BYTES)));
#else
typedef long long REGISTER __attribute__((vector_size(BYTES < 16 ? 16 : BYTES)));
#endif

#if BYTES >= 16
ES_INLINE REGISTER OF_T(es_to_register)(T v) { return (REGISTER)v; }
ES_INLINE T OF_T(es_from_register)(REGISTER r) { return (T)r; }
#elif BYTES == 8
ES_INLINE REGISTER OF_T(es_to_register)(T v) { return (REGISTER)(__v2di){(int64_t)v}; }
ES_INLINE T OF_T(es_from_register)(REGISTER r) { return (T)((__v2di)r)[0]; }
#elif BYTES == 4
ES_INLINE REGISTER OF_T(es_to_register)(T v) { return (REGISTER)(__v4si){(int32_t)v}; }
ES_INLINE T OF_T(es_from_register)(REGISTER r) { return (T)((__v4si)r)[0]; }
#else
ES_INLINE REGISTER OF_T(es_to_register)(T v) { return (REGISTER)(__v4si){(int16_t)v}; }
ES_INLINE T OF_T(es_from_register)(REGISTER r) { return (T)(int16_t)((__v4si)r)[0]; }
#endif

#endif
