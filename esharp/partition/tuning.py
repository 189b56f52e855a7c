"""Rewrites the body of a kernel to suit the lanes that it has been given.

Each rewrite keeps the meaning of a trip, and most bodies come through unchanged. This file only
puts them in order: first those that any code gains by, and then those for what the lanes reach.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.analysis.uniformity import Uniformity
from esharp.ir.entities import Symbol
from esharp.ir.loops import Body, Loop, Step
from esharp.ir.walk import defined_in, has_loops, with_bodies
from esharp.partition.cost import operation_count
from esharp.partition.holding import with_fixed_elements_held, with_recurrences_held
from esharp.partition.inner_fusion import with_inner_loops_joined
from esharp.partition.locals import hoist_elements
from esharp.partition.panels import with_loops_in_step, with_panels
from esharp.partition.records import with_records
from esharp.partition.shared_loads import with_shared_gathers_first
from esharp.partition.spacing import Spacing, spacing_of
from esharp.partition.subscripts import with_plain_subscripts
from esharp.partition.unrolling import with_short_loops_unrolled

_MOST_OPERATIONS = 4000  # a longer body would take too long over it


def tuned(body: Body, indices: Sequence[Symbol], lane_index: Symbol | None) -> Body:
    """With no `lane_index`, some loops within the body may have lanes."""
    if operation_count(body) > _MOST_OPERATIONS:
        return hoist_elements(body)
    if has_loops(body):
        body = with_inner_loops_joined(body, defined_in(body)) if lane_index else body
        body = hoist_elements(with_plain_subscripts(with_short_loops_unrolled(body)))
        uniformity = Uniformity(body, lane_index)
        body = with_fixed_elements_held(
            body,
            {*indices, *defined_in(body)},
            lambda each: spacing_of(each, uniformity) not in (Spacing.UNIFORM, Spacing.ADJACENT),
        )
        body = with_recurrences_held(body)
    return _for_lanes(body, lane_index) if lane_index else tuple(map(_for_inner_lanes, body))


def _for_inner_lanes(step: Step) -> Step:
    if isinstance(step, Loop) and step.has_lanes:
        return replace(step, body=_for_lanes(step.body, step.variable))
    return with_bodies(step, lambda inner: tuple(map(_for_inner_lanes, inner)))


def _for_lanes(body: Body, lane_index: Symbol) -> Body:
    if has_loops(body):
        body = with_plain_subscripts(with_loops_in_step(body, Uniformity(body, lane_index)))
        body = with_panels(body, Uniformity(body, lane_index), defined_in(body))
        body = with_plain_subscripts(body)
    uniformity = Uniformity(body, lane_index)
    body = with_shared_gathers_first(body, uniformity)
    return with_records(body, uniformity, defined_in(body))
