/* A PTX module, decoded for the interpreter. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include "common.h"

enum { LANES = 32, MAX_THREADS = 1024, STATIC_SHARED_LIMIT = 48 << 10 };
#define EACH_LANE(lane) for (int lane = 0; lane < LANES; lane++)
#define EACH_ACTIVE(lane, mask)                                                                    \
  for (u32 rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

/* One register of a warp. The bits above a value's width are unspecified, so each operation
   narrows its own inputs. A predicate is the lowest bit. */
typedef u64 Register[LANES];

/* Parameters, shared and local memory have 32-bit addresses. A generic address adds WINDOW. */
#define WINDOW (1ull << 56)
enum {
  PARAMETER_BASE = 0x00400000,
  DYNAMIC_SHARED_BASE = 0x00C00000,
  SHARED_BASE = 0x01000000,
  SHARED_SPACING = 1 << 18, /* from one variable to the next */
  LOCAL_BASE = 0x40000000,
  LOCAL_SPACING = 1 << 20, /* from one depth of calls to the next */
  LOCAL_LIMIT = 512 << 10,
  MAX_DEPTH = 1000,
};
static inline u64 window_of(Space space) { return space >= SHARED ? WINDOW : 0; }

typedef struct {
  const char *start;
  int length;
} Text;

typedef struct {
  char kind; /* b, u, s, f, or p for a predicate */
  int bits;
} Type;

typedef enum { FRAME_BANK, CONSTANT_BANK, SPECIAL_BANK, BANKS } Bank;
typedef struct {
  Bank bank : 8;
  u32 index : 24;
} Operand;

typedef enum {
  TID, NTID = TID + 3, CTAID = NTID + 3, NCTAID = CTAID + 3, LANEID = NCTAID + 3, WARPID,
  LANEMASK_EQ, LANEMASK_LT, LANEMASK_LE, LANEMASK_GT, LANEMASK_GE, DYNAMIC_SMEM_SIZE, SPECIALS
} Special;

typedef struct {
  Text name;
  Space space;
  u64 address; /* for a variable of a frame, its offset there */
  u64 size;
  bool in_frame;
  char *shared; /* the bytes of a static shared variable */
} Variable;
typedef LIST(Variable) Variables;

typedef struct Instruction Instruction;
typedef struct Function Function;
typedef struct Frame Frame;
typedef struct Warp Warp;

/* Computes every lane, active or not, and so must never trap. */
typedef void Lanewise(u64 *out, const u64 *a, const u64 *b, const u64 *c, const u64 *d,
                      const Instruction *self);
typedef void Effect(Warp *warp, const Instruction *self, u32 active);

typedef enum { COMPUTE, EFFECT, COLLECTIVE, BRANCH, CALL, RETURN, EXIT, BARRIER } Action;

typedef struct {
  Function *callee; /* NULL if in[0] points at it */
  Variables arguments, results;
} Call;

/* One step of the interpreter. A PTX instruction becomes one or a few. */
struct Instruction {
  Action action;
  bool guarded, guard_negated;
  Operand guard, out, in[4];
  Operand address; /* or, for a COLLECTIVE, the mask of the lanes that must meet */
  union {
    Lanewise *compute;
    Effect *effect;
    Call *call;
    int target;
  };
  u64 mask, sign; /* the type's bits, and its sign bit if it is signed */
  int bits, mode;
  int count; /* of a vector's elements */
  Space space;
  u64 offset, address_mask;
  const char *source;
};

struct Function {
  Text name;
  Module *module;
  bool is_kernel, decoded, broken;
  const char *body; /* NULL if it is only declared */
  Variables parameters, results;
  Variables locals; /* all in its frame whose address can be taken */
  u64 parameter_bytes, frame_bytes;
  u32 max_threads, required_block[3];
  int max_dynamic_shared; /* or -1 for the default */
  int registers;
  LIST(Instruction) code;
  Register *constants;
  LIST(Function *) callees;
  Variables shared; /* for a kernel, those of its callees too */
  u64 shared_bytes;
  Frame *spare_frames;
};

struct Module {
  Context *owner;
  char *text;
  int version, target; /* as 88 and 90 */
  LIST(Function *) functions;
  Variables variables;
  LIST(char *) shared_blocks;
};

typedef struct {
  Function *kernel;
  u32 grid[3], block[3], dynamic_shared;
  char *parameters;
} Launch;

Result load_module(Module **module, Context *owner, const char *text, int newest_version,
                   int capability);
void unload_module(Module *module);
Function *find_function(const Module *module, Text name);
Variable *find_variable(const Module *module, Text name);
Result prepare(Function *function); /* decodes it and its callees, once */
Result run_kernel(const Launch *launch);
void free_frames(Function *function);
void print_place(const Module *module, const char *source);

static inline Text text_of(const char *string) { return (Text){string, strlen(string)}; }
static inline bool same(Text a, Text b) {
  return a.length == b.length && !memcmp(a.start, b.start, a.length);
}
static inline bool is(Text text, const char *string) { return same(text, text_of(string)); }

/* The value in the low bits of a register, extended to 64 bits as its type asks. */
static inline u64 widen(u64 value, u64 mask, u64 sign) { return ((value & mask) ^ sign) - sign; }

#endif
