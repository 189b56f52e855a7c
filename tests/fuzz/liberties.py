"""Programs that break the standard as working code does, or come close to a division by zero."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from fuzz import statements
from fuzz.aliases import add_family
from fuzz.datatypes import INTEGER, LOGICAL, Type
from fuzz.designators import target
from fuzz.runs import run
from fuzz.scope import Scope, plus
from fuzz.statements import Step, limit_of, store, unread_by_functions
from fuzz.transformations import inner_product, mask, shift, transpose
from fuzz.tree import Node, Shape, code
from fuzz.variables import new_variable

Makers = Mapping[Callable[[Scope, Step], Node | None], float]

_KINDS = {"aliases": 11, "repeats": 3.5, "false bounds": 4, "empty masks": 1.5}


def take_liberties(scope: Scope) -> tuple[Shape, Makers]:
    """Picks what the program gets up to. Gives the shape and the statements to do it with."""
    draft, kind = scope.draft, scope.weighted(_KINDS)
    shape = tuple(max(each, 2) for each in scope.some_shape(scope.pick(1, 1, 1, 2, 2, 3)))
    draft.favours_fusion = scope.chance(0.5)
    draft.repeats_subscripts = kind == "repeats" or scope.chance(0.08)
    draft.reuse = 0.93
    if kind == "empty masks":
        draft.palette[0] = scope.type_of("integer")
    draft.palette += [draft.palette[0]] * 6
    if kind in ("aliases", "false bounds") or scope.chance(0.25):
        add_family(scope, draft.palette[0], shape, has_false_bounds=kind == "false bounds")
    return shape, {"repeats": _SCATTERING, "empty masks": _GUARDED}.get(kind, _SHARING)


def through_work_array(scope: Scope, step: Step) -> Node:
    """How a routine is made safe to call in place."""
    type_ = scope.some_type()
    destination = target(scope, type_, step.shape)
    value = scope.expression(type_, step.shape, scope.pick(0, 1, 2), limit_of(scope, destination))
    work = new_variable(scope, type_, step.shape, scope.pick("local", "automatic", "allocatable"))
    scope.variables.remove(work)
    stored = store(scope, step, destination, Node(work.name, bound=value.bound))
    return code(f"{work.name} = {{0}}\n{{1}}", value, stored)


def transformation(scope: Scope, step: Step) -> Node | None:
    type_ = scope.some_type()
    value = scope.pick(shift, shift, transpose, inner_product)(scope, type_, step.shape, 0)
    if value is None:
        return None
    destination = target(scope, type_, step.shape)
    return store(scope, step, destination, scope.fitted(value, limit_of(scope, destination)))


def zero_stride(scope: Scope, step: Step) -> Node:
    """As BLAS is called. gfortran counts the trips by the left side, so it divides by no stride."""
    type_, length = scope.some_type(), step.shape[0]
    source, result = (
        new_variable(scope, type_, (n,), "assumed-size") for n in (2 * length, length)
    )
    stride = scope.by_call(scope.pick(1, 2), 0)
    count, first, low = scope.module_number(length), source.lower[0], result.lower[0]
    result.storage.bound = max(result.storage.bound, source.storage.bound)
    step.written.append(result.storage)
    last = plus(f"({count} - 1) * {stride}", first)
    left = f"{result.name}({low}:{plus(count, low - 1)})"
    return code(f"{left} = {source.name}({first}:{last}:{stride})")


def _divisor(scope: Scope) -> tuple[str, Type]:
    return scope.by_call(scope.pick(1, 2, 3), 0, 0, 0, -2), scope.type_of("integer")


def _narrowed(control: Node, divisor: str) -> Node:
    return code(f"{{0:3}} .and. {divisor} /= 0", control)


def empty_where(scope: Scope, step: Step) -> Node:
    divisor, type_ = _divisor(scope)
    destination = target(scope, type_, step.shape, unread_by_functions)
    control = _narrowed(mask(scope, step.shape, 1), divisor)
    shape = scope.pick((), (), step.shape)
    others = scope.hiding(destination.storage)  # gfortran may read an element after storing it
    dividend = others.expression(type_, shape, 1, limit_of(scope, destination))
    store(scope, step, destination, dividend)
    assignment = scope.pick(
        f"{{1}} = {{2:7}} / {divisor}", f"{{1}} = mod({{2}}, int({divisor}, {type_.kind}))"
    )
    template = scope.pick(
        f"where ({{0}}) {assignment}",
        "where ({0}) {1} = {2:7} / count({0})",
        f"where (.not. ({{0}}))\n{{1}} = 0\nelsewhere\n{assignment}\nend where",
        f"where ({{0}})\nwhere ({{1}} /= 1) {assignment}\nend where",
    )
    return code(template, control, destination.place, dividend)


def empty_loop(scope: Scope, step: Step) -> Node:
    divisor, type_ = _divisor(scope)
    index = scope.new_index(1, step.shape[0])
    inner = scope.with_indices(index)
    destination = target(inner, type_, (index, *step.shape[1:]), unread_by_functions)
    inner = inner.hiding(destination.storage)
    source = scope.pick(inner, replace(inner, indices=()))
    dividend = source.expression(type_, (), 1, limit_of(scope, destination))
    store(scope, step, destination, dividend)
    control = _narrowed(inner.expression(LOGICAL, (), 1), divisor)
    header = scope.pick(
        f"({index.name} = 1:{index.high}, {{0}})",
        f"({index.name} = 1:{index.high} * min(abs({divisor}), 1))",
    )
    body = f"{{1}} = {{2:7}} / {divisor}"
    template = scope.pick(f"forall {header} {body}", f"do concurrent {header}\n{body}\nend do")
    return code(template, control, destination.place, dividend)


def empty_reduction(scope: Scope, step: Step) -> Node:
    divisor, _ = _divisor(scope)
    terms, scalar = (scope.expression(INTEGER, each, 1, 1000) for each in (step.shape, ()))
    control = _narrowed(mask(scope, step.shape, 0), divisor)
    name = scope.pick("sum", "maxval", "minval", "iany")
    value = scope.pick(
        f"{name}({{0:6}} + {{1:7}} / {divisor}, mask={divisor} /= 0)",
        f"{name}({{0:7}} / {divisor}, mask={{2}})",
    )
    return code(step.show(scope, "reduced", f"int({value}, 8)"), terms, scalar, control)


_SHARING: Makers = {
    through_work_array: 6,
    run: 5,
    statements.assignment: 4,
    statements.function_call: 3,
    statements.subroutine_call: 2,
    transformation: 3,
    statements.where: 2.5,
    statements.forall: 2.5,
    statements.concurrent: 1.5,
    statements.reduction: 1.5,
    statements.condition: 0.5,
    statements.reallocation: 0.5,
}
_SCATTERING: Makers = {**_SHARING, statements.overlap: 5, statements.forall: 10, zero_stride: 3}
_GUARDED: Makers = {empty_where: 5, empty_loop: 3, empty_reduction: 2, run: 1}
