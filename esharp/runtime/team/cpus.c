/* Counts the CPUs that the cgroup quota allows. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "runtime.h"

/* Tests point these at files of their own. */
#ifndef ES_CGROUP_LIST
#define ES_CGROUP_LIST "/proc/self/cgroup"
#define ES_CGROUP_ROOT "/sys/fs/cgroup"
#endif

/* Reads up to two numbers, and leaves alone those that are not there. */
static void read_numbers(const char *folder, const char *name, long long *first, long long *second) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "r");
  if (!file) return;
  if (fscanf(file, "%lld", first) == 1 && second && fscanf(file, "%lld", second) != 1) *second = 0;
  fclose(file);
}

static int64_t quota_of(const char *folder, bool version_2) {
  long long quota = 0, period = 0;
  if (version_2) {
    read_numbers(folder, "cpu.max", &quota, &period);
  } else {
    read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
    read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
  }
  return quota > 0 && period > 0 ? es_divide_up(quota, period) : INT_MAX;
}

/* A group is bound by the quota of each group above it. The walk also ends at the right place in
   a container that has its own group mounted as the root. */
static int64_t tightest_quota(char *group, bool version_2) {
  int64_t cpus = INT_MAX;
  for (;;) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", ES_CGROUP_ROOT, version_2 ? "" : "/cpu", group);
    cpus = es_least(cpus, quota_of(folder, version_2));
    char *slash = strrchr(group, '/');
    if (!slash) return cpus;
    *slash = '\0';
  }
}

static bool lists_cpu(char *controllers) {
  for (char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0) return true;
  return false;
}

int es_cpu_quota(void) {
  int64_t cpus = INT_MAX;
  FILE *list = fopen(ES_CGROUP_LIST, "r");
  if (!list) return cpus;
  char line[PATH_MAX / 2];
  while (fgets(line, sizeof line, list)) { /* number:controllers:group */
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group) continue;
    bool version_2 = *controllers == '\0';
    if (version_2 || lists_cpu(controllers)) cpus = es_least(cpus, tightest_quota(group, version_2));
  }
  fclose(list);
  return cpus;
}
