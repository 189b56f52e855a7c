/* When the driver may be called: not before the main program, not after it, and not in a child.

   A real driver may seem to work then, so the first two end the program here. */
#include <dlfcn.h>
#include <execinfo.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "api.h"

enum { MOST_FRAMES = 128, UNDEFINED_CALL = 70 };

typedef struct {
  u64 first, size;
} Code;

bool is_forked;

static void note_fork(void) { is_forked = true; }
void watch_for_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

static Code function_named(const char *name) {
  Dl_info info;
  const ElfW(Sym) *symbol;
  void *address = dlsym(RTLD_NEXT, name);
  if (!dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol) return (Code){0};
  return (Code){(u64)address, symbol->st_size};
}

static int widen_to_segment(struct dl_phdr_info *file, size_t size, void *place) {
  Code *code = place;
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
    u64 first = file->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_LOAD && code->first - first < part->p_memsz)
      return *code = (Code){first, part->p_memsz}, 1;
  }
  return 0;
}

static Code library_of(Code function) {
  dl_iterate_phdr(widen_to_segment, &function);
  return function;
}

static bool returns_into(void *address, Code code) { return (u64)address - 1 - code.first < code.size; }

static const char *wrong_moment(void) {
  static Code ending, starting, libc, loader;
  if (!ending.size) {
    ending = function_named("exit");
    libc = library_of(ending);
    loader = library_of(function_named("__tls_get_addr"));
    /* Since then it calls constructors itself, and main only through another function. */
    if (strverscmp(gnu_get_libc_version(), "2.34") >= 0) starting = function_named("__libc_start_main");
  }
  void *frames[MOST_FRAMES];
  /* The unwinder holds locks, and a profiler's signal handler may unwind too. */
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &callers);
  int count = backtrace(frames, MOST_FRAMES);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  for (int at = 1; at < count; at++) {
    if (returns_into(frames[at], ending)) return "as the program exits";
    if (returns_into(frames[at], loader)) return "as a library is loaded or unloaded";
    if (returns_into(frames[at], starting) && !returns_into(frames[at - 1], libc))
      return "before the main program";
  }
  return NULL;
}

void check_moment(const char *function) {
  const char *moment = wrong_moment();
  if (!moment) return;
  fprintf(stderr, "stand-in: %s is called %s, which CUDA leaves undefined\n", function, moment);
  _exit(UNDEFINED_CALL);
}
