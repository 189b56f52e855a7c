/* Keeps built OpenCL programs on disk, in the folder `opencl` of esharp's cache.

   The driver runs what we find there. So a file counts only if nobody else could have written it, it
   holds the whole of its key, and its checksum is right. Any failure just means building again. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opencl.h"
#include "process.h"

enum { MOST_KEPT = 500 };

/* The key and then the binary follow this. */
typedef struct {
  uint64_t key_bytes, binary_bytes, checksum;
} heading;

/* FNV-1a. */
static uint64_t hash_of(const char *bytes, size_t count) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t at = 0; at < count; at++) hash = (hash ^ (uint8_t)bytes[at]) * 0x100000001b3;
  return hash;
}

static bool is_ours(const struct stat *file) {
  return file->st_uid == geteuid() && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

int es_cl_open_cache(void) {
  static const char *const homes[][2] = {
      {"ESHARP_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/esharp"}, {"HOME", "/.cache/esharp"}};
  char path[PATH_MAX] = "";
  for (size_t at = 0; at < sizeof homes / sizeof *homes && !*path; at++) {
    const char *home = secure_getenv(homes[at][0]);
    if (home && *home && snprintf(path, sizeof path, "%s%s/opencl/", home, homes[at][1]) >= PATH_MAX)
      return -1;
  }
  if (!*path) return -1;
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, 0700);
    *slash = '/';
  }
  struct stat found;
  const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0 || (fstat(folder, &found) == 0 && is_ours(&found))) return folder;
  close(folder);
  return -1;
}

static void name_for(const char *key, char name[static 17]) {
  snprintf(name, 17, "%016llx", (unsigned long long)hash_of(key, strlen(key)));
}

static char *binary_in(int file, const char *key, size_t *bytes) {
  const size_t key_bytes = strlen(key);
  struct stat found;
  heading head;
  if (fstat(file, &found) || !S_ISREG(found.st_mode) || !is_ours(&found)) return NULL;
  if (read(file, &head, sizeof head) != sizeof head || head.key_bytes != key_bytes) return NULL;
  const ssize_t rest = found.st_size - sizeof head;
  if (rest < (ssize_t)key_bytes || head.binary_bytes != rest - key_bytes) return NULL;
  char *content = __real_realloc(NULL, rest);
  *bytes = head.binary_bytes;
  if (content && read(file, content, rest) == rest && memcmp(content, key, key_bytes) == 0 &&
      hash_of(content + key_bytes, *bytes) == head.checksum)
    return memmove(content, content + key_bytes, *bytes);
  __real_free(content);
  return NULL;
}

char *es_cl_cached(int folder, const char *key, size_t *bytes) {
  char name[17];
  name_for(key, name);
  const int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return NULL;
  char *binary = binary_in(file, key, bytes);
  if (binary) futimens(file, NULL); /* so that it is not the next to go */
  close(file);
  return binary;
}

/* Each new file pushes out the one that was used least recently. */
static void prune(int folder) {
  DIR *listing = fdopendir(fcntl(folder, F_DUPFD_CLOEXEC, 0));
  if (!listing) return;
  char oldest[NAME_MAX + 1] = "";
  time_t earliest = 0;
  int count = 0;
  for (struct dirent *entry; (entry = readdir(listing));) {
    struct stat found;
    if (fstatat(folder, entry->d_name, &found, AT_SYMLINK_NOFOLLOW) || !S_ISREG(found.st_mode)) continue;
    if (count++ && found.st_mtime >= earliest) continue;
    earliest = found.st_mtime;
    strcpy(oldest, entry->d_name);
  }
  if (count > MOST_KEPT) unlinkat(folder, oldest, 0);
  closedir(listing);
}

static bool writes(int file, const void *bytes, size_t count) {
  return write(file, bytes, count) == (ssize_t)count;
}

/* The file appears whole or not at all, since many ranks may build one program at once. */
void es_cl_cache(int folder, const char *key, const char *binary, size_t bytes) {
  const heading head = {strlen(key), bytes, hash_of(binary, bytes)};
  struct rlimit limit; /* a write past it would raise a signal */
  if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof head + head.key_bytes + bytes) return;
  char name[17], draft[40];
  name_for(key, name);
  snprintf(draft, sizeof draft, "%s.%d", name, (int)getpid());
  const int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) {
    const bool is_whole = writes(file, &head, sizeof head) && writes(file, key, head.key_bytes) &&
                          writes(file, binary, bytes);
    if (close(file) || !is_whole || renameat(folder, draft, folder, name)) unlinkat(folder, draft, 0);
  }
  prune(folder);
}
