/* Work that the host does not wait for runs as late as CUDA allows: only when something that the host
   does wait for must follow it. So a missing wait reads stale bytes, every time. */
#include "api.h"

enum { MOST_PENDING = 256 };

static Work pending[MOST_PENDING + 1];
static int count;
static u64 issued;

static bool is_in(const Work *work, const Context *context) {
  return context && (work->context == context || work->peer == context);
}

static bool must_precede(const Work *earlier, const Work *later) {
  if (earlier->number == later->after) return true;
  if (later->order == AFTER_EVENT) return false;
  if (!is_in(earlier, later->context) && !is_in(earlier, later->peer)) return false;
  if (later->order == AFTER_CONTEXT || earlier->stream == later->stream) return true;
  return (is_default(earlier->stream) && is_blocking(later->stream)) ||
         (is_default(later->stream) && is_blocking(earlier->stream));
}

static void perform(const Work *work) {
  Context *const callers = current;
  current = work->context;
  if (current->fault) {
  } else if (work->launch.kernel) {
    current->fault = run_kernel(&work->launch);
  } else if (work->bytes) {
    memmove(work->to, work->from, work->bytes);
  }
  free(work->owned);
  current = callers;
}

/* Runs one piece of work, after all that it must follow. */
static void complete(int last) {
  int needed[MOST_PENDING + 1], found = 0, kept = 0;
  for (int at = last; at >= 0; at--) {
    bool is_needed = at == last;
    for (int n = found - 1; n >= 0 && !is_needed; n--) is_needed = must_precede(&pending[at], &pending[needed[n]]);
    if (is_needed) needed[found++] = at;
  }
  for (int at = 0; at < count; at++) {
    if (found && needed[found - 1] == at) perform(&pending[needed[--found]]);
    else pending[kept++] = pending[at];
  }
  count = kept;
}

u64 enqueue(Work work) {
  if (count >= MOST_PENDING) complete(0);
  work.context = work.context ?: current;
  work.number = ++issued;
  pending[count++] = work;
  return work.number;
}

Result await(Work work) {
  Context *context = work.context ?: current;
  enqueue(work);
  complete(count - 1);
  context->fault_reported = context->fault;
  return context->fault;
}
