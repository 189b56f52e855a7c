/* Starts the profile, follows it through forks and unloadings, and writes it as the last copy of
   the runtime ends. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile.h"

enum { FIRST_INLINE_COUNTS = 100000 };

es_profile *es_the_profile;
static es_copy this_copy = {es_take_sample, &esharp_counting, NULL};

/* Not from malloc, or the program's arrays would move, and its loops run at another speed. */
void *es_profile_memory(size_t bytes) {
  enum { BLOCK_BYTES = 256 << 10, ALIGNMENT = 16 };
  es_profile *profile = es_the_profile;
  bytes = es_divide_up(bytes, ALIGNMENT) * ALIGNMENT;
  if (bytes > profile->spare_bytes) {
    size_t room = es_most(bytes, BLOCK_BYTES);
    void *block = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return es_zeroed(bytes, 1);
    profile->spare = block, profile->spare_bytes = room;
  }
  return profile->spare + (profile->spare_bytes -= bytes);
}

const char *es_text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t bytes = es_most(vsnprintf(NULL, 0, format, arguments), 0) + 1;
  va_end(arguments);
  char *text = es_profile_memory(bytes);
  va_start(arguments, format);
  vsnprintf(text, bytes, format, arguments);
  va_end(arguments);
  return text;
}

/* The program must see no trap, exception flag or errno from our work. */
static void unseen(void (*work)(void)) {
  const uint64_t float_state = es_float_state();
  const int programs_errno = errno;
  es_write_float_state(ES_USUAL_MODES);
  work();
  es_write_float_state(float_state);
  errno = programs_errno;
}

/* ---- Writing ---- */

/* Among all the ranks of an MPI job; -1 outside one. */
static int rank_in_job(void) {
  static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                      "SLURM_PROCID"};
  for (size_t n = 0; n < sizeof names / sizeof *names; n++)
    if (getenv(names[n])) return atoi(getenv(names[n]));
  return -1;
}

static const char *own_path(const char *pattern, int rank) {
  const char *path = "";
  for (const char *mark; (mark = strchr(pattern, '%')); pattern = mark + 1) {
    path = es_text("%s%.*s", path, (int)(mark - pattern), pattern);
    if (mark[1] != 'r' && mark[1] != 'p') path = es_text("%s%%", path);
    else path = es_text("%s%d", path, *++mark == 'p' ? getpid() : (int)es_most(rank, 0));
  }
  return es_text("%s%s", path, pattern);
}

/* Processes that were given one name take turns, so the file is always one of them whole. */
static void write_file(const char *path, const char *text, size_t length) {
  FILE *file = fopen(path, "ae");
  if (file) {
    flock(fileno(file), LOCK_EX);
    bool is_empty = ftruncate(fileno(file), 0) == 0 || errno == EINVAL; /* as a pipe gives */
    bool is_written = is_empty && fwrite(text, 1, length, file) == length;
    if (fclose(file) == 0 && is_written) return;
  }
  fprintf(stderr, "esharp: ESHARP_PROFILE: cannot write %s: %s\n", path, strerror(errno));
}

/* In one piece, so that the tables of several ranks do not mix. */
static void write_profile(es_profile *profile) {
  char *text;
  size_t length;
  FILE *file = open_memstream(&text, &length);
  if (!file) return;
  const int rank = rank_in_job();
  const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), programs = uselocale(plain);
  es_finish_rows();
  (profile->json_path ? es_print_json : es_print_table)(file, rank);
  uselocale(programs);
  if (fclose(file) != 0) return;
  if (!profile->json_path) fwrite(text, 1, length, stderr);
  else write_file(es_text("%s%s", profile->folder, own_path(profile->json_path, rank)), text, length);
  free(text);
}

static void leave(void) {
  es_profile *profile = es_the_profile;
  es_pause_sampling();
  es_charge_samples();
  es_copy **link = &profile->copies;
  while (*link != &this_copy) link = &(*link)->next;
  *link = this_copy.next;
  esharp_counting = false;
  if (!profile->copies) write_profile(profile);
  es_resume_sampling();
}

static void leave_profile(void) { unseen(leave); }

es_rank_figures *es_add_ranks_to_profile(int count) {
  es_the_profile->rank_count = count;
  return es_the_profile->ranks = es_profile_memory(count * sizeof(es_rank_figures));
}

/* It mostly sleeps, in code that has no line of the user's, so samples would tell nothing. */
void es_start_or_end_mpi(void (*work)(void)) {
  if (!esharp_profiling) return work();
  unseen(es_pause_sampling);
  const double since = es_seconds();
  work();
  const double seconds = es_seconds() - since;
  es_the_profile->seconds_in_mpi += seconds, es_the_profile->total.wall += seconds;
  unseen(es_resume_sampling);
}

void es_stop_sampling(void) { unseen(es_pause_sampling); }

/* ---- Forks: the child's profile goes on from the parent's ---- */

static bool is_first_copy(void) { return es_the_profile->copies == &this_copy; }

static void before_fork(void) {
  if (is_first_copy()) unseen(es_pause_sampling);
}

static void in_parent(void) {
  if (is_first_copy()) unseen(es_resume_sampling);
}

static void in_child(void) {
  if (is_first_copy()) unseen(es_sample_this_thread);
  in_parent();
}

/* ---- Starting ---- */

static void start(void) {
  _Static_assert(sizeof(es_profile) <= ES_PART_BYTES, "the profile must fit its part");
  const char *setting = getenv("ESHARP_PROFILE");
  if (es_the_profile || !setting || !*setting || strcmp(setting, "0") == 0) return;
  es_profile *profile = es_the_profile = es_process_wide(ES_PROFILE_PART);
  if (!profile->json_path && strcmp(setting, "1") != 0) {
    char folder[PATH_MAX]; /* the program may change it */
    bool is_relative = setting[0] != '/' && getcwd(folder, sizeof folder);
    profile->folder = is_relative ? es_text("%s/", folder) : es_text("%s", ""); /* we may be unloaded */
    profile->json_path = es_text("%s", setting);
  }
  if (profile->copies) es_pause_sampling();
  else es_sample_this_thread();
  this_copy.next = profile->copies;
  profile->copies = &this_copy;
  esharp_profiling = true;
  es_allow_inline_counts(FIRST_INLINE_COUNTS);
  es_resume_sampling();
  pthread_atfork(before_fork, in_parent, in_child);
  atexit(leave_profile); /* in a library, the C library calls it when that is unloaded */
}

void es_start_profile(void) { unseen(start); }
