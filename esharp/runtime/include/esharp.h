/* What generated kernels and the runtime know of each other. */
#ifndef ESHARP_H
#define ESHARP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <ISO_Fortran_binding.h>

enum { ES_MAX_RANK = 15 };

/* ---- Units: each translation is one, and a process may hold many ---- */

typedef struct {
  const char *file;
  int line;
  bool is_fused; /* it runs as a part of the site before it, and shares that site's record */
  bool is_in_loop; /* it is an array statement in the DO loop whose number is `loop` */
  int loop;
} es_site;

typedef struct {
  const es_site *sites;
  int site_count;
  bool always_parallel;
  int64_t extra_stack; /* bytes that an element may need beyond what it needs in the serial build */
  int first_site;      /* a copy of the runtime numbers the sites of its units in one sequence */
  struct es_images *images; /* its kernels for devices: a list, by kind */
} es_unit;

/* Each executable and each shared library has its own. */
#define ES_HIDDEN __attribute__((visibility("hidden")))

void es_register(es_unit *unit);

/* A generated file defines ES_UNIT as the name of its unit. */
#define ES_SITE(number) (ES_UNIT.first_site + (number))
#define ES_DEFINE_UNIT(...)                  \
  ES_HIDDEN es_unit ES_UNIT = {__VA_ARGS__}; \
  __attribute__((constructor)) static void es_start_unit(void) { es_register(&ES_UNIT); }

/* A unit that has inlined a module's procedures looks for the symbol of that very source. */
#define ES_NEEDS_MODULE(marker, name)                            \
  extern const char marker[] __attribute__((weak));              \
  __attribute__((constructor)) static void es_check_##marker(void) { \
    if (!marker) es_note_stale_module(name);                     \
  }
void es_note_stale_module(const char *name);

extern bool es_always_parallel; /* if any unit asks for it */

/* ---- Running a loop on the team ---- */

/* An index space. Indices count from 1, and the first varies fastest. */
typedef struct {
  int rank;
  int64_t extent[ES_MAX_RANK];
  int lanes;   /* a row is cut only after a multiple of this many elements */
  double cost; /* about how many cycles one element takes */
  bool uneven; /* the cost varies with the data, so threads that finish early help the others */
  bool tiled;  /* the kernel works on many rows at once, so chunks should be tall */
  bool thin;   /* it takes a little of each column, so a reduction's blocks must be short to lie on one rank */
} es_space;

/* A chunk, walked one piece of a row at a time: the first index runs from `from` to `to`, and
   index[d] is the index of rank d + 1, for d >= 1. At rank 1 there is just one piece, and it is
   ready before the first call. */
typedef struct {
  int64_t from, to;
  int64_t index[ES_MAX_RANK];
  const es_space *space;
  int64_t elements_left;
  bool started;
  void *window; /* for es_roll, where the space's first element would be; for es_relay, a batch */
} es_rows;

static inline bool es_next_row(es_rows *rows) {
  if (rows->elements_left <= 0) return false;
  const int64_t *extent = rows->space->extent;
  if (rows->started) {
    rows->from = 1;
    for (int d = 1; ++rows->index[d] > extent[d]; d++) rows->index[d] = 1;
  }
  rows->started = true;
  int64_t count = extent[0] - rows->from + 1;
  if (count > rows->elements_left) count = rows->elements_left;
  rows->to = rows->from + count - 1;
  rows->elements_left -= count;
  return true;
}

/* A rectangle of the first two indices. */
typedef struct {
  int64_t from, to, first_row, last_row;
} es_tile;

/* As es_next_row, for a rank of two or more, but it takes as many whole rows as it can. */
bool es_next_rows(es_rows *rows, es_tile *tile);

/* Makes one row of the first index and that of rank `axis` + 1. */
void es_join_rows(es_space *space, int axis);

/* A kernel may take several vectors at once. Where that leaves too few groups to share out, and the
   work is large, rows may be cut after each vector. */
void es_ungroup_if_few(es_space *space, int groups, int lanes);

/* Whether a kernel that touches this many bytes for each element would only flush the cache. */
bool es_outgrows_cache(const es_space *space, int64_t bytes);

/* The kernel will store an element of this size for each index, one after another in memory. */
void es_will_fill(const es_space *space, const void *first, int64_t bytes);

typedef void es_map_body(const void *operands, es_rows *rows);
void es_map(int site, const es_space *space, es_map_body *body, const void *operands);

/* `compute` puts each element's value, of `size` bytes, in a window, and `store` takes it out, but
   only after all within `reach` elements of it are computed. The ends of the space count as near. */
void es_roll(int site, const es_space *space, es_map_body *compute, const void *operands,
             es_map_body *store, int64_t reach, size_t size);

/* `body` sets `partial` from one block. `combine` folds neighbours in a fixed tree, and the root into
   `result`, which holds the starting value. Blocks depend on the space alone, never on the threads. */
typedef void es_reduce_body(const void *operands, es_rows *rows, void *partial);
typedef void es_combine(void *result, const void *partial);
void es_reduce(int site, const es_space *space, es_reduce_body *body, const void *operands,
               es_combine *combine, void *result, size_t size);

/* Consecutive trips, numbered from 1 through the whole space, and the tables of their records. */
enum { ES_MOST_TABLES = 64 };
typedef struct {
  int64_t first, last;
  void *tables[ES_MOST_TABLES];
} es_batch;

/* A loop that keeps some of its work in order. Each batch runs `lead`, `middle` and `trail`. Middles
   run at once, but batches take turns in the other two. Either of those may be null. */
typedef struct {
  es_map_body *lead, *middle, *trail;
  int tables;
  const int64_t *bytes; /* that one trip takes in each table */
  /* In place of `middle`, if that has totals: as for es_reduce. */
  es_reduce_body *reducing;
  es_combine *combine;
  void *total;
  size_t size;
} es_parts;
void es_relay(int site, const es_space *space, const void *operands, const es_parts *parts);

/* Adds `count` terms to each of some sums, with the roundings of a plain loop. */
enum { ES_MANY_TERMS = 256 }; /* for fewer, that loop is as fast */
void es_add_in_order_f32(int sums, float *totals, const float *const *terms, int64_t count,
                         int vector_bytes);
void es_add_in_order_f64(int sums, double *totals, const double *const *terms, int64_t count,
                         int vector_bytes);

#include "esharp_chains.h"
#include "esharp_ranks.h"

/* ---- Data that gfortran lays out ---- */

/* A pointer or allocatable array component. Strides count in units of `span` for a pointer, and
   of the element's size for an allocatable. */
#define ES_DESCRIPTOR(rank)                   \
  struct {                                    \
    char *base;                               \
    int64_t offset, element_size, type, span; \
    struct {                                  \
      int64_t stride, lower, upper;           \
    } dim[rank];                              \
  }

/* A variable that a site cannot name, as its own module describes it. Strides are in bytes. */
typedef struct {
  char *base;
  int64_t lower[ES_MAX_RANK], extent[ES_MAX_RANK], stride[ES_MAX_RANK];
  int64_t rank, bytes; /* of one element */
} es_view;

/* ---- Services for kernels ---- */

/* Memory for an element's arrays of run-time size, aligned for any vector. */
void *es_allocate(int site, int64_t bytes);
void es_release(void *memory);

/* The same, for a work array that trip after trip uses. To borrow again keeps no contents. */
typedef struct {
  void *memory;
  int64_t bytes;
  bool is_borrowed;
} es_room;
void es_borrow(es_room *room, int site, int64_t bytes);
void es_give_back(es_room *room);

/* Stops the program with the site's file and line. */
_Noreturn void es_fail(int site, const char *message);

#endif
