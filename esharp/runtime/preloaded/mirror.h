/* The private view of the file system that `esharp verify` and `tune` give to each run. */
#pragma once

#include <limits.h>

/* What a call is about to do with a file. */
enum {
  ES_READS = 0,
  ES_WRITES = 1,     /* if the user may */
  ES_CHANGES = 2,    /* even if it is read-only, as chmod does */
  ES_EMPTIES = 4,    /* so its content need not be copied */
  ES_REMOVES = 8,    /* its name */
  ES_ON_A_LINK = 16, /* and not on what a symbolic link points to */
};

/* The path to use in place of `path`, which is relative to the descriptor `folder`. */
__attribute__((visibility("hidden"))) const char *es_mirrored(int folder, const char *path, int use,
                                                              char space[PATH_MAX]);
