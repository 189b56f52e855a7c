/* The tokens, numbers and type names of PTX. */
#include <ctype.h>
#include <stdarg.h>

#include "reader.h"

Text token;
Module *reading;
jmp_buf on_bad_ptx;

void print_place(const Module *module, const char *source) {
  int line = 1;
  const char *start = module->text;
  for (const char *at = start; at < source; at++)
    if (*at == '\n') line++, start = at + 1;
  start += strspn(start, " \t");
  fprintf(stderr, "stand-in: PTX line %d: %.*s\n", line, (int)strcspn(start, "\n"), start);
}

void reject(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("stand-in: ", stderr);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  print_place(reading, token.start);
  longjmp(on_bad_ptx, 1);
}

static bool in_word(char c) {
  return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static const char *after_blanks(const char *at) {
  for (;;) {
    while (isspace((unsigned char)*at)) at++;
    if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
    const char *end = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    at = end ? end + 2 : strchrnul(at, '\n');
  }
}

void read_from(const char *place) {
  const char *start = after_blanks(place), *end = start;
  if (*start == '"') {
    end = strchrnul(start + 1, '"');
    end += *end != 0;
  } else if (*start == '.') { /* directives may be run together, as in .reg.b32 */
    for (end++; in_word(*end) && *end != '.';) end++;
  } else if (in_word(*start)) {
    while (in_word(*end) || (end[0] == ':' && end[1] == ':')) end += *end == ':' ? 2 : 1;
  } else {
    end += *start != 0;
  }
  token = (Text){start, end - start};
}

Text take(void) {
  Text taken = token;
  if (!taken.length) reject("the text ends too soon");
  read_from(taken.start + taken.length);
  return taken;
}

bool accept(const char *text) {
  if (*token.start != *text || !is(token, text)) return false;
  take();
  return true;
}

void expect(const char *text) {
  if (!accept(text)) reject("expected `%s`, found `%.*s`", text, token.length, token.start);
}

void skip_line(void) { read_from(strchrnul(token.start, '\n')); }

void skip_past(const char *text) {
  while (!accept(text)) take();
}

/* It scans characters, not tokens, since most of a module's text passes through here. */
void skip_block(void) {
  const char *at = token.start;
  for (int depth = 0;; at++) {
    at += strcspn(at, "{}/");
    if (*at == '/') at = after_blanks(at);
    if (!*at) reject("this block has no end");
    depth += (*at == '{') - (*at == '}');
    if (!depth) break;
  }
  read_from(at + 1);
}

bool at_number(void) { return isdigit((unsigned char)*token.start) || *token.start == '-'; }

u64 take_number(Type type) {
  if (!at_number()) reject("expected a number, found `%.*s`", token.length, token.start);
  bool negative = accept("-");
  const char *start = token.start;
  int form = start[0] == '0' ? tolower(start[1]) : 0;
  union {
    u64 bits;
    float f32;
    double f64;
  } number;
  char *end;
  int float_bits = form == 'f' ? 32 : form == 'd' ? 64 : 0;
  if (float_bits) {
    number.bits = strtoull(start + 2, &end, 16);
  } else if (type.kind == 'f') {
    number.f64 = strtod(start, &end);
    float_bits = 64;
  } else {
    number.bits = strtoull(start, &end, 0);
    end += *end == 'U';
  }
  if (in_word(*end)) reject("cannot read the number `%.*s`", token.length, token.start);
  read_from(end);
  if (!float_bits) return negative ? -number.bits : number.bits;
  number.bits ^= (u64)negative << (float_bits - 1);
  if (type.kind == 'f' && type.bits > float_bits) number.f64 = number.f32;
  if (type.kind == 'f' && type.bits < float_bits) number.f32 = number.f64;
  return number.bits;
}

u64 take_integer(void) { return take_number(U64); }

u64 take_offset(void) { return accept("+") || is(token, "-") ? take_integer() : 0; }

bool parse_type(Text name, Type *type) {
  if (is(name, "pred")) return *type = PREDICATE, true;
  if (name.length < 2 || !strchr("busf", *name.start)) return false;
  Text width = {name.start + 1, name.length - 1};
  int bits = is(width, "32") ? 32 : is(width, "64") ? 64 : is(width, "16") ? 16 : 8;
  if ((bits == 8 && !is(width, "8")) || (*name.start == 'f' && bits < 32)) return false;
  *type = (Type){*name.start, bits};
  return true;
}
