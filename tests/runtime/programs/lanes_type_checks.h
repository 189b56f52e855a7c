/* Template: checks the type with N lanes of KIND. */

#define T JOIN(KIND, x, N)
#define S JOIN(es_, KIND)
#define SIZE ((int)sizeof(S))
#define OF_T(name) JOIN(name, _, T)

/* The operation is optimised as in a kernel. Its result is then compared in plain scalar code. */
#define OPERATION(type, name, vector, scalar, defined)                                         \
  APART void OF_T(apply_##name)(type *out, const T *operands, unsigned live) {                 \
    T a = operands[0], b = operands[1];                                                        \
    MASK on = OF_MASK(from_bits)(live);                                                        \
    (void)a, (void)b, (void)on;                                                                \
    *out = vector;                                                                             \
  }                                                                                            \
  SCALAR void OF_T(check_##name)(const T *operands, unsigned live) {                           \
    type out;                                                                                  \
    OF_T(apply_##name)(&out, operands, live);                                                  \
    EACH_LANE {                                                                                \
      S a = operands[0][l], b = operands[1][l];                                                \
      bool on = live >> l & 1;                                                                 \
      (void)a, (void)b, (void)on;                                                              \
      if (defined) CHECK(same(out[l], (__typeof__(out[0]))(scalar)));                          \
    }                                                                                          \
  }
#define PLAIN(name, vector, scalar) DO(T, name, vector, scalar, true)
#define COMPARISON(name, operator)                                                   \
  PLAIN(name, OF_T(select)(OF_T(name)(a, b), OF_T(splat)(1), OF_T(splat)(0)), a operator b)
#define CONVERSION(to, defined)                                                          \
  DO(JOIN(to, x, N), to, JOIN(convert_, JOIN(to, x, N), _from_, T)(a), a, defined)
#define FITS(bits) (!REAL || fabs((double)a) < ldexp(1, bits - 1))
#define DIVISION(name, vector, scalar) \
  DO(T, name, OF_T(div)(a, vector, on), a / (scalar), on)

#undef OF_DOUBLES
#if N == FEW
#define OF_DOUBLES CONVERSION(f64, true)
#else
#define OF_DOUBLES
#endif

#undef OF_THIS_KIND
#if REAL
#define OF_THIS_KIND                                   \
  PLAIN(abs, OF_T(abs)(a), fabs(a))                    \
  PLAIN(sqrt, OF_T(sqrt)(a), sqrt(a))                  \
  PLAIN(fmod, OF_T(fmod)(a, b, on | ~on), fmod(a, b))  \
  PLAIN(trunc, OF_T(trunc)(a), trunc(a))               \
  PLAIN(round, OF_T(round)(a), round(a))               \
  PLAIN(copysign, OF_T(copysign)(a, b), copysign(a, b))
#else
#define OF_THIS_KIND                                   \
  PLAIN(abs, OF_T(abs)(a), a < 0 ? -a : a)             \
  DIVISION(div, b, b)                                  \
  DIVISION(div_by_7, OF_T(splat)(7), 7)                \
  DIVISION(div_by_minus_4, OF_T(splat)(-4), -4)
#endif

#define OPERATIONS                                                                            \
  PLAIN(splat, OF_T(splat)(a[1]), operands[0][1])                                             \
  PLAIN(lanes, OF_T(lanes)(), l)                                                              \
  PLAIN(select, OF_T(select)(on, a, b), on ? a : b)                                           \
  PLAIN(min, OF_T(min)(a, b), a < b ? a : b)                                                  \
  PLAIN(max, OF_T(max)(a, b), a > b ? a : b)                                                  \
  COMPARISON(eq, ==) COMPARISON(ne, !=) COMPARISON(lt, <)                                     \
  COMPARISON(le, <=) COMPARISON(gt, >) COMPARISON(ge, >=)                                     \
  CONVERSION(i8, FITS(8)) CONVERSION(i16, FITS(16)) CONVERSION(i32, FITS(32))                 \
  CONVERSION(i64, FITS(64)) CONVERSION(f32, true) OF_DOUBLES OF_THIS_KIND

#define DO OPERATION
OPERATIONS
#undef DO

/* ---- Memory. A constant stride takes other code than one that is known only at run time. ---- */

#define READER(name, call)                           \
  APART void OF_T(read_##name)(access_case *test) {  \
    MASK on = OF_MASK(from_bits)(test->live);        \
    T v = call;                                      \
    memcpy(test->values, &v, sizeof v);              \
  }
#define WRITER(name, store, where)                                                    \
  APART void OF_T(write_##name)(access_case *test) {                                  \
    OF_T(store)(test->base, where, FIELD(T, values), OF_MASK(from_bits)(test->live)); \
  }
#define FIELD(type, name) ({ type field; memcpy(&field, test->name, sizeof field); field; })
#define STRIDED_ACCESS(name, stride) \
  READER(name, OF_T(load)(test->base, stride, on)) WRITER(name, store, stride)
#define LOOKUP(name, scale) \
  READER(name, OF_T(lookup)(test->base, FIELD(JOIN(i32x, N), indices), scale, on))

#define CONSTANT_STRIDES                                                                     \
  DO(same, 0) DO(next, SIZE) DO(back, -SIZE) DO(second, 2 * SIZE) DO(third, 3 * SIZE)        \
  DO(fifth, 5 * SIZE) DO(eighth, 8 * SIZE) DO(ninth, 9 * SIZE) DO(unaligned, 2 * SIZE + 1)

#define DO STRIDED_ACCESS
CONSTANT_STRIDES
#undef DO
STRIDED_ACCESS(any, test->stride)
READER(offsets, OF_T(gather)(test->base, FIELD(JOIN(i64x, N), offsets), on))
WRITER(offsets, scatter, FIELD(JOIN(i64x, N), offsets))
LOOKUP(any_scale, test->stride)
LOOKUP(eight_bytes, 8)

#define QUOTED(name) #name
#define NAME_OF(type) QUOTED(type)
#define ACCESS(...) check_access(NAME_OF(T), N, SIZE, __VA_ARGS__);

SCALAR int OF_T(check)(void) {
  for (int round = 0; round < ROUNDS; round++) {
    T operands[2];
    unsigned live = random_live(N);
    EACH_LANE {
      for (int i = 0; i < 2; i++) operands[i][l] = REAL ? (S)random_real() : (S)random_integer();
      /* Only dead lanes may divide by zero or overflow. */
      S a = operands[0][l], b = operands[1][l];
      if (!REAL && (b == 0 || (b == -1 && a == (S)-a))) live &= ~(1u << l);
    }
#define DO(type, name, ...) OF_T(check_##name)(operands, live);
    OPERATIONS
#undef DO
  }

#define DO(name, stride) ACCESS(STRIDED, stride, OF_T(read_##name), OF_T(write_##name))
  CONSTANT_STRIDES
#undef DO
  for (int step = -3; step <= 3; step++) {
    ACCESS(STRIDED, step * SIZE, OF_T(read_any), OF_T(write_any))
    ACCESS(BY_INDEX, step * SIZE, OF_T(read_any_scale), NULL)
  }
  ACCESS(BY_INDEX, 8, OF_T(read_eight_bytes), NULL)
  ACCESS(BY_OFFSET, SIZE, OF_T(read_offsets), OF_T(write_offsets))
  return 1;
}

#undef KIND
