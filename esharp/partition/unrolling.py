"""Unrolls the short loops of a trip, where constant subscripts are then worth more than the loop.

After `do k = 1, 3; d(k) = x(k, i) - x(k, j)` is unrolled, the trip's own array `d` can live in
registers, and the three loads from a column of `x` can be one.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, takewhile
from operator import mul

from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Designator
from esharp.ir.indices import index, trip_count
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Append, Body, Declare, Loop, ParallelLoop, Repeat, Step
from esharp.ir.rewrites import unroll
from esharp.ir.strings import is_string
from esharp.ir.walk import all_steps, defined_in, symbols_in, with_bodies
from esharp.partition.cost import operation_count
from esharp.partition.spacing import places_of

_FEW_TRIPS, MOST_FIELDS = 4, 9
_MOST_UNROLLED, _MOST_FOR_RECORDS = 400, 700  # operations of a whole trip
_MOST_FOR_STREAMS = 200  # operations of one loop, once it is unrolled
_MOST_IN_A_BLOCK = 16  # elements


def with_short_loops_unrolled(body: Body) -> Body:
    arrays = {x.symbol for x in all_steps(body) if isinstance(x, Declare) and x.symbol.rank}

    def walks_a_record(loop: Loop) -> bool:
        places = (each for step in all_steps(loop.body) for each in places_of(step))
        shared = [each for each in places if each.root not in own]
        # The CPU foresees a load that follows one stream, but not one that takes turns among some.
        if _trips(loop) * operation_count(loop.body) <= _MOST_FOR_STREAMS:
            if any(loop.variable in symbols_in(*subscripts_of(x.parts[-1])[1:]) for x in shared):
                return True
        return any(_is_within_record(loop.variable, each) for each in shared)

    def walks_an_array(loop: Loop) -> bool:
        places = (each for step in all_steps(loop.body) for each in places_of(step))
        is_own = _trips(loop) <= _FEW_TRIPS and any(each.root in arrays for each in places)
        return is_own or walks_a_record(loop)

    if not any(map(_is_short, all_steps(body))):
        return body
    own = defined_in(body)
    # For its own arrays it is all or none, since one loop that is left keeps them in memory.
    for gains in (walks_an_array, walks_a_record) if arrays else (walks_a_record,):
        most = _MOST_FOR_RECORDS if gains is walks_a_record else _MOST_UNROLLED
        if operation_count(whole := _unrolled(body, gains)) <= most:
            return whole
    return body


def with_short_axes_as_loops(loop: ParallelLoop) -> ParallelLoop:
    """Makes one trip of a small block, as that of 3 by 3 in `c(i, j, e)`.

    It would make rows too short for vectors or to repay their set-up, unless they can be joined.
    """
    extents = [index(each).constant or 0 for each in loop.extents[:-1]]
    sizes = accumulate(takewhile(lambda each: 0 < each <= _FEW_TRIPS, extents), mul)
    count = sum(each <= _MOST_IN_A_BLOCK for each in sizes)
    if not count or rows_may_join(loop):
        return loop
    block = ParallelLoop(loop.indices[:count], loop.extents[:count], loop.body)
    body = make.loop_nest(block, is_independent=True)
    return ParallelLoop(loop.indices[count:], loop.extents[count:], body)


def rows_may_join(loop: ParallelLoop) -> bool:
    """Whether whatever either of the first two indices moves is moved by both, as a matrix is."""
    first, second = loop.indices[:2]
    for place in (each for step in all_steps(loop.body) for each in places_of(step)):
        moved = [symbols_in(each) & {first, second} for each in subscripts_of(place.parts[-1])]
        if symbols_in(place) & {first, second} and moved[:2] != [{first}, {second}]:
            return False
    return True


def _trips(loop: Loop) -> int:
    return index(trip_count(loop.start, loop.stop, loop.step)).constant or 0


def _is_short(step: Step) -> bool:
    return isinstance(step, Loop) and not step.has_lanes and 0 < _trips(step) <= MOST_FIELDS


def _is_within_record(counter: Symbol, place: Designator) -> bool:
    """Whether a subscript that moves the place further than the counter does is not constant."""
    by_stride = [each for part in reversed(place.parts) for each in subscripts_of(part)]
    moved = [axis for axis, each in enumerate(by_stride) if counter in symbols_in(each)]
    return bool(moved and symbols_in(*by_stride[moved[-1] + 1 :]))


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
