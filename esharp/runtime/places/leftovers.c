/* A library may not call CUDA as it is unloaded. So it lists what it has on the device, and the next
   copy of the runtime that opens a GPU frees that. */
#include <stdatomic.h>

#include "driver.h"
#include "process.h"

typedef struct es_leftover {
  struct es_leftover *next;
  struct es_gpu gpu;
  int64_t count;
  struct {
    uint64_t memory;
    void *module;
  } items[];
} leftover;

__attribute__((destructor)) static void list_leftovers(void) {
  if (!esharp_on_device) return;
  es_lock();
  int64_t count = es_region_count + es_pooled;
  for (const es_images *each = es_all_images; each; each = each->next) count++;
  leftover *list = es_zeroed(sizeof *list + count * sizeof *list->items, 1);
  list->gpu = es_gpu;
  for (int64_t at = 0; at < es_region_count; at++)
    list->items[list->count++].memory = es_regions[at].block.address;
  for (int at = 0; at < es_pooled; at++) list->items[list->count++].memory = es_pool[at].address;
  for (const es_images *each = es_all_images; each; each = each->next)
    list->items[list->count++].module = each->module;
  while (!atomic_compare_exchange_weak(&es_shared_device()->leftovers, &list->next, list)) {}
  es_unlock();
}

void es_free_leftovers(void) {
  for (leftover *list = atomic_exchange(&es_shared_device()->leftovers, NULL), *next; list; list = next) {
    if (es_driver.cuCtxPushCurrent_v2(list->gpu.context) == 0) {
      for (int64_t at = 0; at < list->count; at++) {
        if (list->items[at].memory) es_driver.cuMemFree_v2(list->items[at].memory);
        if (list->items[at].module) es_driver.cuModuleUnload(list->items[at].module);
      }
      es_driver.cuMemFreeHost((void *)list->gpu.signals);
      es_driver.cuCtxPopCurrent_v2(&(void *){NULL});
    }
    es_driver.cuDevicePrimaryCtxRelease_v2(list->gpu.device);
    next = list->next;
    __real_free(list);
  }
}
