"""Lists the places that steps read and store to, and tells which of them may share storage.

Two designators may meet because they name the same array, or because they *alias*: they reach one
array by different routes, as through a pointer or an EQUIVALENCE. Only names and attributes are
compared here. `dependence.py` goes on to compare subscripts.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from esharp.analysis.effects import CallGraph
from esharp.ir import make
from esharp.ir.entities import Attribute, Shape, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic
from esharp.ir.loops import Declare, Let, Step
from esharp.ir.queries import is_inquiry, is_simple_type
from esharp.ir.walk import all_steps, children, own_expressions, targets_of
from esharp.records import frozen, remembered

_MAY_SHARE = Attribute.POINTER | Attribute.TARGET | Attribute.ALIAS | Attribute.COMMON


@frozen
class Access:
    place: Designator | None  # None for whatever a called procedure reaches through pointers
    is_write: bool = False
    is_hidden: bool = False  # made by a called procedure
    reads_bounds_only: bool = False


def accesses(steps: Iterable[Step], graph: CallGraph) -> list[Access]:
    return list(dict.fromkeys(x for step in all_steps(steps) for x in own_accesses(step, graph)))


def own_accesses(step: Step, graph: CallGraph) -> Iterable[Access]:
    """Those of a step, but not of its bodies."""
    # The bounds of a declared array belong to its symbol, which may yet change.
    found = _evident(step) if isinstance(step, Declare) else _kept_evident(step)
    if Call not in map(type, found):
        return cast("list[Access]", found)
    return [
        access
        for each in found
        if isinstance(each, Access) or graph.may_be_in_a_loop(each.procedure)
        for access in ([each] if isinstance(each, Access) else hidden_accesses(each, graph))
    ]


def _evident(step: Step) -> list[Access | Call]:
    """Its accesses, with each call in the place of those that it hides."""
    found: list[Access | Call] = []
    written = set(map(id, targets_of(step)))
    pending = list(own_expressions(step))
    while pending:
        expr = pending.pop()
        inner = children(expr)
        if isinstance(expr, Designator):
            found.append(Access(expr, id(expr) in written))
        elif isinstance(expr, Call):
            found.append(expr)
        elif isinstance(expr, Intrinsic) and (is_inquiry(expr) or expr.name == "address"):
            if isinstance(subject := inner[0], Designator):
                found.append(Access(subject, reads_bounds_only=True))
                inner[:1] = children(subject)
        pending += inner
    return found


_kept_evident = remembered(_evident)


def hidden_accesses(call: Call, graph: CallGraph) -> list[Access]:
    effects = graph.effects(call.procedure)
    found = [Access(make.variable(each), is_hidden=True) for each in effects.outer_reads]
    for dummy, actual in zip(call.procedure.dummies, call.arguments, strict=False):
        if dummy.rank and isinstance(actual, Designator) and actual.parts[-1].subscripts:
            # An element that is passed for an array stands for all that follow it.
            found += [] if actual.rank else [Access(make.whole(actual.parts), is_hidden=True)]
    return [*found, Access(None, is_hidden=True)] if effects.follows_pointers else found


def through_pointer(place: Designator, first_part: int = 0) -> bool:
    return any(part.symbol.has(Attribute.POINTER) for part in place.parts[first_part:])


def _may_be_pointed_at(place: Designator) -> bool:
    return through_pointer(place) or place.root.has(Attribute.TARGET | Attribute.ALIAS)


def _has_one_name(place: Designator) -> bool:
    return len(place.parts) == 1 and not place.root.has(_MAY_SHARE)


def may_alias(first: Designator, second: Designator | None) -> bool:
    """Whether two designators may reach the same storage by different routes."""
    if second is None:
        return _may_be_pointed_at(first)
    if _has_one_name(first) and _has_one_name(second):
        return False
    pair = (first, second)
    roots = (first.root, second.root)
    if any(root.has(Attribute.PARAMETER) for root in roots):
        return False
    if any(each.root.has(Attribute.GENERATED) and not through_pointer(each) for each in pair):
        return False
    if first.root is not second.root:
        if any(root.has(Attribute.ALIAS) for root in roots):
            return True
        if all(root.has(Attribute.COMMON) for root in roots):
            is_one_block = first.root.common_block == second.root.common_block
            if is_one_block and first.root.owner is not second.root.owner:
                return True
        elif _may_share_by_right(roots) and all(map(_may_be_pointed_at, pair)):
            return _types_may_meet(first, second)
    shared = _shared_parts(first, second)
    # A pointer that both go through in the same way leads them to the same object.
    if not any(through_pointer(each, shared) for each in pair):
        return False
    return all(map(_may_be_pointed_at, pair)) and _types_may_meet(first, second)


def _may_share_by_right(roots: tuple[Symbol, Symbol]) -> bool:
    """The standard allows it of dummies that are targets, unless a caller may have to copy one."""
    dummies = [each for each in roots if each.has(Attribute.DUMMY)]
    return bool(dummies) and all(
        (not each.rank or each.shape in (Shape.ASSUMED_SHAPE, Shape.DEFERRED))
        and not each.has(Attribute.CONTIGUOUS)
        for each in dummies
    )


def _shared_parts(first: Designator, second: Designator) -> int:
    """How many leading parts name the same objects, whatever the last one's subscripts."""
    for count, (left, right) in enumerate(zip(first.parts, second.parts, strict=False)):
        if left.symbol is not right.symbol:
            return count
        if left.subscripts != right.subscripts:
            return count + 1
    return min(len(first.parts), len(second.parts))


def _types_may_meet(first: Designator, second: Designator) -> bool:
    if is_simple_type(first.type) and is_simple_type(second.type):
        return first.type.kind == second.type.kind
    return True


def may_meet(write: Designator, other: Designator | None) -> bool:
    """Whether two designators may share storage, whatever their subscripts are."""
    return may_alias(write, other) or (other is not None and have_one_route(write, other))


class AccessesByName:
    """Some accesses, kept so that a store is not compared with those of every other array."""

    def __init__(self, found: Sequence[Access]) -> None:
        self._found = found
        self._by_root: dict[Symbol, list[Access]] = {}
        for each in found:
            if each.place:
                self._by_root.setdefault(each.place.root, []).append(each)
        self._aliases = [x for x in found if x.place and x.place.root.has(Attribute.ALIAS)]

    def meeting(self, write: Designator) -> Iterator[Access]:
        may_share = _may_be_pointed_at(write) or write.root.has(Attribute.COMMON)
        near = chain(self._by_root.get(write.root, ()), self._aliases)
        return (x for x in (self._found if may_share else near) if may_meet(write, x.place))


def may_touch(write: Designator, roots: Iterable[Expr], graph: CallGraph) -> bool:
    """Whether evaluating these may read what a store changes, its bounds included."""
    steps = [Let(make.generated("value", root.type), root) for root in roots]
    return any(may_meet(write, each.place) for each in accesses(steps, graph))


def meets_by_association(write: Designator, other: Designator | None) -> bool:
    """Whether two names may stand for one variable, which gfortran does not see."""
    if other is None or other.root is write.root:
        return False
    first, second = found = selected(write), selected(other)
    is_copy = any(each.root.selector for each in found)  # of an expression
    return found != (write, other) and not is_copy and may_meet(first, second)


def selected(place: Designator) -> Designator:
    """The way to it without associate names. Its subscripts mean nothing."""
    while isinstance(selector := place.root.selector, Designator):
        place = replace(place, parts=(*selector.parts, *place.parts[1:]))
    return place


class Routes:
    """Some designators, kept so that it is quick to ask for those with a given route."""

    def __init__(self, places: Iterable[Designator]) -> None:
        self._whole = {route_of(each) for each in places}
        self._starts = {each[:n] for each in self._whole for n in range(1, len(each) + 1)}

    def meet(self, place: Designator) -> bool:
        """Whether one of them names it, a part of it, or a structure that holds it."""
        route = route_of(place)
        return route in self._starts or any(route[:n] in self._whole for n in range(len(route)))


def route_of(place: Designator) -> tuple[Symbol, ...]:
    return tuple(part.symbol for part in place.parts)


def have_one_route(first: Designator, second: Designator) -> bool:
    return all(a.symbol is b.symbol for a, b in zip(first.parts, second.parts, strict=False))
