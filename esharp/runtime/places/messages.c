/* The buffers that MPI may be using. Those bytes live on the host: a kernel only borrows them.

   A request is known by its handle, which MPI changes when the request is complete. So the bytes of
   a persistent request, or of one whose end we do not see, stay on the host. */
#include <stdio.h>
#include <string.h>

#include "device.h"

/* All three Fortran bindings have one handle for a datatype, and a library that defines this. */
__attribute__((weak)) void pmpi_type_get_extent_(const void *, intptr_t *, intptr_t *, int64_t *);
__attribute__((weak)) void pmpi_type_get_true_extent_(const void *, intptr_t *, intptr_t *, int64_t *);

typedef struct {
  es_range bytes;
  const void *statement; /* while that is under way: its thread's own variable */
  int depth;
  const void *request; /* the variable in which the statement leaves the handle */
  int32_t handle;
  const void *waiter, *watched; /* a statement that may end the request, and its variable */
  int waiters_depth;
} message;

es_ranges es_in_messages;
static es_ranges for_good;
static message *messages;
static int64_t count, room;
static _Thread_local int depth, deepest_with_messages;

static int32_t handle_at(const void *request) {
  int32_t handle;
  memcpy(&handle, request, sizeof handle);
  return handle;
}

static bool is_of_this_statement(const message *each) {
  return each->statement == &depth && each->depth == depth;
}

static void list_bytes(void) {
  es_in_messages.count = 0;
  ES_EACH_RUN(run, es_first_in, &for_good, ES_EVERYTHING) es_ranges_set(&es_in_messages, run);
  for (int64_t at = 0; at < count; at++) es_ranges_set(&es_in_messages, messages[at].bytes);
}

static void keep_for_good(int64_t at) {
  es_ranges_set(&for_good, messages[at].bytes);
  messages[at] = messages[--count];
}

static void note_bytes(es_range bytes, es_intent intent) {
  if (es_is_empty(bytes)) return;
  es_lock();
  es_acquire(bytes, intent);
  if (intent != ES_TO_READ) {
    ES_MAKE_ROOM(messages, count, room);
    messages[count++] = (message){bytes, &depth, depth};
    es_ranges_set(&es_in_messages, bytes);
    deepest_with_messages = depth;
  }
  es_unlock();
}

/* A derived datatype may reach anywhere around the buffer, whatever the argument's own size. */
static es_range bytes_of(uintptr_t buffer, int64_t items, const void *datatype) {
  if (!pmpi_type_get_extent_ || !pmpi_type_get_true_extent_) return ES_EVERYTHING;
  intptr_t lower, step, size;
  int64_t errors[2] = {0};
  pmpi_type_get_extent_(datatype, &lower, &step, &errors[0]);
  pmpi_type_get_true_extent_(datatype, &lower, &size, &errors[1]);
  if (errors[0] || errors[1]) return ES_EVERYTHING;
  int64_t last = (items - 1) * step;
  return (es_range){buffer + lower + es_least(last, 0), buffer + lower + size + es_most(last, 0)};
}

void esharp_message(const CFI_cdesc_t *buffer, int intent, int64_t items, const void *datatype) {
  if (items < 0 || !es_is_contiguous(buffer)) note_bytes(es_span_of(buffer), intent);
  else if (items > 0)
    note_bytes(bytes_of((uintptr_t)buffer->base_addr, items, datatype), intent);
}

void esharp_any_message(void) { note_bytes(ES_EVERYTHING, ES_TO_WRITE); }

void esharp_start_request(const CFI_cdesc_t *request) {
  es_lock();
  for (int64_t at = 0; at < count; at++)
    if (is_of_this_statement(&messages[at])) messages[at].request = request->base_addr;
  es_unlock();
}

void esharp_keep_messages(void) {
  es_lock();
  for (int64_t at = count - 1; at >= 0; at--)
    if (is_of_this_statement(&messages[at])) keep_for_good(at);
  es_unlock();
}

void esharp_end_requests(const CFI_cdesc_t *requests, int64_t length) {
  if (!es_is_contiguous(requests)) return;
  es_lock();
  for (int64_t n = 0; n < length; n++) {
    const void *request = (char *)requests->base_addr + n * requests->elem_len;
    for (message *each = messages; each < messages + count; each++) {
      if (each->statement || each->handle != handle_at(request)) continue;
      each->waiter = &depth, each->waiters_depth = depth, each->watched = request;
      deepest_with_messages = depth;
    }
  }
  es_unlock();
}

/* The operation goes on, and nothing will say when it is complete. */
void esharp_free_request(const CFI_cdesc_t *request) {
  es_lock();
  for (int64_t at = count - 1; at >= 0; at--)
    if (!messages[at].statement && messages[at].handle == handle_at(request->base_addr))
      keep_for_good(at);
  es_unlock();
}

/* Code that we cannot see may have handed any bytes to MPI, and will not say when it has them back. */
void es_allow_for_unseen_messages(void) {
  if (!es_has_run_unseen_code() || !es_imports_now().leaves_messages) return;
  if (es_is_empty(es_first_out(&for_good, ES_EVERYTHING)) || !es_finds_gpu()) return;
  fputs("esharp: warning: no data stays on the GPU, since code that was not built for it may have "
        "left buffers with MPI\n", stderr);
  es_acquire(ES_EVERYTHING, ES_TO_WRITE);
  es_ranges_set(&for_good, ES_EVERYTHING);
  list_bytes();
}

void es_begin_statement(void) { depth++; }

/* MPI gives a handle out again only after its request has ended. */
static bool has_new_request(int32_t handle) {
  for (const message *each = messages; each < messages + count; each++)
    if (is_of_this_statement(each) && each->request && handle_at(each->request) == handle)
      return true;
  return false;
}

static bool has_ended(message *each) {
  if (each->statement) return is_of_this_statement(each) && !each->request;
  if (each->waiter != &depth || each->waiters_depth != depth) return has_new_request(each->handle);
  each->waiter = NULL;
  return handle_at(each->watched) != each->handle;
}

void es_end_statement(void) {
  if (deepest_with_messages >= depth) {
    es_lock();
    for (int64_t at = count - 1; at >= 0; at--)
      if (has_ended(&messages[at])) messages[at] = messages[--count];
    for (message *each = messages; each < messages + count; each++)
      if (is_of_this_statement(each)) each->statement = NULL, each->handle = handle_at(each->request);
    list_bytes();
    es_unlock();
    deepest_with_messages = depth - 1;
  }
  depth--;
}

void es_forget_messages(es_range gone) {
  es_range kept = es_first_in(&for_good, gone);
  /* What stands for a buffer that we could not find must go on covering all. */
  if (es_is_empty(kept) || es_is_empty(es_first_out(&for_good, ES_EVERYTHING))) return;
  es_ranges_clear(&for_good, gone);
  list_bytes();
}
