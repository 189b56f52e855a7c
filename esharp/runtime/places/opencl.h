/* OpenCL's driver, as the files that call it share it. It is loaded at run time, and declared here,
   so that a build needs nothing of OpenCL's. A test compares the numbers with the Khronos header. */
#ifndef ESHARP_OPENCL_H
#define ESHARP_OPENCL_H

#include <fenv.h>
#include <signal.h>

#include "esharp_features.h"
#include "place.h"

#define EACH_OPENCL_CONSTANT(C)                                                                   \
  C(MEM_OBJECT_ALLOCATION_FAILURE, -4) C(OUT_OF_RESOURCES, -5) C(OUT_OF_HOST_MEMORY, -6)          \
  C(DEVICE_TYPE, 0x1000) C(DEVICE_TYPE_CPU, 2) C(DEVICE_TYPE_GPU, 4)                              \
  C(DEVICE_TYPE_ACCELERATOR, 8) C(DEVICE_MAX_COMPUTE_UNITS, 0x1002)                               \
  C(DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) C(DEVICE_ADDRESS_BITS, 0x100D)                            \
  C(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) C(DEVICE_SINGLE_FP_CONFIG, 0x101B)                         \
  C(DEVICE_GLOBAL_MEM_SIZE, 0x101F) C(DEVICE_ENDIAN_LITTLE, 0x1026) C(DEVICE_NAME, 0x102B)        \
  C(DRIVER_VERSION, 0x102D) C(DEVICE_VERSION, 0x102F) C(DEVICE_PLATFORM, 0x1031)                  \
  C(DEVICE_DOUBLE_FP_CONFIG, 0x1032) C(DEVICE_SVM_CAPABILITIES, 0x1053)                           \
  C(DEVICE_SVM_COARSE_GRAIN_BUFFER, 1) C(FP_DENORM, 1) C(FP_INF_NAN, 2) C(FP_ROUND_TO_NEAREST, 4) \
  C(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) C(CONTEXT_PLATFORM, 0x1084) C(MEM_READ_WRITE, 1)       \
  C(MEM_USE_HOST_PTR, 8) C(INVALID_VALUE, -30)                                                    \
  C(MEM_ALLOC_HOST_PTR, 16) C(MAP_READ, 1) C(MAP_WRITE, 2) C(PROGRAM_BINARY_SIZES, 0x1165)        \
  C(PROGRAM_BINARIES, 0x1166) C(PROGRAM_BUILD_LOG, 0x1183) C(KERNEL_WORK_GROUP_SIZE, 0x11B0)      \
  C(KERNEL_EXEC_INFO_SVM_PTRS, 0x11B6) C(EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)

/* Every object of OpenCL's is a `void *` here. */
#define ES_ASKED unsigned, size_t, void *, size_t *
#define ES_EVENTS unsigned, void *const *, void **
#define ES_RECTANGLE                                                                              \
  void *, void *, unsigned, const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, \
      size_t, void *, ES_EVENTS

#define EACH_OPENCL_FUNCTION(F)                                                                    \
  F(int, GetPlatformIDs, unsigned, void **, unsigned *)                                            \
  F(int, GetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                            \
  F(int, GetDeviceInfo, void *, ES_ASKED)                                                          \
  F(void *, CreateContext, const intptr_t *, unsigned, void *const *, void *, void *, int *)       \
  F(void *, CreateCommandQueue, void *, void *, uint64_t, int *)                                   \
  F(void *, CreateBuffer, void *, uint64_t, size_t, void *, int *)                                 \
  F(void *, CreateProgramWithSource, void *, unsigned, const char **, const size_t *, int *)       \
  F(void *, CreateProgramWithBinary, void *, unsigned, void *const *, const size_t *,              \
    const char **, int *, int *)                                                                   \
  F(int, BuildProgram, void *, unsigned, void *const *, const char *, void *, void *)              \
  F(int, GetProgramInfo, void *, ES_ASKED)                                                         \
  F(int, GetProgramBuildInfo, void *, void *, ES_ASKED)                                            \
  F(void *, CreateKernel, void *, const char *, int *)                                             \
  F(int, GetKernelWorkGroupInfo, void *, void *, ES_ASKED)                                         \
  F(int, SetKernelArg, void *, unsigned, size_t, const void *)                                     \
  F(int, EnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *,           \
    const size_t *, ES_EVENTS)                                                                     \
  F(int, EnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, ES_EVENTS)           \
  F(int, EnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *, ES_EVENTS)    \
  F(int, EnqueueReadBufferRect, ES_RECTANGLE)                                                      \
  F(int, EnqueueWriteBufferRect, ES_RECTANGLE)                                                     \
  F(int, EnqueueCopyBuffer, void *, void *, void *, size_t, size_t, size_t, ES_EVENTS)             \
  F(void *, EnqueueMapBuffer, void *, void *, unsigned, uint64_t, size_t, size_t, ES_EVENTS, int *) \
  F(int, EnqueueUnmapMemObject, void *, void *, void *, ES_EVENTS)                                 \
  F(int, WaitForEvents, unsigned, void *const *)                                                   \
  F(int, GetEventInfo, void *, ES_ASKED)                                                           \
  F(int, Flush, void *)                                                                            \
  F(int, Finish, void *)                                                                           \
  F(int, ReleaseEvent, void *)                                                                     \
  F(int, ReleaseKernel, void *)                                                                    \
  F(int, ReleaseProgram, void *)                                                                   \
  F(int, ReleaseMemObject, void *)                                                                 \
  F(int, ReleaseCommandQueue, void *)                                                              \
  F(int, ReleaseContext, void *)

/* Shared virtual memory came with OpenCL 2.0, so these may be missing. */
#define EACH_SVM_FUNCTION(F)                                                            \
  F(void *, SVMAlloc, void *, uint64_t, size_t, unsigned)                               \
  F(void, SVMFree, void *, void *)                                                      \
  F(int, EnqueueSVMMemcpy, void *, unsigned, void *, const void *, size_t, ES_EVENTS)   \
  F(int, SetKernelArgSVMPointer, void *, unsigned, const void *)                        \
  F(int, SetKernelExecInfo, void *, unsigned, size_t, const void *)

#define DEFINE(name, value) ES_CL_##name = value,
enum { EACH_OPENCL_CONSTANT(DEFINE) };
#undef DEFINE

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
extern struct es_cl {
  EACH_OPENCL_FUNCTION(DECLARE)
  EACH_SVM_FUNCTION(DECLARE)
  bool has_svm;
} es_cl;
#undef DECLARE

/* ---- An open device ---- */

enum { ES_MOST_UNDER_WAY = 64 };

typedef struct {
  void *handle;
  /* The commands whose outcome we have not seen, in a ring. A copy's site is -1. */
  struct {
    void *event;
    int site;
  } under_way[ES_MOST_UNDER_WAY];
  uint64_t begun, seen;
} es_cl_queue;

typedef struct {
  void *id, *context;
  char name[128];
  bool is_cpu, is_simulator, divides_exactly;
  int features;          /* with ES_ADDRESSES, a buffer is an address, and else a cl_mem */
  int64_t compute_units;
  size_t widest[2];      /* of a work-group */
  es_cl_queue queues[ES_QUEUES];
  void *side_queue;      /* for what need not wait for the kernels */
  void *signal;          /* an int that a kernel sets if it strays */
  void **shared;         /* all the allocations that are addresses */
  int64_t shared_count;
} es_cl_device;

typedef struct {
  void *handle;
  int needs;
  bool is_loop;         /* as we print them, so it works with any shape of block */
  size_t most_threads;  /* in a work-group */
  size_t last_shape[3]; /* of its last launch */
} es_cl_kernel;

/* ---- opencl_driver.c ---- */

bool es_cl_load_driver(void);
int es_cl_count(bool *may_have_one);
bool es_cl_is_cpu(int number);
bool es_cl_open(es_device *device, const es_images *kernels);
void es_cl_close(es_device *device);
const char *es_cl_meaning(int status);
void es_cl_text_of(void *id, unsigned question, char *text, size_t room);

/* What a driver may disturb as it starts or compiles. */
typedef struct {
  struct sigaction actions[32];
  sigset_t mask;
  stack_t stack;
  fenv_t modes;
} es_cl_shelter;

void es_cl_take_shelter(es_cl_shelter *shelter);
void es_cl_leave_shelter(const es_cl_shelter *shelter);

/* ---- opencl_programs.c ---- */

void *es_cl_load_kernels(es_device *device, const es_images *kernels);
void es_cl_unload_kernels(es_device *device, void *module);
es_outcome es_cl_find_kernel(es_device *device, void *module, const char *name, void **function);

/* ---- opencl_cache.c: built programs on disk. A key says all that a program depends on ---- */

int es_cl_open_cache(void); /* makes its folder if need be. Gives a descriptor, or -1 */
char *es_cl_cached(int folder, const char *key, size_t *bytes); /* on the heap, or NULL */
void es_cl_cache(int folder, const char *key, const char *binary, size_t bytes);

#endif
