/* Finds OpenCL's drivers, numbers their devices, and opens one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "opencl.h"
#include "process.h"

struct es_cl es_cl;

enum { MOST_PLATFORMS = 32, MOST_DEVICES = 256 };
static void *ids[MOST_DEVICES];

const char *es_cl_meaning(int status) {
  static const struct {
    int status;
    const char *text;
  } meanings[] = {
      {-2, "the device is not available"},
      {-3, "the driver has no compiler"},
      {-4, "the device has no memory left"},
      {-5, "the device is out of resources, or a kernel has faulted"},
      {-6, "the host has no memory left"},
      {-14, "an earlier command has failed"},
      {-36, "the queue is no longer valid, as after a kernel's fault"},
      {-54, "it cannot run this kernel in a block of that size"},
      {-55, "it cannot run this kernel in a block of that shape"},
  };
  for (size_t at = 0; at < sizeof meanings / sizeof *meanings; at++)
    if (meanings[at].status == status) return meanings[at].text;
  return "the driver refuses a call";
}

/* ---- Keeping the process as gfortran's build would have it ----

   A driver may load LLVM, which installs signal handlers of its own. And its threads start with the
   signal mask and the floating-point modes of the thread that makes them. */

void es_cl_take_shelter(es_cl_shelter *shelter) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t at = 0; at < sizeof faults / sizeof *faults; at++) sigdelset(&blocked, faults[at]);
  pthread_sigmask(SIG_BLOCK, &blocked, &shelter->mask);
  for (int number = 1; number < 32; number++) sigaction(number, NULL, &shelter->actions[number]);
  sigaltstack(NULL, &shelter->stack);
  fegetenv(&shelter->modes);
  fesetenv(FE_DFL_ENV);
}

void es_cl_leave_shelter(const es_cl_shelter *shelter) {
  fesetenv(&shelter->modes);
  sigaltstack(&shelter->stack, NULL);
  for (int number = 1; number < 32; number++) {
    const struct sigaction *own = &shelter->actions[number];
    struct sigaction now;
    if (sigaction(number, NULL, &now) == 0 && now.sa_handler != own->sa_handler)
      sigaction(number, own, NULL);
  }
  pthread_sigmask(SIG_SETMASK, &shelter->mask, NULL);
}

/* ---- The devices ---- */

/* A tool such as Oclgrind preloads its own functions, and those must win. */
bool es_cl_load_driver(void) {
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) es_give_up("there is no OpenCL driver (%s)", dlerror());
  if (dlsym(RTLD_DEFAULT, "clGetPlatformIDs")) library = RTLD_DEFAULT;
  else if (!library) return false;
  const char *missing = NULL;
#define LOAD(result, name, ...) \
  if (!(*(void **)&es_cl.name = dlsym(library, "cl" #name))) missing = "cl" #name;
  EACH_OPENCL_FUNCTION(LOAD)
  if (missing) return es_give_up("libOpenCL.so.1 is too old: it has no %s", missing);
  EACH_SVM_FUNCTION(LOAD)
  es_cl.has_svm = !missing;
  return true;
}

/* 0 if the device does not say. */
static uint64_t number_of(void *id, unsigned question) {
  uint64_t answer = 0;
  size_t size = 0;
  if (es_cl.GetDeviceInfo(id, question, 0, NULL, &size) || size > sizeof answer) return 0;
  return es_cl.GetDeviceInfo(id, question, size, &answer, NULL) ? 0 : answer;
}

void es_cl_text_of(void *id, unsigned question, char *text, size_t room) {
  char whole[1024] = "";
  es_cl.GetDeviceInfo(id, question, sizeof whole - 1, whole, NULL);
  snprintf(text, room, "%s", whole);
}

/* A simulator claims to be of every type. */
static bool is_cpu(void *id) {
  const uint64_t types = ES_CL_DEVICE_TYPE_CPU | ES_CL_DEVICE_TYPE_GPU;
  return (number_of(id, ES_CL_DEVICE_TYPE) & types) == ES_CL_DEVICE_TYPE_CPU;
}

bool es_cl_is_cpu(int number) { return is_cpu(ids[number]); }

/* In the order of the drivers, but with CPUs last. toolchain/opencl.py numbers them alike. */
int es_cl_count(bool *may_have_one) {
  const uint64_t types = ES_CL_DEVICE_TYPE_CPU | ES_CL_DEVICE_TYPE_GPU | ES_CL_DEVICE_TYPE_ACCELERATOR;
  void *platforms[MOST_PLATFORMS], *all[MOST_DEVICES];
  unsigned platform_count = 0;
  int total = 0, count = 0;
  es_cl_shelter shelter;
  es_cl_take_shelter(&shelter);
  if (es_cl.GetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count)) platform_count = 0;
  for (int at = 0; at < es_least(platform_count, MOST_PLATFORMS) && total < MOST_DEVICES; at++) {
    unsigned found = 0;
    if (es_cl.GetDeviceIDs(platforms[at], types, MOST_DEVICES - total, all + total, &found) == 0)
      total = es_least(total + found, MOST_DEVICES);
  }
  es_cl_leave_shelter(&shelter);
  for (int cpus = 0; cpus <= 1; cpus++)
    for (int at = 0; at < total; at++)
      if (is_cpu(all[at]) == cpus) ids[count++] = all[at];
  *may_have_one = false;
  if (!platform_count) es_give_up("there is no OpenCL driver (libOpenCL.so.1 finds no platform)");
  else if (!count) es_give_up("no OpenCL driver finds a device");
  return count;
}

/* ---- Opening ---- */

/* Plain buffers are the better trodden path, so addresses are only for a program that needs them. */
static bool follows_pointers(const es_images *kernels) {
  for (; kernels; kernels = kernels->next)
    for (int at = 0; at < kernels->count; at++)
      if (kernels->items[at].capability & ES_ADDRESSES) return true;
  return false;
}

static bool describe(es_device *device, es_cl_device *own, const es_images *kernels) {
  void *id = own->id;
  char version[32];
  int major = 0, minor = 0;
  es_cl_text_of(id, ES_CL_DEVICE_NAME, own->name, sizeof own->name);
  es_cl_text_of(id, ES_CL_DEVICE_VERSION, version, sizeof version);
  sscanf(version, "OpenCL %d.%d", &major, &minor);
  if (10 * major + minor < 12)
    return es_give_up("%s has OpenCL %d.%d, and the kernels need 1.2", own->name, major, minor);
  if (number_of(id, ES_CL_DEVICE_ADDRESS_BITS) != 64 || !number_of(id, ES_CL_DEVICE_ENDIAN_LITTLE))
    return es_give_up("the OpenCL device %s is not a 64-bit, little-endian one", own->name);

  const uint64_t floats = number_of(id, ES_CL_DEVICE_SINGLE_FP_CONFIG);
  const uint64_t exact = ES_CL_FP_DENORM | ES_CL_FP_INF_NAN | ES_CL_FP_ROUND_TO_NEAREST;
  own->divides_exactly = floats & ES_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  if (number_of(id, ES_CL_DEVICE_DOUBLE_FP_CONFIG)) own->features |= ES_DOUBLES;
  if ((floats & exact) == exact && (own->divides_exactly || own->features & ES_DOUBLES))
    own->features |= ES_EXACT_FLOATS;
  if (es_cl.has_svm && major >= 2 && follows_pointers(kernels) &&
      number_of(id, ES_CL_DEVICE_SVM_CAPABILITIES) & ES_CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)
    own->features |= ES_ADDRESSES;

  size_t widest[16] = {1, 1};
  es_cl.GetDeviceInfo(id, ES_CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof widest, widest, NULL);
  memcpy(own->widest, widest, sizeof own->widest);
  own->is_cpu = is_cpu(id);
  own->is_simulator = strstr(own->name, "Oclgrind");
  own->compute_units = number_of(id, ES_CL_DEVICE_MAX_COMPUTE_UNITS);
  device->capacity = number_of(id, ES_CL_DEVICE_GLOBAL_MEM_SIZE);
  device->largest_buffer = number_of(id, ES_CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  return true;
}

static int furnish(es_cl_device *own) {
  const intptr_t properties[] = {ES_CL_CONTEXT_PLATFORM, number_of(own->id, ES_CL_DEVICE_PLATFORM), 0};
  const int zero = 0;
  int status;
  own->context = es_cl.CreateContext(properties, 1, &own->id, NULL, NULL, &status);
  for (int at = 0; at < ES_QUEUES && !status; at++)
    own->queues[at].handle = es_cl.CreateCommandQueue(own->context, own->id, 0, &status);
  if (!status) own->side_queue = es_cl.CreateCommandQueue(own->context, own->id, 0, &status);
  if (!status)
    own->signal = es_cl.CreateBuffer(own->context, ES_CL_MEM_READ_WRITE, sizeof zero, NULL, &status);
  if (status) return status;
  return es_cl.EnqueueWriteBuffer(own->side_queue, own->signal, true, 0, sizeof zero, &zero, 0, NULL,
                                  NULL);
}

bool es_cl_open(es_device *device, const es_images *kernels) {
  es_cl_device *own = device->state = es_zeroed(sizeof *own, 1);
  own->id = ids[device->number];
  es_cl_shelter shelter;
  es_cl_take_shelter(&shelter);
  bool is_open = describe(device, own, kernels);
  const int status = is_open ? furnish(own) : 0;
  es_cl_leave_shelter(&shelter);
  if (status)
    is_open = es_give_up("the OpenCL device %s cannot be opened: %s (OpenCL error %d)", own->name,
                         es_cl_meaning(status), status);
  if (!is_open) es_cl_close(device);
  return is_open;
}

void es_cl_close(es_device *device) {
  es_cl_device *own = device->state;
  for (es_cl_queue *queue = own->queues; queue < own->queues + ES_QUEUES && queue->handle; queue++) {
    es_cl.Finish(queue->handle);
    while (queue->seen < queue->begun)
      es_cl.ReleaseEvent(queue->under_way[queue->seen++ % ES_MOST_UNDER_WAY].event);
    es_cl.ReleaseCommandQueue(queue->handle);
  }
  if (own->side_queue) es_cl.ReleaseCommandQueue(own->side_queue);
  if (own->signal) es_cl.ReleaseMemObject(own->signal);
  if (own->context) es_cl.ReleaseContext(own->context);
  __real_free(own->shared);
  __real_free(own);
  device->state = NULL;
}
