"""Gives lanes to those loops within a trip that gain by them, and estimates the whole trip.

In `s = sum(m, dim=1)` that is the loop that adds up one column. Of a nest of such loops it takes
the one that is cheapest. `lanes.py` compares the result with lanes across the trips.
"""

from __future__ import annotations

import math
from dataclasses import replace

from esharp.analysis.dependence import DependenceTest, WithinColumns
from esharp.analysis.effects import CallGraph
from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import have_one_route
from esharp.ir.constants import integer_value
from esharp.ir.expressions import Designator
from esharp.ir.loops import (
    Body,
    Loop,
    Step,
)
from esharp.ir.walk import (
    accumulated_outside,
    children,
    defined_in,
    targets_in,
    with_bodies,
)
from esharp.partition.batches import without_append
from esharp.partition.estimates import VectorEstimate, scalar_estimate, trips_of

_LOOP_SET_UP, _FOLDING_LANES = 4, 24


class InnerLanes:
    def __init__(self, graph: CallGraph, lanes: int, *, is_do_loop: bool) -> None:
        """The host of a site that `is_do_loop` tests that differently named arrays lie apart."""
        self._graph, self._lanes, self._is_do_loop = graph, lanes, is_do_loop

    def best(self, body: Body) -> tuple[Body, float]:
        chosen = [self._best_step(step) for step in body]
        return tuple(step for step, _ in chosen), sum(cost for _, cost in chosen)

    def _best_step(self, step: Step) -> tuple[Step, float]:
        costs: list[float] = []

        def best_within(inner: Body) -> Body:
            steps, cost = self.best(inner)
            costs.append(cost)
            return steps

        deeper = with_bodies(step, best_within)
        own, cost = scalar_estimate(step), trips_of(step) * sum(costs)
        if isinstance(step, Loop) and self._may_have_lanes(step):
            vectors = math.ceil(trips_of(step) / self._lanes)
            here = vectors * VectorEstimate(step.body, step.variable, self._lanes).total
            here += _LOOP_SET_UP
            here += _FOLDING_LANES * len(accumulated_outside(step.body))
            if here < cost:
                return replace(step, has_lanes=True), own + here
        return deeper, own + cost

    def _may_have_lanes(self, loop: Loop) -> bool:
        if escaping_leaves(loop.body) or not integer_value(loop.step):
            return False
        if any(each.in_order for each in accumulated_outside(loop.body)):
            return False
        if (unpacked := without_append(loop)) is None:
            return False
        loop, own = unpacked, defined_in(loop.body)
        if any(not children(each) and each.root not in own for each in targets_in(loop.body)):
            return False
        verdict = DependenceTest(loop, self._graph).of_loop(is_one_assignment=loop.is_independent)
        # Even in an array assignment, a vector subscript may repeat.
        if not all(isinstance(each, WithinColumns) for each in verdict.conditions):
            return False
        pairs = ((each.write, each.other.place) for each in verdict.dependences)
        return loop.is_independent or all(self._are_tested_apart(*each) for each in pairs)

    def _are_tested_apart(self, write: Designator, other: Designator | None) -> bool:
        if not self._is_do_loop or other is None or have_one_route(write, other):
            return False
        return not any(part.subscripts for each in (write, other) for part in each.parts[:-1])
