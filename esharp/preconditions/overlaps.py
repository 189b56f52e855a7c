"""Tests that what a site stores to lies apart from all else that it uses.

Each store is paired with each other array. If the two may be one array under two names, the host
compares their addresses. If they have one name, the dependence test has compared their subscripts,
and the host tests that these stay within their columns.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from itertools import combinations, takewhile

from esharp.analysis.dependence import DependenceTest
from esharp.analysis.overlap import may_alias, may_meet, through_pointer
from esharp.analysis.sharing import are_neighbours, may_be_associated
from esharp.analysis.subscripts import column_axes
from esharp.ir import make
from esharp.ir.entities import LOGICAL, Attribute
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import index
from esharp.ir.loops import ParallelLoop, Reallocate
from esharp.ir.queries import INDIRECT, is_object
from esharp.preconditions.checklist import Checklist
from esharp.preconditions.extents import Axis, Extents, axes_of
from esharp.preconditions.held_arrays import may_hold, require_held_apart
from esharp.preconditions.spans import Spans, is_swept, reachable_parts
from esharp.preconditions.touches import Touch
from esharp.reasons import Reason, Refusal
from esharp.records import mutable

Group = tuple[Touch, ...]  # of one array in one loop; subscripts differ by constants at most


@mutable
class Overlaps:
    checklist: Checklist
    extents: Extents
    spans: Spans
    is_call: bool  # of an elemental subroutine, for which gfortran takes no temporary
    may_work_in_place: bool  # gfortran, too, reads an element just before it stores that one
    has_temporary: bool
    # An array is in many pairs, so we keep what is known of each.
    _within_columns: set[Touch] = field(default_factory=set)
    _tests: dict[ParallelLoop, DependenceTest] = field(default_factory=dict)

    def test(self, touches: Sequence[Touch]) -> None:
        touches = [each for one in touches for each in with_components(one)]
        positions = {each: n for n, each in enumerate(touches)}
        for pair in combinations(_groups(touches), 2):
            written, other = sorted(pair, key=lambda group: not group[0].is_write)
            if not written[0].is_write:
                continue
            is_read_first = positions[other[-1]] < positions[written[0]] and not other[0].is_write
            if self._may_overlap(written, other):
                self._require_apart(written, other, is_read_first)
            elif may_meet(written[0].place, other[0].place):
                self._require_true_bounds(written, other)
        for touch in touches:
            if touch.is_write and _moving_axes(touch) > 1:
                self._require_whole_columns([touch])

    def _may_overlap(self, written: Group, other: Group) -> bool:
        """In a way that the steps do not provide for."""
        ours, theirs = written[0].place, other[0].place
        if may_be_associated(ours, theirs):
            return True
        if are_neighbours(ours, theirs):
            # No subscript of `p` takes `p(i)%x` to a `p(j)%y`.
            pairs = zip(ours.parts, theirs.parts, strict=False)
            shared = len(list(takewhile(lambda pair: pair[0].symbol is pair[1].symbol, pairs)))
            axes = (x for each in (*written, *other) for x in axes_of(each) if x.part >= shared)
            return not all(map(self.extents.is_within_bounds, axes))
        return self.is_call and any(self._crosses(written[0], each) for each in other)

    def _crosses(self, write: Touch, other: Touch) -> bool:
        loop = write.context.loop
        if not isinstance(loop, ParallelLoop) or other.context.loop is not loop:
            return False
        if reachable_parts(write) < len(write.place.parts) and through_pointer(write.place, 1):
            if may_alias(write.place, other.place):
                raise untestable(write.place, other.place)
            return False  # `stores.py` tests that no two elements point at the same memory
        if (ours := write.as_written) == (theirs := other.as_written):
            return False
        if loop not in self._tests:
            self._tests[loop] = DependenceTest(loop, self.checklist.graph)
        return not self._tests[loop].of_pair(ours, theirs).is_independent

    def _require_apart(self, written: Group, other: Group, is_read_first: bool) -> None:
        for ours, theirs in ((written, other), (other, written)):
            root = ours[0].place.root
            is_of_module = root.owner is not None and root.owner.is_module
            if reachable_parts(ours[0]) or (is_of_module and not is_object(root)):
                continue  # the host or an accessor can measure it
            if is_of_module or (root.rank and root.type == theirs[0].place.type):
                raise untestable(written[0].place, other[0].place)
            return
        first, second = self.spans.of(written), self.spans.of(other)
        for group, rest, span in ((written, other, second), (other, written, first)):
            for touch in {x.place.parts[:-1]: x for x in group if may_hold(x, rest[0])}.values():
                require_held_apart(self.checklist, self.extents, touch, span)
        touches = [*written, *other]
        is_in_step = (
            self.may_work_in_place
            and is_read_first
            and all(each.context.loop is written[0].context.loop for each in touches)
            and all(each.place == other[0].place for each in other)
            and all(map(is_swept, touches))
        )
        name = "apart_or_in_step" if is_in_step else "apart"
        self.checklist.require(make.intrinsic(name, LOGICAL, first, second))

    def _require_true_bounds(self, written: Group, other: Group) -> None:
        """The steps compare two arrays by their declared bounds, and elements by subscripts."""
        touches = [*written, *other]
        if self.has_temporary:
            # gfortran sees no overlap in an array of one element, and takes no temporary.
            for axis in (x for each in written for x in axes_of(each) if x.is_placeholder):
                self.extents.require_within_bounds(axis)
        if may_alias(written[0].place, other[0].place):
            for axis in (axis for each in touches for axis in axes_of(each)):
                if axis.may_be_false and axis.part < reachable_parts(axis.touch):
                    self.extents.require_within_bounds(axis)
        elif any(each.place != written[0].place for each in other):
            self._require_whole_columns(touches)

    def _require_whole_columns(self, touches: Sequence[Touch]) -> None:
        """The dependence test's condition `WithinColumns`."""
        for touch in (each for each in touches if each not in self._within_columns):
            self._within_columns.add(touch)
            for part, number in column_axes(touch.place):
                if part < reachable_parts(touch):
                    self.extents.require_within_bounds(Axis(touch, part, number))


def untestable(write: Designator, other: Designator) -> Refusal:
    ours, theirs = (each.parts[-1].symbol.name for each in (write, other))
    message = f"{ours} may share memory with {theirs}, and the site cannot test for that"
    return Refusal(Reason.DEPENDENCE, message)


def _moving_axes(touch: Touch) -> int:
    subscripts = (each.subscript for each in axes_of(touch))
    return sum(not isinstance(each, Expr) or not touch.ahead.knows(each) for each in subscripts)


def _groups(touches: Sequence[Touch]) -> list[Group]:
    """Each store has a group of its own."""
    groups: dict[object, list[Touch]] = {}
    for touch in touches:
        if _is_in_new_memory(touch):
            continue
        subscripts = [_without_constant(each.subscript) for each in axes_of(touch)]
        route = tuple(part.symbol for part in touch.place.parts)
        key = touch.place if touch.is_write else (route, *subscripts)
        groups.setdefault((key, touch.context.loop, touch.may_not_exist), []).append(touch)
    return list(map(tuple, groups.values()))


def _without_constant(subscript: object) -> object:
    if not isinstance(subscript, Expr) or subscript.rank:
        return subscript
    return frozenset(term for term in index(subscript).terms if term[1])


def _is_in_new_memory(touch: Touch) -> bool:
    """The reallocation itself stands for the old memory. No other name has the new."""
    if isinstance(touch.step, Reallocate):
        return False
    return any(touch.ahead.is_reallocated(axis.whole) for axis in axes_of(touch))


def with_components(touch: Touch) -> Iterator[Touch]:
    """What is given a structure may also reach the arrays that it holds."""
    yield touch
    place, derived = touch.place, touch.place.type.derived
    if not derived or place.rank or reachable_parts(touch) < len(place.parts):
        return
    if any(part.symbol.type.derived is derived for part in place.parts[:-1]):
        return
    is_polymorphic = place.parts[-1].symbol.has(Attribute.POLYMORPHIC)
    for each in derived.components:
        is_elsewhere = each.has(INDIRECT) or is_polymorphic
        if each.private_to and not touch.ahead.can_name(each):
            continue
        ours, written = (make.component(x, each) for x in (place, touch.as_written))
        inner = replace(touch, place=ours, as_written=written, may_not_exist=True)
        if each.rank and is_elsewhere and reachable_parts(inner) == len(ours.parts):
            yield inner
        elif not each.rank and not each.has(INDIRECT):
            yield from list(with_components(inner))[1:]
