"""The rewrites of a DO loop, in their order."""

from __future__ import annotations

from esharp.elemental.builder import Builder
from esharp.elemental.loops.privates import with_private_variables
from esharp.elemental.loops.proof import obstacle_to_any_order
from esharp.elemental.loops.trips import trips_in_order
from esharp.ir.statements import Do


def do_loop(b: Builder, loop: Do) -> None:
    trips = trips_in_order(b, loop)
    trips = with_private_variables(b, trips)
    if obstacle := obstacle_to_any_order(b, trips.loop):
        raise obstacle
    b.emit(*trips.before, trips.loop, *trips.after)
