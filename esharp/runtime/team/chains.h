/* What chains.c, stamps.c and waves.c know of each other. */
#ifndef ESHARP_TEAM_CHAINS_H
#define ESHARP_TEAM_CHAINS_H

#include "grid.h"

enum { MOST_LOOPS = 128, MOST_TOUCHES = 4096 };

typedef struct {
  int64_t low, high;
} byte_range;

/* A loop with a window is queued as two. Two chains with the same bytes in their loops and their
   touches can share a plan, so a loop holds nothing that changes from one time step to the next. */
typedef struct {
  enum { MAPS, COMPUTES, STORES, REDUCES } role;
  int site, first_touch, end_touch;
  es_space space;
  int64_t extent[ES_MAX_RANK];
  int64_t operands_at, streams_at; /* the second is -1 if it has no such operand */
  int64_t reach, size;
  es_map_body *body;
  es_reduce_body *reducing;
  es_combine *combine;
} queued_loop;

typedef struct {
  int loop_count, touch_count;
  queued_loop loops[MOST_LOOPS];
  es_chain_touch touches[MOST_TOUCHES];
  byte_range hulls[MOST_TOUCHES]; /* of each read and write, over its whole loop */
} chain;

static inline bool is_access(const es_chain_touch *touch) { return touch->kind <= ES_A_WRITE; }

static inline grid grid_for(const queued_loop *loop) {
  return grid_of(&loop->space, es_elements_in(&loop->space));
}

/* ---- stamps.c ---- */

/* When a piece of a loop runs. Phases follow one another, and in a phase each owner runs its waves
   in order. A stamp also stands for the latest of several pieces, which may have several owners. */
typedef uint32_t stamp;
enum { MOST_WAVES = 1 << 13, SEVERAL_OWNERS = (1 << 11) - 1 };

static inline stamp stamp_of(uint32_t phase, uint32_t owner, uint32_t wave) {
  return phase << 24 | owner << 13 | wave;
}
static inline int phase_of(stamp when) { return when >> 24; }
static inline int owner_of(stamp when) { return when >> 13 & SEVERAL_OWNERS; }
static inline int wave_of(stamp when) { return when % MOST_WAVES; }

static inline stamp latest(stamp a, stamp b) {
  if (a >> 13 == b >> 13 || phase_of(a) != phase_of(b)) return a > b ? a : b;
  return stamp_of(phase_of(a), SEVERAL_OWNERS, 0);
}

/* Remembers, for all the memory that a chain stores to, the pieces that have touched it so far. */
typedef struct ledger ledger;

byte_range es_hull_of(const es_chain_touch *access, const es_chain_touch *end, const es_space *space);
int64_t es_bytes_touched(const chain *queue);

ledger *es_open_ledger(const chain *queue); /* null if there is no memory for it */
/* A loop is cut into `pieces` by start_chunk. This raises each one's stamp to the latest of those
   that it must follow, and the next enters the stamps that they have been given. */
void es_look_up(ledger *book, const queued_loop *loop, int64_t pieces, stamp *stamps);
void es_enter(ledger *book, int64_t pieces, const stamp *stamps);
bool es_close_ledger(ledger *book); /* false if it lacked memory, and so missed something */

/* ---- waves.c ---- */

typedef struct es_waves es_waves;

double es_seconds_to_plan(const chain *queue);
es_waves *es_plan_waves(const chain *queue, bool backwards); /* null if it cannot; else for `free` */
void es_run_waves(const es_waves *plan, const chain *queue, const char *operands, void *total);

#endif
