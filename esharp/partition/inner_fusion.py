"""Joins neighbouring loops over a trip's own arrays, so that the CPU can overlap their waits.

loop k = 1:16                        loop k = 1:16
  seed = next(seed);  z(k) = seed      seed = next(seed);  z(k) = seed
loop m = 1:16                  ->      z(k) = f(z(k))
  z(m) = f(z(m))
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from esharp.analysis.flow import changed_in, escaping_leaves, mentioned_in
from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Symbol
from esharp.ir.indices import index
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Append, Body, Declare, Let, Loop, Repeat, Step
from esharp.ir.rewrites import with_own_scalars
from esharp.ir.walk import all_steps, assigned_in, own_expressions, replaced_in, with_bodies
from esharp.partition.cost import operation_count
from esharp.partition.spacing import places_of

_MOST_OPERATIONS = 200  # of a joined loop; a longer one hides no more
_FEW_TRIPS = 4


def with_inner_loops_joined(body: Body, own: set[Symbol]) -> Body:
    steps = (with_bodies(x, lambda inner: with_inner_loops_joined(inner, own)) for x in body)
    return _in_fewer_loops((x for step in steps for x in _turned_inward(step, own)), own)


def _in_fewer_loops(body: Iterable[Step], own: set[Symbol]) -> Body:
    steps: list[Step] = []
    for step in body:
        values = list(takewhile(lambda each: isinstance(each, Let), reversed(steps)))[::-1]
        at = len(steps) - len(values) - 1
        if at >= 0 and (both := _joined(steps[at], step, own)):
            if changed_in((steps[at],)).isdisjoint(mentioned_in(tuple(values))):
                steps[at:] = *values, replace(both, body=_in_fewer_loops(both.body, own))
                continue
        steps.append(step)
    return tuple(steps)


def _turned_inward(step: Step, own: set[Symbol]) -> Body:
    """The few trips of a loop around another, as one such loop if they can be joined."""
    if type(step) is not Loop or not 1 < len(_range_of(step)) <= _FEW_TRIPS:
        return (step,)
    loops = [each for each in all_steps(step.body) if isinstance(each, Loop | Repeat)]
    if loops != list(step.body[-1:]) or not all(isinstance(x, Let) for x in step.body[:-1]):
        return (step,)
    if any(isinstance(each, Declare) for each in all_steps(step.body)):
        return (step,)
    counts = (Let(step.variable, make.integer(n, step.variable.type)) for n in _range_of(step))
    copies = (x for count in counts for x in with_own_scalars((count, *step.body)))
    trips = _in_fewer_loops(copies, own)
    return trips if sum(isinstance(each, Loop) for each in trips) == 1 else (step,)


def _joined(first: Step, second: Step, own: set[Symbol]) -> Loop | None:
    if type(first) is not Loop or type(second) is not Loop:
        return None
    ours, theirs = _range_of(first), _range_of(second)
    if not ours or len(ours) != len(theirs):
        return None
    counter, of = make.variable(first.variable), second.variable.type
    shifted = make.binary("+", make.convert(counter, of), make.integer(theirs[0] - ours[0], of))
    early, late = first.body, replaced_in(second.body, {make.variable(second.variable): shifted})
    both = early + late
    if operation_count(both) > _MOST_OPERATIONS or escaping_leaves(both):
        return None
    if not assigned_in(both) <= own or any(isinstance(x, Append) for x in all_steps(both)):
        return None
    shared = changed_in(both) & mentioned_in(early) & mentioned_in(late)
    if not shared or not all(_is_cut_by(first.variable, each, both) for each in shared):
        return None
    return replace(first, body=both, is_independent=False)


def _range_of(loop: Loop) -> range:
    """Empty unless it is known."""
    start, stop, step = map(integer_value, own_expressions(loop))
    is_known = start is not None and stop is not None and step == 1 and not loop.has_lanes
    return range(start or 0, (stop or 0) + 1) if is_known else range(0)


def _is_cut_by(counter: Symbol, array: Symbol, body: Body) -> bool:
    """Whether each trip keeps to a slice of its own."""
    places = [x for step in all_steps(body) for x in places_of(step) if x.root is array]
    if not array.rank or any(each.rank for each in places):
        return False
    axes = zip(*(subscripts_of(each.parts[0]) for each in places), strict=True)
    shifts = ({(index(x) - make.variable(counter)).constant for x in axis} for axis in axes)
    return any(len(each) == 1 and None not in each for each in shifts)
