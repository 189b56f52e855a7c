/* Finds NVIDIA's driver as the program loads, and opens a GPU when one is first wanted.

   CUDA leaves undefined any call before the main program or after it, and any in a forked child.
   So constructors, destructors and exit handlers here only take notes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

/* Weak, because the Fortran module defines them too. */
__attribute__((weak)) bool esharp_has_device;
__attribute__((weak)) volatile bool esharp_on_device;
bool es_is_ending;
es_images *es_all_images;

static char problem[300]; /* why there is no usable GPU */
static const char *missing_function;
static int gpu_count;

/* ---- Saying why not ---- */

static __attribute__((format(printf, 1, 2))) bool give_up(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  return false;
}

static bool succeeds(int status, const char *what) {
  return status == 0 || give_up("%s: %s (CUDA error %d)", what, es_meaning_of(status), status);
}

void es_warn_of_cpu(const char *cause) {
  if (!atomic_exchange(&es_shared_device()->has_warned, true))
    fprintf(stderr, "esharp: warning: statements run on the CPU, since %s\n", cause);
}

/* A machine that merely has no GPU is worth a word only if one was demanded. */
static void report_problem(bool may_have_gpu) {
  bool is_forced = es_device_setting == ES_CUDA_DEVICE;
  es_device_setting = ES_ANY_DEVICE;
  if (!is_forced) {
    if (may_have_gpu) es_warn_of_cpu(problem);
  } else if (es_shared_settings()->is_our_program) {
    fprintf(stderr, "esharp: ESHARP_DEVICE is cuda, but %s\n", problem);
    /* As the program loads, exit would shut down a static libgfortran that has not started. */
    (es_driver.cuInit ? exit : _Exit)(1);
  } else if (!atomic_exchange(&es_shared_device()->has_warned, true)) {
    fprintf(stderr, "esharp: warning: ESHARP_DEVICE is cuda, but %s; the setting is ignored\n", problem);
  }
}

/* ---- Kernels ---- */

/* Machine code runs on later GPUs of its own generation, and PTX on all later ones. */
static bool suits(const es_image *image) {
  return image->capability <= es_gpu.capability &&
         (image->is_ptx || image->capability / 10 == es_gpu.capability / 10);
}

/* All that can be told without a context, which takes long to make. */
static bool may_load(const es_images *images) {
  int version = 0;
  if (!succeeds(es_driver.cuDriverGetVersion(&version), "cannot ask the driver's version"))
    return false;
  if (version / 1000 < images->cuda_version / 1000)
    return give_up("the NVIDIA driver is too old: it has CUDA %d.%d, and the kernels need %d.0",
                   version / 1000, version % 1000 / 10, images->cuda_version / 1000);
  for (int at = 0; at < images->count; at++)
    if (suits(&images->items[at])) return true;
  return images->count == 0 ||
         give_up("the kernels were not built for this GPU; compile with --gpu-arch sm_%d",
                 es_gpu.capability);
}

static bool load_kernels(es_images *images) {
  for (const es_image *image = images->items; image < images->items + images->count; image++) {
    if (!suits(image)) continue;
    int status = es_driver.cuModuleLoadData(&images->module, image->bytes);
    if (status == 0) return true;
    give_up("the driver cannot load the kernels: %s (CUDA error %d); update it, or compile with "
            "--gpu-arch sm_%d", es_meaning_of(status), status, es_gpu.capability);
  }
  images->module = NULL;
  return images->count == 0;
}

bool es_has_kernels(int site) {
  es_images *images = es_records[site]->unit->images;
  if (images->module || images->is_unusable) return images->module;
  es_enter_context();
  images->is_unusable = !may_load(images) || !load_kernels(images);
  if (images->is_unusable) report_problem(true);
  return images->module;
}

/* ---- Opening ---- */

static const char *const OPENING = "the GPU cannot be opened";

/* In the GPU's context. If it fails, it leaves nothing there. */
static bool furnish(void) {
  void *signals = NULL;
  bool is_ready = true;
  for (es_images *each = es_all_images; each && is_ready; each = each->next)
    is_ready = load_kernels(each);
  is_ready =
      is_ready &&
      succeeds(es_driver.cuMemHostAlloc(&signals, sizeof(es_signals), HOST_ALLOC_DEVICE_MAP), OPENING) &&
      succeeds(es_driver.cuMemHostGetDevicePointer_v2(&es_gpu.signals_on_device, signals, 0), OPENING);
  if (is_ready) {
    *(es_gpu.signals = signals) = (es_signals){.running = -1};
    return true;
  }
  if (signals) es_driver.cuMemFreeHost(signals);
  for (es_images *each = es_all_images; each; each = each->next) {
    if (each->module) es_driver.cuModuleUnload(each->module);
    each->module = NULL;
  }
  return false;
}

static bool describe_gpu(int ordinal) {
  int major, minor;
  if (!succeeds(es_driver.cuDeviceGet(&es_gpu.device, ordinal), OPENING) ||
      !succeeds(es_driver.cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, es_gpu.device), OPENING) ||
      !succeeds(es_driver.cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, es_gpu.device), OPENING))
    return false;
  es_gpu.capability = 10 * major + minor;
  return succeeds(es_driver.cuDeviceTotalMem_v2(&es_gpu.capacity, es_gpu.device), OPENING);
}

static bool open_gpu(int ordinal) {
  if (!describe_gpu(ordinal)) return false;
  for (const es_images *each = es_all_images; each; each = each->next)
    if (!may_load(each)) return false;
  if (!succeeds(es_driver.cuDevicePrimaryCtxRetain(&es_gpu.context, es_gpu.device), OPENING))
    return false;
  bool is_open = succeeds(es_driver.cuCtxPushCurrent_v2(es_gpu.context), OPENING);
  if (is_open) {
    is_open = furnish();
    es_driver.cuCtxPopCurrent_v2(&(void *){NULL});
  }
  if (!is_open) es_driver.cuDevicePrimaryCtxRelease_v2(es_gpu.device);
  return is_open;
}

static bool start_driver(int status) {
  if (missing_function)
    return give_up("the NVIDIA driver is too old: it has no %s", missing_function);
  if (status != NO_DEVICE &&
      !(succeeds(status, "the NVIDIA driver does not start") &&
        succeeds(es_driver.cuDeviceGetCount(&gpu_count), "the GPUs cannot be counted")))
    return false;
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (gpu_count) return true;
  if (visible) return give_up("the driver finds no GPU under CUDA_VISIBLE_DEVICES='%s'", visible);
  return give_up("the driver finds no GPU");
}

bool es_finds_gpu(void) {
  if (gpu_count || !esharp_has_device) return esharp_has_device;
  int status = es_driver.cuInit ? es_driver.cuInit(0) : NO_DEVICE;
  esharp_has_device = start_driver(status);
  if (!esharp_has_device) report_problem(status != NO_DEVICE && status != STUB_LIBRARY);
  return esharp_has_device;
}

/* A child cannot reach the device, so its parent fetches all that is newer there. */
static void before_fork(void) {
  es_lock();
  if (esharp_on_device) es_acquire(ES_EVERYTHING, ES_TO_READ);
  es_leave_context();
}

static void in_child(void) {
  esharp_has_device = esharp_on_device = false;
  es_on_gpu.count = es_only_gpu.count = es_region_count = 0;
  es_shared_device()->is_forked = true;
  es_forget_lock();
}

static void note_exit(void) { es_is_ending = true; }

/* The driver itself leaves out what CUDA_VISIBLE_DEVICES hides. MPI ranks take the rest in turn. */
bool es_open_device(void) {
  if (esharp_on_device || !es_finds_gpu()) return esharp_on_device;
  bool is_open = false;
  for (int tried = 0; tried < gpu_count && !is_open; tried++)
    is_open = open_gpu((es_local_rank().number + tried) % gpu_count);
  esharp_on_device = esharp_has_device = is_open;
  if (!is_open) {
    report_problem(true);
    return false;
  }
  es_free_leftovers();
  /* Both come after the driver's own handlers, and so run before them. */
  pthread_atfork(before_fork, es_unlock, NULL);
  atexit(note_exit);
  return true;
}

/* ---- As the program loads ---- */

static bool load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return give_up("there is no NVIDIA driver (%s)", dlerror());
#define LOAD(name, ...) \
  if (!(*(void **)&es_driver.name = dlsym(library, #name))) missing_function = #name;
  EACH_FUNCTION(LOAD)
  pthread_atfork(NULL, NULL, in_child);
  return true;
}

void es_join_device(es_unit *unit, es_images *images) {
  static bool has_looked, has_driver, has_any_kernels;
  es_start();
  unit->images = images;
  es_shared_settings()->has_gpu_code = true;
  if (es_device_setting == ES_CPU_DEVICE || es_shared_device()->is_forked) return;
  es_lock();
  if (!has_looked) has_driver = load_driver();
  has_looked = true;
  bool is_forced = es_device_setting == ES_CUDA_DEVICE;
  if (has_driver) {
    images->next = es_all_images;
    es_all_images = images;
    if (!has_any_kernels) esharp_has_device = has_any_kernels = is_forced || images->count > 0;
  } else {
    report_problem(false);
  }
  es_unlock();
}
