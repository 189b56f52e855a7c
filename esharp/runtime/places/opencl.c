/* The OpenCL kind of place: its memory, its copies and its launches.

   Each device has a context of its own, since two may have different drivers. A buffer is a cl_mem,
   unless some kernel follows pointers. Then all are addresses in shared virtual memory. */
#include <string.h>

#include "gemm.h"
#include "opencl.h"

static bool has_addresses(const es_cl_device *own) { return own->features & ES_ADDRESSES; }
static char *address_of(es_memory memory) { return (char *)memory.buffer + memory.offset; }

/* ---- Failures. That of a command shows only in its event, so each event is looked at ---- */

static void fail(const es_cl_device *own, int site, int status) {
  es_device_failed(site, "the OpenCL device %s failed: %s (OpenCL error %d)", own->name,
                   es_cl_meaning(status), status);
}

/* Waits for all but the last few commands of a queue. */
static void see_through(const es_cl_device *own, es_cl_queue *queue, uint64_t left) {
  while (queue->begun - queue->seen > left) {
    const int at = queue->seen++ % ES_MOST_UNDER_WAY;
    void *event = queue->under_way[at].event;
    int outcome = 0;
    const int status = es_cl.WaitForEvents(1, &event);
    es_cl.GetEventInfo(event, ES_CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof outcome, &outcome, NULL);
    es_cl.ReleaseEvent(event);
    if (status || outcome < 0) fail(own, queue->under_way[at].site, outcome < 0 ? outcome : status);
  }
}

/* An earlier kernel may be to blame for a call that fails. */
static void check(es_cl_device *own, int site, int status) {
  if (!status) return;
  for (int at = 0; at < ES_QUEUES; at++) see_through(own, &own->queues[at], 0);
  fail(own, site, status);
}

/* Where the next command of a queue is to leave its event. */
static void **next_event(const es_cl_device *own, es_cl_queue *queue) {
  see_through(own, queue, ES_MOST_UNDER_WAY - 1);
  return &queue->under_way[queue->begun % ES_MOST_UNDER_WAY].event;
}

/* `status` is that of a command that was given `next_event`. */
static void begin(es_cl_device *own, es_cl_queue *queue, int site, int status) {
  if (!status) queue->under_way[queue->begun++ % ES_MOST_UNDER_WAY].site = site;
  check(own, site, status ? status : es_cl.Flush(queue->handle));
}

static void wait(es_device *device, int number) {
  es_cl_device *own = device->state;
  check(own, -1, es_cl.Finish(own->queues[number].handle));
  see_through(own, &own->queues[number], 0);
}

/* ---- Memory ---- */

static bool is_full(int status) {
  return status == ES_CL_MEM_OBJECT_ALLOCATION_FAILURE || status == ES_CL_OUT_OF_RESOURCES ||
         status == ES_CL_OUT_OF_HOST_MEMORY;
}

static uint64_t allocate_shared(es_cl_device *own, int64_t bytes) {
  void **list = __real_realloc(own->shared, (own->shared_count + 1) * sizeof *list);
  if (!list) return 0;
  own->shared = list;
  void *memory = es_cl.SVMAlloc(own->context, ES_CL_MEM_READ_WRITE, bytes, 0);
  if (memory) list[own->shared_count++] = memory;
  return (uintptr_t)memory;
}

static uint64_t allocate(es_device *device, int64_t bytes) {
  es_cl_device *own = device->state;
  if (bytes > device->largest_buffer) return 0;
  if (has_addresses(own)) return allocate_shared(own, bytes);
  int status;
  void *buffer = es_cl.CreateBuffer(own->context, ES_CL_MEM_READ_WRITE, bytes, NULL, &status);
  /* A driver may find the memory only when it is first used, and by then we could not do without. */
  if (!status) status = es_cl.EnqueueWriteBuffer(own->side_queue, buffer, true, 0, 1, "", 0, NULL, NULL);
  if (status && buffer) es_cl.ReleaseMemObject(buffer);
  if (!is_full(status)) check(own, -1, status);
  return status ? 0 : (uintptr_t)buffer;
}

static void free_buffer(es_device *device, uint64_t buffer) {
  es_cl_device *own = device->state;
  if (!has_addresses(own)) {
    es_cl.ReleaseMemObject((void *)buffer);
    return;
  }
  for (int at = 0; at < ES_QUEUES; at++) es_cl.Finish(own->queues[at].handle);
  for (int64_t at = own->shared_count - 1; at >= 0; at--)
    if (own->shared[at] == (void *)buffer) own->shared[at] = own->shared[--own->shared_count];
  es_cl.SVMFree(own->context, (void *)buffer);
}

/* Drivers pin the host memory behind such a buffer. */
static es_staging allocate_staging(es_device *device, int64_t bytes) {
  es_cl_device *own = device->state;
  const uint64_t flags = ES_CL_MEM_READ_WRITE | ES_CL_MEM_ALLOC_HOST_PTR;
  int status;
  void *buffer = es_cl.CreateBuffer(own->context, flags, bytes, NULL, &status);
  if (status) return (es_staging){0};
  char *host = es_cl.EnqueueMapBuffer(own->side_queue, buffer, true, ES_CL_MAP_READ | ES_CL_MAP_WRITE,
                                      0, bytes, 0, NULL, NULL, &status);
  if (status) es_cl.ReleaseMemObject(buffer);
  return status ? (es_staging){0} : (es_staging){host, (uintptr_t)buffer};
}

static void free_staging(es_device *device, es_staging staging) {
  es_cl_device *own = device->state;
  es_cl.EnqueueUnmapMemObject(own->side_queue, (void *)staging.buffer, staging.bytes, 0, NULL, NULL);
  es_cl.Finish(own->side_queue);
  es_cl.ReleaseMemObject((void *)staging.buffer);
}

/* ---- Copies ---- */

static void begin_copy(es_cl_device *own, int number, bool is_sending, void *host, es_memory memory,
                       int64_t bytes) {
  es_cl_queue *queue = &own->queues[number];
  void *handle = queue->handle, *buffer = (void *)memory.buffer, **event = next_event(own, queue);
  int status;
  if (has_addresses(own))
    status = es_cl.EnqueueSVMMemcpy(handle, false, is_sending ? address_of(memory) : host,
                                    is_sending ? host : address_of(memory), bytes, 0, NULL, event);
  else if (is_sending)
    status = es_cl.EnqueueWriteBuffer(handle, buffer, false, memory.offset, bytes, host, 0, NULL, event);
  else
    status = es_cl.EnqueueReadBuffer(handle, buffer, false, memory.offset, bytes, host, 0, NULL, event);
  begin(own, queue, -1, status);
}

static void send(es_device *device, int queue, es_memory to, const void *from, int64_t bytes) {
  if (bytes) begin_copy(device->state, queue, true, (void *)from, to, bytes);
  if (queue == ES_MAIN_QUEUE) wait(device, queue);
}

static void fetch(es_device *device, int queue, void *to, es_memory from, int64_t bytes) {
  if (bytes) begin_copy(device->state, queue, false, to, from, bytes);
  if (queue == ES_MAIN_QUEUE) wait(device, queue);
}

static void copy_rows(es_device *device, bool is_sending, void *host, es_memory memory, int64_t width,
                      int64_t pitch, int64_t rows) {
  es_cl_device *own = device->state;
  es_cl_queue *queue = &own->queues[ES_MAIN_QUEUE];
  const size_t there[3] = {memory.offset % pitch, memory.offset / pitch}, here[3] = {0}, size[3] = {width, rows, 1};
  int status = ES_CL_INVALID_VALUE;
  if (!has_addresses(own))
    status = (is_sending ? es_cl.EnqueueWriteBufferRect : es_cl.EnqueueReadBufferRect)(
        queue->handle, (void *)memory.buffer, false, there, here, size, pitch, 0, pitch, 0, host, 0, NULL,
        next_event(own, queue));
  if (status != ES_CL_INVALID_VALUE) begin(own, queue, -1, status);
  /* A buffer is no whole number of rows, so a driver may take the rectangle to be out of bounds. */
  for (int64_t at = 0; status == ES_CL_INVALID_VALUE && at < rows * pitch; at += pitch)
    begin_copy(own, ES_MAIN_QUEUE, is_sending, (char *)host + at,
               (es_memory){memory.buffer, memory.offset + at}, width);
  wait(device, ES_MAIN_QUEUE);
}

static void copy_within(es_cl_device *own, es_memory to, es_memory from, int64_t bytes) {
  es_cl_queue *queue = &own->queues[ES_MAIN_QUEUE];
  if (has_addresses(own)) begin_copy(own, ES_MAIN_QUEUE, true, address_of(from), to, bytes);
  else
    begin(own, queue, -1,
          es_cl.EnqueueCopyBuffer(queue->handle, (void *)from.buffer, (void *)to.buffer, from.offset,
                                  to.offset, bytes, 0, NULL, next_event(own, queue)));
}

/* Between two contexts, the bytes pass through the host. */
static void copy(es_device *device, es_memory to, es_device *source, es_memory from, int64_t bytes) {
  enum { MOST_AT_ONCE = 4 << 20 };
  if (!bytes) return;
  if (device == source) {
    copy_within(device->state, to, from, bytes);
    return;
  }
  char *passing = __real_realloc(NULL, es_least(bytes, MOST_AT_ONCE));
  if (!passing) fail(device->state, -1, ES_CL_OUT_OF_HOST_MEMORY);
  for (int64_t done = 0; passing && done < bytes; done += MOST_AT_ONCE) {
    const int64_t part = es_least(bytes - done, MOST_AT_ONCE);
    fetch(source, ES_MAIN_QUEUE, passing, (es_memory){from.buffer, from.offset + done}, part);
    send(device, ES_MAIN_QUEUE, (es_memory){to.buffer, to.offset + done}, passing, part);
  }
  __real_free(passing);
}

/* ---- Launches ---- */

static int set_buffer(const es_cl_device *own, void *kernel, int position, uint64_t buffer) {
  if (buffer && has_addresses(own))
    return es_cl.SetKernelArgSVMPointer(kernel, position, (void *)buffer);
  return es_cl.SetKernelArg(kernel, position, sizeof buffer, &buffer);
}

/* They start with ES_CONTEXT, of esharp_kernels.clh. */
static int set_arguments(const es_cl_device *own, const es_cl_kernel *kernel, const es_call *call) {
  const es_context context = {
      .partials = call->partials.offset, .scratch = call->scratch.offset,
      .scratch_bytes = call->scratch_bytes, .mappings = (uintptr_t)address_of(call->mappings),
      .mapping_count = call->mapping_count, .first_shift = call->first_shift,
      .along = call->along, .across = call->across};
  void *handle = kernel->handle;
  int status = es_cl.SetKernelArg(handle, 0, sizeof context, &context), position = 4;
  if (!status) status = set_buffer(own, handle, 1, call->partials.buffer);
  if (!status) status = set_buffer(own, handle, 2, call->scratch.buffer);
  if (!status) status = es_cl.SetKernelArg(handle, 3, sizeof own->signal, &own->signal);
  for (int at = 0; at < call->argument_count && !status; at++) {
    const es_argument *argument = &call->arguments[at];
    if (argument->value) {
      status = es_cl.SetKernelArg(handle, position++, argument->size, argument->value);
      continue;
    }
    const es_memory memory = call->operands[argument->operand];
    /* A kernel may still ask whether an array that it does not touch is there. */
    if (!memory.buffer && memory.offset)
      status = es_cl.SetKernelArg(handle, position++, sizeof own->signal, &own->signal);
    else status = set_buffer(own, handle, position++, memory.buffer);
    const int64_t offset = memory.buffer ? memory.offset : 0;
    if (!status) status = es_cl.SetKernelArg(handle, position++, sizeof offset, &offset);
  }
  if (!status && kernel->needs & ES_ADDRESSES && own->shared_count)
    status = es_cl.SetKernelExecInfo(handle, ES_CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                     own->shared_count * sizeof *own->shared, own->shared);
  return status;
}

/* A core runs a work-group as a loop nest, with vectors along its rows. The driver compiles that nest
   anew for each shape, so there are few shapes. Each core should get several groups. */
static es_extents group_for_cpu(const es_cl_device *own, int64_t row, int64_t rows) {
  enum { LARGEST = 512, STEP = 8 };
  int64_t size = LARGEST, width = LARGEST;
  while (size > STEP && row * rows < 4 * own->compute_units * size) size /= STEP;
  while (width > size || (width > 1 && rows > 1 && width > 2 * row)) width /= STEP;
  return (es_extents){width, width < row || rows < size / width ? 1 : size / width};
}

/* No bit that it computes depends on the shape of its groups. */
static bool is_flexible(const es_call *call) {
  return ((const es_cl_kernel *)call->function)->is_loop && !call->is_wide && !call->partials.buffer;
}

/* It has a work-item for each element. */
static bool is_plain(const es_call *call) { return is_flexible(call) && !call->scratch.buffer; }

/* In work-items: all of them, and those of a group. */
static void shape(const es_cl_device *own, const es_cl_kernel *kernel, const es_call *call,
                  size_t all[2], size_t group[2]) {
  const int64_t row = call->along.end - call->along.first, rows = call->across.end - call->across.first;
  es_extents block = call->block, grid = call->grid;
  const bool is_loop = kernel->is_loop;
  if (is_loop && own->is_cpu) block = is_plain(call) ? group_for_cpu(own, row, rows) : (es_extents){1, 1};
  /* Barriers are slow to simulate, and a few threads show a race as well as many. */
  if (is_loop && own->is_simulator && !is_flexible(call))
    block = (es_extents){es_least(block.x, 4), es_least(block.y, 2)};
  if (is_loop) {
    while (block.x > own->widest[0]) block.x /= 2;
    while (block.y > own->widest[1]) block.y /= 2;
    while (block.x * block.y > kernel->most_threads) *(block.y > 1 ? &block.y : &block.x) /= 2;
  }
  /* Each thread that was meant to have scratch memory is now a block. */
  if (is_flexible(call))
    grid = (es_extents){grid.x * (call->block.x / block.x), grid.y * (call->block.y / block.y)};
  group[0] = block.x, group[1] = block.y;
  all[0] = block.x * (is_plain(call) ? es_divide_up(row, block.x) : grid.x);
  all[1] = block.y * (is_plain(call) ? es_divide_up(rows, block.y) : grid.y);
}

static es_outcome launch(es_device *device, int number, const es_call *call);

static es_outcome launch_halves(es_device *device, int number, const es_call *call, bool is_along) {
  enum { GRAIN = 512 };
  es_call head = *call, tail = *call;
  es_side *early = is_along ? &head.along : &head.across, *late = is_along ? &tail.along : &tail.across;
  early->end = late->first += (late->end - late->first) / (2 * GRAIN) * GRAIN;
  const es_outcome outcome = launch(device, number, &head);
  if (outcome == ES_DONE && launch(device, number, &tail) != ES_DONE)
    check(device->state, call->site, ES_CL_MEM_OBJECT_ALLOCATION_FAILURE);
  return outcome;
}

static es_outcome launch(es_device *device, int number, const es_call *call) {
  /* No driver says so when asked, but some count work-items in 32 bits, and some groups in 16. */
  enum { MOST_ITEMS_ALONG = 1 << 30, MOST_GROUPS_ACROSS = 65535 };
  es_cl_device *own = device->state;
  es_cl_queue *queue = &own->queues[number];
  es_cl_kernel *kernel = call->function;
  size_t all[2], group[2];
  shape(own, kernel, call, all, group);
  if (is_plain(call) && (all[0] > MOST_ITEMS_ALONG || all[1] / group[1] > MOST_GROUPS_ACROSS))
    return launch_halves(device, number, call, all[0] > MOST_ITEMS_ALONG);
  int status = set_arguments(own, kernel, call);
  if (!status)
    status = es_cl.EnqueueNDRangeKernel(queue->handle, kernel->handle, 2, NULL, all, group, 0, NULL,
                                        next_event(own, queue));
  if (is_full(status)) return ES_NO_ROOM;
  begin(own, queue, call->site, status);
  /* A CPU's driver may compile now, on a thread of its own, which would not survive an exit. */
  const size_t now[3] = {group[0], group[1], all[0] < 0xffff && all[1] < 0xffff};
  if (own->is_cpu && memcmp(now, kernel->last_shape, sizeof now)) wait(device, number);
  memcpy(kernel->last_shape, now, sizeof now);
  return ES_DONE;
}

/* CLBlast takes only buffers. One that is made over shared virtual memory is that very memory. */
static bool multiply(es_device *device, int number, const es_product *product) {
  es_cl_device *own = device->state;
  es_cl_queue *queue = &own->queues[number];
  es_gemm gemm;
  if (!es_as_gemm(product, &gemm)) return false;
  es_gemm_matrix *const matrices[] = {&gemm.a, &gemm.b, &gemm.c};
  void *made[3] = {0};
  int status = 0;
  for (int n = 0; n < 3 && has_addresses(own) && !status; n++) {
    es_memory *memory = &matrices[n]->memory;
    made[n] = es_cl.CreateBuffer(own->context, ES_CL_MEM_READ_WRITE | ES_CL_MEM_USE_HOST_PTR,
                                 memory->offset + matrices[n]->bytes, (void *)memory->buffer, &status);
    memory->buffer = (uint64_t)made[n];
  }
  es_cl_shelter shelter; /* it compiles its kernels at their first use */
  es_cl_take_shelter(&shelter);
  if (!status) status = es_clblast_multiply(queue->handle, &gemm, next_event(own, queue));
  if (!status) begin(own, queue, product->site, status);
  if (!status && own->is_cpu) wait(device, number);
  es_cl_leave_shelter(&shelter);
  for (int n = 0; n < 3; n++)
    if (made[n]) es_cl.ReleaseMemObject(made[n]);
  return !status;
}

static bool has_strayed(es_device *device) {
  es_cl_device *own = device->state;
  const int zero = 0;
  int flag = 0;
  void *queue = own->side_queue;
  check(own, -1, es_cl.EnqueueReadBuffer(queue, own->signal, true, 0, sizeof flag, &flag, 0, NULL, NULL));
  if (flag)
    check(own, -1, es_cl.EnqueueWriteBuffer(queue, own->signal, true, 0, sizeof zero, &zero, 0, NULL, NULL));
  return flag;
}

const es_kind es_opencl = {
    .name = "opencl",
    .has_addresses = true, /* or else no kernel that needs them is found */
    .load_driver = es_cl_load_driver,
    .count = es_cl_count,
    .is_cpu = es_cl_is_cpu,
    .open = es_cl_open,
    .close = es_cl_close,
    .load_kernels = es_cl_load_kernels,
    .unload_kernels = es_cl_unload_kernels,
    .find_kernel = es_cl_find_kernel,
    .allocate = allocate,
    .free = free_buffer,
    .allocate_staging = allocate_staging,
    .free_staging = free_staging,
    .send = send,
    .fetch = fetch,
    .copy_rows = copy_rows,
    .copy = copy,
    .launch = launch,
    .multiply = multiply,
    .wait = wait,
    .has_strayed = has_strayed,
};
