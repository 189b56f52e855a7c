/* Runs a kernel: one block at a time, and each of its warps as far as the next barrier.

   The lanes of a warp that have diverged are separate paths. The path in the deepest call, and
   there at the lowest instruction, runs first, so that paths meet again as early as they can. */
#include <fenv.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>

#include "machine.h"

enum { POISONED_FRAME_LIMIT = 4096 }; /* a larger frame is poisoned only when it is new */

struct Block block;
static Warp warps[MAX_THREADS / LANES];
static jmp_buf on_fault;

void fault(Result result, const Warp *warp, int lane, const Instruction *instruction,
           const char *format, ...) {
  const Function *kernel = block.launch->kernel;
  const Register *specials = warp->specials;
  fprintf(stderr, "stand-in: kernel %.*s, block (%lu,%lu,%lu), thread (%lu,%lu,%lu): ",
          kernel->name.length, kernel->name.start, specials[CTAID][lane], specials[CTAID + 1][lane],
          specials[CTAID + 2][lane], specials[TID][lane], specials[TID + 1][lane],
          specials[TID + 2][lane]);
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  print_place(kernel->module, instruction->source);
  longjmp(on_fault, result);
}

void trap(Warp *warp, const Instruction *self, u32 active) {
  fault(LAUNCH_FAILED, warp, __builtin_ctz(active), self, "trap");
}

void set_rounding(Warp *warp, const Instruction *self, u32 active) { fesetround(self->mode); }

/* ---- Frames ---- */

static Frame *open_frame(Function *function, Frame *caller, int call_pc) {
  Frame *frame = function->spare_frames;
  u64 register_bytes = function->registers * sizeof(Register);
  u64 local_bytes = function->frame_bytes * LANES;
  if (frame) {
    function->spare_frames = frame->caller;
    if (function->frame_bytes <= POISONED_FRAME_LIMIT) poison(frame->locals, local_bytes);
  } else {
    if (posix_memalign((void **)&frame, 64, sizeof *frame + register_bytes + local_bytes)) abort();
    poison(frame->registers, register_bytes + local_bytes);
  }
  *frame = (Frame){function, caller, call_pc, caller ? caller->depth + 1 : 0, 0,
                   (char *)frame->registers + register_bytes};
  return frame;
}

static void leave_frame(Frame *frame, u32 lanes) {
  if (frame->lanes &= ~lanes) return;
  frame->caller = frame->function->spare_frames;
  frame->function->spare_frames = frame;
}

void free_frames(Function *function) {
  for (Frame *frame = function->spare_frames, *next; frame; frame = next) {
    next = frame->caller;
    free(frame);
  }
}

/* ---- Paths ---- */

static void park(Warp *warp, Frame *frame, int pc, u32 lanes, State state) {
  if (!lanes) return;
  for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
    if (path->frame != frame || path->pc != pc) continue;
    if ((path->state == AT_BARRIER) != (state == AT_BARRIER)) continue;
    path->lanes |= lanes;
    if (state != AT_BARRIER) path->state = RUNNABLE;
    return;
  }
  warp->paths[warp->path_count++] = (Path){frame, pc, lanes, state};
}

static void wake(Warp *warp, State state) {
  for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++)
    if (path->state == state) path->state = RUNNABLE;
}

static Path *next_path(Warp *warp) {
  Path *best = NULL;
  for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
    if (path->state != RUNNABLE) continue;
    int deeper = best ? path->frame->depth - best->frame->depth : 1;
    if (deeper > 0 || (deeper == 0 && path->pc < best->pc)) best = path;
  }
  return best;
}

/* ---- Calls ---- */

static void pass(const Frame *from, const Variables *values, Frame *to, const Variables *places,
                 u32 lanes) {
  for (int at = 0; at < values->count; at++) {
    const Variable *value = &values->items[at], *place = &places->items[at];
    u64 size = value->size < place->size ? value->size : place->size;
    EACH_ACTIVE(lane, lanes)
      memcpy(to->locals + lane * to->function->frame_bytes + place->address,
             from->locals + lane * from->function->frame_bytes + value->address, size);
  }
}

/* Lanes that come late to a call share the frame of those still in it, so that they can meet. */
static Frame *frame_for_call(Warp *warp, Function *callee, Frame *caller, int pc) {
  for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++)
    for (Frame *frame = path->frame; frame->depth > caller->depth; frame = frame->caller)
      if (frame->caller == caller && frame->call_pc == pc && frame->function == callee)
        return frame;
  return open_frame(callee, caller, pc);
}

static void enter(Warp *warp, Function *callee, int pc, u32 lanes) {
  Frame *caller = warp->frame;
  const Instruction *self = &caller->function->code.items[pc];
  if (caller->depth == MAX_DEPTH)
    fault(ILLEGAL_ADDRESS, warp, __builtin_ctz(lanes), self, "the stack overflowed");
  if (self->call->arguments.count != callee->parameters.count ||
      self->call->results.count != callee->results.count)
    fault(LAUNCH_FAILED, warp, __builtin_ctz(lanes), self, "the call does not match the function");
  Frame *frame = frame_for_call(warp, callee, caller, pc);
  frame->lanes |= lanes;
  pass(caller, &self->call->arguments, frame, &callee->parameters, lanes);
  park(warp, frame, 0, lanes, RUNNABLE);
}

static void enter_through_pointers(Warp *warp, const Instruction *self, int pc, u32 active) {
  const u64 *pointers = lanes_of(warp, self->in[0]);
  EACH(callee, warp->frame->function->module->functions) {
    u32 lanes = 0;
    EACH_ACTIVE(lane, active) lanes |= (u32)(pointers[lane] == (u64)*callee) << lane;
    if (!lanes || !(*callee)->body || prepare(*callee)) continue;
    enter(warp, *callee, pc, lanes);
    active &= ~lanes;
  }
  if (active) fault(INVALID_PC, warp, __builtin_ctz(active), self, "call through a bad pointer");
}

static void end_threads(Warp *warp, u32 lanes) {
  for (Frame *frame = warp->frame, *caller; frame; frame = caller) {
    caller = frame->caller;
    leave_frame(frame, lanes);
  }
  warp->alive &= ~lanes;
  wake(warp, AWAITING_LANES);
}

static void return_to_caller(Warp *warp, u32 lanes) {
  Frame *frame = warp->frame, *caller = frame->caller;
  const Call *call = caller->function->code.items[frame->call_pc].call;
  pass(frame, &frame->function->results, caller, &call->results, lanes);
  park(warp, caller, frame->call_pc + 1, lanes, RUNNABLE);
  leave_frame(frame, lanes);
}

/* ---- The interpreter ---- */

static bool all_have_met(const Warp *warp, const Instruction *self, u32 active) {
  const u64 *members = lanes_of(warp, self->address);
  u32 awaited = 0;
  EACH_ACTIVE(lane, active) {
    if (!(members[lane] >> lane & 1))
      fault(ILLEGAL_INSTRUCTION, warp, lane, self, "the lane is not in its own member mask");
    awaited |= members[lane];
  }
  return !(awaited & warp->alive & ~active);
}

/* Sends the active lanes where an instruction that ends their path leads. */
static void divert(Warp *warp, const Instruction *self, int pc, u32 active) {
  Frame *frame = warp->frame;
  if (self->action == BRANCH)
    park(warp, frame, self->target, active, RUNNABLE);
  else if (self->action == COLLECTIVE)
    park(warp, frame, pc, active, AWAITING_LANES);
  else if (self->action == BARRIER)
    park(warp, frame, pc + 1, active, AT_BARRIER);
  else if (self->action == CALL && self->call->callee)
    enter(warp, self->call->callee, pc, active);
  else if (self->action == CALL)
    enter_through_pointers(warp, self, pc, active);
  else if (self->action == RETURN && frame->caller)
    return_to_caller(warp, active);
  else
    end_threads(warp, active);
}

/* Runs a path until it splits, waits, ends, or is no longer the first. */
static void run_path(Warp *warp, Path path) {
  Frame *frame = warp->frame = path.frame;
  warp->banks[FRAME_BANK] = frame->registers;
  warp->banks[CONSTANT_BANK] = frame->function->constants;
  const Instruction *code = frame->function->code.items;
  int pc = path.pc, limit = INT_MAX;
  for (Path *other = warp->paths; other < warp->paths + warp->path_count; other++)
    if (other->frame == frame && other->state == RUNNABLE && other->pc < limit) limit = other->pc;
  do {
    const Instruction *self = &code[pc++];
    u32 active = path.lanes;
    if (self->guarded) {
      active &= true_lanes(lanes_of(warp, self->guard)) ^ -(u32)self->guard_negated;
      if (!active) continue;
    }
    if (self->action == COMPUTE) {
      _Alignas(64) Register scratch;
      u64 *out = lanes_of(warp, self->out);
      bool whole = active == frame->lanes;
      self->compute(whole ? out : scratch, lanes_of(warp, self->in[0]), lanes_of(warp, self->in[1]),
                    lanes_of(warp, self->in[2]), lanes_of(warp, self->in[3]), self);
      if (!whole) blend(out, scratch, active);
    } else if (self->action == EFFECT ||
               (self->action == COLLECTIVE && all_have_met(warp, self, active))) {
      self->effect(warp, self, active);
    } else if (self->action == BRANCH && active == path.lanes) {
      pc = self->target;
    } else {
      park(warp, frame, pc, path.lanes & ~active, RUNNABLE);
      divert(warp, self, pc - 1, active);
      return;
    }
  } while (pc < limit);
  park(warp, frame, pc, path.lanes, RUNNABLE);
}

static const Instruction *instruction_at(const Path *path) {
  return &path->frame->function->code.items[path->pc];
}

/* With no path left to run, lanes that wait at different bar.warp.sync instructions have met.
   Any other wait for lanes would never end. Says whether a path can run again. */
static bool settle_waits(Warp *warp) {
  u32 syncing = 0;
  Path *end = warp->paths + warp->path_count;
  for (Path *path = warp->paths; path < end; path++)
    if (path->state == AWAITING_LANES && instruction_at(path)->effect == meet)
      syncing |= path->lanes;
  const Path *stuck = NULL;
  bool woken = false;
  for (Path *path = warp->paths; path < end; path++) {
    if (path->state != AWAITING_LANES) continue;
    warp->banks[FRAME_BANK] = path->frame->registers;
    warp->banks[CONSTANT_BANK] = path->frame->function->constants;
    u32 members = lanes_of(warp, instruction_at(path)->address)[__builtin_ctz(path->lanes)];
    if (!(path->lanes & syncing) || (members & warp->alive & ~syncing)) {
      stuck = path;
    } else {
      path->pc++;
      path->state = RUNNABLE;
      woken = true;
    }
  }
  if (stuck && !woken)
    fault(LAUNCH_FAILED, warp, __builtin_ctz(stuck->lanes), instruction_at(stuck),
          "deadlock: lanes in the member mask never reach this instruction");
  return woken;
}

static void run_to_barrier(Warp *warp) {
  do {
    for (Path *next; (next = next_path(warp));) {
      Path path = *next;
      *next = warp->paths[--warp->path_count];
      run_path(warp, path);
    }
  } while (settle_waits(warp));
}

/* ---- Blocks ---- */

/* The odd ones downwards, then the even ones upwards. Code that counts on its neighbours having
   run, or on their not having run, then gives a wrong answer. */
static u64 in_turn(u64 turn, u64 count) {
  return turn < count / 2 ? 2 * (count / 2 - turn) - 1 : 2 * (turn - count / 2);
}

static void set_up_warp(Warp *warp, int number, const Launch *launch) {
  Register *specials = warp->banks[SPECIAL_BANK] = warp->specials;
  EACH_LANE(lane) {
    u32 rest = number * LANES + lane, own = 1u << lane;
    for (int axis = 0; axis < 3; rest /= launch->block[axis++]) {
      specials[TID + axis][lane] = rest % launch->block[axis];
      specials[NTID + axis][lane] = launch->block[axis];
      specials[NCTAID + axis][lane] = launch->grid[axis];
    }
    specials[LANEID][lane] = lane;
    specials[WARPID][lane] = number;
    specials[LANEMASK_EQ][lane] = own;
    specials[LANEMASK_LT][lane] = own - 1;
    specials[LANEMASK_LE][lane] = own | (own - 1);
    specials[LANEMASK_GT][lane] = ~(own | (own - 1));
    specials[LANEMASK_GE][lane] = ~(own - 1);
    specials[DYNAMIC_SMEM_SIZE][lane] = launch->dynamic_shared;
  }
}

static void start_warp(Warp *warp, int threads, const u64 index[3]) {
  for (int axis = 0; axis < 3; axis++)
    EACH_LANE(lane) warp->specials[CTAID + axis][lane] = index[axis];
  Frame *frame = open_frame(block.launch->kernel, NULL, 0);
  warp->alive = frame->lanes = threads >= LANES ? UINT32_MAX : (1u << threads) - 1;
  warp->path_count = 0;
  park(warp, frame, 0, warp->alive, RUNNABLE);
}

static void run_block(u64 number, int threads, int warp_count) {
  const u32 *grid = block.launch->grid;
  const u64 index[3] = {number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1]};
  EACH(variable, block.launch->kernel->shared) poison(variable->shared, variable->size);
  poison(block.dynamic_shared, block.launch->dynamic_shared);
  bool waiting = true;
  for (u64 phase = 0; waiting; phase++) {
    waiting = false;
    block.last = block.arriving;
    block.arriving = (Tally){0};
    for (int turn = 0; turn < warp_count; turn++) {
      int at = in_turn((number + phase) % 2 ? warp_count - 1 - turn : turn, warp_count);
      if (phase == 0) start_warp(&warps[at], threads - at * LANES, index);
      wake(&warps[at], AT_BARRIER);
      run_to_barrier(&warps[at]);
      waiting |= warps[at].alive != 0;
    }
  }
}

static void run_grid(const Launch *launch) {
  int threads = launch->block[0] * launch->block[1] * launch->block[2];
  int warp_count = (threads + LANES - 1) / LANES;
  for (int at = 0; at < warp_count; at++) set_up_warp(&warps[at], at, launch);
  u64 blocks = (u64)launch->grid[0] * launch->grid[1] * launch->grid[2];
  for (u64 turn = 0; turn < blocks; turn++) run_block(in_turn(turn, blocks), threads, warp_count);
}

Result run_kernel(const Launch *launch) {
  block = (struct Block){.launch = launch, .dynamic_shared = zeroed(launch->dynamic_shared)};
  Result result = setjmp(on_fault);
  if (!result) run_grid(launch);
  free(block.dynamic_shared);
  return result;
}
