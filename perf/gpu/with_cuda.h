/* How the hand-written programs reach CUDA. Their kernels may give a thread several elements. */
#define ELEMENTS_FOR_A_THREAD(with_cuda) (with_cuda)

#define EACH_FUNCTION(F) \
  F(int, cuInit, unsigned) \
  F(int, cuGetErrorString, int, const char **) \
  F(int, cuDeviceGet, int *, int) \
  F(int, cuDevicePrimaryCtxRetain, void **, int) \
  F(int, cuCtxSetCurrent, void *) \
  F(int, cuModuleLoadData, void **, const void *) \
  F(int, cuModuleGetFunction, void **, void *, const char *) \
  F(int, cuMemAlloc_v2, on_device *, size_t) \
  F(int, cuMemcpyHtoD_v2, on_device, const void *, size_t) \
  F(int, cuMemcpyDtoH_v2, void *, on_device, size_t) \
  F(int, cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    void *, void **, void **)

EACH_FUNCTION(DECLARE)

static void *kernel;

static inline void check(int status, const char *call) {
  const char *meaning = "unknown error";
  if (status == 0) return;
  cuGetErrorString(status, &meaning);
  fail(call, meaning ? meaning : "unknown error");
}
#define CHECK(call) check(call, #call)

static inline void load_kernel(const char *name) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW), *context, *module;
  if (!library) lack("NVIDIA driver");
  EACH_FUNCTION(LOAD)
  int device;
  if (cuInit(0) || cuDeviceGet(&device, 0)) lack("usable NVIDIA GPU");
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
static inline void download(void *to, on_device from, size_t offset, size_t bytes) {
  CHECK(cuMemcpyDtoH_v2(to, from + offset, bytes));
}

static inline void launch(extents threads, extents block, const argument *arguments) {
  void *values[16];
  for (int at = 0; arguments[at].value; at++) values[at] = arguments[at].value;
  CHECK(cuLaunchKernel(kernel, divide_up(threads.x, block.x), divide_up(threads.y, block.y), 1,
                       block.x, block.y, 1, 0, NULL, values, NULL));
}
