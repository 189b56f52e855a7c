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

from esharp.analysis.flow import DefiniteAssignment, escaping_leaves
from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import has_call, without_unused_names
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Route, Uses, route_of, substituted, with_copies
from esharp.ir import make
from esharp.ir.entities import INDEX, INTEGER, LOGICAL, Category, Symbol, Type
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, offset, product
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
    Step,
    Store,
    When,
)
from esharp.ir.queries import is_named, is_simple_type
from esharp.ir.walk import (
    all_steps,
    bodies,
    descendants,
    has_at_most,
    own_expressions,
    symbols_in,
    with_bodies,
)

_HALF = 32  # bits
_MOST_TRIPS = 2**31 - 1
_MOST_NODES = 100  # of a value that the host works out


def with_last_values(b: Builder, trips: Trips) -> Trips:
    """No later rewrite may give the loop other indices."""
    if escaping_leaves(trips.loop.body):
        return trips
    trips = with_last_values_on_host(b, trips)
    body = trips.loop.body
    outputs = _outputs(Uses(body, b.graph))
    if not outputs and not trips.handed_over:
        return trips
    copies = {route: make.generated(route[-1].name, route[-1].type) for route in outputs}
    surely_set = DefiniteAssignment(with_copies(body, copies)).surely_set
    uneven = set(_stored_unevenly(b, trips.loop))
    by_key = [x for x in outputs if x in uneven and copies[x] not in surely_set]
    by_last_trip = {x for x in outputs if x not in by_key} | trips.handed_over
    trips = trips.with_body(_in_last_trip(body, by_last_trip, _is_last(trips.loop)))
    for route in by_key:
        if is_simple_type(route[-1].type) and route[-1].type.kind <= 8:
            trips = _by_greatest_key(trips, outputs[route])
    return replace(trips, handed_over=frozenset())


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
    }


def with_last_values_on_host(b: Builder, trips: Trips) -> Trips:
    """Takes out the stores whose last value follows from the indices, and from what is steady."""
    loop = trips.loop
    if not any(isinstance(x, Store) and not _has_subscripts(x.target) for x in loop.body):
        return trips
    uses = Uses(loop.body, b.graph)
    outputs = _outputs(uses)
    if not outputs or escaping_leaves(loop.body):
        return trips

    def is_for_host(expr: Expr) -> bool:
        places = [each for each in descendants(expr) if isinstance(each, Designator)]
        if not has_at_most(expr, _MOST_NODES) or not uses.is_steady(expr):
            return False
        # gfortran might round a real otherwise than the kernel did.
        is_exact = expr in places or all(_is_exact(each.type) for each in descendants(expr))
        return is_exact and all(_host_has(b, uses, each) for each in places)

    values: dict[Symbol, Expr] = dict(zip(loop.indices, loop.extents, strict=True))
    last: dict[Route, Store] = {}
    for step in loop.body:
        if isinstance(step, Let) and is_for_host(value := substituted(step.value, values)):
            values[step.symbol] = make.convert(value, step.symbol.type)
        elif isinstance(step, Store) and (route := route_of(step.target)) in outputs:
            is_last = step is uses.of(route)[-1].step and _host_has(b, uses, step.target)
            makes_call = any(has_call(*own_expressions(x.step)[1:]) for x in uses.of(route))
            if is_last and not makes_call and is_for_host(value := substituted(step.value, values)):
                last[route] = replace(step, value=value)
    if not last:
        return trips
    body = _with_stores(loop.body, last, lambda _: ())
    has_trips = (x for x in loop.extents if (index(x).constant or 0) <= 0)
    test = make.all_of(make.compare(each, ">", make.ZERO) for each in has_trips)
    stores: Body = tuple(last.values())
    after = (*(stores if test == make.TRUE else [When(test, stores)]), *trips.after)
    return replace(trips.with_body(without_unused_names(body)), after=after)


def _has_subscripts(place: Designator) -> bool:
    return any(part.subscripts for part in place.parts)


def _is_exact(of: Type) -> bool:
    return of.category in (Category.INTEGER, Category.LOGICAL)


def _host_has(b: Builder, uses: Uses, place: Designator) -> bool:
    """It can name it, and nothing in the loop may be the same under another name."""
    if place.root.owner is None:  # one of our own, or an index of the loop around the site
        return True
    return is_named(place, b.outlook.can_name) and not uses.may_reach(place)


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
    uses, indices = Uses(loop.body, b.graph), set(loop.indices)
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


def _in_last_trip(body: Body, routes: Collection[Route], is_last: Expr) -> Body:
    def only_stores(step: Step) -> bool:
        if isinstance(step, Loop | When):
            inner = [x for x in all_steps([step]) if not isinstance(x, Loop | When | Let)]
            return bool(inner) and all(map(only_stores, inner))
        return isinstance(step, Store) and route_of(step.target) in routes

    steps: list[Step] = []
    for step in body:
        if not only_stores(step):
            steps.append(with_bodies(step, lambda inner: _in_last_trip(inner, routes, is_last)))
            continue
        if isinstance(step, Store) and has_call(step.value):
            steps.append(held := Let(make.generated("value", step.value.type), step.value))
            step = replace(step, value=make.variable(held.symbol))
        if steps and isinstance(before := steps[-1], When) and before.condition is is_last:
            steps[-1] = replace(before, then=(*before.then, step))
        else:
            steps.append(When(is_last, (step,), is_rare=True, origin=step.origin))
    return tuple(steps)


def _by_greatest_key(trips: Trips, variable: Designator) -> Trips:
    loop, name = trips.loop, variable.parts[-1].symbol.name
    value = make.variable(make.generated(name, variable.type))
    is_set = make.variable(make.generated(f"sets_{name}", LOGICAL))
    number = offset([make.variable(each) for each in loop.indices], loop.extents) + 1
    upper = _shifted("shiftl", number.expr())
    halves = _halves_of(value)
    keys = [make.variable(make.generated(f"last_{name}", INDEX)) for _ in halves]
    folds = (
        Accumulate(key.root, Fold.MAX, make.intrinsic("ior", INDEX, upper, _lower_half(half)))
        for key, half in zip(keys, halves, strict=True)
    )
    body = (
        Declare(value.root),
        Declare(is_set.root),
        Store(is_set, make.FALSE),
        *_with_stores(
            loop.body,
            [route_of(variable)],
            lambda store: (replace(store, target=value), Store(is_set, make.TRUE)),
        ),
        When(is_set, tuple(folds)),
    )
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
