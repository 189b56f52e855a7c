"""Lets a few trips take turns in an inner loop, where all of them read the same matrix.

    parallel j = 1:m                          parallel group
      do k = 1, n                               do k = 1, n
        do i = k + 1, n                           do j, over the four of the group
          b(i, j) = b(i, j) - a(i, k) * b(k, j)     do i = k + 1, n
                                                      b(i, j) = b(i, j) - a(i, k) * b(k, j)

Each column of `a` then comes from memory once for a group, and from the nearest cache for the rest
of it. The trips are independent, and each keeps the order of its own steps.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from esharp.analysis.flow import escaping_leaves, mentions
from esharp.analysis.overlap import may_meet
from esharp.analysis.propagation import named_values, places_read, propagated, substituted
from esharp.ir import make
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.indices import index
from esharp.ir.loops import Body, Let, Loop, ParallelLoop, Step
from esharp.ir.walk import (
    accumulated_outside,
    all_steps,
    defined_in,
    own_expressions,
    rewritten,
    sizes_declared_in,
    symbols_in,
    targets_in,
)
from esharp.partition.locals import sink_declarations

_IN_A_GROUP, _LEAST_GROUPS, _MOST_STEPS = 4, 4, 200


def in_groups(loop: ParallelLoop, has_outer_lanes: Callable[[ParallelLoop], bool]) -> Body | None:
    """With outer lanes, the trips of a vector share what they read already."""
    if len(loop.indices) > 1 or len(list(all_steps(loop.body))) > _MOST_STEPS:
        return None
    (trip,), (trips,) = loop.indices, loop.extents
    if not any(_reads_common_matrix(each, {trip}) for each in loop.body):
        return None
    if accumulated_outside(loop.body) or sizes_declared_in(loop.body):
        return None
    stored = targets_in(loop.body)
    values = named_values(loop.body, lambda place: not any(may_meet(x, place) for x in stored))
    integers = {x: value for x, value in values.items() if x.type.category is Category.INTEGER}
    body = sink_declarations(propagated(loop.body, integers))

    def is_shared(step: Step) -> bool:
        return _reads_common_matrix(step, {trip} | (defined_in(body) - _counters(step)))

    parts = [(shared, tuple(steps)) for shared, steps in groupby(body, is_shared)]
    if not any(shared for shared, _ in parts) or has_outer_lanes(loop):
        return None
    for _, steps in parts:
        others = (each for each in body if each not in steps)
        if not all(map(defined_in(steps).isdisjoint, map(mentions, all_steps(others)))):
            return None

    group, size = make.generated("group", INDEX), make.variable(make.generated("in_a_group", INDEX))
    before = (index(make.variable(group)) - 1) * size
    count = make.intrinsic("min", INDEX, (index(trips) - before).expr(), size)

    def for_each_trip(steps: Body) -> Loop:
        member = make.generated("member", INDEX)
        place = {trip: (before + make.variable(member)).expr()}
        steps = rewritten(steps, lambda each: substituted(each, place))
        most = make.intrinsic("min", INDEX, count, make.integer(_IN_A_GROUP))
        return Loop(member, make.ONE, most, make.ONE, steps)

    turns: list[Step] = []
    for shared, steps in parts:
        loops = (each for each in steps if isinstance(each, Loop))
        if shared:
            turns += (replace(each, body=(for_each_trip(each.body),)) for each in loops)
        else:
            turns.append(for_each_trip(steps))
    share: Expr = make.binary("/", trips, make.integer(_LEAST_GROUPS))
    share = make.intrinsic("max", INDEX, share, make.ONE)
    sized = Let(size.root, make.intrinsic("min", INDEX, share, make.integer(_IN_A_GROUP)))
    groups = make.binary("/", (index(trips) + size - 1).expr(), size)
    return sized, replace(loop, indices=(group,), extents=(groups,), body=tuple(turns))


def _counters(step: Step) -> set[Symbol]:
    return {each.variable for each in all_steps([step]) if isinstance(each, Loop)}


def _reads_common_matrix(step: Step, own: set[Symbol]) -> bool:
    """Whether it is a loop that goes alike in each trip, and so reads the same columns in each."""
    if not isinstance(step, Loop) or own & symbols_in(*own_expressions(step)):
        return False
    for inner in (each for each in all_steps(step.body) if isinstance(each, Loop)):
        places = places_read(*(x for each in inner.body for x in own_expressions(each)))
        for symbols in map(symbols_in, places):
            if {step.variable, inner.variable} <= symbols and not own & symbols:
                return not escaping_leaves(step.body)
    return False
