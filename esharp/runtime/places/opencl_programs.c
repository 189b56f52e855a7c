/* Builds a file's kernels for an OpenCL device, and finds each by its name.

   The first item of the images is the text of kernels.cl, with its headers. Each of the others is a
   kernel's name, and its `capability` holds the features that the kernel needs. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "opencl.h"
#include "process.h"

typedef struct {
  const es_images *images;
  void *program;
  int count;
  es_cl_kernel kernels[]; /* one for each item */
} module;

/* ---- Building ---- */

/* A binary is good only for the device, the driver and the options that it was built with. */
static char *key_of(const es_cl_device *own, const char *source, const char *options) {
  char version[256], driver[256], *key;
  es_cl_text_of(own->id, ES_CL_DEVICE_VERSION, version, sizeof version);
  es_cl_text_of(own->id, ES_CL_DRIVER_VERSION, driver, sizeof driver);
  const int length = asprintf(&key, "%s\n%s\n%s\n%s\n%s", own->name, version, driver, options, source);
  return length < 0 ? NULL : key;
}

static void *from_cache(es_cl_device *own, int folder, const char *key, const char *options) {
  size_t bytes;
  char *binary = es_cl_cached(folder, key, &bytes);
  if (!binary) return NULL;
  int status;
  void *program = es_cl.CreateProgramWithBinary(own->context, 1, &own->id, &bytes,
                                                (const char **)&binary, NULL, &status);
  if (!status) status = es_cl.BuildProgram(program, 1, &own->id, options, NULL, NULL);
  if (status && program) es_cl.ReleaseProgram(program);
  __real_free(binary);
  return status ? NULL : program;
}

static void put_in_cache(void *program, int folder, const char *key) {
  size_t bytes = 0;
  if (es_cl.GetProgramInfo(program, ES_CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) || !bytes)
    return;
  char *binary = es_zeroed(bytes, 1);
  if (es_cl.GetProgramInfo(program, ES_CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == 0)
    es_cl_cache(folder, key, binary, bytes);
  __real_free(binary);
}

/* Quotes the first line of the compiler's log that tells of an error. */
static void say_why_not(const es_cl_device *own, void *program, int status) {
  size_t bytes = 0;
  if (program) es_cl.GetProgramBuildInfo(program, own->id, ES_CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
  char *log = es_zeroed(bytes, 1);
  if (bytes) es_cl.GetProgramBuildInfo(program, own->id, ES_CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
  const char *line = strcasestr(log, "error");
  while (line && line > log && line[-1] != '\n') line--;
  if (!line) line = log + strspn(log, " \n");
  if (!*line) line = es_cl_meaning(status);
  es_give_up("the kernels do not build for the OpenCL device %s (OpenCL error %d): %.*s", own->name,
             status, (int)strcspn(line, "\n"), line);
  __real_free(log);
}

static void *from_source(es_cl_device *own, const char *source, const char *options) {
  int status;
  void *program = es_cl.CreateProgramWithSource(own->context, 1, &source, NULL, &status);
  if (!status) status = es_cl.BuildProgram(program, 1, &own->id, options, NULL, NULL);
  if (!status) return program;
  say_why_not(own, program, status);
  if (program) es_cl.ReleaseProgram(program);
  return NULL;
}

static void *build(es_cl_device *own, const char *source) {
  const char *division =
      own->divides_exactly ? "-cl-fp32-correctly-rounded-divide-sqrt" : "-DES_INEXACT_DIVISION";
  /* Oclgrind cannot run all that its optimiser makes, as for abs or a rotation of bits. */
  const char *optimisation = own->is_simulator ? " -cl-opt-disable" : "";
  char options[160];
  snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DES_FEATURES=%d %s%s%s", own->features,
           division, own->is_cpu ? " -DES_ONE_THREAD" : "", optimisation);
  es_cl_shelter shelter;
  es_cl_take_shelter(&shelter);
  const int folder = es_cl_open_cache();
  char *key = folder < 0 ? NULL : key_of(own, source, options);
  void *program = key ? from_cache(own, folder, key, options) : NULL;
  if (!program && (program = from_source(own, source, options)) && key)
    put_in_cache(program, folder, key);
  __real_free(key);
  if (folder >= 0) close(folder);
  es_cl_leave_shelter(&shelter);
  return program;
}

void *es_cl_load_kernels(es_device *device, const es_images *images) {
  void *program = images->count ? build(device->state, images->items[0].bytes) : NULL;
  if (images->count && !program) return NULL;
  module *loaded = es_zeroed(sizeof *loaded + images->count * sizeof *loaded->kernels, 1);
  *loaded = (module){images, program, images->count};
  return loaded;
}

/* The images may be gone by now, with the library that held them. */
void es_cl_unload_kernels(es_device *device, void *handle) {
  module *loaded = handle;
  for (int at = 0; at < loaded->count; at++)
    if (loaded->kernels[at].handle) es_cl.ReleaseKernel(loaded->kernels[at].handle);
  if (loaded->program) es_cl.ReleaseProgram(loaded->program);
  __real_free(loaded);
}

/* ---- Finding a kernel ---- */

static es_outcome do_without(const es_cl_device *own, int lacking) {
  const char *cause = "they call matmul, and its work-groups are too small";
  if (lacking & ES_ADDRESSES) cause = "they follow pointers, and it has no shared virtual memory";
  if (lacking & ES_EXACT_FLOATS)
    cause = "--fp strict needs exact real(4), and it loses subnormal numbers or divides inexactly";
  if (lacking & ES_DOUBLES) cause = "they use real(8), and it has no double precision";
  es_give_up("the OpenCL device %s cannot run some of them: %s", own->name, cause);
  return ES_NO_KERNEL;
}

es_outcome es_cl_find_kernel(es_device *device, void *handle, const char *name, void **function) {
  const es_cl_device *own = device->state;
  module *loaded = handle;
  int at = 1;
  while (at < loaded->count && strcmp(loaded->images->items[at].bytes, name)) at++;
  if (at >= loaded->count) return ES_NO_KERNEL;
  es_cl_kernel *kernel = *function = &loaded->kernels[at];
  kernel->needs = loaded->images->items[at].capability;
  if (kernel->needs & ~own->features) return do_without(own, kernel->needs & ~own->features);
  int status = 0;
  if (!kernel->handle) kernel->handle = es_cl.CreateKernel(loaded->program, name, &status);
  if (!status)
    status = es_cl.GetKernelWorkGroupInfo(kernel->handle, own->id, ES_CL_KERNEL_WORK_GROUP_SIZE,
                                          sizeof kernel->most_threads, &kernel->most_threads, NULL);
  if (status == ES_CL_OUT_OF_RESOURCES || status == ES_CL_OUT_OF_HOST_MEMORY) return ES_NO_ROOM;
  if (status) {
    es_device_failed(-1, "the OpenCL device %s has no kernel %s: %s (OpenCL error %d)", own->name,
                     name, es_cl_meaning(status), status);
    return ES_NO_KERNEL;
  }
  if (es_starts_with(name, "esharp_product_") && es_least(kernel->most_threads, own->widest[0]) < ES_BLOCK)
    return do_without(own, 0);
  kernel->is_loop = es_starts_with(name, "esharp_gpu_");
  return ES_DONE;
}
