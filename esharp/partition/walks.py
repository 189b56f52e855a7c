"""Gives the nest of loops in which one thread walks its share of a parallel loop.

The runtime cuts the index space into rectangles of the first two indices, and the nest walks one of
those. It goes row by row, unless some array is transposed. Then it goes in tall, narrow tiles, so
that the lines of that array are still in the cache when the next row needs them.
"""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Accumulate, Body, Declare, Let, Loop, ParallelLoop, Step, Store, When
from esharp.ir.rewrites import tile, unroll
from esharp.ir.walk import all_steps, own_expressions, symbols_in, with_bodies
from esharp.partition.cost import operation_count
from esharp.partition.traffic import crosses_rows
from esharp.records import frozen_unique

# What the runtime tells a nest: the corners of its rectangle, the length of a whole row, and the
# number of elements after any multiple of which a row may be cut.
FROM_RUNTIME = FIRST, LAST, FIRST_ROW, LAST_ROW, ROW_LENGTH, GRAIN = tuple(
    make.variable(make.generated(name, INDEX))
    for name in ("first", "last", "first_row", "last_row", "row_length", "grain")
)

_TILE_HEIGHT, _TILE_WIDTH = make.integer(512), make.integer(8)
_CACHED_ROW = make.integer(256)  # a row this short needs no cutting
_FEW_TRIPS, _MOST_UNROLLED = 4, 400  # the second counts the operations of a whole element


@frozen_unique
class ScheduledLoop(ParallelLoop):
    """A trip does the work of many of the user's, and the loops in its body have their lanes."""


def walk_of(loop: ParallelLoop, *, has_lanes: bool, cuts_short_rows: bool) -> Body:
    """`has_lanes`: whether the innermost loop, which goes along a row, has the lanes."""
    row = Loop(loop.indices[0], FIRST, LAST, make.ONE, loop.body, True, has_lanes)
    if len(loop.indices) == 1:
        return (row,)
    rows = Loop(loop.indices[1], FIRST_ROW, LAST_ROW, make.ONE, (row,), is_independent=True)
    if isinstance(loop, ScheduledLoop) or not crosses_rows(loop):
        return (rows,)
    narrow = make.intrinsic("max", INDEX, GRAIN, _TILE_WIDTH)
    width = make.merge(_CACHED_ROW, narrow, make.compare(ROW_LENGTH, "<=", _CACHED_ROW))
    let = Let(make.generated("tile_width", INDEX), narrow if cuts_short_rows else width)
    return let, tile(rows, _TILE_HEIGHT, make.variable(let.symbol))


def with_short_loops_unrolled(body: Body) -> Body:
    """Those that go through an element's own small arrays, which can then live in registers."""
    arrays = {x.symbol for x in all_steps(body) if isinstance(x, Declare) and x.symbol.rank}

    def gains(loop: Loop) -> bool:
        trips = index(trip_count(loop.start, loop.stop, loop.step)).constant
        if loop.has_lanes or trips is None or not 0 < trips <= _FEW_TRIPS:
            return False
        steps = list(all_steps(loop.body))
        is_plain = all(isinstance(each, Let | Store | Accumulate | When) for each in steps)
        return is_plain and any(arrays & symbols_in(*own_expressions(each)) for each in steps)

    def unrolled(steps: Body) -> Body:
        result: list[Step] = []
        for step in (with_bodies(each, unrolled) for each in steps):
            result += unroll(step) if isinstance(step, Loop) and gains(step) else (step,)
        return tuple(result)

    # All or none, since one loop that is left keeps its array in memory.
    whole = unrolled(body) if arrays else ()
    return whole if whole and operation_count(whole) <= _MOST_UNROLLED else body
