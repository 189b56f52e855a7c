/* Turns what would end the interpreter into a failure of the call. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "python.h"

typedef struct {
  sigjmp_buf start;
  es_failure *failure;
} guard;

/* Keys, since the first use of a thread-local variable may allocate, which no handler may. */
static pthread_key_t present_guard, signal_stack;
static struct sigaction earlier[NSIG];

void es_note_failure(es_failure *failure, const char *message) {
  if (!atomic_exchange(&failure->has_failed, true))
    snprintf(failure->message, ES_MESSAGE_BYTES, "%s", message);
}

/* Returns only if the thread is in no call from Python. */
void esharp_abandon(const char *message) {
  guard *present = pthread_getspecific(present_guard);
  if (!present) return;
  es_note_failure(present->failure, message);
  siglongjmp(present->start, 1);
}

static void on_fault(int signal, siginfo_t *info, void *context) {
  bool was_sent = info->si_code <= 0 && info->si_code != SI_TKILL; /* faulthandler raises it anew */
  if (!was_sent)
    esharp_abandon(signal == SIGFPE ? "an integer division by zero, or a trapped exception"
                   : signal == SIGILL ? "an illegal instruction"
                                      : "an invalid memory access: a subscript out of bounds, an "
                                        "array that is not allocated, or too deep a recursion");
  const struct sigaction *before = &earlier[signal];
  if (before->sa_handler == SIG_DFL || before->sa_handler == SIG_IGN) {
    sigaction(signal, before, NULL);
    if (info->si_code <= 0) raise(signal); /* a real fault comes again by itself */
  } else if (before->sa_flags & SA_SIGINFO) {
    before->sa_sigaction(signal, info, context);
  } else {
    before->sa_handler(signal);
  }
}

/* ---- A handler needs a stack of its own, if the thread's has overflowed ---- */

enum { SIGNAL_STACK_BYTES = 128 << 10 };

static void provide_signal_stack(void) {
  static _Thread_local bool has_looked;
  if (has_looked) return;
  has_looked = true;
  stack_t stack;
  if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  stack = (stack_t){.ss_sp = malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
  if (stack.ss_sp && sigaltstack(&stack, NULL) == 0) pthread_setspecific(signal_stack, stack.ss_sp);
  else free(stack.ss_sp);
}

static void drop_signal_stack(void *memory) {
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  free(memory);
}

__attribute__((constructor)) static void catch_faults(void) {
  pthread_key_create(&present_guard, NULL);
  pthread_key_create(&signal_stack, drop_signal_stack);
  /* With SA_NODEFER the jump has no mask to restore, which would take a system call each time. */
  struct sigaction action = {.sa_sigaction = on_fault,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  const int signals[] = {SIGFPE, SIGSEGV, SIGBUS, SIGILL};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    sigaction(signals[i], &action, &earlier[signals[i]]);
}

void es_guard(void (*work)(void *), void *argument, es_failure *failure) {
  provide_signal_stack();
  guard own = {.failure = failure};
  const bool was_inside = es_inside_site;
  es_inside_site = true;
  pthread_setspecific(present_guard, &own);
  if (sigsetjmp(own.start, false) == 0) work(argument);
  pthread_setspecific(present_guard, NULL);
  es_inside_site = was_inside;
}
