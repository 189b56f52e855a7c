/* The table of functions behind which a kind of place stands. A place has memory of its own, and can
   run a chunk of a loop. A kind is one C file that fills in an `es_kind`, and a name in kinds.h.

   The runtime makes all these calls under one lock, with floating-point exceptions held. Only
   `load_driver` may come before the main program, and none comes after it or in a forked child. */
#ifndef ESHARP_PLACE_H
#define ESHARP_PLACE_H

#include "esharp_launch.h"
#include "runtime.h"

/* Each queue does its work in order. Nothing but `wait` orders the work of two queues. */
enum { ES_MAIN_QUEUE, ES_QUEUES = 4 };

typedef struct {
  const struct es_kind *kind;
  int number; /* among the devices of its kind. Two places may have the same one */
  /* `open` sets these. */
  void *state; /* on the heap, since another copy of the runtime may come to close it */
  int64_t capacity, largest_buffer;
} es_device;

/* The offset is in bytes. An operand's may lie outside the buffer, on either side, for it is that
   of the array's first element, which a chunk need not touch. If it touches none, the buffer is 0. */
typedef struct {
  uint64_t buffer;
  int64_t offset;
} es_memory;

/* Host memory that a device can copy while the host and the kernels go on. */
typedef struct {
  char *bytes;
  uint64_t buffer; /* for the kind's own use */
} es_staging;

typedef enum { ES_DONE, ES_NO_ROOM, ES_NO_KERNEL } es_outcome;

/* One run of a kernel. */
typedef struct {
  int site;
  void *function;
  es_extents grid, block; /* in blocks, and in threads */
  es_walk walk;
  bool is_wide;
  es_side along, across;  /* its chunk: the positions in a row, and the rows */
  es_memory partials;     /* a total for each block of this grid, if the kernel reduces */
  es_memory scratch;
  int64_t scratch_bytes; /* for each element that is being worked on */
  es_memory mappings;    /* these three are only for a kind that has addresses */
  int64_t mapping_count;
  uint64_t first_shift;
  const es_argument *arguments;
  int argument_count;
  const es_memory *operands; /* which the arguments name by number */
  bool checks_bounds;        /* so it takes a last argument, an int that it sets if it strays */
} es_call;

/* c = matmul(a, b), in that order. No size is 0, and a step may be anything. */
typedef struct {
  int site;
  CFI_type_t type;
  int64_t element_size;
  es_memory memories[3];
  es_matrix matrices[3];
} es_product;

/* A function that is marked optional may be NULL. One that says "or why not" calls es_give_up when it
   fails. Any other that fails calls es_device_failed. */
typedef struct es_kind {
  const char *name;
  bool has_addresses; /* a buffer plus an offset is an address that a kernel can follow */

  bool (*load_driver)(void); /* or why not. It must not start the driver */
  /* Starts it. Gives 0 or why not, and then says whether the machine may yet have a device. */
  int (*count)(bool *may_have_one);
  bool (*is_cpu)(int number); /* optional; `auto` passes such a device over */
  /* Or why not, leaving nothing behind. The kernels that are to be loaded are listed by `next`. */
  bool (*open)(es_device *device, const es_images *kernels);
  void (*close)(es_device *device);
  void (*leave)(void); /* optional; the thread goes back to the user's code */

  void *(*load_kernels)(es_device *device, const es_images *kernels); /* or why not */
  void (*unload_kernels)(es_device *device, void *module);
  /* Comes before any data moves. With ES_NO_KERNEL the loop runs on the CPU, and there is one warning
     if the kind has said why not. */
  es_outcome (*find_kernel)(es_device *device, void *module, const char *name, void **function);

  uint64_t (*allocate)(es_device *device, int64_t bytes); /* 0 if there is no room */
  void (*free)(es_device *device, uint64_t buffer);       /* which queued work may still use */
  es_staging (*allocate_staging)(es_device *device, int64_t bytes); /* NULL if there is no room */
  void (*free_staging)(es_device *device, es_staging staging);

  /* On the main queue, these are done with the host's bytes when they return. On any other, those
     bytes are staging memory, and they return at once. */
  void (*send)(es_device *device, int queue, es_memory to, const void *from, int64_t bytes);
  void (*fetch)(es_device *device, int queue, void *to, es_memory from, int64_t bytes);
  /* On the main queue. Rows lie `pitch` bytes apart on both sides. */
  void (*copy_rows)(es_device *device, bool is_sending, void *host, es_memory memory, int64_t width,
                    int64_t pitch, int64_t rows);
  /* Takes its turn in the main queues of both devices, which may be one. The bytes do not overlap. */
  void (*copy)(es_device *device, es_memory to, es_device *source, es_memory from, int64_t bytes);

  /* Does not wait. Unless it gives ES_DONE, nothing has run. */
  es_outcome (*launch)(es_device *device, int queue, const es_call *call);
  /* Optional: a library's product. Does not wait. After false, our own kernel runs. */
  bool (*multiply)(es_device *device, int queue, const es_product *product);
  void (*wait)(es_device *device, int queue);
  bool (*has_strayed)(es_device *device); /* since it was last asked, which is after a wait */
} es_kind;

/* ---- What a kind may call ---- */

/* Notes why there is no usable device, as a clause such as "the driver finds no GPU". Gives false. */
__attribute__((format(printf, 1, 2))) bool es_give_up(const char *format, ...);
/* Stops the program, and names the site unless that is -1. If the program is already stopping, it
   returns. */
__attribute__((format(printf, 2, 3))) void es_device_failed(int site, const char *format, ...);

/* The link puts ours in the place of free and realloc. The runtime's own memory goes past them. */
void __real_free(void *memory);
void *__real_realloc(void *memory, size_t bytes);

#endif
