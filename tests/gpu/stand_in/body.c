/* Reads a function's body: its scopes, names, operands, labels and calls. */
#include <ctype.h>

#include "machine.h"
#include "operations.h"
#include "reader.h"

typedef struct {
  Text name;
  int first, bits;
  int count; /* of %r<count>, or 0 for a single register */
} Registers;

typedef struct {
  Text name;
  int place; /* the index of an instruction */
} Label;

typedef struct {
  Text name;
  const char *targets;
} BranchTable;

static struct Body {
  Function *function;
  LIST(Registers) registers;
  Variables variables;
  LIST(Label) labels, branches; /* the branches are those that still lack a target */
  LIST(BranchTable) tables;
  LIST(u64) constants;
  u64 frame_used;
  Instruction blank; /* the guard and source of the PTX instruction at hand */
  int temporaries;
} body;

Instruction *emit(Action action, Type type) {
  Instruction *added = APPEND(body.function->code, body.blank);
  added->action = action;
  added->bits = type.bits;
  added->mask = ~0ull >> (64 - type.bits);
  added->sign = (u64)(type.kind == 's') << (type.bits - 1);
  return added;
}

Operand temporary(void) {
  if (FIRST_TEMPORARY + body.temporaries == FIRST_DECLARED) reject_instruction();
  return (Operand){FRAME_BANK, FIRST_TEMPORARY + body.temporaries++};
}

Operand constant(u64 value) {
  EACH(known, body.constants)
    if (*known == value) return (Operand){CONSTANT_BANK, known - body.constants.items};
  APPEND(body.constants, value);
  return (Operand){CONSTANT_BANK, body.constants.count - 1};
}

/* ---- Names ---- */

/* Takes the token if it is a register, and gives its width; otherwise gives 0. */
static int accept_register(Operand *operand) {
  Text stem = token;
  while (stem.length && isdigit((unsigned char)stem.start[stem.length - 1])) stem.length--;
  int number = stem.length < token.length ? atoi(stem.start + stem.length) : -1;
  for (int at = body.registers.count - 1; at >= 0; at--) {
    const Registers *known = &body.registers.items[at];
    if (!same(known->name, known->count ? stem : token)) continue;
    if (known->count && (number < 0 || number >= known->count)) continue;
    *operand = (Operand){FRAME_BANK, known->first + (known->count ? number : 0)};
    take();
    return known->bits;
  }
  return 0;
}

static bool accept_special(Operand *operand) {
  static const char *const names[SPECIALS] = {
      "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y", "%ntid.z",
      "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z",
      "%laneid", "%warpid", "%lanemask_eq", "%lanemask_lt", "%lanemask_le",
      "%lanemask_gt", "%lanemask_ge", "%dynamic_smem_size"};
  for (int special = 0; special < SPECIALS; special++)
    if (accept(names[special])) return *operand = (Operand){SPECIAL_BANK, special}, true;
  return false;
}

static void use_shared(Function *function, const Variable *variable) {
  EACH(known, function->shared)
    if (known->address == variable->address) return;
  APPEND(function->shared, *variable);
  function->shared_bytes += variable->size;
}

static const Variable *take_variable(void) {
  const Variable *found = NULL;
  for (int at = body.variables.count - 1; at >= 0 && !found; at--)
    if (same(body.variables.items[at].name, token)) found = &body.variables.items[at];
  if (!found) found = find_variable(reading, token);
  if (!found) reject("unknown name `%.*s`", token.length, token.start);
  if (found->shared) use_shared(body.function, found);
  take();
  return found;
}

static void use_callee(Function *caller, Function *callee) {
  EACH(known, caller->callees)
    if (*known == callee) return;
  APPEND(caller->callees, callee);
}

static Function *accept_function(void) {
  Function *function = find_function(reading, token);
  if (!function) return NULL;
  if (!function->body) reject("unknown function `%.*s`", token.length, token.start);
  use_callee(body.function, function);
  take();
  return function;
}

/* ---- Operands ---- */

Operand take_destination(void) {
  Operand operand = {FRAME_BANK, SINK_REGISTER};
  if (!accept_register(&operand) && !accept("_"))
    reject("unknown register `%.*s`", token.length, token.start);
  return operand;
}

Operand take_value(Type type) {
  Operand operand;
  if (at_number()) return constant(take_number(type));
  if (accept("!")) {
    operand = temporary();
    COMPUTE_INTO(operand, bit_not, type, take_value(type));
    return operand;
  }
  if (accept_register(&operand) || accept_special(&operand)) return operand;
  if (accept("WARP_SZ")) return constant(LANES);
  Function *function = accept_function();
  if (function) return constant((u64)function);
  const Variable *variable = take_variable();
  u64 address = variable->address + take_offset();
  if (!variable->in_frame) return constant(address);
  Instruction *added = emit(EFFECT, U64);
  added->effect = address_in_frame;
  added->offset = address;
  return added->out = temporary();
}

Operand take_source(Type type) {
  expect(",");
  return take_value(type);
}

const Variable *take_address(Instruction *access) {
  const Variable *variable = NULL;
  expect("[");
  int bits = accept_register(&access->address);
  if (!bits && at_number()) {
    access->address = constant(take_integer());
  } else if (!bits) {
    variable = take_variable();
    access->address = constant(variable->address);
    access->space = variable->space;
  }
  access->address_mask = bits == 32 ? UINT32_MAX : UINT64_MAX;
  access->offset = take_offset();
  expect("]");
  return variable;
}

/* ---- Branches and calls ---- */

void take_branch(void) {
  APPEND(body.branches, (Label){take(), body.function->code.count});
  emit(BRANCH, U32);
}

/* brx.idx becomes a chain of comparisons, which ends in a trap. */
void take_indexed_branch(void) {
  Operand index = take_value(U32), chosen = temporary();
  expect(",");
  const char *targets = NULL;
  EACH(table, body.tables)
    if (same(table->name, token)) targets = table->targets;
  if (!targets) reject("unknown list of targets `%.*s`", token.length, token.start);
  take();
  const char *resume = token.start;
  read_from(targets);
  u64 number = 0;
  do {
    Instruction blank = body.blank;
    body.blank.guarded = false;
    if (blank.guarded) COMPUTE_INTO(chosen, copy, PREDICATE, constant(0));
    body.blank = blank;
    COMPUTE_INTO(chosen, compare_integers, U32, index, constant(number++))->mode = EQUAL;
    body.blank = (Instruction){.guarded = true, .guard = chosen, .source = blank.source};
    take_branch();
    body.blank = blank;
  } while (accept(","));
  emit(EFFECT, U32)->effect = trap;
  read_from(resume);
}

static void take_arguments(Variables *list) {
  if (accept(")")) return;
  do {
    const Variable *variable = take_variable();
    if (!variable->in_frame) reject("an argument must be a .param variable of the caller");
    APPEND(*list, *variable);
  } while (accept(","));
  expect(")");
}

void take_call(void) {
  Instruction *added = emit(CALL, U64);
  Call *call = added->call = zeroed(sizeof *call);
  if (accept("(")) {
    take_arguments(&call->results);
    expect(",");
  }
  if (!(call->callee = accept_function())) added->in[0] = take_destination();
  while (accept(",")) {
    if (accept("("))
      take_arguments(&call->arguments);
    else
      take(); /* the prototype */
  }
}

static int by_name(const void *left, const void *right) {
  const Text *a = left, *b = right;
  return a->length != b->length ? a->length - b->length : memcmp(a->start, b->start, a->length);
}

/* Points a scope's branches at its labels. The rest wait for the scope around it. */
static void resolve_branches(int first_label, int first_branch) {
  int count = body.labels.count - first_label, waiting = first_branch;
  if (!count) return;
  Label *labels = body.labels.items + first_label;
  qsort(labels, count, sizeof *labels, by_name);
  for (int at = first_branch; at < body.branches.count; at++) {
    Label branch = body.branches.items[at];
    const Label *label = bsearch(&branch, labels, count, sizeof *labels, by_name);
    if (label)
      body.function->code.items[branch.place].target = label->place;
    else
      body.branches.items[waiting++] = branch;
  }
  body.branches.count = waiting;
  body.labels.count = first_label;
}

/* ---- Statements ---- */

static void take_registers(void) {
  Type type;
  if (!parse_type((Text){token.start + 1, token.length - 1}, &type))
    reject("unknown type `%.*s`", token.length, token.start);
  take();
  do {
    Registers added = {take(), body.function->registers, type.bits, 0};
    if (accept("<")) {
      added.count = take_integer();
      expect(">");
    }
    body.function->registers += added.count ? added.count : 1;
    APPEND(body.registers, added);
  } while (accept(","));
  expect(";");
}

static void take_frame_variable(void) {
  Variable variable = take_packed_variable(&body.frame_used);
  expect(";");
  if (body.frame_used > LOCAL_LIMIT) reject("a thread's local memory is over the limit");
  if (body.frame_used > body.function->frame_bytes) body.function->frame_bytes = body.frame_used;
  if (variable.space == LOCAL) APPEND(body.function->locals, variable);
  APPEND(body.variables, variable);
}

static bool accept_label(void) {
  if (token.start[token.length + strspn(token.start + token.length, " \t")] != ':') return false;
  Text name = take();
  expect(":");
  if (accept(".branchtargets")) {
    APPEND(body.tables, (BranchTable){name, token.start});
    skip_past(";");
  } else if (accept(".callprototype") || accept(".calltargets")) {
    skip_past(";");
  } else {
    APPEND(body.labels, (Label){name, body.function->code.count});
  }
  return true;
}

static void take_instruction(void) {
  body.blank = (Instruction){.source = token.start};
  body.temporaries = 0;
  if (accept("@")) {
    body.blank.guarded = true;
    body.blank.guard_negated = accept("!");
    body.blank.guard = take_destination();
  }
  decode_instruction();
  expect(";");
}

static void take_scope(void) {
  const struct Body outer = body;
  expect("{");
  while (!accept("}")) {
    if (is(token, "{"))
      take_scope();
    else if (accept(".reg"))
      take_registers();
    else if (is(token, ".local") || is(token, ".param"))
      take_frame_variable();
    else if (at_space())
      APPEND(body.variables, take_static_variable());
    else if (is(token, ".loc"))
      skip_line();
    else if (accept(".pragma"))
      skip_past(";");
    else if (!accept_label())
      take_instruction();
  }
  resolve_branches(outer.labels.count, outer.branches.count);
  body.registers.count = outer.registers.count;
  body.variables.count = outer.variables.count;
  body.frame_used = outer.frame_used;
}

static void decode_function(Function *function) {
  body.function = function;
  body.registers.count = body.variables.count = body.labels.count = body.branches.count = 0;
  body.tables.count = body.constants.count = 0;
  body.frame_used = function->frame_bytes = function->is_kernel ? 0 : function->parameter_bytes;
  function->registers = FIRST_DECLARED;
  function->broken = true;
  EACH(result, function->results) APPEND(body.variables, *result);
  EACH(parameter, function->parameters) APPEND(body.variables, *parameter);
  EACH(variable, body.variables)
    if (variable->in_frame) APPEND(function->locals, *variable);
  read_from(function->body);
  take_scope();
  EACH(branch, body.branches) {
    token = branch->name;
    reject("unknown label `%.*s`", token.length, token.start);
  }
  body.blank.guarded = false;
  emit(RETURN, U32);
  function->constants = zeroed(body.constants.count * sizeof(Register));
  for (int at = 0; at < body.constants.count; at++)
    EACH_LANE(lane) function->constants[at][lane] = body.constants.items[at];
  function->broken = false;
  function->decoded = true;
}

Result prepare(Function *root) {
  reading = root->module;
  if (setjmp(on_bad_ptx) || root->broken) return INVALID_PTX;
  if (!root->decoded) decode_function(root);
  for (int at = 0; at < root->callees.count; at++) { /* the list grows to all that it can reach */
    Function *callee = root->callees.items[at];
    if (callee->broken) return INVALID_PTX;
    if (!callee->decoded) decode_function(callee);
    EACH(next, callee->callees) use_callee(root, *next);
    EACH(variable, callee->shared) use_shared(root, variable);
  }
  token = root->name;
  if (root->shared_bytes > STATIC_SHARED_LIMIT)
    reject("%lu bytes of static shared memory are over the limit", root->shared_bytes);
  return SUCCESS;
}
