"""Index arithmetic as polynomials, so that bounds cancel and subscripts can be compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, INTEGER, Attribute, Category, Shape, Type
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Literal, Unary
from esharp.ir.walk import children
from esharp.records import kept, remembered

Factors = tuple[Expr, ...]
Term = tuple[int, Factors]
_ONE: list[Term] = [(1, ())]
_MOST_TERMS = 64  # a larger product is not multiplied out


class Index:
    """A sum of integer multiples of products of factors. A factor is any other expression."""

    def __init__(self, terms: Iterable[Term] = (), plus: Index | None = None) -> None:
        """The terms come after those of `plus`, which need not be merged again."""
        merged: dict[object, Term] = dict(plus._merged) if plus else {}
        may_cancel = False
        for term in terms:
            multiple, factors = term
            key = factors if len(factors) < 2 else _in_any_order(factors)
            if before := merged.get(key):
                multiple += before[0]
                term = multiple, before[1]
            merged[key] = term
            may_cancel = may_cancel or not multiple
        if may_cancel:
            merged = {key: term for key, term in merged.items() if term[0]}
        self.terms = list(merged.values())
        self._merged: dict[object, Term] = merged

    def __add__(self, other: Operand) -> Index:
        added = index(other)
        if not self.terms or not added.terms:
            return self if self.terms else added
        return Index(added.terms, plus=self)

    def __sub__(self, other: Operand) -> Index:
        return Index([(-multiple, factors) for multiple, factors in index(other).terms], plus=self)

    def __mul__(self, other: Operand) -> Index:
        right = index(other)
        if right.terms == _ONE or self.terms == _ONE:
            return self if right.terms == _ONE else right
        return Index([(m * n, a + b) for m, a in self.terms for n, b in right.terms])

    @property
    def constant(self) -> int | None:
        if not self.terms:
            return 0
        return self.terms[0][0] if len(self.terms) == 1 and not self.terms[0][1] else None

    @kept
    def key(self) -> object:
        """Equal for two that are the same polynomial."""
        return frozenset((key, term[0]) for key, term in self._merged.items())

    def factors(self) -> Iterator[Expr]:
        return (factor for _, factors in self.terms for factor in factors)

    def split(self, factor: Expr) -> tuple[Index, Index] | None:
        """The `m` and `r` of `m * factor + r`; None if it has a power of the factor."""
        multiple: list[Term] = []
        rest: list[Term] = []
        for number, factors in self.terms:
            others = tuple(each for each in factors if each != factor)
            if len(others) < len(factors) - 1:
                return None
            (multiple if len(others) < len(factors) else rest).append((number, others))
        return Index(multiple), Index(rest)

    def with_factors(self, rewrite: Callable[[Expr], Expr]) -> Index:
        terms = []
        for multiple, factors in self.terms:
            terms += (product(map(rewrite, factors)) * multiple).terms
        return Index(terms)

    def expr(self) -> Expr:
        result: Expr | None = None
        for multiple, factors in sorted(self.terms, key=lambda term: (not term[1], term[0] < 0)):
            size = multiple if result is None else abs(multiple)
            operands = list(factors) if size == 1 and factors else [make.integer(size), *factors]
            term = operands[0]
            for operand in operands[1:]:
                term = Binary(INDEX, 0, "*", term, operand)
            sign = "+" if multiple > 0 else "-"
            result = term if result is None else Binary(INDEX, 0, sign, result, term)
        return make.convert(result or make.ZERO, INDEX)


def _in_any_order(factors: Factors) -> object:
    distinct = frozenset(factors)
    return distinct if len(distinct) == len(factors) else frozenset(Counter(factors).items())


Operand = Index | Expr | int


def index(value: Operand) -> Index:
    """Takes the arithmetic not to overflow, as it cannot in a valid subscript."""
    if isinstance(value, Index):
        return value
    return _of_number(value) if isinstance(value, int) else _polynomial(value)


@lru_cache(maxsize=1024, typed=True)
def _of_number(value: int) -> Index:
    return Index([(value, ())])


@remembered
def _polynomial(value: Expr) -> Index:
    if isinstance(value, Binary) and value.operator in ("+", "-", "*"):
        left, right = index(value.left), index(value.right)
        if value.operator != "*":
            return left + right if value.operator == "+" else left - right
        if len(left.terms) * len(right.terms) <= _MOST_TERMS:
            return left * right
    if isinstance(value, Unary):
        return index(value.operand) * (-1 if value.operator == "-" else 1)
    if isinstance(value, Intrinsic) and (source := _same_value(value)):
        return index(source)
    constant = integer_value(value)
    return Index([(1, (value,))]) if constant is None else index(constant)


def _same_value(call: Intrinsic) -> Expr | None:
    source = call.arguments[0]
    if source is None or source.type.category is not Category.INTEGER:
        return None
    widens = call.name == "int" and source.type.kind <= call.type.kind
    return source if widens or call.name == "narrow" else None


def product(operands: Iterable[Operand]) -> Index:
    result = index(1)
    for operand in operands:
        result *= operand
    return result


def same(left: Operand, right: Operand) -> bool:
    return not (index(left) - right).terms


def narrowed(value: Operand, to: Type) -> Expr:
    expr = index(value).expr()
    if to == INDEX or isinstance(expr, Literal):
        return make.convert(expr, to)
    return make.intrinsic("narrow", to, expr)


def trip_count(start: Operand, stop: Operand, step: Operand) -> Expr:
    stride, span = index(step), index(stop) - start + step
    if stride.constant in (1, -1):
        return at_least_zero(span * stride)
    if stride.constant and span.constant is not None:
        return make.integer(max(span.constant // stride.constant, 0))
    divisor = stride.expr()
    if stride.constant is None:  # gfortran often does not divide, and so allows a stride of 0
        divisor = never_zero(divisor)
    return at_least_zero(make.binary("/", span.expr(), divisor))


def never_zero(divisor: Expr) -> Expr:
    return make.merge(make.ONE, divisor, make.compare(divisor, "==", make.ZERO))


def is_never_zero(divisor: Expr) -> bool:
    is_merge = isinstance(divisor, Intrinsic) and divisor.name == "merge"
    return is_merge and divisor == never_zero(children(divisor)[1])


def at_least_zero(value: Operand) -> Expr:
    if isinstance(value, int):
        return make.integer(max(value, 0))
    expr = index(value).expr()
    if isinstance(expr, Literal):
        return make.integer(max(int(expr.value), 0))
    if isinstance(expr, Intrinsic) and (expr.name == "size" or unclamped(expr) is not expr):
        return expr
    return make.intrinsic("max", INDEX, expr, make.ZERO)


def unclamped(count: Expr) -> Expr:
    """Undoes `at_least_zero`."""
    match count:
        case Intrinsic(name="max", arguments=(Expr() as value, make.ZERO)):
            return value
    return count


def extreme_of(values: Iterable[Index], sign: int) -> Index:
    """The greatest; or with a `sign` of -1, the least."""
    kept: list[Index] = []
    for value in values:
        if all((gap := (value - each).constant) is None or gap * sign > 0 for each in kept):
            kept = [*(each for each in kept if (value - each).constant is None), value]
    if len(kept) == 1:
        return kept[0]
    name = "max" if sign > 0 else "min"
    return index(make.intrinsic(name, INDEX, *(each.expr() for each in kept)))


def offset(positions: Sequence[Operand], extents: Sequence[Operand]) -> Index:
    """How many elements come before the one at these positions, which count from 1."""
    result, stride = index(0), index(1)
    for axis, position in enumerate(positions):
        if axis:
            stride *= extents[axis - 1]
        result += (index(position) - 1) * stride
    return result


def lower_bound(whole: Designator, axis: int) -> Expr:
    symbol = whole.parts[-1].symbol
    declared = symbol.dimensions[axis].lower
    if declared is not None and symbol.shape is not Shape.DEFERRED:
        if symbol.has(Attribute.GENERATED):
            return declared
        if (constant := integer_value(declared)) is not None:
            return make.integer(constant)
    return _inquiry("lbound", whole, axis)


def extent(whole: Designator, axis: int) -> Expr:
    """Not valid for the last dimension of an assumed-size array."""
    symbol = whole.parts[-1].symbol
    lower, upper = symbol.dimensions[axis].lower, symbol.dimensions[axis].upper
    if lower is not None and upper is not None:
        if symbol.has(Attribute.GENERATED) and lower == make.ONE:
            return upper
        first, last = integer_value(lower), integer_value(upper)
        if first is not None and last is not None:
            return at_least_zero(last - first + 1)
        if symbol.has(Attribute.GENERATED):
            return trip_count(lower, upper, 1)
    return _inquiry("size", whole, axis)


def _inquiry(name: str, whole: Designator, axis: int) -> Expr:
    array = replace(whole, span=None) if whole.span else whole
    return make.intrinsic(name, INDEX, array, make.integer(axis + 1, INTEGER))
