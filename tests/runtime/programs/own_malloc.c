/* A user's allocator, with no more functions than glibc asks for. It never reuses a block. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[64 << 20];
static atomic_size_t used;

void *malloc(size_t bytes) {
  size_t *block = (size_t *)(arena + atomic_fetch_add(&used, (bytes + 31) / 16 * 16));
  block[1] = bytes;
  return block + 2;
}

void free(void *memory) {
  if (memory && ((char *)memory < arena || (char *)memory >= arena + sizeof arena)) abort();
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t bytes) {
  size_t had = old ? ((size_t *)old)[-1] : 0;
  free(old);
  return memcpy(malloc(bytes), old ? old : arena, had < bytes ? had : bytes);
}
