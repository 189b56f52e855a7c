/* How the hand-written programs reach OpenCL. A work-item takes one element, since a driver for CPUs
   makes its vectors out of neighbouring work-items. */
#define ELEMENTS_FOR_A_THREAD(with_cuda) 1

#define EVENTS unsigned, const void *, void *
#define EACH_FUNCTION(F) \
  F(int, clGetPlatformIDs, unsigned, void **, unsigned *) \
  F(int, clGetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *) \
  F(void *, clCreateContext, const intptr_t *, unsigned, void **, void *, void *, int *) \
  F(void *, clCreateCommandQueue, void *, void *, uint64_t, int *) \
  F(void *, clCreateProgramWithSource, void *, unsigned, const char **, const size_t *, int *) \
  F(int, clBuildProgram, void *, unsigned, void **, const char *, void *, void *) \
  F(void *, clCreateKernel, void *, const char *, int *) \
  F(void *, clCreateBuffer, void *, uint64_t, size_t, const void *, int *) \
  F(int, clEnqueueReadBuffer, void *, on_device, unsigned, size_t, size_t, void *, EVENTS) \
  F(int, clSetKernelArg, void *, unsigned, size_t, const void *) \
  F(int, clEnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *, \
    const size_t *, EVENTS)

EACH_FUNCTION(DECLARE)

enum { A_GPU = 4, ANY_DEVICE = 0xFFFFFFFF, COPY_HOST_PTR = 32, MOST_PLATFORMS = 16 };
static void *context, *queue, *kernel;
static int status;

static inline void check(const char *call) {
  if (status == 0) return;
  fprintf(stderr, "%s: OpenCL error %d\n", call, status);
  exit(1);
}
#define CHECK(statement) ((statement), check(#statement))

static inline void *first_device(uint64_t type) {
  void *platforms[MOST_PLATFORMS], *device;
  unsigned count = 0;
  clGetPlatformIDs(MOST_PLATFORMS, platforms, &count);
  for (unsigned at = 0; at < count && at < MOST_PLATFORMS; at++)
    if (clGetDeviceIDs(platforms[at], type, 1, &device, NULL) == 0) return device;
  return NULL;
}

static inline void load_kernel(const char *name) {
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW), *device, *program;
  if (!library) lack("OpenCL driver");
  EACH_FUNCTION(LOAD)
  if (!(device = first_device(A_GPU)) && !(device = first_device(ANY_DEVICE))) lack("OpenCL device");
  const char *source = contents_of("kernel.cl");
  CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &status));
  CHECK(queue = clCreateCommandQueue(context, device, 0, &status));
  CHECK(program = clCreateProgramWithSource(context, 1, &source, NULL, &status));
  /* As Fortran has them. Without this, a GPU's may be some bits off. */
  const char *options = "-cl-fp32-correctly-rounded-divide-sqrt";
  CHECK(status = clBuildProgram(program, 1, &device, options, NULL, NULL));
  CHECK(kernel = clCreateKernel(program, name, &status));
}

static inline on_device upload(const void *from, size_t bytes) {
  void *buffer;
  CHECK(buffer = clCreateBuffer(context, COPY_HOST_PTR, bytes, from, &status));
  return (on_device)buffer;
}

/* It waits for the kernels that were launched before it. */
static inline void download(void *to, on_device from, size_t offset, size_t bytes) {
  CHECK(status = clEnqueueReadBuffer(queue, from, 1, offset, bytes, to, 0, NULL, NULL));
}

static inline void launch(extents threads, extents block, const argument *arguments) {
  for (int at = 0; arguments[at].value; at++)
    CHECK(status = clSetKernelArg(kernel, at, arguments[at].size, arguments[at].value));
  const size_t group[] = {block.x, block.y};
  const size_t all[] = {divide_up(threads.x, block.x) * group[0], divide_up(threads.y, block.y) * group[1]};
  CHECK(status = clEnqueueNDRangeKernel(queue, kernel, 2, NULL, all, group, 0, NULL, NULL));
}
