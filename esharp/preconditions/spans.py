"""Measures the memory that some touches of one array cover.

The result is a *span*: a first element, and a stride and a count for each axis. It has exactly the
elements that are touched if each subscript moves evenly, and is otherwise a box around them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace

from esharp.elemental.arrays import length_of
from esharp.ir import make
from esharp.ir.entities import INDEX, UNKNOWN, Category, Symbol
from esharp.ir.expressions import Designator, Expr, Part
from esharp.ir.indices import Index, extreme_of, index
from esharp.ir.loops import Measure, MeasureHidden, ParallelLoop
from esharp.ir.queries import INDIRECT, is_simple_type, named_parts
from esharp.ir.walk import with_children
from esharp.preconditions.ahead import guards_of
from esharp.preconditions.checklist import Checklist
from esharp.preconditions.extents import Axis, Extents, Range, axes_of
from esharp.preconditions.ranges import line_of, trips
from esharp.preconditions.touches import Touch
from esharp.records import mutable

# The first element; and for each axis, the last element along it and the number of elements.
Outline = tuple[Designator, tuple[tuple[Designator, Expr], ...]]


@mutable
class Spans:
    checklist: Checklist
    extents: Extents
    measure_hidden: Callable[[Symbol], str]  # gives the C routine that measures a variable
    _measured: dict[Outline | Symbol, Designator] = field(default_factory=dict)
    _of_group: dict[tuple[Touch, ...], Designator] = field(default_factory=dict)

    def of(self, touches: tuple[Touch, ...]) -> Designator:
        """They must differ in their subscripts alone."""
        if touches not in self._of_group:
            self._of_group[touches] = self._around(touches)
        return self._of_group[touches]

    def _around(self, touches: Sequence[Touch]) -> Designator:
        touch = touches[0]
        count = reachable_parts(touch)
        if count == 0:
            return self.of_hidden(touch.place.root)
        is_single = all(each.place == touch.place for each in touches)
        outline = trip_by_trip(touch) if is_single else None
        return self.measured(outline or self._box(touches, count), is_optional=touch.may_not_exist)

    def measured(self, outline: Outline, *, is_optional: bool = False) -> Designator:
        def element(place: Designator) -> Designator:
            simpler = with_children(place, lambda x: index(self.checklist.simplified(x)).expr())
            assert isinstance(simpler, Designator)
            return simpler

        first = element(outline[0])
        axes = tuple((element(x), self.checklist.simplified(count)) for x, count in outline[1])
        if (outline := (first, axes)) not in self._measured:
            counts = [count for _, count in axes]
            places = [first, *(last for last, _ in axes)]
            size = bytes_of(first)
            guards = guards_of(size, *counts, located=places)
            if is_optional or not axes:
                guards = [*guards_of(first), *guards]
            symbol = make.generated(f"{first.parts[-1].symbol.name}_span", UNKNOWN)
            step = Measure(symbol, first, size, axes, self.checklist.still_open(guards))
            self.checklist.steps.append(step)
            self._measured[outline] = make.variable(symbol)
        return self._measured[outline]

    def between(self, first: Designator, last: Designator, *, is_optional: bool) -> Designator:
        """Of a contiguous array. It takes one call where `measured` takes one for each axis."""
        size = bytes_of(first)
        guards = guards_of(*([first] if is_optional else []), size, located=[first, last])
        symbol = make.generated(f"{first.parts[-1].symbol.name}_span", UNKNOWN)
        open_guards = self.checklist.still_open(guards)
        self.checklist.steps.append(Measure(symbol, first, size, (), open_guards, last))
        return make.variable(symbol)

    def of_hidden(self, variable: Symbol) -> Designator:
        if variable not in self._measured:
            symbol = make.generated(f"{variable.name}_span", UNKNOWN)
            self.checklist.steps.append(MeasureHidden(symbol, self.measure_hidden(variable)))
            self._measured[variable] = make.variable(symbol)
        return self._measured[variable]

    def _box(self, touches: Sequence[Touch], count: int) -> Outline:
        bounds = []
        for same_axis in zip(*(axes_of(each, count) for each in touches), strict=True):
            lows, highs = zip(*map(self.extents.range_of, same_axis), strict=True)
            bounds.append((extreme_of(lows, -1), extreme_of(highs, 1)))
        return box_around(touches[0].place.parts[:count], bounds)


def box_around(parts: Sequence[Part], bounds: Sequence[Range]) -> Outline:
    """The bounds are those of the last subscripts. Any before them stay as they are."""
    written = (x for part in parts for x in part.subscripts or [make.ZERO] * part.symbol.rank)
    fixed = list(written)[: sum(part.symbol.rank for part in parts) - len(bounds)]
    lows = [*(index(each) for each in fixed if isinstance(each, Expr)), *(x for x, _ in bounds)]
    axes = (
        (element_at(parts, [*lows[:n], high, *lows[n + 1 :]]), (high - low + 1).expr())
        for n, (low, high) in enumerate(bounds, len(fixed))
        if (high - low).terms
    )
    return element_at(parts, lows), tuple(axes)


def reachable_parts(touch: Touch) -> int:
    """How many leading parts the host can name, and lead to one block of memory."""
    count = named_parts(touch.place, touch.ahead.can_name)
    moving = (each.part for each in axes_of(touch, count) if not _is_fixed(each))
    first_moving = next(moving, count)
    later = range(first_moving + 1, count)
    return next((n for n in later if touch.place.parts[n].symbol.has(INDIRECT)), count)


def _is_fixed(axis: Axis) -> bool:
    subscript = axis.subscript
    return isinstance(subscript, Expr) and axis.touch.ahead.knows(subscript)


def trip_by_trip(touch: Touch) -> Outline | None:
    """With an axis for each index that moves the place, if each moves it evenly."""
    context, ahead = touch.context, touch.ahead
    if reachable_parts(touch) < len(touch.place.parts) or context.facts:
        return None
    subscripts = [each.subscript for each in axes_of(touch)]
    scalars = [each for each in subscripts if isinstance(each, Expr) and not each.rank]
    lines = list(filter(None, (line_of(index(each), context, ahead) for each in scalars)))
    if len(lines) < len(subscripts):
        return None

    def axes() -> Iterator[tuple[Designator, Expr]]:
        for counter in context.counters:
            count = trips(counter, context, ahead)
            if count and any(counter in each.strides for each in lines):
                ends = [x.origin + x.strides.get(counter, index(0)) * (count - 1) for x in lines]
                yield element_at(touch.place.parts, ends), count.expr()

    return element_at(touch.place.parts, [each.origin for each in lines]), tuple(axes())


def is_swept(touch: Touch) -> bool:
    """Whether its span has one axis for each index of its parallel loop, in their order."""
    loop = touch.context.loop
    if not isinstance(loop, ParallelLoop) or len(touch.context.counters) > len(loop.indices):
        return False
    outline = trip_by_trip(touch)
    return outline is not None and len(outline[1]) == len(loop.indices)


def element_at(parts: Sequence[Part], subscripts: Sequence[Index]) -> Designator:
    remaining = iter(subscripts)
    return make.designator(
        [
            replace(part, subscripts=tuple(next(remaining).expr() for _ in range(rank)) or None)
            for part in parts
            for rank in [part.symbol.rank]
        ]
    )


def bytes_of(element: Designator) -> Expr:
    of = element.type
    if is_simple_type(of):
        size = 16 if of.kind == 10 else of.kind
        return make.integer(size * (2 if of.category is Category.COMPLEX else 1))
    if length := length_of(element):
        return (index(length) * of.kind).expr()
    return make.binary("/", make.intrinsic("storage_size", INDEX, element), make.integer(8))
