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
from esharp.elemental.loops.harmless import harmless_pass
from esharp.elemental.loops.marks import is_a_test, is_mark, with_each
from esharp.elemental.loops.packing_counters import counters_of
from esharp.elemental.loops.slices import NoSlice, slice_of
from esharp.elemental.loops.trips import Trips
from esharp.ir import make
from esharp.ir.loops import ParallelLoop, Require
from esharp.ir.walk import all_steps, bodies, descendants, own_expressions
from esharp.reasons import Reason, Refusal


def with_stops_ruled_out(b: Builder, trips: Trips) -> Trips:
    """But for `if (m > room) stop`, where `m` packs. That is left to `packing.py`."""
    loop = trips.loop
    if not (marks := set(filter(is_mark, all_steps(loop.body)))):
        return trips
    counters = {each.place for each in counters_of(b, loop)}
    for each in filter(is_a_test, all_steps(loop.body)):
        if not counters.isdisjoint(descendants(*own_expressions(each))):
            marks.difference_update(*bodies(each))
    if not marks:
        return trips
    try:
        tests = slice_of(b, loop, marks.__contains__)
    except NoSlice as obstacle:
        raise _unforeseen(loop, f"store {obstacle.name}") from None

    def rule_out() -> None:
        first_pass, stops = harmless_pass(b, replace(loop, body=tests))
        b.emit(replace(loop, body=first_pass), Require(make.negated(stops), is_gate=True))

    body = without_unused_names(with_each(loop.body, lambda step: () if step in marks else None))
    return replace(trips.with_body(body), before=trips.before + b.collect(rule_out))


def check_no_stops(loop: ParallelLoop) -> None:
    if any(map(is_mark, all_steps(loop.body))):
        raise _unforeseen(loop, "count in order")


def _unforeseen(loop: ParallelLoop, need: str) -> Refusal:
    where = next(filter(is_mark, all_steps(loop.body))).origin
    return Refusal(
        Reason.EXIT, f"it may stop, and to know that ahead it would have to {need}", where
    )
