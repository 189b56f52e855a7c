"""The DIM argument, which may be known only at run time."""

from __future__ import annotations

from collections.abc import Callable

from esharp.elemental.arrays import Array, Positions
from esharp.elemental.builder import Builder
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.expressions import Expr


def along(b: Builder, dim: Expr | None, axes: int, variant: Callable[[int], Array]) -> Array:
    """The variant for the axis that `dim` names; by default the first."""
    value = make.ONE if dim is None or axes == 1 else b.hold(b.scalar(dim), "dim")
    if (known := integer_value(value)) is not None:
        return variant(known - 1)
    result = variant(0)
    for axis in range(1, axes):
        is_axis = make.compare(value, "==", make.integer(axis + 1, value.type))
        result = _either(b, is_axis, variant(axis), result)
    return result


def _either(b: Builder, condition: Expr, chosen: Array, other: Array) -> Array:
    def at(positions: Positions) -> Expr:
        return b.choose(
            chosen, condition, lambda: chosen.at(positions), lambda: other.at(positions)
        )

    pairs = zip(chosen.extents, other.extents, strict=True)
    extents = tuple(x if x == y else b.hold(make.merge(x, y, condition), "n") for x, y in pairs)
    return Array(chosen.type, extents, at, chosen.length, is_costly=chosen.is_costly)
