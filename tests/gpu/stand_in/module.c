/* Reads a module's variables and the headers of its functions. Bodies wait until they are used. */
#include "reader.h"

Function *find_function(const Module *module, Text name) {
  EACH(function, module->functions)
    if (same((*function)->name, name)) return *function;
  return NULL;
}

Variable *find_variable(const Module *module, Text name) {
  EACH(variable, module->variables)
    if (same(variable->name, name)) return variable;
  return NULL;
}

static Space space_named(Text name) {
  static const char *const names[] = {"", ".global", ".const", ".shared", ".local", ".param"};
  for (Space space = GLOBAL; space <= PARAMETER; space++)
    if (is(name, names[space])) return space;
  return GENERIC;
}

bool at_space(void) { return space_named(token) != GENERIC; }

typedef struct {
  Variable variable;
  Type element;
  u64 alignment;
} Declaration;

static Declaration take_declaration(void) {
  if (!at_space()) reject("cannot read a declaration from `%.*s`", token.length, token.start);
  Declaration found = {.variable.space = space_named(take())};
  bool is_pointer = false; /* after .ptr, a space and an alignment describe its target */
  while (*token.start == '.') {
    if (accept(".align")) {
      u64 alignment = take_integer();
      if (!is_pointer) found.alignment = alignment;
    } else if (accept(".ptr") || (is_pointer && at_space() && take().length)) {
      is_pointer = true;
    } else if (parse_type((Text){token.start + 1, token.length - 1}, &found.element)) {
      take();
    } else {
      reject("unknown attribute `%.*s`", token.length, token.start);
    }
  }
  if (found.element.bits < 8) reject("the variable has no type");
  found.variable.name = take();
  found.variable.size = found.element.bits / 8;
  if (!found.alignment) found.alignment = found.variable.size;
  for (; accept("["); expect("]")) found.variable.size *= is(token, "]") ? 0 : take_integer();
  return found;
}

Variable take_packed_variable(u64 *used) {
  Declaration found = take_declaration();
  found.variable.address = (*used + found.alignment - 1) / found.alignment * found.alignment;
  found.variable.in_frame = true;
  *used = found.variable.address + found.variable.size;
  return found.variable;
}

/* A number, an address, or 0xFF00(...), which selects one byte of an address. */
static u64 take_initial_value(Type type) {
  if (at_number()) {
    u64 number = take_number(type);
    if (!number || !accept("(")) return number;
    u64 selected = (take_initial_value(U64) & number) >> __builtin_ctzll(number);
    expect(")");
    return selected;
  }
  bool generic = accept("generic") && accept("(");
  Variable *variable = find_variable(reading, token);
  Function *function = find_function(reading, token);
  if (!variable && !function) reject("unknown name `%.*s`", token.length, token.start);
  take();
  if (generic) expect(")");
  return (variable ? variable->address : (u64)function) + take_offset();
}

static void take_initial_values(Type type, char **next, const char *end) {
  if (accept("{")) {
    do take_initial_values(type, next, end);
    while (accept(","));
    expect("}");
    return;
  }
  if (*next == end) reject("too many initial values");
  u64 value = take_initial_value(type);
  memcpy(*next, &value, type.bits / 8);
  *next += type.bits / 8;
}

Variable take_static_variable(void) {
  Declaration found = take_declaration();
  Variable variable = found.variable;
  if (variable.space == SHARED && !variable.size) {
    variable.address = DYNAMIC_SHARED_BASE;
  } else if (variable.space == SHARED) {
    variable.address = SHARED_BASE + (u64)reading->shared_blocks.count * SHARED_SPACING;
    if (variable.address >= LOCAL_BASE) reject("too many shared variables");
    variable.shared = *APPEND(reading->shared_blocks, zeroed(variable.size));
  } else if (variable.space == GLOBAL || variable.space == CONSTANT) {
    Allocation *memory = allocate(reading->owner, variable.size, MODULE_VARIABLE);
    if (!memory) reject("the host has no room for this variable");
    memory->read_only = variable.space == CONSTANT;
    variable.address = memory->address;
    APPEND(reading->variables, variable);
    char *next = memset(memory->host, 0, variable.size);
    if (accept("=")) take_initial_values(found.element, &next, next + variable.size);
  } else {
    reject("this variable must be inside a function");
  }
  expect(";");
  return variable;
}

static void take_parameters(Function *function, Variables *list) {
  list->count = 0;
  if (!accept("(") || accept(")")) return;
  do {
    Variable *parameter = APPEND(*list, take_packed_variable(&function->parameter_bytes));
    parameter->in_frame = !function->is_kernel;
    if (function->is_kernel) parameter->address += PARAMETER_BASE;
  } while (accept(","));
  expect(")");
}

static u32 take_extents(u32 extents[3]) {
  for (int axis = 0; axis < 3; axis++) extents[axis] = !axis || accept(",") ? take_integer() : 1;
  return extents[0] * extents[1] * extents[2];
}

static void take_function(bool is_kernel) {
  Function header = {.module = reading, .is_kernel = is_kernel, .max_threads = MAX_THREADS,
                     .max_dynamic_shared = -1};
  take_parameters(&header, &header.results);
  header.name = take();
  take_parameters(&header, &header.parameters);
  u64 limit = reading->version >= 81 && reading->target >= 70 ? 32764 : 4096;
  if (is_kernel && header.parameter_bytes > limit)
    reject("the parameters take %lu bytes, and the limit is %lu", header.parameter_bytes, limit);
  for (;;) {
    if (accept(".maxntid"))
      header.max_threads = take_extents((u32[3]){0});
    else if (accept(".reqntid"))
      header.max_threads = take_extents(header.required_block);
    else if (accept(".minnctapersm") || accept(".maxnreg"))
      take_integer();
    else if (accept(".pragma"))
      skip_past(";");
    else if (!accept(".noreturn"))
      break;
  }
  if (!accept(";")) {
    if (!is(token, "{")) reject("unknown directive `%.*s`", token.length, token.start);
    header.body = token.start;
    skip_block();
  }
  Function *function = find_function(reading, header.name);
  if (!function) function = *APPEND(reading->functions, zeroed(sizeof header));
  if (function->body && header.body) reject("a function is defined twice");
  Function *unused = function->body ? &header : function;
  free(unused->parameters.items);
  free(unused->results.items);
  if (!function->body) *function = header;
}

static void take_top_level(void) {
  if (accept(".visible") || accept(".extern") || accept(".weak") || accept(".common")) return;
  if (accept(".entry")) {
    take_function(true);
  } else if (accept(".func")) {
    take_function(false);
  } else if (at_space()) {
    Variable variable = take_static_variable();
    if (variable.space == SHARED) APPEND(reading->variables, variable);
  } else if (is(token, ".file")) {
    skip_line();
  } else if (accept(".pragma")) {
    skip_past(";");
  } else if (accept(".section")) {
    take();
    skip_block();
  } else {
    reject("unknown directive `%.*s`", token.length, token.start);
  }
}

/* sscanf would measure the whole text, so it gets a copy of the token. */
static bool scan_token(const char *format, int *first, int *second) {
  char copy[32];
  Text taken = take();
  snprintf(copy, sizeof copy, "%.*s", taken.length, taken.start);
  return sscanf(copy, format, first, second) >= 1;
}

static Result take_module(int newest_version, int capability) {
  if (setjmp(on_bad_ptx)) return INVALID_PTX;
  read_from(reading->text);
  int major, minor = 0;
  if (!accept(".version") || !scan_token("%d.%d", &major, &minor)) return INVALID_IMAGE;
  reading->version = 10 * major + minor;
  if (reading->version > newest_version) return UNSUPPORTED_PTX_VERSION;
  expect(".target");
  if (!scan_token("sm_%d", &reading->target, NULL)) reject("unknown target");
  if (reading->target > capability) return INVALID_PTX;
  while (accept(",")) take();
  expect(".address_size");
  expect("64");
  while (token.length) take_top_level();
  return SUCCESS;
}

Result load_module(Module **module, Context *owner, const char *text, int newest_version,
                   int capability) {
  reading = zeroed(sizeof *reading);
  reading->owner = owner;
  reading->text = strcpy(zeroed(strlen(text)), text);
  Result result = take_module(newest_version, capability);
  if (result)
    unload_module(reading);
  else
    *module = reading;
  return result;
}

static void free_function(Function *function) {
  EACH(instruction, function->code) {
    if (instruction->action != CALL) continue;
    free(instruction->call->arguments.items);
    free(instruction->call->results.items);
    free(instruction->call);
  }
  free_frames(function);
  void *parts[] = {function->parameters.items, function->results.items, function->locals.items,
                   function->code.items,       function->constants,     function->callees.items,
                   function->shared.items,     function};
  for (int part = 0; part < COUNT(parts); part++) free(parts[part]);
}

void unload_module(Module *module) {
  EACH(function, module->functions) free_function(*function);
  EACH(block, module->shared_blocks) free(*block);
  EACH(variable, module->variables)
    if (variable->space != SHARED) release(allocation_near(variable->address));
  free(module->functions.items);
  free(module->shared_blocks.items);
  free(module->variables.items);
  free(module->text);
  free(module);
}
