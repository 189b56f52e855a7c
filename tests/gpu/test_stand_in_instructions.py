"""Single PTX instructions on the stand-in driver, against exact arithmetic in Python."""

import itertools
import math
import operator
import random
import struct
from fractions import Fraction

import numpy as np
import pytest
from stand_in_support import CudaError, Driver

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
INTEGERS = ["s16", "u16", "s32", "u32", "s64", "u64"]
FLOATS = ["f32", "f64"]
ROUNDINGS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
ODD_FLOATS = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 2.0**-140]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return Driver(tmp_path_factory.mktemp("driver")).open()


def width(kind):
    return int(kind[1:])


def limits(kind):
    least = -(1 << width(kind) - 1) if kind[0] == "s" else 0
    return least, least + (1 << width(kind)) - 1


def clamped(value, kind):
    return max(limits(kind)[0], min(limits(kind)[1], value))


def bits_of(value, kind):
    if kind[0] != "f":
        return int(value) % (1 << width(kind))
    packed = struct.pack("f" if kind == "f32" else "d", math.nan if value != value else value)
    return int.from_bytes(packed, "little")


def values_of(kind, seed):
    """Sixteen values; a kind may also be the values themselves, as 32-bit integers."""
    if not isinstance(kind, str):
        return kind
    chance = random.Random(seed)
    if kind[0] == "f":
        drawn = [chance.uniform(-1, 1) * 10.0**power for power in (-3, 0, 1, 2, 5, 9, 10, 19) * 2]
        return np.array([*drawn[:13], 0.5, 2.5, -1.5], f"f{width(kind) // 8}").tolist()
    least, most = limits(kind)
    drawn = [chance.randint(least, most) >> chance.randrange(width(kind)) for _ in range(6)]
    edges = [0, 1, 7, least, least + 1, most, most - 1, -1 if least else most // 2 + 1]
    return [*edges, *drawn, chance.randint(least, most), chance.randint(least, most)]


def check(driver, code, result, inputs, reference, values=None):
    """Runs `code`, which sets r from a, b, c and d. Where the reference gives None, any will do."""
    rows = list(itertools.product(*(values or values_of(k, n) for n, k in enumerate(inputs))))
    rows = random.Random(0).sample(rows, min(len(rows), 256))
    kinds = [kind if isinstance(kind, str) else "u32" for kind in inputs]
    if ";" not in code:
        code += f" r, {', '.join('abcd'[: len(inputs)])};"
    loads = "".join(
        f".reg .b{max(width(kind), 16)} {name}; ld.b{width(kind)} {name}, [row+{8 * at}];\n"
        for at, (name, kind) in enumerate(zip("abcd", kinds, strict=False))
    )
    ptx = f"""{HEADER}.visible .entry k(.param .u64 rows) {{
      .reg .b64 row; .reg .b32 t, lo, hi; .reg .pred p, q; .reg .b{max(width(result), 16)} r;
      ld.param.u64 row, [rows]; mov.u32 t, %tid.x; mad.wide.u32 row, t, 40, row;
      {loads} {code}
      st.b{width(result)} [row+32], r; }}"""
    table = np.zeros((len(rows), 5), np.uint64)
    table[:, : len(kinds)] = np.array([list(map(bits_of, row, kinds)) for row in rows], np.uint64)
    driver.run(driver.kernel(ptx.encode()), 1, len(rows), table)
    for row, actual in zip(rows, table[:, 4], strict=True):
        if result[0] == "f":
            actual = np.array([actual]).view(f"f{width(result) // 8}")[0].item()
        if (expected := reference(*row)) is not None:
            assert bits_of(actual, result) == bits_of(expected, result), (code, row, actual)


def rounded(exact, kind, rounding):
    if exact == 0:
        return None  # its sign depends on the operation
    digits = 24 if kind == "f32" else 53
    power = math.frexp(exact)[1]
    power -= abs(exact) < Fraction(2) ** (power - 1)
    unit = Fraction(2) ** (power - digits)
    return float(ROUNDINGS[rounding](exact / unit) * unit)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


@pytest.mark.parametrize("kind", INTEGERS)
def test_integer_arithmetic(driver, kind):
    bits = width(kind)
    binary = {"add": operator.add, "sub": operator.sub, "min": min, "max": max}
    binary["mul.lo"] = operator.mul
    binary["mul.hi"] = lambda a, b: a * b >> bits
    binary["div"] = lambda a, b: quotient(a, b) if b else None
    binary["rem"] = lambda a, b: a - b * quotient(a, b) if b else None
    for name, reference in binary.items():
        check(driver, f"{name}.{kind}", kind, [kind] * 2, reference)
    check(driver, f"mad.lo.{kind}", kind, [kind] * 3, lambda a, b, c: a * b + c)
    check(driver, f"mad.hi.{kind}", kind, [kind] * 3, lambda a, b, c: (a * b >> bits) + c)
    check(driver, f"sad.{kind}", kind, [kind] * 3, lambda a, b, c: abs(a - b) + c)
    counts = [0, 1, 15, 16, 31, 32, 63, 64, 257]
    check(driver, f"shr.{kind}", kind, [kind, counts], operator.rshift)
    check(driver, f"shl.b{bits}", kind, [kind, counts], operator.lshift)
    for name, reference in RELATIONS.items():
        code = f"setp.{name}.{kind} p, a, b; selp.u32 r, 1, 0, p;"
        check(driver, code, "u32", [kind] * 2, reference)
    if kind[0] == "s":
        check(driver, f"abs.{kind}", kind, [kind], abs)
        check(driver, f"neg.{kind}", kind, [kind], operator.neg)
    if bits < 64:
        wide = f"{kind[0]}{2 * bits}"
        check(driver, f"mul.wide.{kind}", wide, [kind] * 2, operator.mul)
        check(driver, f"mad.wide.{kind}", wide, [kind, kind, wide], lambda a, b, c: a * b + c)


@pytest.mark.parametrize("bits", [32, 64])
def test_bit_counts_and_fields(driver, bits):
    u, s, places = f"u{bits}", f"s{bits}", [0, 1, 8, 31, 32, 40, 63, 64, 200]

    def signed_field(a, start, length):
        field = a >> start & (1 << length) - 1
        return field - (field >> length - 1 << length) if length else 0

    def inserted(part, whole, start, length):
        mask = (1 << length) - 1 << start
        return whole & ~mask | part << start & mask

    check(driver, f"popc.b{bits}", "u32", [u], int.bit_count)
    check(driver, f"clz.b{bits}", "u32", [u], lambda a: bits - a.bit_length())
    check(driver, f"brev.b{bits}", u, [u], lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    check(driver, f"bfind.{s}", "u32", [s], lambda a: max(a, ~a).bit_length() - 1)
    check(driver, f"bfind.shiftamt.{u}", "u32", [u], lambda a: bits - a.bit_length() if a else -1)
    check(driver, f"bfe.{u}", u, [u, places, places], lambda a, b, c: a >> b & (1 << c) - 1)
    check(driver, f"bfe.{s}", s, [s, places, places], signed_field)
    check(driver, f"bfi.b{bits}", u, [u, u, places, places], inserted)


def test_operations_on_words(driver):
    def permuted(a, b, c):
        source = (b << 32 | a).to_bytes(8, "little")
        picks = [c >> shift for shift in (0, 4, 8, 12)]
        chosen = [(source[p & 7] >> 7) * 255 if p & 8 else source[p & 7] for p in picks]
        return int.from_bytes(bytes(chosen), "little")

    three = ["u32"] * 3
    check(driver, "prmt.b32", "u32", three, permuted)
    check(driver, "lop3.b32 r, a, b, c, 0x6A;", "u32", three, lambda a, b, c: a & b ^ c)
    check(driver, "shf.l.wrap.b32", "u32", three, lambda a, b, c: (b << 32 | a) << c % 32 >> 32)
    check(driver, "shf.r.clamp.b32", "u32", three, lambda a, b, c: (b << 32 | a) >> min(c, 32))
    check(driver, "add.sat.s32", "s32", ["s32"] * 2, lambda a, b: clamped(a + b, "s32"))
    check(driver, "mul24.hi.u32", "u32", three[:2], lambda a, b: a % 2**24 * (b % 2**24) >> 16)
    check(driver, "slct.u32.s32", "u32", ["u32", "u32", "s32"], lambda a, b, c: b if c < 0 else a)
    swap = "mov.b64 {lo, hi}, a; mov.b64 r, {hi, lo};"
    check(driver, swap, "u64", ["u64"], lambda a: a << 32 | a >> 32)


def test_carries(driver):
    def as_pair(code, reference):
        check(driver, f"{code} mov.b64 r, {{lo, hi}};", "u64", ["u32"] * 4, reference)

    as_pair("add.cc.u32 lo, a, c; addc.u32 hi, b, d;", lambda a, b, c, d: a + c + (b + d << 32))
    as_pair("sub.cc.u32 lo, a, c; subc.u32 hi, b, d;", lambda a, b, c, d: a - c + (b - d << 32))
    as_pair(
        "mad.lo.cc.u32 lo, a, b, c; madc.hi.u32 hi, a, b, d;",
        lambda a, b, c, d: a * b + c + (d << 32),
    )


def test_comparisons_with_boolean_operations(driver):
    for name, join in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        start, inputs = "setp.ne.u32 q, c, 0;", ["u32", "u32", [0, 1]]
        code = f"{start} setp.lo.{name}.u32 p|q, a, b, !q; selp.u32 r, 1, 0, p; @q add.u32 r, r, 2;"
        check(
            driver,
            code,
            "u32",
            inputs,
            lambda a, b, c, j=join: j(a < b, not c) + 2 * j(a >= b, not c),
        )
        code = f"{start} set.hi.{name}.f32.u32 r, a, b, q;"
        check(driver, code, "f32", inputs, lambda a, b, c, j=join: float(j(a > b, c)))


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("kind", FLOATS)
def test_rounding_modes(driver, kind, rounding):
    def exactly(operation):
        return lambda *row: rounded(operation(*map(Fraction, row)), kind, rounding)

    def root(a):
        return Fraction(math.isqrt(int(a * 4**200)), 2**200) if a > 0 else 0

    def check_rounded(name, inputs, operation):
        check(driver, f"{name}.{rounding}.{kind}", kind, [kind] * inputs, exactly(operation))

    for name in ("add", "sub", "mul"):
        check_rounded(name, 2, getattr(operator, name))
    check_rounded("div", 2, operator.truediv)
    check_rounded("fma", 3, lambda a, b, c: a * b + c)
    check_rounded("rcp", 1, lambda a: 1 / a)
    check_rounded("sqrt", 1, root)
    for other in ["s8", "u8", *INTEGERS]:
        check(driver, f"cvt.{rounding}.{kind}.{other}", kind, [other], exactly(operator.pos))
        whole, code = ROUNDINGS[rounding], f"cvt.{rounding}i.{other}.{kind}"
        check(driver, code, other, [kind], lambda a, to=other, whole=whole: clamped(whole(a), to))
    code = f"cvt.{rounding}i.{kind}.{kind}"
    check(driver, code, kind, [kind], lambda a: math.copysign(whole(a), a))
    if kind == "f32":
        check(driver, f"cvt.{rounding}.f32.f64", kind, ["f64"], exactly(operator.pos))


def test_conversions_between_integers(driver):
    for to, source in itertools.permutations(["s8", "u8", *INTEGERS], 2):
        check(driver, f"cvt.{to}.{source}", to, [source], operator.pos)
        check(driver, f"cvt.sat.{to}.{source}", to, [source], lambda a, to=to: clamped(a, to))
    check(driver, "cvt.s8.u32", "s32", ["u32"], lambda a: (a + 128) % 256 - 128)
    check(driver, "cvt.u16.s8", "u32", ["s8"], lambda a: a % 65536)


@pytest.mark.parametrize("kind", FLOATS)
def test_nans_zeros_and_subnormals(driver, kind):
    def on_odd(code, result, count, reference):
        check(driver, code, result, [kind] * count, reference, ODD_FLOATS)

    def on_test(code, count, reference):
        on_odd(f"{code}; selp.u32 r, 1, 0, p;", "u32", count, reference)

    def order(value):
        return value, math.copysign(1, value)

    for name, pick in {"min": min, "max": max}.items():
        on_odd(
            f"{name}.{kind}",
            kind,
            2,
            lambda *row, pick=pick: pick([x for x in row if x == x] or row, key=order),
        )
    for name, holds in RELATIONS.items():
        code = f"setp.{name}.{kind} p, a, b"
        on_test(code, 2, lambda a, b, holds=holds: a == a and b == b and holds(a, b))
        code = f"setp.{name}u.{kind} p, a, b"
        on_test(code, 2, lambda a, b, holds=holds: a != a or b != b or holds(a, b))
    on_test(f"setp.nan.{kind} p, a, b", 2, lambda a, b: a != a or b != b)
    tests = {"finite": math.isfinite, "infinite": math.isinf, "notanumber": math.isnan}
    for name, reference in tests.items():
        on_test(f"testp.{name}.{kind} p, a", 1, reference)
    on_odd(f"copysign.{kind}", kind, 2, lambda a, b: math.copysign(b, a))
    on_odd(f"cvt.sat.{kind}.{kind}", kind, 1, lambda a: min(a, 1.0) if a > 0 else 0.0)
    for_nan = 0 if kind == "f32" else 1 << 31
    on_odd(f"cvt.rzi.s32.{kind}", "s32", 1, lambda a: clamped(a, "s32") if a == a else for_nan)
    if kind == "f32":
        on_odd("mul.ftz.f32 r, a, 0f71800000;", kind, 1, lambda a: 0.0 if 0 < a < 1 else a * 2**100)
        on_odd("mul.ftz.f32 r, a, 0f00000200;", kind, 1, lambda a: 0.0 if a == 1 else None)
        on_odd("max.NaN.f32", kind, 2, lambda a, b: math.nan if a != a or b != b else None)


def test_indexed_branches(driver):
    code = """mov.u32 r, 5; setp.lt.u32 p, a, 3;
      table: .branchtargets first, second, third;
      @p brx.idx a, table; bra third;
      first: add.u32 r, r, 10; second: add.u32 r, r, 100; third: add.u32 r, r, 1000;"""
    check(driver, code, "u32", [[0, 1, 2, 3]], [1115, 1105, 1005, 1005].__getitem__)


@pytest.mark.parametrize("name", ["vadd.u32.u32.u32", "add.f16", "add.odd.s32", "bar.arrive"])
def test_an_unknown_instruction_is_named(driver, capfd, name):
    with pytest.raises(CudaError) as refused:
        check(driver, name, "u32", ["u32"] * 2, operator.add)
    assert refused.value.args == ("cuModuleGetFunction", 218)
    assert f"unknown instruction `{name}`" in capfd.readouterr().err


@pytest.mark.parametrize("kinds", ["u32.u32", "s32.u32", "u32.s32", "s32.s32"])
@pytest.mark.parametrize(
    ("name", "bits", "skipped"), [("dp4a", 8, 0), ("dp2a.lo", 16, 0), ("dp2a.hi", 16, 2)]
)
def test_dot_products(driver, kinds, name, bits, skipped):
    def parts(word, width, kind):
        return np.array([word], "<u4").view(f"<{'i' if kind == 's' else 'u'}{width // 8}").tolist()

    def reference(a, b, c):
        pairs = zip(parts(a, bits, kinds[0]), parts(b, 8, kinds[4])[skipped:], strict=False)
        return c + sum(x * y for x, y in pairs)

    check(driver, f"{name}.{kinds}", "u32", ["u32"] * 3, reference)
