"""The values of integer constant expressions, and the shapes that are known when we compile."""

from __future__ import annotations

import math
import operator
import os
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from esharp.ir.entities import Attribute, Category, Shape, Symbol
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Designator,
    Expr,
    ImpliedDo,
    Intrinsic,
    Literal,
    Triplet,
    Unary,
)
from esharp.ir.intrinsics import LOCATIONS, SIGNATURES, Family, argument_of


class _RealModel(NamedTuple):
    digits: int
    precision: int
    range: int
    minexponent: int
    maxexponent: int


_REAL_MODELS = {
    4: _RealModel(24, 6, 37, -125, 128),
    8: _RealModel(53, 15, 307, -1021, 1024),
    10: _RealModel(64, 18, 4931, -16381, 16384),
    16: _RealModel(113, 33, 4931, -16381, 16384),
}
REAL_KINDS = (4, 8, 10, 16) if os.uname().machine == "x86_64" else (4, 8, 16)
_INTEGER_RANGES = {1: 2, 2: 4, 4: 9, 8: 18, 16: 38}
_LONGEST_ARRAY = 100_000  # longer constructors are not worth listing

_Indices = Mapping[Symbol, int]  # the values of the implied-DO variables around an expression
_NO_INDICES: _Indices = {}
_parameters: WeakKeyDictionary[Symbol, list[int] | None] = WeakKeyDictionary()


def integer_value(expr: Expr | None) -> int | None:
    """The value of a scalar integer constant expression; None if it is not one, or if unsure."""
    return _value(expr, _NO_INDICES)


def known_truth(condition: Expr) -> bool | None:
    """What constants make of a scalar condition. One may settle an .and. or an .or. by itself."""
    if not isinstance(condition, Binary) or condition.operator not in (".and.", ".or."):
        return _truth(condition, _NO_INDICES)
    settles = condition.operator == ".or."
    truths = {known_truth(condition.left), known_truth(condition.right)}
    return settles if settles in truths else None if None in truths else not settles


def constant_shape(expr: Expr) -> tuple[int, ...] | None:
    """The extents of an expression, if they are all constant."""
    if expr.type.category is Category.UNKNOWN:
        return None
    if expr.rank == 0:
        return ()
    extents: Sequence[int | None] | None = None
    if isinstance(expr, Designator):
        extents = _designator_extents(expr)
    elif isinstance(expr, Unary):
        extents = constant_shape(expr.operand)
    elif isinstance(expr, Binary):
        extents = constant_shape(expr.left) or constant_shape(expr.right) or None
    elif isinstance(expr, ArrayConstructor):
        extents = [_item_count(expr.items)]
    elif isinstance(expr, Intrinsic):
        extents = _intrinsic_extents(expr)
    known = None if extents is None else _all_known(extents)
    return None if known is None else tuple(known)


def _all_known(values: Sequence[int | None]) -> list[int] | None:
    known = [value for value in values if value is not None]
    return known if len(known) == len(values) else None


def _value(expr: Expr | None, indices: _Indices) -> int | None:
    if expr is None or expr.rank or expr.type.category is not Category.INTEGER:
        return None
    value = None
    if isinstance(expr, Literal):
        return int(expr.value)
    if isinstance(expr, Designator):
        return _designator_value(expr, indices)
    if isinstance(expr, Unary):
        value = _value(expr.operand, indices)
        if value is not None and expr.operator == "-":
            value = -value
    elif isinstance(expr, Binary):
        # Chains lean left, so the right operand is the cheap one to fail on.
        right = _value(expr.right, indices)
        left = None if right is None else _value(expr.left, indices)
        if left is not None and right is not None:
            value = _ARITHMETIC[expr.operator](left, right)
    elif isinstance(expr, Intrinsic):
        value = _intrinsic_value(expr, indices)
    return _if_in_range(value, expr.type.kind)


def _if_in_range(value: int | None, kind: int) -> int | None:
    limit = 1 << (8 * kind - 1)
    return value if value is not None and -limit <= value < limit else None


def _divide(left: int, right: int) -> int | None:
    if right == 0:
        return None
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def _power(base: int, exponent: int) -> int | None:
    if abs(base) == 1:
        return base if exponent % 2 else 1
    if exponent < 0:
        return 0 if base else None
    return int(base**exponent) if exponent < 128 else None


def _remainder(left: int, right: int) -> int | None:
    quotient = _divide(left, right)
    return None if quotient is None else left - quotient * right


def _shift(value: int, places: int) -> int | None:
    if value < 0 or abs(places) > 128:
        return None
    return value << places if places >= 0 else value >> -places


_ARITHMETIC: dict[str, Callable[[int, int], int | None]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "**": _power,
}
_CONDITIONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    ".and.": operator.and_,
    ".or.": operator.or_,
}
_OF_INTEGERS: dict[str, Callable[..., int | None]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "mod": _remainder,
    "modulo": lambda a, p: a % p if p else None,
    "sign": lambda a, b: abs(a) if b >= 0 else -abs(a),
    "dim": lambda x, y: max(x - y, 0),
    "iand": operator.and_,
    "ior": operator.or_,
    "ieor": operator.xor,
    "not": operator.invert,
    "ishft": _shift,
    "shiftl": _shift,
    "shiftr": lambda i, places: _shift(i, -places),
    "selected_int_kind": lambda r: next((k for k, n in _INTEGER_RANGES.items() if n >= r), -1),
}
_OF_ARRAYS: dict[str, Callable[[list[int]], int]] = {
    "sum": sum,
    "product": math.prod,
    "maxval": max,
    "minval": min,
}


def _truth(expr: Expr | None, indices: _Indices) -> bool | None:
    """A logical constant, as in `wp = merge(qp, dp, qp > 0)`."""
    if expr is None or expr.rank or expr.type.category is not Category.LOGICAL:
        return None
    if isinstance(expr, Literal):
        return bool(expr.value)
    if isinstance(expr, Designator) and expr.root.has(Attribute.PARAMETER):
        return _truth(expr.root.initial, indices) if len(expr.parts) == 1 else None
    if isinstance(expr, Unary) and (truth := _truth(expr.operand, indices)) is not None:
        return truth != (expr.operator == ".not.")
    if isinstance(expr, Binary) and expr.operator in _CONDITIONS:
        fold = _truth if expr.left.type.category is Category.LOGICAL else _value
        operands = _all_known([fold(expr.left, indices), fold(expr.right, indices)])
        return None if operands is None else _CONDITIONS[expr.operator](*operands)
    return None


def _designator_value(expr: Designator, indices: _Indices) -> int | None:
    symbol = expr.root
    if not symbol.has(Attribute.PARAMETER):
        return indices.get(symbol)
    elements = parameter_elements(symbol) if len(expr.parts) == 1 else None
    if not elements:
        return None
    offset, stride = 0, 1
    for axis, subscript in enumerate(expr.parts[0].subscripts or ()):
        index = _value(subscript, indices) if isinstance(subscript, Expr) else None
        lower, upper = _declared_bounds(symbol, axis)
        if index is None or lower is None or upper is None or not lower <= index <= upper:
            return None
        offset += (index - lower) * stride
        stride *= upper - lower + 1
    if symbol.initial is not None and symbol.initial.rank == 0:
        return elements[0]
    return elements[offset] if offset < len(elements) else None


def parameter_elements(symbol: Symbol) -> list[int] | None:
    """The elements of a parameter's initial value: just one if that is a scalar."""
    if symbol.initial is None or symbol.type.category is not Category.INTEGER:
        return None
    if symbol not in _parameters:
        _parameters[symbol] = None  # ends a cycle
        if symbol.initial.rank:
            elements = _elements(symbol.initial, _NO_INDICES)
        else:
            elements = _all_known([_truncated(symbol.initial, _NO_INDICES)])
        if elements is not None:
            elements = _all_known([_if_in_range(each, symbol.type.kind) for each in elements])
        _parameters[symbol] = elements
    return _parameters[symbol]


def _truncated(expr: Expr, indices: _Indices) -> int | None:
    """An integer constant, or a real literal as in `n = 1e6`."""
    if not (isinstance(expr, Literal) and expr.type.category is Category.REAL):
        return _value(expr, indices)
    value = float(expr.value)
    if expr.type.kind > 8 or abs(value) > 1e18:
        return None
    return int(struct.unpack("f", struct.pack("f", value))[0] if expr.type.kind == 4 else value)


def _elements(expr: Expr, indices: _Indices) -> list[int] | None:
    """The elements of an integer constant, in array element order."""
    if expr.rank == 0:
        return _all_known([_value(expr, indices)])
    if expr.type.category is not Category.INTEGER:
        return None
    if isinstance(expr, ArrayConstructor):
        elements: list[int] = []
        return elements if _list_items(expr.items, indices, elements) else None
    listed = None
    if isinstance(expr, Designator):
        if len(expr.parts) == 1 and expr.parts[0].subscripts is None:
            listed = parameter_elements(expr.root) if expr.root.has(Attribute.PARAMETER) else None
    elif isinstance(expr, Intrinsic) and (first := expr.arguments[0]) is not None:
        if expr.name == "shape":
            extents = constant_shape(first)
            return None if extents is None else list(extents)
        if expr.name == "reshape" and not any(expr.arguments[2:]):
            listed = _elements(first, indices)
    shape = None if listed is None else constant_shape(expr)
    return listed if listed and shape and math.prod(shape) == len(listed) else None


def _trips(loop: ImpliedDo, indices: _Indices) -> range | None:
    start, stop = _value(loop.start, indices), _value(loop.stop, indices)
    step = 1 if loop.step is None else _value(loop.step, indices)
    if start is None or stop is None or not step:
        return None
    return range(start, stop + (1 if step > 0 else -1), step)


def _list_items(items: Sequence[Expr | ImpliedDo], indices: _Indices, into: list[int]) -> bool:
    for item in items:
        if isinstance(item, ImpliedDo):
            trips = _trips(item, indices)
            if trips is None or trips[_LONGEST_ARRAY:]:
                return False
            for index in trips:
                if not _list_items(item.items, {**indices, item.variable: index}, into):
                    return False
        else:
            elements = _elements(item, indices)
            if elements is None or len(into) > _LONGEST_ARRAY:
                return False
            into += elements
    return True


def _item_count(items: Sequence[Expr | ImpliedDo]) -> int | None:
    total = 0
    for item in items:
        if isinstance(item, ImpliedDo):
            trips, each = _trips(item, _NO_INDICES), _item_count(item.items)
            if trips is None or each is None:
                return None
            total += each * ((trips[-1] - trips[0]) // trips.step + 1 if trips else 0)
        else:
            shape = constant_shape(item)
            if shape is None:
                return None
            total += math.prod(shape)
    return total


def _declared_bounds(symbol: Symbol, axis: int) -> tuple[int | None, int | None]:
    if symbol.shape not in (Shape.EXPLICIT, Shape.ASSUMED_SIZE):
        return None, None
    dimension = symbol.dimensions[axis]
    return integer_value(dimension.lower), integer_value(dimension.upper)


def _designator_extents(expr: Designator) -> list[int | None]:
    extents: list[int | None] = []
    for part in expr.parts:
        for axis, subscript in enumerate(part.subscripts or (Triplet(),) * part.symbol.rank):
            if isinstance(subscript, Triplet):
                extents.append(_triplet_extent(subscript, *_declared_bounds(part.symbol, axis)))
            elif subscript.rank:
                extents += constant_shape(subscript) or [None]
    return extents


def _triplet_extent(triplet: Triplet, lower: int | None, upper: int | None) -> int | None:
    first = lower if triplet.lower is None else integer_value(triplet.lower)
    last = upper if triplet.upper is None else integer_value(triplet.upper)
    stride = 1 if triplet.stride is None else integer_value(triplet.stride)
    if first is None or last is None or not stride:
        return None
    return max((last - first) // stride + 1, 0)


def _intrinsic_extents(expr: Intrinsic) -> Sequence[int] | None:
    first = expr.arguments[0]
    if first is None:
        return None
    if expr.name in ("shape", "lbound", "ubound", *LOCATIONS):
        return None if argument_of(expr, "dim") else [first.rank]
    if expr.name == "reshape" and expr.arguments[1] is not None:
        return _elements(expr.arguments[1], _NO_INDICES)
    if expr.name == "spread" and first.rank == 0:
        copies = integer_value(expr.arguments[2])
        return None if copies is None else [max(copies, 0)]
    if expr.name in ("cshift", "eoshift", "transpose"):
        shape = constant_shape(first)
        return shape[::-1] if shape and expr.name == "transpose" else shape
    if expr.name in SIGNATURES and SIGNATURES[expr.name].family is Family.ELEMENTAL:
        return next(filter(None, (constant_shape(each) for each in expr.arguments if each)), None)
    return None


def _intrinsic_value(expr: Intrinsic, indices: _Indices) -> int | None:
    name = expr.name
    if name == "selected_real_kind":
        return _selected_real_kind(expr, indices)
    first = expr.arguments[0] if expr.arguments else None
    if first is None:
        return None
    if name in _OF_INTEGERS:
        values = _all_known([_value(each, indices) for each in expr.arguments])
        return None if values is None else _OF_INTEGERS[name](*values)
    if name in _OF_ARRAYS:
        elements = None if any(expr.arguments[1:]) else _elements(first, indices)
        return _OF_ARRAYS[name](elements) if elements else None
    if name == "merge" and (mask := _truth(expr.arguments[2], indices)) is not None:
        return _value(first if mask else expr.arguments[1], indices)
    if name == "int":
        return _truncated(first, indices)
    if name in ("size", "lbound", "ubound"):
        return _array_inquiry(name, first, expr.arguments[1])
    if name == "len":
        return _length(first)
    if name in ("iachar", "ichar") and isinstance(first, Literal):
        return ord(str(first.value)) if len(str(first.value)) == 1 else None
    return _type_inquiry(name, first.type.category, first.type.kind)


def _selected_real_kind(expr: Intrinsic, indices: _Indices) -> int | None:
    wanted = _all_known([_value(each, indices) if each else 0 for each in expr.arguments])
    if wanted is None or wanted[2] not in (0, 2):
        return None
    for kind in REAL_KINDS:
        if _REAL_MODELS[kind].precision >= wanted[0] and _REAL_MODELS[kind].range >= wanted[1]:
            return kind
    widest = _REAL_MODELS[REAL_KINDS[-1]]
    return -(wanted[0] > widest.precision) - 2 * (wanted[1] > widest.range)


def _array_inquiry(name: str, array: Expr, dim: Expr | None) -> int | None:
    shape = constant_shape(array)
    if shape is None:
        return None
    if dim is None:
        return math.prod(shape)
    axis = integer_value(dim)
    if axis is None or not 1 <= axis <= len(shape):
        return None
    extent = shape[axis - 1]
    if name == "size":
        return extent
    lower: int | None = 1
    if extent and isinstance(array, Designator):
        last = array.parts[-1]
        if last.subscripts is None and last.symbol.rank:
            lower = _declared_bounds(last.symbol, axis - 1)[0]
    return lower if name == "lbound" or lower is None else lower + extent - 1


def _length(expr: Expr) -> int | None:
    if isinstance(expr, Literal):
        return len(str(expr.value))
    if isinstance(expr, Binary):
        lengths = _all_known([_length(expr.left), _length(expr.right)])
        return None if lengths is None else sum(lengths)
    if isinstance(expr, ArrayConstructor) and not expr.type_spec:
        return _length(expr.items[0]) if isinstance(expr.items[0], Literal) else None
    if not isinstance(expr, Designator):
        return None
    symbol = expr.parts[-1].symbol
    length = integer_value(symbol.length)
    if symbol.length is None and symbol.has(Attribute.PARAMETER) and symbol.initial:
        length = _length(symbol.initial)
    return _triplet_extent(expr.substring or Triplet(), 1, length)


def _type_inquiry(name: str, category: Category, kind: int) -> int | None:
    if name == "kind":
        return kind or None
    if name == "radix":
        return 2
    if category is Category.INTEGER:
        bits = 8 * kind
        return {
            "bit_size": bits,
            "storage_size": bits,
            "digits": bits - 1,
            "huge": (1 << (bits - 1)) - 1,
            "range": _INTEGER_RANGES.get(kind),
        }.get(name)
    if category in (Category.REAL, Category.COMPLEX) and kind in _REAL_MODELS:
        return _REAL_MODELS[kind]._asdict().get(name)
    return None


def is_costly_power(expr: Binary) -> bool:
    """Whether it is a power that takes more than a few products, or a shift."""
    is_shift = expr.type.category is Category.INTEGER and integer_value(expr.left) == 2
    return expr.operator == "**" and integer_value(expr.right) is None and not is_shift
