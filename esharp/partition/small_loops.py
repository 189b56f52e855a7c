"""Finds the DO loops whose sites can all be known to be small before the loop starts.

The host then runs the user's own loop, which gfortran optimises as a whole. Either loop gives the
right answer, so a bound that is too low could cost only speed.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import LOGICAL, Attribute, Category, Program, Scope, Symbol
from esharp.ir.expressions import (
    ArrayConstructor,
    Binary,
    Call,
    Designator,
    Expr,
    Intrinsic,
    Opaque,
)
from esharp.ir.queries import INDIRECT, is_constant, is_floating, is_simple_type, scalar_symbol
from esharp.ir.statement_walk import (
    all_statements,
    expressions_in,
    has_entry,
    inner_bodies,
    procedure_scopes,
)
from esharp.ir.statements import Assignment, Do, Forall, If, Jump, Range, Select, Statement, Where
from esharp.ir.walk import children, descendants, with_children
from esharp.records import frozen

# Of the sites that start at each place in the text. None is for one whose steps always run.
Guards = Mapping[int, Sequence[Expr | None]]

_MOST_STATEMENTS = 40  # each is compiled once more
_UNREADABLE = (
    Attribute.POINTER
    | Attribute.OPTIONAL
    | Attribute.VOLATILE
    | Attribute.ALIAS
    | Attribute.GENERATED
)


@frozen
class SmallLoop:
    scope: Scope
    loop: Do
    may_be_large: Expr


def small_loops(program: Program, guards: Guards) -> Iterator[SmallLoop]:
    starts = sorted(guards)

    def holds_sites(loop: Do) -> bool:
        """A loop that is itself the only site is there as it was written, beside its guard."""
        return bisect_right(starts, loop.source.start) < bisect_right(starts, loop.end.start)

    for scope in procedure_scopes(program):
        yield from _in_body(scope, scope.body, guards, holds_sites, is_covered=False)


def _in_body(
    scope: Scope,
    body: Sequence[Statement],
    guards: Guards,
    holds_sites: Callable[[Do], bool],
    *,
    is_covered: bool,
) -> Iterator[SmallLoop]:
    """The outermost such loop, and the innermost ones for when a site beside them is large."""
    for statement in body:
        if not isinstance(statement, Do | If | Select):
            continue
        if isinstance(statement, Do) and not holds_sites(statement):
            continue
        test = None
        if isinstance(statement, Do) and not (is_covered and _has_inner_loop(statement)):
            if test := _test_before(statement, guards):
                yield SmallLoop(scope, statement, test)
        for inner in inner_bodies(statement):
            has_copy = is_covered or test is not None
            yield from _in_body(scope, inner, guards, holds_sites, is_covered=has_copy)


def _has_inner_loop(loop: Do) -> bool:
    return any(isinstance(each, Do) for each in all_statements(loop.body))


def _test_before(loop: Do, guards: Guards) -> Expr | None:
    inside = list(all_statements([loop]))
    if len(inside) > _MOST_STATEMENTS or not all(map(_is_plain, inside)):
        return None
    # Beside a call, a test costs little. And gfortran inlines less if a call is written twice.
    if any(isinstance(each, Call | Opaque) for each in descendants(*expressions_in([loop]))):
        return None
    bounds = _Bounds({each for statement in inside for each in _changed_by(statement)})
    try:
        tests = [
            bounds.most(guard, ranges)
            for start, ranges in _places(loop, {})
            for guard in guards.get(start, ())
        ]
    except _Unbounded:
        return None
    if any(map(_may_overflow, descendants(*tests))):
        return None
    allocated = (make.intrinsic("allocated", LOGICAL, each) for each in bounds.allocatables)
    return make.any_of([*map(make.negated, allocated), *_weakest(tests)]) if tests else None


def _may_overflow(expr: Expr) -> bool:
    """With the end of `do i = 1, huge(i)` in place of `i`, gfortran would refuse `i + 1`."""
    if expr.type.category is not Category.INTEGER or expr.rank or not is_constant(expr):
        return False
    value = integer_value(expr)
    return value is None or abs(value).bit_length() >= 8 * expr.type.kind


def _weakest(tests: Sequence[Expr]) -> list[Expr]:
    """Of the tests `size >= limit` of one size, only that with the lowest limit."""
    limits: dict[Expr, int] = {}
    for test in tests:
        assert isinstance(test, Binary)
        limit = integer_value(test.right) or 0
        limits[test.left] = min(limit, limits.get(test.left, limit))
    return [make.compare(size, ">=", make.integer(limit)) for size, limit in limits.items()]


def _is_plain(statement: Statement) -> bool:
    if isinstance(statement, Forall):
        return not statement.is_concurrent
    return isinstance(statement, Assignment | Do | If | Select | Where | Jump)


def _changed_by(statement: Statement) -> Iterator[Symbol]:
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


def _places(
    statement: Statement, ranges: Mapping[Symbol, Range]
) -> Iterator[tuple[int, Mapping[Symbol, Range]]]:
    """Where a site may start, with the counted loops around it."""
    yield statement.source.start, ranges
    if isinstance(statement, If):
        yield from ((each.source.start, ranges) for each in statement.branches)
    if isinstance(statement, Do) and statement.range:
        ranges = {**ranges, statement.range.variable: statement.range}
    for body in inner_bodies(statement):
        for each in body:
            yield from _places(each, ranges)


class _Unbounded(Exception):
    pass


class _Bounds:
    """Bounds that hold through a loop, and that cannot fault if evaluated before it."""

    def __init__(self, changed: set[Symbol]) -> None:
        self._changed = changed
        self.allocatables: dict[Designator, None] = {}  # whose sizes they read

    def most(self, expr: Expr | None, ranges: Mapping[Symbol, Range], *, up: bool = True) -> Expr:
        """Or with `up` false, the least. A product's factors are extents, so never negative."""
        if expr is None:
            raise _Unbounded
        if is_constant(expr):
            return expr
        if isinstance(expr, Binary) and expr.operator == ".and.":  # the first test is of size
            return self.most(expr.left, ranges)
        if is_floating(expr.type):  # it may trap where the loop would not evaluate it
            raise _Unbounded
        symbol = scalar_symbol(expr)
        if symbol and (counted := ranges.get(symbol)):
            step = integer_value(counted.step) if counted.step else 1
            if step is None:
                raise _Unbounded
            outer = {each: ranges[each] for each in ranges if each is not symbol}
            end = counted.stop if (step > 0) == up else counted.start
            return make.convert(self.most(end, outer, up=up), expr.type)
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
        raise _Unbounded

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
                raise _Unbounded
            if symbol.has(INDIRECT):
                if not is_array or not symbol.rank:
                    raise _Unbounded
                self.allocatables[place] = None
        return place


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
