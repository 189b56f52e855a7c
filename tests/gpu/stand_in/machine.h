/* The state of a running kernel. */
#ifndef MACHINE_H
#define MACHINE_H

#include "program.h"

/* One call of a function, by some lanes of a warp. */
struct Frame {
  Function *function;
  Frame *caller; /* or, while it is spare, the next spare one */
  int call_pc, depth;
  u32 lanes;
  char *locals; /* frame_bytes for each lane */
  _Alignas(64) Register registers[];
};

typedef enum { RUNNABLE, AWAITING_LANES, AT_BARRIER } State;

/* The lanes of a warp that are at one place. */
typedef struct {
  Frame *frame;
  int pc;
  u32 lanes;
  State state;
} Path;

struct Warp {
  _Alignas(64) Register specials[SPECIALS];
  Register *banks[BANKS];
  Frame *frame; /* that of the running path */
  u32 alive;
  int path_count;
  Path paths[LANES];
};

typedef struct {
  int threads, trues;
} Tally;

/* One block runs at a time. */
extern struct Block {
  const Launch *launch;
  char *dynamic_shared;
  Tally arriving, last; /* of bar.red */
} block;

static inline u64 *lanes_of(const Warp *warp, Operand operand) {
  return warp->banks[operand.bank][operand.index];
}

static inline void blend(u64 *restrict out, const u64 *restrict values, u32 active) {
  for (u64 lane = 0; lane < LANES; lane++)
    out[lane] = (u64)active >> lane & 1 ? values[lane] : out[lane];
}

static inline u32 true_lanes(const u64 *predicate) {
  u64 lanes = 0;
  for (u64 lane = 0; lane < LANES; lane++) lanes |= (predicate[lane] & 1) << lane;
  return lanes;
}

/* ---- execute.c ---- */

_Noreturn void fault(Result result, const Warp *warp, int lane, const Instruction *instruction,
                     const char *format, ...) __attribute__((format(printf, 5, 6)));
Effect trap, set_rounding;

/* ---- access.c. The modes are in the order of their names in decode_effects.c. ---- */

enum {
  ATOMIC_ADD, ATOMIC_MIN, ATOMIC_MAX, ATOMIC_AND, ATOMIC_OR, ATOMIC_XOR, ATOMIC_EXCHANGE,
  ATOMIC_CAS, ATOMIC_INCREMENT, ATOMIC_DECREMENT, ATOMIC_FLOAT_ADD
};
u64 combine(const Instruction *self, u64 old, u64 operand, u64 replacement);
Effect load, store, load_parameter, load_from_frame, store_in_frame, address_in_frame,
    update_atomically, test_space;

/* ---- collectives.c ---- */

Effect meet, shuffle, vote, reduce, read_active_mask, add_to_tally, read_tally;

#endif
