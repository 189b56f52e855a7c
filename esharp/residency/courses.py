"""Bounds a subscript by the trip that evaluates it, so that a chunk of a loop needs only its part.

Most subscripts just follow one of the loop's indices, and `footprints.py` sees that. This file is
for the rest. In trip t of `j = 1:n`, counted from 0:

    mod(j, n) + 1          is t + 1, wrapped round n, plus 1
    max(j - 1, 1)          is t, but no less than 1
    (j + 1) / 2            is t + 2, divided by 2
    i + (j - 1) * m        lies between t * m + 1 and t * m + m, inside `do i = 1, m`
    j + mod(k, 2)          lies between t and t + 2, as does j - cy(k) if cy holds -1, 0 and 1
    merge(1, j + 1, j == n)   has two courses: 1, and t + 2
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value, parameter_elements
from esharp.ir.entities import Attribute, Category, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic
from esharp.ir.indices import Index, extent, extreme_of, index, lower_bound
from esharp.ir.layouts import subscripts_of
from esharp.ir.loops import Declare, Let, Loop, ParallelLoop, Step, Store
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import all_steps, changed_by, children, symbols_in
from esharp.records import frozen
from esharp.residency.invariants import LaunchInvariants

_MOST_COURSES, _MOST_DEPTH, _MOST_SPREAD = 4, 6, 16
_WRAPPING = ("wrap", "mod", "modulo")

# A value in the first trip, and then what a trip of each of the loop's indices adds.
Line = tuple[Index, ...]


@frozen
class Course:
    """The position is base + step * x, for an x between the lines, wrapped, clamped or divided."""

    least: Line
    most: Line
    base: Index
    step: int = 1
    low: Index | None = None  # with a period, the course holds only for x within these
    high: Index | None = None
    period: Index | None = None
    divisor: int = 1  # of an x that is neither

    @property
    def sums(self) -> list[Index | None]:
        return [*self.least, *self.most, self.base, self.low, self.high, self.period]

    @property
    def last_index(self) -> int:
        """The number, from 1, of the last of the loop's indices that moves it. Else 0."""
        slopes = (pair for line in (self.least, self.most) for pair in enumerate(line))
        return max((number for number, slope in slopes if slope.terms), default=0)


class Courses:
    def __init__(self, loop: ParallelLoop, invariants: LaunchInvariants) -> None:
        self._loop, self._invariants = loop, invariants

    def of(self, position: Index, inner: Sequence[Loop], *, must_move: bool) -> list[Course]:
        """Each trip follows one of them. With `must_move`, an index must move one."""
        found = self._each(position, {each.variable: each for each in inner}, _MOST_DEPTH) or []
        is_of_use = not must_move or any(each.last_index for each in found)
        return found if len(found) <= _MOST_COURSES and is_of_use else []

    def _each(self, position: Index, inner: dict[Symbol, Loop], depth: int) -> list[Course] | None:
        if course := self._bent(position, inner) or self._between(position, inner):
            return [course]
        for factor in self._moving(position):
            if (split := position.split(factor)) and (values := self._values(factor)) and depth:
                # A variable may have been set in another trip of an inner loop.
                slope, rest = split
                is_alone = not self._moving(rest) and not self._moving(slope)
                loops = inner if isinstance(factor, Intrinsic) else {}
                if is_alone and not loops:
                    loops = {x: y for x, y in inner.items() if self._is_only_loop_of(y, factor)}
                found = [self._each(rest + slope * x, loops, depth - 1) for x in values]
                return [x for each in found for x in each or ()] if all(found) else None
        return None

    def _is_only_loop_of(self, loop: Loop, variable: Expr) -> bool:
        """Whether all stores to the variable are in this loop, whose bounds are always the same."""
        symbol, resolved = scalar_symbol(variable), self._invariants.resolved
        outside = set(all_steps(self._loop.body)) - set(all_steps(loop.body))
        is_inside = symbol is not None and not any(
            isinstance(each, Store) and _sets(each, symbol) for each in outside
        )
        return is_inside and self._invariants.are_invariant(
            resolved(loop.start), resolved(loop.stop)
        )

    def _moving(self, value: Index) -> list[Expr]:
        return [each for each in value.factors() if not self._invariants.is_invariant(each)]

    def _values(self, factor: Expr) -> list[Index]:
        """All that a MERGE, or a variable of the trip's own, may give."""
        values: list[Expr] = []
        if isinstance(factor, Intrinsic) and factor.name == "merge":
            values = children(factor)[:2]
        elif symbol := scalar_symbol(factor):
            steps = list(all_steps(self._loop.body))
            setters = [each for each in steps if _sets(each, symbol)]
            stores = [each.value for each in setters if isinstance(each, Store)]
            is_own = any(isinstance(each, Declare) and each.symbol is symbol for each in steps)
            values = stores if is_own and len(stores) == len(setters) <= _MOST_COURSES else []
        is_exact = all(x.type.category is Category.INTEGER and x.type.kind >= 4 for x in values)
        return list(map(self._invariants.resolved, values)) if is_exact else []

    def _bent(self, position: Index, inner: dict[Symbol, Loop]) -> Course | None:
        invariants = self._invariants
        match [term for term in position.terms if not invariants.are_invariant(Index([term]))]:
            case [(step, (Intrinsic() as call,)) as term] if call.type.kind >= 4:
                course = self._through(call, inner)
                return course and replace(course, base=position - Index([term]), step=step)
            case [(step, (Binary(operator="/") as quotient,)) as term] if quotient.type.kind >= 4:
                if (divisor := integer_value(quotient.right) or 0) > 0:
                    course = self._between(invariants.resolved(quotient.left), inner)
                    base = position - Index([term])
                    return course and replace(course, base=base, step=step, divisor=divisor)
        return None

    def _through(self, call: Intrinsic, inner: dict[Symbol, Loop]) -> Course | None:
        if call.name not in (*_WRAPPING, "min", "max") or len(children(call)) != 2:
            return None
        value, limit = map(self._invariants.resolved, children(call))
        if call.name not in _WRAPPING and self._moving(limit):
            value, limit = limit, value
        if self._moving(limit):
            return None
        if call.name in _WRAPPING:
            largest = index(2 ** (8 * min(x.type.kind for x in children(call)) - 1) - 1)
            least = largest * -1 if call.name == "modulo" else index(0)
            course = self._between(value, inner)
            return course and replace(course, low=least, high=largest, period=limit)
        course = self._between(value, inner) or self._bent(value, inner)
        if (
            course is None
            or course.period
            or course.base.terms
            or course.step * course.divisor != 1
        ):
            return None
        # The outer limit wins, even where the inner one lies beyond it.
        sign = 1 if call.name == "max" else -1
        ends = (course.low, course.high)[::sign]
        near = extreme_of([limit, *filter(None, ends[:1])], sign)
        low, high = (near, ends[1] and extreme_of([limit, ends[1]], sign))[::sign]
        return replace(course, low=low, high=high)

    def _between(self, value: Index, inner: dict[Symbol, Loop]) -> Course | None:
        least, most = (self._line(self._bound(value, inner, sign)) for sign in (-1, 1))
        return Course(least, most, index(0)) if least and most else None

    def _bound(self, value: Index, inner: dict[Symbol, Loop], sign: int) -> Index | None:
        """From above, or with a `sign` of -1 from below, over all trips of the inner loops."""
        for factor in self._moving(value):
            if scalar_symbol(factor) in self._loop.indices:
                continue
            split = value.split(factor)
            if split is None or self._moving(split[0]):
                return None
            end = self._end(factor, split[0], inner, sign)
            return end and self._bound(split[1] + end, inner, sign)
        return value

    def _end(
        self, factor: Expr, slope: Index, inner: dict[Symbol, Loop], sign: int
    ) -> Index | None:
        """A bound of slope * factor."""
        resolved, is_upper = self._invariants.resolved, sign * (slope.constant or 0) > 0
        if (symbol := scalar_symbol(factor)) and (loop := inner.get(symbol)):
            ends, stride = [resolved(loop.start), resolved(loop.stop)], integer_value(loop.step)
            if slope.constant and stride:
                return slope * ends[is_upper == (stride > 0)]
            is_fixed = self._invariants.are_invariant(*ends)
            return extreme_of([slope * each for each in ends], sign) if is_fixed else None
        if isinstance(factor, Intrinsic) and factor.name == ("min" if is_upper else "max"):
            limits = (each for each in map(resolved, children(factor)) if self._moving(each))
            return next((slope * each for each in limits), None) if slope.constant else None
        values = self._few_values(factor, inner) if slope.constant else ()
        return slope * (max if is_upper else min)(values) if values else None

    def _few_values(self, factor: Expr, inner: dict[Symbol, Loop]) -> Sequence[int]:
        """The least and the most are among them. None are known unless they lie close together."""
        values: Sequence[int] = ()
        if isinstance(factor, Designator) and factor.root.has(Attribute.PARAMETER):
            values = self._entries(factor, inner)
        elif isinstance(factor, Intrinsic) and factor.name in ("mod", "modulo", "iand"):
            if (size := integer_value(children(factor)[1]) or 0) > 0:
                most = size if factor.name == "iand" else size - 1
                values = -most if factor.name == "mod" else 0, most
        return values if values and max(values) - min(values) <= _MOST_SPREAD else ()

    def _entries(self, element: Designator, inner: dict[Symbol, Loop]) -> Sequence[int]:
        """Those of a constant table, if the subscripts surely stay within it."""
        table = make.variable(element.root)
        counts = [(self._invariants.resolved(each) - 1).constant for each in self._loop.extents]
        for axis, subscript in enumerate(subscripts_of(element.parts[0])):
            position = self._invariants.resolved(index(subscript) - lower_bound(table, axis))
            for room in (position, index(extent(table, axis)) - 1 - position):
                least, *slopes = self._line(self._bound(room, inner, -1)) or (None,)
                for slope, trips in zip(slopes, counts, strict=False):
                    if slope.constant is None or (slope.constant < 0 and trips is None):
                        return ()
                    least = least and least + min(slope.constant, 0) * (trips or 0)
                if least is None or least.constant is None or least.constant < 0:
                    return ()
        return parameter_elements(element.root) or ()

    def _line(self, value: Index | None) -> Line | None:
        if value is None:
            return None
        slopes, factors = [], {scalar_symbol(each): each for each in self._moving(value)}
        for symbol in self._loop.indices:
            split = value.split(factors[symbol]) if symbol in factors else (index(0), value)
            if split is None or self._moving(split[0]):
                return None
            slopes.append(split[0])
            value = split[1] + split[0]
        return (value, *slopes)


def _sets(step: Step, symbol: Symbol) -> bool:
    """Or keeps its value, which a resolved subscript would then mistake for a later one."""
    if isinstance(step, Let) and step.symbol.type.category is Category.INTEGER:
        return symbol in symbols_in(step.value)
    return not isinstance(step, Declare) and symbol in {each.root for each in changed_by(step)}
