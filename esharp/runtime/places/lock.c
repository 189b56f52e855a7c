/* The lock under which places are used. With it, a thread gets back its own exception flags, and
   whatever the driver keeps for it. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth; /* of the lock */
uint64_t es_epoch = 1;
static bool is_in_driver;
static fenv_t callers_modes;

void es_enter_driver(void) {
  if (is_in_driver) return;
  feholdexcept(&callers_modes);
  is_in_driver = true;
}

void es_leave_driver(void) {
  if (!is_in_driver) return;
  is_in_driver = false;
  const es_images *images = es_all_images();
  if (images && images->kind->leave) images->kind->leave();
  fesetenv(&callers_modes);
}

void es_lock(void) {
  pthread_mutex_lock(&lock);
  depth++;
}

void es_unlock(void) {
  __atomic_store_n(&es_epoch, es_epoch + 1, __ATOMIC_RELAXED);
  es_unlock_in_same_epoch();
}

void es_unlock_in_same_epoch(void) {
  if (--depth == 0) es_leave_driver();
  pthread_mutex_unlock(&lock);
}

void es_forget_lock(void) {
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  depth = 0;
  is_in_driver = false;
}

void es_wait_for_places(void) {
  if (es_ranks) es_ranks->wait();
  ES_EACH_PLACE(place) {
    if (!place->is_busy) continue;
    place->is_busy = false;
    ES_ASK(place, wait, ES_MAIN_QUEUE);
  }
}

void es_device_failed(int site, const char *format, ...) {
  static bool has_failed;
  if (has_failed) return;
  has_failed = true;
  es_has_driver = esharp_has_device = esharp_on_device = false;
  char message[1000];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  es_leave_driver();
  if (site >= 0) es_fail(site, message);
  fprintf(stderr, "esharp: %s\n", message);
  exit(2);
}
