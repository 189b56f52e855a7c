/* The driver API for modules, launches, streams and events. A kernel runs inside its launch. */
#include <time.h>

#include "api.h"

enum { FATBIN_MAGIC = 0xBA55ED50 };

/* ---- Modules ---- */

/* The newest PTX that the driver reads, as 88 for 8.8. */
static int newest_ptx(void) {
  int major = settings.driver_version / 1000, minor = settings.driver_version % 1000 / 10;
  if (major == 10) return 63 + minor;
  return 10 * (major - 4) + minor - (major == 12 && minor >= 6);
}

static Result load_image(Module **module, const char *image) {
  REQUIRE(module && image, INVALID_VALUE);
  REQUIRE(strncmp(image, "\177ELF", 4), NO_BINARY_FOR_GPU);
  REQUIRE(strncmp(image, (const char *)&(u32){FATBIN_MAGIC}, 4), NO_BINARY_FOR_GPU);
  TRY(load_module(module, current, image, newest_ptx(), settings.capability));
  APPEND(current->modules, *module);
  return SUCCESS;
}

API cuModuleLoadData(Module **module, const void *image) {
  BEGIN(NEEDS_CONTEXT);
  return load_image(module, image);
}

API cuModuleLoadDataEx(Module **module, const void *image, unsigned count, int *options,
                       void **values) {
  enum { INFO_LOG = 3, INFO_LOG_SIZE, ERROR_LOG, ERROR_LOG_SIZE };
  BEGIN(NEEDS_CONTEXT);
  for (unsigned at = 0; at < count; at++) { /* the logs are empty: messages go to stderr */
    bool is_log = options[at] == INFO_LOG || options[at] == ERROR_LOG;
    if (is_log && values[at]) *(char *)values[at] = 0;
    if (options[at] == INFO_LOG_SIZE || options[at] == ERROR_LOG_SIZE) values[at] = NULL;
  }
  return load_image(module, image);
}

static Module **loaded(const Module *module) {
  EACH(known, current->modules)
    if (*known == module) return known;
  return NULL;
}

API cuModuleUnload(Module *module) {
  BEGIN(SYNCHRONISES);
  Module **place = loaded(module);
  REQUIRE(place, INVALID_HANDLE);
  *place = current->modules.items[--current->modules.count];
  unload_module(module);
  return SUCCESS;
}

API cuModuleGetFunction(Function **kernel, Module *module, const char *name) {
  BEGIN(NEEDS_CONTEXT, "%s", name ?: "");
  REQUIRE(kernel && name, INVALID_VALUE);
  REQUIRE(loaded(module), INVALID_HANDLE);
  Function *found = find_function(module, text_of(name));
  REQUIRE(found && found->is_kernel && found->body, NOT_FOUND);
  TRY(prepare(found));
  *kernel = found;
  return SUCCESS;
}

API cuModuleGetGlobal_v2(u64 *address, size_t *bytes, Module *module, const char *name) {
  BEGIN(NEEDS_CONTEXT, "%s", name ?: "");
  REQUIRE(name, INVALID_VALUE);
  REQUIRE(loaded(module), INVALID_HANDLE);
  const Variable *found = find_variable(module, text_of(name));
  REQUIRE(found && found->space != SHARED, NOT_FOUND);
  if (address) *address = found->address;
  if (bytes) *bytes = found->size;
  return SUCCESS;
}

/* ---- Kernels ---- */

static bool is_loaded(const Function *kernel) {
  if (!current) return false;
  EACH(module, current->modules)
    EACH(function, (*module)->functions)
      if (*function == kernel) return true;
  return false;
}

static u64 dynamic_shared_limit(const Function *kernel) {
  if (kernel->max_dynamic_shared >= 0) return kernel->max_dynamic_shared;
  return STATIC_SHARED_LIMIT - kernel->shared_bytes;
}

enum { MAX_DYNAMIC_SHARED_SIZE_BYTES = 8, PREFERRED_SHARED_MEMORY_CARVEOUT };

API cuFuncGetAttribute(int *value, int attribute, Function *kernel) {
  BEGIN(NEEDS_CONTEXT, "%d", attribute);
  REQUIRE(is_loaded(kernel), INVALID_HANDLE);
  int local_bytes = 0;
  EACH(variable, kernel->locals) local_bytes += variable->size;
  const int values[] = {
      kernel->max_threads,          /* MAX_THREADS_PER_BLOCK */
      kernel->shared_bytes,         /* SHARED_SIZE_BYTES */
      0,                            /* CONST_SIZE_BYTES */
      local_bytes,                  /* LOCAL_SIZE_BYTES */
      32,                           /* NUM_REGS, which only ptxas knows */
      kernel->module->target,       /* PTX_VERSION */
      settings.capability,          /* BINARY_VERSION */
      0,                            /* CACHE_MODE_CA */
      dynamic_shared_limit(kernel), /* MAX_DYNAMIC_SHARED_SIZE_BYTES */
      -1,                           /* PREFERRED_SHARED_MEMORY_CARVEOUT */
  };
  REQUIRE(value && attribute >= 0 && attribute < COUNT(values), INVALID_VALUE);
  *value = values[attribute];
  return SUCCESS;
}

API cuFuncSetAttribute(Function *kernel, int attribute, int value) {
  BEGIN(NEEDS_CONTEXT, "%d", attribute);
  REQUIRE(is_loaded(kernel), INVALID_HANDLE);
  if (attribute == PREFERRED_SHARED_MEMORY_CARVEOUT) return SUCCESS;
  REQUIRE(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0, INVALID_VALUE);
  REQUIRE(value + kernel->shared_bytes <= OPTED_SHARED_LIMIT, INVALID_VALUE);
  kernel->max_dynamic_shared = value;
  return SUCCESS;
}

/* PyCUDA calls this before cuLaunchKernel, which gives the shape again. */
API cuFuncSetBlockShape(Function *kernel, int x, int y, int z) {
  BEGIN(NEEDS_CONTEXT);
  return is_loaded(kernel) ? SUCCESS : INVALID_HANDLE;
}

static Result check_shape(const Launch *launch) {
  static const u32 most_blocks[] = {INT32_MAX, 65535, 65535}, most_threads[] = {1024, 1024, 64};
  const u32 *required = launch->kernel->required_block, *block = launch->block;
  for (int axis = 0; axis < 3; axis++) {
    REQUIRE(launch->grid[axis] && launch->grid[axis] <= most_blocks[axis], INVALID_VALUE);
    REQUIRE(block[axis] && block[axis] <= most_threads[axis], INVALID_VALUE);
    REQUIRE(!required[axis] || block[axis] == required[axis], INVALID_VALUE);
  }
  u32 threads = block[0] * block[1] * block[2];
  REQUIRE(threads <= MAX_THREADS && threads <= launch->kernel->max_threads, INVALID_VALUE);
  REQUIRE(launch->dynamic_shared <= dynamic_shared_limit(launch->kernel), INVALID_VALUE);
  return SUCCESS;
}

static Result pack_parameters(const Launch *launch, void **each, void **extra) {
  enum { END, BUFFER_POINTER, BUFFER_SIZE };
  const Function *kernel = launch->kernel;
  REQUIRE(!each || !extra, INVALID_VALUE);
  if (!kernel->parameters.count) return SUCCESS;
  if (each) {
    EACH(parameter, kernel->parameters) {
      REQUIRE(*each, INVALID_VALUE);
      memcpy(launch->parameters + (parameter->address - PARAMETER_BASE), *each++, parameter->size);
    }
    return SUCCESS;
  }
  void *given[3] = {0};
  for (; extra && (u64)extra[0] != END; extra += 2) {
    REQUIRE((u64)extra[0] <= BUFFER_SIZE, INVALID_VALUE);
    given[(u64)extra[0]] = extra[1];
  }
  REQUIRE(given[BUFFER_POINTER] && given[BUFFER_SIZE], INVALID_VALUE);
  size_t size = *(size_t *)given[BUFFER_SIZE];
  REQUIRE(size <= kernel->parameter_bytes, LAUNCH_OUT_OF_RESOURCES);
  REQUIRE(size == kernel->parameter_bytes, INVALID_VALUE);
  memcpy(launch->parameters, given[BUFFER_POINTER], size);
  return SUCCESS;
}

API cuLaunchKernel(Function *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared,
                   void *stream, void **parameters, void **extra) {
  static char packed[32 << 10];
  BEGIN(NEEDS_CONTEXT, "%.*s %u,%u,%u %u,%u,%u", is_loaded(kernel) ? kernel->name.length : 1,
        is_loaded(kernel) ? kernel->name.start : "?", grid_x, grid_y, grid_z, block_x, block_y,
        block_z);
  REQUIRE(is_loaded(kernel), INVALID_HANDLE);
  TRY(check_stream(stream));
  Launch launch = {
      kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared, packed};
  TRY(check_shape(&launch));
  TRY(pack_parameters(&launch, parameters, extra));
  if (!current->fault) current->fault = run_kernel(&launch);
  return SUCCESS;
}

/* ---- Streams and events ---- */

typedef struct {
  bool is_event, timed, recorded;
  double milliseconds;
} Handle;

static LIST(Handle *) handles;

static Handle **find_handle(const Handle *handle, bool is_event) {
  EACH(known, handles)
    if (*known == handle && handle->is_event == is_event) return known;
  return NULL;
}

static Result create_handle(Handle **handle, Handle value) {
  REQUIRE(handle, INVALID_VALUE);
  *handle = *APPEND(handles, zeroed(sizeof value));
  **handle = value;
  return SUCCESS;
}

static Result destroy_handle(Handle *handle, bool is_event) {
  Handle **place = find_handle(handle, is_event);
  REQUIRE(place, INVALID_HANDLE);
  *place = handles.items[--handles.count];
  free(handle);
  return SUCCESS;
}

Result check_stream(const void *stream) {
  enum { LAST_DEFAULT_STREAM = 2 };
  return (u64)stream <= LAST_DEFAULT_STREAM || find_handle(stream, false) ? SUCCESS
                                                                          : INVALID_HANDLE;
}

static Result check_event(const Handle *event) {
  return find_handle(event, true) ? SUCCESS : INVALID_HANDLE;
}

API cuStreamCreate(Handle **stream, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  return create_handle(stream, (Handle){0});
}

API cuStreamDestroy_v2(Handle *stream) {
  BEGIN(NEEDS_CONTEXT);
  return destroy_handle(stream, false);
}

API cuStreamSynchronize(Handle *stream) {
  BEGIN(SYNCHRONISES);
  return check_stream(stream);
}

API cuStreamQuery(Handle *stream) {
  BEGIN(SYNCHRONISES);
  return check_stream(stream);
}

API cuStreamWaitEvent(Handle *stream, Handle *event, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  return check_stream(stream) ?: check_event(event);
}

API cuEventCreate(Handle **event, unsigned flags) {
  enum { DISABLE_TIMING = 2 };
  BEGIN(NEEDS_CONTEXT);
  return create_handle(event, (Handle){.is_event = true, .timed = !(flags & DISABLE_TIMING)});
}

API cuEventDestroy_v2(Handle *event) {
  BEGIN(NEEDS_CONTEXT);
  return destroy_handle(event, true);
}

API cuEventRecord(Handle *event, Handle *stream) {
  BEGIN(NEEDS_CONTEXT);
  TRY(check_stream(stream) ?: check_event(event));
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
  event->recorded = true;
  return SUCCESS;
}

API cuEventSynchronize(Handle *event) {
  BEGIN(SYNCHRONISES);
  return check_event(event);
}

API cuEventQuery(Handle *event) {
  BEGIN(SYNCHRONISES);
  return check_event(event);
}

API cuEventElapsedTime(float *milliseconds, Handle *start, Handle *end) {
  BEGIN(NEEDS_CONTEXT);
  TRY(check_event(start) ?: check_event(end));
  REQUIRE(start->timed && start->recorded && end->timed && end->recorded, INVALID_HANDLE);
  REQUIRE(milliseconds, INVALID_VALUE);
  *milliseconds = end->milliseconds - start->milliseconds;
  return SUCCESS;
}

API cuEventElapsedTime_v2(float *milliseconds, Handle *start, Handle *end) {
  return cuEventElapsedTime(milliseconds, start, end);
}
