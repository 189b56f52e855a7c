/* The calls of NVIDIA's driver on a GPU that is open, and the lock under which they are made. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

struct es_driver es_driver;
struct es_gpu es_gpu;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth; /* of the lock */
static bool is_in_context, has_failed, may_be_busy;
static fenv_t callers_modes;

const char *es_meaning_of(int status) {
  const char *text = NULL;
  return es_driver.cuGetErrorString(status, &text) == 0 && text ? text : "unknown error";
}

/* A kernel's fault shows at some later call, and the context does not survive it. */
static void check(int status) {
  if (status == 0 || has_failed) return;
  has_failed = true;
  esharp_has_device = esharp_on_device = false;
  char message[200];
  snprintf(message, sizeof message, "the GPU failed: %s (CUDA error %d)", es_meaning_of(status),
           status);
  es_leave_context();
  if (es_gpu.signals->running >= 0) es_fail(es_gpu.signals->running, message);
  fprintf(stderr, "esharp: %s\n", message);
  exit(2);
}

/* ---- The lock. With it a thread gets back its own context and its own exception flags ---- */

void es_enter_context(void) {
  if (is_in_context) return;
  feholdexcept(&callers_modes);
  check(es_driver.cuCtxPushCurrent_v2(es_gpu.context));
  is_in_context = true;
}

void es_leave_context(void) {
  if (!is_in_context) return;
  is_in_context = false;
  es_driver.cuCtxPopCurrent_v2(&(void *){NULL});
  fesetenv(&callers_modes);
}

void es_lock(void) {
  pthread_mutex_lock(&lock);
  depth++;
}

void es_unlock(void) {
  if (--depth == 0) es_leave_context();
  pthread_mutex_unlock(&lock);
}

void es_forget_lock(void) {
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  depth = 0;
  is_in_context = may_be_busy = false;
}

/* ---- Calls ---- */

int64_t es_device_capacity(void) { return es_gpu.capacity; }

uint64_t es_device_allocate(int64_t bytes) {
  es_enter_context();
  uint64_t memory = 0;
  int status = es_driver.cuMemAlloc_v2(&memory, bytes);
  if (status == OUT_OF_MEMORY) return 0;
  check(status);
  return memory;
}

void es_device_free(uint64_t memory) {
  es_enter_context();
  check(es_driver.cuMemFree_v2(memory));
}

void es_copy_to_device(uint64_t to, const void *from, int64_t bytes) {
  es_enter_context();
  check(es_driver.cuMemcpyHtoD_v2(to, from, bytes));
}

void es_copy_to_host(void *to, uint64_t from, int64_t bytes) {
  es_enter_context();
  check(es_driver.cuMemcpyDtoH_v2(to, from, bytes));
  may_be_busy = false;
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
  es_enter_context();
  check(es_driver.cuMemcpy2DUnaligned_v2(&copy));
}

void es_copy_on_device(uint64_t to, uint64_t from, int64_t bytes) {
  es_enter_context();
  check(es_driver.cuMemcpyDtoD_v2(to, from, bytes));
}

void es_wait_for_device(void) {
  if (!may_be_busy) return;
  may_be_busy = false;
  es_enter_context();
  check(es_driver.cuCtxSynchronize());
}

uint64_t es_stray_signal(void) { return es_gpu.signals_on_device + offsetof(es_signals, has_strayed); }

bool es_has_strayed(void) {
  es_wait_for_device();
  bool has_strayed = es_gpu.signals->has_strayed;
  es_gpu.signals->has_strayed = false;
  return has_strayed;
}

bool es_start_kernel(int site, const char *name, void **function, es_extents grid, es_extents block,
                     void **parameters) {
  static int last_site = -1;
  es_enter_context();
  /* Where the GPU cannot write it in its turn, a fault may be laid to a later site. */
  if (site != last_site &&
      es_driver.cuStreamWriteValue32_v2(NULL, es_gpu.signals_on_device, site, 0) == NOT_SUPPORTED)
    es_gpu.signals->running = site;
  last_site = site;
  void *module = es_records[site]->unit->images->module;
  int status = *function ? 0 : es_driver.cuModuleGetFunction(function, module, name);
  if (status == 0)
    status = es_driver.cuLaunchKernel(*function, grid.x, grid.y, 1, block.x, block.y, 1, 0, NULL,
                                      parameters, NULL);
  if (status == OUT_OF_MEMORY || status == LAUNCH_OUT_OF_RESOURCES) return false;
  if (status != 0) {
    es_wait_for_device(); /* which stops the program, if an earlier kernel is to blame */
    es_gpu.signals->running = site;
    check(status);
  }
  may_be_busy = true;
  return true;
}
