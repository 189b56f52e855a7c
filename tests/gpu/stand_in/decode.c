/* Turns PTX's arithmetic, comparisons and conversions into steps of the interpreter. */
#include <fenv.h>

#include "machine.h"
#include "operations.h"
#include "reader.h"

static Text opcode;
static Text modifiers[12]; /* those not yet understood */
static int modifier_count;

void reject_instruction(void) {
  token = opcode;
  reject("unknown instruction `%.*s`", opcode.length, opcode.start);
}

static void understand(int at) {
  memmove(modifiers + at, modifiers + at + 1, (--modifier_count - at) * sizeof *modifiers);
}

bool has(const char *modifier) {
  for (int at = 0; at < modifier_count; at++)
    if (*modifiers[at].start == *modifier && is(modifiers[at], modifier))
      return understand(at), true;
  return false;
}

int which(const char *const *choices) {
  for (int at = 0; choices[at] && modifier_count; at++)
    if (has(choices[at])) return at;
  return -1;
}

Type take_type(void) {
  Type type;
  for (int at = 0; at < modifier_count; at++)
    if (parse_type(modifiers[at], &type)) return understand(at), type;
  reject_instruction();
}

Instruction *compute(Lanewise *operation, Type type, Operand out, const Operand in[4]) {
  if (!operation) reject_instruction();
  Instruction *added = emit(COMPUTE, type);
  added->compute = operation;
  added->out = out;
  memcpy(added->in, in, sizeof added->in);
  return added;
}

static Operand computed(Lanewise *operation, Type type, Operand a, Operand b) {
  return COMPUTE_INTO(temporary(), operation, type, a, b)->out;
}

#define FOR_FLOAT(name, type) ((type).bits == 32 ? name##_f32 : name##_f64)

/* ---- Floating-point modifiers ---- */

static int rounding_of(int choice) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  return choice < 0 ? FE_TONEAREST : modes[choice];
}

static void emit_rounding(int mode) {
  Instruction *added = emit(EFFECT, U32);
  added->effect = set_rounding;
  added->mode = mode;
}

static void compute_rounded(int rounding, Lanewise *operation, Type type, Operand out,
                            const Operand in[4], int mode) {
  if (rounding != FE_TONEAREST) emit_rounding(rounding);
  compute(operation, type, out, in)->mode = mode;
  if (rounding != FE_TONEAREST) emit_rounding(FE_TONEAREST);
}

static Operand take_flushed(Type type, bool flush) {
  Operand value = take_source(type);
  return flush ? computed(FOR_FLOAT(flush, type), type, value, value) : value;
}

static void finish_float(Operand out, Type type, bool flush) {
  if (flush) COMPUTE_INTO(out, FOR_FLOAT(flush, type), type, out);
  if (has("sat")) COMPUTE_INTO(out, FOR_FLOAT(saturate, type), type, out);
}

/* ---- Arithmetic ---- */

typedef struct {
  const char *name;
  int inputs;
  Lanewise *integer, *f32, *f64;
} Arithmetic;

static const Arithmetic arithmetic[] = {
    {"add", 2, add, BOTH(add)},
    {"mul", 2, multiply_low, BOTH(multiply)},
    {"fma", 3, NULL, BOTH(fuse)},
    {"mad", 3, multiply_add, BOTH(fuse)},
    {"sub", 2, subtract, BOTH(subtract)},
    {"div", 2, divide, BOTH(divide)},
    {"neg", 1, negate, BOTH(negate)},
    {"abs", 1, absolute, BOTH(absolute)},
    {"min", 2, minimum, BOTH(minimum)},
    {"max", 2, maximum, BOTH(maximum)},
    {"and", 2, bit_and}, {"or", 2, bit_or}, {"xor", 2, bit_xor}, {"not", 1, bit_not},
    {"shl", 2, shift_left}, {"shr", 2, shift_right}, {"shf", 3, funnel_right},
    {"addc", 2, add}, {"subc", 2, subtract}, {"madc", 3, multiply_add},
    {"mul24", 2, multiply_low}, {"mad24", 3, multiply_add},
    {"rem", 2, modulo}, {"sad", 3, absolute_difference}, {"cnot", 1, logical_not},
    {"lop3", 4, look_up_bits}, {"popc", 1, count_ones}, {"clz", 1, count_leading_zeros},
    {"brev", 1, reverse_bits}, {"bfind", 1, find_top_bit}, {"bfe", 3, extract_field},
    {"dp2a", 3, dot_product}, {"dp4a", 3, dot_product},
    {"bfi", 4, insert_field}, {"prmt", 3, permute_bytes},
    {"copysign", 2, NULL, BOTH(copy_sign)},
    {"sqrt", 1, NULL, BOTH(square_root)},
    {"rcp", 1, NULL, BOTH(reciprocal)},
    {"rsqrt", 1, NULL, BOTH(reciprocal_root)},
    {"ex2", 1, NULL, exp2_f32}, {"lg2", 1, NULL, log2_f32}, {"sin", 1, NULL, sin_f32},
    {"cos", 1, NULL, cos_f32}, {"tanh", 1, NULL, tanh_f32},
};

static void decode_float(const Arithmetic *row, Type type) {
  bool flush = has("ftz"), rough = has("approx");
  int rounding = rounding_of(WHICH("rn", "rz", "rm", "rp"));
  Lanewise *operation = type.bits == 32 ? row->f32 : row->f64;
  if (operation == divide_f32 && !has("full") && rough) operation = divide_roughly_f32;
  Operand out = take_destination(), in[4] = {0};
  for (int at = 0; at < row->inputs; at++) in[at] = take_flushed(type, flush);
  /* {rcp,rsqrt}.approx.ftz.f64 read and give only the upper word. */
  bool upper_word = rough && flush && type.bits == 64;
  if (upper_word) in[0] = computed(bit_and, U64, in[0], constant(~0ull << 32));
  compute_rounded(rounding, operation, type, out, in, has("NaN"));
  if (upper_word) COMPUTE_INTO(out, bit_and, U64, out, constant(~0ull << 32));
  finish_float(out, type, flush);
}

static void clamp(Operand out, Operand wide, Type from, Type to) {
  u64 most = ~0ull >> (64 - to.bits + (to.kind == 's')), least = to.kind == 's' ? ~most : 0;
  if (from.kind == 's' && most > INT64_MAX) most = INT64_MAX;
  COMPUTE_INTO(out, from.kind == 's' ? clamp_signed : clamp_unsigned, U64, wide, constant(least),
               constant(most));
}

/* A sum or difference, with whatever it does with the carry flag. */
static void emit_sum(Operand out, Operand a, Operand b, Type type, bool minus, bool carry_in) {
  const Operand flag = {FRAME_BANK, CARRY_REGISTER};
  bool carry_out = has("cc");
  if (has("sat")) {
    Operand x = computed(extend, type, a, a), y = computed(extend, type, b, b);
    clamp(out, computed(minus ? subtract : add, U64, x, y), type, type);
  } else if (!carry_in && !carry_out) {
    COMPUTE_INTO(out, minus ? subtract : add, type, a, b);
  } else {
    Operand carry = carry_in ? flag : constant(0), next = temporary();
    COMPUTE_INTO(next, minus ? borrow_of_difference : carry_of_sum, type, a, b, carry);
    COMPUTE_INTO(out, minus ? subtract_with_borrow : add_with_carry, type, a, b, carry);
    if (carry_out) COMPUTE_INTO(flag, copy, type, next);
  }
}

static void emit_product(Text name, Operand out, Operand in[4], Type type, bool adds) {
  static Lanewise *const halves[] = {multiply_low, multiply_high, multiply_wide};
  int half = WHICH("lo", "hi", "wide");
  if (half < 0) reject_instruction();
  if (is(name, "mad") && halves[half] == multiply_low && !modifier_count) {
    compute(multiply_add, type, out, in);
    return;
  }
  Operand product = adds ? temporary() : out;
  if (is(name, "mul24") || is(name, "mad24")) {
    compute(multiply_wide, (Type){type.kind, 24}, product, in);
    if (half) COMPUTE_INTO(product, extract_part, U64, product)->mode = 16;
  } else {
    compute(halves[half], type, product, in);
  }
  if (adds) emit_sum(out, product, in[2], type, false, is(name, "madc"));
}

static void decode_integer(Text name, const Arithmetic *row, Type type) {
  Lanewise *operation = row->integer;
  Operand out = take_destination(), in[4] = {0};
  for (int at = 0; at < row->inputs; at++) in[at] = take_source(type);
  if (operation == add || operation == subtract) {
    emit_sum(out, in[0], in[1], type, operation == subtract, is(name, "addc") || is(name, "subc"));
  } else if (operation == multiply_low || operation == multiply_add) {
    emit_product(name, out, in, type, operation == multiply_add);
  } else if (operation == dot_product) {
    int mode = (type.kind == 's') * DOT_SIGNED_A | (take_type().kind == 's') * DOT_SIGNED_B;
    if (is(name, "dp2a")) mode |= DOT_OF_TWO | (WHICH("lo", "hi") == 1) * DOT_OF_HIGH_BYTES;
    compute(operation, type, out, in)->mode = mode;
  } else if (operation == funnel_right) {
    if (WHICH("l", "r") == 0) operation = funnel_left;
    compute(operation, type, out, in)->mode = WHICH("wrap", "clamp") == 1;
  } else {
    compute(operation, type, out, in)->mode = operation == find_top_bit && has("shiftamt");
  }
}

static bool decode_arithmetic(Text name) {
  for (const Arithmetic *row = arithmetic; row < arithmetic + COUNT(arithmetic); row++) {
    if (*name.start != *row->name || !is(name, row->name)) continue;
    Type type = take_type();
    if (type.kind == 'f')
      decode_float(row, type);
    else
      decode_integer(name, row, type);
    return true;
  }
  return false;
}

/* ---- Comparisons ---- */

static Lanewise *comparison_for(Type type) {
  return type.kind == 'f' ? FOR_FLOAT(compare, type) : compare_integers;
}

static int take_relations(void) {
  /* Each name's place, from 1, is its set of relations. */
  int place = WHICH("lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu",
                    "neu", "geu");
  if (place < 0) place = WHICH("lo", "", "ls", "hi", "", "hs");
  if (place < 0) reject_instruction();
  return place + 1;
}

static void decode_comparison(bool gives_predicate) {
  static Lanewise *const joins[] = {bit_and, bit_or, bit_xor};
  Type result = gives_predicate ? PREDICATE : take_type(), type = take_type();
  int relations = take_relations(), join = WHICH("and", "or", "xor");
  bool flush = has("ftz");
  Operand out = take_destination();
  bool paired = accept("|");
  Operand opposite = paired ? take_destination() : out;
  Operand a = take_flushed(type, flush), b = take_flushed(type, flush);
  Operand truth = gives_predicate && join < 0 ? out : temporary();
  COMPUTE_INTO(truth, comparison_for(type), type, a, b)->mode = relations;
  Operand falsity = paired ? computed(bit_not, PREDICATE, truth, truth) : truth;
  if (join >= 0) {
    Operand other = take_source(PREDICATE);
    if (paired) COMPUTE_INTO(falsity, joins[join], PREDICATE, falsity, other);
    COMPUTE_INTO(out, joins[join], PREDICATE, truth, other);
    truth = out;
  }
  if (paired) COMPUTE_INTO(opposite, copy, PREDICATE, falsity);
  u64 yes = result.kind == 'f' ? 0x3F800000 : UINT32_MAX;
  if (!gives_predicate) COMPUTE_INTO(out, choose, result, constant(yes), constant(0), truth);
}

static void decode_selection(bool by_sign) {
  Type type = take_type();
  Operand out = take_destination(), a = take_source(type), b = take_source(type), first;
  if (by_sign) {
    Type tested = take_type();
    Operand value = take_flushed(tested, has("ftz"));
    first = temporary();
    COMPUTE_INTO(first, comparison_for(tested), tested, value, constant(0))->mode = GREATER | EQUAL;
  } else {
    first = take_source(PREDICATE);
  }
  COMPUTE_INTO(out, choose, type, a, b, first);
}

static void decode_testp(void) {
  static const int classes[] = {IS_ZERO | IS_SUBNORMAL | IS_NORMAL, IS_INFINITE, ~IS_NAN, IS_NAN,
                                IS_ZERO | IS_NORMAL, IS_SUBNORMAL};
  int test = WHICH("finite", "infinite", "number", "notanumber", "normal", "subnormal");
  if (test < 0) reject_instruction();
  Type type = take_type();
  Operand out = take_destination();
  COMPUTE_INTO(out, FOR_FLOAT(classify, type), type, take_source(type))->mode = classes[test];
}

/* ---- Moves and conversions ---- */

static void decode_mov(void) {
  Type type = take_type();
  Operand parts[4];
  int count = 0;
  if (accept("{")) {
    do parts[count++] = take_destination();
    while (count < 4 && accept(","));
    expect("}");
    Operand whole = take_source(type);
    for (int at = 0; at < count; at++)
      COMPUTE_INTO(parts[at], extract_part, type, whole)->mode = at * type.bits / count;
    return;
  }
  Operand out = take_destination();
  expect(",");
  if (!accept("{")) {
    COMPUTE_INTO(out, copy, type, take_value(type));
    return;
  }
  do parts[count++] = take_value(type);
  while (count < 4 && accept(","));
  expect("}");
  if (count == 1) COMPUTE_INTO(out, copy, type, parts[0]);
  for (int at = 1; at < count; at++)
    COMPUTE_INTO(out, insert_part, type, at == 1 ? parts[0] : out, parts[at])->mode =
        at * type.bits / count;
}

static void convert_integer(Operand out, Operand value, Type from, Type to) {
  if (has("sat")) {
    clamp(out, computed(extend, from, value, value), from, to);
    return;
  }
  COMPUTE_INTO(out, extend, to.bits <= from.bits ? to : from, value);
  /* The register may be wider than the type, and is then extended as the type asks. */
  if (to.bits > from.bits && from.kind == 's' && to.kind != 's') COMPUTE_INTO(out, extend, to, out);
}

static void decode_cvt(void) {
  Type to = take_type(), from = take_type();
  bool flush = has("ftz");
  int whole = WHICH("rni", "rzi", "rmi", "rpi");
  int rounding = rounding_of(whole >= 0 ? whole : WHICH("rn", "rz", "rm", "rp"));
  Operand out = take_destination();
  Operand in[4] = {take_flushed(from, flush && from.kind == 'f' && from.bits == 32)};
  Lanewise *operation;
  if (from.kind != 'f' && to.kind != 'f') {
    convert_integer(out, in[0], from, to);
    return;
  } else if (from.kind != 'f') {
    in[0] = computed(extend, from, in[0], in[0]);
    operation = from.kind == 's' ? FOR_FLOAT(from_signed, to) : FOR_FLOAT(from_unsigned, to);
  } else if (from.bits != to.bits && to.kind == 'f') {
    operation = to.bits == 64 ? widen_f32 : narrow_f64;
  } else {
    operation = whole >= 0 ? FOR_FLOAT(round, from) : copy;
  }
  compute_rounded(rounding, operation, to, out, in, 0);
  if (to.kind == 'f') {
    finish_float(out, to, flush && to.bits == 32);
  } else {
    has("sat"); /* it always saturates */
    COMPUTE_INTO(out, FOR_FLOAT(to_integer, from), to, out);
  }
}

static Text take_opcode(void) {
  opcode = take();
  const char *end = opcode.start + opcode.length;
  modifier_count = 0;
  for (const char *start = opcode.start, *dot; start < end; start = dot + 1) {
    dot = memchr(start, '.', end - start) ?: end;
    if (modifier_count == COUNT(modifiers) || dot == start) reject_instruction();
    modifiers[modifier_count++] = (Text){start, dot - start};
  }
  Text name = modifiers[0];
  understand(0);
  return name;
}

void decode_instruction(void) {
  Text name = take_opcode();
  if (is(name, "mov"))
    decode_mov();
  else if (is(name, "cvt"))
    decode_cvt();
  else if (is(name, "setp") || is(name, "set"))
    decode_comparison(is(name, "setp"));
  else if (is(name, "selp") || is(name, "slct"))
    decode_selection(is(name, "slct"));
  else if (is(name, "testp"))
    decode_testp();
  else if (!decode_arithmetic(name) && !decode_effect(name))
    reject_instruction();
  if (modifier_count) reject_instruction();
}
