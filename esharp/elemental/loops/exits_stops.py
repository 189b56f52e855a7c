"""Runs a loop that may print and stop, by first making sure that no trip does.

    do i = 1, n                             parallel i:  $stops any= a(i) < 0
      if (a(i) < 0) stop 'bad'      ->      require .not. $stops
      b(i) = sqrt(a(i))                     parallel i:  b(i) = sqrt(a(i))
    end do

The first loop stores nothing. So if a trip does stop, the user's loop runs as it was written, and
prints just what it always did.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import without_unused_names
from esharp.elemental.loops.exits_checks import Harmless
from esharp.elemental.loops.exits_marks import is_mark, with_each
from esharp.elemental.loops.folds_slices import NoSlice, slice_of
from esharp.elemental.loops.trips import Trips
from esharp.ir import make
from esharp.ir.entities import LOGICAL
from esharp.ir.loops import Accumulate, Fold, Require
from esharp.ir.walk import all_steps
from esharp.reasons import Reason, Refusal


def with_stops_ruled_out(b: Builder, trips: Trips) -> Trips:
    loop = trips.loop
    if (first := next(filter(is_mark, all_steps(loop.body)), None)) is None:
        return trips
    try:
        tests = slice_of(b, loop, is_mark)
    except NoSlice as obstacle:
        message = f"it may stop, and to know that ahead it would have to store {obstacle.name}"
        raise Refusal(Reason.EXIT, message, first.origin) from None

    def rule_out() -> None:
        stops = b.variable("stops", LOGICAL, make.FALSE)
        mark = Accumulate(stops.root, Fold.ANY, make.TRUE)
        body = with_each(tests, lambda step: (mark,) if is_mark(step) else None)
        ends = make.ONE, loop.extents[0]
        safe = Harmless(b, replace(loop, body=body), mark, ends, may_trust=True)
        b.emit(*map(Require, safe.host_tests), replace(loop, body=safe.body))
        b.emit(Require(make.negated(stops)))

    body = without_unused_names(with_each(loop.body, lambda step: () if is_mark(step) else None))
    return replace(trips.with_body(body), before=trips.before + b.collect(rule_out))
