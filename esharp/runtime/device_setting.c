/* Reads ESHARP_DEVICE, before the main program starts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum es_device_setting es_device_setting;

__attribute__((weak)) const char *es_start_device(void) {
  return es_device_setting == ES_CUDA_DEVICE ? "the program was built without --target cuda" : NULL;
}

__attribute__((constructor)) static void choose_device(void) {
  const char *setting = getenv("ESHARP_DEVICE");
  if (setting && strcmp(setting, "cpu") == 0) {
    es_device_setting = ES_CPU_DEVICE;
    return;
  }
  if (setting && strcmp(setting, "cuda") == 0) {
    es_device_setting = ES_CUDA_DEVICE;
  } else if (setting && *setting && strcmp(setting, "auto") != 0) {
    fprintf(stderr, "esharp: ESHARP_DEVICE must be auto, cpu or cuda, not '%s'\n", setting);
    _Exit(1);
  }
  const char *problem = es_start_device();
  if (!problem) return;
  fprintf(stderr, "esharp: ESHARP_DEVICE is cuda, but %s\n", problem);
  _Exit(1);
}
