/* Compares each operation of esharp_lanes.h with scalar C. With the argument "divide", divides by
   zero in a live lane. */
#include <string.h>

#include "check.h"
#include "esharp_lanes.h"
#include "lanes_reference.h"

#define PASTE(a, b, c, d, ...) a##b##c##d
#define JOIN(...) PASTE(__VA_ARGS__, , , )

#if ES_VECTOR_BYTES == 64
#define FEW 8
#define MANY 16
#elif ES_VECTOR_BYTES == 32
#define FEW 4
#define MANY 8
#else
#define FEW 2
#define MANY 4
#endif

#define N FEW
#include "lanes_family_checks.h"
#undef N
#define N MANY
#include "lanes_family_checks.h"

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) {
    JOIN(i32x, N) divisors = JOIN(lanes_i32x, N)() - (argc - 1);
    return JOIN(div_i32x, N)(divisors + 1, divisors, JOIN(splat_mask, N)(true))[0];
  }
  page = guarded_memory(1);
  printf("%d types\n", JOIN(check_family_, FEW)() + JOIN(check_family_, MANY)());
}
