"""The rewrites of a DO loop or a DO CONCURRENT, in their order.

Those of `_simplified` see a loop of one index, and each keeps its meaning in order. Then the loop
is proved, and takes in as many of the loops inside it as are independent too.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import islice

from esharp.elemental.builder import Builder
from esharp.elemental.loops.collapse import boxes
from esharp.elemental.loops.distribution import in_separate_nests
from esharp.elemental.loops.exits.skipping import skip_to_exit
from esharp.elemental.loops.exits.stops import check_no_stops, with_stops_ruled_out
from esharp.elemental.loops.folds.regrouping import with_exact_folds, with_inner_folds
from esharp.elemental.loops.inductions import with_closed_forms
from esharp.elemental.loops.last_values import with_last_values, with_last_values_on_host
from esharp.elemental.loops.marks import EXIT, marked, ways_out
from esharp.elemental.loops.ordered.loose import with_arrays_by_blocks, with_short_sums_unrolled
from esharp.elemental.loops.ordered.splitting import with_ordered_part
from esharp.elemental.loops.packing import with_counters_scanned
from esharp.elemental.loops.privates import with_private_scalars
from esharp.elemental.loops.proof import obstacle_to_any_order
from esharp.elemental.loops.reorder import with_accumulations_innermost
from esharp.elemental.loops.trips import Trips, trips_in_order
from esharp.elemental.loops.work_arrays import with_work_arrays
from esharp.ir.statements import Do, Forall


def do_loop(b: Builder, loop: Do | Forall) -> None:
    trips = trips_in_order(b, loop)
    if ways := ways_out(trips.loop.body):
        trips = trips.with_body(marked(trips.loop.body))
    if EXIT in ways:
        skip_to_exit(b, with_work_arrays(b, with_private_scalars(b, trips)))
        return
    # If any trip stops, the user's loop runs from its start.
    trips = _simplified(b, replace(trips, read_on_leaving=frozenset()))
    if scanned := with_counters_scanned(b, trips):
        trips = scanned
    else:
        check_no_stops(trips.loop)
        apart = in_separate_nests(b, trips, partial(_as_one_nest, b))
        trips = apart or with_accumulations_innermost(b, trips) or _proved(b, trips)
    b.emit(*trips.before, trips.loop, *trips.after)


def _simplified(b: Builder, trips: Trips) -> Trips:
    trips = with_private_scalars(b, trips)
    trips = with_closed_forms(b, trips)
    trips = with_last_values_on_host(b, trips)
    trips = with_work_arrays(b, trips)
    trips = with_stops_ruled_out(b, trips)
    trips = with_short_sums_unrolled(b, trips)
    trips = with_exact_folds(b, trips)
    return trips


def _as_one_nest(b: Builder, trips: Trips) -> Trips | None:
    if reordered := with_accumulations_innermost(b, trips):
        return reordered
    return None if obstacle_to_any_order(b, trips.loop) else _largest_box(b, trips) or trips


def _proved(b: Builder, trips: Trips) -> Trips:
    if isinstance(trips.statement, Forall):
        if promised := _as_promised(b, trips, len(trips.statement.ranges)):
            return _finished(b, promised)
    outermost = with_last_values(b, trips)
    if (obstacle := obstacle_to_any_order(b, outermost.loop)) is None:
        return _finished(b, _largest_box(b, trips) or outermost)
    larger = (with_last_values(b, each) for each in boxes(b, trips))
    if split := with_ordered_part(b, outermost, larger) or with_arrays_by_blocks(b, outermost):
        return split
    if b.always_parallel and not obstacle_to_any_order(b, outermost.loop, is_promised=True):
        return _finished(b, outermost)  # with a test of its indices, which may not pay
    raise obstacle


def _as_promised(b: Builder, trips: Trips, indices: int) -> Trips | None:
    """The user says that all these indices are independent, so the proof starts from their box."""
    *_, box = trips, *islice(boxes(b, trips), indices - 1)
    own = with_last_values(b, box)
    if obstacle_to_any_order(b, own.loop, is_promised=True):
        return None
    return _largest_box(b, box) or own


def _largest_box(b: Builder, trips: Trips) -> Trips | None:
    """Of a loop that is proved."""
    for box in reversed(list(boxes(b, trips))):
        box = with_last_values(b, box)
        if obstacle_to_any_order(b, box.loop, may_add_tests=False) is None:
            return box
    return None


def _finished(b: Builder, trips: Trips) -> Trips:
    return trips.with_body(with_inner_folds(b, trips.loop.body))
