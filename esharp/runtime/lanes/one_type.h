/* Includes TEMPLATE for the type that LETTER, BITS and N name, with X86(add) for its intrinsic. */

#define BYTES (N * BITS / 8)
#if BYTES == 64
#define PREFIX _mm512_
#elif BYTES == 32
#define PREFIX _mm256_
#else
#define PREFIX _mm_
#endif
#define X86(operation) JOIN(PREFIX, operation, _, SUFFIX)
#define REGISTER OF_T(es_register)

#include TEMPLATE

#undef BYTES
#undef PREFIX
#undef X86
#undef REGISTER
#undef BITS
#undef SUFFIX
