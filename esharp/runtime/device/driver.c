/* Finds NVIDIA's driver at start-up, opens a GPU when one is first wanted, and calls it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

/* Weak, because the Fortran module defines them too. */
__attribute__((weak)) bool esharp_has_device;
__attribute__((weak)) volatile bool esharp_on_device;

/* From cuda.h. */
enum { OUT_OF_MEMORY = 2, DEINITIALIZED = 4, NO_DEVICE = 100, LAUNCH_OUT_OF_RESOURCES = 701 };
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
  F(cuCtxSetCurrent, void *)                                                                      \
  F(cuCtxSynchronize, void)                                                                       \
  F(cuModuleLoadData, void **, const void *)                                                      \
  F(cuModuleGetFunction, void **, void *, const char *)                                           \
  F(cuMemAlloc_v2, uint64_t *, size_t)                                                            \
  F(cuMemFree_v2, uint64_t)                                                                       \
  F(cuMemHostAlloc, void **, size_t, unsigned)                                                    \
  F(cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned)                                   \
  F(cuStreamWriteValue32_v2, void *, uint64_t, uint32_t, unsigned)                                \
  F(cuMemcpyHtoD_v2, uint64_t, const void *, size_t)                                              \
  F(cuMemcpyDtoH_v2, void *, uint64_t, size_t)                                                    \
  F(cuMemcpy2DUnaligned_v2, const void *)                                                         \
  F(cuMemcpyDtoD_v2, uint64_t, uint64_t, size_t)                                                  \
  F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    void *, void **, void **)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
EACH_FUNCTION(DECLARE)

static char problem[300]; /* why there is no usable GPU */
static void *context;
static es_images *all_images;
static int gpu_capability;
static size_t capacity;
/* The site whose kernel the GPU came to last. It lies in host memory, and so outlives a fault. */
static volatile int *running;
static uint64_t running_on_device;
static bool has_failed;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
void es_lock(void) { pthread_mutex_lock(&lock); }
void es_unlock(void) { pthread_mutex_unlock(&lock); }

static const char *meaning_of(int status) {
  const char *text = NULL;
  return cuGetErrorString(status, &text) == 0 && text ? text : "unknown error";
}

/* ---- Opening ---- */

static __attribute__((format(printf, 1, 2))) bool give_up(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  return false;
}

static bool succeeds(int status, const char *what) {
  return status == 0 || give_up("%s: %s (CUDA error %d)", what, meaning_of(status), status);
}

static bool load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return give_up("there is no NVIDIA driver (%s)", dlerror());
#define LOAD(name, ...)                             \
  if (!(*(void **)&name = dlsym(library, #name))) \
    return give_up("the NVIDIA driver is too old: it has no %s", #name);
  EACH_FUNCTION(LOAD)
  return true;
}

static bool driver_suits(const es_images *images) {
  int version = 0;
  if (!succeeds(cuDriverGetVersion(&version), "cannot ask the driver's version")) return false;
  if (version / 1000 >= images->cuda_version / 1000) return true;
  return give_up("the NVIDIA driver is too old: it has CUDA %d.%d, and the kernels need %d.0",
                 version / 1000, version % 1000 / 10, images->cuda_version / 1000);
}

/* Machine code runs on later GPUs of its own generation, and PTX on all later ones. */
static bool load_kernels(es_images *images, int capability) {
  give_up("the kernels were not built for this GPU; compile with --gpu-arch sm_%d", capability);
  for (const es_image *image = images->items; image < images->items + images->count; image++) {
    if (image->capability > capability) continue;
    if (!image->is_ptx && image->capability / 10 != capability / 10) continue;
    int status = cuModuleLoadData(&images->module, image->bytes);
    if (status == 0) return true;
    give_up("the driver cannot load the kernels: %s (CUDA error %d); update it, or compile with "
            "--gpu-arch sm_%d", meaning_of(status), status, capability);
  }
  images->module = NULL;
  return images->count == 0;
}

static bool load_all_kernels(int capability) {
  gpu_capability = capability;
  for (es_images *each = all_images; each; each = each->next)
    if (!load_kernels(each, capability)) return false;
  return true;
}

bool es_has_kernels(int site) { return es_records[site]->unit->images->module; }

static bool open_gpu(int ordinal) {
  const char *what = "cannot open the GPU";
  int device, major, minor;
  return succeeds(cuDeviceGet(&device, ordinal), what) &&
         succeeds(cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, device), what) &&
         succeeds(cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, device), what) &&
         succeeds(cuDeviceTotalMem_v2(&capacity, device), what) &&
         succeeds(cuDevicePrimaryCtxRetain(&context, device), what) &&
         succeeds(cuCtxSetCurrent(context), what) && load_all_kernels(10 * major + minor) &&
         succeeds(cuMemHostAlloc((void **)&running, sizeof *running, HOST_ALLOC_DEVICE_MAP), what) &&
         succeeds(cuMemHostGetDevicePointer_v2(&running_on_device, (void *)running, 0), what);
}

/* The driver itself leaves out what CUDA_VISIBLE_DEVICES hides. MPI ranks take the rest in turn. */
static bool open_first_usable_gpu(void) {
  int status = cuInit(0), count = 0;
  if (status != NO_DEVICE) {
    if (!succeeds(status, "the NVIDIA driver does not start")) return false;
    if (!succeeds(cuDeviceGetCount(&count), "cannot count the GPUs")) return false;
  }
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible) give_up("the driver finds no GPU under CUDA_VISIBLE_DEVICES='%s'", visible);
  else give_up("the driver finds no GPU");
  for (int tried = 0; tried < count; tried++)
    if (open_gpu((es_local_rank().number + tried) % count)) return true;
  return false;
}

static void check(int status);

/* A fault in a kernel whose results nobody read is still a fault. */
static void finish(void) {
  if (has_failed || cuCtxSetCurrent(context) != 0) return;
  int status = cuCtxSynchronize();
  if (status != DEINITIALIZED) check(status);
}

bool es_open_device(void) {
  if (esharp_on_device || !esharp_has_device) return esharp_on_device;
  esharp_on_device = esharp_has_device = open_first_usable_gpu();
  if (!esharp_on_device) return false;
  *running = -1;
  atexit(finish);
  return true;
}

static bool add_images(es_images *images) {
  static bool has_looked, has_driver, has_any_kernels;
  if (!has_looked) has_driver = load_driver();
  has_looked = true;
  if (!has_driver || !driver_suits(images)) return false;
  images->next = all_images;
  all_images = images;
  if (esharp_on_device)
    return succeeds(cuCtxSetCurrent(context), "cannot use the GPU") &&
           load_kernels(images, gpu_capability);
  bool is_forced = es_device_setting == ES_CUDA_DEVICE;
  if (!has_any_kernels) esharp_has_device = has_any_kernels = is_forced || images->count > 0;
  return !is_forced || es_open_device();
}

void es_register_images(es_images *images) {
  es_start();
  es_has_gpu_code = true;
  if (es_device_setting == ES_CPU_DEVICE) return;
  es_lock();
  if (!add_images(images) && es_device_setting == ES_CUDA_DEVICE) {
    es_refuse_setting("ESHARP_DEVICE is cuda, but %s", problem);
    es_device_setting = ES_ANY_DEVICE;
  }
  es_unlock();
}

/* ---- Calls ---- */

/* A kernel's fault shows at some later call, and the context does not survive it. */
static void check(int status) {
  if (status == 0 || has_failed) return;
  has_failed = true;
  char message[200];
  snprintf(message, sizeof message, "the GPU failed: %s (CUDA error %d)", meaning_of(status),
           status);
  if (*running >= 0) es_fail(*running, message);
  fprintf(stderr, "esharp: %s\n", message);
  exit(2);
}

/* Any thread may fetch data, and the program's own CUDA code may have changed the context. */
static void enter(void) { check(cuCtxSetCurrent(context)); }

int64_t es_device_capacity(void) { return capacity; }

uint64_t es_device_allocate(int64_t bytes) {
  enter();
  uint64_t memory = 0;
  int status = cuMemAlloc_v2(&memory, bytes);
  if (status == OUT_OF_MEMORY) return 0;
  check(status);
  return memory;
}

void es_device_free(uint64_t memory) {
  enter();
  check(cuMemFree_v2(memory));
}

void es_copy_to_device(uint64_t to, const void *from, int64_t bytes) {
  enter();
  check(cuMemcpyHtoD_v2(to, from, bytes));
}

void es_copy_to_host(void *to, uint64_t from, int64_t bytes) {
  enter();
  check(cuMemcpyDtoH_v2(to, from, bytes));
}

void es_copy_rows(bool to_device, void *host, uint64_t device, int64_t width, int64_t pitch,
                  int64_t rows) {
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
  const struct side there = {.memory = DEVICE_MEMORY, .device = device, .pitch = pitch};
  const struct {
    struct side from, to;
    size_t width, height;
  } copy = {to_device ? here : there, to_device ? there : here, width, rows};
  enter();
  check(cuMemcpy2DUnaligned_v2(&copy));
}

void es_copy_on_device(uint64_t to, uint64_t from, int64_t bytes) {
  enter();
  check(cuMemcpyDtoD_v2(to, from, bytes));
}

void es_wait_for_device(void) {
  enter();
  check(cuCtxSynchronize());
}

bool es_start_kernel(int site, const char *name, void **function, es_extents grid, es_extents block,
                     void **parameters) {
  static int last_site = -1;
  enter();
  /* Where the GPU cannot write it in its turn, a fault may be laid to a later site. */
  if (site != last_site && cuStreamWriteValue32_v2(NULL, running_on_device, site, 0) == NOT_SUPPORTED)
    *running = site;
  last_site = site;
  void *module = es_records[site]->unit->images->module;
  int status = *function ? 0 : cuModuleGetFunction(function, module, name);
  if (status == 0)
    status = cuLaunchKernel(*function, grid.x, grid.y, 1, block.x, block.y, 1, 0, NULL, parameters,
                            NULL);
  if (status == OUT_OF_MEMORY || status == LAUNCH_OUT_OF_RESOURCES) return false;
  if (status != 0) {
    es_wait_for_device(); /* which stops the program, if an earlier kernel is to blame */
    *running = site;
    check(status);
  }
  return true;
}
