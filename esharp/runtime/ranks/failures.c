/* Ends the job when a kernel fails on a rank other than 0.

   That rank tells rank 0, which prints the first such message, flushes the program's files, and aborts the
   job. If rank 0 does not listen in time, the rank speaks itself. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ranks.h"

enum { SECONDS_FOR_RANK_0 = 3, MICROSECONDS_FOR_OUTPUT = 50000 };

int es_site_under_way = -1;
bool es_has_failed;

static void print(const es_failure *failure) {
  const es_site *source = failure->site < 0 ? NULL : es_records[failure->site]->source;
  if (source) dprintf(STDERR_FILENO, "%s:%d: error: %s\n", source->file, source->line, failure->message);
  else dprintf(STDERR_FILENO, "esharp: %s\n", failure->message);
}

/* The cause has been given, and MPI would add a message of its own. A launcher drops what it has not yet read. */
static void abort_quietly(int status) {
  usleep(MICROSECONDS_FOR_OUTPUT);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  es_abort_job(status);
}

/* Only an abort makes every launcher give our status. It must follow the destructor in which libgfortran flushes
   its units, as an exit handler does that is registered before any library starts. */
static void abort_if_failed(int status, void *unused) {
  if (es_has_failed) abort_quietly(status);
}

static void before_libraries_start(void) { on_exit(abort_if_failed, NULL); }

__attribute__((used, section(".preinit_array"))) static void (*const run_first)(void) = before_libraries_start;

void es_report_failure(const es_failure *failure) {
  print(failure);
  es_has_failed = true;
  exit(failure->status);
}

static _Noreturn void fail(int site, const char *message, int status) {
  static atomic_bool is_failing;
  while (atomic_exchange(&is_failing, true)) pause();
  es_failure failure = {status, site};
  snprintf(failure.message, sizeof failure.message, "%s, on rank %d", message, es_this_rank);
  es_send_failure(&failure);
  for (unsigned left = SECONDS_FOR_RANK_0; left;) left = sleep(left);
  print(&failure);
  abort_quietly(status);
  _Exit(status);
}

static void before_failing(int site, const char *message) { fail(site, message, 2); }

/* A shell gives this status to a program that the signal has ended. */
static void on_fault(int signal) {
  char message[100];
  snprintf(message, sizeof message, "the program got the signal %s",
           signal == SIGFPE   ? "SIGFPE (an erroneous arithmetic operation)"
           : signal == SIGILL ? "SIGILL (an illegal instruction)"
           : signal == SIGBUS ? "SIGBUS (an invalid memory reference)"
                              : "SIGSEGV (an invalid memory reference)");
  fail(es_site_under_way, message, 128 + signal);
}

void es_watch_for_failures(void) {
  static const int faults[] = {SIGFPE, SIGILL, SIGBUS, SIGSEGV};
  es_before_failing = before_failing;
  for (size_t n = 0; n < sizeof faults / sizeof *faults; n++) signal(faults[n], on_fault);
}
