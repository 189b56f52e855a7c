"""Unrolls the short loops of a trip, where constant subscripts are then worth more than the loop.

After `do k = 1, 3; d(k) = x(k, i) - x(k, j)` is unrolled, the trip's own array `d` can live in
registers, and the three loads from a column of `x` can be one.
"""

from __future__ import annotations

from collections.abc import Callable

from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Append, Body, Declare, Loop, Repeat, Step
from esharp.ir.rewrites import unroll
from esharp.ir.strings import is_string
from esharp.ir.walk import all_steps, children, defined_in, symbols_in, with_bodies
from esharp.partition.cost import operation_count
from esharp.partition.spacing import places_of

_FEW_TRIPS = 4
_MOST_UNROLLED = 400  # operations of a whole trip


def with_short_loops_unrolled(body: Body) -> Body:
    arrays = {x.symbol for x in all_steps(body) if isinstance(x, Declare) and x.symbol.rank}

    def walks_a_record(loop: Loop) -> bool:
        places = (each for step in all_steps(loop.body) for each in places_of(step))
        ends = (children(each) for each in places if each.root not in own)
        return any(x and loop.variable in symbols_in(x[0]) and symbols_in(*x[1:]) for x in ends)

    def walks_an_array(loop: Loop) -> bool:
        places = (each for step in all_steps(loop.body) for each in places_of(step))
        return any(each.root in arrays for each in places) or walks_a_record(loop)

    if not any(map(_is_short, all_steps(body))):
        return body
    own = defined_in(body)
    # For its own arrays it is all or none, since one loop that is left keeps them in memory.
    for gains in (walks_an_array, walks_a_record) if arrays else (walks_a_record,):
        if operation_count(whole := _unrolled(body, gains)) <= _MOST_UNROLLED:
            return whole
    return body


def _is_short(step: Step) -> bool:
    if not isinstance(step, Loop) or step.has_lanes:
        return False
    return 0 < (index(trip_count(step.start, step.stop, step.step)).constant or 0) <= _FEW_TRIPS


def _may_be_copied(step: Step) -> bool:
    if isinstance(step, Declare):
        return not step.symbol.rank and not is_string(step.symbol)
    return not isinstance(step, Loop | Repeat | Append)


def _unrolled(body: Body, gains: Callable[[Loop], bool]) -> Body:
    result: list[Step] = []
    for step in (with_bodies(each, lambda inner: _unrolled(inner, gains)) for each in body):
        is_plain = isinstance(step, Loop) and all(map(_may_be_copied, all_steps(step.body)))
        if isinstance(step, Loop) and is_plain and _is_short(step) and gains(step):
            is_small = operation_count(step.body) <= _MOST_UNROLLED
            result += unroll(step) if is_small else (step,)
        else:
            result.append(step)
    return tuple(result)
