/* What the files that launch a loop know of each other.

   A loop is a rectangle: the positions in a row, by the rows, which are its other indices flattened.
   A *chunk* is a smaller rectangle, and one run of the kernel. A *portion* is all the chunks that
   one place runs on data that stays there. */
#ifndef ESHARP_PLACES_LAUNCH_H
#define ESHARP_PLACES_LAUNCH_H

#include "device.h"

enum { ES_ALONG, ES_ACROSS };

typedef struct {
  int64_t first[2], end[2];
} es_chunk;

static inline es_chunk es_whole_loop(const es_launch *launch) {
  return (es_chunk){{0, 0}, {launch->row, launch->rows}};
}

static inline int64_t es_length_of(es_chunk chunk, int side) { return chunk.end[side] - chunk.first[side]; }

/* ---- touches.c ---- */

/* An axis that is no longer counts fields or time levels. A cut goes through each of its layers. */
enum { ES_MOST_LAYERS = 16 };

bool es_moves(const es_touch *touch); /* from trip to trip */
/* Visits what these chunks touch of one operand, or with none, what the whole loop does. */
typedef void es_visit(const es_operand *operand, const es_touch *touch);
void es_each_touch(const es_launch *launch, int operand, const es_chunk *chunks, int count, es_visit *visit);

/* ---- footprint.c: the bytes that chunks touch. A tag holds ES_READS and its kin ---- */

typedef struct {
  es_range *pieces, *hulls, *wholes; /* a hull holds all the pieces of the operand in its tag */
  int64_t count, room;
  int64_t first_linked; /* the pieces from here on are reached through components */
  bool is_out_of_reach; /* an operand is misaligned, or doubtful and not all in memory */
  es_ranges beyond[2];  /* what it might read, and write, if a subscript strays past its bounds */
} es_footprint;

/* The bytes of one touch, or an empty range. Sets `axes` to its positions. */
es_range es_piece_of(const es_operand *operand, const es_touch *touch, es_axis *axes);
es_range es_whole_of(const es_operand *operand, const es_touch *touch); /* as it is declared */
bool es_leaves_bounds(es_axis axis);
/* With no chunks, that of the whole loop. Unless it is NULL, `wanted` says which operands count. */
void es_find_footprint(es_footprint *found, const es_launch *launch, const es_chunk *chunks, int count,
                       const bool *wanted);
bool es_is_in_memory(es_range range);
/* The storage that it needs on a device: all its hulls. Gives their bytes. */
int64_t es_find_spans(es_ranges *spans, const es_footprint *footprint);
/* Adds what it stores to a set, unless some of that is there already. */
bool es_claim_stores(es_ranges *claimed, const es_footprint *footprint);
/* Takes all this from the devices, as the CPU's kernel needs. */
void es_hand_to_host(const es_footprint *footprint);

static inline bool es_may_stray(const es_footprint *footprint) {
  return footprint->beyond[0].count || footprint->beyond[1].count;
}

#define EACH_PIECE(piece, footprint)               \
  for (const es_range *piece = (footprint)->pieces; \
       piece < (footprint)->pieces + (footprint)->count; piece++)

/* ---- shape.c: blocks and threads, which depend on the loop's sizes alone ---- */

typedef struct {
  bool is_wide;
  es_extents block;
  int64_t elements_in_block; /* that are being worked on at once */
  int64_t span[2];           /* what one block takes, if the grid has enough */
  int64_t grain[2];          /* a chunk starts at a multiple of this */
  int64_t most_blocks;
} es_shape;

/* A launch that is under way. */
typedef struct {
  const es_launch *launch;
  int site;
  const es_footprint *whole;
  es_shape shape;
  char *partials; /* on the host, for all the loop's blocks */
} es_work;

es_shape es_shape_of(const es_launch *launch);
es_extents es_grid_of(const es_work *work, es_chunk chunk);
int64_t es_partial_bytes(const es_work *work, es_chunk chunk);
int64_t es_scratch_bytes(const es_work *work, es_chunk chunk);
void es_keep_partials(const es_work *work, es_chunk chunk, const char *partials);
void es_combine_partials(const es_work *work);

typedef struct es_own_way {
  int64_t grain[2];
  es_outcome (*start)(const es_work *work, es_place *place, es_chunk chunk, const es_memory *operands);
  bool (*stream)(const es_work *work);
} es_own_way;

/* ---- portions.c ---- */

typedef struct {
  es_place *place;
  es_chunk chunks[ES_MOST_LAYERS];
  int chunk_count;
  const es_footprint *footprint;
  /* All that follows is set as it is put on its place. */
  es_memory *operands;
  int64_t operand_room;
  es_block partials, scratch, mappings, spare;
  int64_t mapping_count;
  uint64_t first_shift;
  es_ranges borrowed; /* the tag says whether the kernel may store there */
  char *sent;         /* those bytes, as they were */
  es_ranges overwritten;
} es_portion;

/* These three come in this order, and the last even if the first says that there is no room. */
bool es_furnish(const es_work *work, es_portion *portions, int count);
void es_settle(const es_work *work, es_portion *portions, int count);
void es_dismiss(es_portion *portions, int count);

/* `given` has the memory that is the chunk's own: its operands, its partials and its scratch. */
es_outcome es_start_chunk(const es_work *work, const es_portion *portion, int queue, es_chunk chunk,
                          es_call given);
/* False if a place has no room or the kernel strays. Then nothing has changed. */
bool es_run_portions(const es_work *work, es_portion *portions, int count);
__attribute__((noreturn)) void es_fail_midway(int site);
void *es_host_buffer(int site, int64_t bytes);

/* ---- dummies.c ---- */

void es_weigh_dummies(const es_launch *launch, const es_chunk *chunks, int count); /* before its footprints */
bool es_is_doubted(const es_touch *touch);
void es_forget_doubts(void);

/* ---- borrowing.c ---- */

void es_send_borrowed(int site, es_portion *portion);
void es_take_back_borrowed(int site, const es_portion *portion);

/* ---- straying.c ---- */

/* Gives their bytes. */
int64_t es_find_overwritten(es_ranges *overwritten, const es_work *work, const es_footprint *footprint);
void es_copy_overwritten(const es_portion *portion, bool is_restoring);
/* Waits for the places. */
bool es_has_strayed(const es_work *work, const es_portion *portions, int count);

/* ---- cut.c ---- */

/* The axis whose homes the loop follows. If it has no index, the loop lies in one home. */
es_axis es_axis_to_cut(const es_launch *launch);
/* How many trips come before the axis has passed through some of its homes, in its own direction. */
int64_t es_trips_before(const es_axis *axis, int passed, int homes);
int es_first_home(const es_axis *axis, int homes);
/* Shares a loop out among the places, and gives the number of portions. */
int es_cut(const es_work *work, es_portion portions[ES_MOST_PLACES]);

/* ---- streaming.c: runs more chunks than there is room for ---- */

enum { ES_MOST_SLOTS = ES_QUEUES - 1 };

/* Room for one chunk on a place, with as much staging memory, and a queue. */
typedef struct {
  es_place *place;
  int queue;
  es_block block;
  char *staging;
} es_slot;

typedef struct {
  const es_work *work;
  int places, most_slots; /* it uses the first so many */
  int64_t other_bytes;    /* that each needs beside its slots */
  int64_t least_bytes, ample_bytes; /* of a slot */
  /* Cuts the work into chunks of at most that many bytes. Gives their number, or 0 if it cannot. */
  int64_t (*plan)(const es_work *work, int64_t bytes);
  /* Queues a chunk's copies and kernel. When those are done, `finish` takes its results. */
  es_outcome (*start)(const es_work *work, const es_slot *slot, int64_t chunk);
  void (*finish)(const es_work *work, const es_slot *slot, int64_t chunk);
} es_stream;

bool es_run_stream(es_stream *stream); /* false if no chunk has run */

static inline int64_t es_aligned(int64_t offset) {
  return es_divide_up(offset, ES_KEPT_ALIGNMENT) * ES_KEPT_ALIGNMENT;
}

/* ---- staging.c ---- */

typedef struct {
  int64_t element_size;
  int rank;
  int64_t counts[ES_MAX_RANK];
} es_box;

/* Where the elements of a box lie. Steps are in bytes. */
typedef struct {
  char *start;
  int64_t steps[ES_MAX_RANK];
} es_strided;

int64_t es_bytes_of_box(const es_box *box);
es_strided es_packed(const es_box *box, char *start);
void es_copy_box(int site, const es_box *box, es_strided to, es_strided from);
void es_copy_bytes(int site, void *to, const void *from, int64_t bytes);

/* ---- packing.c ---- */

/* The box of an array that holds all that a chunk touches of it. It has no bytes if there is none. */
typedef struct {
  es_box box;
  int64_t firsts[ES_MAX_RANK];
  es_strided host;
  bool is_sent, is_stored;
} es_pack;

bool es_may_pack(const es_work *work, int operand);
es_pack es_pack_of(const es_launch *launch, int operand, es_chunk chunk);

/* ---- streamed_loops.c and slots.c ---- */

typedef struct {
  const es_work *work;
  bool *moves, *packs; /* for each operand. The rest stay, in the portions */
  es_portion *portions; /* one for each place */
} es_streamed_loop;

/* Offsets in a slot. */
typedef struct {
  const es_footprint *moving; /* until the next is laid out */
  int64_t packs, partials, scratch, end;
} es_layout;

bool es_stream_loop(const es_work *work);
es_layout es_lay_out(const es_streamed_loop *loop, es_chunk chunk);
es_outcome es_start_in_slot(const es_streamed_loop *loop, const es_slot *slot, es_chunk chunk);
void es_finish_in_slot(const es_streamed_loop *loop, const es_slot *slot, es_chunk chunk);

/* ---- launch.c ---- */

void es_note_places(int site, int count); /* for the profile */

/* What one rank runs of a loop. */
typedef struct {
  const es_chunk *chunks;
  int count;
  char *partials; /* for all the loop's blocks */
} es_ranks_part;

/* As es_offload, for the devices of this rank alone. Unless it is null, only `part` runs, on the first. */
bool es_offer_to_devices(const es_launch *launch, const es_ranks_part *part);

/* ---- choice.c ---- */

bool es_can_afford(es_account *account, double saved, double price); /* in seconds */
bool es_may_repay(const es_launch *launch);
bool es_repays(const es_launch *launch, const es_footprint *footprint);

#endif
