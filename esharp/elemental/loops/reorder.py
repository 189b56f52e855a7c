"""Moves the loops that choose an element outside those that accumulate into it.

    do k = 1, n                           parallel i = 1:n, j = 1:n
      do j = 1, n                           do k = 1, n
        t = b(k, j)                           t = b(k, j)
        do i = 1, n                           c(i, j) = c(i, j) + a(i, k) * t
          c(i, j) = c(i, j) + a(i, k) * t

Sibling loops over the same elements, as one that sets `c(i, j) = 0`, move out together. The steps
between the loops are repeated for each element, so they may store only to a trip's own scalars.

The user's nest runs the same steps for each element, in the same order, and only interleaves them
in its own way. So the rewrite is right if the new trips are independent, and `proof.py` decides.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

from esharp.analysis.flow import DefiniteAssignment, escaping_leaves, mentions
from esharp.analysis.overlap import may_meet
from esharp.analysis.propagation import Values, named_values, substituted
from esharp.elemental.builder import Builder
from esharp.elemental.loops.last_values import with_last_values_on_host
from esharp.elemental.loops.proof import obstacle_to_any_order
from esharp.elemental.loops.trips import Trips
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import index, narrowed, same, trip_count
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Leave,
    Let,
    Loop,
    ParallelLoop,
    Region,
    Require,
    Step,
    Store,
    When,
)
from esharp.ir.queries import MATHEMATICAL, is_inquiry, is_named, may_fault
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    bodies,
    changed_by,
    children,
    defined_in,
    descendants,
    own_expressions,
    rewritten,
    sizes_declared_in,
    symbols_in,
    targets_in,
    with_bodies,
)
from esharp.records import frozen

Bounds = tuple[Expr, Expr, Expr]

_MOST_STEPS, _MOST_PROOFS = 200, 2
_PLAIN_STEPS = (Let, Declare, Store, Accumulate, When, Loop, Region, Leave)


@frozen
class Accumulation:
    target: Designator  # with the values of the scalars in its subscripts
    loops: tuple[Symbol, ...]  # the variables of those around it, from the outermost

    def chooses(self, variable: Symbol) -> bool:
        return variable in self._choosers

    @cached_property
    def _choosers(self) -> set[Symbol]:
        """In `g(k, i + p)` it is `k`, since many values of `i` and `p` lead to one element."""
        moving = [symbols_in(each).intersection(self.loops) for each in children(self.target)]
        return set().union(*([each for each in moving if len(each) == 1] or moving))

    def axis_of(self, variable: Symbol) -> int:
        subscripts = children(self.target)
        return next(n for n, each in enumerate(subscripts) if variable in symbols_in(each))


def with_accumulations_innermost(b: Builder, trips: Trips) -> Trips | None:
    """None unless it has changed the nest, and has proved the new trips independent."""
    if trips.handed_over or (found := accumulation_in(trips.loop, b.moves_time_loops)) is None:
        return None
    trips = with_last_values_on_host(b, trips)
    for reordered in reversed(list(_reorderings(b, trips, found))[-_MOST_PROOFS:]):
        if obstacle_to_any_order(b, reordered.loop) is None:
            return reordered
    return None


def _values_in(loop: ParallelLoop) -> Values:
    stored = targets_in(loop.body)
    return named_values(loop.body, lambda place: not any(may_meet(x, place) for x in stored))


def accumulation_in(loop: ParallelLoop, moves_time_loops: bool = False) -> Accumulation | None:
    """The deepest of those with an accumulating loop outside a loop that chooses the element.

    A loop that only repeats, as a time loop does, is in no subscript. It stays where it is, unless
    it `moves_time_loops` and the nest is one statement. gfortran would run two rounds at once.
    """
    steps = list(all_steps(loop.body))
    is_nest = len(loop.indices) > 1 or any(isinstance(each, Loop) for each in steps)
    if not is_nest or len(steps) > _MOST_STEPS or sizes_declared_in(loop.body):
        return None
    if not all(isinstance(each, _PLAIN_STEPS) for each in steps):
        return None
    own = defined_in(loop.body)
    stores = [x for x in _stores(loop.body, loop.indices[::-1]) if x[0].target.root not in own]
    if not any(len(around) > 1 for _, around in stores):
        return None
    values = _values_in(loop)
    read = {
        x
        for step in all_steps(loop.body)
        for x in descendants(*own_expressions(step)[isinstance(step, Store) :])
        if isinstance(x, Designator)
    }
    in_subscripts = symbols_in(*(substituted(x, values) for place in read for x in children(place)))
    for store, around in sorted(stores, key=lambda each: -len(each[1])):
        target = substituted(store.target, values)
        assert isinstance(target, Designator)
        found = Accumulation(target, around)
        chooses = list(map(found.chooses, around))
        if store.target in read and chooses != sorted(chooses, reverse=True):
            if moves_time_loops and len(stores) == 1 and chooses[1:] == [True] * len(chooses[1:]):
                return found
            if all(found.chooses(each) or each in in_subscripts for each in around):
                return found
    return None


def _stores(body: Body, around: tuple[Symbol, ...]) -> Iterator[tuple[Store, tuple[Symbol, ...]]]:
    for step in body:
        if isinstance(step, Store):
            yield step, around
        for inner in bodies(step):
            yield from _stores(
                inner, (*around, step.variable) if isinstance(step, Loop) else around
            )


def _reorderings(b: Builder, trips: Trips, found: Accumulation) -> Iterator[Trips]:
    """Each has one more of the user's loops in its index space."""
    loop, before = trips.loop, trips.before
    axes = dict(zip(loop.indices, loop.extents, strict=True))
    carrying = {each: axes.pop(each) for each in loop.indices if not found.chooses(each)}
    body = make.loop_nest(ParallelLoop(tuple(carrying), tuple(carrying.values()), loop.body))
    order = {each: found.axis_of(each) for each in axes}

    def space() -> ParallelLoop:
        indices = tuple(sorted(axes, key=order.__getitem__))
        return replace(
            loop, indices=indices, extents=tuple(map(axes.__getitem__, indices)), body=body
        )

    for variable in filter(found.chooses, found.loops[len(loop.indices) :]):
        chosen = _loops_along(b, space(), variable, found)
        if not chosen or not _may_repeat_the_rest(body, chosen):
            continue
        position = make.generated(variable.name, INDEX)
        count, *others = (trip_count(*each) for each in chosen.values())
        before += tuple(Require(make.compare(x, "==", count)) for x in others if not same(x, count))
        axes[position], order[position] = count, found.axis_of(variable)
        body = _without_loops(body, chosen, make.variable(position))
        yield replace(trips, before=before, loop=space())


def _loops_along(
    b: Builder, loop: ParallelLoop, variable: Symbol, found: Accumulation
) -> dict[Loop, Bounds]:
    """The loop of this variable and then its siblings, if the host can work out their bounds.

    `c(:, j) = 0` is a sibling of `do i = 1, n`, since it nearly always has as many elements.
    """
    values, own = _values_in(loop), defined_in([loop])
    changing = own | {each.root for each in targets_in(loop.body)}

    def bounds_of(inner: Loop) -> Bounds | None:
        start, stop, step = bounds = [substituted(each, values) for each in own_expressions(inner)]
        if not integer_value(step) or any(map(may_fault, bounds)):
            return None
        named = (x for x in descendants(*bounds) if isinstance(x, Designator) and x.root.owner)
        is_for_host = all(is_named(each, b.outlook.can_name) for each in named)
        is_fixed = all(_is_fixed(each, changing, own) for each in bounds)
        return (start, stop, step) if is_for_host and is_fixed else None

    loops = [each for each in all_steps(loop.body) if isinstance(each, Loop)]
    model = next((each for each in loops if each.variable is variable), None)
    if model is None or (bounds := bounds_of(model)) is None:
        return {}
    chosen, count = {model: bounds}, trip_count(*bounds)
    for other in (each for each in loops if each.variable not in found.loops):
        places = (substituted(x, values) for x in all_expressions(other.body) if children(x))
        if any(_walks(other.variable, x, found, variable) for x in places):
            if theirs := bounds_of(other):
                if same(trip_count(*theirs), count) or is_inquiry(trip_count(*theirs)):
                    chosen[other] = theirs
    return chosen


def _without_loops(body: Body, chosen: Mapping[Loop, Bounds], position: Expr) -> Body:
    """With the one trip of each that has this position."""
    steps: list[Step] = []
    for step in body:
        if isinstance(step, Loop) and step in chosen:
            start, _, stride = chosen[step]
            value = narrowed((index(position) - 1) * stride + start, step.variable.type)
            steps += rewritten(step.body, partial(substituted, values={step.variable: value}))
        else:
            steps.append(with_bodies(step, lambda inner: _without_loops(inner, chosen, position)))
    return tuple(steps)


def _is_fixed(bound: Expr, changing: set[Symbol], own: set[Symbol]) -> bool:
    """A store to an element leaves the bounds of its array alone."""
    if isinstance(bound, Intrinsic) and bound.name in ("size", "lbound", "ubound"):
        return own.isdisjoint(symbols_in(bound)) and not any(map(children, children(bound)))
    if isinstance(bound, Designator) and bound.root in changing:
        return False
    return all(_is_fixed(each, changing, own) for each in children(bound))


def _walks(counter: Symbol, place: Expr, found: Accumulation, variable: Symbol) -> bool:
    """Whether a counter goes along the axis of the target that this variable goes along."""
    if not isinstance(place, Designator) or not may_meet(found.target, place):
        return False
    return counter in symbols_in(*children(place)[found.axis_of(variable) :][:1])


def _may_repeat_the_rest(body: Body, chosen: Collection[Loop]) -> bool:
    """Whether the steps outside these loops are cheap and private, and get nothing from within."""
    inside = [step for each in chosen for step in all_steps(each.body)]
    if len(set(inside)) < len(inside) or any(escaping_leaves(each.body) for each in chosen):
        return False
    within = {*inside, *chosen}
    rest = [each for each in all_steps(body) if each not in within]
    shared = {each.symbol for each in rest if isinstance(each, Let | Declare)}
    if any(place.root not in shared for each in rest for place in changed_by(each)):
        return False
    if any(isinstance(each, Loop) and within.isdisjoint(all_steps(each.body)) for each in rest):
        return False
    nodes = descendants(*(x for each in rest for x in own_expressions(each)))
    if any(isinstance(each, Intrinsic) and each.name in MATHEMATICAL for each in nodes):
        return False
    stored = shared & {place.root for each in inside for place in changed_by(each)}
    carried = (DefiniteAssignment(each.body).read_unset for each in chosen)
    is_folded_in_order = any(isinstance(each, Accumulate) and each.in_order for each in inside)
    return not is_folded_in_order and all(map(stored.isdisjoint, (*carried, *map(mentions, rest))))
