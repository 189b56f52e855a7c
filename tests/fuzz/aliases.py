"""Variables that lie apart in call 0 of `work`, and share the memory of a pool in later calls."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from fuzz.datatypes import Type
from fuzz.program import LAWLESS_CALLS
from fuzz.scope import Scope, Storage, Variable
from fuzz.tree import Shape
from fuzz.variables import declared_bounds, deferred_bounds, digest, new_variable

_POOLS = {"caller": 3, "module": 3, "common": 2, "structure": 1, "component": 1.5}
_DUMMIES = {"assumed-shape": 5, "explicit-shape": 2, "assumed-size": 1}
_OLD_DUMMIES = {"explicit-shape": 1, "assumed-size": 2}


def add_family(scope: Scope, type_: Type, shape: Shape, *, has_false_bounds: bool) -> None:
    """A pool, and dummies of this shape that later calls take from it."""
    draft, first = scope.draft, len(scope.variables)
    extents = list(shape)
    if has_false_bounds or scope.chance(0.75):
        position = -1 if has_false_bounds else scope.random.randrange(len(shape))
        extents[position] = 2 * shape[position] + scope.pick(0, 1, 3)
    pool = _pool(scope, type_, tuple(extents), has_false_bounds)
    for _ in range(scope.pick(2, 2, 3) if pool.home == "caller" else scope.pick(1, 2)):
        home = scope.weighted(_OLD_DUMMIES if has_false_bounds else _DUMMIES)
        _add_dummy(scope, pool, new_variable(scope, type_, shape, home), has_false_bounds)
    if scope.chance(0.5):
        _add_dummy(scope, pool, new_variable(scope, type_, (), "explicit-shape"), False)
    # What is stored under one name may be read under any other.
    storages = [pool.storage, *(each.storage for each in scope.variables[first:])]
    bound = max(min(scope.capacity(type_), 1000), *(each.bound for each in storages))
    for storage in storages:
        storage.bound, storage.bound_is_fixed = bound, True
    if pool.home in ("module", "common", "structure") and scope.chance(0.4):
        # gfortran may miss that a function reads the target, so only the dummies store to it.
        pool.storage.writable = False
        draft.globals.append(pool)


def _pool(scope: Scope, type_: Type, extents: Shape, has_false_bounds: bool) -> Variable:
    home = scope.weighted(_POOLS)
    home = "module" if home == "common" and type_.derived else home
    holder, lower = scope.new_name("a"), (1,) * len(extents)
    bounds, names = declared_bounds(lower, extents), [holder]
    sections = {"before": ""}
    match home:
        case "caller":
            sections["owner"] = f"{type_} :: {holder}{bounds}"
        case "module":
            sections["module"] = f"{type_} :: {holder}{bounds}"
        case "common":
            names.append(f"{holder}_next")
            # All the programs of a batch share one set of COMMON blocks.
            block = f"common /block_{scope.random.getrandbits(48)}/ {', '.join(names)}"
            sections["module"] = f"{type_} :: {names[0]}{bounds}, {names[1]}{bounds}\n{block}"
            scope.define(names[1], module=f"! after {holder}")
        case "structure":
            names = [f"{holder}%held", f"{holder}%next"]
            box = f"type box_{holder}\n{type_} :: held{bounds}, next{bounds}\nend type"
            sections["module"] = f"{box}\ntype(box_{holder}) :: {holder}"
        case _:
            names = [f"{holder}%held"]
            component = f"{type_}, allocatable :: held{deferred_bounds(len(extents))}"
            sections = {
                "module": f"type box_{holder}\n{component}\nend type",
                "owner": f"type(box_{holder}) :: {holder}",
                "before": f"if (.not. allocated({names[0]})) allocate ({names[0]}{bounds})",
                "actual": holder,
                "dummy": holder,
                "local": f"type(box_{holder}), intent(inout) :: {holder}",
            }
    count, step = math.prod(extents), 1.0 if scope.draft.exact else 0.37
    for name in names:
        seed = scope.random.randrange(10_000)
        sections["before"] += f"\ncall fill_{type_.tag}({name}, {count}, {seed}, 50_8, {step}_8)"
    shows = (f'call show("pool {name}", {digest(type_, name, count)})' for name in names)
    scope.define(holder, **sections, after="\n".join(shows))
    writable = home == "component" or scope.draft.placement != "pure"
    members = [
        Variable(
            name, type_, lower, extents, Storage(name, type_, count, 100, True, writable), home
        )
        for name in names
    ]
    pool = members[0]
    if home != "caller":
        scope.variables.extend(members if has_false_bounds else [pool])
    if home != "caller" and has_false_bounds and len(members) > 1:
        _add_walker(scope, pool, pool.extents, count)
    elif home != "caller" and has_false_bounds and len(extents) > 1:
        _add_walker(scope, pool, (*extents[:-1], extents[-1] - 1), math.prod(extents[:-1]))
    return pool


def _add_walker(scope: Scope, variable: Variable, extents: Shape, room: int) -> None:
    """The same array, with a first subscript that goes up to `room` too far in later calls."""
    steps = (min(each, room) for each in (1, 2, extents[0] // 2, extents[0] - 1, extents[0], room))
    drift = scope.by_call(0, *steps)
    walker = replace(variable, extents=extents, home="assumed-size", is_target=False, drift=drift)
    scope.variables.append(walker)


def _add_dummy(scope: Scope, pool: Variable, dummy: Variable, has_false_bounds: bool) -> None:
    definition = scope.draft.definitions[dummy.name]
    sections, count = dict(definition.sections), math.prod(dummy.extents)
    room = math.prod(dummy.extents[:-1]) if has_false_bounds and len(dummy.extents) > 1 else 0
    for call in LAWLESS_CALLS:
        if dummy.home == "assumed-shape" or (dummy.extents and not room and scope.chance(0.2)):
            sections[f"actual {call}"] = _section(scope, pool, dummy.extents)
        else:
            sections[f"actual {call}"] = _element(scope, pool, count + room)
    if has_false_bounds and dummy.home == "assumed-size":
        sections["local"] = re.sub(r"\*\)$", f"{dummy.lower[-1]})", sections["local"])
    if scope.draft.placement != "pure" and scope.chance(0.5):
        sections["local"] = sections["local"].replace(", intent(inout)", "")
    scope.draft.definitions[dummy.name] = replace(definition, sections=sections)
    if room:
        _add_walker(scope, dummy, dummy.extents, room)


def _element(scope: Scope, pool: Variable, count: int) -> str:
    """One that has at least `count` elements from it to the end of the pool."""
    spare = math.prod(pool.extents) - count
    position = min(scope.pick(0, 0, 1, 3, spare, scope.random.randint(0, spare)), spare)
    subscripts = []
    for extent in pool.extents:
        position, rest = divmod(position, extent)
        subscripts.append(str(rest + 1))
    return f"{pool.name}({', '.join(subscripts)})"


def _section(scope: Scope, pool: Variable, shape: Shape) -> str:
    """Two of them may be the same, shifted, reversed, interleaved or disjoint."""
    triplets = []
    for length, extent in zip(shape, pool.extents, strict=True):
        stride = scope.pick(1, 1, 1, 1, -1, *([2, 2, -2] if extent >= 2 * length else []))
        reach = abs(stride) * (length - 1)
        spare = extent - 1 - reach
        least = 1 + min(scope.pick(0, 0, 1, 2, spare, spare), spare)
        first, last = (least, least + reach) if stride > 0 else (least + reach, least)
        triplets.append(f"{first}:{last}" + f":{stride}" * (stride != 1))
    is_whole = triplets == [f"1:{extent}" for extent in pool.extents]
    return pool.name if is_whole else f"{pool.name}({', '.join(triplets)})"
