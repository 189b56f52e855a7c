/* What the generated launches.c and the device runtime know of each other. */
#ifndef ESHARP_LAUNCH_H
#define ESHARP_LAUNCH_H

#include "esharp_scalars.h"

#include "esharp_context.h"

/* ---- Defined by generated code ---- */

/* Kernels, in a form that only their kind of place understands. */
typedef struct {
  int capability;   /* of the device that they are for */
  bool is_portable; /* so the driver can compile them for a later one */
  const char *bytes;
} es_image;

/* The bytes of a file, and then a zero, which ends a text. */
#define ES_EMBED(name, file)                                                                    \
  __asm__(".pushsection .rodata\n.balign 16\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
  extern const char name[] __attribute__((visibility("hidden")))

typedef struct es_images {
  const struct es_kind *kind;
  const es_image *items;
  int count, version;
  bool is_strict;
  void **modules; /* one for each place. The runtime sets this and the rest */
  bool is_unusable;
  struct es_images *next, *next_of_unit;
} es_images;

ES_HIDDEN void es_join_device(es_unit *unit, es_images *images);

/* In a main program that is built with --distribute. Only esharp's link adds the runtime of the ranks. */
void es_expect_ranks(void);
#define ES_EXPECTS_RANKS __attribute__((constructor)) static void es_check_link(void) { es_expect_ranks(); }

/* ---- Files that are compiled apart; see residency/boundary.py ---- */

extern bool es_has_other_files;
void es_distrust(int64_t key);

#define ES_HAS_OTHER_FILES \
  __attribute__((constructor)) static void es_note_other_files(void) { es_has_other_files = true; }

/* A marker leads to its runtime, since a library may have been linked so as to keep its own. */
#define ES_KEEPS_TRACK(key) \
  __attribute__((visibility("default"))) bool *const esharp_tracks_##key = &es_has_other_files;

#define ES_CALLS(key)                                                                       \
  extern bool *const esharp_tracks_##key __attribute__((weak));                             \
  __attribute__((constructor)) static void es_check_##key(void) {                           \
    if (!&esharp_tracks_##key || esharp_tracks_##key != &es_has_other_files) es_distrust(key); \
  }

/* ---- Unseen code that reaches no array; see residency/sealed_calls.py ---- */

extern _Atomic bool es_has_traded_addresses;
void es_note_seal(int64_t key);

#define ES_TRADES_IN_ADDRESSES \
  __attribute__((constructor)) static void es_note_addresses(void) { es_has_traded_addresses = true; }

/* Only the link of this very file can seal its callee. */
#define ES_CALLS_IF_SEALED(symbol, key)                                \
  ES_HIDDEN __attribute__((weak)) void esharp_sealed_##symbol(void);   \
  __attribute__((constructor)) static void es_check_seal_##key(void) { \
    if (esharp_sealed_##symbol) es_note_seal(key);                     \
  }

/* ---- What a kernel touches ---- */

enum {
  ES_READS = 1,
  ES_WRITES = 2,
  ES_FILLS = 4,      /* it stores to all of each element, in every trip */
  ES_FLEETING = 8,   /* the host uses this storage unannounced, so it does not stay on the device */
  ES_SHARED = 16,    /* code that we cannot see may reach it */
  ES_DOUBTFUL = 32,  /* the address may be that of an undefined pointer, which no trip follows */
  ES_POINTERS = 64,  /* descriptors may lie among the elements, and gfortran reads those at will */
  ES_CERTAIN = 128,  /* it touches each of these positions, whatever the declared bounds are */
  ES_UNFENCED = 256, /* more of the same storage may follow the array, as in COMMON */
  ES_LEAVES_GAPS = 512, /* the runtime's own: it fills long runs, and is read only for what lies between */
  ES_IN_TURN = 1024,    /* the touch is a trail's, which ranks run one after another */
  ES_DUMMY = 2048,      /* so it may be declared larger than its argument */
};

/* Where a subscript lies in each trip: at base + step * x, once an x between two lines is wrapped or
   clamped. A line is its value in the first trip, and then its slope along each of the loop's indices. */
typedef struct {
  const int64_t *least, *most;
  int64_t base, step;
  int64_t low, high; /* x is clamped to these. One that wraps may lie anywhere, if it is not within them */
  bool wraps;
  int64_t period;
  int64_t divisor; /* of x, unless it is 0 */
} es_course;

/* The positions first, first + step, ..., counted from 0. Unless the touch is certain, those past
   `extent` are taken to be masked out. */
typedef struct {
  int64_t first, count, step, extent, stride;
  bool is_checked; /* a device's kernel gives up if one of those is not */
  bool is_unknown; /* the subscript may have any value, unless a course tells more */
  int index;       /* unless it is 0, each trip of the loop's index of this number takes one, in order */
  const es_course *course;
} es_axis;
enum { ES_UNBOUNDED = -1 };

typedef struct {
  int operand, how, rank;
  const es_axis *axes;
} es_touch;

/* A component on the way to what a pointer or allocatable component refers to. */
typedef struct es_component {
  int64_t offset, element_size, alignment;
  int64_t count; /* of the elements that lie within the structure itself; else 0 */
  int rank;
  bool is_pointer;
  int how;
  int link_count;
  const struct es_component *links;
} es_component;

typedef struct {
  const void *host;
  int64_t element_size, alignment;
  int how;
  int link_count;
  const es_component *links;
  int64_t *strides; /* if the kernel's arguments for them point here, so that the runtime may change them */
  int argument; /* its number among those of the CPU's kernel, from 1 */
} es_operand;

/* ---- Launches ---- */

/* What a loop has passed up by staying where its data is: see choice.c. */
typedef struct {
  double credit, patience;
  bool has_just_paid;
} es_account;

/* One for each loop, static. The runtime keeps its notes there. */
typedef struct {
  int site;
  const char *name; /* null if it has no kernel for a device */
  es_walk walk;
  const char *wide_name; /* of the form that gives an element a whole block, if there is one */
  bool prefers_wide;     /* that form reads memory in a better order */
  void **functions;      /* of both forms, for each place */
  es_account account;
  bool is_missing, has_run, has_strayed;
  struct {
    bool has_run;
    int offers_to_skip, pause, costly_even_cuts;
    double refused_work;
    struct es_links *links;
  } on_ranks;
} es_kernel;

extern bool es_ranks_have_data;
extern int es_place_count;
extern double es_least_to_spread;

/* A loop that the ranks have refused is weighed again only after a pause, or when it has grown. Work is in cycles. */
static inline bool es_is_due(es_kernel *kernel, double work) {
  if (kernel->on_ranks.offers_to_skip > 0) kernel->on_ranks.offers_to_skip--;
  return !kernel->on_ranks.offers_to_skip || work > 2 * kernel->on_ranks.refused_work;
}

/* A quick test, ahead of an offer that only ranks can take. */
static inline bool es_is_worth_offering(es_kernel *kernel, double work) {
  return es_ranks_have_data || (work >= es_least_to_spread && es_is_due(kernel, work)) || es_place_count;
}

/* A value, or else an operand's address on the device. */
typedef struct {
  const void *value;
  int size, operand;
} es_argument;

#define ES_VALUE(type, value) {&(type){value}, sizeof(type)}
#define ES_OPERAND(number) {.operand = number}

typedef struct {
  unsigned x, y;
} es_extents;

typedef struct {
  es_kernel *kernel;
  int64_t row, rows; /* the first extent, and the product of the others */
  int rank;          /* 0 if the kernel cannot run a part of its loop */
  const int64_t *extents;
  double cycles;     /* of one element, in scalar code on a CPU */
  int64_t width;     /* the trips of an element's loop that the wide form shares out */
  int64_t scratch_bytes;
  int operand_count, touch_count;
  es_operand *operands;
  const es_touch *touches;
  const es_argument *arguments;
  int argument_count;
  bool checks_bounds;
  es_combine *combine;
  void *total;
  size_t total_size;
  bool is_demanded;                 /* the user wants it on a device, whatever that costs */
  const struct es_own_way *own_way; /* for work that is not one kernel, as a matrix product */
} es_launch;

/* Runs the kernel on the GPU, or else makes the host's copy of its data current and says false. In a job
   of several ranks it may leave both to es_spread, which the CPU's kernel calls next. */
bool es_offload(const es_launch *launch);
/* The same for c = matmul(a, b), given in that order. */
bool es_offload_product(es_kernel *kernel, const CFI_cdesc_t *const arrays[3], const int how[3]);

/* ---- A kernel of the user's, which stands for a procedure ---- */

typedef struct {
  const CFI_cdesc_t *descriptor;
  enum { ES_BY_VALUE, ES_BY_ADDRESS, ES_WITH_EXTENTS } passing;
  int how;
} es_dummy;

/* The threads that it wants on one kind of place. */
typedef struct {
  const char *kind;
  int64_t threads[2];
  es_extents block;
} es_wish;

int64_t es_extent_of(const CFI_cdesc_t *array, int axis);
int64_t es_elements_of(const CFI_cdesc_t *array);
/* After false, the procedure's own statements run. */
bool es_offload_procedure(es_kernel *kernel, int count, const es_dummy *dummies, int wish_count,
                          const es_wish *wishes);

#endif
