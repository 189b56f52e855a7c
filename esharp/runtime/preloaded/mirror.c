/* Leads each path into a mirror of the file system, which grows as the program looks around.
 *
 * ESHARP_MIRROR names a folder that cli/trials/mirror.py has begun. Under its root/, each entry is a
 * private copy, or a stand-in: a symbolic link to the user's file, marked by how its target starts.
 * A stand-in becomes a copy before it is written. removed/ holds the names that must not come back.
 *
 * libc's functions for files lead back here, so this file makes system calls itself. */
#define _GNU_SOURCE
#include "mirror.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAND_IN "/././."
#define AT(call, ...) syscall(SYS_##call, AT_FDCWD, __VA_ARGS__)
#define FORMAT(buffer, ...) (snprintf(buffer, PATH_MAX, __VA_ARGS__) < PATH_MAX)

enum { MOST_LINKS = 40, MOST_LISTED = 10000 };

static char home[PATH_MAX], root[PATH_MAX];

__attribute__((constructor)) static void find_mirror(void) {
  const char *named = getenv("ESHARP_MIRROR");
  if (!named || !FORMAT(root, "%s/root", named) || !FORMAT(home, "%s", named)) home[0] = 0;
}

/* Going on could change the user's file. */
_Noreturn static void give_up(const char *path) {
  dprintf(STDERR_FILENO, "esharp: cannot make a private copy of %s: %m\n", path);
  _exit(EXIT_FAILURE);
}

/* The rest of `path`, if it is `folder` or lies in it. */
static const char *within(const char *path, const char *folder) {
  size_t length = strlen(folder);
  bool is_inside = !strncmp(path, folder, length) && (path[length] == '/' || !path[length]);
  return is_inside ? path + length : NULL;
}

static bool is_shared(const char *path) {
  bool is_device = !strncmp(path, "/dev/", 5) && !within(path, "/dev/shm");
  return is_device || within(path, "/proc") || within(path, "/sys") || within(path, home);
}

static bool read_link(const char *path, char target[PATH_MAX]) {
  long length = AT(readlinkat, path, target, PATH_MAX - 1);
  target[length < 0 ? 0 : length] = 0;
  return length > 0;
}

static bool exists(const char *path) {
  struct stat found;
  return !AT(newfstatat, path, &found, AT_SYMLINK_NOFOLLOW);
}

static void name_removal(const char *real, char record[PATH_MAX]) {
  uint64_t hash = 14695981039346656037u; /* FNV-1a */
  for (; *real; real++) hash = (hash ^ (unsigned char)*real) * 1099511628211u;
  if (!FORMAT(record, "%s/removed/%llx", home, (unsigned long long)hash)) record[0] = 0;
}

static void add_entry(const char *real, const char *own) {
  char target[PATH_MAX], link[PATH_MAX];
  bool fits = read_link(real, target) ? FORMAT(link, "%s%s", target[0] == '/' ? root : "", target)
                                      : FORMAT(link, STAND_IN "%s", real);
  if (fits) syscall(SYS_symlinkat, link, AT_FDCWD, own);
}

static void copy_folder(const char *real, const char *own) {
  if (AT(unlinkat, own, 0) || AT(mkdirat, own, 0700)) give_up(real);
  DIR *listing = fdopendir(AT(openat, real, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!listing) return;
  struct dirent *entry;
  for (int count = 0; count < MOST_LISTED && (entry = readdir(listing)); count++) {
    char from[PATH_MAX], to[PATH_MAX];
    if (FORMAT(from, "%s/%s", real, entry->d_name) && FORMAT(to, "%s/%s", own, entry->d_name))
      add_entry(from, to);
  }
  closedir(listing);
}

static void copy_file(const char *real, const char *own, const struct stat *found, int use) {
  if (AT(unlinkat, own, 0)) give_up(real);
  int to = AT(openat, own, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (to < 0) give_up(real);
  if (!(use & ES_EMPTIES)) {
    int from = AT(openat, real, O_RDONLY | O_CLOEXEC);
    for (long moved; (moved = sendfile(to, from, NULL, 1 << 30));)
      if (moved < 0 && errno != EINTR) give_up(real);
    close(from);
    futimens(to, (struct timespec[]){found->st_atim, found->st_mtim}); /* it is not written yet */
  }
  fchmod(to, found->st_mode & 0777);
  close(to);
}

/* Makes the stand-in at `own` fit for `use`. Tells whether the user's own file will do. */
static bool prepare(const char *real, const char *own, int use) {
  struct stat found;
  if (AT(newfstatat, real, &found, 0)) return false;
  bool writes = use & ES_CHANGES || (use & ES_WRITES && !AT(faccessat, real, W_OK));
  if (S_ISDIR(found.st_mode))
    copy_folder(real, own);
  else if (S_ISREG(found.st_mode) && writes)
    copy_file(real, own, &found, use);
  else
    return !(use & ES_REMOVES);
  return false;
}

/* Follows the absolute path in `pending` through the mirror, a name at a time, as the kernel would. */
static bool walk(char pending[PATH_MAX], int use, char own[PATH_MAX]) {
  char target[PATH_MAX], record[PATH_MAX];
  char *real = stpcpy(own, root), *end = real;
  const char *rest = within(pending, root) ?: pending;
  bool is_replaced = false; /* the program has removed the user's folder of this name */
  for (int links = 0; *(rest += strspn(rest, "/"));) {
    size_t length = strcspn(rest, "/");
    const char *name = rest;
    rest += length;
    bool is_last = !rest[strspn(rest, "/")];
    if (length <= 2 && !strncmp(name, "..", length)) {
      if (length == 2 && end > real) *(end = strrchr(real, '/')) = 0;
      continue;
    }
    if (end - own + strlen(name) + 2 > PATH_MAX) return false;
    char *parent = end;
    *end++ = '/';
    *(end = mempcpy(end, name, length)) = 0;
    if (is_shared(real)) {
      strcpy(end, rest);
      memmove(own, real, strlen(real) + 1);
      return true;
    }
    name_removal(real, record);
    is_replaced |= exists(record);
    if (!exists(own) && !is_replaced && exists(real)) add_entry(real, own);
    if (is_last && use & ES_REMOVES) syscall(SYS_symlinkat, real, AT_FDCWD, record);
    if (!read_link(own, target)) {
      if (!exists(own)) break;
    } else if (within(target, STAND_IN)) {
      if (prepare(within(target, STAND_IN), own, is_last ? use : ES_READS) && is_last)
        return FORMAT(own, "%s%s", target, rest);
    } else if (!is_last || !(use & ES_ON_A_LINK)) {
      if (++links > MOST_LINKS || !FORMAT(record, "%s%s", target, rest)) return false;
      rest = within(strcpy(pending, record), root) ?: pending;
      *(end = target[0] == '/' ? real : parent) = 0;
    }
  }
  strcpy(end, rest);
  return true;
}

static bool make_absolute(int folder, const char *path, char absolute[PATH_MAX]) {
  char start[PATH_MAX] = "", descriptor[32];
  if (path[0] != '/' && folder == AT_FDCWD && !getcwd(start, PATH_MAX)) return false;
  if (path[0] != '/' && folder != AT_FDCWD) {
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", folder);
    if (!read_link(descriptor, start)) return false;
  }
  return FORMAT(absolute, "%s%s%s", start, path[0] == '/' ? "" : "/", path);
}

const char *es_mirrored(int folder, const char *path, int use, char space[PATH_MAX]) {
  if (!home[0] || !path || !path[0]) return path;
  char pending[PATH_MAX];
  int error = errno, lock = AT(openat, home, O_RDONLY | O_CLOEXEC);
  flock(lock, LOCK_EX); /* against the program's other threads and processes */
  bool is_found = make_absolute(folder, path, pending) && walk(pending, use, space);
  close(lock);
  errno = error;
  return is_found ? space : "";
}
