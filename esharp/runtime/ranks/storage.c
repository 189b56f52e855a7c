/* What rank 0 can find out about the storage at an address.

   A subscript may go past a false bound, but not out of the variable or the block of the heap that it started
   in. So that is all that another rank can need. And pages that were never touched need not be sent. */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "ranks.h"

enum { LONG_BLANK_BYTES = 64 << 10, PAGES_AT_ONCE = 4096 };
/* A dummy comes back to rank 0 as its procedure returns, unless the caller was already keeping track. So that
   starts as soon as there is an array that might be worth spreading. */
enum { LARGE_BYTES = 1 << 20 };
enum { LEAST_KNOWN_BLOCK = 16 << 10 }; /* as in pages.c */

/* ---- Blocks of the heap. The tags keep neighbours apart ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the sets below: any thread may allocate */
static es_ranges blocks, reserved;
enum { HASH_BITS = 10 };
static int starts[1 << HASH_BITS]; /* how many blocks have each hash, so that most frees need only one look */
static es_range image; /* the executable's own addresses */
static uintptr_t load_address;
static _Thread_local bool has_lock; /* the sets themselves grow through realloc */

static void lock_blocks(void) { pthread_mutex_lock(&lock), has_lock = true; }
static void unlock_blocks(void) { has_lock = false, pthread_mutex_unlock(&lock); }

static es_range range_around(const es_ranges *set, uintptr_t address, bool or_gap) {
  const int64_t low = es_position_in(set, address);
  if (low < set->count && set->items[low].first <= address) return set->items[low];
  if (!or_gap) return (es_range){0};
  return (es_range){low ? set->items[low - 1].end : 1, low < set->count ? set->items[low].first : UINTPTR_MAX};
}

/* The system refuses a block that one machine could not hold, unless it is asked to reserve nothing. */
static void *reserve(size_t bytes) {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0 || bytes / es_rank_count > (double)machine.totalram * machine.mem_unit) return NULL;
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

static void count_start(es_range block, int more) {
  __atomic_fetch_add(&starts[es_hash_of(block.first, HASH_BITS)], more, __ATOMIC_RELAXED);
}

static bool may_be_known(void *memory) {
  return __atomic_load_n(&starts[es_hash_of((uintptr_t)memory, HASH_BITS)], __ATOMIC_RELAXED);
}

static void drop_block(uintptr_t address) {
  const es_range block = range_around(&blocks, address, false);
  if (es_is_empty(block)) return;
  count_start(block, -1);
  es_ranges_clear(&blocks, block);
  es_ranges_clear(&reserved, block);
}

static void *note_block(void *memory, size_t bytes) {
  static int number;
  void *const given = memory ? memory : reserve(bytes);
  if (!given) return NULL;
  lock_blocks();
  const es_range block = {(uintptr_t)given, (uintptr_t)given + bytes, number = number % INT32_MAX + 1};
  /* A shared library frees without telling us. */
  ES_EACH_RUN(old, es_first_in, &blocks, block) drop_block(old.first);
  es_ranges_set(&blocks, block);
  count_start(block, 1);
  if (!memory) es_ranges_set(&reserved, block);
  unlock_blocks();
  if (bytes >= LARGE_BYTES) es_start_tracking();
  return given;
}

int64_t es_bytes_of_storage(void) {
  lock_blocks();
  const int64_t bytes = es_bytes_in(&blocks, ES_EVERYTHING);
  unlock_blocks();
  return bytes;
}

int64_t es_reserved_bytes(void *memory) {
  if (!__atomic_load_n(&reserved.count, __ATOMIC_RELAXED)) return 0;
  lock_blocks();
  const es_range block = range_around(&reserved, (uintptr_t)memory, false);
  unlock_blocks();
  return es_size_of(block);
}

/* Gives its size if it is one that we reserved. */
static int64_t before_freeing(void *memory) {
  if (!may_be_known(memory) || !memory || has_lock) return 0;
  const int64_t bytes = es_reserved_bytes(memory);
  if (bytes || malloc_usable_size(memory) >= LEAST_KNOWN_BLOCK) lock_blocks(), drop_block((uintptr_t)memory), unlock_blocks();
  return bytes;
}

static __attribute__((noinline)) void free_known(void *memory) {
  const int64_t bytes = before_freeing(memory);
  if (bytes) munmap(memory, bytes);
  else __real_free(memory);
}

/* All code whose malloc we hear of frees through these: see toolchain/parts.py. */
void esharp_free(void *memory) { may_be_known(memory) ? free_known(memory) : __real_free(memory); }

void *esharp_realloc(void *memory, size_t wanted) {
  const int64_t bytes = before_freeing(memory);
  void *other = bytes ? malloc(wanted) : __real_realloc(memory, wanted);
  if (!other) return NULL;
  if (bytes) memcpy(other, memory, es_least(wanted, bytes)), munmap(memory, bytes);
  else if (es_ranks && wanted >= LEAST_KNOWN_BLOCK && !has_lock && !es_inside_site) note_block(other, wanted);
  return other;
}

static int note_image(struct dl_phdr_info *file, size_t size, void *unused) {
  image = (es_range){UINTPTR_MAX, 0, -1}, load_address = file->dlpi_addr;
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
    if (part->p_type != PT_LOAD) continue;
    if (image.first == UINTPTR_MAX) image.first = load_address + part->p_vaddr;
    image.end = load_address + part->p_vaddr + part->p_memsz;
  }
  return 1; /* the executable comes first */
}

void es_watch_allocations(void) {
  dl_iterate_phdr(note_image, NULL);
  es_ranges_set(&blocks, image);
  pthread_atfork(lock_blocks, unlock_blocks, unlock_blocks);
  es_after_allocating = note_block;
  if (es_size_of(image) >= 4 * LARGE_BYTES || es_always_parallel) es_start_tracking();
}

/* ---- Static variables and COMMON blocks ---- */

static void add_symbols(es_ranges *symbols, const char *file) {
  const Elf64_Ehdr *head = (const void *)file;
  const Elf64_Shdr *sections = (const void *)(file + head->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + head->e_shnum; table++) {
    const Elf64_Sym *first = (const void *)(file + table->sh_offset);
    for (size_t n = 0; table->sh_type == SHT_SYMTAB && n < table->sh_size / sizeof *first; n++) {
      const uintptr_t address = load_address + first[n].st_value;
      if (ELF64_ST_TYPE(first[n].st_info) == STT_OBJECT)
        es_ranges_set(symbols, (es_range){address, address + first[n].st_size, n});
    }
  }
}

/* A stripped executable has one gap, which is all of it. */
static es_range symbol_around(uintptr_t address) {
  static es_ranges symbols;
  static bool has_looked;
  struct stat status;
  const int file = has_looked ? -1 : open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  has_looked = true;
  if (file >= 0) {
    void *bytes = fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes != MAP_FAILED) add_symbols(&symbols, bytes), munmap(bytes, status.st_size);
    close(file);
  }
  return range_around(&symbols, address, true);
}

/* ---- Mappings ---- */

enum { OTHER_MEMORY = 1, PLAIN_MEMORY };

static es_ranges mappings;
static bool knows_mappings;

void es_forget_mappings(void) { knows_mappings = false; }

static es_range mapping_around(uintptr_t address) {
  FILE *maps = knows_mappings ? NULL : fopen("/proc/self/maps", "re");
  if (!knows_mappings) mappings.count = 0;
  knows_mappings = true;
  unsigned long first, end, inode;
  char modes[5], *line = NULL;
  size_t room = 0;
  while (maps && getline(&line, &room, maps) > 0) {
    if (sscanf(line, "%lx-%lx %4s %*x %*s %lu", &first, &end, modes, &inode) != 4 || *modes != 'r') continue;
    const bool is_plain = !inode && modes[1] == 'w' && modes[3] == 'p';
    /* The kernel's own pages, such as [vvar], may fault when they are read. */
    if (is_plain || inode) es_ranges_set(&mappings, (es_range){first, end, is_plain ? PLAIN_MEMORY : OTHER_MEMORY});
  }
  if (maps) fclose(maps);
  free(line);
  return range_around(&mappings, address, false);
}

es_range es_storage_around(uintptr_t address) {
  lock_blocks();
  es_range found = range_around(&blocks, address, true);
  unlock_blocks();
  const bool is_static = found.tag == image.tag;
  if (is_static) found = es_overlap_of(symbol_around(address), found);
  found.tag = found.tag <= 0 ? ES_DOUBTFUL : is_static ? 0 : ES_ON_THE_HEAP;
  return found;
}

/* A variable may lie across two mappings, as one does where the executable's file ends. */
es_range es_readable_around(uintptr_t address) {
  const es_range found = es_storage_around(address);
  if (found.tag != ES_DOUBTFUL) return found;
  const bool is_static = es_meet(found, image);
  es_range readable = mapping_around(address);
  for (es_range next; is_static && readable.end && (next = mapping_around(readable.end)).end;) readable.end = next.end;
  for (es_range last; is_static && readable.end && (last = mapping_around(readable.first - 1)).end;) readable.first = last.first;
  return es_overlap_of(found, readable);
}

/* ---- Untouched pages ---- */

/* A word of the page map has these bits if the page is in memory, or in swap. */
static bool is_touched(uint64_t entry) { return entry >> 62; }

static void add_blank(es_ranges *blank, es_range run) {
  if (es_size_of(run) < LONG_BLANK_BYTES) return;
  ES_EACH_RUN(plain, es_first_in, (mapping_around(run.first), &mappings), run)
    if (plain.tag == PLAIN_MEMORY) es_ranges_set(blank, es_untagged(plain));
}

void es_find_blank(es_ranges *blank, es_range range) {
  static uint64_t entries[PAGES_AT_ONCE];
  const uintptr_t page = getpagesize(), end = range.end / page;
  uintptr_t at = es_divide_up(range.first, page), start = at;
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  for (ssize_t got; file >= 0 && at < end;) {
    got = pread(file, entries, es_least(end - at, PAGES_AT_ONCE) * sizeof *entries, at * sizeof *entries);
    if (got < (ssize_t)sizeof *entries) break;
    for (const uint64_t *entry = entries; entry < entries + got / sizeof *entries; entry++, at++)
      if (is_touched(*entry)) add_blank(blank, (es_range){start * page, at * page}), start = at + 1;
  }
  add_blank(blank, (es_range){start * page, at * page});
  if (file >= 0) close(file);
}
