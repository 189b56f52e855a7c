"""Leaves in a variable what the last store of the loop would, though the trips run in any order.

This is for a variable that the loop stores to and never reads. The ways are, cheapest first:

    k = n - $i                  the host works out the last value:      k = n - $trips
    t = a($i)                   only the last trip stores:              if $i == $trips: t = a($i)
    if a($i) > 0: t = b($i)     the greatest key wins, whose upper half is the number of the trip
                                and whose lower half is 32 bits of the value
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import groupby

from esharp.analysis.flow import DefiniteAssignment, escaping_leaves
from esharp.analysis.overlap import route_of
from esharp.analysis.propagation import substituted
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import has_call, tidied, without_unused_names
from esharp.elemental.loops.host_replay import HostReplay, if_any
from esharp.elemental.loops.privates import may_be_copied, scalar_like
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Uses, subscripts_of, uses_of, with_copies
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Attribute, Category, Symbol, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import offset, product
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Fold,
    Let,
    Loop,
    ParallelLoop,
    Repeat,
    Require,
    Route,
    Step,
    Store,
    When,
)
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import (
    bodies,
    own_expressions,
    symbols_in,
    targets_in,
    with_bodies,
)

_HALF = 32  # bits
_MOST_TRIPS = 2**31 - 1


def with_last_values(b: Builder, trips: Trips) -> Trips:
    """No later rewrite may give the loop other indices."""
    if escaping_leaves(trips.loop.body):
        return trips
    trips = with_last_values_on_host(b, trips)
    body = trips.loop.body
    uses, at_top = uses_of(body, b.graph), set(body)
    outputs = _outputs(uses)
    # A store that stands in no branch or loop can stay where it is.
    plain = {x for x in outputs if all(_is_plain(use.step, at_top) for use in uses.of(x))}
    body = _by_last_trip_in_place(body, plain | trips.handed_over, _is_last(trips.loop))
    trips = replace(trips.with_body(body), handed_over=frozenset())
    if not (outputs := {x: place for x, place in outputs.items() if x not in plain}):
        return trips
    copies = {route: make.generated(route[-1].name, route[-1].type) for route in outputs}
    surely_set = DefiniteAssignment(with_copies(body, copies)).surely_set
    uneven = set(_stored_unevenly(b, trips.loop))
    for route, variable in outputs.items():
        if route not in uneven or copies[route] in surely_set:
            trips = _by_last_trip(trips, variable, copies[route] in surely_set)
        elif is_simple_type(variable.type) and variable.type.kind <= 8:
            trips = _by_greatest_key(trips, variable)
    return trips.with_body(tidied(trips.loop.body, b.graph))


def _is_plain(store: Step, at_top: set[Step]) -> bool:
    return store in at_top and not any(map(has_call, own_expressions(store)))


def _outputs(uses: Uses) -> dict[Route, Designator]:
    """The scalars that it only stores to."""
    scalars = (x for x in uses.stored_variables() if not any(each.rank for each in x))
    return {
        route: uses.of(route)[0].place
        for route in scalars
        if all(
            each.is_write and isinstance(each.step, Store) and not each.place.substring
            for each in uses.of(route)
        )
        if all(route_of(each.place) == route for each in uses.of(route))
        if may_be_copied(route[-1])
    }


def with_last_values_on_host(b: Builder, trips: Trips) -> Trips:
    """Takes out the stores whose last value follows from the counters, and from what is steady."""
    loop = trips.loop
    targets = (each for each in targets_in(loop.body) if not each.root.has(Attribute.GENERATED))
    if all(map(subscripts_of, targets)) or escaping_leaves(loop.body):
        return trips
    uses = uses_of(loop.body, b.graph)
    found = {route: HostReplay(b, uses, route).of(loop) for route in _outputs(uses)}
    if not (last := {route: steps for route, steps in found.items() if steps is not None}):
        return trips
    body = without_unused_names(_with_stores(loop.body, last, lambda _: ()))
    after = if_any(loop.extents, tuple(step for steps in last.values() for step in steps))
    return replace(trips.with_body(body), after=(*after, *trips.after))


def _with_stores(body: Body, routes: Collection[Route], instead: Callable[[Store], Body]) -> Body:
    steps: list[Step] = []
    for step in body:
        if isinstance(step, Store) and route_of(step.target) in routes:
            steps += instead(step)
        else:
            steps.append(with_bodies(step, lambda inner: _with_stores(inner, routes, instead)))
    return tuple(steps)


def _stored_unevenly(b: Builder, loop: ParallelLoop) -> Iterator[Route]:
    """The variables with a store that one trip may come to, and another not."""
    uses, indices = uses_of(loop.body, b.graph), set(loop.indices)
    values: dict[Symbol, Expr] = {}

    def is_alike(expr: Expr) -> bool:
        expr = substituted(expr, values)
        return indices.isdisjoint(symbols_in(expr)) and uses.is_steady(expr)

    def walk(body: Body, is_even: bool) -> Iterator[Route]:
        for step in body:
            if isinstance(step, Store) and not is_even:
                yield route_of(step.target)
            if isinstance(step, Let | Loop) and all(map(is_alike, own_expressions(step))):
                values[step.symbol if isinstance(step, Let) else step.variable] = make.ZERO
            if bodies(step):
                stays_even = is_even and all(map(is_alike, own_expressions(step)))
                if isinstance(step, Loop | Repeat) and escaping_leaves(step.body):
                    stays_even = False
                for inner in bodies(step):
                    yield from walk(inner, stays_even)
            is_even = is_even and not escaping_leaves((step,))

    return walk(loop.body, True)


def _is_last(loop: ParallelLoop) -> Expr:
    ends = zip(loop.indices, loop.extents, strict=True)
    return make.all_of(make.compare(make.variable(each), "==", count) for each, count in ends)


def _by_last_trip_in_place(body: Body, routes: Collection[Route], is_last: Expr) -> Body:
    def only_stores(step: Step) -> bool:
        targets = targets_in([step])
        return bool(targets) and all(route_of(each) in routes for each in targets)

    def within(inner: Body) -> Body:
        return _by_last_trip_in_place(inner, routes, is_last)

    steps: list[Step] = []
    for is_run, run in groupby(body, only_stores) if routes else ():
        if is_run:
            steps.append(When(is_last, tuple(run), is_rare=True))
        else:
            steps += (with_bodies(step, within) for step in run)
    return tuple(steps) if routes else body


def _held_to_the_end(body: Body, variable: Designator) -> tuple[Body, Designator, Designator]:
    """With the variables that hold the trip's last value, and say whether it has one."""
    name = variable.parts[-1].symbol.name
    value = make.variable(scalar_like(variable.parts[-1].symbol, name))
    is_set = make.variable(make.generated(f"sets_{name}", LOGICAL))

    def held(store: Store) -> Body:
        return replace(store, target=value), Store(is_set, make.TRUE)

    steps = _with_stores(body, [route_of(variable)], held)
    start = Declare(value.root), Declare(is_set.root), Store(is_set, make.FALSE)
    return start + steps, value, is_set


def _by_last_trip(trips: Trips, variable: Designator, is_sure: bool) -> Trips:
    body, value, is_set = _held_to_the_end(trips.loop.body, variable)
    store: Body = (Store(variable, value),)
    once = When(_is_last(trips.loop), store if is_sure else (When(is_set, store),), is_rare=True)
    return trips.with_body((*body, once))


def _by_greatest_key(trips: Trips, variable: Designator) -> Trips:
    loop, name = trips.loop, variable.parts[-1].symbol.name
    body, value, is_set = _held_to_the_end(loop.body, variable)
    number = offset([make.variable(each) for each in loop.indices], loop.extents) + 1
    upper = _shifted("shiftl", number.expr())
    halves = _halves_of(value)
    keys = [make.variable(make.generated(f"last_{name}", INDEX)) for _ in halves]
    folds = (
        Accumulate(key.root, Fold.MAX, make.intrinsic("ior", INDEX, upper, _lower_half(half)))
        for key, half in zip(keys, halves, strict=True)
    )
    body += (When(is_set, tuple(folds)),)
    count = product(loop.extents)
    fits = Require(make.compare(count.expr(), "<=", make.integer(_MOST_TRIPS)))
    is_few = count.constant is not None and count.constant <= _MOST_TRIPS
    starts = (step for key in keys for step in (Declare(key.root), Store(key, make.ZERO)))
    result = Store(variable, _joined(list(keys), variable.type))
    return replace(
        trips.with_body(body),
        before=(*trips.before, *([] if is_few else [fits]), *starts),
        after=(When(make.compare(keys[0], ">", make.ZERO), (result,)), *trips.after),
    )


def _halves_of(value: Expr) -> list[Expr]:
    """Integers whose lower halves hold all its bits."""
    of = value.type
    if of.category is Category.COMPLEX:
        part = Type(Category.REAL, of.kind)
        return [x for y in ("real", "aimag") for x in _halves_of(make.intrinsic(y, part, value))]
    if of.category is Category.LOGICAL:
        return [make.merge(make.ONE, make.ZERO, value)]
    bits = make.convert(_same_bits(value, Type(Category.INTEGER, of.kind)), INDEX)
    return [bits, _shifted("shiftr", bits)] if of.kind == 8 else [bits]


def _joined(halves: list[Expr], of: Type) -> Expr:
    """Undoes `_halves_of`."""
    if of.category is Category.COMPLEX:
        part, middle = Type(Category.REAL, of.kind), len(halves) // 2
        parts = _joined(halves[:middle], part), _joined(halves[middle:], part)
        return make.intrinsic("cmplx", of, *parts)
    if of.category is Category.LOGICAL:
        return make.convert(make.compare(_lower_half(halves[0]), "/=", make.ZERO), of)
    upper = _shifted("shiftl", halves[-1])
    if of.kind == 8:
        return _same_bits(make.intrinsic("ior", INDEX, upper, _lower_half(halves[0])), of)
    return _same_bits(make.convert(_shifted("shifta", upper), Type(Category.INTEGER, of.kind)), of)


def _same_bits(value: Expr, of: Type) -> Expr:
    mold = make.number(1, of)
    return value if value.type == of else make.intrinsic("transfer", of, value, mold, None)


def _shifted(how: str, value: Expr) -> Expr:
    return make.intrinsic(how, INDEX, value, make.integer(_HALF, INTEGER))


def _lower_half(value: Expr) -> Expr:
    return make.intrinsic("iand", INDEX, value, make.integer(2**_HALF - 1))
