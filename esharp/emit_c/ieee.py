"""The elemental functions of the module ieee_arithmetic.

A real is classified by its bits, as integers. That raises no exception, even for a signalling NaN.
"""

from __future__ import annotations

from collections.abc import Callable

from esharp.emit_c.arithmetic import Arithmetic
from esharp.emit_c.types import scalar_name
from esharp.emit_c.values import Value, number
from esharp.ir.entities import INTEGER, Category, Type
from esharp.ir.intrinsics import IEEE_CLASSES, IEEE_COMPARISONS

# Every C library gives the same bits for these. Their arguments take the type of the result.
_IN_LIBM = {
    "ieee_logb": "logb",
    "ieee_rint": "rint",
    "ieee_rem": "remainder",
    "ieee_next_after": "nextafter",
    "ieee_fma": "fma",
    "ieee_max_num": "fmax",
    "ieee_min_num": "fmin",
}


class _Format:
    """The bits of some positive values of one real kind."""

    def __init__(self, kind: int) -> None:
        fraction_bits = 23 if kind == 4 else 52
        self.sign = 1 << 8 * kind - 1
        self.tiny = 1 << fraction_bits
        self.infinity = self.sign - self.tiny
        self.quiet_nan = self.infinity + self.tiny // 2

    def sizes(self, ieee_class: str) -> tuple[int, int]:
        """The least and the greatest magnitude in a class."""
        return {
            "zero": (0, 0),
            "denormal": (1, self.tiny - 1),
            "normal": (self.tiny, self.infinity - 1),
            "inf": (self.infinity, self.infinity),
            "signaling_nan": (self.infinity + 1, self.quiet_nan - 1),
            "quiet_nan": (self.quiet_nan, self.sign - 1),
            "other_value": (1, 0),
        }[_without_sign(ieee_class)]

    def example(self, ieee_class: str) -> int:
        """What gfortran's `ieee_value` gives, but for the normal numbers."""
        size = {
            "denormal": self.tiny // 2,
            "inf": self.infinity,
            "signaling_nan": self.infinity + self.tiny // 4,
            "quiet_nan": self.quiet_nan,
        }.get(_without_sign(ieee_class), 0)
        return size - self.sign if "negative" in ieee_class else size


def _without_sign(ieee_class: str) -> str:
    return ieee_class.removeprefix("ieee_").removeprefix("positive_").removeprefix("negative_")


class Ieee:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.math, self.ops = arithmetic, arithmetic.ops

    def apply(self, name: str, gives: Type, operands: list[Value]) -> Value:
        if name in _IN_LIBM:
            return self.math.library(
                _IN_LIBM[name], *(self.ops.convert(x, gives) for x in operands)
            )
        if name in IEEE_COMPARISONS:
            operator = IEEE_COMPARISONS[name].replace("/=", "!=")
            return self.ops.compare(operands[0], operator, operands[1])
        method: Callable[..., Value] = getattr(self, name.removeprefix("ieee"))
        return method(*operands)

    def _bits(self, x: Value) -> Value:
        return self.ops.reinterpret(x, Type(Category.INTEGER, x.type.kind))

    def _size(self, x: Value) -> Value:
        bits = self._bits(x)
        mask = number(_Format(x.type.kind).sign - 1, bits.type)
        return self.ops.kept(self.ops.infix(bits, "&", mask), "size")

    def _test(self, size: Value, operator: str, limit: int) -> Value:
        return self.ops.compare(size, operator, number(limit, size.type))

    def _is_nan(self, x: Value) -> Value:
        return self._test(self._size(x), ">", _Format(x.type.kind).infinity)

    def _is_finite(self, x: Value) -> Value:
        return self._test(self._size(x), "<", _Format(x.type.kind).infinity)

    def _signbit(self, x: Value) -> Value:
        return self._test(self._bits(x), "<", 0)

    def _is_negative(self, x: Value) -> Value:
        x = self.ops.kept(x)
        return self.ops.logical(self._signbit(x), "&", self.ops.negation(self._is_nan(x)))

    def _is_normal(self, x: Value) -> Value:
        size, of = self._size(x), _Format(x.type.kind)
        is_full = self.ops.logical(self._test(size, ">=", of.tiny), "|", self._test(size, "==", 0))
        return self.ops.logical(is_full, "&", self._test(size, "<", of.infinity))

    def _unordered(self, x: Value, y: Value) -> Value:
        return self.ops.logical(self._is_nan(x), "|", self._is_nan(y))

    def _class(self, x: Value, ieee_class: Value) -> Value:
        ops, x, name = self.ops, self.ops.kept(x), IEEE_CLASSES[int(ieee_class.code)]
        size, (least, most) = self._size(x), _Format(x.type.kind).sizes(name)
        is_within = ops.logical(self._test(size, ">=", least), "&", self._test(size, "<=", most))
        if name.endswith("nan"):
            return is_within
        has_sign = self._test(self._bits(x), "<" if "negative" in name else ">=", 0)
        return ops.logical(is_within, "&", has_sign)

    def _value(self, x: Value, ieee_class: Value) -> Value:
        name = IEEE_CLASSES[int(ieee_class.code)]
        if _without_sign(name) == "normal":
            value = number(-42 if "negative" in name else 42, x.type)
        else:
            bits = number(_Format(x.type.kind).example(name), Type(Category.INTEGER, x.type.kind))
            value = self.ops.reinterpret(bits, x.type)
        return self.ops.spread(value) if x.is_varying else value

    def _copy_sign(self, x: Value, y: Value) -> Value:
        if y.type != x.type:
            y = self.ops.select(self._signbit(y), number(-1, x.type), number(1, x.type))
        return self.math.exact("copysign", "copysign", x, y)

    def _scalb(self, x: Value, i: Value) -> Value:
        if i.type.kind > INTEGER.kind:
            i = self.math.extreme("min", i, number(2**31 - 1, i.type))
            i = self.math.extreme("max", i, number(1 - 2**31, i.type))
        return self.math.scalar_call(f"es_scale_{scalar_name(x.type)}", x.type, x, i)
