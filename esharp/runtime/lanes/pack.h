/* Template: stores T's live lanes one after another, and nothing beyond them. */

ES_INLINE void OF_T(pack)(S *p, T v, MASK on) {
#if ES_VECTOR_BYTES == 64 && BITS >= 32
  /* The instruction that compresses straight to memory is very slow on some CPUs. */
  OF_T(write)(p, OUT(X86(maskz_compress)(on, IN(v))), OF_MASK(first)(OF_MASK(count)(on)));
#else
  S spare;
  unsigned live = OF_MASK(es_bits)(on);
#define PUT(lane) *(live >> lane & 1 ? p : &spare) = v[lane], p += live >> lane & 1;
  EACH_LANE(PUT)
#undef PUT
#endif
}

/* Lane l takes lane which[l]. */
ES_INLINE T OF_T(picked)(T v, I32 which) {
  return __builtin_shuffle(v, CONVERT(INTEGERS, I32)(which));
}
