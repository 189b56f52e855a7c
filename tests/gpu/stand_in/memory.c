/* Device memory. Its addresses mean nothing to the host, lie far apart, and are never reused. */
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define FIRST_ADDRESS (1ull << 57) /* no host maps this */
#define GAP (1ull << 36)
enum { ALIGNMENT = 256, PATTERN_BYTES = 4 << 20 };

static LIST(Allocation) allocations; /* in order of address */
static u64 next_address = FIRST_ADDRESS;

static void *required(void *memory) {
  if (memory) return memory;
  fputs("stand-in: the host is out of memory\n", stderr);
  abort();
}

void *zeroed(size_t size) { return required(calloc(1, size + 1)); }

/* Makes room for one more item. A list doubles whenever its count is a power of two. */
void *with_room(void *items, size_t count, size_t item_size) {
  if (count & (count - 1)) return items;
  return required(realloc(items, (count ? 2 * count : 1) * item_size));
}

void poison(void *bytes, u64 size) {
  const u64 word = POISON;
  for (u64 at = 0; at < size / 8; at++) memcpy((char *)bytes + 8 * at, &word, 8);
  memcpy((char *)bytes + size / 8 * 8, &word, size % 8);
}

static int pattern_file(void) {
  static int file = -1;
  if (file >= 0) return file;
  file = memfd_create("stand-in poison", MFD_CLOEXEC);
  char *pattern = zeroed(PATTERN_BYTES);
  poison(pattern, PATTERN_BYTES);
  if (file < 0 || write(file, pattern, PATTERN_BYTES) != PATTERN_BYTES) required(NULL);
  free(pattern);
  return file;
}

static bool is_large(u64 size) { return size > 4 * PATTERN_BYTES; }

/* A large block is copy-on-write views of one pattern, so that untouched pages cost nothing. */
static char *poisoned_block(u64 size) {
  if (!is_large(size)) {
    void *block;
    if (posix_memalign(&block, ALIGNMENT, size)) return NULL;
    poison(block, size);
    return block;
  }
  const int flags = MAP_PRIVATE | MAP_NORESERVE;
  char *block = mmap(NULL, size, PROT_NONE, flags | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return NULL;
  for (u64 at = 0; at < size; at += PATTERN_BYTES) {
    u64 piece = size - at < PATTERN_BYTES ? size - at : PATTERN_BYTES;
    if (mmap(block + at, piece, PROT_READ | PROT_WRITE, flags | MAP_FIXED, pattern_file(), 0) ==
        MAP_FAILED) {
      munmap(block, size);
      return NULL;
    }
  }
  return block;
}

Allocation *allocate(Context *owner, u64 size, Origin origin) {
  char *host = poisoned_block(size);
  if (!host) return NULL;
  u64 address = next_address + ALIGNMENT; /* no better aligned than the driver promises */
  next_address += (size / GAP + 2) * GAP;
  return APPEND(allocations, (Allocation){address, size, host, owner, origin, false});
}

void release(Allocation *allocation) {
  if (is_large(allocation->size))
    munmap(allocation->host, allocation->size);
  else
    free(allocation->host);
  size_t later = allocations.items + --allocations.count - allocation;
  memmove(allocation, allocation + 1, later * sizeof *allocation);
}

void release_all(const Context *owner) {
  for (int at = allocations.count - 1; at >= 0; at--)
    if (allocations.items[at].owner == owner) release(&allocations.items[at]);
}

Allocation *allocation_near(u64 address) {
  int low = 0, high = allocations.count;
  while (low < high) {
    int middle = (low + high) / 2;
    Allocation *found = &allocations.items[middle];
    if (address < found->address - GAP / 2)
      high = middle;
    else if (address >= found->address + found->size + GAP / 2)
      low = middle + 1;
    else
      return found;
  }
  return NULL;
}

Allocation *pinned_at(const void *host) {
  EACH(found, allocations)
    if (found->origin == PINNED_MEMORY && holds((u64)found->host, found->size, (u64)host, 1))
      return found;
  return NULL;
}
