"""Bounds the guards of the sites in some statements, by values that are known before those start.

    do k = 1, n
      a(k:, k) = 0            ! its guard is `size(a, 1) - k + 1 >= 4000`

has only small sites unless `size(a, 1) >= 4000`. Large sites give the right answer as they were
written too, so a bound that is too low could cost only speed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Category, Scope, Symbol
from esharp.ir.expressions import ArrayConstructor, Binary, Designator, Expr, Intrinsic
from esharp.ir.indices import trip_count
from esharp.ir.queries import INDIRECT, is_constant, is_floating, is_simple_type, scalar_symbol
from esharp.ir.statement_walk import has_entry, inner_bodies
from esharp.ir.statements import Assignment, Do, Range, Statement
from esharp.ir.walk import children, descendants, with_children

_UNREADABLE = (
    Attribute.POINTER
    | Attribute.OPTIONAL
    | Attribute.VOLATILE
    | Attribute.ALIAS
    | Attribute.GENERATED
)


def may_overflow(expr: Expr) -> bool:
    """With the end of `do i = 1, huge(i)` in place of `i`, gfortran would refuse `i + 1`."""
    if expr.type.category is not Category.INTEGER or expr.rank or not is_constant(expr):
        return False
    value = integer_value(expr)
    return value is None or abs(value).bit_length() >= 8 * expr.type.kind


def alternatives(test: Expr) -> Iterator[Expr]:
    if isinstance(test, Binary) and test.operator == ".or.":
        yield from (each for side in children(test) for each in alternatives(side))
    else:
        yield test


def weakest(tests: Sequence[Expr]) -> list[Expr]:
    """Of the tests `size >= limit` of one size, only that with the lowest limit."""
    limits: dict[Expr, int] = {}
    for test in tests:
        assert isinstance(test, Binary)
        limit = integer_value(test.right) or 0
        limits[test.left] = min(limit, limits.get(test.left, limit))
    return [make.compare(size, ">=", make.integer(limit)) for size, limit in limits.items()]


def resized_by(statement: Statement) -> Iterator[Symbol]:
    """The scalars that it sets, and the arrays and structures whose size it may raise."""
    if isinstance(statement, Do) and statement.range:
        yield statement.range.variable
    elif isinstance(statement, Assignment) and isinstance(target := statement.target, Designator):
        last = target.parts[-1]
        appends = any(isinstance(each, ArrayConstructor) for each in descendants(statement.value))
        may_grow = appends and last.symbol.has(Attribute.ALLOCATABLE) and not last.subscripts
        if may_grow or not last.symbol.rank:
            yield last.symbol
        if not is_simple_type(target.type):
            yield target.root


def places(
    statement: Statement, ranges: Mapping[Symbol, Range]
) -> Iterator[tuple[Statement, Mapping[Symbol, Range]]]:
    """It and the statements in it, each with the counted loops around it."""
    yield statement, ranges
    if isinstance(statement, Do) and statement.range:
        ranges = {**ranges, statement.range.variable: statement.range}
    for body in inner_bodies(statement):
        for each in body:
            yield from places(each, ranges)


class Unbounded(Exception):
    pass


class Bounds:
    """Bounds that hold through the statements, and that cannot fault if evaluated before them.

    If those are the whole body of `procedure`, its own arrays and `known` scalars do not exist yet,
    and so their definitions stand for them.
    """

    def __init__(
        self, changed: set[Symbol], procedure: Scope | None, known: Mapping[Symbol, Expr]
    ) -> None:
        self._changed, self._procedure, self._known = changed, procedure, known
        self.allocatables: dict[Designator, None] = {}  # whose sizes they read

    def most(self, expr: Expr | None, ranges: Mapping[Symbol, Range], *, up: bool = True) -> Expr:
        """Or with `up` false, the least. A product's factors are extents, so never negative."""
        if expr is None:
            raise Unbounded
        if is_constant(expr):
            return expr
        if isinstance(expr, Binary) and expr.operator == ".and.":  # the first test is of size
            return self.most(expr.left, ranges)
        if isinstance(expr, Binary) and expr.operator == ".or.":
            return make.any_of(self.most(each, ranges) for each in children(expr))
        if is_floating(expr.type):  # it may trap where the loop would not evaluate it
            raise Unbounded
        symbol = scalar_symbol(expr)
        if symbol and (counted := ranges.get(symbol)):
            step = integer_value(counted.step) if counted.step else 1
            if step is None:
                raise Unbounded
            outer = {each: ranges[each] for each in ranges if each is not symbol}
            end = counted.stop if (step > 0) == up else counted.start
            return make.convert(self.most(end, outer, up=up), expr.type)
        if definition := self._definition(expr):
            return make.convert(self.most(definition, ranges, up=up), expr.type)
        if isinstance(expr, Designator):
            return self._steady(expr)
        if isinstance(expr, Intrinsic) and expr.name in ("size", "lbound", "ubound"):
            array, *others = children(expr)
            if isinstance(array, Designator) and all(map(is_constant, others)):
                self._steady(array)
                return expr
        if isinstance(expr, Binary) and _turns_right_operand(expr):
            left, right = (
                self.most(expr.left, ranges, up=up),
                self.most(expr.right, ranges, up=not up),
            )
            return Binary(expr.type, 0, expr.operator, left, right)
        if _rises_with_operands(expr):
            return with_children(expr, lambda each: self.most(each, ranges, up=up))
        raise Unbounded

    def _definition(self, expr: Expr) -> Expr | None:
        if symbol := scalar_symbol(expr):
            return self._known.get(symbol)
        array, axis = measured_axis(expr) or (None, 0)
        if array is None or self._procedure is None or array.owner is not self._procedure:
            return None
        return declared_extent(array, axis)

    def _steady(self, place: Designator) -> Designator:
        for part in place.parts:
            symbol, is_array = part.symbol, part is place.parts[-1] and place.rank > 0
            is_undeclared = symbol.has(Attribute.IMPLICIT) and not symbol.has(Attribute.DUMMY)
            if (
                part.subscripts
                or symbol.has(_UNREADABLE)
                or symbol in self._changed
                or is_undeclared
                or _may_be_of_other_entry(symbol)
            ):
                raise Unbounded
            if symbol.has(INDIRECT):
                if not is_array or not symbol.rank:
                    raise Unbounded
                self.allocatables[place] = None
        return place


def measured_axis(expr: Expr) -> tuple[Symbol, int] | None:
    """Of `size(a, 2)`, where `a` is a bare name."""
    if not isinstance(expr, Intrinsic) or expr.name != "size":
        return None
    array, *dim = children(expr)
    if not isinstance(array, Designator) or array.parts[1:] or children(array):
        return None
    axis = integer_value(dim[0]) if dim else array.rank == 1
    return (array.root, axis - 1) if axis else None


def declared_extent(array: Symbol, axis: int) -> Expr | None:
    lower, upper = array.dimensions[axis].lower, array.dimensions[axis].upper
    return trip_count(lower, upper, 1) if lower and upper else None


def _may_be_of_other_entry(symbol: Symbol) -> bool:
    return symbol.has(Attribute.DUMMY) and symbol.owner is not None and has_entry(symbol.owner)


def _turns_right_operand(expr: Binary) -> bool:
    is_negative_multiple = expr.operator == "*" and (integer_value(expr.left) or 0) < 0
    return expr.operator == "-" or is_negative_multiple


def _rises_with_operands(expr: Expr) -> bool:
    if isinstance(expr, Binary) and expr.operator == "/":
        return (integer_value(expr.right) or 0) > 0
    if isinstance(expr, Binary):
        return expr.operator in ("+", "*", ">=")
    return isinstance(expr, Intrinsic) and expr.name in ("max", "min", "int", "narrow")
