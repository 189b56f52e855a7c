/* Linked into each loaded library, with --wrap, in front of the functions that end the program. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "python.h"

void (*esharp_on_stop)(const char *message); /* Python sets it to `esharp_abandon` */

static _Noreturn __attribute__((format(printf, 1, 2))) void stop(const char *format, ...) {
  char message[ES_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  esharp_on_stop(message);
  fprintf(stderr, "%s\n", message); /* on a thread that the user's own OpenMP started */
  exit(2);
}

#define STOP_FORMATTED(where, format)                 \
  char cause[ES_MESSAGE_BYTES / 2];                   \
  va_list arguments;                                  \
  va_start(arguments, format);                        \
  vsnprintf(cause, sizeof cause, format, arguments);  \
  va_end(arguments);                                  \
  stop("%s%s%s", cause, *where ? ". " : "", where)

#define WRAP(name) ES_HIDDEN __wrap__gfortran_##name

void WRAP(stop_numeric)(int code) { stop("STOP %d", code); }
void WRAP(error_stop_numeric)(int code) { stop("ERROR STOP %d", code); }
void WRAP(stop_string)(const char *text, size_t n) { stop("STOP %.*s", (int)n, text ? text : ""); }
void WRAP(error_stop_string)(const char *text, size_t n) {
  stop("ERROR STOP %.*s", (int)n, text ? text : "");
}
void WRAP(exit_i4)(void) { stop("a call of EXIT"); }
void WRAP(abort)(void) { stop("a call of ABORT"); }
void WRAP(runtime_error)(const char *format, ...) { STOP_FORMATTED("", format); }
void WRAP(runtime_error_at)(const char *where, const char *format, ...) {
  STOP_FORMATTED(where, format);
}
void WRAP(os_error_at)(const char *where, const char *format, ...) {
  STOP_FORMATTED(where, format);
}

void *__real_es_allocate(int site, int64_t bytes);

ES_HIDDEN void *__wrap_es_allocate(int site, int64_t bytes) {
  enum { SURELY_FREE = 1 << 20 };
  if (bytes > SURELY_FREE) {
    void *volatile trial = malloc((size_t)bytes + ES_ALIGNMENT);
    if (!trial) stop("cannot allocate %lld bytes", (long long)bytes);
    free(trial);
  }
  return __real_es_allocate(site, bytes);
}

/* ---- libgfortran exits when an I/O statement with no IOSTAT fails, so each gets one ---- */

/* The start of what gfortran passes for a statement. */
typedef struct {
  int32_t flags, unit;
  const char *file;
  int32_t line;
  size_t message_bytes;
  char *message;
  int32_t *status;
} io_start;

enum { OUTCOME = 3, HAS_ERR = 4, HAS_END = 8, HAS_EOR = 16, HAS_IOSTAT = 32, HAS_IOMSG = 64 };

static _Thread_local int32_t our_status;
static _Thread_local char our_message[ES_MESSAGE_BYTES / 2];

static void add_status(io_start *statement) {
  if (statement->flags & HAS_IOSTAT) return;
  statement->status = &our_status;
  if (!(statement->flags & HAS_IOMSG)) {
    statement->message = our_message;
    statement->message_bytes = sizeof our_message;
  }
  statement->flags |= HAS_IOSTAT | HAS_IOMSG;
}

static void check_status(const io_start *statement) {
  static const int label_for[] = {0, HAS_ERR, HAS_END, HAS_EOR};
  int outcome = statement->flags & OUTCOME, length = statement->message_bytes;
  if (statement->status != &our_status || !outcome || statement->flags & label_for[outcome]) return;
  while (length > 0 && statement->message[length - 1] == ' ') length--;
  stop("%.*s (%s:%d)", length, statement->message, statement->file, statement->line);
}

#define WRAP_TRANSFER(name)                                                               \
  void __real__gfortran_##name(io_start *), __real__gfortran_##name##_done(io_start *);   \
  void WRAP(name)(io_start *statement) {                                                  \
    add_status(statement);                                                                \
    __real__gfortran_##name(statement);                                                   \
  }                                                                                       \
  void WRAP(name##_done)(io_start *statement) {                                           \
    __real__gfortran_##name##_done(statement);                                            \
    check_status(statement);                                                              \
  }

WRAP_TRANSFER(st_read)
WRAP_TRANSFER(st_write)

#define WRAP_STATEMENT(name)                 \
  void __real__gfortran_##name(io_start *);  \
  void WRAP(name)(io_start *statement) {     \
    add_status(statement);                   \
    __real__gfortran_##name(statement);      \
    check_status(statement);                 \
  }

WRAP_STATEMENT(st_open)
WRAP_STATEMENT(st_close)
WRAP_STATEMENT(st_inquire)
WRAP_STATEMENT(st_rewind)
WRAP_STATEMENT(st_backspace)
WRAP_STATEMENT(st_endfile)
WRAP_STATEMENT(st_flush)
