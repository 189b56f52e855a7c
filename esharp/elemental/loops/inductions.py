"""Gives a closed form to each integer that grows by a known amount in every trip.

Each trip then starts by setting it, so it is private like any other scalar:

    k = k + 2                   let $k_first = k          (before the loop)
    c(k) = a($i)                c($k_first + 2 * $i) = a($i)

Inner loops come first, since what one of those adds in all is a part of the outer trip's amount.
That amount may itself grow with the outer index, as it does in a triangular nest.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.propagation import substituted
from esharp.elemental.builder import Builder
from esharp.elemental.loops.privates import with_private_scalars
from esharp.elemental.loops.trips import Trips, held_ahead
from esharp.elemental.loops.uses import Uses, uses_of
from esharp.ir import make
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index, index, narrowed, trip_count, unclamped
from esharp.ir.loops import Body, Let, Loop, Region, Step, Store
from esharp.ir.queries import INDIRECT, is_named, may_fault, scalar_symbol
from esharp.ir.walk import (
    all_steps,
    assigned_in,
    descendants,
    has_at_most,
    own_expressions,
    symbols_in,
    with_bodies,
)

_MOST_NODES = 200  # of a value that takes its name's place


def with_closed_forms(b: Builder, trips: Trips) -> Trips:
    counters = _counters_in(trips.loop.body)
    own = [each for each in counters if each.has(Attribute.GENERATED)]
    result = trips
    if own and (body := _inner_loops_closed(b, trips.loop.body, own)) is not trips.loop.body:
        result = trips.with_body(body)
    closed: list[Symbol] = []
    for counter in (each for each in counters if each not in own):
        # Unless it has a closed form in the whole nest, it is left as the user wrote it.
        trial = result.with_body(_opened(_inner_loops_closed(b, result.loop.body, [counter])))
        if done := _outer_loop_closed(b, trial, counter):
            result, closed = done, [*closed, counter]
    return trips if result is trips else with_private_scalars(b, result, read_again=closed)


def _counters_in(body: Body) -> list[Symbol]:
    """The integers to which some store adds."""
    found: dict[Symbol, None] = {}
    values: dict[Symbol, Expr] = {}
    for step in all_steps(body):
        if isinstance(step, Let) and step.symbol.type.category is Category.INTEGER:
            if has_at_most(value := substituted(step.value, values), _MOST_NODES):
                values[step.symbol] = value
        elif isinstance(step, Store) and step.target.type.category is Category.INTEGER:
            symbol = scalar_symbol(step.target)
            if symbol and symbol in symbols_in(value := substituted(step.value, values)):
                if symbol not in symbols_in((index(value) - step.target).expr()):
                    found[symbol] = None
    return [each for each in found if not each.has(INDIRECT)]


def _opened(body: Body) -> Body:
    """What comes before the first CYCLE is taken out of its Region."""
    steps: list[Step] = []
    for step in body:
        if isinstance(step, Region):
            count = next((n for n, x in enumerate(step.body) if escaping_leaves((x,))), 0)
            steps += (*step.body[:count], replace(step, body=step.body[count:]))
        else:
            steps.append(step)
    return tuple(steps)


def _growth(body: Body, counter: Symbol, uses: Uses) -> Index | None:
    """What a trip that comes to its end adds, if we can tell."""
    if any(each.is_hidden for each in uses.of((counter,))):
        return None
    unknown = make.variable(make.generated("unknown", counter.type))
    values: dict[Symbol, Expr] = {counter: make.variable(counter)}

    def timeless(value: Expr) -> Expr | None:
        """Two reads of what changes must not cancel, as in `k = k - m; m = 0; k = k + m`."""
        value = substituted(value, values)
        return value if uses.is_steady(substituted(value, {counter: unknown})) else None

    for step in body:
        if isinstance(step, Let) and not step.symbol.rank:
            if (value := timeless(step.value)) and has_at_most(value, _MOST_NODES):
                values[step.symbol] = value
        elif isinstance(step, Store) and scalar_symbol(step.target) is counter:
            values[counter] = narrowed(timeless(step.value) or unknown, counter.type)
        elif counter in assigned_in([step]):
            values[counter] = unknown
    growth = index(values[counter]) - make.variable(counter)
    return None if unknown.root in symbols_in(growth.expr()) else growth


def _inner_loops_closed(b: Builder, body: Body, counters: Collection[Symbol]) -> Body:
    """The very same body, if none of them has a closed form in any loop."""
    steps: list[Step] = []
    for step in body:
        changes: list[bool] = []

        def closed(inner: Body, changes: list[bool] = changes) -> Body:
            changes.append((new := _inner_loops_closed(b, inner, counters)) is not inner)
            return new

        rebuilt = with_bodies(step, closed)
        step = rebuilt if any(changes) else step
        steps += _loop_closed(b, step, counters) if isinstance(step, Loop) else [step]
    return body if steps == list(body) else tuple(steps)


def _loop_closed(b: Builder, loop: Loop, counters: Collection[Symbol]) -> Body:
    body = _opened(loop.body)
    stored = {scalar_symbol(each.target) for each in body if isinstance(each, Store)}
    if stored.isdisjoint(counters):
        return (loop,)
    uses = uses_of((replace(loop, body=body),), b.graph)
    if not all(map(uses.is_steady, own_expressions(loop))):
        return (loop,)
    count = trip_count(loop.start, loop.stop, loop.step)
    if index(loop.step).constant in (1, -1):
        counted = replace(loop, body=body)
        done = (index(make.variable(loop.variable)) - loop.start) * loop.step
    else:  # counted by ones, it needs no division
        position = b.counter(loop.variable.name)
        done = index(make.variable(position)) - 1
        value = Let(loop.variable, narrowed(done * loop.step + loop.start, loop.variable.type))
        counted = Loop(position, make.ONE, count, make.ONE, (value, *body), origin=loop.origin)
    before: Body = ()
    starts: Body = ()
    after: Body = ()
    for counter in (each for each in counters if each in stored and each not in uses.own):
        growth = _growth(body, counter, uses)
        if growth is not None and uses.is_steady(growth.expr()) and not may_fault(growth.expr()):
            place, first = make.variable(counter), _first_value(counter)
            base = make.variable(first.symbol)
            before += (first,)
            starts += (Store(place, narrowed(growth * done + base, place.type)),)
            after += (Store(place, narrowed(growth * count + base, place.type)),)
    return (*before, replace(counted, body=starts + counted.body), *after) if before else (loop,)


def _first_value(counter: Symbol) -> Let:
    return Let(make.generated(f"{counter.name}_first", counter.type), make.variable(counter))


def _outer_loop_closed(b: Builder, trips: Trips, counter: Symbol) -> Trips | None:
    loop, uses = trips.loop, uses_of(trips.loop.body, b.graph)
    position = make.variable(loop.indices[0])
    if (growth := _growth(loop.body, counter, uses)) is None:
        return None
    line = growth.with_factors(lambda x: _in_each_trip(x, position, loop.extents[0])).split(
        position
    )
    if line is None:
        return None
    amounts = [each.expr() for each in line]
    if not symbols_in(*amounts).isdisjoint(loop.indices) or not all(map(uses.is_steady, amounts)):
        return None
    places = (x for x in descendants(make.variable(counter), *amounts) if isinstance(x, Designator))
    if not all(is_named(each, b.outlook.can_name) for each in places if each.root.owner):
        return None
    steps, (slope, base) = b.capture(lambda: [held_ahead(b, trips, each) for each in amounts])
    first, done = _first_value(counter), index(position) - 1
    triangle = make.binary("/", (done * position).expr(), make.integer(2))
    value = done * base + index(slope) * triangle + make.variable(first.symbol)
    start = Store(make.variable(counter), narrowed(value, counter.type))
    return replace(trips.with_body((start, *loop.body)), before=(*trips.before, *steps, first))


def _in_each_trip(count: Expr, position: Expr, trips: Expr) -> Expr:
    """An inner trip count without its `max(..., 0)`, if no trip of the outer loop needs that."""
    line = index(unclamped(count)).split(position)
    if line is None or not line[0].constant:
        return count
    slope, base = line[0].constant, line[1]
    least = (base + index(1 if slope > 0 else unclamped(trips)) * slope).constant
    return unclamped(count) if least is not None and least >= 0 else count
