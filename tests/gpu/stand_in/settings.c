/* The STAND_IN_* variables, and CUDA_VISIBLE_DEVICES. They are read at the first call. */
#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "api.h"

typedef struct {
  Text name;
  Result error;
  long calls_left; /* before the first that fails */
} Injection;

struct Settings settings;
static LIST(Injection) injections;

static _Noreturn void refuse(const char *name, const char *expected) {
  fprintf(stderr, "stand-in: %s=%s: expected %s\n", name, getenv(name), expected);
  _exit(2);
}

static const char *value_of(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static int whole_number(const char *name, int usual, int most) {
  const char *value = value_of(name);
  if (!value) return usual;
  char *end, expected[40];
  long number = strtol(value, &end, 10);
  snprintf(expected, sizeof expected, "a number from 0 to %d", most);
  if (*end || number < 0 || number > most) refuse(name, expected);
  return number;
}

static u64 memory_size(const char *name, const char *usual) {
  static const char suffixes[] = "KMG";
  const char *value = value_of(name) ?: usual;
  char *end;
  u64 size = strtoull(value, &end, 10);
  const char *suffix = *end ? strchr(suffixes, toupper(*end)) : NULL;
  if (!isdigit(*value) || end[suffix != NULL])
    refuse(name, "a number of bytes, with K, M or G if you like");
  return suffix ? size << 10 * (suffix - suffixes + 1) : size;
}

/* The list ends at its first entry that is not a device. */
static void choose_devices(int installed) {
  const char *list = getenv("CUDA_VISIBLE_DEVICES");
  for (; !list && settings.devices < installed; settings.devices++)
    settings.installed[settings.devices] = settings.devices;
  while (list) {
    char *end;
    long number = strtol(list, &end, 10);
    if (end == list || number < 0 || number >= installed) return;
    for (int at = 0; at < settings.devices; at++)
      settings.devices_repeat |= settings.installed[at] == number;
    if (settings.devices_repeat) return;
    settings.installed[settings.devices++] = number;
    list = *end == ',' ? end + 1 : NULL;
  }
}

static void read_injections(void) {
  const char *list = value_of("STAND_IN_FAIL");
  for (char *at = list ? strdup(list) : NULL; at; at = *at ? at + 1 : NULL) {
    Injection added = {{at, strcspn(at, "_:,")}}; /* less any _v2 */
    at += strcspn(at, ":,");
    if (*at == ':') added.error = strtol(at + 1, &at, 10);
    if (*at == ':') added.calls_left = strtol(at + 1, &at, 10) - 1;
    if (strncmp(added.name.start, "cu", 2) || !added.error || added.calls_left < 0 ||
        (*at && *at != ','))
      refuse("STAND_IN_FAIL", "cuFunction:CODE[:NTH][,...]");
    APPEND(injections, added);
  }
}

void read_settings(void) {
  settings.memory = memory_size("STAND_IN_MEMORY", "4G");
  settings.launch_memory = memory_size("STAND_IN_LAUNCH_MEMORY", "0");
  settings.driver_version = whole_number("STAND_IN_DRIVER_VERSION", 12090, 99999);
  settings.capability = whole_number("STAND_IN_CAPABILITY", 90, 999);
  choose_devices(whole_number("STAND_IN_DEVICES", 1, MAX_DEVICES));
  read_injections();
  const char *log = value_of("STAND_IN_LOG");
  settings.log = log ? open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
  if (log && settings.log < 0) refuse("STAND_IN_LOG", "a file that can be written");
}

Result injected_error(const char *name) {
  Result error = SUCCESS;
  EACH(injection, injections)
    if (is(injection->name, name) && injection->calls_left-- <= 0) error = injection->error;
  return error;
}
