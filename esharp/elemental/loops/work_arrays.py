"""Gives each trip its own copy of the arrays that it fills before it reads them.

The copy has just the elements that the loop uses, whatever bounds the user declared. Those that no
trip stores to are copied in. If the array is read afterwards, all trips must store to the same
elements, and each hands its copy over; `last_values.py` leaves that to the last.

    do k = 1, n                     real $w(0:n)
      w(k) = w(k - 1) + a(k, $j)    $w(0) = w(0)
    b($j) = w(n)                    ... the same steps, on $w ...
                                    w(1:n) = $w(1:n)

What holds only for some sizes, such as `n >= 1`, is tested before the loop. A scalar is an array
with one element, and is treated here if `privates.py` could not see that it is set first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from esharp.elemental.builder import Builder
from esharp.elemental.loops.definitions import tidied
from esharp.elemental.loops.outline_nodes import Branched, Enclosed, Node, Repeated, Touched
from esharp.elemental.loops.outlines import Outline
from esharp.elemental.loops.privates import written_through
from esharp.elemental.loops.trips import Trips
from esharp.elemental.loops.uses import Uses, subscripts_of, uses_of, with_copies
from esharp.ir import make
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Designator
from esharp.ir.loops import Body, Declare, Reallocate, Require, Route, Store
from esharp.ir.queries import INDIRECT, is_simple_type
from esharp.ir.walk import symbols_in, with_bodies

if TYPE_CHECKING:
    from esharp.elemental.loops.scratch import Plan


def with_work_arrays(b: Builder, trips: Trips) -> Trips:
    uses = uses_of(trips.loop.body, b.graph)
    routes = [each for each in uses.stored_variables() if _may_be_scratch(each, uses, trips)]
    if not routes:
        return trips
    outline = Outline(trips.loop, uses, routes)
    routes = [x for x in routes if x in outline.overwritten and _is_reused(x, outline)]
    carried = [each for each in routes if _is_read_first(each, outline.body)]
    # With such an array the loop is most likely a time loop, which is not worth isl's time.
    if len(carried) == len(routes) or any(part.rank for each in carried for part in each):
        return trips
    # isl takes long to import.
    from esharp.elemental.loops.later_reads import in_place_of_marks, with_marks
    from esharp.elemental.loops.scratch import Planner

    planner = Planner(b, trips, uses, outline)
    plans = [plan for x in routes if x not in carried and (plan := planner.plan(x))]
    if not plans:
        return trips

    body = trips.loop.body
    uneven = {each.last_user: each.hand_over for each in plans if each.last_user}
    body = with_copies(with_marks(body, uneven), {each.route: each.copy for each in plans})
    body = written_through(body, {x.copy: x.original for x in plans if x.original})
    body = _with_plans(in_place_of_marks(body, uneven), plans, 0)
    test = make.all_of(dict.fromkeys(test for each in plans for test in each.tests))
    before = (*trips.before, *(step for each in plans for step in each.host))
    return replace(
        trips.with_body(tidied(body, b.graph)),
        before=before if test == make.TRUE else (*before, Require(test)),
        handed_over=frozenset(x.route for x in plans if x.hand_over and not x.last_user),
    )


def _with_plans(body: Body, plans: Sequence[Plan], depth: int) -> Body:
    if any(each.depth > depth for each in plans):
        body = (*body[:-1], with_bodies(body[-1], lambda x: _with_plans(x, plans, depth + 1)))
    here = [each for each in plans if each.depth == depth]
    return (
        *(step for each in here for step in (Declare(each.copy), *each.copy_in)),
        *body,
        *(step for each in here if not each.last_user for step in each.hand_over),
    )


def _may_be_scratch(route: Route, uses: Uses, trips: Trips) -> bool:
    """What is quick to tell, and rules out most arrays."""
    found = uses.of(route)
    if all(_moves(each.place, trips) for each in found if each.is_write):
        return False
    first_array = next((n for n, each in enumerate(route) if each.rank), len(route) - 1)
    if not is_simple_type(route[-1].type) or any(x.has(INDIRECT) for x in route[first_array + 1 :]):
        return False
    if route[-1].has(Attribute.PROCEDURE) or (route[-1].has(INDIRECT) and not route[-1].rank):
        return False
    if all(each.is_write and isinstance(each.step, Store) for each in found):
        # It may be a result that a call gives and the loop has no use for. But if the loop has no
        # other result, it only repeats its work, as a benchmark does.
        others = (x for each in uses.stored_variables() for x in uses.of(each) if x.is_write)
        if not subscripts_of(found[0].place) or not any(_moves(x.place, trips) for x in others):
            return False
    wholes = (each for each in found if each.place.rank)
    return not any(len(route) > 1 or isinstance(each.step, Reallocate) for each in wholes)


def _moves(place: Designator, trips: Trips) -> bool:
    return not symbols_in(*subscripts_of(place)).isdisjoint(trips.loop.indices)


def _is_reused(route: Route, outline: Outline) -> bool:
    """Whether two trips are likely to store to one element. Else it needs no copy."""
    stores = (each for each in _touches(route, outline.body) if each.is_write)
    anchors = ([x.is_anchored for at in each.subscripts for x in at.unknowns] for each in stores)
    return route in outline.lists or any(map(all, anchors))


def _touches(route: Route, nodes: Sequence[Node]) -> Iterator[Touched]:
    for node in (each for each in nodes if route in each.routes):
        if isinstance(node, Touched):
            yield node
        elif isinstance(node, Branched):
            yield from _touches(route, node.then + node.otherwise)
        elif isinstance(node, Repeated | Enclosed):
            yield from _touches(route, node.body)


def _is_read_first(route: Route, nodes: Sequence[Node]) -> bool:
    """By a statement, or by a whole nest that does not store to it."""
    first = next(each for each in nodes if route in each.routes)
    if isinstance(first, Enclosed):
        return _is_read_first(route, first.body)
    if isinstance(first, Touched):
        return not first.is_write and not first.subscripts
    if isinstance(first, Repeated) and not any(each.rank for each in route):
        return _is_read_first(route, first.body)
    return isinstance(first, Repeated) and not any(x.is_write for x in _touches(route, [first]))
