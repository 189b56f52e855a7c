"""Regroups the folds that are exact in any grouping: of integers, of logicals, and extremes.

Most become a total (`totals.py`). An extreme that has companions, such as its location, is
found by parts (`locations.py`). For an extreme of reals, NaN and zeros of both signs make the
order show, so the way depends on what else the loop does:

    it stores nothing               a total; if that is in doubt, the user's loop runs after all
    if (x > m) m = x                a total, with its zeros ranked; a NaN never passes the test
    m = max(m, x)                   a total, and a replay if a NaN has started the maximum afresh
    the same, and x is then lost    parts

gfortran itself regroups that last one where it can vectorise. There so do we, unless `--fp strict`.
"""

from __future__ import annotations

from dataclasses import field, replace

from esharp.analysis.dependence import DependenceTest
from esharp.analysis.flow import escaping_leaves
from esharp.elemental.builder import Builder
from esharp.elemental.loops.folds.branches import with_plain_branches
from esharp.elemental.loops.folds.copies import with_steps_replaced, without_copies
from esharp.elemental.loops.folds.locations import Location, Parts, by_parts
from esharp.elemental.loops.folds.replays import replay_of
from esharp.elemental.loops.folds.search import Found, Search
from esharp.elemental.loops.folds.totals import (
    Total,
    loops_around,
    minds_zeros,
    ranks_of,
)
from esharp.elemental.loops.harmless import tests_of_steps
from esharp.elemental.loops.proof import obstacle_to_any_order
from esharp.elemental.loops.trips import Trips
from esharp.ir import make
from esharp.ir.expressions import Designator
from esharp.ir.loops import Body, Loop, ParallelLoop, Repeat, Require, Step, When
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    children,
    defined_by,
    defined_in,
    has_loops,
    ranges_of,
    symbols_in,
    targets_in,
    with_bodies,
)
from esharp.records import mutable


def with_exact_folds(b: Builder, trips: Trips) -> Trips:
    if (search := searched(b, trips.loop)) is None:
        return trips
    body = search.loop.body
    # A flag that each trip sets is only a last value.
    folds = [x for x in search.folds if not (x.rule.flag and x.updates[0].step in body)]
    # What a test of a flag spared will run in every trip, so it must be within reach.
    for each in list(folds):
        if spared := set(all_steps(search.tests_of_flag(each))):
            if (tests := tests_of_steps(b, replace(trips.loop, body=body), spared)) is None:
                folds.remove(each)
            else:
                trips = replace(trips, before=(*trips.before, *map(Require, tests)))
    if not folds:
        return trips
    places = {place for each in folds for place in each.places}
    may_start_again = all(x in places or x.root in search.own for x in search.stored)
    plan = _Plan(search, may_start_again)
    for each in folds:
        plan.add(b, each)
    located = plan.located
    is_flat = not has_loops(body) and len(trips.loop.indices) == 1
    # Stripes give up the order of the trips, so no later rewrite may need it.
    others = (x for x in search.stored - places if x.root not in search.own)
    if located and is_flat and all(map(children, others)) and not trips.handed_over:
        if may_start_again or not any(each.rule.takes_unordered for each in located):
            striped = _regrouped(b, trips, plan, is_striped=True)
            if obstacle_to_any_order(b, striped.loop) is None:
                return striped
    return _regrouped(b, trips, plan, is_striped=False)


def searched(b: Builder, loop: Loop | ParallelLoop) -> Search | None:
    """Of a tidier form of the loop. None if it plainly has no fold."""
    own = defined_in(loop.body) | set(defined_by(loop))
    targets = (x for x in targets_in(loop.body) if x.root not in own)
    counters = {x for step in all_steps([loop]) for x, *_ in ranges_of(step)}
    fixed = {x for x in targets if not x.rank and counters.isdisjoint(symbols_in(x))}
    if not fixed:
        return None
    body = without_copies(with_plain_branches(loop.body), fixed.__contains__)
    return Search(replace(loop, body=body), b.graph, is_loose=b.is_loose)


@mutable
class _Plan:
    search: Search
    may_start_again: bool  # the loop stores nothing, so the user's may still run after ours
    by_total: list[Found] = field(default_factory=list)
    located: list[Found] = field(default_factory=list)
    replays: dict[Found, Body] = field(default_factory=dict)

    def add(self, b: Builder, found: Found) -> None:
        is_exact = not found.companions and (self.may_start_again or self._is_settled(b, found))
        (self.by_total if is_exact else self.located).append(found)

    def _is_settled(self, b: Builder, found: Found) -> bool:
        if found.rule.takes_unordered:
            if replay := replay_of(b, self.search, found):
                self.replays[found] = replay
                return True
            if not _gfortran_may_regroup(b, self.search, found):
                return False
        return not minds_zeros(found) or ranks_of(self.search, found) is not None


def _gfortran_may_regroup(b: Builder, search: Search, found: Found) -> bool:
    """Whether it is a MAX or MIN in an innermost loop, whose other work has no recurrence."""
    if b.is_strict or not found.rule.is_intrinsic:
        return False
    updates: dict[Step, Body] = {each.step: () for each in found.updates}
    for nest in loops_around(search.loop.body, found):
        innermost = nest[0] if nest else search.loop
        if isinstance(innermost, Repeat) or has_loops(innermost.body):
            return False
        rest = replace(innermost, body=with_steps_replaced(innermost.body, updates))
        dependences = DependenceTest(rest, b.graph).of_loop().dependences if nest else ()
        if any(children(each.write) for each in dependences):
            return False
    return True


def _regrouped(b: Builder, trips: Trips, plan: _Plan, *, is_striped: bool) -> Trips:
    search, located, may_start_again = plan.search, plan.located, plan.may_start_again
    loop = whole = replace(trips.loop, body=search.loop.body)

    def total(found: Found) -> Total:
        ranks = ranks_of(search, found) if minds_zeros(found) else None
        return Total(b, search, found, doubts=may_start_again or found in plan.replays, ranks=ranks)

    def stores_of(found: Found, total: Total) -> Step:
        if replay := plan.replays.get(found):
            return When(make.any_of(total.doubts()), replay, (total.stores(),), is_rare=True)
        return total.stores()

    opening, totals = b.capture(lambda: list(map(total, plan.by_total)))
    updates = {old: new for each in totals for old, new in each.updates().items()}
    doubts = [doubt for each in totals for doubt in each.doubts()] if may_start_again else []
    closing: Body = ()
    stores = list(map(stores_of, plan.by_total, totals))
    if located:
        sizing, parts = b.capture(lambda: Parts(b, whole, is_striped=is_striped))
        arrays, locations = b.capture(lambda: [Location(b, search, x, parts) for x in located])
        loop = by_parts(loop, parts, locations, updates)
        closing, nans = b.capture(lambda: [each.winner() for each in locations])
        doubts += filter(None, nans if is_striped else ())
        opening += sizing + arrays
        stores += (each.stores() for each in locations)
    else:
        loop = replace(loop, body=with_steps_replaced(loop.body, updates))
    if doubts:
        closing += (Require(make.negated(make.any_of(doubts))),)
    after = (*closing, *stores, *trips.after)
    return replace(trips, before=trips.before + opening, loop=loop, after=after)


def with_inner_folds(b: Builder, body: Body) -> Body:
    """Gives totals to the innermost loops that run along memory, so that they can have lanes."""
    steps: list[Step] = []
    for step in body:
        if isinstance(step, Loop) and not has_loops(step.body):
            steps += _with_totals(b, step)
        else:
            steps.append(with_bodies(step, lambda inner: with_inner_folds(b, inner)))
    return tuple(steps)


def _with_totals(b: Builder, loop: Loop) -> Body:
    if escaping_leaves(loop.body) or not _runs_along_memory(loop):
        return (loop,)
    if (search := searched(b, loop)) is None or not search.folds:
        return (loop,)
    places = {place for each in search.folds for place in each.places}
    others = [x for x in search.stored - places if x.root not in search.own]
    if any(each.companions or search.tests_of_flag(each) for each in search.folds):
        return (loop,)
    if not all(map(children, others)):
        return (loop,)
    for each in search.folds if others else ():
        if each.rule.takes_unordered or minds_zeros(each):
            if not _gfortran_may_regroup(b, search, each):
                return (loop,)
    opening, totals = b.capture(
        lambda: [Total(b, search, each, doubts=not others) for each in search.folds]
    )
    updates = {old: new for each in totals for old, new in each.updates().items()}
    regrouped = replace(loop, body=with_steps_replaced(search.loop.body, updates))
    closing: Body = tuple(each.stores() for each in totals)
    if doubts := [doubt for each in totals for doubt in each.doubts() if not others]:
        closing = (When(make.any_of(doubts), (loop,), closing, is_rare=True),)
    return (*opening, regrouped, *closing)


def _runs_along_memory(loop: Loop) -> bool:
    """Whether its counter is in some first subscript, and in no other."""
    places = (x for x in all_expressions(loop.body) if isinstance(x, Designator))
    subscripts = [children(x) for x in places if children(x) and loop.variable in symbols_in(x)]
    return bool(subscripts) and all(loop.variable not in symbols_in(*x[1:]) for x in subscripts)
