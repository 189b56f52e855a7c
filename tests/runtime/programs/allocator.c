/* The runtime's malloc and calloc. The first argument names a check, and the second is a size. */
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"

/* Through these, gcc can neither drop a call nor assume what it returns. */
static void *(*volatile get)(size_t) = malloc;
static void *(*volatile get_zeroed)(size_t, size_t) = calloc;
static void (*volatile release)(void *) = free;

static bool all_are(const char *memory, size_t bytes, char value) {
  return memory[0] == value && memcmp(memory, memory + 1, bytes - 1) == 0;
}

static char *filled(size_t bytes, char value) {
  char *memory = get(bytes);
  CHECK(memory);
  return memset(memory, value, bytes);
}

/* The first round comes before the runtime has seen any turnover, and the last ones after. */
static void zeroes(size_t bytes) {
  enum { NEIGHBOUR = 5000 };
  for (int round = 0; round < 5; round++) {
    char *before = filled(NEIGHBOUR, 1), *dirty = filled(bytes, 2), *after = filled(NEIGHBOUR, 3);
    release(dirty);
    char *memory = get_zeroed(bytes, 1);
    CHECK(memory && all_are(memory, bytes, 0));
    CHECK(all_are(before, NEIGHBOUR, 1) && all_are(after, NEIGHBOUR, 3));
    memset(memory, 4, bytes);
    release(memory), release(before), release(after);
  }
}

#define REFUSED(request) (errno = 0, CHECK(!(request) && errno == ENOMEM))

static void refuse_each(void) {
  const size_t sizes[] = {(size_t)1 << 62, PTRDIFF_MAX, SIZE_MAX - 4096, SIZE_MAX - 8, SIZE_MAX};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    REFUSED(get(sizes[i]));
    REFUSED(get_zeroed(1, sizes[i]));
  }
  REFUSED(get_zeroed((size_t)1 << 32, (size_t)1 << 32)); /* the product wraps to 0 */
  REFUSED(get_zeroed(((size_t)1 << 61) + 1, 8));         /* and this one to 8 */
}

static void refuses(size_t bytes) {
  refuse_each();
  zeroes(bytes);
  refuse_each();
  zeroes(bytes);
}

static void aligns(size_t bytes) {
  for (int i = 0; i < 3; i++) {
    CHECK((uintptr_t)filled(bytes, 1) % 64 == 0);
    CHECK((uintptr_t)get_zeroed(bytes, 1) % 64 == 0);
  }
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
#define SCENARIO(name) if (strcmp(argv[1], #name) == 0) return name(atoll(argv[2])), 0;
  SCENARIO(zeroes) SCENARIO(refuses) SCENARIO(aligns)
  return 99;
}
