"""Whether one trip of a loop may touch storage that another trip writes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from esharp.analysis.effects import CallGraph
from esharp.ir import make
from esharp.ir.entities import Attribute, Shape, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Triplet
from esharp.ir.indices import Index, index, unclamped
from esharp.ir.loops import Let, Loop, ParallelLoop, Step
from esharp.ir.queries import is_inquiry, is_simple_type, scalar_symbol
from esharp.ir.walk import (
    all_steps,
    children,
    defined_by,
    defined_in,
    own_expressions,
    targets_of,
)


@dataclass(frozen=True)
class Access:
    place: Designator | None  # None for whatever a called procedure reaches through pointers
    is_write: bool = False
    is_hidden: bool = False  # made by a called procedure
    reads_bounds_only: bool = False


@dataclass(frozen=True)
class Conflict:
    write: Designator
    other: Access


def accesses(steps: Iterable[Step], graph: CallGraph) -> list[Access]:
    found: list[Access] = []
    for step in all_steps(steps):
        written = targets_of(step)
        pending = list(own_expressions(step))
        while pending:
            expr = pending.pop()
            inner = children(expr)
            if isinstance(expr, Designator):
                found.append(Access(expr, any(expr is target for target in written)))
            elif isinstance(expr, Call):
                found += hidden_accesses(expr, graph)
            elif isinstance(expr, Intrinsic) and (is_inquiry(expr) or expr.name == "address"):
                if isinstance(subject := inner[0], Designator):
                    found.append(Access(subject, reads_bounds_only=True))
                    inner[:1] = children(subject)
            pending += inner
    return list(dict.fromkeys(found))


def hidden_accesses(call: Call, graph: CallGraph) -> list[Access]:
    effects = graph.effects(call.procedure)
    found = [Access(make.variable(each), is_hidden=True) for each in effects.outer_reads]
    return [*found, Access(None, is_hidden=True)] if effects.follows_pointers else found


def through_pointer(place: Designator, first_part: int = 0) -> bool:
    return any(part.symbol.has(Attribute.POINTER) for part in place.parts[first_part:])


def _may_be_pointed_at(place: Designator) -> bool:
    return through_pointer(place) or place.root.has(Attribute.TARGET | Attribute.ALIAS)


def may_alias(first: Designator, second: Designator | None) -> bool:
    """Whether two designators may reach the same storage by different routes."""
    if second is None:
        return _may_be_pointed_at(first)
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
            if first.root.owner is not second.root.owner:
                return True
        elif any(map(_may_share_by_right, roots)) and all(map(_may_be_pointed_at, pair)):
            return _types_may_meet(first, second)
    shared = _shared_parts(first, second)
    # A pointer that both go through in the same way leads them to the same object.
    if not any(through_pointer(each, shared) for each in pair):
        return False
    return all(map(_may_be_pointed_at, pair)) and _types_may_meet(first, second)


def _may_share_by_right(root: Symbol) -> bool:
    """The standard allows it of a dummy that is a target, unless a caller may have to copy it."""
    is_as_passed = not root.rank or root.shape in (Shape.ASSUMED_SHAPE, Shape.DEFERRED)
    return root.has(Attribute.DUMMY) and is_as_passed and not root.has(Attribute.CONTIGUOUS)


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
    return may_alias(write, other) or (other is not None and _same_route(write, other))


def may_touch(write: Designator, roots: Iterable[Expr], graph: CallGraph) -> bool:
    """Whether evaluating these may read what a store changes, its bounds included."""
    steps = [Let(make.generated("value", root.type), root) for root in roots]
    return any(may_meet(write, each.place) for each in accesses(steps, graph))


def meets_by_association(conflict: Conflict) -> bool:
    """Whether its two names may stand for one variable, which gfortran does not see."""
    write, other = conflict.write, conflict.other.place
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


def _same_route(first: Designator, second: Designator) -> bool:
    return all(a.symbol is b.symbol for a, b in zip(first.parts, second.parts, strict=False))


def _last_values(steps: Iterable[Step]) -> Iterator[tuple[Symbol | None, Expr]]:
    """Of each index that counts up from 1, in a loop that has any trips."""
    for step in all_steps(steps):
        counts: list[tuple[Symbol, Expr]] = []
        if isinstance(step, ParallelLoop):
            counts = list(zip(step.indices, step.extents, strict=False))
        elif isinstance(step, Loop) and step.start == step.step == make.ONE:
            counts = [(step.variable, step.stop)]
        for symbol, count in counts:
            yield symbol, unclamped(count)


class Trips:
    """The trips of one loop."""

    def __init__(self, loop: Loop | ParallelLoop, graph: CallGraph) -> None:
        # A factor may be zero. For a parallel loop, `preconditions/` tests that it is not.
        self._trusts_strides = isinstance(loop, ParallelLoop)
        self._indices = defined_by(loop)
        own = defined_in(loop.body)
        self._accesses = [
            each
            for each in accesses(loop.body, graph)
            if not each.reads_bounds_only and not (each.place and each.place.root in own)
        ]
        self.writes = [each.place for each in self._accesses if each.is_write and each.place]
        # Variables whose value may differ between two trips, or within one.
        self._unsteady = own | set(self._indices) | {write.root for write in self.writes}
        # Storing an element leaves the bounds of its array alone.
        self._reshaped = own | {w.root for w in self.writes if w.rank or w.type.derived}
        self._last_values = dict(_last_values([loop]))

    def conflicts(self, *, is_one_to_one: bool) -> Iterator[Conflict]:
        """`is_one_to_one`: each trip has its own element, as in an array assignment.

        A store is not compared with itself: see `is_private`.
        """
        for write in self.writes:
            for other in self._accesses:
                if other.place == write and (other.is_write or is_one_to_one):
                    # Pointers in two elements may have one target.
                    if other.is_write or not self._follows_own_pointer(write):
                        continue
                elif may_alias(write, other.place):
                    yield Conflict(write, other)
                    continue
                if other.place and self.may_cross(write, other.place):
                    yield Conflict(write, other)

    def reads_own_stores(self) -> bool:
        reads = [each.place for each in self._accesses if not each.is_write]
        return any(may_meet(write, each) for write in self.writes for each in reads)

    def is_private(self, write: Designator) -> bool:
        """Whether it is proved that no two trips make this store to one place."""
        return not self.may_cross(write, write)

    def varies(self, expr: Expr) -> bool:
        inner, unsteady = children(expr), self._unsteady
        if isinstance(expr, Intrinsic) and expr.name in ("lbound", "ubound", "size"):
            if isinstance(inner[0], Designator):
                expr, unsteady = inner[0], self._reshaped
                inner[:1] = children(expr)
        is_unsteady = isinstance(expr, Designator) and expr.root in unsteady
        return is_unsteady or any(map(self.varies, inner))

    def _follows_own_pointer(self, place: Designator) -> bool:
        for position, part in enumerate(place.parts):
            subscripts = (each for each in part.subscripts or () if isinstance(each, Expr))
            if any(map(self.varies, subscripts)):
                return through_pointer(place, position + 1)
        return False

    def may_cross(self, write: Designator, other: Designator) -> bool:
        """Whether the two may be one place in different trips. They must not alias."""
        if not _same_route(write, other):
            return False
        if self._follows_own_pointer(write):
            return True
        pinned: set[Symbol | None] = set()
        for left, right in zip(write.parts, other.parts, strict=False):
            for ours, theirs in zip(left.subscripts or (), right.subscripts or (), strict=False):
                if isinstance(ours, Triplet) or isinstance(theirs, Triplet):
                    continue
                first, second = index(ours), index(theirs)
                if self._never_equal(first, second) or self._lie_apart(first, second):
                    return False
                if not (first - second).terms:
                    pinned.add(self._sole_index(first))
        return not pinned.issuperset(self._indices)

    def _never_equal(self, first: Index, second: Index) -> bool:
        """The GCD test: whatever varies may take any value, on each side apart."""
        strides = 0
        steady = []
        for sign, side in ((1, first), (-1, second)):
            for multiple, factors in side.terms:
                if any(map(self.varies, factors)):
                    strides = math.gcd(strides, multiple)
                else:
                    steady.append((sign * multiple, factors))
        gap = Index(steady).constant
        return gap is not None and (gap % strides if strides else gap) != 0

    def _lie_apart(self, first: Index, second: Index) -> bool:
        """Whether all values of one subscript are below all values of the other."""
        for low, high in ((first, second), (second, first)):
            most, least = self._extreme(low, 1), self._extreme(high, -1)
            if most and least and ((least - most).constant or 0) > 0:
                return True
        return False

    def _extreme(self, subscript: Index, sign: int) -> Index | None:
        result = index(0)
        for multiple, factors in subscript.terms:
            if not any(map(self.varies, factors)):
                result += Index([(multiple, factors)])
                continue
            last = self._last_values.get(scalar_symbol(factors[0])) if len(factors) == 1 else None
            if last is None or self.varies(last):
                return None
            result += index(last if multiple * sign > 0 else 1) * multiple
        return result

    def _sole_index(self, subscript: Index) -> Symbol | None:
        """The loop index that a subscript tells, if it depends on one alone, and in proportion."""
        moving = [factors for _, factors in subscript.terms if any(map(self.varies, factors))]
        if len(moving) != 1:
            return None
        varying = [factor for factor in moving[0] if self.varies(factor)]
        if len(moving[0]) > 1 and not self._trusts_strides:
            return None
        return scalar_symbol(varying[0]) if len(varying) == 1 else None
