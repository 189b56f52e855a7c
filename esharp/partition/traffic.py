"""How a loop moves through memory: what it only writes, how much it touches, and in what order."""

from __future__ import annotations

from itertools import islice

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import AccessesByName, accesses
from esharp.ir.entities import Category
from esharp.ir.expressions import Designator
from esharp.ir.indices import product
from esharp.ir.loops import Loop, ParallelLoop, Store
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import all_expressions, all_steps, children, defined_in, descendants, symbols_in

_SURELY_CACHED = 100_000  # elements


def written_only(loop: ParallelLoop, graph: CallGraph) -> frozenset[Designator]:
    """The elements that each trip stores, in arrays that the loop does not otherwise touch."""
    own = defined_in(loop.body)
    touched = AccessesByName([x for x in accesses(loop.body, graph) if not x.reads_bounds_only])
    return frozenset(
        target
        for target in {step.target for step in loop.body if isinstance(step, Store)}
        if target.root not in own
        and symbols_in(target).issuperset(loop.indices)
        and len(list(islice(touched.meeting(target), 2))) == 1
    )


def may_be_vast(loop: ParallelLoop) -> bool:
    count = product(loop.extents).constant
    return count is None or count > _SURELY_CACHED


def bytes_per_element(loop: ParallelLoop) -> int:
    """Of the arrays that it goes all through. Neighbours in one array count once."""
    arrays = {
        tuple(part.symbol for part in each.parts): each.type
        for each in _elements(loop)
        if is_simple_type(each.type) and symbols_in(each).issuperset(loop.indices)
    }
    return sum(of.kind * (2 if of.category is Category.COMPLEX else 1) for of in arrays.values())


def updates_neighbours_often(loop: ParallelLoop) -> bool:
    """Whether its trips keep adding to elements that lie side by side, and so share cache lines."""
    if len(loop.indices) > 1:
        return False
    own = defined_in(loop.body)
    for inner in (each for each in all_steps(loop.body) if isinstance(each, Loop)):
        for step in (each for each in all_steps(inner.body) if isinstance(each, Store)):
            place = step.target
            is_across = (
                loop.indices[0] in symbols_in(*children(place)[:1]) and place.root not in own
            )
            if is_across and inner.variable not in symbols_in(place):
                if place in descendants(step.value):
                    return True
    return False


def crosses_rows(loop: ParallelLoop) -> bool:
    """Whether some array is transposed with respect to the first two indices."""
    return len(loop.indices) > 1 and any(
        loop.indices[1] in symbols_in(*children(each)[:1])
        and loop.indices[0] in symbols_in(*children(each)[1:])
        for each in _elements(loop)
    )


def _elements(loop: ParallelLoop) -> list[Designator]:
    places = (each for each in all_expressions(loop.body) if isinstance(each, Designator))
    return [each for each in places if children(each)]
