/* NVIDIA's driver, as the files that call it share it. */
#ifndef ESHARP_DRIVER_H
#define ESHARP_DRIVER_H

#include "device.h"
#include "process.h"

/* From cuda.h. */
enum { OUT_OF_MEMORY = 2, STUB_LIBRARY = 34, NO_DEVICE = 100, LAUNCH_OUT_OF_RESOURCES = 701 };
enum { NOT_SUPPORTED = 801, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, HOST_ALLOC_DEVICE_MAP = 2 };

#define EACH_FUNCTION(F)                                                                          \
  F(cuInit, unsigned)                                                                             \
  F(cuDriverGetVersion, int *)                                                                    \
  F(cuGetErrorString, int, const char **)                                                         \
  F(cuDeviceGetCount, int *)                                                                      \
  F(cuDeviceGet, int *, int)                                                                      \
  F(cuDeviceGetAttribute, int *, int, int)                                                        \
  F(cuDeviceTotalMem_v2, size_t *, int)                                                           \
  F(cuDevicePrimaryCtxRetain, void **, int)                                                       \
  F(cuDevicePrimaryCtxRelease_v2, int)                                                            \
  F(cuCtxPushCurrent_v2, void *)                                                                  \
  F(cuCtxPopCurrent_v2, void **)                                                                  \
  F(cuCtxSynchronize, void)                                                                       \
  F(cuModuleLoadData, void **, const void *)                                                      \
  F(cuModuleUnload, void *)                                                                       \
  F(cuModuleGetFunction, void **, void *, const char *)                                           \
  F(cuMemAlloc_v2, uint64_t *, size_t)                                                            \
  F(cuMemFree_v2, uint64_t)                                                                       \
  F(cuMemHostAlloc, void **, size_t, unsigned)                                                    \
  F(cuMemFreeHost, void *)                                                                        \
  F(cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned)                                   \
  F(cuStreamWriteValue32_v2, void *, uint64_t, uint32_t, unsigned)                                \
  F(cuMemcpyHtoD_v2, uint64_t, const void *, size_t)                                              \
  F(cuMemcpyDtoH_v2, void *, uint64_t, size_t)                                                    \
  F(cuMemcpy2DUnaligned_v2, const void *)                                                         \
  F(cuMemcpyDtoD_v2, uint64_t, uint64_t, size_t)                                                  \
  F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    void *, void **, void **)

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
extern struct es_driver {
  EACH_FUNCTION(DECLARE)
} es_driver;
#undef DECLARE

/* What the GPU tells the host. It lies in host memory, and so outlives a fault. */
typedef struct {
  int running; /* the site whose kernel the GPU came to last */
  int has_strayed;
} es_signals;

extern struct es_gpu {
  int device, capability;
  size_t capacity;
  void *context;
  volatile es_signals *signals;
  uint64_t signals_on_device;
} es_gpu;

/* What the copies of the runtime in a process share. */
typedef struct {
  _Atomic bool has_warned;
  bool is_forked;
  struct es_leftover *_Atomic leftovers;
} es_process_device;

static inline es_process_device *es_shared_device(void) { return es_process_wide(ES_DEVICE_PART); }

extern es_images *es_all_images;

void es_free_leftovers(void);
const char *es_meaning_of(int status);
void es_enter_context(void); /* until the thread gives up the lock */
void es_forget_lock(void);   /* in a forked child */

#endif
