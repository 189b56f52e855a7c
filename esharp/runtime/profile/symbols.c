/* Says what an address is: its function, the user's line, and the compiler's remarks on that line.

   libbacktrace reads the symbols and the line tables. esharp/toolchain/backtrace.py takes it from
   the compiler's own libraries, and sends its calls of the C library to the end of this file. */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "profile.h"

#define REMARKS ".line.esharp" /* as in esharp/toolchain/remarks.py */

/* As in backtrace.h, which few compilers install. Without the library, the profile has no lines. */
typedef void on_error(void *data, const char *message, int number);
typedef int on_line(void *data, uintptr_t address, const char *file, int line, const char *function);
typedef void on_symbol(void *data, uintptr_t address, const char *name, uintptr_t at, uintptr_t size);
__attribute__((weak)) void *backtrace_create_state(const char *, int threaded, on_error *, void *);
__attribute__((weak)) int backtrace_pcinfo(void *state, uintptr_t, on_line *, on_error *, void *);
__attribute__((weak)) int backtrace_syminfo(void *state, uintptr_t, on_symbol *, on_error *, void *);

typedef struct library {
  struct dl_phdr_info info;
  struct library *next;
} library;

static library *libraries; /* only those that a sample reaches */
static void *state, *known_frames;
static es_remark *remarks;
static int remark_count;

static const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

/* ---- Libraries, and their remarks ---- */

static char *read_part(FILE *file, uint64_t at, uint64_t bytes) {
  char *part = calloc(bytes + 1, 1);
  if (part && fseek(file, at, SEEK_SET) == 0 && fread(part, 1, bytes, file) == bytes) return part;
  free(part);
  return NULL;
}

/* Each is seven strings. */
static void add_remarks(const char *text, const char *end) {
  enum { FIELDS = 7, STEP = 1024 };
  while (text < end) {
    const char *field[FIELDS];
    for (int n = 0; n < FIELDS; n++) field[n] = text, text += text < end ? strlen(text) + 1 : 0;
    if (remark_count % STEP == 0) {
      es_remark *more = realloc(remarks, (remark_count + STEP) * sizeof *more);
      if (!more) return;
      remarks = more;
    }
    remarks[remark_count++] =
        (es_remark){field[0], field[3], field[4], field[5], field[6], atoi(field[1]), atoi(field[2])};
  }
}

static void read_remarks(FILE *file) {
  Elf64_Ehdr head;
  if (fread(&head, sizeof head, 1, file) != 1 || head.e_shstrndx >= head.e_shnum) return;
  Elf64_Shdr *sections = (void *)read_part(file, head.e_shoff, head.e_shnum * sizeof *sections);
  if (!sections) return;
  const Elf64_Shdr *table = &sections[head.e_shstrndx];
  char *names = read_part(file, table->sh_offset, table->sh_size);
  for (const Elf64_Shdr *each = sections; names && each < sections + head.e_shnum; each++) {
    if (each->sh_name >= table->sh_size || strcmp(names + each->sh_name, REMARKS) != 0) continue;
    const char *text = read_part(file, each->sh_offset, each->sh_size);
    if (text) add_remarks(text, text + each->sh_size);
  }
  free(names);
  free(sections);
}

static bool holds(const struct dl_phdr_info *library, uintptr_t address) {
  const ElfW(Phdr) *end = library->dlpi_phdr + library->dlpi_phnum;
  for (const ElfW(Phdr) *each = library->dlpi_phdr; each < end; each++)
    if (each->p_type == PT_LOAD && address - library->dlpi_addr - each->p_vaddr < each->p_memsz)
      return true;
  return false;
}

typedef struct {
  const es_sample *first, *end;
} sample_list;

static bool is_reached(const struct dl_phdr_info *library, const sample_list *samples) {
  for (const es_sample *each = samples->first; each < samples->end; each++)
    for (int n = 0; n < each->depth; n++)
      if (holds(library, each->frames[n])) return true;
  return false;
}

static int add_library(struct dl_phdr_info *info, size_t size, void *samples) {
  (void)size;
  if (*info->dlpi_name && !is_reached(info, samples)) return 0;
  library **last = &libraries;
  while (*last) last = &(*last)->next;
  *last = es_profile_memory(sizeof **last);
  (*last)->info = *info;
  FILE *file = fopen(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", "re");
  if (file) read_remarks(file), fclose(file);
  return 0;
}

static void ignore_error(void *data, const char *message, int number) {
  (void)data, (void)message, (void)number;
}

/* What an earlier call read is kept, since rows point into it. */
void es_read_symbols(const es_sample *samples, int count) {
  libraries = NULL, known_frames = NULL, remarks = NULL, remark_count = 0;
  dl_iterate_phdr(add_library, &(sample_list){samples, samples + count});
  state = backtrace_create_state ? backtrace_create_state(NULL, false, ignore_error, NULL) : NULL;
}

/* ---- Lines ---- */

/* A line table may name a file by a longer path than the compiler was given. */
static bool is_same_file(const char *path, const char *given) {
  while (es_starts_with(given, "./") || es_starts_with(given, "../")) given = strchr(given, '/') + 1;
  size_t whole = strlen(path), end = strlen(given);
  if (*given == '/' && *path != '/') return is_same_file(given, path);
  return whole >= end && strcmp(path + whole - end, given) == 0 &&
         (whole == end || path[whole - end - 1] == '/');
}

static const char *name_as_given(const char *path) {
  const char *longest = "", *tried = "";
  for (const es_remark *each = remarks; each < remarks + remark_count; each++) {
    if (strcmp(each->file, tried) == 0) continue;
    tried = each->file;
    if (strlen(tried) > strlen(longest) && is_same_file(path, tried)) longest = tried;
  }
  return *longest ? longest : path + (es_starts_with(path, "./") ? 2 : 0);
}

static bool is_fortran(const char *path) {
  const char *suffix = strrchr(base_name(path), '.');
  return suffix && (suffix[1] == 'f' || suffix[1] == 'F') && !strstr(path, "/libgfortran/");
}

/* Of those on one line, a loop comes before the statements in it, which are the better guess. */
static const es_remark *innermost_remark(const char *file, int line, bool is_io) {
  const es_remark *best = NULL;
  for (const es_remark *each = remarks; each < remarks + remark_count; each++) {
    if (line < each->line || line > each->last_line) continue;
    if ((strcmp(each->kind, "io") == 0) != is_io || strcmp(file, each->file) != 0) continue;
    if (!best || each->last_line - each->line <= best->last_line - best->line) best = each;
  }
  return best;
}

/* `__solver_MOD_step.constprop.0` and `step_` are both `step`. */
static const char *fortran_name(const char *symbol) {
  const char *in_module = strstr(symbol, "_MOD_"), *name = in_module ? in_module + 5 : symbol;
  int length = strcspn(name, ".");
  if (es_starts_with(name, "MAIN__") || strcmp(name, "main") == 0) return "the main program";
  return es_text("%.*s", length - (!in_module && length > 1 && name[length - 1] == '_'), name);
}

typedef struct {
  uintptr_t address;
  es_frame frame;
  bool is_users;
} known_frame;

/* It is called for the line itself, and then for each call that was inlined on the way there. */
static int add_line(void *untyped, uintptr_t address, const char *file, int line,
                    const char *function) {
  (void)address;
  known_frame *known = untyped;
  es_frame *frame = &known->frame;
  if (!file || !line) return 0;
  file = name_as_given(file);
  const es_remark *remark = innermost_remark(file, line, false);
  known->is_users |= remark || is_fortran(file);
  if (frame->file) {
    if (!frame->outer) frame->outer = remark;
    return 0;
  }
  frame->file = file, frame->line = line;
  frame->procedure = function ? fortran_name(function) : NULL;
  frame->remark = remark, frame->io = innermost_remark(file, line, true);
  return 0;
}

static void set_name(void *untyped, uintptr_t address, const char *name, uintptr_t at,
                     uintptr_t size) {
  (void)address, (void)at, (void)size;
  ((es_frame *)untyped)->name = name;
}

static bool begins_parallel_code(const char *name) {
  static const char *const starts[] = {"esharp_kernel_", "esharp_launch_", "esharp_matmul",
                                       "esharp_complex_matmul", "esharp_call",
                                       "__wrap_GOMP_teams_reg"};
  for (size_t n = 0; n < sizeof starts / sizeof *starts; n++)
    if (es_starts_with(name, starts[n])) return true;
  return false;
}

static const void *dynamic_entry(const struct dl_phdr_info *library, int tag) {
  for (int n = 0; n < library->dlpi_phnum; n++) {
    if (library->dlpi_phdr[n].p_type != PT_DYNAMIC) continue;
    const ElfW(Dyn) *each = (void *)(library->dlpi_addr + library->dlpi_phdr[n].p_vaddr);
    for (; each->d_tag != DT_NULL; each++)
      if (each->d_tag == tag) return (void *)each->d_un.d_ptr;
  }
  return NULL;
}

/* The versions of memcpy and exp for each CPU have no symbols, or odd ones. But whoever calls one has
   its address in a slot, which has the name. */
static const char *imported_name(uintptr_t address) {
  const void *function = _Unwind_FindEnclosingFunction((char *)address + 1);
  for (const library *each = libraries; function && each; each = each->next) {
    const struct dl_phdr_info *info = &each->info;
    const ElfW(Rela) *slot = dynamic_entry(info, DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_entry(info, DT_SYMTAB);
    const char *names = dynamic_entry(info, DT_STRTAB);
    if (!holds(info, (uintptr_t)slot)) continue; /* none, or the loader left it an offset */
    for (size_t n = (size_t)dynamic_entry(info, DT_PLTRELSZ) / sizeof *slot; n--; slot++) {
      const char *name = names + symbols[ELF64_R_SYM(slot->r_info)].st_name;
      if (*name && *(void **)(info->dlpi_addr + slot->r_offset) == function) return name;
    }
  }
  return NULL;
}

static const char *library_at(uintptr_t address) {
  for (const library *each = libraries; each; each = each->next)
    if (*each->info.dlpi_name && holds(&each->info, address)) return base_name(each->info.dlpi_name);
  return "code with no symbol";
}

static void describe(known_frame *known) {
  es_frame *frame = &known->frame;
  if (state) {
    backtrace_syminfo(state, known->address, set_name, ignore_error, frame);
    backtrace_pcinfo(state, known->address, add_line, ignore_error, known);
  }
  if (!known->is_users) *frame = (es_frame){.name = frame->name};
  const char *symbol = frame->name;
  if (!known->is_users && !(symbol && es_starts_with(symbol, "esharp_")))
    symbol = imported_name(known->address) ?: symbol;
  if (symbol && !known->is_users) {
    frame->has_team = es_starts_with(symbol, "es_share_out");
    frame->is_parallel = frame->has_team || begins_parallel_code(symbol);
  }
  if (symbol && es_starts_with(symbol, "__wrap_")) symbol += strlen("__wrap_");
  frame->name = symbol ? fortran_name(symbol) : library_at(known->address);
  if (!frame->procedure) frame->procedure = frame->name;
}

static int compare_addresses(const void *a, const void *b) {
  uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;
  return (first > second) - (first < second);
}

const es_frame *es_frame_at(uintptr_t address) {
  known_frame **found = tfind(&address, &known_frames, compare_addresses);
  if (found) return &(*found)->frame;
  known_frame *new = es_profile_memory(sizeof *new);
  new->address = address;
  describe(new);
  tsearch(new, &known_frames, compare_addresses);
  return &new->frame;
}

/* ---- In place of the C library, for libbacktrace ---- */

/* To read the tables of all libraries, and the system's own debug files, would take tenths of a
   second. */
int es_backtrace_dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
  int result = 0;
  for (library *each = libraries; each && !result; each = each->next)
    result = visit(&each->info, sizeof each->info, data);
  return result;
}

int es_backtrace_open(const char *path, int flags) {
  if (!es_starts_with(path, "/usr/lib/debug")) return syscall(SYS_openat, AT_FDCWD, path, flags);
  errno = ENOENT;
  return -1;
}

/* A library that was built for an old glibc has these, with which a new one does not link. */
int es_backtrace___fxstat(int version, int file, void *status) {
  (void)version;
  return syscall(SYS_fstat, file, status);
}

int es_backtrace___lxstat(int version, const char *path, void *status) {
  (void)version;
  return syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
