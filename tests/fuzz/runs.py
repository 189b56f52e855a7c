"""Neighbouring statements on one shape, with no output between them, so that they may fuse."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from fuzz import statements
from fuzz.designators import target
from fuzz.scope import Scope, Storage, Variable
from fuzz.statements import Step, assigned
from fuzz.tree import Node, block, code
from fuzz.variables import declared_bounds, deferred_bounds


def _scalar(scope: Scope, step: Step) -> Node:
    return assigned(scope, step, target(scope, scope.some_type(), ()), scope.pick(0, 1))


def _light(scope: Scope, step: Step) -> Node:
    return assigned(scope, step, target(scope, scope.some_type(), step.shape), scope.pick(0, 1, 1))


def _edges(scope: Scope, step: Step) -> Node:
    """Updates of one array that each leave out some of its edges."""
    type_ = scope.some_type()
    storage = target(scope, type_, step.shape).storage
    updates = []
    for _ in range(scope.pick(2, 2, 3)):
        shape = tuple(max(each - scope.pick(0, 0, 1, 2), 0) for each in step.shape)
        destination = target(scope, type_, shape, lambda each: each.storage is storage)
        update = assigned(scope.hiding(storage), step, destination, scope.pick(0, 1))
        if type_.base == "integer" and not storage.type.derived and scope.chance(0.6):
            update = code("{0} = {0} / 2 + ({1}) / 2", *update.children)
        updates.append(update)
    return block(updates)


_MEMBERS = {
    _edges: 5,
    _light: 20,
    _scalar: 4,
    statements.overlap: 2,
    statements.function_call: 7,
    statements.subroutine_call: 1.5,
    statements.reduction: 6,
    statements.where: 3,
    statements.forall: 1,
}


def run(scope: Scope, step: Step) -> Node:
    """It may start by setting a scratch array, which nothing reads after it."""
    scope = replace(scope, repeats=scope.chance(0.3))
    first, scratch = _scratch(scope, step) if scope.chance(0.5) else (code(""), None)
    members = (scope.weighted(_MEMBERS)(scope, step) for _ in range(scope.pick(2, 3, 3, 4)))
    whole = code("{0}\n{1}", first, block(filter(None, members)))
    if scratch:
        scope.variables.remove(scratch)
        step.written[:] = [each for each in step.written if each is not scratch.storage]
    if scope.repeats:
        return code(f"do {scope.new_index(1, 2).name} = 1, 2\n{{0}}\nend do", whole)
    return whole


def _scratch(scope: Scope, step: Step) -> tuple[Node, Variable]:
    type_, shape = scope.some_type(lambda each: not each.derived), step.shape
    name, lower = scope.new_name("a"), (1,) * len(shape)
    deferred = f"{type_}, allocatable :: {name}{deferred_bounds(len(shape))}"
    bounds = declared_bounds(lower, shape, scope.pick(str, scope.module_number))
    other = declared_bounds(lower, tuple(each + 1 for each in shape))
    sections = scope.pick(
        {"local": f"{type_} :: {name}{bounds}"},
        {"local": deferred},
        {"local": deferred, "setup": f"allocate ({name}{scope.pick(bounds, other)})"},
    )
    scope.define(name, **sections)
    value = scope.expression(type_, shape, 1)
    bound = max(value.bound, 10) if type_.numeric else 0
    storage = Storage(name, type_, math.prod(shape), bound, bound_is_fixed=True)
    variable = Variable(name, type_, lower, shape, storage, "local")
    scope.variables.append(variable)
    # A whole array would hand its lower bounds on.
    return code(
        f"{name} = merge({{0}}, {{0}}, .true.)" if _may_be_whole(value) else f"{name} = {{0}}",
        value,
    ), variable


def _may_be_whole(value: Node) -> bool:
    return re.fullmatch(r"[\w%()]+", value.text) is not None
