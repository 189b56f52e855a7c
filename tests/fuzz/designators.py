"""References to variables: whole arrays, sections, elements and components."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fuzz.datatypes import COMPONENT_BOUND, COMPONENTS, INTEGER, Type
from fuzz.elementals import converted
from fuzz.scope import Index, Scope, Storage, Variable, plus
from fuzz.tree import Node, Shape
from fuzz.variables import deferred_bounds, new_variable, roomy_extents

# A rank of a variable is walked by a section of some extent, or by a loop's index.
Axis = int | Index


@dataclass(frozen=True)
class Target:
    """What a statement stores to."""

    place: Node
    value: Node  # the same elements, to read
    storage: Storage

    @property
    def is_scattered(self) -> bool:
        """Whether it has a vector subscript."""
        return re.search(r"\bv\d", self.place.text) is not None


def leaf(scope: Scope, type_: Type, shape: Shape) -> Node:
    if not shape:
        offered = [value for value in scope.values if value.type == type_]
        if type_ == INTEGER:
            offered += [index_value(index) for index in scope.indices]
        if offered and scope.chance(0.55 if scope.call_depth else 0.3):
            return scope.pick(*offered)
        # In a procedure, most values should come from the arguments and so differ by lane.
        numbers = [value for value in scope.values if value.type.numeric and value.type != type_]
        if numbers and type_.numeric and not offered and scope.chance(0.55):
            number = scope.fitted(scope.pick(*numbers), scope.capacity(type_) // 2)
            return converted(scope, number, type_)
    indices = [index for index in scope.indices if scope.chance(0.75)]
    axes = interleaved(scope, shape, indices)
    variable, component, ranks = _supplier(scope, type_, axes, lambda _: True)
    return _reference(scope, variable, component, ranks, type_, "read")


def target(
    scope: Scope,
    type_: Type,
    axes: Sequence[Axis],
    suits: Callable[[Variable], bool] = lambda _: True,
    use: str = "write",
) -> Target:
    """In call 0, no element is named twice. With `use` "pass", it has no vector subscript."""
    variable, component, ranks = _supplier(
        scope, type_, axes, lambda variable: variable.storage.writable and suits(variable)
    )
    value = _reference(scope, variable, component, ranks, type_, use)
    return Target(replace(value, type=None), value, variable.storage)


def index_value(index: Index) -> Node:
    return Node(index.name, type=INTEGER, bound=max(abs(index.low), abs(index.high), 1))


def interleaved(scope: Scope, shape: Shape, indices: Sequence[Index]) -> list[Axis]:
    axes: list[Axis] = list(shape)
    for index in indices[: 7 - len(shape)]:
        axes.insert(scope.random.randint(0, len(axes)), index)
    return axes


def _length(axis: Axis) -> int:
    return axis.span if isinstance(axis, Index) else axis


def _supplier(
    scope: Scope, type_: Type, axes: Sequence[Axis], suits: Callable[[Variable], bool]
) -> tuple[Variable, str, list[Axis | None]]:
    """A variable that is large enough, its component, and the axis that walks each of its ranks."""
    found = []
    for variable in scope.variables:
        if variable.storage in scope.hidden or not suits(variable):
            continue
        components = {"": variable.type, **COMPONENTS.get(variable.type, {})}
        if names := [name for name, held in components.items() if held == type_]:
            ranks = _matched(scope, variable.extents, axes)
            if ranks is not None:
                found.append((variable, scope.pick(*names), ranks))
    if scope.for_fusion(0.8):
        found = [each for each in found if list(each[0].extents) == list(axes)] or found
    if found and scope.chance(0.95 if scope.call_depth else scope.draft.reuse):
        variable, component, ranks = scope.pick(*found)
        if variable.is_target and not component and scope.chance(0.5):
            return _pointer(scope, variable, ranks), "", list(axes)
        return variable, component, ranks
    holders = [
        (holder, name)
        for holder in scope.draft.palette
        for name, held in COMPONENTS.get(holder, {}).items()
        if held == type_
    ]
    holder, component = scope.pick(*holders) if holders and scope.chance(0.4) else (type_, "")
    variable = new_variable(scope, holder, roomy_extents(scope, tuple(map(_length, axes))))
    return variable, component, _matched(scope, variable.extents, axes)


def _matched(scope: Scope, extents: Shape, axes: Sequence[Axis]) -> list[Axis | None] | None:
    """Gives the axes to the ranks, in order. A rank that is left gets a scalar subscript."""
    if not extents:
        return None if axes else []
    options = [[None, *rest] for rest in [_matched(scope, extents[1:], axes)] if rest is not None]
    options = options if extents[0] > 0 else []
    if axes and _length(axes[0]) <= extents[0]:
        rest = _matched(scope, extents[1:], axes[1:])
        options += [] if rest is None else [[axes[0], *rest]]
    return scope.pick(*options) if options else None


def _pointer(scope: Scope, variable: Variable, ranks: Sequence[Axis | None]) -> Variable:
    lengths = [None if axis is None else _length(axis) for axis in ranks]
    subscripts = [
        str(scope.random.randrange(low, low + extent))
        if length is None
        else _triplet(scope, low, extent, length, may_omit=True)
        for low, extent, length in zip(variable.lower, variable.extents, lengths, strict=True)
    ]
    extents = tuple(length for length in lengths if length is not None)
    lower = tuple(scope.pick(1, 1, 0, -2) for _ in extents)
    name = scope.new_name("p")
    remapped = f"({', '.join(f'{low}:' for low in lower)})" if set(lower) - {1} else ""
    section = f"({', '.join(subscripts)})" if subscripts else ""
    scope.define(
        name,
        local=f"{variable.type}, pointer :: {name}{deferred_bounds(len(extents))}",
        setup=f"{name}{remapped} => {variable.name}{section}",
    )
    pointer = Variable(name, variable.type, lower, extents, variable.storage, "pointer")
    scope.variables.append(pointer)
    return pointer


def _reference(
    scope: Scope,
    variable: Variable,
    component: str,
    ranks: Sequence[Axis | None],
    type_: Type,
    use: str,
) -> Node:
    shape = tuple(axis for axis in ranks if isinstance(axis, int))
    children: list[Node] = []
    text = variable.name
    open_ended = variable.home == "assumed-size"
    is_part = open_ended or list(variable.extents) != list(ranks)
    if ranks and (is_part or (not scope.for_fusion(0.6) and scope.chance(0.3))):
        subscripts = [
            _subscript(scope, low, extent, axis, use, not open_ended, children)
            for low, extent, axis in zip(variable.lower, variable.extents, ranks, strict=True)
        ]
        if variable.drift:
            parts = subscripts[0].split(":")
            ends = (f"{each or variable.lower[0]} + {variable.drift}" for each in parts[:2])
            subscripts[0] = ":".join([*ends, *parts[2:]])
        text += f"({', '.join(subscripts)})"
    bound = (COMPONENT_BOUND if component else variable.storage.bound) if type_.numeric else 0
    return Node(text + component, tuple(children), type_, shape, bound, is_real_data=type_.floating)


def _subscript(
    scope: Scope,
    low: int,
    extent: int,
    axis: Axis | None,
    use: str,
    may_omit: bool,
    children: list[Node],
) -> str:
    computed = 0.3 if axis is None and (scope.call_depth or scope.indices) else 0.04
    if use == "read" and extent > 0 and not isinstance(axis, Index) and scope.chance(computed):
        type_ = scope.some_type(lambda type_: type_.base == "integer" and 2 <= type_.kind <= 8)
        children.append(scope.expression(type_, () if axis is None else (axis,), 0))
        wrapped = f"modulo({{{len(children) - 1}}}, {type_.literal(extent)})"
        return wrapped if low == 0 else f"{wrapped} + {type_.literal(low)}".replace("+ -", "- ")
    if axis is None:
        return scope.number(scope.random.randrange(low, low + extent))
    may_repeat = scope.draft.repeats_subscripts and use == "write" and _length(axis) > 1
    if may_repeat and isinstance(axis, Index) and scope.chance(0.4):
        return _many_to_one(scope, low, axis)
    if use != "pass" and scope.sees_locals and scope.chance(0.5 if may_repeat else 0.07):
        name = scope.new_name("v")
        first, length = (axis.low, axis.span) if isinstance(axis, Index) else (1, axis)
        seed = scope.random.randrange(10_000)
        setup = f"call shuffle({name}, {length}, {seed}, {low}, {extent})"
        if may_repeat:
            count = scope.by_call(0, 1, 1, length // 2, 3 * length)
            setup += f"\ncall repeat_some({name}, {length}, {seed}, {count})"
        scope.define(name, local=f"integer :: {name}({first}:{first + length - 1})", setup=setup)
        return f"{name}({axis.name})" if isinstance(axis, Index) else name
    if isinstance(axis, int):
        return _triplet(scope, low, extent, axis, may_omit)
    first, stride = _walk(scope, low, extent, axis.span)
    scaled = {1: "", -1: "-"}.get(stride, f"{stride} * ") + axis.name
    return plus(scaled, first - stride * axis.low)


def _many_to_one(scope: Scope, low: int, index: Index) -> str:
    position = f"({plus(index.name, -index.low)})"
    template, values = scope.pick(
        ("{0} * {1}", (1, 0)),
        ("{0} / {1}", (1, 2, 3, index.span)),
        ("mod({0}, {1})", (index.span, 1, 2, index.span - 1)),
        ("min({0}, {1})", (index.span, 0, index.span - 2)),
    )
    return plus(template.format(position, scope.by_call(*values)), low)


def _walk(scope: Scope, low: int, extent: int, length: int) -> tuple[int, int]:
    """The first subscript and the stride of `length` elements within the rank."""
    strides = [s for s in (1, 1, 1, 1, -1, -1, 2, 2, -2, 3, -3) if abs(s) * (length - 1) < extent]
    stride = 1 if scope.for_fusion(0.6) else scope.pick(*strides)
    reach = abs(stride) * (length - 1)
    least = low + scope.pick(0, extent - 1 - reach, scope.random.randrange(extent - reach))
    return (least if stride > 0 else least + reach), stride


def _triplet(scope: Scope, low: int, extent: int, length: int, may_omit: bool) -> str:
    if length == 0:
        first, last, stride = scope.pick((low, low - 1, 1), (low + 5, low, 2), (low, low + 1, -1))
    else:
        first, stride = _walk(scope, low, extent, length)
        last = first + stride * (length - 1)
        if abs(stride) > 1 and scope.chance(0.4):  # a limit that the stride steps over
            last += 1 if stride > 0 else -1
    start = "" if first == low and extent and scope.chance(0.6) else scope.number(first, 0.15)
    at_end = may_omit and last == low + extent - 1 and extent
    stop = "" if at_end and scope.chance(0.7) else scope.number(last)
    step = "" if stride == 1 and scope.chance(0.93) else f":{scope.number(stride, 0.35)}"
    return f"{start}:{stop}{step}"
