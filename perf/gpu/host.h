/* The host side of the hand-written programs. It needs no CUDA toolkit, only the driver.

   Each program takes a size and a number of rounds. It runs its rounds twice, and the time of the
   second pass goes to standard error: that leaves out start-up, the first copies and a cold clock. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef uint64_t on_device;
typedef struct { unsigned x, y; } extents;

#define EACH_FUNCTION(F)                                 \
  F(cuInit, unsigned)                                    \
  F(cuGetErrorString, int, const char **)                \
  F(cuDeviceGet, int *, int)                             \
  F(cuDevicePrimaryCtxRetain, void **, int)              \
  F(cuCtxSetCurrent, void *)                             \
  F(cuModuleLoadData, void **, const void *)             \
  F(cuModuleGetFunction, void **, void *, const char *)  \
  F(cuMemAlloc_v2, on_device *, size_t)                  \
  F(cuMemcpyHtoD_v2, on_device, const void *, size_t)    \
  F(cuMemcpyDtoH_v2, void *, on_device, size_t)          \
  F(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    void *, void **, void **)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
EACH_FUNCTION(DECLARE)

static void *kernel;

static inline void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(1);
}

static inline void check(int status, const char *call) {
  const char *meaning = "unknown error";
  if (status == 0) return;
  cuGetErrorString(status, &meaning);
  fail(call, meaning ? meaning : "unknown error");
}
#define CHECK(call) check(call, #call)

static inline void *allocate(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (!memory) fail("calloc", "out of memory");
  return memory;
}

static inline void *contents_of(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) fail(path, "cannot read it");
  size_t bytes = ftell(file);
  char *contents = allocate(bytes + 1); /* PTX ends with a NUL */
  rewind(file);
  if (fread(contents, 1, bytes, file) != bytes) fail(path, "cannot read it");
  fclose(file);
  return contents;
}

/* Reads the arguments, opens the GPU, and loads the kernel from the current folder. */
static inline void start(int count, char **arguments, const char *name, int *n, int *rounds) {
  if (count != 3 || (*n = atoi(arguments[1])) < 1 || (*rounds = atoi(arguments[2])) < 1)
    fail(arguments[0], "the arguments are SIZE ROUNDS");
  void *library = dlopen("libcuda.so.1", RTLD_NOW), *context, *module;
  if (!library) fail("there is no NVIDIA driver", dlerror());
#define LOAD(name, ...) \
  if (!(*(void **)&name = dlsym(library, #name))) fail("the NVIDIA driver is too old", dlerror());
  EACH_FUNCTION(LOAD)
  int device;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  if (cuModuleLoadData(&module, contents_of("kernel.cubin")) != 0) /* it is for another GPU */
    CHECK(cuModuleLoadData(&module, contents_of("kernel.ptx")));
  CHECK(cuModuleGetFunction(&kernel, module, name));
}

static inline on_device upload(const void *from, size_t bytes) {
  on_device memory;
  CHECK(cuMemAlloc_v2(&memory, bytes));
  CHECK(cuMemcpyHtoD_v2(memory, from, bytes));
  return memory;
}

/* It waits for the kernels that were launched before it. */
static inline void download(void *to, on_device from, size_t bytes) {
  CHECK(cuMemcpyDtoH_v2(to, from, bytes));
}

static inline unsigned divide_up(int64_t count, int64_t each) { return (count + each - 1) / each; }

static inline void launch(extents threads, extents block, void **parameters) {
  CHECK(cuLaunchKernel(kernel, divide_up(threads.x, block.x), divide_up(threads.y, block.y), 1,
                       block.x, block.y, 1, 0, NULL, parameters, NULL));
}

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static inline void report(double seconds, double sampled, double mean) {
  fprintf(stderr, "seconds %.9f\n", seconds);
  printf("sampled%12.4E\nmean   %12.4E\n", sampled, mean);
}
