/* What the entry points of the driver API share. */
#ifndef API_H
#define API_H

#include <fenv.h>

#include "program.h"

#define API __attribute__((visibility("default"))) Result

enum { MAX_DEVICES = 16, OPTED_SHARED_LIMIT = 227 << 10 };

/* ---- settings.c ---- */

extern struct Settings {
  u64 memory, launch_memory;
  int devices; /* the visible ones */
  int installed[MAX_DEVICES]; /* each visible device's number among all */
  bool devices_repeat;
  int driver_version, capability;
  int log; /* a file descriptor, or -1 */
} settings;

void read_settings(void);
Result injected_error(const char *name);

/* ---- moments.c ---- */

extern bool is_forked; /* from a process that had called cuInit */

void watch_for_forks(void);
void check_moment(const char *function);

/* ---- api.c ---- */

struct Context {
  int device, references;
  Result fault;
  bool fault_reported;
  u32 peers; /* a bit for each device that it may reach */
  LIST(Module *) modules;
};

typedef enum { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT, AWAITS_DEFAULT_STREAM, AWAITS_CONTEXT } Need;

extern bool initialised;
extern _Thread_local Context *current;

fenv_t lock_driver(void);
void unlock_driver(const fenv_t *callers);
Result begin_call(const char *function, Need need, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Starts every entry point. Until that returns, it holds the one lock, and keeps the caller's
   floating-point flags and modes aside. The format gives the rest of the call's line in the log. */
#define BEGIN(need, ...)                                                                           \
  __attribute__((cleanup(unlock_driver))) const fenv_t callers = lock_driver();                    \
  TRY(begin_call(__func__, need, " " __VA_ARGS__))

#define TRY(call)                                                                                  \
  do {                                                                                             \
    Result failure = (call);                                                                       \
    if (failure) return failure;                                                                   \
  } while (0)
#define REQUIRE(condition, error) TRY((condition) ? SUCCESS : (error))

/* ---- queues.c ---- */

/* A copy, a kernel, or else only a point in a stream. */
typedef struct {
  Context *context, *peer; /* the current one unless it is given; the other end of a copy */
  const void *stream;
  enum { IN_STREAM, AFTER_CONTEXT, AFTER_EVENT } order;
  u64 number, after; /* its own, and that of other work that it waits for */
  void *to;
  const void *from;
  size_t bytes;
  Launch launch;
  void *owned; /* which is freed when it has run */
} Work;

u64 enqueue(Work work);  /* gives its number */
Result await(Work work); /* gives the context's fault, as every call does from then on */

/* ---- api_device.c, api_memory.c and api_streams.c ---- */

Result check_handle(const Context *context);
u64 memory_left(void);
void free_context_memory(Context *context);
Result check_stream(const void *stream);
bool is_blocking(const void *stream); /* so it takes turns with the default one */
const char *stream_in_log(const void *stream);

static inline bool is_default(const void *stream) { return (u64)stream <= 2; }

#endif
