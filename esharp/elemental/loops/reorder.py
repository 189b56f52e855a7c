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

from collections.abc import Iterator, Sequence
from dataclasses import replace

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
    Step,
    Store,
    When,
)
from esharp.ir.queries import MATHEMATICAL, is_named, may_fault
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

_MOST_STEPS, _MOST_PROOFS = 200, 2
_PLAIN_STEPS = (Let, Declare, Store, Accumulate, When, Loop, Region, Leave)


@frozen
class _Accumulation:
    target: Designator  # with the values of the scalars in its subscripts
    loops: tuple[Symbol, ...]  # the variables of those around it, from the outermost

    def chooses(self, variable: Symbol) -> bool:
        return variable in symbols_in(self.target)

    def axis_of(self, variable: Symbol) -> int:
        subscripts = children(self.target)
        return next(n for n, each in enumerate(subscripts) if variable in symbols_in(each))


def with_accumulations_innermost(b: Builder, trips: Trips) -> Trips | None:
    """None unless it has changed the nest, and has proved the new trips independent."""
    loop = trips.loop
    steps = list(all_steps(loop.body))
    is_nest = len(loop.indices) > 1 or any(isinstance(each, Loop) for each in steps)
    if not is_nest or len(steps) > _MOST_STEPS or sizes_declared_in(loop.body):
        return None
    if not all(isinstance(each, _PLAIN_STEPS) for each in steps):
        return None
    if trips.handed_over or (found := _deepest_accumulation(loop)) is None:
        return None
    trips = with_last_values_on_host(b, trips)
    for reordered in reversed(list(_reorderings(b, trips.loop, found))[-_MOST_PROOFS:]):
        if obstacle_to_any_order(b, reordered) is None:
            return replace(trips, loop=reordered)
    return None


def _values_in(loop: ParallelLoop) -> Values:
    stored = targets_in(loop.body)
    return named_values(loop.body, lambda place: not any(may_meet(x, place) for x in stored))


def _deepest_accumulation(loop: ParallelLoop) -> _Accumulation | None:
    """Of those with an accumulating loop outside a loop that chooses the element.

    A loop that only repeats, as a time loop does, is in no subscript. It stays where it is.
    """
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
        found = _Accumulation(target, around)
        chooses = list(map(found.chooses, around))
        if store.target in read and chooses != sorted(chooses, reverse=True):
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


def _reorderings(b: Builder, loop: ParallelLoop, found: _Accumulation) -> Iterator[ParallelLoop]:
    """Each has one more of the user's loops in its index space."""
    axes = dict(zip(loop.indices, loop.extents, strict=True))
    carrying = {each: axes.pop(each) for each in loop.indices if not found.chooses(each)}
    body = make.loop_nest(ParallelLoop(tuple(carrying), tuple(carrying.values()), loop.body))
    order = {each: found.axis_of(each) for each in axes}

    def space() -> ParallelLoop:
        indices = sorted(axes, key=order.__getitem__)
        return ParallelLoop(tuple(indices), tuple(axes[each] for each in indices), body)

    if axes and carrying:
        yield space()
    for variable in filter(found.chooses, found.loops[len(loop.indices) :]):
        if (moved := _moved_out(b, space(), variable, found)) is not None:
            position, axes[position], body = moved
            order[position] = found.axis_of(variable)
            yield space()


def _moved_out(
    b: Builder, loop: ParallelLoop, variable: Symbol, found: _Accumulation
) -> tuple[Symbol, Expr, Body] | None:
    """The new index, its extent, and the body without the loops that the index stands for."""
    values = _values_in(loop)
    loops = [each for each in all_steps(loop.body) if isinstance(each, Loop)]
    model = next(each for each in loops if each.variable is variable)
    start, stop, step = bounds = [substituted(each, values) for each in own_expressions(model)]
    changing = defined_in([loop]) | {each.root for each in targets_in(loop.body)}
    if not integer_value(step) or any(map(may_fault, bounds)):
        return None
    if not all(_is_fixed(each, changing, defined_in([loop])) for each in bounds):
        return None

    named = (x for x in descendants(*bounds) if isinstance(x, Designator) and x.root.owner)
    if not all(is_named(each, b.outlook.can_name) for each in named):
        return None

    def is_sibling(other: Loop) -> bool:
        theirs = (substituted(each, values) for each in own_expressions(other))
        places = (substituted(x, values) for x in all_expressions(other.body) if children(x))
        return (
            other.variable not in found.loops
            and all(map(same, bounds, theirs))
            and any(_walks(other.variable, each, found, variable) for each in places)
        )

    chosen = [each for each in loops if each is model or is_sibling(each)]
    if not _may_repeat_the_rest(loop.body, chosen):
        return None
    position = make.generated(variable.name, INDEX)
    value = (index(make.variable(position)) - 1) * step + start

    def without_loops(body: Body) -> Body:
        steps: list[Step] = []
        for each in body:
            if isinstance(each, Loop) and each in chosen:
                counter = {each.variable: narrowed(value, each.variable.type)}
                steps += rewritten(each.body, lambda x: substituted(x, counter))  # noqa: B023
            else:
                steps.append(with_bodies(each, without_loops))
        return tuple(steps)

    return position, trip_count(start, stop, step), without_loops(loop.body)


def _is_fixed(bound: Expr, changing: set[Symbol], own: set[Symbol]) -> bool:
    """A store to an element leaves the bounds of its array alone."""
    if isinstance(bound, Intrinsic) and bound.name in ("size", "lbound", "ubound"):
        return own.isdisjoint(symbols_in(bound)) and not any(map(children, children(bound)))
    if isinstance(bound, Designator) and bound.root in changing:
        return False
    return all(_is_fixed(each, changing, own) for each in children(bound))


def _walks(counter: Symbol, place: Expr, found: _Accumulation, variable: Symbol) -> bool:
    """Whether a counter goes along the axis of the target that this variable goes along."""
    if not isinstance(place, Designator) or not may_meet(found.target, place):
        return False
    return counter in symbols_in(*children(place)[found.axis_of(variable) :][:1])


def _may_repeat_the_rest(body: Body, chosen: Sequence[Loop]) -> bool:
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
