/* Reads the environment and prepares the process, before the main program starts. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"
#include "runtime.h"

enum { MAX_THREADS = ES_MOST_THREADS };

int64_t es_cache_bytes = 32 << 20;

/* A static libgfortran calls these once there are threads, but does not make the link take them. */
__attribute__((used)) static const void *const FOR_LIBGFORTRAN[] = {
    pthread_mutex_init, pthread_mutex_destroy, pthread_mutex_trylock,  pthread_cond_init,
    pthread_cond_wait,  pthread_cond_destroy,  pthread_cond_broadcast, pthread_join,
    pthread_key_delete, pthread_getspecific,   pthread_setspecific};

void es_refuse_setting(const char *format, ...) {
  const es_process_settings *process = es_shared_settings();
  if (process->have_been_read && !process->is_our_program) return;
  va_list arguments;
  va_start(arguments, format);
  fputs(process->is_our_program ? "esharp: " : "esharp: warning: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs(process->is_our_program ? "\n" : "; the setting is ignored\n", stderr);
  va_end(arguments);
  /* exit would shut down a static libgfortran that has not started. */
  if (process->is_our_program) _Exit(1);
}

static void measure_cache(void) {
#ifdef _SC_LEVEL3_CACHE_SIZE
  long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (bytes > 0) es_cache_bytes = bytes;
#endif
}

static int requested_threads(int cpus) {
  const char *ours = getenv("ESHARP_NUM_THREADS"), *openmp = getenv("OMP_NUM_THREADS");
  char *rest;
  if (ours && *ours) {
    long threads = strtol(ours, &rest, 10);
    if (threads >= 1 && threads <= MAX_THREADS && rest[strspn(rest, " \t")] == '\0') return threads;
    es_refuse_setting("ESHARP_NUM_THREADS must be a whole number from 1 to %d, not '%s'",
                      MAX_THREADS, ours);
  }
  /* A list has one number for each level of nesting. A bad value is for OpenMP to warn of. */
  if (openmp) {
    long threads = strtol(openmp, &rest, 10);
    rest += strspn(rest, " \t");
    if (threads >= 1 && (*rest == '\0' || *rest == ',')) return es_least(threads, MAX_THREADS);
  }
  return es_least(cpus, MAX_THREADS);
}

void es_start(void) {
  static bool has_started;
  if (has_started) return;
  has_started = true;
  int allowed = es_allowed_cpus(), quota = es_cpu_quota(), cpus = es_least(allowed, quota);
  int threads = requested_threads(es_share_of_cpus(allowed, quota));
  es_size_stacks(threads);
  es_start_team(threads, cpus);
  measure_cache();
  es_read_device_setting();
  es_start_profile();
  es_shared_settings()->have_been_read = true;
}
