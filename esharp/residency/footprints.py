"""Finds the footprint of a GPU kernel: the elements of each operand that it may touch.

The input is the kernel's accesses. The output is a `Touch` for each, in launch-invariant terms, so
that the runtime moves only those bytes. In a loop over `i = 1:n`, the load `b(2 * i)` touches `n`
elements from the second on, in steps of 2. The load `b(k(i))` may touch all of `b`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from esharp.ir import make
from esharp.ir.constants import constant_shape, integer_value
from esharp.ir.entities import INDEX, Attribute, Category, Symbol, Type
from esharp.ir.expressions import Designator, Expr, Intrinsic, Part
from esharp.ir.indices import Index, extent, index, lower_bound, same, trip_count
from esharp.ir.layouts import contiguous_strides, is_contiguous, subscripts_of
from esharp.ir.loops import Loop, ParallelLoop
from esharp.ir.queries import INDIRECT, scalar_symbol
from esharp.reasons import Reason, Refusal
from esharp.records import frozen
from esharp.residency.accesses import Access
from esharp.residency.bounds import has_end, hides_its_size, may_be_passed
from esharp.residency.courses import Course, Courses
from esharp.residency.invariants import LaunchInvariants


@frozen
class Axis:
    """The positions first, first + step, ..., counted from 0."""

    first: Index
    count: Index
    step: Index
    limit: Index | None  # later positions are masked out
    counter: Symbol | None = None
    is_checked: bool = False  # the kernel gives up if a later position is not
    is_unknown: bool = False  # the subscript may have any value, unless a course tells more
    # What a chunk of the loop needs of them. Either trip t of the loop's index of this number, from
    # 1, takes position t, or else a course may tell.
    index: int = 0
    course: Course | None = None


@frozen
class Touch:
    operand: Designator
    element: tuple[Part, ...]  # of it, as the kernel names that
    axes: tuple[Axis, ...]
    is_store: bool
    is_certain: bool  # each of these elements is touched
    fills: bool = False  # and all of it is stored
    is_in_turn: bool = False  # it is in a part of the loop that keeps its order

    @property
    def sums(self) -> Iterator[Index | None]:
        """All that its launch must work out."""
        for axis in self.axes:
            yield from (axis.first, axis.count, axis.step, axis.limit)
            yield from axis.course.sums if axis.course else ()
        if is_contiguous(self.operand.parts[-1].symbol):
            yield from contiguous_strides(self.operand.parts)


@dataclass
class Link:
    """A component on the way to what a pointer or allocatable component refers to."""

    path: Designator
    is_stored: bool = False
    links: dict[Symbol, Link] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """Of the elements that lie within the structure itself."""
        symbol = self.path.parts[-1].symbol
        return 0 if symbol.has(INDIRECT) else math.prod(constant_shape(make.variable(symbol)) or ())


def links_of(accesses: Sequence[Access]) -> dict[Designator, dict[Symbol, Link]]:
    found: dict[Designator, dict[Symbol, Link]] = {}
    for access in (each for each in accesses if each.is_indirect):
        parts, links = access.place.parts, found.setdefault(access.operand, {})
        last = max(n for n, part in enumerate(parts) if part.symbol.has(INDIRECT))
        for at in range(access.host_parts, last + 1):
            link = links.setdefault(parts[at].symbol, Link(make.whole(parts[: at + 1])))
            link.is_stored |= access.is_store and at == last
            links = link.links
    return found


def linked_storage(links: dict[Designator, dict[Symbol, Link]]) -> Iterator[Designator]:
    pending = [link for each in links.values() for link in each.values()]
    for link in pending:  # grows as we go
        pending += link.links.values()
        if not link.count:
            yield link.path


class Footprint:
    def __init__(
        self, loop: ParallelLoop, invariants: LaunchInvariants, *, has_checks: bool = True
    ) -> None:
        """With no checks in the kernel, a subscript that has no course may lead anywhere."""
        self._has_checks = has_checks
        self._invariants, self._courses = invariants, Courses(loop, invariants)
        self._indices = {
            symbol: Loop(symbol, make.ONE, count, make.ONE, ())
            for symbol, count in zip(loop.indices, loop.extents, strict=True)
        }

    def axes_to_check(self, access: Access) -> list[int]:
        """Those on which only the kernel can tell whether a subscript goes past a false bound."""
        whole = access.operand
        if self._is_certain(access):
            return []
        return [
            axis
            for axis in range(len(access.subscripts))
            if may_be_passed(whole, axis)
            and has_end(whole, axis)
            and not self._reach(access, axis)
            and not self._stays_within(self._span(access, axis), extent(whole, axis))
        ]

    def _stays_within(self, axis: Axis | None, size: Expr) -> bool:
        if axis is None or (axis.step.constant or 0) < 1:
            return False
        after = self._invariants.resolved(size) - axis.first - (axis.count - 1) * axis.step - 1
        return all(each.constant is not None and each.constant >= 0 for each in (axis.first, after))

    def of(self, accesses: Sequence[Access]) -> Iterator[Touch]:
        for access in accesses:
            is_store = access.is_store and not access.is_indirect
            is_certain = self._is_certain(access)
            axes = self._limited(access, self.axes_to_check(access))
            fills = is_store and is_certain and self._is_whole(access, accesses)
            element = access.place.parts[: access.host_parts]
            for each in self._with_courses(access, axes):
                yield Touch(access.operand, element, each, is_store, is_certain, fills)

    def _with_courses(self, access: Access, axes: tuple[Axis, ...]) -> list[tuple[Axis, ...]]:
        """One for each course of the last subscript, which is where a loop is mostly cut."""
        found: list[tuple[Axis, ...]] = [()]
        for number, (axis, subscript) in enumerate(zip(axes, access.subscripts, strict=True)):
            courses = []
            if self._axis(access, access.operand, number, subscript) is None:
                position = index(subscript) - lower_bound(access.operand, number)
                position, must_move = self._invariants.resolved(position), self._has_checks
                courses = self._courses.of(
                    position, access.loops, must_move=must_move or not axis.is_unknown
                )
            if len(courses) > 1 and number < len(axes) - 1 and (self._has_checks or found[3:]):
                courses = []
            forms = [replace(axis, course=each) for each in courses] or [axis]
            found = [(*before, each) for before in found for each in forms]
        return found

    def _axis(self, access: Access, whole: Designator, axis: int, subscript: Expr) -> Axis | None:
        """None unless the subscript is invariant, or follows one counter in even steps."""
        invariants = self._invariants
        loops = self._indices | {each.variable: each for each in access.loops}
        position = invariants.resolved(index(subscript) - lower_bound(whole, axis))
        moving = {each for each in position.factors() if not invariants.is_invariant(each)}
        if not moving:
            return Axis(position, index(1), index(1), None)
        factor = moving.pop()
        counter, found = scalar_symbol(factor), position.split(factor)
        if moving or counter not in loops or found is None:
            return None
        loop, (slope, rest) = loops[counter], found
        start, stop = invariants.resolved(loop.start), invariants.resolved(loop.stop)
        stride = integer_value(loop.step)
        if not stride or not invariants.are_invariant(start, stop):
            return None
        first = rest + slope * start
        if loop.variable in self._indices:
            number = list(self._indices).index(loop.variable) + 1
            return Axis(first, stop, slope, None, loop.variable, index=number)
        count = index(trip_count(start, stop, stride))
        return Axis(first, count, slope * stride, None, loop.variable)

    def _axes(self, access: Access) -> list[Axis] | None:
        found = [self._axis(access, access.operand, *each) for each in enumerate(access.subscripts)]
        return None if None in found else list(filter(None, found))

    def _span(self, access: Access, axis: int) -> Axis | None:
        """Also of a subscript that CSHIFT wraps round, which need not reach all of it."""
        whole, subscript, invariants = access.operand, access.subscripts[axis], self._invariants
        if found := self._axis(access, whole, axis, subscript):
            return found
        position = invariants.resolved(index(subscript) - lower_bound(whole, axis))
        match [term for term in position.terms if not invariants.are_invariant(Index([term]))]:
            case [(step, (Intrinsic(name="wrap", arguments=(_, Expr() as size)),)) as term]:
                if invariants.are_invariant(count := invariants.resolved(size)):
                    return Axis(position - Index([term]), count, index(step), None)
        return None

    def _reach(self, access: Access, axis: int) -> Axis | None:
        """All between the ends of a subscript such as `i + (j - 1) * nx`, where no bound helps."""
        whole, invariants = access.operand, self._invariants
        symbol = whole.parts[-1].symbol
        is_hidden = (
            symbol.has(Attribute.DUMMY) and axis == symbol.rank - 1 and hides_its_size(symbol)
        )
        if (has_end(whole, axis) and not is_hidden) or self._span(access, axis):
            return None
        rest = invariants.resolved(index(access.subscripts[axis]) - lower_bound(whole, axis))
        low = high = index(0)
        for loop in (*self._indices.values(), *access.loops):
            slope, rest = rest.split(make.variable(loop.variable)) or (index(0), rest)
            ends = [slope * invariants.resolved(each) for each in (loop.start, loop.stop)]
            if not invariants.are_invariant(*ends):
                return None
            if slope.terms:
                wide = [make.convert(each.expr(), INDEX) for each in ends]
                low += make.intrinsic("min", INDEX, *wide)
                high += make.intrinsic("max", INDEX, *wide)
        if not invariants.are_invariant(rest):
            return None
        return Axis(rest + low, high - low + 1, index(1), None)

    def _limited(self, access: Access, checked: list[int]) -> tuple[Axis, ...]:
        whole, axes = access.operand, []
        symbol = whole.parts[-1].symbol
        for number in range(len(access.subscripts)):
            size = index(extent(whole, number)) if has_end(whole, number) else None
            is_checked = number in checked
            if axis := self._span(access, number):
                axes.append(replace(axis, limit=size, is_checked=is_checked))
            elif axis := self._reach(access, number):
                axes.append(axis)
            elif size:
                # One position too many tells the runtime that the check may fail.
                count = size + int(is_checked)
                axes.append(Axis(index(0), count, index(1), size, None, is_checked, is_checked))
            else:
                message = f"nothing tells how much of the assumed-size array {symbol.name} it reads"
                reason = Reason.GPU_MEMORY if self._has_checks else Reason.RANK_MEMORY
                raise Refusal(reason, message)
        return tuple(axes)

    def _is_certain(self, access: Access) -> bool:
        """Whether each combination of its subscripts' values comes up."""
        if self._axes(access) is None:
            return False
        counters = self._counters(access)
        if len(access.loops) < len(access.within) or len(set(counters)) < len(counters):
            return False
        return all(each.variable in counters or self._has_trips(each) for each in access.loops)

    def _counters(self, access: Access) -> list[Symbol]:
        axes = self._axes(access) or ()
        return [each.counter for each in axes if each.counter]

    def _has_trips(self, loop: Loop) -> bool:
        stride = integer_value(loop.step)
        return bool(stride and index(trip_count(loop.start, loop.stop, stride)).constant)

    def _is_whole(self, store: Access, accesses: Sequence[Access]) -> bool:
        """Whether this store and its fellows leave no component of their elements unset."""
        if not store.components:
            return True
        filled = {
            tuple(part.symbol for part in each.components)
            for each in accesses
            if each.is_store
            and each.operand == store.operand
            and each.subscripts == store.subscripts
            and self._is_certain(each)
            and self._fills_components(each)
        }
        is_complex = store.operand.type.category is Category.COMPLEX  # and this is one of its parts
        return not is_complex and filled.issuperset(_leaves(store.operand.type))

    def _fills_components(self, access: Access) -> bool:
        counters: list[Symbol | None] = [*self._counters(access), None]
        for part in access.components:
            whole = make.variable(part.symbol)
            if part.symbol.has(INDIRECT):
                return False
            for number, subscript in enumerate(subscripts_of(part)):
                axis = self._axis(access, whole, number, subscript)
                if axis is None or axis.counter in counters or axis.counter in self._indices:
                    return False
                counters.append(axis.counter)
                expected = (make.ZERO, extent(whole, number), make.ONE)
                if not all(map(same, (axis.first, axis.count, axis.step), expected)):
                    return False
        return True


def _leaves(of: Type) -> Iterator[tuple[Symbol, ...]]:
    for each in of.derived.components if of.derived else ():
        inner = [] if each.has(INDIRECT) else list(_leaves(each.type))
        yield from ((each, *path) for path in inner or [()])
