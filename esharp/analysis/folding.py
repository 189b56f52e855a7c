"""Works out constant expressions, for callers that have no gfortran to do it.

gfortran rounds the exact result of each operation. So functions are computed in extended precision.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from esharp.analysis.numpy_formats import numpy_format
from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.dtypes import dtype_of
from esharp.ir.entities import Attribute, Category, Symbol, Type
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    StructureConstructor,
    Triplet,
    Unary,
)
from esharp.ir.walk import children, descendants
from esharp.reasons import Reason, Refusal

Array = np.ndarray[Any, Any]  # with Fortran's axes, in Fortran's order of subscripts
Counters = Mapping[Symbol, int | Array]

_OPERATORS: dict[str, Callable[..., Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide},
    **{"==": np.equal, "/=": np.not_equal, "<": np.less, "<=": np.less_equal},
    **{">": np.greater, ">=": np.greater_equal, ".and.": np.logical_and, ".or.": np.logical_or},
    **{".eqv.": np.equal, ".neqv.": np.not_equal},
}
_ROUNDED: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "log", "log10", "hypot", "abs")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{n}": getattr(np, f"arc{n}") for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "atan2": np.arctan2,
}
_EXACT: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("int", "real", "logical"), lambda x: x),
    **{"sqrt": np.sqrt, "aimag": np.imag, "conjg": np.conj, "transpose": np.transpose},
    **{"floor": np.floor, "ceiling": np.ceil, "aint": np.trunc, "mod": np.fmod, "modulo": np.mod},
    **{"iand": np.bitwise_and, "ior": np.bitwise_or, "ieor": np.bitwise_xor, "not": np.invert},
    **dict.fromkeys(("nint", "anint"), lambda x: np.trunc(_wide(x) + np.copysign(0.5, x))),
    "max": lambda *each: reduce(np.maximum, each),
    "min": lambda *each: reduce(np.minimum, each),
    "merge": lambda chosen, other, mask: np.where(mask, chosen, other),
    "cmplx": lambda real, imaginary=0: real + 1j * _wide(np.asarray(imaginary)),
    "sign": lambda size, sign: np.where(np.signbit(sign), -abs(size), abs(size)),
    "huge": lambda x: (np.iinfo if x.dtype.kind == "i" else np.finfo)(x.dtype).max,
    "tiny": lambda x: np.finfo(x.dtype).tiny,
    "epsilon": lambda x: np.finfo(x.dtype).eps,
}
_OF_ONE_ARGUMENT: dict[str, Callable[..., Any]] = {
    "sum": lambda x: np.cumsum(x.ravel("F"))[-1],
    "product": lambda x: np.cumprod(x.ravel("F"))[-1],
    **{"maxval": np.max, "minval": np.min, "any": np.any, "all": np.all, "count": np.count_nonzero},
    **{name: np.vectorize(getattr(math, name)) for name in ("gamma", "erf", "erfc")},
    "log_gamma": np.vectorize(math.lgamma),
}


def constant_bytes(expr: Expr) -> bytes:
    """As they lie in memory. Raises Refusal if it cannot work them out."""
    with np.errstate(all="ignore"):
        return _Folder().value(expr, {}).tobytes("F")


def initial_bytes(variable: Symbol) -> bytes:
    """The same for a variable's initial value: just one element, if that is a scalar."""
    with np.errstate(all="ignore"):
        value = _Folder().initial(variable, variable.initial, {})
    return (value if any(value.strides) else value.flat[:1]).tobytes("F")


class _Folder:
    def __init__(self) -> None:
        self._named: dict[Symbol, Array] = {}

    def value(self, expr: Expr, counters: Counters) -> Array:
        known = integer_value(expr)
        return _as(self._unrounded(expr, counters) if known is None else known, expr.type)

    def initial(self, symbol: Symbol, given: Expr | None, counters: Counters) -> Array:
        shape = constant_shape(make.variable(symbol))
        if shape is None or not (given or symbol.type.derived):
            raise _unknown(symbol.name)
        if given:
            return np.broadcast_to(_as(self.value(given, counters), symbol.type), shape)
        return np.broadcast_to(self._structure(symbol.type, (), counters), shape)

    def _unrounded(self, expr: Expr, counters: Counters) -> Any:
        match expr:
            case Literal(value=str(digits)) if expr.type.category is Category.REAL:
                return float(digits) if expr.type.kind == 8 else np.longdouble(digits)
            case Literal():
                return expr.value
            case Designator(substring=None):
                return self._designator(expr, counters)
            case Unary():
                operand = self.value(expr.operand, counters)
                if expr.operator == ".not.":
                    return np.logical_not(operand)
                return -operand if expr.operator == "-" else operand
            case Binary():
                return self._binary(expr, counters)
            case Intrinsic():
                return self._intrinsic(expr, counters)
            case ArrayConstructor():
                items = (_as(x, expr.type).ravel("F") for x in self._items(expr.items, counters))
                return np.concatenate([np.zeros(0, _dtype(expr.type)), *items])
            case StructureConstructor():
                return self._structure(expr.type, expr.values, counters)
        raise _unknown("a constant")

    def _items(self, items: Sequence[Expr | ImpliedDo], counters: Counters) -> Iterator[Array]:
        for item in items:
            if isinstance(item, Expr):
                yield self.value(item, counters)
                continue
            trips, first = self._range(item.start, item.stop, item.step, counters), item.items[0]
            if len(item.items) == 1 and isinstance(first, Expr) and _is_arithmetic(first):
                at_once = self.value(first, {**counters, item.variable: np.array(trips)})
                yield np.broadcast_to(at_once, len(trips))
                continue
            for trip in trips:
                yield from self._items(item.items, {**counters, item.variable: trip})

    def _range(self, start: Expr, stop: Expr, step: Expr | None, counters: Counters) -> range:
        first, last, by = (int(self.value(x, counters)) for x in (start, stop, step or make.ONE))
        return range(first, last + (1 if by > 0 else -1), by)

    def _structure(self, of: Type, values: Sequence[Expr | None], counters: Counters) -> Array:
        assert of.derived is not None
        result, parts = np.zeros((), _dtype(of)), of.derived.components
        for part, given in zip(parts, values or [None] * len(parts), strict=True):
            given = given or part.initial
            if isinstance(given, Literal) and part.type.category is Category.CHARACTER:
                result[part.name] = str(given.value).encode("latin-1").ljust(result.itemsize)
            else:
                result[part.name] = self.initial(part, given, counters).T
        return result

    def _designator(self, expr: Designator, counters: Counters) -> Any:
        root = expr.root
        if root in counters:
            return counters[root]
        if not root.has(Attribute.PARAMETER):
            raise _unknown(root.name)
        if root not in self._named:
            self._named[root] = self.initial(root, root.initial, {})
        value = self._named[root]
        for part in expr.parts:
            if part.symbol is not root:
                axes = range(-part.symbol.rank, 0)
                value = np.moveaxis(value[part.symbol.name], axes, axes[::-1])
            before = value.ndim - part.symbol.rank
            for axis, each in reversed(list(enumerate(part.subscripts or ()))):
                lower, upper = (d := part.symbol.dimensions[axis]).lower or make.ONE, d.upper
                if isinstance(each, Triplet):
                    ends = each.lower or lower, each.upper or upper or lower
                    chosen = np.array(self._range(*ends, each.stride, counters), np.int64)
                else:
                    chosen = self.value(each, counters)
                value = np.asarray(value.take(chosen - self.value(lower, {}), before + axis))
        return value

    def _binary(self, expr: Binary, counters: Counters) -> Any:
        left, right = self.value(expr.left, counters), self.value(expr.right, counters)
        is_integer = expr.type.category is Category.INTEGER
        if expr.operator == "**" and is_integer:
            return np.where((right < 0) & (abs(left) != 1), 0, _as(left, expr.type) ** abs(right))
        if expr.operator == "**":
            exponent = right if right.dtype.kind == "i" else _as(right, expr.type)
            return _wide(_as(left, expr.type)) ** exponent
        if expr.operator not in _OPERATORS:
            raise _unknown("a string")
        if expr.type.category is not Category.LOGICAL:
            left, right = _as(left, expr.type), _as(right, expr.type)
        if expr.operator == "/" and is_integer:
            return (left - np.fmod(left, right)) // right
        if expr.type.category is Category.COMPLEX and expr.operator in "*/":
            left = _wide(left)
        return _OPERATORS[expr.operator](left, right)

    def _intrinsic(self, expr: Intrinsic, counters: Counters) -> Any:
        given = [self.value(each, counters) for each in expr.arguments if each]
        if expr.name in _ROUNDED:
            return _ROUNDED[expr.name](*map(_wide, given))
        if expr.name in _EXACT:
            return _EXACT[expr.name](*given)
        if expr.name in _OF_ONE_ARGUMENT and len(given) == 1 and given[0].size:
            return _OF_ONE_ARGUMENT[expr.name](*given)
        if expr.name == "spread":
            axis = int(given[1]) - 1
            return np.expand_dims(given[0], axis).repeat(max(int(given[2]), 0), axis)
        if expr.name == "reshape" and not expr.arguments[2]:
            order = given[2] - 1 if expr.arguments[3] else np.arange(len(given[1]))
            filled = given[0].ravel("F")[: given[1].prod()].reshape(given[1][order], order="F")
            return filled.transpose(np.argsort(order))
        raise _unknown(f"a constant {expr.name}")


def _is_arithmetic(expr: Expr) -> bool:
    """Whether NumPy can work it out for all the trips of an implied DO at once."""
    return not any(
        each.rank or each.type.derived or (isinstance(each, Designator) and children(each))
        for each in descendants(expr)
    )


def _dtype(of: Type) -> np.dtype[Any]:
    if of.kind > 8:
        raise Refusal(Reason.WIDE_KIND, f"a constant is of kind {of.kind}")
    return dtype_of(numpy_format(of))


def _as(value: Any, of: Type) -> Array:
    drops_a_part = np.iscomplexobj(value) and of.category is not Category.COMPLEX
    return np.asarray(np.real(value) if drops_a_part else value).astype(_dtype(of))


def _wide(value: Array) -> Array:
    return value.astype(np.clongdouble if value.dtype.kind == "c" else np.longdouble)


def _unknown(what: str) -> Refusal:
    return Refusal(Reason.UNSUPPORTED, f"only gfortran can work out the value of {what}")
