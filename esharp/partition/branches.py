"""Makes one store of those that end both arms of a branch, as in WHERE and ELSEWHERE.

A vector then stores once and whole, and not twice under masks.
"""

from __future__ import annotations

from dataclasses import replace

from esharp.analysis.flow import escaping_leaves
from esharp.ir import make
from esharp.ir.indices import index
from esharp.ir.loops import Body, Declare, Step, Store, When
from esharp.ir.queries import is_simple_type
from esharp.ir.walk import assigned_in, children, defined_in, with_bodies
from esharp.partition.locals import is_invariant


def with_joined_stores(body: Body) -> Body:
    steps = (with_bodies(step, with_joined_stores) for step in body)
    return tuple(each for step in steps for each in _joined(step))


def _joined(step: Step) -> Body:
    match step:
        case When(then=[*then, Store() as first], otherwise=[*otherwise, Store() as second]):
            target = first.target
            if target != second.target or not children(target) or not is_simple_type(target.type):
                return (step,)
            changed = defined_in([step]) | assigned_in([step])
            factors = (x for each in children(target) for x in index(each).factors())
            if escaping_leaves((step,)) or not all(is_invariant(x, changed) for x in factors):
                return (step,)
            value = make.variable(make.generated("value", target.type))
            branch = replace(step, then=(*then, replace(first, target=value)))
            branch = replace(branch, otherwise=(*otherwise, replace(second, target=value)))
            return Declare(value.root), branch, replace(first, value=value)
    return (step,)
