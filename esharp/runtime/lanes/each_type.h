/* Includes TEMPLATE for each of the family's types that fits in a register. */

#define LETTER i
#define REAL 0
#define BITS 8
#define SUFFIX epi8
#include "one_type.h"
#define BITS 16
#define SUFFIX epi16
#include "one_type.h"
#define BITS 32
#define SUFFIX epi32
#include "one_type.h"
#if N == HALF
#define BITS 64
#define SUFFIX epi64
#include "one_type.h"
#endif
#undef LETTER
#undef REAL

#define LETTER f
#define REAL 1
#define BITS 32
#define SUFFIX ps
#include "one_type.h"
#if N == HALF
#define BITS 64
#define SUFFIX pd
#include "one_type.h"
#endif
#undef LETTER
#undef REAL

#undef TEMPLATE
