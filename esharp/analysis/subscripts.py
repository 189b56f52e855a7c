"""What the form of some subscripts shows, before any solver is asked.

In `a(i + j, 2 * j)` they give away both indices, so two trips never share that element. In
`a(order(i))` only the values of `order` can tell.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from esharp.analysis.trip_walk import Position, TripWalk
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index
from esharp.ir.queries import INDIRECT
from esharp.ir.walk import children


def column_axes(place: Designator) -> Iterator[Position]:
    """Where a subscript that goes past its bound may reach an element with other subscripts."""
    ranked = [(n, part.symbol) for n, part in enumerate(place.parts) if part.symbol.rank]
    for n, array in ranked:
        is_outermost = n == ranked[0][0] or array.has(INDIRECT)
        yield from ((n, axis) for axis in range(array.rank - is_outermost))


def revealing_strides(
    subscripts: Sequence[Index],
    indices: Sequence[Expr],
    varies: Callable[[Expr], bool],
    may_test: Callable[[Index], bool],
) -> dict[Expr, Index]:
    """The indices that can be worked out from the subscripts, each with a stride that is not 0.

    From `(i + j, s * j)` we get `j` unless `s` is 0, and then `i`. A stride that is not a constant
    is the last resort, and serves only if `may_test` allows it.
    """
    found: dict[Expr, Index] = {}

    def candidates() -> Iterator[tuple[Expr, Index]]:
        for subscript, counter in product(subscripts, indices):
            if counter not in found and (line := subscript.split(counter)) and line[0].terms:
                if all(x in found or not varies(x) for side in line for x in side.factors()):
                    if line[0].constant or may_test(line[0]):
                        yield counter, line[0]

    while best := min(candidates(), key=lambda each: not each[1].constant, default=None):
        found[best[0]] = best[1]
    return found


def start_of_run(walk: TripWalk, subscript: Index | None) -> Index | None:
    """The subscript without the counters of inner loops, if nothing else moves it there."""
    if subscript is None:
        return None
    depth_of, counters = walk.integers.depth_of, walk.counters
    inner = [x for x in subscript.terms if depth_of(Index([x])) > 1]
    if any(len(factors) > 1 or factors[0] not in counters for _, factors in inner):
        return None
    return subscript - Index(inner)


def is_unclear(walk: TripWalk, value: Index) -> bool:
    """Whether it is beyond the solver, whose word on anything linear is final."""
    integers = walk.integers
    for _, factors in value.terms:
        moving = [each for each in factors if each in integers.ranks]
        if len(moving) > 1:
            return True
        for each in (x for x in moving if x not in walk.counters):
            name, operands = integers.operations.get(each, ("", ()))
            if not name or any(is_unclear(walk, x) for x in operands):
                return True
            if name in ("mod", "modulo") and operands[1].constant is None:
                return True
    return False


def is_cheap(walk: TripWalk, factor: Expr) -> bool:
    """Whether it takes only integer arithmetic on counters, and on steady arrays."""
    integers = walk.integers
    if factor not in integers.ranks or factor in walk.counters:
        return True
    if element := integers.elements.get(factor):
        operands: Sequence[Index] = list(map(index, children(element)))
    else:
        operands = integers.operations.get(factor, ("", ()))[1]
    return bool(operands) and all(is_cheap(walk, x) for y in operands for x in y.factors())
