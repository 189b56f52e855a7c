"""Lines up loops over sections that differ at their edges, as `a(2:)` and `a(:n - 1)` do.

They run as one loop over a box that holds them all, and each tests whether it has that element.
"""

from __future__ import annotations

from collections.abc import Sequence

from esharp.ir import make
from esharp.ir.entities import INDEX, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import Index, at_least_zero, extreme_of, index, same, unclamped
from esharp.ir.loops import Body, ParallelLoop, When
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import children, defined_in, rewritten, with_children
from esharp.records import frozen

_MOST_EDGE = 8  # elements by which two boxes may differ, at each end of each axis
_SHORTEST_CUT_ROW = 32  # in a shorter one, the edges cost more than a second pass


@frozen
class Box:
    """A loop whose first trip is `offsets` from that of the first loop. They share indices."""

    loop: ParallelLoop
    offsets: tuple[Index, ...]

    def end(self, axis: int) -> Index:
        return self.offsets[axis] + unclamped(self.loop.extents[axis])


def shift(ours: Designator, theirs: Designator, loop: ParallelLoop) -> tuple[Index, ...] | None:
    """How many trips later `ours` is the element that `theirs` is now, along each axis."""
    own, found = defined_in([loop]), {}
    for first, second in zip(children(ours), children(theirs), strict=False):
        gap = index(second) - first
        for counter in loop.indices:
            if (1, (make.variable(counter),)) in index(first).terms:
                found[counter] = gap
    if len(found) < len(loop.indices):
        return None
    factors = (factor for gap in found.values() for factor in gap.factors())
    if not all(_is_lower_bound(each, own) for each in factors):
        return None
    return tuple(found[each] for each in loop.indices)


def _is_lower_bound(expr: Expr, own: set[Symbol]) -> bool:
    """Those are mostly near 1. Any other variable may well tell one half from the other."""
    if not isinstance(expr, Intrinsic) or expr.name != "lbound":
        return False
    array, *dims = children(expr)
    if not isinstance(array, Designator) or children(array) or array.root in own:
        return False
    return all(index(each).constant for each in dims)


def far_apart(first: Box, other: Box) -> list[Expr] | None:
    """Tests of whether the box around both would be mostly empty, or edge; None if it surely is."""
    tests: list[Expr] = []
    for axis, offset in enumerate(other.offsets):
        for gap in (offset, other.end(axis) - first.end(axis)):
            if gap.constant is None:
                size = make.intrinsic("abs", INDEX, gap.expr())
                tests.append(make.compare(size, ">", make.integer(_MOST_EDGE)))
            elif abs(gap.constant) > _MOST_EDGE:
                return None
    row, *others = first.loop.extents
    cuts_rows = not (same(other.offsets[0], 0) and same(other.end(0), first.end(0)))
    # Only where the loops are kept apart as well, so that the test adds no code to compile.
    if tests and others and cuts_rows and index(row).constant is None:
        tests.append(make.compare(row, "<", make.integer(_SHORTEST_CUT_ROW)))
    return tests


def around(boxes: Sequence[Box]) -> list[ParallelLoop]:
    """Each of the loops, over the box that holds them all."""
    indices = boxes[0].loop.indices
    axes = range(len(indices))
    starts = [extreme_of((each.offsets[axis] for each in boxes), -1) for axis in axes]
    ends = [extreme_of((each.end(axis) for each in boxes), 1) for axis in axes]
    extents = tuple(at_least_zero(end - start) for start, end in zip(starts, ends, strict=True))
    return [ParallelLoop(indices, extents, _within(each, starts, ends)) for each in boxes]


def _within(box: Box, starts: Sequence[Index], ends: Sequence[Index]) -> Body:
    tests: list[Expr] = []
    positions: dict[Symbol | None, Expr] = {}
    for axis, counter in enumerate(box.loop.indices):
        here, before = make.variable(counter), box.offsets[axis] - starts[axis]
        positions[counter] = (index(here) - before).expr()
        if before.terms:
            tests.append(make.compare(here, ">", before.expr()))
        if not same(box.end(axis), ends[axis]):
            tests.append(make.compare(here, "<=", (box.end(axis) - starts[axis]).expr()))

    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Designator) and scalar_symbol(expr) not in positions:
            return with_children(expr, lambda each: index(moved(each)).expr())
        return positions.get(scalar_symbol(expr)) or with_children(expr, moved)

    body = rewritten(box.loop.body, moved)
    return (When(make.all_of(tests), body),) if tests else body
