/* Samples the call stack of one thread, whose time is then the time of the run.

   The timer counts that thread's CPU time, so it never fires while the thread waits in the system,
   and interrupts no sleep or read. Its signal is SIGURG, which programs hardly use, and which does
   nothing by default. It fires once and the handler sets it again, so sampling ends by itself if
   the program takes that signal over. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "profile.h"

enum { SIGNAL = SIGURG, MOST_SAMPLES = 1 << 14 };
/* In nanoseconds. The system rounds it up to its own tick. */
enum { FIRST_INTERVAL = 3300000, BILLION = 1000000000 };
enum { INLINE_COUNTS_A_SAMPLE = 300 };

/* ---- Clocks ---- */

static double seconds_on(clockid_t clock) {
  struct timespec now;
  return clock_gettime(clock, &now) == 0 ? now.tv_sec + 1e-9 * now.tv_nsec : 0;
}

double es_seconds(void) { return seconds_on(CLOCK_MONOTONIC); }

/* With no FILE, which would take memory from malloc. */
static double seconds_in_queue(void) {
  char path[48], text[80] = "";
  snprintf(path, sizeof path, "/proc/self/task/%d/schedstat", es_the_profile->thread_id);
  int file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  syscall(SYS_read, file, text, sizeof text - 1);
  syscall(SYS_close, file);
  const char *second = strchr(text, ' ');
  return second ? 1e-9 * strtoll(second, NULL, 10) : 0;
}

static es_times times_now(void) {
  return (es_times){es_seconds(), seconds_on(es_the_profile->cpu_clock), seconds_in_queue()};
}

double es_seconds_off_cpu(void) {
  if (!esharp_profiling || !es_is_sampled_thread()) return 0;
  return es_seconds() - seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

void es_charge_wait(double off_cpu_before) {
  es_site_record *site = off_cpu_before ? es_the_profile->current : NULL;
  if (site) site->waited += es_seconds_off_cpu() - off_cpu_before;
}

void es_note_awaiting_ranks(bool awaits) {
  if (esharp_profiling && es_is_sampled_thread()) es_the_profile->awaits_ranks = awaits;
}

/* ---- Reading the stack ---- */

static uintptr_t interrupted_at(const ucontext_t *context) {
#if defined __x86_64__
  return context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
  return context->uc_mcontext.pc;
#else
  return 0;
#endif
}

static bool is_past_handler;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *untyped) {
  es_sample *sample = untyped;
  int was_interrupted;
  uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
  /* A return address belongs to the line after the call. */
  if (is_past_handler && address) sample->frames[sample->depth++] = address - !was_interrupted;
  is_past_handler |= was_interrupted;
  return sample->depth < ES_MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static sigjmp_buf after_fault;
static struct sigaction users_fault_action;

/* Another thread's fault is the program's own. It comes again on return, and goes where it should. */
static void give_up_unwinding(int signal) {
  if (es_is_sampled_thread()) siglongjmp(after_fault, 1);
  sigaction(signal, &users_fault_action, NULL);
}

/* Assembly code, as in a BLAS, often describes its frame wrongly, and the unwinder then faults. */
static void add_callers(es_sample *sample) {
  const struct sigaction guard = {.sa_handler = give_up_unwinding, .sa_flags = SA_NODEFER};
  if (sigaction(SIGSEGV, &guard, &users_fault_action) != 0) return;
  is_past_handler = false;
  if (sigsetjmp(after_fault, false) == 0) _Unwind_Backtrace(add_frame, sample);
  sigaction(SIGSEGV, &users_fault_action, NULL);
}

static bool is_near(uintptr_t address, uintptr_t function, uintptr_t reach) {
  return address - (function - reach) < 2 * reach;
}

/* The unwinder takes the loader's lock, and perhaps one of its own. So it must not run while the
   thread is half way into or out of a lock, is unwinding too, or is changing the loaded libraries. */
static bool may_unwind(uintptr_t address) {
  extern const void *_Unwind_Find_FDE(void *, void *);
  return _r_debug.r_state == RT_CONSISTENT && !is_near(address, (uintptr_t)_Unwind_Find_FDE, 8192) &&
         !is_near(address, (uintptr_t)pthread_mutex_lock, 2048) &&
         !is_near(address, (uintptr_t)pthread_mutex_unlock, 2048);
}

/* ---- Taking samples ---- */

/* glibc has these calls in a library of their own before 2.34. */
static void set_timer(int64_t nanoseconds) {
  const struct itimerspec once = {.it_value = {nanoseconds / BILLION, nanoseconds % BILLION}};
  if (es_the_profile->has_timer) syscall(SYS_timer_settime, es_the_profile->timer, 0, &once, NULL);
}

/* A long run keeps one of each two samples, by lot, with the time of both. */
static void thin_samples(es_profile *profile) {
  unsigned short seed[3] = {1, 2, profile->samples_taken};
  for (int n = 0; n < MOST_SAMPLES / 2; n++) {
    const es_sample *pair = &profile->samples[2 * n];
    double both = pair[0].seconds + pair[1].seconds;
    profile->samples[n] = pair[erand48(seed) * both >= pair[0].seconds];
    profile->samples[n].seconds = both;
  }
  profile->sample_count = MOST_SAMPLES / 2;
  profile->interval = BILLION * profile->samples[profile->sample_count - 1].seconds;
  profile->interval = es_most(profile->interval, FIRST_INTERVAL);
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) /* QEMU's signal frames may be misaligned */
#endif
void es_take_sample(int signal, siginfo_t *info, void *context) {
  (void)signal;
  es_profile *profile = es_the_profile;
  if (info->si_code != SI_TIMER || atomic_exchange(&profile->is_busy, true)) return;
  const int programs_errno = errno;
  if (profile->sample_count == MOST_SAMPLES) thin_samples(profile);
  es_sample *sample = &profile->samples[profile->sample_count++];
  const double on_cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  *sample = (es_sample){on_cpu - profile->last_on_cpu, profile->current, profile->inner, .depth = 1};
  sample->awaits_ranks = profile->awaits_ranks;
  sample->frames[0] = interrupted_at(context);
  profile->last_on_cpu = on_cpu;
  profile->samples_taken++;
  if (may_unwind(sample->frames[0])) add_callers(sample);
  es_allow_inline_counts(INLINE_COUNTS_A_SAMPLE);
  set_timer(profile->interval);
  errno = programs_errno;
  profile->is_busy = false;
}

/* ---- Starting and ending ---- */

static _Unwind_Reason_Code go_on(struct _Unwind_Context *frame, void *unused) {
  (void)frame, (void)unused;
  return _URC_NO_REASON;
}

/* Also in a forked child, which has no timer, and whose thread has clocks of its own. */
void es_sample_this_thread(void) {
  es_profile *profile = es_the_profile;
  if (!profile->samples) {
    void *memory = mmap(NULL, MOST_SAMPLES * sizeof(es_sample), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    profile->samples = memory == MAP_FAILED ? NULL : memory;
    profile->interval = FIRST_INTERVAL;
    _Unwind_Backtrace(go_on, NULL); /* the first use may allocate, which a handler must not */
  }
  profile->thread = __builtin_thread_pointer();
  profile->thread_id = syscall(SYS_gettid);
  pthread_getcpuclockid(pthread_self(), &profile->cpu_clock);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
  event._sigev_un._tid = profile->thread_id;
  struct sigaction present;
  sigaction(SIGNAL, NULL, &present);
  bool is_free = present.sa_handler == SIG_DFL;
  for (const es_copy *each = profile->copies; each; each = each->next)
    is_free |= present.sa_sigaction == each->handler;
  profile->has_timer =
      is_free && profile->samples &&
      syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &profile->timer) == 0;
}

void es_pause_sampling(void) {
  es_profile *profile = es_the_profile;
  while (atomic_exchange(&profile->is_busy, true)) sched_yield();
  set_timer(0);
  const es_times now = times_now(), since = profile->since;
  profile->total.wall += now.wall - since.wall;
  /* A thread that has ended has no clocks. */
  profile->total.on_cpu += (now.on_cpu ? now.on_cpu : profile->last_on_cpu) - since.on_cpu;
  if (now.in_queue) profile->total.in_queue += now.in_queue - since.in_queue;
}

/* The handler that is in place may be in a library that is going. */
static void pass_signal_on(es_profile *profile) {
  struct sigaction present, next = {.sa_handler = SIG_DFL};
  sigaction(SIGNAL, NULL, &present);
  if (present.sa_handler != SIG_DFL && present.sa_sigaction != es_take_sample) return;
  if (profile->copies) {
    next = (struct sigaction){.sa_sigaction = profile->copies->handler};
    next.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&next.sa_mask);
    sigdelset(&next.sa_mask, SIGSEGV);
  }
  sigaction(SIGNAL, &next, NULL);
}

void es_resume_sampling(void) {
  es_profile *profile = es_the_profile;
  if (profile->has_timer) pass_signal_on(profile);
  if (profile->has_timer && !profile->copies) {
    syscall(SYS_timer_delete, profile->timer);
    profile->has_timer = false;
  }
  profile->since = times_now();
  profile->last_on_cpu = profile->since.on_cpu;
  profile->is_busy = false;
  set_timer(profile->interval);
}
