/* Starts an executable that has a Fortran main program. No other link gets this file, or pages.c. */
#include "process.h"
#include "runtime.h"

static void before_libraries_start(void) { es_shared_settings()->is_our_program = true; }

__attribute__((used, section(".preinit_array")))
static void (*const run_first)(void) = before_libraries_start;

/* Constructors run in the order of the link, so this follows those of the units. */
__attribute__((constructor)) static void start_program(void) {
  es_start();
  if (es_device_setting == ES_NAMED_DEVICE && !es_shared_settings()->has_gpu_code)
    es_refuse_setting("ESHARP_DEVICE is %s, but the program was built without --target %s",
                      es_named_kind, es_named_kind);
}
