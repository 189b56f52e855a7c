"""Joins the rows of an index space into one, where each array runs on from a row into the next.

The kernel needs no change for that: its first index simply runs past the end of the row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from esharp.emit_c.places import Places
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index, product
from esharp.ir.loops import ParallelLoop
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import all_steps, children, own_expressions, symbols_in


def gaps_between_rows(
    loops: Sequence[ParallelLoop], extents: Sequence[Index], places: Places
) -> Iterator[list[Index]]:
    """For each axis after the first, what must all be zero if it is to join those before it."""
    walks = [
        _steps(place, loop.indices, places)
        for loop in loops
        for step in all_steps(loop.body)
        for root in own_expressions(step)
        for place in _uses(root, set(loop.indices))
    ]
    if None in walks:
        return
    for axis in range(1, len(extents)):
        gaps = [steps[axis] - steps[0] * product(extents[:axis]) for steps in walks if steps]
        stays_put = any(
            steps and bool(steps[0].terms) != bool(steps[axis].terms) for steps in walks
        )
        if stays_put or any(gap.constant for gap in gaps):
            return
        yield [gap for gap in gaps if gap.terms]


def _uses(expr: Expr, indices: set[Symbol]) -> Iterator[Designator]:
    """The variables that depend on the indices, but for the indices in their own subscripts."""
    if isinstance(expr, Designator) and indices & symbols_in(expr):
        yield expr
        factors = (factor for each in children(expr) for factor in index(each).factors())
        operands = [each for each in factors if scalar_symbol(each) not in indices]
    else:
        operands = children(expr)
    for operand in operands:
        yield from _uses(operand, indices)


def _steps(place: Designator, indices: Sequence[Symbol], places: Places) -> list[Index] | None:
    """How far each index moves it, or None unless they move it evenly within one array."""
    if (spacing := places.spacings.get(place)) is None:
        return None
    position, strides = spacing
    steps = [index(0)] * len(indices)
    for number, part in enumerate(place.parts):
        for axis, subscript in enumerate(part.subscripts or ()):
            assert isinstance(subscript, Expr)
            for multiple, factors in index(subscript).terms:
                for which, counter in enumerate(map(make.variable, indices)):
                    if counter in factors:
                        if number != position or len(factors) > 1:
                            return None
                        steps[which] += strides[axis] * multiple
    return steps
