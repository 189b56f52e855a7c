"""The least and greatest value of each subscript, and the tests that they lie within bounds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field

from esharp.ir import make
from esharp.ir.entities import INDEX, Attribute, Shape
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.indices import Index, extent, extreme_of, index, lower_bound
from esharp.ir.loops import Accumulate, Declare, Fold, Store
from esharp.preconditions.checklist import Checklist
from esharp.preconditions.dry_runs import add_dry_run, dry_run
from esharp.preconditions.ranges import bound_of
from esharp.preconditions.touches import Touch
from esharp.records import frozen, mutable

Range = tuple[Index, Index]
_ENDLESS = 2**40  # elements
_FAR = 2**31 - 1  # a dry run that has no trips leaves the range from this down to its negative


@frozen
class Axis:
    """One dimension of one part of a place."""

    touch: Touch
    part: int
    number: int

    @property
    def whole(self) -> Designator:
        return make.whole(self.touch.place.parts[: self.part + 1])

    @property
    def subscript(self) -> Expr | Triplet:
        return self._in(self.touch.place)

    @property
    def as_written(self) -> Expr | Triplet:
        return self._in(self.touch.as_written)

    @property
    def is_last(self) -> bool:
        return self.number == self.touch.place.parts[self.part].symbol.rank - 1

    @property
    def has_no_end(self) -> bool:
        return self.is_last and self.whole.parts[-1].symbol.shape is Shape.ASSUMED_SIZE

    @property
    def may_be_false(self) -> bool:
        """Whether the array may go on past its declared end, in memory that the program owns."""
        symbol = self.touch.place.parts[self.part].symbol
        is_declared = symbol.shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE)
        return is_declared and symbol.has(Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS)

    @property
    def is_placeholder(self) -> bool:
        """As the bound in `dimension a(1)` is."""
        first, last = self.declared()
        return self.may_be_false and self.is_last and (last - first).constant == 0

    def declared(self) -> Range:
        first = index(lower_bound(self.whole, self.number))
        count = _ENDLESS if self.has_no_end else extent(self.whole, self.number)
        return first, first + count - 1

    def _in(self, place: Designator) -> Expr | Triplet:
        subscripts = place.parts[self.part].subscripts
        return subscripts[self.number] if subscripts else Triplet()


def axes_of(touch: Touch, parts: int | None = None) -> Iterator[Axis]:
    for position, part in enumerate(touch.place.parts[:parts]):
        yield from (Axis(touch, position, number) for number in range(part.symbol.rank))


@mutable
class Extents:
    checklist: Checklist
    _found: dict[object, Range] = field(default_factory=dict)

    def range_of(self, axis: Axis) -> Range:
        """Bounds that cannot be false are taken for an answer where there is no better."""
        if known := self.known_range(axis):
            return known
        first, last = axis.declared()
        if not axis.may_be_false:
            return first, last
        if found := self._by_dry_run(axis):
            return found
        self.checklist.try_later()
        return first, first + _ENDLESS if axis.is_placeholder else last

    def known_range(self, axis: Axis) -> Range | None:
        subscript, context, ahead = axis.subscript, axis.touch.context, axis.touch.ahead
        ends: list[Index]
        if isinstance(subscript, Triplet):
            first, last = axis.declared()
            ends = [index(subscript.lower or first), index(subscript.upper or last)]
            if subscript.stride and (index(subscript.stride).constant or -1) < 0:
                ends = [extreme_of(ends, sign) for sign in (-1, 1)]
        elif subscript.rank:
            return None
        else:
            ends = [index(subscript)] * 2
        low, high = (bound_of(x, s, context, ahead) for x, s in zip(ends, (-1, 1), strict=True))
        return (low, high) if low and high else None

    def is_within_bounds(self, axis: Axis) -> bool:
        """Whether that is known when compiling."""
        found = self.known_range(axis)
        slacks = [each.constant for each in _slacks(axis, found)] if found else [None]
        return all(each is not None and each >= 0 for each in slacks)

    def require_within_bounds(self, axis: Axis) -> None:
        ahead = axis.touch.ahead
        for slack in _slacks(axis, self.range_of(axis)):
            slack = slack.with_factors(ahead.resolved)
            if all(ahead.knows(each) or self._is_found(each) for each in slack.factors()):
                self.checklist.require_at_least_zero(slack)
            elif axis.may_be_false:
                self.checklist.try_later()

    def _is_found(self, factor: Expr) -> bool:
        return any(factor in end.factors() for each in self._found.values() for end in each)

    def _by_dry_run(self, axis: Axis) -> Range | None:
        subscript, written = axis.subscript, axis.as_written
        if not isinstance(subscript, Expr) or not isinstance(written, Expr) or subscript.rank:
            return None
        if (key := axis.touch.meaning_of(subscript)) not in self._found:
            ends = {
                Fold.MIN: make.generated("least", INDEX),
                Fold.MAX: make.generated("greatest", INDEX),
            }
            value = make.convert(written, INDEX)
            probe = tuple(Accumulate(symbol, fold, value) for fold, symbol in ends.items())
            if (loop := dry_run(axis.touch, probe, self.checklist.graph)) is None:
                return None
            for symbol, start in zip(ends.values(), (_FAR, -_FAR), strict=True):
                self.checklist.steps.append(Declare(symbol))
                self.checklist.steps.append(Store(make.variable(symbol), make.integer(start)))
            add_dry_run(self.checklist, axis.touch, loop)
            least, greatest = (index(make.variable(each)) for each in ends.values())
            self._found[key] = least, greatest
        return self._found[key]


def _slacks(axis: Axis, found: Range) -> list[Index]:
    first, last = axis.declared()
    return [found[0] - first, *([] if axis.has_no_end else [last - found[1]])]
