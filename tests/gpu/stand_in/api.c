/* What every call of the driver API does first: the lock, the log, injection and sticky faults. */
#include "api.h"

#include <pthread.h>
#include <stdarg.h>

bool initialised;
_Thread_local Context *current;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

fenv_t lock_driver(void) {
  static bool have_settings;
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  pthread_mutex_lock(&lock);
  if (!have_settings) read_settings();
  have_settings = true;
  return callers;
}

void unlock_driver(const fenv_t *callers) {
  pthread_mutex_unlock(&lock);
  fesetenv(callers);
}

/* A kernel's fault stays hidden until a call waits for the kernel. Then every call gives it. */
static Result check_context(Need need) {
  REQUIRE(current, INVALID_CONTEXT);
  REQUIRE(current->references, CONTEXT_IS_DESTROYED);
  if (need != NEEDS_CONTEXT) await((Work){.order = need == AWAITS_CONTEXT ? AFTER_CONTEXT : IN_STREAM});
  return current->fault_reported ? current->fault : SUCCESS;
}

Result begin_call(const char *function, Need need, const char *format, ...) {
  char name[64] = {0};
  memcpy(name, function, strcspn(function, "_"));
  if (settings.log >= 0) {
    char details[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);
    dprintf(settings.log, "%s%s\n", name, details[1] ? details : "");
  }
  check_moment(name);
  REQUIRE(need == NEEDS_NOTHING ? !is_forked || strcmp(name, "cuInit") : !is_forked, NOT_INITIALIZED);
  TRY(injected_error(name));
  REQUIRE(need == NEEDS_NOTHING || initialised, NOT_INITIALIZED);
  return need >= NEEDS_CONTEXT ? check_context(need) : SUCCESS;
}

#define DESCRIBE(name, number, text) {number, "CUDA_ERROR_" #name, text},
static const struct {
  Result error;
  const char *name, *text;
} errors[] = {{SUCCESS, "CUDA_SUCCESS", "no error"}, EACH_ERROR(DESCRIBE)};

static Result describe(Result error, const char **out, bool by_name) {
  REQUIRE(out, INVALID_VALUE);
  *out = NULL;
  for (int at = 0; at < COUNT(errors); at++)
    if (errors[at].error == error) *out = by_name ? errors[at].name : errors[at].text;
  return *out ? SUCCESS : INVALID_VALUE;
}

API cuGetErrorName(Result error, const char **name) {
  BEGIN(NEEDS_NOTHING, "%d", error);
  return describe(error, name, true);
}

API cuGetErrorString(Result error, const char **text) {
  BEGIN(NEEDS_NOTHING, "%d", error);
  return describe(error, text, false);
}
