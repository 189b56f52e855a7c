"""Splits a loop whose trips are not independent, so that only a small part keeps its order.

    do i = 1, n
      seed = next(seed)       the lead: the rest needs it, so it runs ahead, in order
      e = costly(seed, i)     the middle: it runs in parallel, and records `e`
      s = s + e               the trail: it replays the records, in order

Each variable that carries a value between trips belongs wholly to the lead or to the trail, which
so reach it exactly as the user's loop does. That covers sums, scatters and recurrences alike.
`partition/batches.py` says how the parts then run.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from esharp.analysis.dependence import Distinct
from esharp.analysis.overlap import may_meet
from esharp.elemental.builder import Builder
from esharp.elemental.loops.accumulations import exposed, terms_of
from esharp.elemental.loops.folds.regrouping import with_inner_folds
from esharp.elemental.loops.inner_first import is_left_to_inner_loops
from esharp.elemental.loops.ordered.dataflow import Dataflow, Unsplittable
from esharp.elemental.loops.ordered.lead import Lead
from esharp.elemental.loops.ordered.sizing import sizing_of
from esharp.elemental.loops.ordered.tables import Tables
from esharp.elemental.loops.ordered.trail import Trail
from esharp.elemental.loops.proof import dependence_test, obstacle_to_any_order
from esharp.elemental.loops.rounding import rounds_alike
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.work import has_gather, is_streamed_sum, time_in_order, work_of
from esharp.ir.expressions import Designator
from esharp.ir.loops import (
    Body,
    Loop,
    OrderedLoop,
    ParallelLoop,
    Require,
    Route,
    Split,
    Step,
    Store,
)
from esharp.ir.statement_walk import expressions_of
from esharp.ir.walk import all_expressions, all_steps, children, descendants

# The whole must be this many times the work that keeps its order, or the records cost more than
# lanes and threads gain.
_LEAST_GAIN = 2.25
_MOST_TABLES = 64


def with_ordered_part(b: Builder, trips: Trips, boxes: Iterable[Trips]) -> Trips | None:
    """None if it cannot be split, or would be no faster. `boxes`: its nest with more indices."""
    if any(isinstance(each, Require) for each in all_steps(trips.after)):
        return None  # the user's loop might run after ours
    if (best := _any_split(b, trips.loop)) is None:
        return None
    # A box has one row for each trip, and so needs no dry run. It must not order more variables.
    for box in boxes if best.split.sizing else ():
        if (loop := _any_split(b, box.loop)) is None or loop.split.routes != best.split.routes:
            break
        trips, best = box, loop
        if not best.split.sizing:
            break
    if best.split.is_light and _is_one_row(trips):
        return None
    return replace(trips, loop=best) if _gains(best.split) else None


def ordered_loop(b: Builder, loop: ParallelLoop) -> OrderedLoop | None:
    found = _any_split(b, loop)
    return found if found and _gains(found.split) else None


def _is_one_row(trips: Trips) -> bool:
    """Whether its bounds come from an array. It is then most likely short, and runs often."""
    places = descendants(*expressions_of(trips.statement))
    return any(isinstance(x, Designator) and not x.rank and children(x) for x in places)


def _gains(split: Split) -> bool:
    return not split.is_light or is_streamed_sum(split.middle, split.trail)


def _any_split(b: Builder, loop: ParallelLoop) -> OrderedLoop | None:
    with suppress(Unsplittable):
        uses = Dataflow(exposed(loop.body, lambda _: False), b.graph)
        verdict = dependence_test(b, loop).of_loop()
        carried = {uses.route(each.write) for each in verdict.dependences}
        scattered = {uses.route(x.place) for x in verdict.conditions if isinstance(x, Distinct)}
        # To replay a scatter needs no test. But a trip may go on to read what it stored.
        return _carrying(b, loop, uses, carried | scattered) or (
            _carrying(b, loop, uses, carried) if scattered - carried else None
        )
    return None


def _carrying(
    b: Builder, loop: ParallelLoop, uses: Dataflow, carried: set[Route]
) -> OrderedLoop | None:
    # Most loops that come here are time loops, which this tells at once.
    stores = (step for route in carried for step in uses.writers[route])
    others = uses.around(step for step in stores if not _only_updates(step))
    if not carried or work_of(uses.only(others)) * _LEAST_GAIN > work_of(loop.body):
        return None
    if is_left_to_inner_loops(loop, {each[0] for each in carried}, b.graph):
        return None
    holders = uses.around(uses.following(carried))
    uses = Dataflow(exposed(uses.body, holders.__contains__), b.graph)
    # Light work is worth splitting only for tests, and only if it is no recurrence.
    is_forced = b.always_parallel and all(map(_only_updates, uses.following(carried)))
    for leading in dict.fromkeys([frozenset(), _feeding_others(uses, carried)]):
        with suppress(Unsplittable):
            split = _split(loop, uses, leading, carried, is_forced=is_forced)
            if not b.is_strict and not rounds_alike(split.sizing):
                continue  # a trip might then make more records than it has room for
            if not obstacle_to_any_order(b, replace(loop, body=split.middle)):
                split = replace(split, middle=with_inner_folds(b, split.middle))
                return OrderedLoop(loop.indices, loop.extents, loop.body, split)
    return None


def _only_updates(step: Step) -> bool:
    """Whether it accumulates or scatters, and reads no other element of its variable."""
    if not isinstance(step, Store):
        return False
    terms = [term for _, term in terms_of(step) or ()]
    if not terms and not has_gather(step.target):
        return False
    reads = descendants(*(terms or [step.value]))
    return not any(isinstance(x, Designator) and may_meet(step.target, x) for x in reads)


def _feeding_others(uses: Dataflow, carried: Collection[Route]) -> frozenset[Route]:
    """The carried variables that some step reads which does not lead back to them."""

    def feeds_others(route: Route) -> bool:
        return not uses.feeding(uses.writers[route]).issuperset(uses.readers[route])

    return frozenset(filter(feeds_others, carried)) if len(carried) <= _MOST_TABLES else frozenset()


def _split(
    loop: ParallelLoop,
    uses: Dataflow,
    leading: Collection[Route],
    carried: set[Route],
    *,
    is_forced: bool,
) -> Split:
    tables, whole = Tables(loop), work_of(uses.body)
    lead_steps: Body = ()
    trail_steps: Body = ()
    sizing: Body = ()
    middle, routes = uses.body, set[Route]()
    if leading:
        lead = Lead(uses, leading, tables)
        lead_steps, middle, routes = lead.steps, lead.rest, lead.routes
        uses = Dataflow(middle, uses.graph)
    if trailing := carried - routes:
        trail = Trail(uses, trailing, tables)
        trail_steps, middle, routes = trail.steps, trail.middle, routes | trail.routes
        if trail.recording_loops:
            sizing = sizing_of(uses, trail.recording_loops, tables, whole)
    is_light = not is_forced and time_in_order(lead_steps + trail_steps) * _LEAST_GAIN > whole
    if is_light and (lead_steps or any(isinstance(x, Store) for x in _in_loops(trail_steps))):
        raise Unsplittable
    if len(tables.all) > _MOST_TABLES:
        raise Unsplittable
    middle = tables.for_one_trip(middle)
    ends = tables.first.root, tables.last.root
    return Split(
        *ends,
        tuple(tables.all),
        lead_steps,
        middle,
        trail_steps,
        sizing,
        is_light,
        frozenset(routes),
        tables.idle_zero.root if tables.idle_zero in all_expressions(middle) else None,
    )


def _in_loops(part: Body) -> Iterable[Step]:
    return all_steps(each for each in part if isinstance(each, Loop))
