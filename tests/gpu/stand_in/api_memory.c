/* The driver API for memory. */
#include "api.h"

static u64 memory_used[MAX_DEVICES];
static LIST(u64) counted; /* the addresses of the allocations in memory_used */

static void free_device_memory(int at) {
  Allocation *allocation = allocation_near(counted.items[at]);
  memory_used[allocation->owner->device] -= allocation->size;
  counted.items[at] = counted.items[--counted.count];
  release(allocation);
}

void free_context_memory(Context *context) {
  for (int at = counted.count - 1; at >= 0; at--)
    if (allocation_near(counted.items[at])->owner == context) free_device_memory(at);
  release_all(context);
}

u64 memory_left(void) { return settings.memory - memory_used[current->device]; }

API cuMemGetInfo_v2(size_t *free, size_t *total) {
  BEGIN(NEEDS_CONTEXT);
  if (free) *free = memory_left();
  if (total) *total = settings.memory;
  return SUCCESS;
}

API cuMemAlloc_v2(u64 *address, size_t bytes) {
  BEGIN(NEEDS_CONTEXT, "%zu", bytes);
  REQUIRE(address && bytes, INVALID_VALUE);
  REQUIRE(bytes <= memory_left(), OUT_OF_MEMORY);
  const Allocation *allocation = allocate(current, bytes, DEVICE_MEMORY);
  REQUIRE(allocation, OUT_OF_MEMORY);
  memory_used[current->device] += bytes;
  *address = *APPEND(counted, allocation->address);
  return SUCCESS;
}

API cuMemFree_v2(u64 address) {
  BEGIN(SYNCHRONISES, "%lu", allocation_near(address) ? allocation_near(address)->size : 0);
  for (int at = counted.count - 1; at >= 0; at--)
    if (counted.items[at] == address) return free_device_memory(at), SUCCESS;
  return address ? INVALID_VALUE : SUCCESS;
}

API cuMemGetAddressRange_v2(u64 *start, size_t *bytes, u64 address) {
  BEGIN(NEEDS_CONTEXT);
  const Allocation *found = allocation_near(address);
  REQUIRE(found && holds(found->address, found->size, address, 1), NOT_FOUND);
  if (start) *start = found->address;
  if (bytes) *bytes = found->size;
  return SUCCESS;
}

/* ---- Pinned host memory. Kernels reach it only by its device address. ---- */

static Result allocate_pinned(void **host, size_t bytes) {
  REQUIRE(host && bytes, INVALID_VALUE);
  const Allocation *allocation = allocate(current, bytes, PINNED_MEMORY);
  REQUIRE(allocation, OUT_OF_MEMORY);
  *host = allocation->host;
  return SUCCESS;
}

API cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
  BEGIN(NEEDS_CONTEXT, "%zu", bytes);
  REQUIRE(flags < 8, INVALID_VALUE);
  return allocate_pinned(host, bytes);
}

API cuMemAllocHost_v2(void **host, size_t bytes) {
  BEGIN(NEEDS_CONTEXT, "%zu", bytes);
  return allocate_pinned(host, bytes);
}

API cuMemHostGetDevicePointer_v2(u64 *address, void *host, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  const Allocation *found = pinned_at(host);
  REQUIRE(address && found && !flags, INVALID_VALUE);
  *address = found->address + ((char *)host - found->host);
  return SUCCESS;
}

API cuMemFreeHost(void *host) {
  BEGIN(SYNCHRONISES);
  Allocation *found = pinned_at(host);
  REQUIRE(found && found->host == host, INVALID_VALUE);
  release(found);
  return SUCCESS;
}

/* ---- Copies and fills ---- */

static char *device_bytes(u64 address, size_t bytes) {
  const Allocation *found = allocation_near(address);
  if (found && holds(found->address, found->size, address, bytes))
    return found->host + (address - found->address);
  if (found)
    fprintf(stderr, "stand-in: %zu bytes at offset %ld are outside an allocation of %lu bytes\n",
            bytes, (i64)(address - found->address), found->size);
  else if (bytes)
    fprintf(stderr, "stand-in: %#lx is not device memory\n", address);
  return NULL;
}

static void *host_bytes(const void *host) {
  return allocation_near((u64)host) ? NULL : (void *)host;
}

static Result copy(void *to, const void *from, size_t bytes, const void *stream) {
  TRY(check_stream(stream));
  REQUIRE(!bytes || (to && from), INVALID_VALUE);
  if (bytes && !current->fault) memmove(to, from, bytes);
  return SUCCESS;
}

static Result fill(u64 address, u32 value, size_t width, size_t count, const void *stream) {
  TRY(check_stream(stream));
  if (!count) return SUCCESS;
  char *bytes = count <= SIZE_MAX / width ? device_bytes(address, width * count) : NULL;
  REQUIRE(bytes && address % width == 0, INVALID_VALUE);
  if (current->fault) return SUCCESS;
  if (width == 1) memset(bytes, value, count);
  for (size_t at = 0; width > 1 && at < count; at++) memcpy(bytes + at * width, &value, width);
  return SUCCESS;
}

#define COPIES(name, need, To, From, to_bytes, from_bytes)                                         \
  API name##_v2(To to, From from, size_t bytes) {                                                  \
    BEGIN(need, "%zu", bytes);                                                                     \
    return copy(to_bytes, from_bytes, bytes, NULL);                                                \
  }                                                                                                \
  API name##Async_v2(To to, From from, size_t bytes, void *stream) {                               \
    BEGIN(NEEDS_CONTEXT, "%zu", bytes);                                                            \
    return copy(to_bytes, from_bytes, bytes, stream);                                              \
  }

COPIES(cuMemcpyHtoD, SYNCHRONISES, u64, const void *, device_bytes(to, bytes), host_bytes(from))
COPIES(cuMemcpyDtoH, SYNCHRONISES, void *, u64, host_bytes(to), device_bytes(from, bytes))
COPIES(cuMemcpyDtoD, NEEDS_CONTEXT, u64, u64, device_bytes(to, bytes), device_bytes(from, bytes))

/* One side of a CUDA_MEMCPY2D. */
typedef struct {
  size_t x, y;
  enum { HOST_ROWS = 1, DEVICE_ROWS } kind;
  char *host;
  u64 device;
  void *array;
  size_t pitch;
} Rows;

typedef struct {
  Rows from, to;
  size_t width, height;
} Rectangle;

static void *row_of(const Rows *rows, size_t row, size_t width) {
  size_t offset = (rows->y + row) * rows->pitch + rows->x;
  if (rows->kind == DEVICE_ROWS) return device_bytes(rows->device + offset, width);
  return rows->kind == HOST_ROWS && rows->host ? host_bytes(rows->host + offset) : NULL;
}

API cuMemcpy2D_v2(const Rectangle *shape) {
  BEGIN(SYNCHRONISES, "%zu", shape ? shape->width * shape->height : 0);
  REQUIRE(shape, INVALID_VALUE);
  const size_t width = shape->width;
  for (size_t row = 0; row < shape->height; row++) {
    REQUIRE(!row || (width <= shape->from.pitch && width <= shape->to.pitch), INVALID_VALUE);
    TRY(copy(row_of(&shape->to, row, width), row_of(&shape->from, row, width), width, NULL));
  }
  return SUCCESS;
}

API cuMemcpy2DUnaligned_v2(const Rectangle *shape) { return cuMemcpy2D_v2(shape); }

#define FILLS(name, Value)                                                                         \
  API name##_v2(u64 address, Value value, size_t count) {                                          \
    BEGIN(NEEDS_CONTEXT, "%zu", count * sizeof value);                                             \
    return fill(address, value, sizeof value, count, NULL);                                        \
  }                                                                                                \
  API name##Async(u64 address, Value value, size_t count, void *stream) {                          \
    BEGIN(NEEDS_CONTEXT, "%zu", count * sizeof value);                                             \
    return fill(address, value, sizeof value, count, stream);                                      \
  }

FILLS(cuMemsetD8, unsigned char)
FILLS(cuMemsetD16, unsigned short)
FILLS(cuMemsetD32, unsigned)

/* Like a launch, it is queued with no error after a fault, and never happens. */
API cuStreamWriteValue32_v2(void *stream, u64 address, unsigned value, unsigned flags) {
  BEGIN(NEEDS_CONTEXT, "%u", value);
  REQUIRE(!flags, INVALID_VALUE);
  return current->fault ? SUCCESS : fill(address, value, sizeof value, 1, stream);
}
