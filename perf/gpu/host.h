/* The host side of the hand-written programs. It needs no toolkit, only a driver: CUDA's, or with
   -DOPENCL, OpenCL's.

   Each program takes a size and a number of rounds. It runs its rounds twice, and the time of the
   second pass goes to standard error: that leaves out start-up, the first copies and a cold clock. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef uint64_t on_device;
typedef struct { unsigned x, y; } extents;
typedef struct { void *value; size_t size; } argument;

#define GIVE(variable) {&(variable), sizeof(variable)}
#define LAUNCH(threads, block, ...) launch(threads, block, (argument[]){__VA_ARGS__, {NULL}})
enum { NO_DEVICE = 3 }; /* an exit status, which run.py tells from a failure */

static inline void fail(const char *what, const char *why) {
  fprintf(stderr, "%s: %s\n", what, why);
  exit(1);
}

static inline void lack(const char *what) {
  fprintf(stderr, "there is no %s\n", what);
  exit(NO_DEVICE);
}

static inline void *allocate(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (!memory) fail("calloc", "out of memory");
  return memory;
}

static inline void *contents_of(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) fail(path, "cannot read it");
  size_t bytes = ftell(file);
  char *contents = allocate(bytes + 1); /* text ends with a NUL */
  rewind(file);
  if (fread(contents, 1, bytes, file) != bytes) fail(path, "cannot read it");
  fclose(file);
  return contents;
}

static inline unsigned divide_up(int64_t count, int64_t each) { return (count + each - 1) / each; }

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
#define LOAD(result, name, ...) \
  if (!(*(void **)&name = dlsym(library, #name))) fail("the driver is too old", dlerror());
#ifdef OPENCL
#include "with_opencl.h"
#else
#include "with_cuda.h"
#endif

/* Reads the arguments, opens the device, and loads the kernel from the current folder. */
static inline void start(int count, char **arguments, const char *name, int *n, int *rounds) {
  if (count != 3 || (*n = atoi(arguments[1])) < 1 || (*rounds = atoi(arguments[2])) < 1)
    fail(arguments[0], "the arguments are SIZE ROUNDS");
  load_kernel(name);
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
