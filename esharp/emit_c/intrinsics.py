"""The elemental intrinsics, each with the result that gfortran gives."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.ieee import Ieee
from esharp.emit_c.types import part_type, scalar_name
from esharp.emit_c.values import Binding, Value, joined, number
from esharp.ir.entities import INTEGER, Type
from esharp.ir.intrinsics import IEEE_FUNCTIONS, IN_DEGREES, LIBM

# Defined in esharp_scalars.h: for each real kind, and for integers of a given width.
_OF_REALS = {"erfc_scaled", "exponent", "fraction", "nearest", "rrspacing", "scale"}
_OF_REALS |= {"set_exponent", "spacing"}
_BIT_COUNTS = ("leadz", "popcnt", "poppar", "trailz")
_OF_BITS = ("dshiftl", "dshiftr", "ishftc", "maskl", "maskr", *_BIT_COUNTS)
_BITWISE = {"iand": "&", "ior": "|", "ieor": "^"}
_ROUNDINGS = {"aint": "trunc", "anint": "round"}
_UNSIGNED_ORDER = {"bge": ">=", "bgt": ">", "ble": "<=", "blt": "<"}
_STATUSES = {"is_iostat_end": -1, "is_iostat_eor": -2}
# For each real kind, as gfortran rounds them.
_DEGREES_IN_A_RADIAN = {4: "57.2957763671875f", 8: "57.29577951308232"}
_RIGHT_ANGLE = {4: "1.57079637f", 8: "1.5707963267948966"}


def _of_kind(constant: dict[int, str], of: Type) -> Value:
    return Value(of, constant[of.kind], binding=Binding.NAME)


class Intrinsics:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.math, self.ops = arithmetic, arithmetic.ops

    def apply(self, name: str, gives: Type, operands: list[Value]) -> Value:
        ops, math, first = self.ops, self.math, operands[0]
        if name in ("int", "real", "logical", "narrow"):
            return ops.convert(first, gives)
        if name in LIBM:
            return math.library(LIBM[name], *operands)
        if name in IEEE_FUNCTIONS:
            return Ieee(math).apply(name, gives, operands)
        if name in IN_DEGREES:
            angle = math.library(IN_DEGREES[name], *operands)
            return ops.infix(angle, "*", _of_kind(_DEGREES_IN_A_RADIAN, gives))
        if name in ("sind", "cosd", "tand"):
            return math.scalar_call(f"_gfortran_{name}_r{gives.kind}", gives, first)
        if name in ("bessel_jn", "bessel_yn"):
            function = f"__builtin_{name[-2:]}{'f' if gives.kind == 4 else ''}"
            return math.scalar_call(function, gives, *operands)
        if name in _STATUSES:
            return ops.compare(first, "==", number(_STATUSES[name], first.type))
        if name in _ROUNDINGS:
            return math.exact(_ROUNDINGS[name], _ROUNDINGS[name], ops.convert(first, gives))
        if name in _BITWISE:
            return ops.infix(first, _BITWISE[name], operands[1])
        if name in _UNSIGNED_ORDER:
            return self._compare_unsigned(first, _UNSIGNED_ORDER[name], operands[1])
        if name in _OF_REALS:
            return math.scalar_call(f"es_{name}_{scalar_name(first.type)}", gives, *operands)
        if name in _BIT_COUNTS and first.is_varying:
            return ops.convert(ops.on_vectors(name, first), gives)
        if name in _OF_BITS and not any(each.is_varying for each in operands):
            width = number(8 * (gives if name.startswith("mask") else first.type).kind, INTEGER)
            size = [width] if name == "ishftc" and len(operands) == 2 else []
            return math.scalar_call(f"es_{name}", gives, width, *operands, *size)
        if name in ("min", "max"):
            alike = (ops.convert(each, gives) for each in operands)
            return reduce(lambda a, b: math.extreme(name, a, b), alike)
        method: Callable[..., Value] = getattr(self, f"_{name}")
        return method(gives, *operands)

    def _abs(self, _: Type, a: Value) -> Value:
        return self.math.absolute(a)

    def _nint(self, gives: Type, a: Value) -> Value:
        ops = self.ops
        if gives.kind > INTEGER.kind:
            return ops.convert(self.math.exact("round", "round", a), gives)
        if a.is_varying:
            return ops.convert(ops.on_vectors("nint", a, gives=INTEGER), gives)
        return ops.convert(Value(INTEGER, f"es_nint32({ops.kept(a).code})"), gives)

    def _floor(self, gives: Type, a: Value) -> Value:
        if a.is_varying and gives == INTEGER:
            return self.ops.on_vectors("floor32", a, gives=gives)
        return self._truncated_or_next(gives, a, "<=", "-")

    def _ceiling(self, gives: Type, a: Value) -> Value:
        if a.is_varying and gives == INTEGER:
            return self.ops.on_vectors("ceiling32", a, gives=gives)
        return self._truncated_or_next(gives, a, ">=", "+")

    def _truncated_or_next(self, gives: Type, a: Value, test: str, step: str) -> Value:
        """As gfortran finds them, which shows where the result is out of range."""
        ops, a = self.ops, self.ops.kept(a)
        whole = ops.kept(ops.convert(a, gives), "whole")
        is_right = ops.compare(ops.convert(whole, a.type), test, a)
        return ops.select(is_right, whole, ops.infix(whole, step, number(1, gives)))

    def _aimag(self, _: Type, z: Value) -> Value:
        return z.parts[1]

    def _conjg(self, _: Type, z: Value) -> Value:
        return joined([z.real, self.math.negative(z.parts[1])])

    def _cmplx(self, gives: Type, x: Value, y: Value | None = None) -> Value:
        if y is None:
            return self.ops.convert(x, gives)
        return joined([self.ops.convert(each, part_type(gives)) for each in (x, y)])

    def _dprod(self, gives: Type, x: Value, y: Value) -> Value:
        return self.ops.infix(self.ops.convert(x, gives), "*", self.ops.convert(y, gives))

    def _sqrt(self, _: Type, x: Value) -> Value:
        if x.imaginary:
            return self.math.library("sqrt", x)
        return self.math.exact("sqrt", "sqrt", self.ops.harmless(x))

    def _cotan(self, gives: Type, x: Value) -> Value:
        ops, math = self.ops, self.math
        if x.imaginary:
            x = ops.kept(x)
            return math.divide(math.library("cos", x), math.library("sin", x))
        return math.negative(math.library("tan", ops.infix(x, "+", _of_kind(_RIGHT_ANGLE, gives))))

    def _cotand(self, gives: Type, x: Value) -> Value:
        turned = self.ops.infix(x, "+", number(90, gives))
        return self.math.negative(self.apply("tand", gives, [turned]))

    def _isnan(self, _: Type, x: Value) -> Value:
        x = self.ops.kept(x)
        return self.ops.compare(x, "!=", x)

    def _merge(self, _: Type, chosen: Value, other: Value, mask: Value) -> Value:
        return self.ops.select(mask, chosen, other)

    def _dim(self, gives: Type, x: Value, y: Value) -> Value:
        ops, zero = self.ops, number(0, gives)
        excess = ops.kept(ops.infix(ops.convert(x, gives), "-", ops.convert(y, gives)))
        return ops.select(ops.compare(excess, "<=", zero), zero, excess)

    def _sign(self, gives: Type, a: Value, b: Value) -> Value:
        if a.is_real:
            return self.math.exact("copysign", "copysign", a, b)
        size = self.ops.kept(self.math.absolute(a))
        return self.ops.select(self._is_negative(b), self.math.negative(size), size)

    def _mod(self, gives: Type, a: Value, p: Value) -> Value:
        return self.math.remainder(self.ops.convert(a, gives), self.ops.convert(p, gives))

    def _modulo(self, gives: Type, a: Value, p: Value) -> Value:
        ops, zero = self.ops, number(0, gives)
        p = ops.kept(ops.convert(p, gives))
        rest = ops.kept(self._mod(gives, a, p), "rest")
        signs_differ = ops.logical(self._is_negative(rest), "^", self._is_negative(p))
        moved = ops.select(signs_differ, ops.infix(rest, "+", p), rest)
        if rest.is_real:
            zero = self._sign(gives, zero, p)
        return ops.select(ops.compare(rest, "!=", number(0, gives)), moved, zero)

    def _is_negative(self, value: Value) -> Value:
        return self.ops.compare(value, "<", number(0, value.type))

    def _transfer(self, gives: Type, source: Value, _mold: Value) -> Value:
        return self.ops.reinterpret(source, gives)

    def _wrap(self, gives: Type, i: Value, n: Value) -> Value:
        i, n = self.ops.kept(self.ops.convert(i, gives)), self.ops.convert(n, gives)
        return self.ops.select(self.ops.compare(i, ">=", n), self.ops.infix(i, "-", n), i)

    def _quotient(self, gives: Type, i: Value, n: Value) -> Value:
        return self.math.divide(self.ops.convert(i, gives), self.ops.convert(n, gives))

    def _remainder(self, gives: Type, i: Value, n: Value) -> Value:
        return self._mod(gives, i, n)

    def _not(self, _: Type, i: Value) -> Value:
        return self.ops.prefix("~", i)

    def _merge_bits(self, _: Type, i: Value, j: Value, mask: Value) -> Value:
        ops, mask = self.ops, self.ops.kept(mask)
        return ops.infix(ops.infix(i, "&", mask), "|", ops.infix(j, "&", ops.prefix("~", mask)))

    def _shifted(self, i: Value, operator: str, places: Value, *, is_signed: bool = False) -> Value:
        """By any number of places up to the width. C's shifts stop one short of that."""
        ops, of, width = self.ops, i.type, 8 * i.type.kind
        if places.code.isdigit() and int(places.code) < width:
            is_whole = None
        else:
            places = ops.kept(places)
            is_whole = ops.compare(places, ">=", number(width, places.type))
            places = ops.select(is_whole, number(width - 1, places.type), places)
        if i.is_varying or places.is_varying:
            signed, unsigned = ops.vector_name(of), ops.vector_name(of, "u")
            i = ops.spread(i)
        else:
            signed, unsigned = scalar_name(of), f"u{scalar_name(of)}"
        if places.is_varying:
            places = ops.cast(ops.convert(places, of), signed if is_signed else unsigned)
        bits = ops.cast(i, signed if is_signed else unsigned)
        result = ops.cast(ops.infix(bits, operator, places), signed)
        return result if is_signed or not is_whole else ops.select(is_whole, number(0, of), result)

    def _shiftl(self, _: Type, i: Value, shift: Value) -> Value:
        return self._shifted(i, "<<", shift)

    def _shiftr(self, _: Type, i: Value, shift: Value) -> Value:
        return self._shifted(i, ">>", shift)

    def _shifta(self, _: Type, i: Value, shift: Value) -> Value:
        return self._shifted(i, ">>", shift, is_signed=True)

    def _ishft(self, _: Type, i: Value, shift: Value) -> Value:
        digits = shift.code.strip("(-L)")
        if digits.isdigit():
            return self._shifted(
                i, ">>" if "-" in shift.code else "<<", number(int(digits), INTEGER)
            )
        i, shift = self.ops.kept(i), self.ops.kept(shift)
        places = self.ops.kept(self.math.absolute(shift), "places")
        right, left = self._shifted(i, ">>", places), self._shifted(i, "<<", places)
        return self.ops.select(self._is_negative(shift), right, left)

    def _bit(self, of: Type, position: Value) -> Value:
        return self._shifted(number(1, of), "<<", position)

    def _btest(self, _: Type, i: Value, position: Value) -> Value:
        bit = self.ops.infix(i, "&", self._bit(i.type, position))
        return self.ops.compare(bit, "!=", number(0, i.type))

    def _ibset(self, gives: Type, i: Value, position: Value) -> Value:
        return self.ops.infix(i, "|", self._bit(gives, position))

    def _ibclr(self, gives: Type, i: Value, position: Value) -> Value:
        return self.ops.infix(i, "&", self.ops.prefix("~", self._bit(gives, position)))

    def _ibits(self, gives: Type, i: Value, position: Value, length: Value) -> Value:
        return self.ops.infix(self._shifted(i, ">>", position), "&", self._maskr(gives, length))

    def _maskr(self, gives: Type, count: Value) -> Value:
        return self.ops.prefix("~", self._shifted(number(-1, gives), "<<", count))

    def _maskl(self, gives: Type, count: Value) -> Value:
        return self.ops.prefix("~", self._shifted(number(-1, gives), ">>", count))

    def _rest_of(self, whole: Value, part: Value) -> Value:
        if whole.code.isdigit() and part.code.isdigit():
            return number(int(whole.code) - int(part.code), INTEGER)
        return self.ops.infix(
            self.ops.convert(whole, INTEGER), "-", self.ops.convert(part, INTEGER)
        )

    def _dshiftl(self, gives: Type, i: Value, j: Value, shift: Value) -> Value:
        shift = self.ops.kept(shift)
        rest = self._rest_of(number(8 * gives.kind, INTEGER), shift)
        return self.ops.infix(self._shifted(i, "<<", shift), "|", self._shifted(j, ">>", rest))

    def _dshiftr(self, gives: Type, i: Value, j: Value, shift: Value) -> Value:
        return self._dshiftl(gives, i, j, self._rest_of(number(8 * gives.kind, INTEGER), shift))

    def _ishftc(self, gives: Type, i: Value, shift: Value, size: Value | None = None) -> Value:
        ops, i = self.ops, self.ops.kept(i)
        size = ops.kept(ops.convert(size or number(8 * gives.kind, INTEGER), INTEGER))
        left = ops.kept(ops.convert(shift, INTEGER))
        if not left.code.isdigit():
            left = ops.kept(ops.select(self._is_negative(left), ops.infix(left, "+", size), left))
        field = ops.kept(self._maskr(gives, size), "field")
        bits = ops.kept(ops.infix(i, "&", field), "bits")
        wrapped = self._shifted(bits, ">>", self._rest_of(size, left))
        turned = ops.infix(self._shifted(bits, "<<", left), "|", wrapped)
        return self._merge_bits(gives, turned, i, field)

    def _compare_unsigned(self, i: Value, operator: str, j: Value) -> Value:
        sign_bit = number(-(1 << 8 * i.type.kind - 1), i.type)
        flipped = [self.ops.infix(each, "^", sign_bit) for each in (i, j)]
        return self.ops.compare(flipped[0], operator, flipped[1])
