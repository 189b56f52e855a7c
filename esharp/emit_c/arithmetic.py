"""Fortran's numeric operators, rounded as gfortran rounds them."""

from __future__ import annotations

from dataclasses import replace

from esharp.emit_c.types import scalar_name
from esharp.emit_c.values import Binding, Operations, Value, joined, name, number
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Category, Type
from esharp.options import Machine
from esharp.partition.legality import MOST_EXACT_POWER

_INSTRUCTION_SETS = "edbn"  # libmvec's letters, best first


def type_of(value: Value) -> Type:
    return Type(Category.COMPLEX, value.type.kind) if value.imaginary else value.type


class Arithmetic:
    def __init__(self, ops: Operations, machine: Machine, is_strict: bool) -> None:
        self.ops, self.is_strict = ops, is_strict
        self._vector_math = frozenset() if is_strict else machine.vector_math
        self._loaded_math = machine.loaded_math
        self.may_inline = False  # whether the speed of our own exp and log repays their size
        self.declarations: dict[str, str] = {}  # of the vector functions that it calls, by name

    def add(self, left: Value, operator: str, right: Value) -> Value:
        pairs = zip(left.parts, right.parts, strict=True)
        return joined([self.ops.infix(a, operator, b) for a, b in pairs])

    def negative(self, value: Value) -> Value:
        return joined([self.ops.prefix("-", part) for part in value.parts])

    def multiply(self, left: Value, right: Value) -> Value:
        infix = self.ops.infix
        if not left.imaginary:
            return infix(left, "*", right)
        (a, b), (c, d) = self.ops.kept(left).parts, self.ops.kept(right).parts
        real = infix(infix(a, "*", c), "-", infix(b, "*", d))
        return joined([real, infix(infix(a, "*", d), "+", infix(b, "*", c))])

    def divide(self, left: Value, right: Value) -> Value:
        ops = self.ops
        if left.imaginary:
            return self._divide_complex(left, right)
        if left.is_real:
            return ops.infix(left, "/", ops.harmless(right))
        if not (left.is_varying or right.is_varying):
            return ops.infix(left, "/", right)
        return ops.call("div", left.type, ops.spread(left).code, ops.spread(right).code, ops.on)

    def _divide_complex(self, left: Value, right: Value) -> Value:
        """Smith's method, with the operands of its two cases chosen first."""
        ops, infix = self.ops, self.ops.infix
        (a, b), (c, d) = ops.kept(left).parts, ops.kept(right).parts
        steep = ops.kept(ops.compare(self.absolute(c), "<", self.absolute(d)), "steep")
        small, large = (ops.kept(ops.select(steep, *pair)) for pair in ((c, d), (d, c)))
        ratio = ops.constant("ratio", self.divide(small, large))
        divisor = ops.constant("divisor", infix(infix(small, "*", ratio), "+", large))
        a_scaled, b_scaled = (ops.kept(infix(each, "*", ratio)) for each in (a, b))
        real = ops.select(steep, infix(a_scaled, "+", b), infix(b_scaled, "+", a))
        imaginary = ops.select(steep, infix(b_scaled, "-", a), infix(b, "-", a_scaled))
        return joined([self.divide(real, divisor), self.divide(imaginary, divisor)])

    def remainder(self, left: Value, right: Value) -> Value:
        if left.is_real and (left.is_varying or right.is_varying):
            operands = (self.ops.spread(each).code for each in (left, right))
            return self.ops.call("fmod", left.type, *operands, self.ops.on)
        if left.is_real:
            return self.library("fmod", left, right)
        left, right = self.ops.kept(left), self.ops.kept(right)
        return self.ops.infix(left, "-", self.ops.infix(self.divide(left, right), "*", right))

    def absolute(self, value: Value) -> Value:
        if value.imaginary:
            return self.library("hypot", *value.parts)
        if value.is_real:
            return self.exact("abs", "fabs", value)
        if value.is_varying:
            return self.ops.on_vectors("abs", value)
        value = self.ops.kept(value)
        is_negative = self.ops.compare(value, "<", number(0, value.type))
        return self.ops.select(is_negative, self.negative(value), value)

    def extreme(self, which: str, left: Value, right: Value) -> Value:
        if left.is_varying or right.is_varying:
            return self.ops.on_vectors(which, left, right)
        left, right = self.ops.kept(left), self.ops.kept(right)
        return self.ops.select(
            self.ops.compare(left, "<" if which == "min" else ">", right), left, right
        )

    def exact(self, for_vectors: str, for_scalars: str, *operands: Value) -> Value:
        """A real function that every implementation gives the same bits for."""
        if any(each.is_varying for each in operands):
            return self.ops.on_vectors(for_vectors, *operands)
        return _builtin(for_scalars, *operands)

    def library(self, function: str, *operands: Value) -> Value:
        """A function of libm: libmvec's version if we may, and else lane by lane."""
        ops, of = self.ops, type_of(operands[0])
        if of.category is Category.COMPLEX:
            if function == "exp" and self._vector_math and operands[0].parts[1].is_varying:
                return self._complex_exponential(operands[0])
            return self._complex_call(function, *operands)
        scalar = function + ("f" if of.kind == 4 else "")
        symbols = (
            f"_ZGV{isa}N{ops.lanes}{'v' * len(operands)}_{scalar}" for isa in _INSTRUCTION_SETS
        )
        symbol = next((each for each in symbols if each in self._vector_math), None)
        if symbol is None or not any(each.is_varying for each in operands):
            return self.scalar_call(f"__builtin_{scalar}", of, *operands)
        vector = ops.vector_name(of)
        letters = "xy"[: len(operands)]
        parameters = ", ".join(f"{vector} {each}" for each in letters)
        one_lane = f"__builtin_{scalar}({', '.join(f'{each}[lane]' for each in letters)})"
        macro = "ES_LOADED_MATH" if symbol in self._loaded_math else "ES_LINKED_MATH"
        self.declarations[f"{function}_{vector}"] = (
            f'{macro}({function}_{vector}, "{symbol}", {vector}, ({parameters}),\n'
            f"               {one_lane})"
        )
        if function in ("exp", "log") and self.may_inline and symbol[len("_ZGV")] in "edb":
            own, x = f"{function}_{vector}", ops.harmless(operands[0])
            return ops.call(f"inline_{function}", of, x.code, own, f"{own}_libm")
        if function == "atanh":  # its pole is where the others are harmless
            return ops.on_vectors(function, ops.select(ops.live, operands[0], number(0, of)))
        return ops.on_vectors(function, *map(ops.harmless, operands))

    def _complex_call(self, function: str, *operands: Value) -> Value:
        of = type_of(operands[0])
        return self.scalar_call(f"__builtin_c{function}{'f' * (of.kind == 4)}", of, *operands)

    def _complex_exponential(self, z: Value) -> Value:
        """By real functions, but in the lanes where a factor might overflow or not be finite."""
        ops, z = self.ops, self.ops.kept(z)
        (x, y), live = z.parts, ops.on
        limits = (80, "FLT_MAX") if x.type.kind == 4 else (700, "DBL_MAX")
        is_tame = ops.logical(
            ops.compare(self.absolute(x), "<=", number(limits[0], x.type)),
            "&",
            ops.compare(self.absolute(y), "<=", name(y.type, limits[1])),
        )
        ops.on = ops.constant("tame", ops.logical(ops.live, "&", is_tame)).code
        size = ops.constant("size", self.library("exp", x))
        result = ops.variable("exp", type_of(z), is_varying=True)
        turned = [ops.infix(size, "*", self.library(each, y)) for each in ("cos", "sin")]
        ops.assign(result, joined(turned))
        wild = ops.constant("wild", Value(LOGICAL, f"{live} & ~{ops.on}", is_varying=True))
        ops.on = wild.code
        with ops.out.block(f"if ({ops.any(wild.code)})"):
            ops.assign(result, ops.select(wild, self._complex_call("exp", z), result))
        ops.on = live
        return result

    def scalar_call(self, function: str, gives: Type, *operands: Value) -> Value:
        def argument(value: Value) -> str:
            if value.imaginary is None:
                return value.code
            c_type = scalar_name(value.type)
            return f"ES_COMPLEX({c_type}, {value.code}, {value.imaginary.code})"

        def call(*scalars: Value) -> Value:
            code = f"{function}({', '.join(map(argument, scalars))})"
            if gives.category is Category.INTEGER:
                return self.ops.cast(Value(gives, code), scalar_name(gives))
            if gives.category is Category.REAL:
                return Value(gives, code)
            result, part = self.ops.names.fresh("z"), Type(Category.REAL, gives.kind)
            self.ops.out.line(f"const _Complex {scalar_name(part)} {result} = {code};")
            return joined([name(part, f"(__{each}__ {result})") for each in ("real", "imag")])

        return self.ops.lane_by_lane(gives, call, *operands)

    def power(self, base: Value, exponent: Value, known: int | None) -> Value:
        """`known` is the value of an integer exponent that is constant."""
        of = type_of(base)
        if exponent.type.category is not Category.INTEGER:
            return self.library("pow", base, exponent)
        if known is not None and self._may_multiply_out(of, known):
            return self._multiplied_out(base, known)
        if of.category is Category.INTEGER:
            return self._integer_power(base, exponent)
        if of.category is Category.REAL and exponent.type.kind <= 4:
            if known is None and base.is_varying and not exponent.is_varying:
                return self._squared_and_multiplied(base, exponent)
            return self.scalar_call(
                f"__builtin_powi{'f' if of.kind == 4 else ''}", of, base, exponent
            )
        exponent = self.ops.convert(exponent, INDEX if exponent.type == INDEX else INTEGER)
        function = f"_gfortran_pow_{of.category.value[0]}{of.kind}_i{exponent.type.kind}"
        return self.scalar_call(function, of, base, exponent)

    def _integer_power(self, base: Value, exponent: Value) -> Value:
        ops, of = self.ops, base.type
        is_shift = base.code.rstrip("L") == "2"
        if not (is_shift or base.is_varying or exponent.is_varying):
            return self.scalar_call("es_integer_power", of, base, exponent)
        exponent = ops.kept(exponent if is_shift else ops.spread(exponent), "exponent")
        none, one, zero = number(0, exponent.type), number(1, of), number(0, of)
        is_negative = ops.compare(exponent, "<", none)
        if is_shift:
            is_past = ops.compare(exponent, ">=", number(8 * of.kind, exponent.type))
            places = ops.infix(ops.convert(exponent, of), "&", number(8 * of.kind - 1, of))
            power = ops.infix(ops.spread(one) if places.is_varying else one, "<<", places)
            return ops.select(ops.logical(is_negative, "|", is_past), zero, power)
        square, power = (ops.variable(wish, of, True) for wish in ("square", "power"))
        bits, lowest = ops.variable("bits", exponent.type, True), number(1, exponent.type)
        ops.assign(square, base)
        # Of 1 and -1, only the exponent's last bit matters. Any other number's inverse is 0.
        is_unit = ops.kept(ops.compare(self.absolute(square), "==", one), "unit")
        ops.assign(
            power, ops.select(ops.logical(is_negative, "&", ops.negation(is_unit)), zero, one)
        )
        counts = ops.logical(ops.live, "&", ops.negation(is_negative))
        ops.assign(
            bits,
            ops.select(
                is_unit, ops.infix(exponent, "&", lowest), ops.select(counts, exponent, none)
            ),
        )
        with ops.out.block(f"while ({ops.any(ops.compare(bits, '!=', none).code)})"):
            is_odd = ops.compare(ops.infix(bits, "&", lowest), "!=", none)
            ops.assign(power, ops.select(is_odd, ops.infix(power, "*", square), power))
            ops.assign(square, ops.infix(square, "*", square))
            ops.assign(bits, ops.infix(bits, ">>", lowest))
        return power

    def _may_multiply_out(self, of: Type, exponent: int) -> bool:
        if of.category is Category.INTEGER:
            return exponent >= 0
        if of.category is Category.COMPLEX and self.is_strict:
            return -1 <= exponent <= 2  # libgfortran does the rest, with other signs of zero
        return abs(exponent) <= (MOST_EXACT_POWER if self.is_strict else 256)

    def _multiplied_out(self, base: Value, exponent: int) -> Value:
        one = number(1, type_of(base))
        if exponent < 0:
            return self.divide(one, self._multiplied_out(base, -exponent))
        if exponent < 2:
            return base if exponent else one
        base = self.ops.kept(base)
        half = self.ops.kept(self._multiplied_out(base, exponent // 2))
        square = self.multiply(half, half)
        return self.multiply(base, square) if exponent % 2 else square

    def _squared_and_multiplied(self, base: Value, exponent: Value) -> Value:
        """The same products as libgcc's powi makes."""
        ops = self.ops
        exponent = ops.kept(exponent)
        square, result = (ops.variable(wish, base.type, True) for wish in ("square", "power"))
        ops.assign(square, ops.harmless(base))
        ops.assign(result, number(1, base.type))
        bits = ops.names.fresh("bits")
        with ops.out.block(f"for (int64_t {bits} = __builtin_labs({exponent.code}); {bits};)"):
            ops.out.line(f"if ({bits} & 1) {result.code} *= {square.code};")
            ops.out.line(f"{bits} >>= 1;")
            ops.out.line(f"if ({bits}) {square.code} *= {square.code};")
        ops.out.line(f"if ({exponent.code} < 0) {result.code} = 1 / {result.code};")
        return result

    def rounded_now(self, value: Value) -> Value:
        """Keeps a product in parentheses from fusing with the sum around it."""
        if self.is_strict or not value.is_real:
            return value
        kept = (replace(p, code=f"ES_ROUNDED({p.code})", binding=Binding.CALL) for p in value.parts)
        return joined(list(kept))


def _builtin(function: str, *operands: Value) -> Value:
    of = operands[0].type
    arguments = ", ".join(each.code for each in operands)
    return Value(of, f"__builtin_{function}{'f' if of.kind == 4 else ''}({arguments})")
