/* Reads the variables that say which devices to use, before the main program starts. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum es_device_setting es_device_setting;
const char *es_named_kind;
/* An H200 took this long to start its driver, make a context and release it. */
int es_gpu_start_ms = 450;
bool es_device_blas = true;
int64_t es_device_memory = INT64_MAX;
struct es_device_list es_device_list;

static const char *value_of(const char *name) {
  const char *setting = getenv(name);
  return setting && *setting ? setting : NULL;
}

/* The length of the whole number that `text` starts with, or 0 if there is none or it is longer. */
static size_t digits_in(const char *text, size_t most) {
  size_t digits = strspn(text, "0123456789");
  return digits <= most ? digits : 0;
}

static void read_opening_time(const char *setting) {
  if (setting[digits_in(setting, 9)])
    es_refuse_setting("ESHARP_GPU_START_MS must be a whole number of milliseconds, not '%s'", setting);
  else es_gpu_start_ms = atoi(setting);
}

static void read_memory(const char *setting) {
  static const char units[] = "KMGT";
  const char *after = setting + digits_in(setting, 18);
  const char *unit = *after ? strchr(units, toupper((unsigned char)*after)) : NULL;
  const int shift = unit ? 10 * (unit - units + 1) : 0;
  const int64_t number = atoll(setting);
  if (after[unit != NULL] || number <= 0 || number > INT64_MAX >> shift)
    es_refuse_setting("ESHARP_DEVICE_MEMORY must be a size such as 500000, 64M or 2G, not '%s'", setting);
  else es_device_memory = number << shift;
}

static void read_blas(const char *setting) {
  if (strcmp(setting, "off") == 0) es_device_blas = false;
  else if (strcmp(setting, "auto") != 0)
    es_refuse_setting("ESHARP_DEVICE_BLAS must be auto or off, not '%s'", setting);
}

static void read_list(const char *setting) {
  struct es_device_list list = {.is_all = strcmp(setting, "all") == 0};
  for (const char *next = setting; !list.is_all && (next == setting || next[-1]); next++) {
    const size_t digits = digits_in(next, 9);
    if (!digits || (next[digits] && next[digits] != ',') || list.count == ES_MOST_PLACES) {
      es_refuse_setting("ESHARP_DEVICES must be all, or at most %d numbers of devices such as 0,2, "
                        "not '%s'", ES_MOST_PLACES, setting);
      return;
    }
    list.numbers[list.count++] = atoi(next);
    next += digits;
  }
  es_device_list = list;
}

static void read_kind(const char *setting) {
  char choices[100] = "auto, cpu";
  for (int kind = 0; kind < ES_KINDS; kind++) {
    if (strcmp(setting, es_kind_names[kind]) == 0) es_named_kind = es_kind_names[kind];
    strcat(strcat(choices, kind < ES_KINDS - 1 ? ", " : " or "), es_kind_names[kind]);
  }
  if (es_named_kind) es_device_setting = ES_NAMED_DEVICE;
  else if (strcmp(setting, "cpu") == 0) es_device_setting = ES_CPU_DEVICE;
  else if (strcmp(setting, "auto") != 0)
    es_refuse_setting("ESHARP_DEVICE must be %s, not '%s'", choices, setting);
}

void es_read_device_setting(void) {
  const char *setting;
  if ((setting = value_of("ESHARP_GPU_START_MS"))) read_opening_time(setting);
  if ((setting = value_of("ESHARP_DEVICE_MEMORY"))) read_memory(setting);
  if ((setting = value_of("ESHARP_DEVICE_BLAS"))) read_blas(setting);
  if ((setting = value_of("ESHARP_DEVICES"))) read_list(setting);
  if ((setting = value_of("ESHARP_DEVICE"))) read_kind(setting);
}
