"""Gives the nest of loops in which one thread walks its share of a parallel loop.

The runtime cuts the index space into rectangles of the first two indices, and the nest walks one of
those. It goes row by row, unless some array is transposed. Then it goes in tall, narrow tiles, so
that the lines of that array are still in the cache when the next row needs them.
"""

from __future__ import annotations

from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.loops import Body, Let, Loop, ParallelLoop
from esharp.ir.rewrites import tile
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
