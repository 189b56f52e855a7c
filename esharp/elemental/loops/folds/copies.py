"""Removes the copies that hide a fold from view, such as those that inlining a call leaves.

    let $a = total                          total = total + x(i)
    $sum = $a + x(i)              ->
    total = $sum

Only a copy that is read once moves, and only down a straight run of steps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from esharp.analysis.overlap import may_meet
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.loops import Accumulate, Body, Invoke, Let, Step, Store, When
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    changed_by,
    children,
    defined_in,
    descendants,
    own_expressions,
    replaced,
    with_bodies,
)


def with_steps_replaced(body: Body, new: Mapping[Step, Body]) -> Body:
    def within(inner: Body) -> Body:
        return with_steps_replaced(inner, new)

    return tuple(x for s in body for x in (new[s] if s in new else [with_bodies(s, within)]))


def without_copies(body: Body, is_wanted: Callable[[Designator], bool]) -> Body:
    """Moves the values that read a wanted place to where they are used."""
    own = defined_in(body)
    reads = Counter(x for x in all_expressions(body) if isinstance(x, Designator) and x.root in own)
    as_wholes: set[Symbol] = {x.root for x in reads if x.rank or not is_simple_type(x.type)}
    reads.subtract(x.target for x in all_steps(body) if isinstance(x, Store))
    as_wholes |= {x.symbol for x in all_steps(body) if isinstance(x, Accumulate)}

    def copy_in(step: Step) -> Designator | None:
        if not isinstance(step, Let | Store):
            return None
        place = step.target if isinstance(step, Store) else make.variable(step.symbol)
        if reads[place] != 1 or children(place) or place.root in as_wholes:
            return None
        nodes = list(descendants(step.value))
        if any(isinstance(each, Call) for each in nodes):
            return None
        return place if any(isinstance(x, Designator) and is_wanted(x) for x in nodes) else None

    def straight(steps: Body) -> Body:
        kept: dict[Step, None] = {}
        pending: dict[Expr, Let | Store] = {}
        for old in steps:
            step = with_bodies(old, straight)
            if pending and isinstance(step, Let | Store | When):
                read = own_expressions(step)[-1]
                moved = {x: pending.pop(x) for x in descendants(read) if x in pending}
                step = _reading(step, {x: make.convert(s.value, x.type) for x, s in moved.items()})
                for each in moved.values():
                    del kept[each]
            pending = {x: y for x, y in pending.items() if not _changes(step, x, y.value)}
            kept[step] = None
            if (place := copy_in(step)) and isinstance(step, Let | Store):
                pending[place] = step
        return tuple(kept)

    return straight(body)


def _reading(step: Let | Store | When, values: Mapping[Expr, Expr]) -> Step:
    if not values:
        return step
    if isinstance(step, When):
        return replace(step, condition=replaced(step.condition, values))
    return replace(step, value=replaced(step.value, values))


def _changes(step: Step, *values: Expr) -> bool:
    steps = list(all_steps([step]))
    if any(isinstance(each, Invoke) for each in steps):
        return True
    read = [each for each in descendants(*values) if isinstance(each, Designator)]
    return any(may_meet(place, each) for s in steps for place in changed_by(s) for each in read)
