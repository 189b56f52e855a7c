"""Keeps in a variable an element that an inner loop would load or store in trip after trip.

It may be the same element each time, as `y(i)` is in a sum over `k`. Or each trip may read what the
one before it stored, as in `d(k) = d(k) - w * d(k - 1)`. Either way the next trip would wait for
memory. An element that only some trips reach is loaded when the first of them does:

    loop m                                  is_held = false
      when near                             loop m
        f(1, i) = f(1, i) + d       ->        when near
                                                when not is_held: f = f(1, i); is_held = true
                                                f = f + d
                                            when is_held: f(1, i) = f
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import dropwhile

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_meet
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, LOGICAL, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, narrowed, trip_count
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Body, Declare, Loop, Region, Repeat, Step, Store, When
from esharp.ir.queries import INDIRECT, scalar_symbol
from esharp.ir.walk import (
    children,
    own_expressions,
    rewritten,
    sizes_declared_in,
    symbols_in,
    targets_in,
    with_bodies,
    with_children,
    with_own_expressions,
)
from esharp.partition.records import Key, Uses, key_of, standing_in, variable_for
from esharp.partition.spacing import field_of, places_of
from esharp.partition.write_backs import stored_back

_MOST_HELD = 16  # over one loop


def surely_reached(body: Body) -> list[Designator]:
    """The places that each trip reaches, whichever branches it takes."""
    found: list[Designator] = []
    for step in body:
        found += surely_reached(step.body) if isinstance(step, Region) else places_of(step)
        if isinstance(step, When):
            in_both = set(map(key_of, surely_reached(step.otherwise))) - {None}
            found += (
                x for x in surely_reached(step.then if in_both else ()) if key_of(x) in in_both
            )
        if escaping_leaves((step,)):
            break
    return found


def if_it_runs(loop: Loop, steps: Body) -> Body:
    """The loop's step must be a constant."""
    if index(trip_count(loop.start, loop.stop, loop.step)).constant:
        return steps
    is_rising = (integer_value(loop.step) or 0) > 0
    return (When(make.compare(loop.start, "<=" if is_rising else ">=", loop.stop), steps),)


def at_trip(place: Designator, counter: Symbol, value: Expr) -> Designator:
    def swap(expr: Expr) -> Expr:
        if scalar_symbol(expr) is counter:
            return (
                make.convert(value, counter.type)
                if value.type != INDEX
                else narrowed(value, expr.type)
            )
        return with_children(expr, swap)

    moved = with_children(place, swap)
    assert isinstance(moved, Designator)
    return moved


def are_other_columns(first: Designator, second: Designator) -> bool:
    """Whether two elements of one array differ by a constant in a subscript after the first."""
    if make.whole(first.parts) != make.whole(second.parts):
        return False
    ours, theirs = (children(make.designator(x.parts[-1:]))[1:] for x in (first, second))
    return any((index(a) - b).constant for a, b in zip(ours, theirs, strict=False))


def with_fixed_elements_held(
    body: Body, own: set[Symbol], is_slow_to_load: Callable[[Designator], bool]
) -> Body:
    """`own`: the indices and variables of the trip. The C compiler sees to its arrays."""
    result: list[Step] = []
    for step in body:
        before: Body = ()
        after: Body = ()
        loop = step.body[0] if isinstance(step, Region) and len(step.body) == 1 else step
        is_sure = False
        if isinstance(loop, Loop | Repeat) and not escaping_leaves((step,)):
            uses = Uses((step,))
            if places := dict(_fixed_elements(loop, uses, own, is_slow_to_load)):
                before, step, after, is_sure = _held_over(step, loop, places, uses)
        step = with_bodies(step, lambda x: with_fixed_elements_held(x, own, is_slow_to_load))
        steps = (*before, step, *after)
        result += if_it_runs(loop, steps) if is_sure and isinstance(loop, Loop) else steps
    return tuple(result)


def _fixed_elements(
    loop: Loop | Repeat, uses: Uses, own: set[Symbol], is_slow_to_load: Callable[[Designator], bool]
) -> Iterator[tuple[Key, Designator]]:
    left_alone = own | sizes_declared_in(loop.body) | symbols_in(*own_expressions(loop))
    places = {
        key: each
        for each in uses.places
        if each.root not in left_alone and (key := key_of(each))
        if (symbols := symbols_in(*children(each))) & own and not symbols & uses.changing & own
        if key in uses.stored or is_slow_to_load(each)
    }
    for key, place in list(places.items())[:_MOST_HELD]:
        if (found := field_of(place)) and not uses.moves(place):
            if not any(uses.strangers(found, is_stored=key in uses.stored)):
                yield key, place


def _held_over(
    step: Step, loop: Loop | Repeat, places: dict[Key, Designator], uses: Uses
) -> tuple[Body, Step, Body, bool]:
    """The steps before, the step, and those after; and whether they take it that a trip runs."""
    is_counted = isinstance(loop, Repeat) or integer_value(loop.step)
    sure = set(map(key_of, surely_reached(loop.body) if is_counted else ()))
    held = {key: variable_for(place) for key, place in places.items()}
    flags = {x: make.variable(make.generated("is_held", LOGICAL)) for x in places if x not in sure}

    swap = standing_in(held)

    def with_first_loads(body: Body, loaded: set[Key | None]) -> Body:
        result: list[Step] = []
        for each in body:
            for key in dict.fromkeys(map(key_of, places_of(each))):
                if key in flags and key not in loaded:
                    load = Store(held[key], places[key]), Store(flags[key], make.TRUE)
                    result.append(When(make.negated(flags[key]), load, is_rare=True))
                    loaded = loaded | {key}
            each = with_own_expressions(each, swap)
            result.append(with_bodies(each, partial(with_first_loads, loaded=loaded)))
        return tuple(result)

    before: list[Step] = [Declare(each.root) for each in (*held.values(), *flags.values())]
    after: list[Step] = []
    for key, place in places.items():
        before.append(Store(flags[key], make.FALSE) if key in flags else Store(held[key], place))
        if key in uses.stored:
            store = stored_back(place, held[key], loop.body)
            after.append(When(flags[key], (store,)) if key in flags else store)
    (step,) = with_first_loads((step,), set())
    return tuple(before), step, tuple(after), len(flags) < len(places)


def with_recurrences_held(body: Body) -> Body:
    """Hands the value that a trip stores on to the next, if that surely reads it."""
    result: list[Step] = []
    for step in body:
        step = with_bodies(step, with_recurrences_held)
        is_plain = isinstance(step, Loop) and not step.has_lanes and not step.is_independent
        result += _handing_on(step) if isinstance(step, Loop) and is_plain else (step,)
    return tuple(result)


def _handing_on(loop: Loop) -> Body:
    stride = integer_value(loop.step)
    if not stride or escaping_leaves(loop.body):
        return (loop,)
    uses, read = Uses(loop.body), {key_of(each): each for each in surely_reached(loop.body)}
    last_trip = (index(make.variable(loop.variable)) - stride).expr()
    body, before, ends = list(loop.body), list[Step](), list[Step]()
    stand_ins: dict[Key, Designator] = {}
    stored_later: set[Key | None] = set()
    for position, step in reversed(list(enumerate(loop.body))):
        is_last = isinstance(step, Store) and key_of(step.target) not in stored_later
        stored_later.update(map(key_of, targets_in([step])))
        if not (is_last and isinstance(step, Store) and _moves_evenly(step.target, loop.variable)):
            continue
        target, key = step.target, key_of(at_trip(step.target, loop.variable, last_trip))
        if not key or key not in read or key in stand_ins or uses.moves(target):
            continue
        others = (each for each in uses.targets if key_of(each) != key_of(target))
        if any(may_meet(x, target) and not are_other_columns(x, target) for x in others):
            continue
        old, new = stand_ins.setdefault(key, variable_for(target)), variable_for(target)
        before += Declare(old.root), Store(old, at_trip(read[key], loop.variable, loop.start))
        kept = replace(step, target=new), replace(step, value=new)
        body[position : position + 1] = Declare(new.root), *kept
        ends.append(Store(old, new))
        if len(ends) == _MOST_HELD:
            break
    if not ends:
        return (loop,)
    inner = (*rewritten(tuple(body), standing_in(stand_ins)), *ends)
    return if_it_runs(loop, (*before, replace(loop, body=inner)))


def _moves_evenly(place: Designator, counter: Symbol) -> bool:
    """Whether just one subscript has the counter, with a constant multiple."""
    later = dropwhile(lambda part: counter not in symbols_in(*subscripts_of(part)), place.parts)
    if any(part.symbol.has(INDIRECT) for part in list(later)[1:]):
        return False  # the pointers of two elements may have one target
    moving = [index(each) for each in children(place) if counter in symbols_in(each)]
    line = moving[0].split(make.variable(counter)) if len(moving) == 1 else None
    return bool(line and line[0].constant and counter not in symbols_in(*line[1].factors()))
