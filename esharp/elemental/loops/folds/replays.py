"""Takes the terms of a real maximum again and in order, in the rare case that one was a NaN.

    b(i) = a(i) / 2                         after the loop, if $total is in doubt:
    m = max(m, abs(b(i) - a(i)))    ->        loop i
                                                let $b = a(i) / 2
                                                m = max(m, abs($b - a(i)))

The host can do that only if the terms follow from what the loop has not overwritten.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.elemental.builder import Builder
from esharp.elemental.loops.folds.search import Found, Search
from esharp.elemental.loops.marks import with_each
from esharp.elemental.loops.slices import NoSlice, slice_of
from esharp.ir import make
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.loops import Accumulate, Body, Let, ParallelLoop, Step, Store, When
from esharp.ir.queries import is_named, is_simple_type
from esharp.ir.walk import all_expressions, defined_in

_MOST_NODES = 200


def replay_of(b: Builder, search: Search, found: Found) -> Body | None:
    loop, place = search.loop, search.place_outside(found.total)
    if not isinstance(loop, ParallelLoop):
        return None
    stand_in = make.generated("terms", place.type)
    offers: dict[Step, Body] = {}
    for update in found.updates:
        steps = tuple(Accumulate(stand_in, found.rule.fold, each) for each in update.terms)
        offers[update.step] = (When(make.all_of(update.guards), steps),) if update.guards else steps

    def is_offer(step: Step) -> bool:
        return isinstance(step, Accumulate) and step.symbol is stand_in

    def in_order(step: Step) -> Body | None:
        if not isinstance(step, Accumulate) or not is_offer(step):
            return None
        term = make.variable(make.generated("term", place.type))
        take = When(found.rule.takes(term, place), (Store(place, term),))
        return Let(term.root, step.value), take

    try:
        offering = replace(loop, body=with_each(loop.body, offers.get))
        body = slice_of(b, offering, is_offer, runs_after=True)
    except NoSlice:
        return None
    nodes = list(all_expressions(body))
    if len(nodes) > _MOST_NODES or not all(_is_for_host(b, each) for each in nodes):
        return None
    if any(each.rank or not is_simple_type(each.type) for each in defined_in(body)):
        return None
    return make.loop_nest(replace(loop, body=with_each(body, in_order)))


def _is_for_host(b: Builder, expr: Expr) -> bool:
    if isinstance(expr, Designator) and expr.root.owner:
        return is_named(expr, b.outlook.can_name)
    return not isinstance(expr, Call)
