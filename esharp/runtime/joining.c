/* How the units of an executable, or with ES_IN_LIBRARY those of a shared library, join the runtime.

   Each of those carries a copy of the runtime, and the loader picks one copy for all. But this file
   serves only its own, and so keeps no state. */
#include <pthread.h>

#include "runtime.h"

void es_join(es_unit *unit) { es_register(unit); }

#ifndef ES_IN_LIBRARY

/* A static libgfortran calls these once there are threads, but does not make the link take them. */
__attribute__((used)) static const void *const FOR_LIBGFORTRAN[] = {
    pthread_mutex_init, pthread_mutex_destroy, pthread_mutex_trylock,  pthread_cond_init,
    pthread_cond_wait,  pthread_cond_destroy,  pthread_cond_broadcast, pthread_join,
    pthread_key_delete, pthread_getspecific,   pthread_setspecific};

static void before_libraries_start(int argc, char **argv, char **environment) {
  (void)argc, (void)argv, (void)environment;
  es_owns_process = true;
}

__attribute__((used, section(".preinit_array")))
static void (*const run_first)(int, char **, char **) = before_libraries_start;

/* Constructors run in the order of the link, so this follows those of the units. */
__attribute__((constructor)) static void start_program(void) {
  es_start();
  es_prepare_pages();
  if (es_device_setting == ES_CUDA_DEVICE && !es_has_gpu_code)
    es_refuse_setting("ESHARP_DEVICE is cuda, but the program was built without --target cuda");
}

#endif
