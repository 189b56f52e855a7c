"""Lowers the intrinsics that rearrange an array. Most become a map from index to index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from esharp.elemental import packing
from esharp.elemental.arrays import (
    Array,
    Positions,
    at_least_one,
    broadcast,
    inserted,
    positions_at,
    without,
)
from esharp.elemental.builder import Builder
from esharp.elemental.dimensions import along
from esharp.elemental.host_values import by_gfortran
from esharp.elemental.products import matmul
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Category
from esharp.ir.expressions import ArrayConstructor, Designator, Expr, Intrinsic, Literal
from esharp.ir.indices import at_least_zero, index, offset, product
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import children


def transformation(b: Builder, call: Intrinsic) -> Array:
    lower = _LOWERINGS.get(call.name)
    return lower(b, call) if lower else by_gfortran(b, call)


def _argument(b: Builder, call: Intrinsic, position: int) -> Array:
    argument = call.arguments[position]
    assert argument is not None
    return b.array(argument)


def _transpose(b: Builder, call: Intrinsic) -> Array:
    source = _argument(b, call, 0)
    result = source.mapped(source.extents[::-1], lambda at: at[::-1])
    return replace(result, stored=source.stored and replace(call, arguments=(source.stored,)))


def _spread(b: Builder, call: Intrinsic) -> Array:
    source = b.reusable(_argument(b, call, 0))
    copies = at_least_zero(_argument(b, call, 2).at(()))

    def variant(axis: int) -> Array:
        return source.mapped(inserted(source.extents, axis, copies), lambda at: without(at, axis))

    return replace(along(b, call.arguments[1], call.rank, variant), is_place=False)


def _cshift(b: Builder, call: Intrinsic) -> Array:
    source, shift = _argument(b, call, 0), b.reusable(_argument(b, call, 1))

    def turns(amount: Expr, size: Expr) -> Expr:
        known, count = integer_value(amount), integer_value(size)
        if known is not None and count:
            return make.integer(known % count)
        return make.intrinsic("modulo", INDEX, make.convert(amount, INDEX), at_least_one(size))

    def variant(axis: int) -> Array:
        size = source.extents[axis]
        fixed = None if shift.rank else b.hold(turns(shift.at(()), size), "turns")

        def moved(at: Positions) -> Positions:
            others = without(at, axis)
            amount = fixed or b.let("turns", turns(shift.at(others), size))
            wrapped = make.intrinsic("wrap", INDEX, (index(at[axis]) - 1 + amount).expr(), size)
            return inserted(others, axis, (index(wrapped) + 1).expr())

        return replace(source.mapped(source.extents, moved), is_place=False)

    return along(b, call.arguments[2], call.rank, variant)


def _eoshift(b: Builder, call: Intrinsic) -> Array:
    source, shift = _argument(b, call, 0), b.reusable(_argument(b, call, 1))
    if call.arguments[2]:
        boundary = b.reusable(_argument(b, call, 2))
    elif call.type.category is Category.CHARACTER:
        boundary = broadcast(Literal(call.type, 0, " "))
    else:
        boundary = broadcast(make.number(0, call.type))

    def variant(axis: int) -> Array:
        def at(positions: Positions) -> Expr:
            others = without(positions, axis)
            moved = (index(positions[axis]) + b.hold(shift.at(others), "shift")).expr()
            bounds = (make.ONE, moved), (moved, source.extents[axis])
            return b.choose(
                source,
                make.all_of(make.compare(low, "<=", high) for low, high in bounds),
                lambda: source.at(inserted(others, axis, moved)),
                lambda: boundary.at(others),
            )

        return Array(call.type, source.extents, at, source.length, is_costly=source.is_costly)

    return along(b, call.arguments[3], call.rank, variant)


def _reshape(b: Builder, call: Intrinsic) -> Array:
    _, shape, pad, order = call.arguments
    axes = _constant_order(order, call.rank)
    if axes is None or shape is None:
        return by_gfortran(b, call)
    source = _argument(b, call, 0)
    if _has_gaps(call.arguments[0], source) and b.is_wanted == make.TRUE and not b.in_loop:
        # A copy costs less than dividing for each subscript: see partition/reshapes.py.
        source = b.materialised(source)
    extents = tuple(at_least_zero(each) for each in _elements(b, shape, call.rank))
    filler = b.reusable(b.array(pad)) if pad else None
    size = product(source.extents).expr()

    def at(positions: Positions) -> Expr:
        before = offset([positions[a] for a in axes], [extents[a] for a in axes]).expr()

        def own() -> Expr:
            return source.at(positions_at(before, source.extents))

        def padded() -> Expr:
            assert filler is not None
            beyond = (index(before) - size).expr()
            within = make.intrinsic("remainder", INDEX, beyond, product(filler.extents).expr())
            return filler.at(positions_at(within, filler.extents))

        return b.choose(source, make.compare(before, "<", size), own, padded) if filler else own()

    return Array(call.type, extents, at, source.length, is_costly=source.is_costly)


def _has_gaps(written: Expr | None, source: Array) -> bool:
    """Whether it is a variable of several dimensions, but not all of a contiguous one."""
    if not isinstance(written, Designator) or source.rank < 2 or not is_simple_type(source.type):
        return False
    return bool(children(written)) or not source.has_no_gaps


def _constant_order(order: Expr | None, rank: int) -> Sequence[int] | None:
    if order is None:
        return range(rank)
    if not isinstance(order, ArrayConstructor):
        return None
    values = [integer_value(each) if isinstance(each, Expr) else None for each in order.items]
    return [each - 1 for each in values if each] if all(values) else None


def _elements(b: Builder, vector: Expr, count: int) -> list[Expr]:
    if isinstance(vector, ArrayConstructor):
        scalars = [item for item in vector.items if isinstance(item, Expr) and not item.rank]
        if len(scalars) == len(vector.items):
            return [b.hold(b.scalar(item), "n") for item in scalars]
    values = b.array(vector)
    return [b.hold(values.at([make.integer(at + 1)]), "n") for at in range(count)]


_LOWERINGS: dict[str, Callable[[Builder, Intrinsic], Array]] = {
    "cshift": _cshift,
    "eoshift": _eoshift,
    "matmul": matmul,
    "pack": packing.pack,
    "reshape": _reshape,
    "spread": _spread,
    "transpose": _transpose,
    "unpack": packing.unpack,
}
