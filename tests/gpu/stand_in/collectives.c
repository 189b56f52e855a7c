/* What the lanes of a warp, or the threads of a block, compute together. */
#include "machine.h"

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT };
enum { TALLY_COUNT, TALLY_ALL, TALLY_ANY };

static u32 partners(const Warp *warp, const Instruction *self, int lane, u32 active) {
  return lanes_of(warp, self->address)[lane] & active;
}

/* bar.warp.sync has done its work once the lanes are here. */
void meet(Warp *warp, const Instruction *self, u32 active) {}

void shuffle(Warp *warp, const Instruction *self, u32 active) {
  const u64 *values = lanes_of(warp, self->in[0]);
  Register result, in_range;
  EACH_LANE(lane) {
    int step = lanes_of(warp, self->in[1])[lane] & 31;
    int control = lanes_of(warp, self->in[2])[lane];
    int segment = control >> 8 & 31, first = lane & segment;
    int bound = first | (control & 31 & ~segment);
    int source = self->mode == SHUFFLE_UP          ? lane - step
                 : self->mode == SHUFFLE_DOWN      ? lane + step
                 : self->mode == SHUFFLE_BUTTERFLY ? lane ^ step
                                                   : first | (step & ~segment);
    in_range[lane] = self->mode == SHUFFLE_UP ? source >= bound : source <= bound;
    if (!in_range[lane]) source = lane;
    /* What a lane reads from one that takes no part is undefined. */
    result[lane] = partners(warp, self, lane, active) >> source & 1 ? values[source] : POISON;
  }
  blend(lanes_of(warp, self->out), result, active);
  blend(lanes_of(warp, self->in[3]), in_range, active);
}

void vote(Warp *warp, const Instruction *self, u32 active) {
  u32 trues = true_lanes(lanes_of(warp, self->in[0]));
  EACH_ACTIVE(lane, active) {
    u32 voters = partners(warp, self, lane, active), ayes = trues & voters;
    lanes_of(warp, self->out)[lane] = self->mode == VOTE_ALL       ? ayes == voters
                                      : self->mode == VOTE_ANY     ? ayes != 0
                                      : self->mode == VOTE_UNIFORM ? !ayes || ayes == voters
                                                                   : ayes;
  }
}

void reduce(Warp *warp, const Instruction *self, u32 active) {
  const u64 *values = lanes_of(warp, self->in[0]);
  Register result;
  EACH_LANE(lane) {
    result[lane] = values[lane];
    EACH_ACTIVE(other, partners(warp, self, lane, active) & ~(1u << lane))
      result[lane] = combine(self, result[lane], values[other], 0);
  }
  blend(lanes_of(warp, self->out), result, active);
}

void read_active_mask(Warp *warp, const Instruction *self, u32 active) {
  EACH_ACTIVE(lane, active) lanes_of(warp, self->out)[lane] = active;
}

void add_to_tally(Warp *warp, const Instruction *self, u32 active) {
  block.arriving.threads += __builtin_popcount(active);
  block.arriving.trues += __builtin_popcount(active & true_lanes(lanes_of(warp, self->in[0])));
}

void read_tally(Warp *warp, const Instruction *self, u32 active) {
  u64 result = self->mode == TALLY_COUNT ? block.last.trues
               : self->mode == TALLY_ALL ? block.last.trues == block.last.threads
                                         : block.last.trues != 0;
  EACH_ACTIVE(lane, active) lanes_of(warp, self->out)[lane] = result;
}
