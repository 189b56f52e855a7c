/* What the program and its libraries call, as far as their dynamic symbols tell.

   This finds a call under any Fortran name, and in code that esharp never saw. */
#define _GNU_SOURCE
#include <link.h>
#include <regex.h>
#include <string.h>

#include "device.h"

/* The procedures of MPI that go on using a buffer after they return, in C and in Fortran. */
static const char LASTING[] =
    "^p?mpix?_(i([brs]?send|m?recv|bcast|reduce|(ex)?scan|all|gather|scatter|neighbor_)|file_i(read|write)"
    "|[a-z_]+_(init|begin)(_|$)|win_(create|attach|allocate|shared)|r?(put|get|accumulate)(_c|_f08.*|_*)$)";

/* A static library leaves no names to read. But if these are there, so may be their neighbours. */
__attribute__((weak)) void PMPI_Initialized(void), __ieee_exceptions_MOD_ieee_set_flag(void);

bool es_mpi_is_ours;

typedef struct {
  es_imports found;
  bool has_mpi_library, has_fortran_library;
} survey;

static bool starts_with(const char *text, const char *start) {
  return strncasecmp(text, start, strlen(start)) == 0;
}

static bool is_lasting(const char *name) {
  static regex_t pattern;
  if (!starts_with(name, "mpi") && !starts_with(name, "pmpi")) return false;
  if (!pattern.re_nsub && regcomp(&pattern, LASTING, REG_EXTENDED | REG_ICASE)) return true;
  return regexec(&pattern, name, 0, NULL, 0) == 0;
}

static void read_names(const char *names, size_t bytes, es_imports *found) {
  for (const char *name = names; name < names + bytes; name += strlen(name) + 1) {
    const char *procedure = starts_with(name, "__ieee_") ? strstr(name, "_MOD_") : NULL;
    if (!procedure) {
      found->leaves_messages |= is_lasting(name);
      continue;
    }
    found->reads_flags |= starts_with(procedure, "_MOD_ieee_get_flag") ||
                          starts_with(procedure, "_MOD_ieee_get_status");
    found->sets_underflow |= starts_with(procedure, "_MOD_ieee_set_underflow_mode");
  }
}

static int read_file(struct dl_phdr_info *file, size_t size, void *argument) {
  (void)size;
  survey *all = argument;
  /* These define the names. */
  const char *slash = strrchr(file->dlpi_name, '/'), *name = slash ? slash + 1 : file->dlpi_name;
  bool is_mpi = starts_with(name, "libmpi") || starts_with(name, "mca_");
  bool is_fortran = starts_with(name, "libgfortran");
  all->has_mpi_library |= is_mpi;
  all->has_fortran_library |= is_fortran;
  if (is_mpi || is_fortran) return 0;
  uintptr_t names = 0, bytes = 0;
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
    if (part->p_type != PT_DYNAMIC) continue;
    for (const ElfW(Dyn) *entry = (void *)(file->dlpi_addr + part->p_vaddr); entry->d_tag; entry++) {
      if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
    }
  }
  /* The loader has relocated this address, unless the section is read-only. */
  read_names((char *)(names < file->dlpi_addr ? names + file->dlpi_addr : names), bytes, &all->found);
  return 0;
}

static int count_loads(struct dl_phdr_info *file, size_t size, void *loads) {
  (void)size;
  *(uint64_t *)loads = file->dlpi_adds;
  return 1;
}

es_imports es_imports_now(void) {
  static survey all;
  static uint64_t loads_then;
  uint64_t loads = 0;
  dl_iterate_phdr(count_loads, &loads);
  if (loads != loads_then) dl_iterate_phdr(read_file, &all);
  loads_then = loads;
  all.found.reads_flags |= __ieee_exceptions_MOD_ieee_set_flag && !all.has_fortran_library;
  all.found.leaves_messages |= PMPI_Initialized && !all.has_mpi_library;
  all.found.leaves_messages &= !es_mpi_is_ours;
  return all.found;
}
