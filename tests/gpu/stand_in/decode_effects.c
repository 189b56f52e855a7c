/* Turns PTX's memory, control and synchronising instructions into steps of the interpreter. */
#include "machine.h"
#include "operations.h"
#include "reader.h"

static Space take_space(void) {
  if (has("shared::cta")) return SHARED;
  if (WHICH("param::entry", "param::func") >= 0) return PARAMETER;
  return WHICH("global", "const", "shared", "local", "param") + 1;
}

/* Threads take turns and there are no caches, so these change nothing. */
static void ignore_ordering(void) {
  while (WHICH("nc", "volatile", "weak", "relaxed", "acquire", "release", "acq_rel", "sc", "cta",
               "gpu", "gl", "sys", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::evict_first",
               "L1::evict_last", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B") >= 0) {}
}

static Instruction *emit_effect(Action action, Effect *effect, Type type, const Instruction *from) {
  Instruction *added = emit(action, type);
  added->effect = effect;
  added->out = from->out;
  memcpy(added->in, from->in, sizeof added->in);
  added->address = from->address;
  added->address_mask = from->address_mask;
  added->offset = from->offset;
  added->space = from->space;
  added->count = from->count;
  added->mode = from->mode;
  return added;
}

/* ---- Memory ---- */

static void take_elements(Instruction *access, Type type, bool stores) {
  bool braced = accept("{");
  for (int at = 0; at < access->count; at++) {
    if (at) expect(",");
    access->in[at] = stores ? take_value(type) : take_destination();
  }
  if (braced) expect("}");
}

static void decode_access(bool stores) {
  Type type = take_type();
  Instruction access = {.space = take_space(), .count = 1 << (WHICH("v2", "v4") + 1)};
  ignore_ordering();
  if (!stores) take_elements(&access, type, stores), expect(",");
  const Variable *variable = take_address(&access);
  if (stores) expect(","), take_elements(&access, type, stores);
  Effect *effect = stores ? store : load;
  if (variable && (variable->in_frame || (variable->space == PARAMETER && !stores))) {
    if (!holds(0, variable->size, access.offset, access.count * type.bits / 8))
      reject("the access is outside `%.*s`", variable->name.length, variable->name.start);
    access.offset += variable->address;
    effect = !variable->in_frame ? load_parameter : stores ? store_in_frame : load_from_frame;
  }
  emit_effect(EFFECT, effect, type, &access);
}

static void decode_atomic(bool gives_value) {
  Type type = take_type();
  Instruction access = {.space = take_space(), .count = 1, .out = {FRAME_BANK, SINK_REGISTER}};
  access.mode = WHICH("add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec");
  if (access.mode < 0 || (type.kind == 'f' && access.mode != ATOMIC_ADD)) reject_instruction();
  if (type.kind == 'f') access.mode = ATOMIC_FLOAT_ADD;
  ignore_ordering();
  if (gives_value) access.out = take_destination(), expect(",");
  take_address(&access);
  access.in[0] = take_source(type);
  if (access.mode == ATOMIC_CAS) access.in[1] = take_source(type);
  emit_effect(EFFECT, update_atomically, type, &access);
}

static void decode_cvta(void) {
  Type type = take_type();
  Lanewise *operation = has("to") ? subtract : add;
  Operand window = constant(window_of(take_space())), out = take_destination();
  COMPUTE_INTO(out, operation, type, take_source(type), window);
}

static void decode_isspacep(void) {
  Instruction test = {.space = take_space(), .out = take_destination()};
  if (test.space == GENERIC || test.space == CONSTANT) reject_instruction();
  test.in[0] = take_source(U64);
  emit_effect(EFFECT, test_space, U64, &test);
}

/* ---- Threads that meet ---- */

static void decode_barrier(void) {
  if (has("warp") && has("sync")) {
    emit_effect(COLLECTIVE, meet, U32, &(Instruction){.address = take_value(U32)});
    return;
  }
  has("cta"), has("aligned");
  bool reduces = has("red");
  Instruction tally = {0};
  if (reduces) {
    take_type();
    if ((tally.mode = WHICH("popc", "and", "or")) < 0) reject_instruction();
    tally.out = take_destination();
    expect(",");
  } else if (!has("sync")) {
    reject_instruction();
  }
  if (!accept("0")) reject_instruction(); /* only the barrier of __syncthreads */
  if (reduces) tally.in[0] = take_source(PREDICATE);
  if (is(token, ",")) reject_instruction();
  if (reduces) emit_effect(EFFECT, add_to_tally, U32, &tally);
  emit(BARRIER, U32);
  if (reduces) emit_effect(EFFECT, read_tally, U32, &tally);
}

static void decode_shuffle(void) {
  Type type = take_type();
  Instruction step = {.mode = WHICH("up", "down", "bfly", "idx"), .out = take_destination()};
  if (step.mode < 0 || !has("sync")) reject_instruction();
  step.in[3] = accept("|") ? take_destination() : (Operand){FRAME_BANK, SINK_REGISTER};
  for (int at = 0; at < 3; at++) step.in[at] = take_source(type);
  step.address = take_source(U32);
  emit_effect(COLLECTIVE, shuffle, type, &step);
}

static void decode_across_warp(Effect *effect, int mode) {
  Type type = take_type();
  Instruction step = {.mode = mode, .out = take_destination()};
  if (mode < 0 || type.kind == 'f' || !has("sync")) reject_instruction();
  step.in[0] = take_source(type);
  step.address = take_source(U32);
  emit_effect(COLLECTIVE, effect, type, &step);
}

bool decode_effect(Text name) {
  if (is(name, "ld") || is(name, "ldu") || is(name, "st"))
    decode_access(is(name, "st"));
  else if (is(name, "bra"))
    has("uni"), take_branch();
  else if (is(name, "cvta"))
    decode_cvta();
  else if (is(name, "ret") || is(name, "exit"))
    has("uni"), emit(is(name, "ret") ? RETURN : EXIT, U32);
  else if (is(name, "call"))
    has("uni"), take_call();
  else if (is(name, "brx") && has("idx"))
    has("uni"), take_indexed_branch();
  else if (is(name, "atom") || is(name, "red"))
    decode_atomic(is(name, "atom"));
  else if (is(name, "bar") || is(name, "barrier"))
    decode_barrier();
  else if (is(name, "shfl"))
    decode_shuffle();
  else if (is(name, "vote"))
    decode_across_warp(vote, WHICH("all", "any", "uni", "ballot"));
  else if (is(name, "redux"))
    decode_across_warp(reduce, WHICH("add", "min", "max", "and", "or", "xor"));
  else if (is(name, "activemask"))
    emit_effect(EFFECT, read_active_mask, take_type(), &(Instruction){.out = take_destination()});
  else if (is(name, "isspacep"))
    decode_isspacep();
  else if (is(name, "membar") || is(name, "fence"))
    ignore_ordering();
  else if (is(name, "trap"))
    emit(EFFECT, U32)->effect = trap;
  else
    return false;
  return true;
}
