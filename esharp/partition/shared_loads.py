"""Gathers an element once, if a branch reads it and the steps after the branch read it anyway.

if flow(i) > 0                        let far = c(next(i))
  upwind = c(next(i))           ->    if flow(i) > 0
t = c(next(i)) + upwind                 upwind = far
                                      t = far + upwind
"""

from __future__ import annotations

from collections.abc import Iterator

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.overlap import may_meet
from esharp.analysis.uniformity import Uniformity
from esharp.ir.expressions import Designator
from esharp.ir.loops import Append, Body, Let, Step, When
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import replaced_in, with_bodies
from esharp.partition.records import Uses, variable_for
from esharp.partition.spacing import Spacing, places_of, spacing_of

_MOST_STEPS = 12  # from the branch to the later load


def with_shared_gathers_first(body: Body, uniformity: Uniformity) -> Body:
    """The variables that it adds become varying in `uniformity`."""
    done: list[Step] = []
    while body:
        if isinstance(body[0], When) and (found := next(_shared(body, uniformity), None)):
            place, end = found
            held = variable_for(place)
            uniformity.varying.add(held.root)
            done.append(Let(held.root, place))
            body = replaced_in(body[:end], {place: held}) + body[end:]
            continue
        step, body = body[0], body[1:]
        if not isinstance(step, Append):
            step = with_bodies(step, lambda inner: with_shared_gathers_first(inner, uniformity))
        done.append(step)
    return tuple(done)


def _shared(body: Body, uniformity: Uniformity) -> Iterator[tuple[Designator, int]]:
    """What the first step may gather and a later one surely does, and the steps up to that one."""
    gathered = [
        each
        for each in Uses(body[:1]).places
        if is_simple_type(each.type) and spacing_of(each, uniformity) is Spacing.SCATTERED
    ]
    for end, step in enumerate(body[1:_MOST_STEPS] if gathered else (), 2):
        if escaping_leaves(body[: end - 1]):
            return
        for place in (each for each in places_of(step) if each in gathered):
            uses = Uses(body[:end])
            if not uses.moves(place) and not any(may_meet(x, place) for x in uses.targets):
                yield place, end
