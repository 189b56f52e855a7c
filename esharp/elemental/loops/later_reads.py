"""Serves a work array that later code seems to read, where only some trips fill it.

    do j = 1, n
      if (.not. is_wet(j)) cycle
      w(1:m) = ...

The last trip cannot hand such an array over. Often nothing needs it, since the later code is
another loop that fills it first. Or else a pass ahead of the loop finds the last trip to fill it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import islpy

from esharp.elemental.builder import Builder
from esharp.elemental.loops.outline_nodes import Branched, Enclosed, Node, Repeated
from esharp.elemental.loops.outlines import Outline
from esharp.elemental.loops.privates import with_private_scalars
from esharp.elemental.loops.sections import Sections
from esharp.elemental.loops.slices import NoSlice, slice_of
from esharp.elemental.loops.trips import trips_in_order
from esharp.elemental.loops.uses import Uses
from esharp.ir import make
from esharp.ir.entities import INDEX
from esharp.ir.loops import (
    Accumulate,
    Body,
    Declare,
    Fold,
    ParallelLoop,
    Route,
    Step,
    Store,
    When,
)
from esharp.ir.statements import Do
from esharp.ir.walk import all_expressions, all_steps, bodies, with_bodies
from esharp.reasons import Refusal
from esharp.records import frozen_unique

_MOST_LOOPS = 12  # that are lowered for the sake of one array
_MOST_AHEAD = 100  # nodes, in the pass ahead


class FillsFirst:
    """Whether each trip of another loop reads only the elements that it has stored."""

    def __init__(self, b: Builder, route: Route) -> None:
        self._b, self._route = b, route
        self._known: dict[int, bool] = {}

    def __call__(self, loop: Do) -> bool:
        if id(loop) not in self._known and len(self._known) < _MOST_LOOPS:
            self._known[id(loop)] = False
            with suppress(Refusal, islpy.Error):
                self._known[id(loop)] = self._has_no_exposed_element(loop)
        return self._known.get(id(loop), False)

    def _has_no_exposed_element(self, loop: Do) -> bool:
        route = self._route
        b = type(self._b)(self._b.graph, inlines=True, is_strict=True)  # it must leave no trace
        b.is_loop_site = True
        trips = with_private_scalars(b, trips_in_order(b, loop))
        uses = Uses(trips.loop.body, b.graph)
        if route[0] in trips.read_on_leaving or route not in uses.stored_variables():
            return False
        if b.presences or b.questions:  # its steps are those of only one case
            return False
        outline = Outline(trips.loop, uses, [route])
        sections = Sections(route, outline.unknowns.values(), len(uses.of(route)))
        return sections.of(outline.body).exposed.is_empty()


def run_that_uses(
    route: Route, nodes: Sequence[Node], body: Body, uses: Uses
) -> tuple[Sequence[Node], Body]:
    """The shortest run of steps that holds all uses of a variable, and the outline of that run."""
    users = {each.step for each in uses.of(route)}

    def is_user(step: Step) -> bool:
        return not users.isdisjoint(all_steps([step]))

    while True:
        ours = [n for n, each in enumerate(nodes) if route in each.routes]
        theirs = [n for n, each in enumerate(body) if is_user(each)]
        nodes, body = nodes[ours[0] : ours[-1] + 1], body[theirs[0] : theirs[-1] + 1]
        inner = [n for n, each in enumerate(bodies(body[0])) if any(map(is_user, each))]
        if len(body) > 1 or len(inner) != 1 or body[0] in users:
            return nodes, body
        match nodes:
            case [Branched() as node]:
                nodes = (node.then, node.otherwise)[inner[0]]
            case [Enclosed() | Repeated() as node]:
                nodes = node.body
            case _:
                return nodes, body
        body = bodies(body[0])[inner[0]]


@frozen_unique
class LastTrip:
    after: Step  # the step that it is the last to get through
    mark: Accumulate  # of the trip's number
    steps: Body = ()  # with which the host finds that number


def last_trip_to_reach(b: Builder, loop: ParallelLoop, step: Step, name: str) -> LastTrip | None:
    """None unless that is cheap to tell before the loop."""
    number = make.variable(make.generated(f"last_with_{name}", INDEX))
    found = LastTrip(step, Accumulate(number.root, Fold.MAX, make.variable(loop.indices[0])))
    marked = replace(loop, body=with_marks(loop.body, [found]))
    try:
        body = slice_of(b, marked, lambda x: isinstance(x, Accumulate) and x.symbol is number.root)
    except NoSlice:
        return None
    if sum(1 for _ in all_expressions(body)) > _MOST_AHEAD:
        return None
    ahead = replace(loop, body=body)
    return replace(found, steps=(Declare(number.root), Store(number, make.ZERO), ahead))


def with_marks(body: Body, wanted: Collection[LastTrip]) -> Body:
    steps: list[Step] = []
    for step in body if wanted else ():
        steps.append(with_bodies(step, lambda inner: with_marks(inner, wanted)))
        steps += (each.mark for each in wanted if each.after is step)
    return tuple(steps) if wanted else body


def in_place_of_marks(body: Body, actions: Mapping[LastTrip, Body]) -> Body:
    """Only that last trip takes each action."""
    by_number = {each.mark.symbol: steps for each, steps in actions.items()}

    def one(step: Step) -> Step:
        if isinstance(step, Accumulate) and step.symbol in by_number:
            is_last = make.compare(step.value, "==", make.variable(step.symbol))
            return When(is_last, by_number[step.symbol], is_rare=True)
        return with_bodies(step, lambda inner: tuple(map(one, inner)))

    return tuple(map(one, body)) if actions else body
