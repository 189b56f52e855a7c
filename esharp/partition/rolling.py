"""Replaces a whole temporary by a window that rolls along, where an element reads only near ones.

In `a(2:n-1) = a(1:n-2) + a(3:n)`, a value may be stored once its neighbours have been computed.
"""

from __future__ import annotations

from collections.abc import Callable

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import accesses, may_alias, may_meet, through_pointer
from esharp.ir import make
from esharp.ir.entities import INDEX, Symbol
from esharp.ir.expressions import Designator, Expr, Intrinsic
from esharp.ir.indices import Index, index, product, same
from esharp.ir.loops import Body, Declare, Let, ParallelLoop, Step, When
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import (
    accumulated_outside,
    all_expressions,
    children,
    defined_in,
    renamed,
    symbols_in,
    with_bodies,
)
from esharp.partition.locals import is_invariant
from esharp.records import frozen_unique


@frozen_unique
class RollingLoop(ParallelLoop):
    """Its trips are not independent: each one's `store` waits for those near it to `compute`."""

    compute: ParallelLoop
    store: ParallelLoop
    window: Symbol  # it has the shape of the index space, but only a part of it exists at a time
    reach: Expr  # no trip reads what is stored by one farther away, counting round the ends


def rolled(body: Body, graph: CallGraph, host_can_name: Callable[[Symbol], bool]) -> Body:
    steps: list[Step] = []
    for position, step in enumerate(body):
        if isinstance(step, When):
            step = with_bodies(step, lambda inner: rolled(inner, graph, host_can_name))
        steps.append(step)
        match steps[-3:]:
            case [Declare(symbol=table), ParallelLoop() as compute, ParallelLoop() as store]:
                if _only_passes_through(table, compute, store, body[position + 1 :]):
                    store = _renamed(store, dict(zip(store.indices, compute.indices, strict=True)))
                    if reach := _reach(table, compute, store, graph, host_can_name):
                        steps[-3:] = _rolling(table, compute, store, reach)
    return tuple(steps)


def _only_passes_through(
    table: Symbol, compute: ParallelLoop, store: ParallelLoop, later: Body
) -> bool:
    """Whether each trip of both loops uses its own element of the table, and no other step any."""

    def uses(steps: Body) -> set[Expr]:
        found = all_expressions(steps)
        return {each for each in found if isinstance(each, Designator) and each.root is table}

    return (
        is_simple_type(table.type)
        and not uses(later)
        and all(
            type(loop) is ParallelLoop
            and len(loop.indices) == table.rank
            and not accumulated_outside(loop.body)
            and uses(loop.body)
            == {make.element(make.variable(table), map(make.variable, loop.indices))}
            for loop in (compute, store)
        )
        and all(map(same, compute.extents, store.extents))
    )


def _reach(
    table: Symbol,
    compute: ParallelLoop,
    store: ParallelLoop,
    graph: CallGraph,
    host_can_name: Callable[[Symbol], bool],
) -> Expr | None:
    own = defined_in([compute, store]) | {table}
    first, second = (
        [
            each
            for each in accesses(loop.body, graph)
            if not each.reads_bounds_only and not (each.place and each.place.root in own)
        ]
        for loop in (compute, store)
    )
    writes = [each.place for each in second if each.is_write and each.place]
    if any(each.is_write for each in first):
        return None
    changing = own | {each.root for each in writes}

    def is_known(value: Index) -> bool:
        factors = list(value.factors())
        can_name = all(map(host_can_name, symbols_in(*factors)))
        return can_name and all(is_invariant(each, changing) for each in factors)

    reaches: dict[Expr, None] = {}
    for write in writes:
        for read in (each.place for each in first if may_meet(write, each.place)):
            if read is None or may_alias(write, read) or through_pointer(write, 1):
                return None
            if (reach := _trips_apart(write, read, compute, is_known)) is None:
                return None
            reaches[reach.expr()] = None
    return make.intrinsic("max", INDEX, make.ZERO, *reaches) if reaches else None


def _trips_apart(
    write: Designator, read: Designator, loop: ParallelLoop, is_known: Callable[[Index], bool]
) -> Index | None:
    """At most how far a trip is from the one that stores what it reads."""
    if len(children(write)) != len(children(read)):
        return None
    total = index(0)
    for axis, (counter, count) in enumerate(zip(loop.indices, loop.extents, strict=True)):
        distance: Index | None = None
        is_last = axis == len(loop.indices) - 1
        for ours, theirs in zip(
            map(index, children(write)), map(index, children(read)), strict=True
        ):
            moving = Index(term for term in ours.terms if term[1] == (make.variable(counter),))
            if moving.terms and is_known(ours - moving):
                if is_known(theirs - ours):
                    distance = _magnitude(theirs - ours)
                elif is_last and same(moving, make.variable(counter)):
                    distance = _round_the_ends(theirs - (ours - moving), moving, count, is_known)
        if distance is None and is_last:
            return None
        total += (distance or index(count) - 1) * product(loop.extents[:axis])
    return total


def _magnitude(value: Index) -> Index:
    known = value.constant
    return index(make.intrinsic("abs", INDEX, value.expr()) if known is None else abs(known))


def _round_the_ends(
    position: Index, counter: Index, count: Expr, is_known: Callable[[Index], bool]
) -> Index | None:
    """How far `position` is from the counter, if it is a circular shift of it."""
    wrap = (position - 1).expr()
    if not isinstance(wrap, Intrinsic) or wrap.name != "wrap":
        return None
    moved, period = children(wrap)
    turns = index(moved) - counter + 1
    if not same(period, count) or not is_known(turns):
        return None
    ways = (_magnitude(each).expr() for each in (turns, turns - count))
    return index(make.intrinsic("min", INDEX, *ways))


def _rolling(table: Symbol, compute: ParallelLoop, store: ParallelLoop, reach: Expr) -> Body:
    counts = [Let(make.generated("n", INDEX), each) for each in compute.extents]
    extents = tuple(make.variable(each.symbol) for each in counts)
    window = make.generated("window", table.type, [(make.ONE, each) for each in extents])
    compute, store = (_renamed(each, {table: window}) for each in (compute, store))
    body = compute.body + store.body
    return *counts, RollingLoop(
        compute.indices, compute.extents, body, compute, store, window, reach
    )


def _renamed(loop: ParallelLoop, names: dict[Symbol, Symbol]) -> ParallelLoop:
    indices = tuple(names.get(each, each) for each in loop.indices)
    return ParallelLoop(indices, loop.extents, renamed(loop.body, names))
