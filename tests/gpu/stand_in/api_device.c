/* The driver API for devices and contexts. */
#include "api.h"

static Context primaries[MAX_DEVICES];
static LIST(Context *) created;
static _Thread_local Context *below[64]; /* the thread's stack, less the current context */
static _Thread_local int stacked;

API cuInit(unsigned flags) {
  BEGIN(NEEDS_NOTHING);
  REQUIRE(!flags, INVALID_VALUE);
  REQUIRE(!settings.devices_repeat, INVALID_DEVICE);
  REQUIRE(settings.devices, NO_DEVICE);
  if (!initialised) watch_for_forks();
  initialised = true;
  return SUCCESS;
}

static Result give(int *out, int value) {
  REQUIRE(out, INVALID_VALUE);
  *out = value;
  return SUCCESS;
}

API cuDriverGetVersion(int *version) {
  BEGIN(NEEDS_NOTHING);
  return give(version, settings.driver_version);
}

/* ---- Devices ---- */

static Result check_device(int device) {
  return device >= 0 && device < settings.devices ? SUCCESS : INVALID_DEVICE;
}

API cuDeviceGetCount(int *count) {
  BEGIN(NEEDS_INIT);
  return give(count, settings.devices);
}

API cuDeviceGet(int *device, int ordinal) {
  BEGIN(NEEDS_INIT, "%d", ordinal);
  TRY(check_device(ordinal));
  return give(device, ordinal);
}

API cuDeviceGetName(char *name, int length, int device) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  REQUIRE(name && length > 0, INVALID_VALUE);
  snprintf(name, length, "Stand-in GPU %d", settings.installed[device]);
  return SUCCESS;
}

API cuDeviceTotalMem_v2(size_t *bytes, int device) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  REQUIRE(bytes, INVALID_VALUE);
  *bytes = settings.memory;
  return SUCCESS;
}

API cuDeviceComputeCapability(int *major, int *minor, int device) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  TRY(give(major, settings.capability / 10));
  return give(minor, settings.capability % 10);
}

API cuDeviceGetAttribute(int *value, int attribute, int device) {
  BEGIN(NEEDS_INIT, "%d", attribute);
  TRY(check_device(device));
  /* Each feature that is not listed is absent. */
  const int values[144] = {
      [1] = MAX_THREADS,               /* MAX_THREADS_PER_BLOCK */
      [2] = 1024, 1024, 64,            /* MAX_BLOCK_DIM_X, Y, Z */
      [5] = INT32_MAX, 65535, 65535,   /* MAX_GRID_DIM_X, Y, Z */
      [8] = STATIC_SHARED_LIMIT,       /* MAX_SHARED_MEMORY_PER_BLOCK */
      [9] = 65536,                     /* TOTAL_CONSTANT_MEMORY */
      [10] = LANES,                    /* WARP_SIZE */
      [11] = INT32_MAX,                /* MAX_PITCH */
      [12] = 65536,                    /* MAX_REGISTERS_PER_BLOCK */
      [13] = 1500000,                  /* CLOCK_RATE */
      [14] = 512,                      /* TEXTURE_ALIGNMENT */
      [16] = 4,                        /* MULTIPROCESSOR_COUNT */
      [19] = 1,                        /* CAN_MAP_HOST_MEMORY */
      [33] = settings.installed[device], /* PCI_BUS_ID */
      [36] = 2000000,                  /* MEMORY_CLOCK_RATE */
      [37] = 4096,                     /* GLOBAL_MEMORY_BUS_WIDTH */
      [38] = 32 << 20,                 /* L2_CACHE_SIZE */
      [39] = 2048,                     /* MAX_THREADS_PER_MULTIPROCESSOR */
      [41] = 1,                        /* UNIFIED_ADDRESSING */
      [75] = settings.capability / 10, /* COMPUTE_CAPABILITY_MAJOR */
      [76] = settings.capability % 10, /* COMPUTE_CAPABILITY_MINOR */
      [81] = 228 << 10,                /* MAX_SHARED_MEMORY_PER_MULTIPROCESSOR */
      [82] = 65536,                    /* MAX_REGISTERS_PER_MULTIPROCESSOR */
      [87] = 2,                        /* SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO */
      [97] = OPTED_SHARED_LIMIT,       /* MAX_SHARED_MEMORY_PER_BLOCK_OPTIN */
      [106] = 32,                      /* MAX_BLOCKS_PER_MULTIPROCESSOR */
  };
  REQUIRE(attribute > 0 && attribute < COUNT(values), INVALID_VALUE);
  return give(value, values[attribute]);
}

/* ---- Contexts. None is ever freed, so a stale handle is safe to look at. ---- */

Result check_handle(const Context *context) {
  if (context >= primaries && context < primaries + MAX_DEVICES) return SUCCESS;
  EACH(known, created)
    if (*known == context) return SUCCESS;
  return INVALID_CONTEXT;
}

static Result drop_reference(Context *context) {
  REQUIRE(context->references, INVALID_CONTEXT);
  if (--context->references) return SUCCESS;
  await((Work){context, .order = AFTER_CONTEXT});
  EACH(module, context->modules) unload_module(*module);
  free(context->modules.items);
  free_context_memory(context);
  *context = (Context){0};
  return SUCCESS;
}

static Result push(Context *context) {
  REQUIRE(stacked < COUNT(below), OUT_OF_MEMORY);
  below[stacked++] = current;
  current = context;
  return SUCCESS;
}

static void pop(void) { current = stacked ? below[--stacked] : NULL; }

API cuDevicePrimaryCtxRetain(Context **context, int device) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  REQUIRE(context, INVALID_VALUE);
  *context = &primaries[device];
  primaries[device].device = device;
  primaries[device].references++;
  return SUCCESS;
}

API cuDevicePrimaryCtxRelease_v2(int device) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  return drop_reference(&primaries[device]);
}

API cuDevicePrimaryCtxRelease(int device) { return cuDevicePrimaryCtxRelease_v2(device); }

API cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  TRY(give((int *)flags, 0));
  return give(is_active, primaries[device].references > 0);
}

API cuCtxCreate_v2(Context **context, unsigned flags, int device) {
  BEGIN(NEEDS_INIT, "%d", device);
  TRY(check_device(device));
  REQUIRE(context, INVALID_VALUE);
  *context = *APPEND(created, zeroed(sizeof **context));
  **context = (Context){.device = device, .references = 1};
  return push(*context);
}

/* What CUDA 13's header calls. */
API cuCtxCreate_v4(Context **context, void *parameters, unsigned flags, int device) {
  return parameters ? INVALID_VALUE : cuCtxCreate_v2(context, flags, device);
}

static Result destroy(Context *context) {
  TRY(check_handle(context));
  TRY(drop_reference(context));
  if (context == current && !context->references) pop();
  return SUCCESS;
}

API cuCtxDestroy_v2(Context *context) {
  BEGIN(NEEDS_INIT);
  return destroy(context);
}

API cuCtxDetach(Context *context) {
  BEGIN(NEEDS_INIT);
  return destroy(context);
}

API cuCtxAttach(Context **context, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  REQUIRE(context && !flags, INVALID_VALUE);
  (*context = current)->references++;
  return SUCCESS;
}

API cuCtxSetCurrent(Context *context) {
  BEGIN(NEEDS_INIT);
  if (!context) return pop(), SUCCESS;
  TRY(check_handle(context));
  current = context;
  return SUCCESS;
}

API cuCtxGetCurrent(Context **context) {
  BEGIN(NEEDS_INIT);
  REQUIRE(context, INVALID_VALUE);
  *context = current;
  return SUCCESS;
}

API cuCtxPushCurrent_v2(Context *context) {
  BEGIN(NEEDS_INIT);
  TRY(check_handle(context));
  return push(context);
}

API cuCtxPopCurrent_v2(Context **context) {
  BEGIN(NEEDS_INIT);
  REQUIRE(current, INVALID_CONTEXT);
  if (context) *context = current;
  pop();
  return SUCCESS;
}

API cuCtxGetDevice(int *device) {
  BEGIN(NEEDS_CONTEXT);
  return give(device, current->device);
}

API cuCtxSynchronize(void) {
  BEGIN(AWAITS_CONTEXT);
  return SUCCESS;
}

API cuCtxEnablePeerAccess(Context *peer, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  TRY(check_handle(peer));
  REQUIRE(!flags, INVALID_VALUE);
  REQUIRE(peer->device != current->device, INVALID_DEVICE);
  REQUIRE(!(current->peers >> peer->device & 1), PEER_ACCESS_ALREADY_ENABLED);
  current->peers |= 1u << peer->device;
  return SUCCESS;
}

/* NVRTC asks for the driver's private compile cache, after a cuInit, and does without. */
API cuGetExportTable(const void **table, const void *id) {
  BEGIN(NEEDS_NOTHING);
  return NOT_SUPPORTED;
}
