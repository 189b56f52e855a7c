/* Small services for kernels and for the host: memory, failure and array descriptors. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

/* Aligned by hand, because aligned_alloc bypasses malloc's per-thread cache. The address that
   malloc gave is kept just below the memory. */
void *es_allocate(int site, int64_t bytes) {
  const bool was_inside = es_inside_site;
  es_inside_site = true; /* so that it is not taken for an array of the user's */
  char *block = malloc((size_t)es_most(bytes, 0) + ES_ALIGNMENT);
  es_inside_site = was_inside;
  if (!block) {
    char message[80];
    snprintf(message, sizeof message, "cannot allocate %lld bytes", (long long)bytes);
    es_fail(site, message);
  }
  void **memory = (void **)(block + ES_ALIGNMENT - (uintptr_t)block % ES_ALIGNMENT);
  memory[-1] = block;
  return memory;
}

void es_release(void *memory) {
  if (memory) free(((void **)memory)[-1]);
}

int64_t es_shift, es_mask = -1;
_Thread_local es_spreader *es_awaits_loop;
void (*es_before_failing)(int site, const char *message);
void *(*es_after_allocating)(void *memory, size_t bytes);

bool es_spread(int site, const es_space *space, const es_loop *loop) {
  es_spreader *const spread = es_awaits_loop;
  es_awaits_loop = NULL;
  return spread && spread(site, space, loop);
}

void es_fail(int site, const char *message) {
  /* Never unlocked: other threads that fail wait here for the first to end the program. */
  static pthread_mutex_t failing = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&failing);
  if (es_before_failing) es_before_failing(site, message);
  const es_site *source = es_records[site]->source;
  fprintf(stderr, "%s:%d: error: %s\n", source->file, source->line, message);
  exit(2); /* as gfortran's run-time errors do */
}

typedef struct {
  uintptr_t first, end;
} address_range;

static address_range range_of(const CFI_cdesc_t *array) {
  if (!array->base_addr || array->elem_len == 0) return (address_range){0, 0};
  uintptr_t base = (uintptr_t)array->base_addr;
  address_range range = {base, base + array->elem_len};
  for (int d = 0; d < array->rank; d++) {
    CFI_index_t extent = array->dim[d].extent, reach = (extent - 1) * array->dim[d].sm;
    bool assumed_size = extent == -1 && d == array->rank - 1;
    if (assumed_size) range.end = UINTPTR_MAX;
    else if (extent <= 0) return (address_range){0, 0};
    else if (reach < 0) range.first += reach;
    else range.end += reach;
  }
  return range;
}

bool esharp_overlap(const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  address_range of_a = range_of(a), of_b = range_of(b);
  return of_a.first < of_b.end && of_b.first < of_a.end;
}

void esharp_describe(const CFI_cdesc_t *variable, es_view *view) {
  view->base = variable->base_addr;
  view->rank = variable->rank;
  view->bytes = variable->elem_len;
  for (int d = 0; d < variable->rank; d++) {
    view->extent[d] = es_most(variable->dim[d].extent, 0);
    view->stride[d] = variable->dim[d].sm;
  }
}

void esharp_running_sum(int site, int64_t n, int64_t *counts) {
  es_note_run(site, ES_SIMD, 1);
  int64_t sum = 0;
  for (int64_t i = 0; i < n; i++) counts[i] = sum += counts[i];
}
