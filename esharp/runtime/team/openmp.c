/* Watches the user's OpenMP, if there is any, so that sites keep out of its way.

   Nothing here makes a link need libgomp. The one that was linked is reached through weak
   references, and others, which a program may open at any time, through the loader's list. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

typedef int number(void), number_of(int);
typedef void list_of(int, int *);

__attribute__((weak)) number omp_get_level, omp_get_num_places;
__attribute__((weak)) number_of omp_get_place_num_procs;
__attribute__((weak)) list_of omp_get_place_proc_ids;
#pragma weak dlsym

/* Python's packages each bring a copy, under a name of their own. */
enum { MOST_COPIES = 8, NAME_BYTES = 1024 };
static struct {
  void *_Atomic handle;
  number *_Atomic level; /* set last */
  number *_Atomic places;
  number_of *_Atomic place_size;
  list_of *_Atomic place_members;
} opened[MOST_COPIES];

bool es_has_openmp(void) { return omp_get_level || opened[0].handle; }

bool es_in_parallel_region(void) {
  if (es_inside_site || es_is_on_team() || (omp_get_level && omp_get_level() > 0)) return true;
  for (int n = 0; n < MOST_COPIES && opened[n].level; n++)
    if (opened[n].level() > 0) return true;
  return false;
}

/* ---- Copies that were opened ---- */

static _Atomic unsigned long long loads_seen;

typedef struct {
  unsigned long long loads;
  int count;
  char (*names)[NAME_BYTES];
} search;

static int note_library(struct dl_phdr_info *library, size_t size, void *untyped) {
  (void)size;
  search *search = untyped;
  search->loads = library->dlpi_adds;
  if (!search->names || search->count == MOST_COPIES) return 1;
  const char *slash = strrchr(library->dlpi_name, '/');
  if (slash && strncmp(slash, "/libgomp", 8) == 0)
    snprintf(search->names[search->count++], NAME_BYTES, "%s", library->dlpi_name);
  return 0;
}

/* A fork in the middle of a walk would leave the child's loader locked for ever. */
static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;
static void start_walk(void) { pthread_mutex_lock(&walking); }
static void end_walk(void) { pthread_mutex_unlock(&walking); }

static search walk(char (*names)[NAME_BYTES]) {
  search search = {.names = names};
  start_walk();
  dl_iterate_phdr(note_library, &search);
  end_walk();
  return search;
}

static void remember(const char *name) {
  /* A static link warns of any mention of dlopen. */
  void *(*open)(const char *, int) = dlsym ? dlsym(RTLD_DEFAULT, "dlopen") : NULL;
  void *handle = open ? open(name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  number *level = handle ? dlsym(handle, "omp_get_level") : NULL;
  for (int n = 0; level && level != omp_get_level && n < MOST_COPIES; n++) {
    void *found = NULL;
    if (atomic_compare_exchange_strong(&opened[n].handle, &found, handle) || found == handle) {
      opened[n].places = dlsym(handle, "omp_get_num_places");
      opened[n].place_size = dlsym(handle, "omp_get_place_num_procs");
      opened[n].place_members = dlsym(handle, "omp_get_place_proc_ids");
      opened[n].level = level;
      return;
    }
  }
}

static __attribute__((noinline)) void look_again(void) {
  char names[MOST_COPIES][NAME_BYTES];
  search search = walk(names);
  for (int n = 0; n < search.count; n++) remember(names[n]);
  loads_seen = search.loads;
}

bool es_finds_new_openmp(void) {
  if (walk(NULL).loads != loads_seen) look_again();
  return opened[0].level;
}

void es_start_openmp(void) {
  pthread_atfork(start_walk, end_walk, end_walk);
  look_again();
}

/* ---- Binding ---- */

bool es_openmp_binds_threads(void) {
  bool is_asked = getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY");
  return is_asked && es_has_openmp();
}

static void add_places(es_cpus *cpus, number *places, number_of *size_of, list_of *list) {
  for (int place = 0; places && size_of && list && place < places(); place++) {
    int size = size_of(place), members[size + 1];
    list(place, members);
    for (int n = 0; n < size; n++) CPU_SET_S(members[n], sizeof *cpus, cpus->sets);
  }
}

void es_add_openmp_places(es_cpus *cpus) {
  add_places(cpus, omp_get_num_places, omp_get_place_num_procs, omp_get_place_proc_ids);
  for (int n = 0; n < MOST_COPIES && opened[n].level; n++)
    add_places(cpus, opened[n].places, opened[n].place_size, opened[n].place_members);
}
