/* Reads ESHARP_DEVICE, before the main program starts. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum es_device_setting es_device_setting;

void es_read_device_setting(void) {
  const char *setting = getenv("ESHARP_DEVICE");
  if (!setting || !*setting || strcmp(setting, "auto") == 0) return;
  if (strcmp(setting, "cpu") == 0) es_device_setting = ES_CPU_DEVICE;
  else if (strcmp(setting, "cuda") == 0) es_device_setting = ES_CUDA_DEVICE;
  else es_refuse_setting("ESHARP_DEVICE must be auto, cpu or cuda, not '%s'", setting);
}
