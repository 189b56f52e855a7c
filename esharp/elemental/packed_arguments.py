"""Finds the arguments of an inlined call that must be copied, since gfortran's copy would show.

A section with gaps is packed for a dummy that has declared bounds, and is unpacked after the call.
A program can tell only if the callee has a second name for it. Here `s` keeps its value all through
the call, though the callee stores to `y(1)`:

    call divide(n, s=a(i, 1), y=a(i, :))
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from esharp.analysis.overlap import may_meet, route_of
from esharp.elemental.arrays import Array
from esharp.elemental.builder import Binding, Builder
from esharp.ir import make
from esharp.ir.entities import INDEX, Attribute, Procedure, Shape, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import extent, index
from esharp.ir.walk import children


def seen_as_copies(
    b: Builder, procedure: Procedure, actuals: Sequence[Binding]
) -> Iterator[Symbol]:
    given = dict(zip(procedure.dummies, actuals, strict=True))
    for dummy, actual in given.items():
        if not (isinstance(actual, Array) and _is_packed(dummy) and _has_gaps(b, actual)):
            continue
        is_stored, ours = b.graph.stores_to(dummy), _any_element(b, actual)
        others = [
            _any_element(b, each) if isinstance(each, Array) else each
            for other, each in given.items()
            if isinstance(each, Array | Designator) and other is not dummy
            if is_stored or b.graph.stores_to(other)
        ]
        if is_stored or not b.graph.is_pure(procedure):
            others += map(make.variable, b.graph.effects(procedure).outer_reads)
        if any(may_meet(ours, each) and not _are_apart(ours, each) for each in others):
            yield dummy


def _is_packed(dummy: Symbol) -> bool:
    return dummy.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE) or dummy.has(Attribute.CONTIGUOUS)


def _has_gaps(b: Builder, array: Array) -> bool:
    """As far as its subscripts show."""
    if array.has_no_gaps or not array.is_place:
        return False
    rest = [make.ONE] * (array.rank - 1)
    first, second = (_element(b, array, [make.integer(n), *rest]) for n in (1, 2))
    ours, theirs = (each.parts[-1].subscripts or () for each in (first, second))
    if not ours or not isinstance(ours[0], Expr) or not isinstance(theirs[0], Expr):
        return True  # a component of each element
    if (index(theirs[0]) - ours[0]).constant not in (1, None):
        return True
    spare = index(extent(make.whole(first.parts), 0)) - array.extents[0]
    return array.rank > 1 and bool(spare.constant)


def _any_element(b: Builder, array: Array) -> Designator:
    return _element(b, array, [make.variable(make.generated("any", INDEX)) for _ in array.extents])


def _element(b: Builder, array: Array, positions: Sequence[Expr]) -> Designator:
    return b.capture(lambda: array.place(positions))[1]


def _are_apart(first: Designator, second: Designator) -> bool:
    """As `a(i, :)` and `a(i + 1, :)` are."""
    pairs = zip(children(first), children(second), strict=False)
    return route_of(first) == route_of(second) and any((index(x) - y).constant for x, y in pairs)
