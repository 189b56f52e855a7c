"""Joins neighbouring parallel loops, where no element needs what another element writes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import product

from esharp.analysis.dependence import Dependence, DependenceTest
from esharp.analysis.overlap import may_alias, may_meet
from esharp.elemental.assignments import address_tests
from esharp.ir import make
from esharp.ir.entities import LOGICAL, Symbol
from esharp.ir.expressions import Expr, Intrinsic, Literal
from esharp.ir.indices import Index, extent, index, same, unclamped
from esharp.ir.loops import Body, Let, OrderedLoop, ParallelLoop, Reallocate, Step, When
from esharp.ir.walk import (
    children,
    descendants,
    renamed,
    sizes_declared_in,
    with_children,
)
from esharp.partition.affinity import Affinity
from esharp.partition.alignment import Box, around, far_apart, shift
from esharp.partition.order import Order
from esharp.partition.registers import in_registers
from esharp.records import frozen


@frozen
class Group:
    """Loops that run as one, unless one of `doubts` proves true."""

    loop: ParallelLoop
    apart: Body  # the same work, loop by loop
    doubts: tuple[Expr, ...] = ()
    doubts_extents: bool = False
    boxes: tuple[Box, ...] = ()  # the loops, if they differ at their edges

    def step(self) -> Step:
        if not self.doubts:
            return self.loop
        return When(make.any_of(dict.fromkeys(self.doubts)), self.apart, (self.loop,), is_rare=True)


@frozen
class Fusion:
    """The steps so far. The last group is still open to the loops that follow."""

    order: Order
    affinity: Affinity
    done: tuple[Step | Group, ...] = ()
    group: Group | None = None
    behind: Body = ()  # the host's steps since that group
    sizes: Mapping[Expr, Expr] = field(default_factory=dict)  # of what has been reallocated

    def then(self, body: Body, *, must_join: bool = False) -> Fusion | None:
        """With `must_join`, None unless the first loop of the body joins the open group."""
        fusion = self
        for written in body:
            if (step := fusion._simplified(written)) is None:
                continue
            if (alone := _as_group(step)) is None:
                fusion = replace(fusion, behind=(*fusion.behind, step))
            elif joined := fusion._joined(alone):
                fusion, must_join = joined, False
            elif must_join:
                return None
            else:
                fusion = replace(fusion, done=fusion._items(), group=alone, behind=())
            fusion = replace(fusion, sizes=fusion._sizes_after(step))
        return None if must_join else fusion

    def finished(self, is_dead: Callable[[Symbol, Group], bool]) -> tuple[Body, list[Symbol]]:
        """The steps, and the arrays that they no longer store."""
        items, unstored = list(self._items()), []
        for position, group in enumerate(items):
            if isinstance(group, Group):
                others = (_as_step(each) for each in items if each is not group)
                used = {
                    access.place.root
                    for step in others
                    if not isinstance(step, Reallocate)
                    for access in self.order.accesses(step)
                    if access.place and not access.reads_bounds_only
                }
                loop, arrays = in_registers(
                    group.loop,
                    self.order.graph,
                    lambda array: array not in used and is_dead(array, group),  # noqa: B023
                )
                items[position] = replace(group, loop=loop)
                unstored += arrays
        return tuple(map(_as_step, items)), unstored

    def _items(self) -> tuple[Step | Group, ...]:
        return (*self.done, *filter(None, [self.group]), *self.behind)

    def _simplified(self, step: Step) -> Step | None:
        """With the sizes that are known put in; None for a reallocation that changes nothing."""

        def known(expr: Expr) -> Expr:
            is_size = isinstance(expr, Intrinsic) and expr in self.sizes
            return self.sizes[expr] if is_size else with_children(expr, known)

        if not self.sizes:
            return step
        if isinstance(step, Let) and not step.symbol.rank:
            return replace(step, value=known(step.value))
        if not isinstance(step, ParallelLoop | Reallocate):
            return step
        extents = tuple(map(known, step.extents))
        if isinstance(step, Reallocate):
            if all(same(known(extent(step.target, n)), x) for n, x in enumerate(extents)):
                return None
            if not all(self._outlasts(step, each) for each in extents):
                return step  # the new size would be read from the array that was just freed
        return replace(step, extents=extents)

    def _outlasts(self, step: Step, expr: Expr) -> bool:
        return self.order.may_pass(Let(make.generated("size", expr.type), expr), [step])

    def _sizes_after(self, step: Step) -> dict[Expr, Expr]:
        lasts = partial(self._outlasts, step)
        sizes = {size: value for size, value in self.sizes.items() if lasts(size) and lasts(value)}
        if isinstance(step, Reallocate) and not any(part.subscripts for part in step.target.parts):
            found = {extent(step.target, axis): n for axis, n in enumerate(step.extents)}
            sizes |= {size: value for size, value in found.items() if lasts(value)}
        return sizes

    def _joined(self, other: Group) -> Fusion | None:
        group = self.group
        if group is None or (theirs := _with_indices(other.loop, group.loop.indices)) is None:
            return None
        if not self.affinity.may_gain(group.loop, theirs):
            return None
        ahead: list[Step] = []
        behind: list[Step] = []
        for step in self.behind:
            if not self.order.may_pass(step, behind):
                behind.append(step)
            elif self.order.may_pass(step, group.apart):
                ahead.append(step)
            elif isinstance(step, Reallocate) and self._can_be_tested(step, group):
                doubts = (*group.doubts, *_would_reallocate(step))
                group = replace(
                    group, apart=(*group.apart, step), doubts=doubts, doubts_extents=True
                )
            else:
                behind.append(step)
        if not all(self.order.may_pass(step, behind) for step in other.apart):
            return None
        if (joined := self._as_one(group, replace(other, loop=theirs))) is None:
            return None
        return replace(self, done=(*self.done, *ahead), group=joined, behind=(*behind,))

    def _can_be_tested(self, step: Reallocate, group: Group) -> bool:
        """Whether it can be told, before the group runs, that it will change nothing."""
        roots = (*children(step.target), *step.extents)
        return all(self._outlasts(group.loop, each) for each in roots)

    def _as_one(self, first: Group, second: Group) -> Group | None:
        pairs = zip(first.loop.extents, second.loop.extents, strict=True)
        unequal = [(ours, other) for ours, other in pairs if not same(ours, other)]
        joined = None
        if not first.boxes and not any(_end_differently(*each) for each in unequal):
            if not unequal or self.affinity.are_related(first.loop, second.loop):
                doubts = [make.compare(ours, "/=", other) for ours, other in unequal]
                joined = self._in_step(first, second, doubts)
        return joined or self._lined_up(first, second)

    def _lined_up(self, first: Group, second: Group) -> Group | None:
        boxes = first.boxes or (Box(first.loop, (index(0),) * len(first.loop.indices)),)
        if (offsets := self._offsets(boxes, second.loop)) is None:
            return None
        boxes = (*boxes, Box(second.loop, offsets))
        if (doubts := far_apart(boxes[0], boxes[-1])) is None:
            return None
        *before, last = around(boxes)
        ours = replace(last, body=tuple(step for each in before for step in each.body))
        first = replace(first, loop=ours, boxes=boxes)
        return self._in_step(first, replace(second, loop=last), doubts)

    def _in_step(self, first: Group, second: Group, doubts: Sequence[Expr]) -> Group | None:
        """The loops have one index space, unless one of `doubts` proves true."""
        loop = replace(first.loop, body=first.loop.body + second.loop.body)
        test, overlaps = DependenceTest(loop, self.order.graph), []
        for write, access in self.order.clashes(first.loop, second.loop):
            if access.place is None or access.reads_bounds_only:
                return None
            if may_alias(write, access.place):
                overlaps.append(Dependence(write, access))
            elif not test.of_pair(write, access.place).is_independent:
                return None
        if (tests := address_tests(overlaps)) is None:
            return None
        return replace(
            first,
            loop=loop,
            apart=first.apart + second.apart,
            doubts=(*first.doubts, *second.doubts, *doubts, *tests),
            doubts_extents=first.doubts_extents or bool(doubts),
        )

    def _offsets(self, boxes: Sequence[Box], theirs: ParallelLoop) -> tuple[Index, ...] | None:
        """What would bring both to the same element of an array that one of them stores to."""
        for box in boxes:
            loop = replace(theirs, body=box.loop.body + theirs.body)
            for ours, other in product(*map(self.order.accesses, (box.loop, theirs))):
                if not (ours.is_write or other.is_write) or not ours.place or not other.place:
                    continue
                if may_meet(ours.place, other.place) and not may_alias(ours.place, other.place):
                    if found := shift(ours.place, other.place, loop):
                        return tuple(a + b for a, b in zip(box.offsets, found, strict=True))
        return None


def _as_group(step: Step) -> Group | None:
    if isinstance(step, ParallelLoop) and not isinstance(step, OrderedLoop):
        return Group(step, (step,))
    # An assignment that takes a temporary only if its arrays overlap.
    if isinstance(step, When) and len(step.otherwise) == 1:
        calls = (each.name for each in descendants(step.condition) if isinstance(each, Intrinsic))
        if isinstance(loop := step.otherwise[0], ParallelLoop) and "overlap" in calls:
            return Group(loop, (step,), (step.condition,))
    return None


def _as_step(item: Step | Group) -> Step:
    if isinstance(item, Step):
        return item
    if len(item.apart) == 1 and isinstance(only := item.apart[0], When):
        return replace(only, otherwise=(item.loop,))
    return item.step()


def _would_reallocate(step: Reallocate) -> list[Expr]:
    sizes = ((extent(step.target, axis), each) for axis, each in enumerate(step.extents))
    is_missing = make.negated(make.intrinsic("allocated", LOGICAL, step.target))
    return [is_missing, *(make.compare(ours, "/=", wanted) for ours, wanted in sizes)]


def _end_differently(first: Expr, second: Expr) -> bool:
    """As `n - 1` and `size(a)` likely do."""
    gap = index(unclamped(first)) - unclamped(second)
    if isinstance(first, Literal) or isinstance(second, Literal):
        return bool(gap.constant)
    return any(not factors for _, factors in gap.terms)


def _with_indices(loop: ParallelLoop, indices: Sequence[Symbol]) -> ParallelLoop | None:
    if len(indices) != len(loop.indices) or sizes_declared_in(loop.body) & set(loop.indices):
        return None
    names = dict(zip(loop.indices, indices, strict=True))
    return ParallelLoop(tuple(indices), loop.extents, renamed(loop.body, names))
