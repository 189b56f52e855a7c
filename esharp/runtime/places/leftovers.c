/* A library may not call a driver as it is unloaded. So it lists what it has on each place, and the
   next copy of the runtime that opens places of that kind frees it. */
#include <stdatomic.h>

#include "device.h"

typedef struct es_leftover {
  struct es_leftover *next;
  int kind;
  es_place place;
  int module_count;
  void *modules[];
} leftover;

static void add_leftover(leftover *left) {
  left->next = NULL;
  while (!atomic_compare_exchange_weak(&es_shared_device()->leftovers, &left->next, left)) {}
}

__attribute__((destructor)) static void list_leftovers(void) {
  if (!esharp_on_device || !es_place_count) return;
  es_lock();
  int units = 0;
  for (const es_images *each = es_all_images(); each; each = each->next) units++;
  ES_EACH_PLACE(place) {
    leftover *left = es_zeroed(sizeof *left + units * sizeof *left->modules, 1);
    left->kind = es_kind_in_use();
    left->place = *place;
    for (const es_images *each = es_all_images(); each; each = each->next)
      if (each->modules && each->modules[place - es_places])
        left->modules[left->module_count++] = each->modules[place - es_places];
    add_leftover(left);
  }
  es_unlock();
}

static void free_leftover(leftover *left) {
  es_place *place = &left->place;
  place->device.kind = es_places->device.kind; /* the library's own table has gone with it */
  for (int64_t at = 0; at < place->region_count; at++) ES_ASK(place, free, place->regions[at].block.buffer);
  for (int at = 0; at < place->pooled; at++) ES_ASK(place, free, place->pool[at].buffer);
  for (int queue = 0; queue < ES_QUEUES; queue++)
    if (place->staging[queue].bytes) ES_ASK(place, free_staging, place->staging[queue]);
  for (int at = 0; at < left->module_count; at++) ES_ASK(place, unload_kernels, left->modules[at]);
  ES_ASK(place, close);
  __real_free(left);
}

void es_free_leftovers(void) {
  for (leftover *left = atomic_exchange(&es_shared_device()->leftovers, NULL), *next; left; left = next) {
    next = left->next;
    if (left->kind == es_kind_in_use()) free_leftover(left);
    else add_leftover(left);
  }
}
