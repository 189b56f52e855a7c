"""Lets an inner loop walk down a column in each lane, by way of transposed panels.

With lanes along `i`, the elements of `t(k, i)` lie far apart, and each takes a load of its own. So
the loop over `k` is cut into strips. The rows of a strip are loaded whole and transposed into a
*panel*, which holds a vector for each trip, and they go back the same way:

    loop k = 1, n                       loop strip = 0, n - 1, 32
      s = s + t(k, i)           ->        transfer p = 0, top:  panel(p) = t(1 + strip + p, i)
      t(k, i) = s                         loop p = 0, top:      s = s + panel(p);  panel(p) = s
                                          transfer p = 0, top:  t(1 + strip + p, i) = panel(p)

The lanes may start and stop at different trips, as in the rows of a sparse matrix.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_meet
from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, narrowed, trip_count
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Body, Declare, Let, Loop, Step, Store, Transfer
from esharp.ir.walk import (
    children,
    has_loops,
    rewritten,
    sizes_declared_in,
    symbols_in,
    with_bodies,
)
from esharp.partition.holding import are_other_columns, at_trip, if_it_runs, surely_reached
from esharp.partition.records import Key, Uses, key_of, standing_in
from esharp.partition.spacing import may_be_transposed, places_of
from esharp.partition.write_backs import may_be_read_only

STRIP = 32  # trips; a whole number of vectors on any machine
_FEWEST_TRIPS, _MOST_PANELS = 5, 24


def with_loops_in_step(body: Body, uniformity: Uniformity) -> Body:
    """Counts from 0 where each lane starts a little further on, as in `do k = i - 2, i + 2`.

    All lanes then share the counter, and the elements of `a(k)` are adjacent.
    """

    def in_step(step: Step) -> Body:
        step = with_bodies(step, lambda inner: with_loops_in_step(inner, uniformity))
        if not isinstance(step, Loop) or not uniformity.varies(step.start):
            return (step,)
        stride, of = integer_value(step.step), step.variable.type
        if stride not in (1, -1) or not uniformity.is_linear(index(step.start), with_guards=False):
            return (step,)
        if of.kind < 4 or Uses(step.body).changing & symbols_in(step.start):
            return (step,)
        trip = make.generated("trip", of)
        counter = Let(step.variable, narrowed(index(make.variable(trip)) * stride + step.start, of))
        last = narrowed((index(step.stop) - step.start) * stride, of)
        zero, one = make.integer(0, of), make.integer(1, of)
        loop = replace(step, variable=trip, start=zero, stop=last, step=one)
        return if_it_runs(step, (replace(loop, body=(counter, *step.body)),))

    return tuple(each for step in body for each in in_step(step))


def with_panels(body: Body, uniformity: Uniformity, own: set[Symbol]) -> Body:
    """`own`: the variables of the trip."""
    result: list[Step] = []
    for step in body:
        places = dict(_columns(step, uniformity, own)) if isinstance(step, Loop) else {}
        step = with_bodies(step, lambda inner: with_panels(inner, uniformity, own))
        result += _in_strips(step, places) if places and isinstance(step, Loop) else (step,)
    return tuple(result)


def _columns(
    loop: Loop, uniformity: Uniformity, own: set[Symbol]
) -> Iterator[tuple[Key, Designator]]:
    stride, bounds_vary = integer_value(loop.step), uniformity.varies(loop.start, loop.stop)
    if stride not in ((1,) if bounds_vary else (1, -1)) or loop.variable.type.kind < 4:
        return
    trips = index(trip_count(loop.start, loop.stop, loop.step)).constant
    if (trips is not None and trips < _FEWEST_TRIPS) or escaping_leaves(loop.body):
        return
    if has_loops(loop.body):
        return  # they would take most of the time
    reached = {key_of(each): each for each in surely_reached(loop.body)}
    places = [
        (key, each)
        for key, each in reached.items()
        if key and each.root not in own and _goes_down_a_column(each, loop.variable)
        if may_be_transposed(each, uniformity)
    ]
    uses, in_bounds = Uses(loop.body if places else ()), sizes_declared_in(loop.body)
    for key, place in places[:_MOST_PANELS]:
        if key in uses.stored and may_be_read_only(place, loop.body):
            continue
        others = (*uses.targets, *(uses.places if key in uses.stored else ()))
        met = (each for each in others if key_of(each) != key and may_meet(place, each))
        if all(are_other_columns(each, place) for each in met):
            if place.root not in in_bounds and not uses.moves(place):
                yield key, place


def _goes_down_a_column(place: Designator, counter: Symbol) -> bool:
    first = subscripts_of(place.parts[-1])[:1]
    if not first or sum(counter in symbols_in(each) for each in children(place)) != 1:
        return False
    rest = index(first[0]) - make.variable(counter)
    return counter not in symbols_in(*rest.factors())


def _in_strips(loop: Loop, places: dict[Key, Designator]) -> Body:
    of, stride = loop.variable.type, integer_value(loop.step) or 0
    zero, one = make.integer(0, of), make.integer(1, of)

    def named(name: str, value: Expr, steps: list[Step]) -> Expr:
        if (known := index(value).constant) is not None:
            return make.integer(known, of)
        steps.append(let := Let(make.generated(name, of), make.convert(value, of)))
        return make.variable(let.symbol)

    def minus(left: Expr, right: Expr) -> Expr:
        return left if right == zero else make.binary("-", left, right)

    before, steps = list[Step](), list[Step]()
    first, stop = named("first", loop.start, before), make.convert(loop.stop, of)
    known = ((index(loop.stop) - loop.start) * stride).constant
    span = minus(stop, first) if stride > 0 else minus(first, stop)
    span = named("span", span if known is None else make.integer(known), before)
    counter, most = make.generated("strip", of), make.integer(STRIP - 1, of)
    is_one_strip = known is not None and known < STRIP
    strip = zero if is_one_strip else make.variable(counter)
    rest = make.intrinsic("min", of, minus(span, strip), most)
    top = span if is_one_strip else named("top", rest, steps)
    low = make.binary("+", first, strip) if stride > 0 else minus(minus(first, strip), top)
    low = named("low", low, steps)
    panels = {
        key: make.generated(f"{x.parts[-1].symbol.name}_panel", x.type, [(make.ZERO, most)])
        for key, x in places.items()
    }

    def transfer(key: Key, *, is_load: bool) -> Transfer:
        at = make.variable(make.generated("at", of))
        cell = make.element(make.variable(panels[key]), [at])
        element = at_trip(places[key], loop.variable, make.binary("+", low, at))
        move = Store(cell, element) if is_load else Store(element, cell)
        return Transfer(at.root, zero, top, one, (move,))

    at = make.variable(make.generated("at", of))
    cells = {key: make.element(make.variable(each), [at]) for key, each in panels.items()}
    inner = Let(loop.variable, make.binary("+", low, at)), *rewritten(loop.body, standing_in(cells))
    start, end = (zero, top) if stride > 0 else (top, zero)
    stored, set_first = Uses(loop.body).stored, _set_before_read(loop.body)
    steps += (
        *map(Declare, panels.values()),
        *(transfer(key, is_load=True) for key in places if key not in set_first),
        Loop(at.root, start, end, make.integer(stride, of), inner, origin=loop.origin),
        *(transfer(key, is_load=False) for key in places if key in stored),
    )
    strips = Loop(counter, zero, span, make.integer(STRIP, of), tuple(steps), origin=loop.origin)
    return if_it_runs(loop, (*before, *(steps if is_one_strip else [strips])))


def _set_before_read(body: Body) -> set[Key | None]:
    seen: set[Key | None] = set()
    found = set()
    for step in body:
        if isinstance(step, Store):
            seen.update(key_of(each) for each in places_of(step) if each is not step.target)
            if key_of(step.target) not in seen and step.value is not step.target:
                found.add(key_of(step.target))
        seen.update(map(key_of, Uses((step,)).places))
    return found
