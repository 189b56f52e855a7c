/* Reads ESHARP_DEVICE and ESHARP_GPU_START_MS, before the main program starts. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum es_device_setting es_device_setting;
/* An H200 took this long to start its driver, make a context and release it. */
int es_gpu_start_ms = 450;

static void read_opening_time(void) {
  const char *setting = getenv("ESHARP_GPU_START_MS");
  if (!setting || !*setting) return;
  if (setting[strspn(setting, "0123456789")] || strlen(setting) > 9)
    es_refuse_setting("ESHARP_GPU_START_MS must be a whole number of milliseconds, not '%s'", setting);
  else es_gpu_start_ms = atoi(setting);
}

void es_read_device_setting(void) {
  read_opening_time();
  const char *setting = getenv("ESHARP_DEVICE");
  if (!setting || !*setting || strcmp(setting, "auto") == 0) return;
  if (strcmp(setting, "cpu") == 0) es_device_setting = ES_CPU_DEVICE;
  else if (strcmp(setting, "cuda") == 0) es_device_setting = ES_CUDA_DEVICE;
  else es_refuse_setting("ESHARP_DEVICE must be auto, cpu or cuda, not '%s'", setting);
}
