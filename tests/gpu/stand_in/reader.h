/* The parts of the PTX reader. One module or function is read at a time, under the API's lock. */
#ifndef READER_H
#define READER_H

#include <setjmp.h>

#include "program.h"

/* ---- lexer.c ---- */

extern Text token; /* the next one; empty at the end of the text */
extern Module *reading;
extern jmp_buf on_bad_ptx;

void read_from(const char *place);
Text take(void);
bool accept(const char *text);
void expect(const char *text);
void skip_line(void);
void skip_past(const char *text);
void skip_block(void);
bool at_number(void);
u64 take_number(Type type); /* its bits, as that type */
u64 take_integer(void);
u64 take_offset(void); /* an optional +N */
bool parse_type(Text name, Type *type);
_Noreturn void reject(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- module.c ---- */

bool at_space(void);
Variable take_static_variable(void);
Variable take_packed_variable(u64 *used); /* places it after the bytes used so far */

/* ---- body.c ---- */

enum { CARRY_REGISTER, SINK_REGISTER, FIRST_TEMPORARY, FIRST_DECLARED = FIRST_TEMPORARY + 16 };

Instruction *emit(Action action, Type type); /* holds until the next emit */
Operand temporary(void);                     /* holds until the next PTX instruction */
Operand constant(u64 value);
Operand take_destination(void);
Operand take_source(Type type); /* with the comma before it */
Operand take_value(Type type);
const Variable *take_address(Instruction *access); /* gives the variable, if it names one */
void take_branch(void);
void take_indexed_branch(void);
void take_call(void);

/* ---- decode.c and decode_effects.c ---- */

void decode_instruction(void);
bool decode_effect(Text name);
bool has(const char *modifier); /* and marks it as understood */
int which(const char *const *modifiers);
#define WHICH(...) which((const char *const[]){__VA_ARGS__, NULL}) /* its index, or -1 */
Type take_type(void);
_Noreturn void reject_instruction(void);
Instruction *compute(Lanewise *operation, Type type, Operand out, const Operand in[4]);
#define COMPUTE_INTO(out, operation, type, ...)                                                    \
  compute(operation, type, out, (Operand[4]){__VA_ARGS__})

#define PREDICATE ((Type){'p', 1})
#define U32 ((Type){'u', 32})
#define U64 ((Type){'u', 64})

#endif
