/* Takes the place of libc's functions for files, by LD_PRELOAD, to lead them into the mirror. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mirror.h"

/* Under a name of its own in C, since the headers declare libc's with other types. */
#define REPLACE(name, result, ...) \
  __typeof__(result) own_##name(__VA_ARGS__) __asm__(#name); \
  __typeof__(result) own_##name(__VA_ARGS__)
#define ALSO(other, name) \
  __typeof__(own_##name) own_##other __asm__(#other) __attribute__((alias(#name)))
#define MIRRORED(folder, path, use) es_mirrored(folder, path, use, (char[PATH_MAX]){0})
#define CALL(call, folder, path, use, ...) \
  syscall(SYS_##call, folder, MIRRORED(folder, path, use), __VA_ARGS__)

typedef const char *name;

static int following(int flags) { return flags & AT_SYMLINK_NOFOLLOW ? ES_ON_A_LINK : 0; }

REPLACE(openat, int, int folder, name path, int flags, unsigned mode) {
  int use = flags & O_TRUNC ? ES_WRITES | ES_EMPTIES : flags & O_ACCMODE ? ES_WRITES : ES_READS;
  if (flags & O_EXCL) use = ES_ON_A_LINK;
  return CALL(openat, folder, path, use | (flags & O_NOFOLLOW ? ES_ON_A_LINK : 0), flags, mode);
}
REPLACE(open, int, name path, int flags, unsigned mode) {
  return own_openat(AT_FDCWD, path, flags, mode);
}
REPLACE(creat, int, name path, unsigned mode) {
  return own_open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}
ALSO(openat64, openat);
ALSO(__openat_2, openat);
ALSO(__openat64_2, openat);
ALSO(open64, open);
ALSO(__open_2, open);
ALSO(__open64_2, open);
ALSO(creat64, creat);

static int use_of(name mode) { return strpbrk(mode, "wa+") ? ES_WRITES : ES_READS; }

REPLACE(fopen, FILE *, name path, name mode) {
  FILE *(*libcs)(name, name) = dlsym(RTLD_NEXT, "fopen");
  return libcs(MIRRORED(AT_FDCWD, path, use_of(mode)), mode);
}
REPLACE(freopen, FILE *, name path, name mode, FILE *stream) {
  FILE *(*libcs)(name, name, FILE *) = dlsym(RTLD_NEXT, "freopen");
  return libcs(MIRRORED(AT_FDCWD, path, use_of(mode)), mode, stream);
}
REPLACE(opendir, DIR *, name path) {
  int folder = own_open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
  return folder < 0 ? NULL : fdopendir(folder);
}
/* A stand-in is a link. With no type, the caller asks `lstat`, which sees through it. */
REPLACE(readdir, struct dirent *, DIR *listing) {
  struct dirent *(*libcs)(DIR *) = dlsym(RTLD_NEXT, "readdir");
  struct dirent *entry = libcs(listing);
  if (entry && entry->d_type == DT_LNK) entry->d_type = DT_UNKNOWN;
  return entry;
}
ALSO(readdir64, readdir);
ALSO(fopen64, fopen);
ALSO(freopen64, freopen);

REPLACE(fstatat, int, int folder, name path, void *found, int flags) {
  return CALL(newfstatat, folder, path, following(flags), found, flags);
}
REPLACE(stat, int, name path, void *found) { return own_fstatat(AT_FDCWD, path, found, 0); }
REPLACE(lstat, int, name path, void *found) {
  return own_fstatat(AT_FDCWD, path, found, AT_SYMLINK_NOFOLLOW);
}
/* What was built for glibc before 2.33 calls these. */
REPLACE(__xstat, int, int version, name path, void *found) { return own_stat(path, found); }
REPLACE(__lxstat, int, int version, name path, void *found) { return own_lstat(path, found); }
REPLACE(__fxstatat, int, int version, int folder, name path, void *found, int flags) {
  return own_fstatat(folder, path, found, flags);
}
ALSO(fstatat64, fstatat);
ALSO(stat64, stat);
ALSO(lstat64, lstat);
ALSO(__xstat64, __xstat);
ALSO(__lxstat64, __lxstat);
ALSO(__fxstatat64, __fxstatat);
#ifdef SYS_statx
REPLACE(statx, int, int folder, name path, int flags, unsigned mask, void *found) {
  return CALL(statx, folder, path, following(flags), flags, mask, found);
}
#endif

REPLACE(faccessat, int, int folder, name path, int mode, int flags) {
  return CALL(faccessat, folder, path, ES_READS, mode);
}
REPLACE(access, int, name path, int mode) { return own_faccessat(AT_FDCWD, path, mode, 0); }
REPLACE(chdir, int, name path) { return syscall(SYS_chdir, MIRRORED(AT_FDCWD, path, ES_READS)); }

REPLACE(mkdirat, int, int folder, name path, unsigned mode) {
  return CALL(mkdirat, folder, path, ES_ON_A_LINK, mode);
}
REPLACE(mkdir, int, name path, unsigned mode) { return own_mkdirat(AT_FDCWD, path, mode); }
REPLACE(symlinkat, int, name target, int folder, name path) {
  return syscall(SYS_symlinkat, target, folder, MIRRORED(folder, path, ES_ON_A_LINK));
}
REPLACE(symlink, int, name target, name path) { return own_symlinkat(target, AT_FDCWD, path); }
REPLACE(linkat, int, int from, name old, int to, name new, int flags) {
  return CALL(linkat, from, old, ES_CHANGES, to, MIRRORED(to, new, ES_ON_A_LINK), flags);
}
REPLACE(link, int, name old, name new) { return own_linkat(AT_FDCWD, old, AT_FDCWD, new, 0); }

REPLACE(unlinkat, int, int folder, name path, int flags) {
  return CALL(unlinkat, folder, path, ES_REMOVES | ES_ON_A_LINK, flags);
}
REPLACE(unlink, int, name path) { return own_unlinkat(AT_FDCWD, path, 0); }
REPLACE(rmdir, int, name path) { return own_unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
REPLACE(remove, int, name path) {
  int result = own_unlink(path);
  return result && errno == EISDIR ? own_rmdir(path) : result;
}
REPLACE(renameat2, int, int from, name old, int to, name new, unsigned flags) {
  int use = ES_REMOVES | ES_ON_A_LINK;
  return CALL(renameat2, from, old, use | ES_CHANGES, to, MIRRORED(to, new, use), flags);
}
REPLACE(renameat, int, int from, name old, int to, name new) {
  return own_renameat2(from, old, to, new, 0);
}
REPLACE(rename, int, name old, name new) { return own_renameat(AT_FDCWD, old, AT_FDCWD, new); }

REPLACE(truncate, int, name path, long length) {
  return syscall(SYS_truncate, MIRRORED(AT_FDCWD, path, ES_WRITES), length);
}
ALSO(truncate64, truncate);
REPLACE(fchmodat, int, int folder, name path, unsigned mode, int flags) {
  return CALL(fchmodat, folder, path, ES_CHANGES, mode);
}
REPLACE(chmod, int, name path, unsigned mode) { return own_fchmodat(AT_FDCWD, path, mode, 0); }
REPLACE(utimensat, int, int folder, name path, const void *times, int flags) {
  return CALL(utimensat, folder, path, ES_CHANGES | following(flags), times, flags);
}
