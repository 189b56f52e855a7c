/* The driver API for streams and events. */
#include <time.h>

#include "api.h"

typedef struct {
  bool is_event, timed, is_non_blocking;
  int number;   /* of a stream, from 1 */
  u64 recorded; /* the work that an event stands for, or 0 */
  Context *owner;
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
  if (is_default(stream)) return SUCCESS;
  return find_handle(stream, false) && ((Handle *)stream)->owner == current ? SUCCESS : INVALID_HANDLE;
}

bool is_blocking(const void *stream) {
  return !find_handle(stream, false) || !((Handle *)stream)->is_non_blocking;
}

const char *stream_in_log(const void *stream) {
  static char text[32];
  if (!find_handle(stream, false)) return "";
  snprintf(text, sizeof text, " stream%d", ((Handle *)stream)->number);
  return text;
}

static Result check_event(const Handle *event) {
  return find_handle(event, true) ? SUCCESS : INVALID_HANDLE;
}

API cuStreamCreate(Handle **stream, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  static int made;
  return create_handle(stream, (Handle){.is_non_blocking = flags & 1, .number = ++made, .owner = current});
}

API cuStreamDestroy_v2(Handle *stream) {
  BEGIN(NEEDS_CONTEXT);
  TRY(check_stream(stream));
  await((Work){.stream = stream});
  return destroy_handle(stream, false);
}

API cuStreamSynchronize(Handle *stream) {
  BEGIN(NEEDS_CONTEXT, "%s", stream_in_log(stream) + !!*stream_in_log(stream));
  return check_stream(stream) ?: await((Work){.stream = stream});
}

API cuStreamQuery(Handle *stream) {
  BEGIN(NEEDS_CONTEXT, "%s", stream_in_log(stream) + !!*stream_in_log(stream));
  return check_stream(stream) ?: await((Work){.stream = stream});
}

API cuStreamWaitEvent(Handle *stream, Handle *event, unsigned flags) {
  BEGIN(NEEDS_CONTEXT);
  TRY(check_stream(stream) ?: check_event(event));
  enqueue((Work){.stream = stream, .after = event->recorded});
  return SUCCESS;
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
  event->recorded = enqueue((Work){.stream = stream});
  return SUCCESS;
}

API cuEventSynchronize(Handle *event) {
  BEGIN(NEEDS_CONTEXT);
  return check_event(event) ?: await((Work){.stream = event, .order = AFTER_EVENT, .after = event->recorded});
}

API cuEventQuery(Handle *event) {
  BEGIN(NEEDS_CONTEXT);
  return check_event(event) ?: await((Work){.stream = event, .order = AFTER_EVENT, .after = event->recorded});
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
