/* Room for the work arrays that each trip of a kernel has to itself.

   A kernel borrows a block for each array, once in a chunk. Blocks that come back are kept for the
   thread's next chunk, since malloc would give their pages to the system and fault them in again. */
#include <stdatomic.h>

#include "runtime.h"

enum { SHELVES = 256, LARGEST_KEPT = 8 << 20 };

typedef struct block {
  struct block *next;
  int64_t bytes;
} block;

/* A thread takes its whole list off the shelf to change it, so two may share a shelf. */
static struct {
  _Alignas(ES_ALIGNMENT) block *_Atomic first;
} shelves[SHELVES];

static block *_Atomic *own_shelf(void) {
  static atomic_uint threads;
  static _Thread_local unsigned number;
  if (!number) number = ++threads;
  return &shelves[number % SHELVES].first;
}

static void release_all(block *list) {
  for (block *next; list; list = next) {
    next = list->next;
    es_release(list);
  }
}

static void shelve(block *list) { release_all(atomic_exchange(own_shelf(), list)); }

void es_give_back(es_room *room) {
  block *held = (block *)((char *)room->memory - ES_ALIGNMENT);
  *room = (es_room){0};
  if (held->bytes > LARGEST_KEPT) {
    es_release(held);
    return;
  }
  held->next = atomic_exchange(own_shelf(), NULL);
  shelve(held);
}

void es_borrow(es_room *room, int site, int64_t bytes) {
  if (room->is_borrowed) es_give_back(room);
  block *found = atomic_exchange(own_shelf(), NULL);
  if (found) shelve(found->next);
  if (!found || found->bytes < bytes) {
    es_release(found);
    bytes = es_most(bytes, 0);
    found = es_allocate(site, es_least(bytes, INT64_MAX - ES_ALIGNMENT) + ES_ALIGNMENT);
    found->bytes = bytes;
  }
  *room = (es_room){(char *)found + ES_ALIGNMENT, found->bytes, true};
}

__attribute__((destructor)) static void clear_shelves(void) {
  for (int shelf = 0; shelf < SHELVES; shelf++)
    if (shelves[shelf].first) release_all(atomic_exchange(&shelves[shelf].first, NULL));
}
