"""Whether two loops are likely to run faster as one."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from esharp.ir import make
from esharp.ir.entities import INDEX, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index
from esharp.ir.loops import Body, Fold, Loop, ParallelLoop
from esharp.ir.walk import (
    accumulated_outside,
    all_expressions,
    all_steps,
    assigned_in,
    children,
    defined_in,
    replaced,
    symbols_in,
    targets_in,
)
from esharp.partition.cost import operation_count

Route = tuple[Symbol, ...]  # an array, whatever its subscripts

# With more, as when stencils are joined, addresses no longer fit in the registers.
_MOST_ROWS = 12
# But to reload a few costs less than to send a value through memory.
_MOST_ROWS_IF_IT_FEEDS = 48
_MOST_OPERATIONS = 600
_AXES: list[Expr] = [make.variable(make.generated("axis", INDEX)) for _ in range(15)]


class Affinity:
    def __init__(
        self, bodies: Iterable[Body], has_outer_lanes: Callable[[ParallelLoop], bool]
    ) -> None:
        """`bodies`: those of all the neighbours, which tell what arrays go together."""
        self._has_outer_lanes = has_outer_lanes
        self._families: dict[Expr, set[Expr]] = {}
        steps = (step for body in bodies for step in all_steps(body))
        for loop in (step for step in steps if isinstance(step, ParallelLoop)):
            family = {member for each in _sections(loop) for member in self._family(each)}
            self._families |= dict.fromkeys(family, family)

    def _family(self, section: Expr) -> set[Expr]:
        return self._families.get(section, {section})

    def are_related(self, first: ParallelLoop, second: ParallelLoop) -> bool:
        """Whether their sections meet in some loop, so that their shapes are likely the same."""
        theirs = _sections(second)
        return any(self._family(each) & theirs for each in _sections(first))

    def may_gain(self, first: ParallelLoop, second: ParallelLoop) -> bool:
        """The loops have the same indices."""
        ours, theirs = (set(map(_row, _places(each))) for each in (first, second))
        feeds = not _places(second).isdisjoint(targets_in(first.body))
        most = _MOST_ROWS_IF_IT_FEEDS if feeds else _MOST_ROWS
        if len(ours | theirs) > max(most, len(ours) + 1, len(theirs) + 1):
            return False
        if operation_count(first.body + second.body) > _MOST_OPERATIONS:
            return False
        # ANY and ALL stop at the first element that settles them, but only in a loop of their own.
        if _may_stop_early(first) or (
            _may_stop_early(second) and not _swept(second) <= _swept(first)
        ):
            return False
        nests = (x for x in (first, second) if any(isinstance(s, Loop) for s in all_steps(x.body)))
        return all(map(self._has_outer_lanes, nests))


def _swept(loop: ParallelLoop) -> set[Route]:
    """The arrays of which each trip takes its own element."""
    return {tuple(part.symbol for part in place.parts) for place in _places(loop)}


def _sections(loop: ParallelLoop) -> set[Expr]:
    """Its places, in a form that is equal for the same elements in another loop."""
    axes = dict[Expr, Expr](zip(map(make.variable, loop.indices), _AXES, strict=False))
    return {replaced(each, axes) for each in _places(loop)}


def _row(place: Designator) -> object:
    """Equal for places that one register can find, such as `a(i - 1, j)` and `a(i + 1, j)`."""
    first, *others = map(index, children(place))
    moving = Index(term for term in first.terms if term[1])
    arrays = tuple(part.symbol for part in place.parts if part.subscripts)
    return place.root, arrays, moving.key, *(each.key for each in others)


def _places(loop: ParallelLoop) -> set[Designator]:
    own = defined_in(loop.body)
    places = (each for each in all_expressions(loop.body) if isinstance(each, Designator))
    return {
        place
        for place in places
        if place.root not in own and symbols_in(*children(place)).issuperset(loop.indices)
    }


def _may_stop_early(loop: ParallelLoop) -> bool:
    if assigned_in(loop.body) - defined_in(loop.body):
        return False
    return [each.fold for each in accumulated_outside(loop.body)] in ([Fold.ANY], [Fold.ALL])
