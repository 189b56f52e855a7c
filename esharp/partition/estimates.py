"""Estimates the instructions that a body takes, as vector code or as scalar code.

Only the comparison matters: `lanes.py` gives the lanes to the loop that makes this least. In
`s = s + a(k) * x(ja(k))` the arithmetic costs a vector what it costs a scalar, but to gather from
`x` costs more than a load for each lane.
"""

from __future__ import annotations

import math
from dataclasses import replace

from esharp.analysis.uniformity import Uniformity
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index, trip_count
from esharp.ir.loops import Body, Loop, Repeat, Step, Store, Transfer, When
from esharp.ir.queries import is_floating, scalar_symbol
from esharp.ir.walk import all_steps, bodies, children, defined_in, own_expressions, symbols_in
from esharp.partition.cost import operation_cycles, operations, operations_of
from esharp.partition.records import Move, moves_in
from esharp.partition.spacing import Spacing, spacing_of

_UNKNOWN_TRIPS = 64
_SHUFFLED = 4  # for a vector whose lanes are near
# For each lane:
_LOADED = {Spacing.FAR: 1.25, Spacing.SCATTERED: 1.5}
_STORED = {Spacing.FAR: 2.0, Spacing.SCATTERED: 2.5}
_IN_A_PANEL, _PANEL_SET_UP, _IN_A_RECORD = 0.6, 10, 2.5
_DIVERGENCE = 1.25  # a loop runs until its last lane is done
# What scalar code loses besides: to a branch on data, and to waiting for the trip before.
_MISPREDICTED, _WAITING = 2, 2


def trips_of(step: Step) -> int:
    if not isinstance(step, Loop):
        return _UNKNOWN_TRIPS if isinstance(step, Repeat) else 1
    if not integer_value(step.step):
        return _UNKNOWN_TRIPS
    known = index(trip_count(step.start, step.stop, step.step)).constant
    return _UNKNOWN_TRIPS if known is None else known


def likely_lanes(body: Body, most: int) -> int:
    """`widths.py` has the last word, once the body is settled."""
    nodes = operations_of(body)
    places = (each for each in nodes if isinstance(each, Designator) and children(each))
    return most // 2 if any(each.type.kind == 8 for each in places) else most


class VectorEstimate:
    """For one vector of trips."""

    def __init__(self, body: Body, lane_index: Symbol, lanes: int) -> None:
        self._uniformity, self._lanes = Uniformity(body, lane_index), lanes
        self.total = self._of_body(body)

    def _of_body(self, body: Body) -> float:
        return sum(map(self._of_step, moves_in(body, self._uniformity)))

    def _of_step(self, step: Step | Move) -> float:
        if isinstance(step, Move):
            is_near = spacing_of(step.first, self._uniformity) is Spacing.NEAR
            by_pieces = _IN_A_RECORD * self._lanes * math.ceil(len(step.steps) / self._lanes)
            return min(by_pieces, _SHUFFLED * len(step.steps)) if is_near else by_pieces
        if isinstance(step, Transfer):
            return _IN_A_PANEL * self._lanes * max(trips_of(step), self._lanes)
        roots = own_expressions(step)
        target = step.target if isinstance(step, Store) else None
        own = sum(self._of_operation(each, each is target) for each in operations(*roots))
        trips = float(trips_of(step))
        if isinstance(step, Loop) and any(isinstance(each, Transfer) for each in step.body):
            trips = trips_of(replace(step, step=make.ONE)) / _UNKNOWN_TRIPS  # of its own loops
        elif isinstance(step, Loop) and self._uniformity.varies(*roots):
            trips *= _DIVERGENCE
        return own + trips * sum(map(self._of_body, bodies(step)))

    def _of_operation(self, expr: Expr, is_stored: bool) -> float:
        if not isinstance(expr, Designator):
            return operation_cycles(expr)
        spacing = spacing_of(expr, self._uniformity)
        if is_stored and spacing is Spacing.NEAR and not expr.parts[-1].subscripts:
            spacing = Spacing.FAR  # it is taken apart into a field of each structure
        if cost := (_STORED if is_stored else _LOADED).get(spacing):
            is_near = (
                spacing is Spacing.SCATTERED and self._uniformity.likely_step(expr) is not None
            )
            return _SHUFFLED if is_near else cost * self._lanes
        return _SHUFFLED if spacing is Spacing.NEAR else operation_cycles(expr)


def trips_to_repay_panels(body: Body, gain: float) -> int:
    """`gain`: what lanes save on one element, if its inner loops are of the usual length."""
    panels = sum(isinstance(step, Transfer) for step in all_steps(body))
    return math.ceil(panels * _PANEL_SET_UP * _UNKNOWN_TRIPS / gain) if gain > 0 else 0


def scalar_estimate(step: Step) -> float:
    """Of a step, but for its bodies."""
    nodes = operations(*own_expressions(step))
    total = float(sum(map(operation_cycles, nodes)))
    if isinstance(step, When) and any(each.type.category is Category.REAL for each in nodes):
        total += _MISPREDICTED
    if isinstance(step, Loop | Repeat):
        own = defined_in(step.body)
        stores = (each for each in step.body if isinstance(each, Store))
        carried = (x for x in stores if x.target.root in symbols_in(x.value) - own)
        if any(is_floating(x.target.type) and scalar_symbol(x.target) for x in carried):
            total += _WAITING * trips_of(step)
    return total
