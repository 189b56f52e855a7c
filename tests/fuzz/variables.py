"""Makes variables of every kind of storage, with the code that gives them values."""

from __future__ import annotations

import math
import re

from fuzz.datatypes import COMPONENT_BOUND, Type
from fuzz.scope import Scope, Storage, Variable
from fuzz.tree import Shape

_HOMES = {
    "local": 5,
    "automatic": 1.5,
    "allocatable": 2,
    "module": 1.5,
    "assumed-shape": 3,
    "strided": 1.5,  # assumed-shape, with a section for its actual argument
    "explicit-shape": 1.5,
    "assumed-size": 1,
    "component": 0.7,  # allocatable, in a structure
    "allocatable dummy": 0.4,
    "pointer dummy": 0.6,
}
_SCALAR_HOMES = {"local": 2, "module": 1, "explicit-shape": 1}
_INTEGER_LIMITS = {
    1: (5, 11, 60),
    2: (9, 100, 10_000),
    4: (9, 100, 1000, 1000, 10**9),
    8: (9, 1000, 10**9, 10**18),
    16: (1000, 10**18),
}


def roomy_extents(scope: Scope, shape: Shape) -> Shape:
    """Extents of an array that has a section of this shape."""
    if scope.for_fusion(0.6) or scope.chance(0.45):
        return shape
    extents = list(shape)
    for position in scope.random.sample(range(len(shape)), len(shape)):
        if math.prod(max(extent, 1) for extent in extents) < 2 * scope.draft.most_elements:
            extents[position] += scope.pick(0, 1, 2, 3, shape[position], 2 * shape[position])
    if len(extents) < 7 and scope.chance(0.15):
        extents.insert(scope.random.randint(0, len(extents)), scope.pick(1, 2, 3))
    return tuple(extents)


def new_variable(scope: Scope, type_: Type, extents: Shape, home: str | None = None) -> Variable:
    """Adds a variable to the scope. For a generated procedure, it is one that it can only read."""
    in_procedure = scope.call_depth > 0
    if in_procedure:
        home = "local" if scope.sees_locals else "module"
    home = home or scope.weighted(_HOMES if extents else _SCALAR_HOMES)
    out_of_reach = home == "module" and scope.draft.placement == "pure"
    if out_of_reach and not in_procedure:
        home, out_of_reach = "local", False
    name = scope.new_name("a" if extents else "x")
    name += "%held" if home == "component" else ""
    lower = tuple(scope.pick(1, 1, 1, 0, -3, 2, 10) for _ in extents)
    count = math.prod(extents) if extents else None
    data, bound = _data(scope, type_)
    storage = Storage(name, type_, count, bound, type_.derived or in_procedure, not out_of_reach)
    storage.read_by_functions = in_procedure
    is_target = not in_procedure and home != "assumed-size" and scope.chance(0.25)
    is_target = is_target or home == "pointer dummy"
    variable = Variable(name, type_, lower, extents, storage, home, is_target)
    _define(scope, variable, data)
    scope.variables.append(variable)
    if in_procedure:
        scope.draft.variables.append(variable)
    return variable


def declared_bounds(lower: Shape, extents: Shape, upper=str) -> str:
    ranges = (
        upper(extent) if low == 1 else f"{low}:{upper(low + extent - 1)}"
        for low, extent in zip(lower, extents, strict=True)
    )
    return f"({', '.join(ranges)})" if extents else ""


def deferred_bounds(rank: int) -> str:
    return f"({', '.join(':' * rank)})" if rank else ""


def assumed_bounds(lower: Shape) -> str:
    return f"({', '.join(':' if low == 1 else f'{low}:' for low in lower)})"


def digest(type_: Type, value: str, count: int | str | None) -> str:
    if count is None:
        return f"bits_{type_.tag}({value})"
    return f"hash_{type_.tag}({value}, {count})"


def _data(scope: Scope, type_: Type) -> tuple[str, float]:
    """The arguments that choose a variable's first values, and the bound on those."""
    step = 1.0 if scope.draft.exact else scope.pick(0.37, 0.013, 0.25)
    if type_.base == "integer":
        bound = limit = scope.pick(*_INTEGER_LIMITS[type_.kind])
    elif type_.floating:
        limit = scope.pick(4, 20, 300)
        bound = limit * step * (2 if type_.base == "complex" else 1)
    else:
        limit, bound = COMPONENT_BOUND, COMPONENT_BOUND if type_.derived else 0
    return f"{scope.random.randrange(10_000)}, {limit}_8, {step}_8", bound


def _fill(type_: Type, name: str, count: int | None, data: str) -> str:
    if count is None:
        return f"call set_{type_.tag}({name}, {data})"
    return f"call fill_{type_.tag}({name}, {count}, {data})"


def _define(scope: Scope, variable: Variable, data: str) -> None:
    name, lower, extents = variable.name, variable.lower, variable.extents
    declared = f"{variable.type}{', target' if variable.is_target else ''}"
    fill = _fill(variable.type, name, variable.storage.count, data)
    bounds = declared_bounds(lower, extents)
    match variable.home:
        case "module":
            scope.define(name, module=f"{declared} :: {name}{bounds}", before=fill)
        case "local":
            scope.define(name, local=f"{declared} :: {name}{bounds}", setup=fill)
        case "automatic":
            bounds = declared_bounds(lower, extents, scope.module_number)
            scope.define(name, local=f"{declared} :: {name}{bounds}", setup=fill)
        case "allocatable":
            local = f"{declared}, allocatable :: {name}{deferred_bounds(len(extents))}"
            scope.define(name, local=local, setup=f"allocate ({name}{bounds})\n{fill}")
        case "component":
            holder = name.removesuffix("%held")
            component = f"{variable.type}, allocatable :: held{deferred_bounds(len(extents))}"
            scope.define(
                holder,
                module=f"type box_{holder}\n{component}\nend type",
                local=f"type(box_{holder}){', target' * variable.is_target} :: {holder}",
                setup=f"allocate ({name}{bounds})\n{fill}",
            )
        case "allocatable dummy" | "pointer dummy":
            declared = f"{declared}, allocatable"
            if variable.home == "pointer dummy":
                declared = f"{variable.type}, pointer"
            entity = f"{name}{deferred_bounds(len(extents))}"
            scope.define(
                name,
                owner=f"{declared} :: {entity}",
                before=f"allocate ({name}{bounds})\n{fill}",
                actual=name,
                after=f"deallocate ({name})",
                dummy=name,
                local=f"{declared}, intent(inout) :: {entity}",
            )
        case _:
            _define_dummy(scope, variable, declared, data)


def _define_dummy(scope: Scope, variable: Variable, declared: str, data: str) -> None:
    name, type_, lower, extents = variable.name, variable.type, variable.lower, variable.extents
    owned, actual, after = list(extents), name, ""
    if variable.home == "explicit-shape":
        bounds = declared_bounds(lower, extents, scope.pick(str, scope.module_number))
    elif variable.home == "assumed-size":
        bounds = re.sub(r"-?\d+\)$", "*)", declared_bounds(lower, extents))
    else:
        bounds = assumed_bounds(lower)
    if variable.home == "strided":
        triplets = [":"] * len(extents)
        position = scope.random.randrange(len(extents))
        stride = scope.pick(2, -1, -2)
        owned[position] *= abs(stride)
        triplets[position] = "::2" if stride > 0 else f"{owned[position]}:1:{stride}"
        actual = f"{name}({', '.join(triplets)})"
        after = f'call show("around {name}", {digest(type_, name, math.prod(owned))})'
    scope.define(
        name,
        owner=f"{type_} :: {name}{declared_bounds((1,) * len(owned), tuple(owned))}",
        before=_fill(type_, name, math.prod(owned) if extents else None, data),
        actual=actual,
        after=after,
        dummy=name,
        local=f"{declared}, intent(inout) :: {name}{bounds}",
    )
