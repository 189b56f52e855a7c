"""Guesses the sizes that only a run can know. One that nothing bounds is taken to be large."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Shape, Symbol, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Triplet
from esharp.ir.indices import Index, Operand, extent, index, lower_bound, product, unclamped
from esharp.ir.loops import Let, Step
from esharp.ir.queries import INDIRECT, scalar_symbol, stored_components
from esharp.ir.statement_walk import all_statements
from esharp.ir.statements import Allocate
from esharp.residency.footprints import Touch
from esharp.residency.storage import Storage

SHORT = 16  # an axis of no more positions is never cut: ES_MOST_LAYERS
FEW = 256  # elements, which are not worth a mention
LARGE = 1 << 14


class Sizes:
    def __init__(self, storage: Storage, steps: Iterable[Step], touches: Iterable[Touch]) -> None:
        self._storage = storage
        self._values = {each.symbol: each.value for each in steps if isinstance(each, Let)}
        self._factors: dict[Expr, Expr] = {}
        self._allocated: dict[Symbol, Sequence[tuple[Expr, ...]]] = {}
        self._of_family: dict[Symbol | None, list[Designator]] = {}
        for each in (x for scope in storage.scopes for x in all_statements(scope.body)):
            if isinstance(each, Allocate):
                for handle, bounds in zip(each.handles, each.bounds, strict=False):
                    if bounds:
                        self._allocated[handle.parts[-1].symbol] = bounds
                        self._of_family.setdefault(storage.tracked_head(handle), []).append(handle)
        # If every site names only the first few positions, as in q(:, :, 2), there are no more.
        self._long = {
            (touch.operand.parts[-1].symbol, number)
            for touch in touches
            for number, axis in enumerate(touch.axes)
            if self.amount(axis.first) + self.amount(axis.count) > SHORT
        }

    def known(self, value: Operand) -> int | None:
        return self._resolved(value).constant

    def amount(self, value: Operand) -> int:
        resolved = self._resolved(value)
        degree = max((len(factors) for _, factors in resolved.terms), default=0)
        return int(LARGE**degree) if resolved.constant is None else resolved.constant

    def extent(self, touch: Touch, number: int) -> int:
        axis = touch.axes[number]
        length = axis.limit or axis.first + axis.count
        is_long = (touch.operand.parts[-1].symbol, number) in self._long
        return self.amount(length) if is_long or self.known(length) is not None else SHORT

    def elements_of(self, place: Designator) -> int:
        """With those of the arrays that lie within each."""
        count = self._within(place.type)
        for at, part in enumerate(place.parts, 1):
            whole = make.whole(place.parts[:at])
            for axis, each in enumerate(part.subscripts or [Triplet()] * part.symbol.rank):
                if isinstance(each, Triplet):
                    first = lower_bound(whole, axis)
                    last = each.upper or self._upper_bound(whole, axis)
                    count *= abs(self.amount(index(last) - (each.lower or first))) + 1
        return count

    def _upper_bound(self, whole: Designator, axis: int) -> Index:
        return index(extent(whole, axis)) + lower_bound(whole, axis) - 1

    def _within(self, of: Type) -> int:
        inner = (each for each in stored_components(of.derived) if not each.has(INDIRECT))
        return max((self.elements_of(make.variable(each)) for each in inner), default=1)

    def span(self, touch: Touch, end: int) -> int:
        """The elements in one position of an axis, with all of the axes before it."""
        extents = (self.extent(touch, number) for number in range(end))
        return math.prod(extents) * self._within(touch.operand.type)

    def _resolved(self, value: Operand) -> Index:
        return index(value).with_factors(self._factor)

    def _factor(self, factor: Expr) -> Expr:
        if factor not in self._factors:
            self._factors[factor] = factor  # in case bounds are given in terms of each other
            self._factors[factor] = self._resolved(self._meaning(factor)).expr()
        return self._factors[factor]

    def _meaning(self, factor: Expr) -> Operand:
        if (symbol := scalar_symbol(factor)) in self._values:
            return self._values[symbol]
        match factor:
            case Intrinsic(
                name="size" | "lbound" as name, arguments=(Designator() as array, Expr() as dim, *_)
            ) if not array.parts[-1].subscripts and (number := integer_value(dim)):
                lower, upper = self._bounds(array, number - 1)
                return lower if name == "lbound" else index(upper) - lower + 1 if upper else factor
            case Intrinsic(name="modulo", arguments=(Expr() as shift, _)):  # as CSHIFT has it
                return factor if self.known(shift) is None else shift
            case Binary(operator="**") if (power := integer_value(factor.right)) in (2, 3):
                return product([factor.left] * power)
        return unclamped(factor)

    def _bounds(self, whole: Designator, axis: int) -> tuple[Expr, Expr | None]:
        array = whole.parts[-1].symbol
        if axis < len(allocated := self._allocated.get(array, ())):
            return (make.ONE, *allocated[axis])[-2], allocated[axis][-1]
        declared = array.dimensions[axis]
        lower = declared.lower or make.ONE
        if array.shape is Shape.ASSUMED_SHAPE and (short := self._short_in_callers(whole, axis)):
            return lower, (index(lower) + short - 1).expr()
        return lower, declared.upper if array.shape is Shape.EXPLICIT else None

    def _short_in_callers(self, dummy: Designator, axis: int) -> int | None:
        """The extent of an axis, if it is short in all the allocatables that the dummy may be."""
        head = self._storage.tracked_head(dummy)
        kin = (make.whole(each.parts) for each in self._of_family.get(head, ()) if head)
        most = max((self.amount(extent(x, axis)) for x in kin if x.rank == dummy.rank), default=0)
        return most if most <= SHORT else None
