/* NVIDIA's GPUs as a kind of place, through the driver's API. A buffer is its address on the GPU.

   We work in each GPU's primary context, which is current only until the thread leaves the runtime.
   The main queue is that context's default stream. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

#include "gemm.h"
#include "process.h"

/* From cuda.h. */
enum { OUT_OF_MEMORY = 2, STUB_LIBRARY = 34, NO_DEVICE = 100, NOT_FOUND = 500 };
enum { LAUNCH_OUT_OF_RESOURCES = 701, NOT_SUPPORTED = 801 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, HOST_ALLOC_DEVICE_MAP = 2, STREAM_NON_BLOCKING = 1 };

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
  F(cuCtxEnablePeerAccess, void *, unsigned)                                                      \
  F(cuModuleLoadData, void **, const void *)                                                      \
  F(cuModuleUnload, void *)                                                                       \
  F(cuModuleGetFunction, void **, void *, const char *)                                           \
  F(cuMemAlloc_v2, uint64_t *, size_t)                                                            \
  F(cuMemFree_v2, uint64_t)                                                                       \
  F(cuMemHostAlloc, void **, size_t, unsigned)                                                    \
  F(cuMemFreeHost, void *)                                                                        \
  F(cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned)                                   \
  F(cuStreamCreate, void **, unsigned)                                                            \
  F(cuStreamDestroy_v2, void *)                                                                   \
  F(cuStreamSynchronize, void *)                                                                  \
  F(cuStreamWriteValue32_v2, void *, uint64_t, uint32_t, unsigned)                                \
  F(cuMemcpyHtoD_v2, uint64_t, const void *, size_t)                                              \
  F(cuMemcpyDtoH_v2, void *, uint64_t, size_t)                                                    \
  F(cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, void *)                                 \
  F(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)                                       \
  F(cuMemcpy2DUnaligned_v2, const void *)                                                         \
  F(cuMemcpyDtoD_v2, uint64_t, uint64_t, size_t)                                                  \
  F(cuMemcpyPeer, uint64_t, void *, uint64_t, void *, size_t)                                     \
  F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    void *, void **, void **)

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
static struct {
  EACH_FUNCTION(DECLARE)
} driver;

/* What the GPU tells the host. It lies in host memory, and so outlives a fault. */
typedef struct {
  int running; /* the site whose kernel the GPU came to last */
  int has_strayed;
} signals;

typedef struct {
  int handle, capability;
  void *context, *streams[ES_QUEUES], *blas[ES_QUEUES];
  volatile signals *signals;
  uint64_t signals_on_device;
  int last_site;
  uint64_t tried_peers; /* a bit for each GPU that we have asked to reach directly */
} gpu;

static const char *missing_function;
static void *current; /* the context that we have pushed */

static gpu *gpu_of(es_device *device) { return device->state; }
static uint64_t address_of(es_memory memory) { return memory.buffer + memory.offset; }

/* ---- Errors, and the context ---- */

static const char *meaning_of(int status) {
  const char *text = NULL;
  return driver.cuGetErrorString(status, &text) == 0 && text ? text : "unknown error";
}

static bool succeeds(int status, const char *what) {
  return status == 0 || es_give_up("%s: %s (CUDA error %d)", what, meaning_of(status), status);
}

/* A kernel's fault shows at some later call, and the context does not survive it. */
static void check(es_device *device, int status) {
  if (status == 0) return;
  es_device_failed(gpu_of(device)->signals->running, "the GPU failed: %s (CUDA error %d)",
                   meaning_of(status), status);
}

static void leave(void) {
  if (current) driver.cuCtxPopCurrent_v2(&(void *){NULL});
  current = NULL;
}

static int make_current(void *context) {
  if (current == context) return 0;
  leave();
  const int status = driver.cuCtxPushCurrent_v2(context);
  if (status == 0) current = context;
  return status;
}

static void enter(es_device *device) { check(device, make_current(gpu_of(device)->context)); }

static void *stream_of(es_device *device, int queue) { return gpu_of(device)->streams[queue]; }

/* ---- Opening ---- */

static bool load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return es_give_up("there is no NVIDIA driver (%s)", dlerror());
#define LOAD(name, ...) \
  if (!(*(void **)&driver.name = dlsym(library, #name))) missing_function = #name;
  EACH_FUNCTION(LOAD)
  return true;
}

/* The driver itself leaves out what CUDA_VISIBLE_DEVICES hides. */
static int count(bool *may_have_one) {
  int status = driver.cuInit ? driver.cuInit(0) : NO_DEVICE, gpus = 0;
  *may_have_one = status != NO_DEVICE && status != STUB_LIBRARY;
  if (missing_function) return es_give_up("the NVIDIA driver is too old: it has no %s", missing_function);
  if (status != NO_DEVICE && !(succeeds(status, "the NVIDIA driver does not start") &&
                               succeeds(driver.cuDeviceGetCount(&gpus), "the GPUs cannot be counted")))
    return 0;
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (gpus) return gpus;
  if (visible) return es_give_up("the driver finds no GPU under CUDA_VISIBLE_DEVICES='%s'", visible);
  return es_give_up("the driver finds no GPU");
}

/* Machine code runs on later GPUs of its own generation, and PTX on all later ones. */
static bool suits(const es_image *image, const gpu *own) {
  return image->capability <= own->capability &&
         (image->is_portable || image->capability / 10 == own->capability / 10);
}

/* All that can be told without a context, which takes long to make. */
static bool may_load(const es_images *images, const gpu *own) {
  int version = 0;
  if (!succeeds(driver.cuDriverGetVersion(&version), "cannot ask the driver's version")) return false;
  if (version / 1000 < images->version / 1000)
    return es_give_up("the NVIDIA driver is too old: it has CUDA %d.%d, and the kernels need %d.0",
                      version / 1000, version % 1000 / 10, images->version / 1000);
  for (int at = 0; at < images->count; at++)
    if (suits(&images->items[at], own)) return true;
  return images->count == 0 ||
         es_give_up("the kernels were not built for this GPU; compile with --gpu-arch sm_%d",
                    own->capability);
}

static void close_gpu(es_device *device) {
  gpu *own = gpu_of(device);
  if (make_current(own->context) == 0) {
    for (int queue = 0; queue < ES_QUEUES; queue++) {
      es_cublas_close(own->blas[queue]);
      if (own->streams[queue]) driver.cuStreamDestroy_v2(own->streams[queue]);
    }
    if (own->signals) driver.cuMemFreeHost((void *)own->signals);
  }
  leave();
  driver.cuDevicePrimaryCtxRelease_v2(own->handle);
  __real_free(own);
}

static bool open_gpu(es_device *device, const es_images *kernels) {
  static const char *const OPENING = "the GPU cannot be opened";
  gpu own = {.last_site = -1};
  int major, minor;
  size_t bytes;
  if (!succeeds(driver.cuDeviceGet(&own.handle, device->number), OPENING) ||
      !succeeds(driver.cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, own.handle), OPENING) ||
      !succeeds(driver.cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, own.handle), OPENING) ||
      !succeeds(driver.cuDeviceTotalMem_v2(&bytes, own.handle), OPENING))
    return false;
  own.capability = 10 * major + minor;
  for (const es_images *each = kernels; each; each = each->next)
    if (!may_load(each, &own)) return false;
  if (!succeeds(driver.cuDevicePrimaryCtxRetain(&own.context, own.handle), OPENING)) return false;
  bool is_open =
      succeeds(make_current(own.context), OPENING) &&
      succeeds(driver.cuMemHostAlloc((void **)&own.signals, sizeof(signals), HOST_ALLOC_DEVICE_MAP), OPENING) &&
      succeeds(driver.cuMemHostGetDevicePointer_v2(&own.signals_on_device, (void *)own.signals, 0), OPENING);
  /* By the time that a loop is streamed, the GPU may have no memory left for these. */
  for (int queue = ES_MAIN_QUEUE + 1; queue < ES_QUEUES && is_open; queue++)
    is_open = succeeds(driver.cuStreamCreate(&own.streams[queue], STREAM_NON_BLOCKING), OPENING);
  device->capacity = device->largest_buffer = bytes;
  device->state = es_zeroed(0, sizeof own);
  *gpu_of(device) = own;
  if (is_open) *own.signals = (signals){.running = -1};
  else close_gpu(device);
  return is_open;
}

/* ---- Kernels ---- */

static void *load_kernels(es_device *device, const es_images *images) {
  if (!may_load(images, gpu_of(device))) return NULL;
  enter(device);
  for (const es_image *image = images->items; image < images->items + images->count; image++) {
    if (!suits(image, gpu_of(device))) continue;
    void *module;
    const int status = driver.cuModuleLoadData(&module, image->bytes);
    if (status == 0) return module;
    es_give_up("the driver cannot load the kernels: %s (CUDA error %d); update it, or compile with "
               "--gpu-arch sm_%d", meaning_of(status), status, gpu_of(device)->capability);
  }
  return NULL;
}

static void unload_kernels(es_device *device, void *module) {
  if (make_current(gpu_of(device)->context) == 0) driver.cuModuleUnload(module);
}

static es_outcome find_kernel(es_device *device, void *module, const char *name, void **function) {
  enter(device);
  const int status = driver.cuModuleGetFunction(function, module, name);
  if (status == OUT_OF_MEMORY) return ES_NO_ROOM;
  if (status == NOT_FOUND) return ES_NO_KERNEL;
  check(device, status);
  return ES_DONE;
}

static void wait_for(es_device *device, int queue) {
  enter(device);
  check(device, queue == ES_MAIN_QUEUE ? driver.cuCtxSynchronize()
                                       : driver.cuStreamSynchronize(stream_of(device, queue)));
}

/* Where the GPU cannot write it in its turn, a fault may be laid to a later site. */
static void announce(es_device *device, void *stream, int site) {
  gpu *own = gpu_of(device);
  if (site != own->last_site &&
      driver.cuStreamWriteValue32_v2(stream, own->signals_on_device, site, 0) == NOT_SUPPORTED)
    own->signals->running = site;
  own->last_site = site;
}

static es_outcome launch(es_device *device, int queue, const es_call *call) {
  es_context context = {call->along, call->across, address_of(call->partials),
                        address_of(call->scratch), call->scratch_bytes, address_of(call->mappings),
                        call->mapping_count, call->first_shift};
  const int given = call->argument_count;
  uint64_t addresses[given + 1];
  void *parameters[given + 2];
  parameters[0] = &context;
  for (int n = 0; n < given; n++) {
    const es_argument *argument = &call->arguments[n];
    if (!argument->value) addresses[n] = address_of(call->operands[argument->operand]);
    parameters[n + 1] = argument->value ? (void *)argument->value : &addresses[n];
  }
  addresses[given] = gpu_of(device)->signals_on_device + offsetof(signals, has_strayed);
  parameters[given + 1] = &addresses[given];
  enter(device);
  void *stream = stream_of(device, queue);
  announce(device, stream, call->site);
  const int status = driver.cuLaunchKernel(call->function, call->grid.x, call->grid.y, 1, call->block.x,
                                           call->block.y, 1, 0, stream, parameters, NULL);
  if (status == OUT_OF_MEMORY || status == LAUNCH_OUT_OF_RESOURCES) return ES_NO_ROOM;
  if (status != 0) {
    wait_for(device, ES_MAIN_QUEUE); /* which stops the program, if an earlier kernel is to blame */
    gpu_of(device)->signals->running = call->site;
    check(device, status);
  }
  return ES_DONE;
}

static bool multiply(es_device *device, int queue, const es_product *product) {
  es_gemm gemm;
  if (!es_as_gemm(product, &gemm)) return false;
  enter(device);
  void *stream = stream_of(device, queue);
  announce(device, stream, product->site);
  return es_cublas_multiply(&gpu_of(device)->blas[queue], stream, &gemm);
}

static bool has_strayed(es_device *device) {
  const bool has = gpu_of(device)->signals->has_strayed;
  gpu_of(device)->signals->has_strayed = false;
  return has;
}

/* ---- Memory ---- */

static uint64_t allocate(es_device *device, int64_t bytes) {
  enter(device);
  uint64_t buffer = 0;
  const int status = driver.cuMemAlloc_v2(&buffer, bytes);
  if (status == OUT_OF_MEMORY) return 0;
  check(device, status);
  return buffer;
}

static void free_buffer(es_device *device, uint64_t buffer) {
  enter(device);
  check(device, driver.cuMemFree_v2(buffer));
}

static es_staging allocate_staging(es_device *device, int64_t bytes) {
  enter(device);
  void *pinned = NULL;
  const int status = driver.cuMemHostAlloc(&pinned, bytes, 0);
  if (status == OUT_OF_MEMORY) return (es_staging){0};
  check(device, status);
  return (es_staging){pinned};
}

static void free_staging(es_device *device, es_staging staging) {
  enter(device);
  check(device, driver.cuMemFreeHost(staging.bytes));
}

static void send_bytes(es_device *device, int queue, es_memory to, const void *from, int64_t bytes) {
  enter(device);
  check(device, queue == ES_MAIN_QUEUE
                    ? driver.cuMemcpyHtoD_v2(address_of(to), from, bytes)
                    : driver.cuMemcpyHtoDAsync_v2(address_of(to), from, bytes, stream_of(device, queue)));
}

static void fetch_bytes(es_device *device, int queue, void *to, es_memory from, int64_t bytes) {
  enter(device);
  check(device, queue == ES_MAIN_QUEUE
                    ? driver.cuMemcpyDtoH_v2(to, address_of(from), bytes)
                    : driver.cuMemcpyDtoHAsync_v2(to, address_of(from), bytes, stream_of(device, queue)));
}

static void copy_rows(es_device *device, bool is_sending, void *host, es_memory memory, int64_t width,
                      int64_t pitch, int64_t rows) {
  enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2 };
  /* CUDA_MEMCPY2D. */
  struct side {
    size_t x, y;
    int memory;
    void *host;
    uint64_t device;
    void *array;
    size_t pitch;
  };
  const struct side here = {.memory = HOST_MEMORY, .host = host, .pitch = pitch};
  const struct side there = {.memory = DEVICE_MEMORY, .device = address_of(memory), .pitch = pitch};
  const struct {
    struct side from, to;
    size_t width, height;
  } copy = {is_sending ? here : there, is_sending ? there : here, width, rows};
  enter(device);
  check(device, driver.cuMemcpy2DUnaligned_v2(&copy));
}

/* The driver orders a copy between two contexts with the default streams of both. It goes through
   the host unless one GPU has been let reach the other, and not all can. */
static void copy_bytes(es_device *device, es_memory to, es_device *source, es_memory from, int64_t bytes) {
  gpu *own = gpu_of(device), *other = gpu_of(source);
  enter(device);
  if (source == device) return check(device, driver.cuMemcpyDtoD_v2(address_of(to), address_of(from), bytes));
  const uint64_t peer = UINT64_C(1) << source->number % 64;
  if (own->context != other->context && !(own->tried_peers & peer))
    driver.cuCtxEnablePeerAccess(other->context, 0);
  own->tried_peers |= peer;
  const int status =
      driver.cuMemcpyPeer(address_of(to), own->context, address_of(from), other->context, bytes);
  if (status != 0) wait_for(source, ES_MAIN_QUEUE); /* in case that one is to blame */
  check(device, status);
}

const es_kind es_cuda = {
    .name = "cuda",
    .has_addresses = true,
    .load_driver = load_driver,
    .count = count,
    .open = open_gpu,
    .close = close_gpu,
    .leave = leave,
    .load_kernels = load_kernels,
    .unload_kernels = unload_kernels,
    .find_kernel = find_kernel,
    .allocate = allocate,
    .free = free_buffer,
    .allocate_staging = allocate_staging,
    .free_staging = free_staging,
    .send = send_bytes,
    .fetch = fetch_bytes,
    .copy_rows = copy_rows,
    .copy = copy_bytes,
    .launch = launch,
    .multiply = multiply,
    .wait = wait_for,
    .has_strayed = has_strayed,
};
