/* What every part of the stand-in driver shares: error codes, and device memory. */
#ifndef COMMON_H
#define COMMON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;

/* The driver API's names, less their prefix CUDA_ERROR_, and numbers. */
#define EACH_ERROR(X)                                                                              \
  X(INVALID_VALUE, 1, "invalid argument")                                                          \
  X(OUT_OF_MEMORY, 2, "out of memory")                                                             \
  X(NOT_INITIALIZED, 3, "initialization error")                                                    \
  X(DEINITIALIZED, 4, "driver shutting down")                                                      \
  X(STUB_LIBRARY, 34, "the driver is a stub library")                                              \
  X(DEVICE_UNAVAILABLE, 46, "the device is busy or unavailable")                                   \
  X(NO_DEVICE, 100, "no CUDA-capable device is detected")                                          \
  X(INVALID_DEVICE, 101, "invalid device ordinal")                                                 \
  X(INVALID_IMAGE, 200, "device kernel image is invalid")                                          \
  X(INVALID_CONTEXT, 201, "invalid device context")                                                \
  X(NO_BINARY_FOR_GPU, 209, "no kernel image is available for the device")                         \
  X(ECC_UNCORRECTABLE, 214, "uncorrectable ECC error")                                             \
  X(INVALID_PTX, 218, "a PTX JIT compilation failed")                                              \
  X(JIT_COMPILER_NOT_FOUND, 221, "PTX JIT compiler library not found")                             \
  X(UNSUPPORTED_PTX_VERSION, 222, "the PTX is newer than the driver")                              \
  X(INVALID_HANDLE, 400, "invalid resource handle")                                                \
  X(NOT_FOUND, 500, "named symbol not found")                                                      \
  X(NOT_READY, 600, "device not ready")                                                            \
  X(ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                              \
  X(LAUNCH_OUT_OF_RESOURCES, 701, "too many resources requested for launch")                       \
  X(LAUNCH_TIMEOUT, 702, "the launch timed out")                                                   \
  X(PEER_ACCESS_ALREADY_ENABLED, 704, "peer access is already enabled")                            \
  X(CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                             \
  X(ILLEGAL_INSTRUCTION, 715, "an illegal instruction was encountered")                            \
  X(MISALIGNED_ADDRESS, 716, "misaligned address")                                                 \
  X(INVALID_PC, 718, "invalid program counter")                                                    \
  X(LAUNCH_FAILED, 719, "unspecified launch failure")                                              \
  X(NOT_SUPPORTED, 801, "operation not supported")                                                 \
  X(SYSTEM_DRIVER_MISMATCH, 803, "the display driver and the CUDA driver do not match")            \
  X(UNKNOWN, 999, "unknown error")

#define ENUMERATE(name, number, text) name = number,
typedef enum { SUCCESS, EACH_ERROR(ENUMERATE) } Result;

/* Memory that nothing has written. It is a quiet NaN in both precisions. */
#define POISON 0x7FFDEAD57FFDEAD5ull

typedef enum { GENERIC, GLOBAL, CONSTANT, SHARED, LOCAL, PARAMETER } Space;
typedef struct Context Context;
typedef struct Module Module;

typedef enum { DEVICE_MEMORY, PINNED_MEMORY, MODULE_VARIABLE } Origin;

typedef struct {
  u64 address, size;
  char *host; /* where its bytes really are */
  Context *owner;
  Origin origin;
  bool read_only;
} Allocation;

/* ---- memory.c. An Allocation pointer holds until the next allocate or release. ---- */

Allocation *allocate(Context *owner, u64 size, Origin origin); /* NULL if the host is full */
void release(Allocation *allocation);
void release_all(const Context *owner);
Allocation *allocation_near(u64 address); /* the address may be somewhat outside it */
Allocation *pinned_at(const void *host);
void poison(void *bytes, u64 size);
void *zeroed(size_t size);
void *with_room(void *items, size_t count, size_t item_size);

static inline bool holds(u64 start, u64 size, u64 address, u64 bytes) {
  return bytes <= size && address - start <= size - bytes;
}

#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    int count;                                                                                     \
  }
#define APPEND(list, ...)                                                                          \
  ((list).items = with_room((list).items, (list).count, sizeof *(list).items),                     \
   (list).items[(list).count] = (__VA_ARGS__), &(list).items[(list).count++])
#define EACH(item, list)                                                                           \
  for (__auto_type item = (list).items + 0; item != (list).items + (list).count; item++)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#endif
