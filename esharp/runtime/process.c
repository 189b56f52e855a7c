/* Finds the memory that all copies of the runtime in a process share, or makes it.

   A shared symbol would tie the libraries together, so that none could be unloaded alone. So the
   memory is a mapping, and the page before it has a name that /proc/self/maps shows. Where that
   cannot be done, each copy keeps to itself, with its own team and profile. */
#define _GNU_SOURCE
#include "process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The build gives a digest of the runtime, since another version may lay the memory out otherwise. */
#ifndef ES_VERSION
#define ES_VERSION ""
#endif
#define LABEL "esharp-" ES_VERSION

enum { BYTES = ES_PARTS * ES_PART_BYTES, CLOSE_ON_EXEC = 1 };

static char *find_label(void) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps) return NULL;
  char *line = NULL;
  void *label = NULL;
  for (size_t room = 0; !label && getline(&line, &room, maps) > 0;)
    if (strstr(line, " /memfd:" LABEL " ")) sscanf(line, "%p", &label);
  free(line);
  fclose(maps);
  return label;
}

static char *make_label(void) {
  char *label = mmap(NULL, getpagesize() + BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (label == MAP_FAILED) return NULL;
  int file = syscall(SYS_memfd_create, LABEL, CLOSE_ON_EXEC); /* glibc has it only from 2.27 */
  if (file < 0) return label;
  mmap(label, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_FIXED, file, 0);
  close(file);
  return label;
}

void *es_process_wide(es_part part) {
  static char *memory;
  if (!memory) {
    int callers_errno = errno;
    char *label = find_label();
    if (!label) label = make_label();
    memory = label ? label + getpagesize() : es_zeroed(ES_PARTS, ES_PART_BYTES);
    errno = callers_errno;
  }
  return memory + part * ES_PART_BYTES;
}
