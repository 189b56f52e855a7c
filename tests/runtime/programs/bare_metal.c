/* Hides a virtual machine's balloon device, beside which the runtime asks for no huge pages. */
#include <glob.h>

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
  return GLOB_NOMATCH;
}
