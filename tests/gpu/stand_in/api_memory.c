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
  BEGIN(AWAITS_CONTEXT, "%lu", allocation_near(address) ? allocation_near(address)->size : 0);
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
  BEGIN(AWAITS_CONTEXT);
  Allocation *found = pinned_at(host);
  REQUIRE(found && found->host == host, INVALID_VALUE);
  release(found);
  return SUCCESS;
}

/* ---- Copies and fills ---- */

static char *bytes_in(const Context *context, u64 address, size_t bytes) {
  const Allocation *found = allocation_near(address);
  if (found && found->origin == DEVICE_MEMORY && found->owner->device != context->device) {
    fprintf(stderr, "stand-in: %#lx is another device's memory\n", address);
    return NULL;
  }
  if (found && holds(found->address, found->size, address, bytes))
    return found->host + (address - found->address);
  if (found)
    fprintf(stderr, "stand-in: %zu bytes at offset %ld are outside an allocation of %lu bytes\n",
            bytes, (i64)(address - found->address), found->size);
  else if (bytes)
    fprintf(stderr, "stand-in: %#lx is not device memory\n", address);
  return NULL;
}

static char *device_bytes(u64 address, size_t bytes) { return bytes_in(current, address, bytes); }

static void *host_bytes(const void *host) {
  return allocation_near((u64)host) ? NULL : (void *)host;
}

static Result copy(Work work) {
  TRY(check_stream(work.stream));
  REQUIRE(!work.bytes || (work.to && work.from), INVALID_VALUE);
  enqueue(work);
  return SUCCESS;
}

/* Unless the bytes are pinned, they are set aside at once. They reach the device only later. */
static Result send(void *to, const void *from, size_t bytes, const void *stream, bool takes_now) {
  REQUIRE(!bytes || (to && from), INVALID_VALUE);
  void *aside = bytes && (takes_now || !pinned_at(from)) ? memcpy(zeroed(bytes), from, bytes) : NULL;
  return copy((Work){.stream = stream, .to = to, .from = aside ?: from, .bytes = bytes, .owned = aside});
}

static Result fetch(void *to, const void *from, size_t bytes, const void *stream, bool waits) {
  TRY(copy((Work){.stream = stream, .to = to, .from = from, .bytes = bytes}));
  return waits || !pinned_at(to) ? await((Work){.stream = stream}) : SUCCESS;
}

static Result move(void *to, const void *from, size_t bytes, const void *stream, bool waits) {
  return copy((Work){.stream = stream, .to = to, .from = from, .bytes = bytes});
}

static Result fill(u64 address, u32 value, size_t width, size_t count, const void *stream) {
  if (!count) return check_stream(stream);
  char *bytes = count <= SIZE_MAX / width ? device_bytes(address, width * count) : NULL;
  REQUIRE(bytes && address % width == 0, INVALID_VALUE);
  char *values = zeroed(width * count);
  for (size_t at = 0; at < count; at++) memcpy(values + at * width, &value, width);
  return copy((Work){.stream = stream, .to = bytes, .from = values, .bytes = width * count, .owned = values});
}

/* Only a copy of pinned memory can overlap other work, so the log tells. */
#define COPIES(name, need, how, To, From, to_bytes, from_bytes, host)                              \
  API name##_v2(To to, From from, size_t bytes) {                                                  \
    BEGIN(need, "%zu", bytes);                                                                     \
    return how(to_bytes, from_bytes, bytes, NULL, true);                                           \
  }                                                                                                \
  API name##Async_v2(To to, From from, size_t bytes, void *stream) {                               \
    BEGIN(NEEDS_CONTEXT, "%zu%s%s", bytes, pinned_at(host) ? " pinned" : "", stream_in_log(stream)); \
    return how(to_bytes, from_bytes, bytes, stream, false);                                        \
  }

COPIES(cuMemcpyHtoD, AWAITS_DEFAULT_STREAM, send, u64, const void *, device_bytes(to, bytes),
       host_bytes(from), from)
COPIES(cuMemcpyDtoH, AWAITS_DEFAULT_STREAM, fetch, void *, u64, host_bytes(to),
       device_bytes(from, bytes), to)
COPIES(cuMemcpyDtoD, NEEDS_CONTEXT, move, u64, u64, device_bytes(to, bytes),
       device_bytes(from, bytes), NULL)

/* It takes its turn in the default streams of both contexts. */
API cuMemcpyPeer(u64 to, Context *owner, u64 from, Context *source, size_t bytes) {
  BEGIN(NEEDS_CONTEXT, "%zu", bytes);
  TRY(check_handle(owner) ?: check_handle(source));
  return copy((Work){owner, source, .to = bytes_in(owner, to, bytes),
                     .from = bytes_in(source, from, bytes), .bytes = bytes});
}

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
  BEGIN(AWAITS_DEFAULT_STREAM, "%zu", shape ? shape->width * shape->height : 0);
  REQUIRE(shape, INVALID_VALUE);
  const size_t width = shape->width;
  for (size_t row = 0; row < shape->height; row++) {
    REQUIRE(!row || (width <= shape->from.pitch && width <= shape->to.pitch), INVALID_VALUE);
    TRY(fetch(row_of(&shape->to, row, width), row_of(&shape->from, row, width), width, NULL, true));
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
  return fill(address, value, sizeof value, 1, stream);
}
