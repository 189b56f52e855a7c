"""The integers of a loop as polynomials, and what is known of their factors.

A factor is an *invariant*, which is an expression that the loop cannot change, or an *unknown*,
which may differ from trip to trip. An operation that is no sum or product becomes a factor with a
definition. So `min(i + 1, n)` is an unknown `m` with these facts:

    i + 1 - m >= 0,    n - m >= 0,    and either m - i - 1 >= 0 or m - n >= 0

Like gfortran's optimiser, we take sums not to overflow. Arithmetic in a narrow kind does wrap
round in working programs, and so do the products of a hash, so nothing is deduced from those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import INDEX, Category, Symbol
from esharp.ir.expressions import Binary, Designator, Expr, Intrinsic, Unary
from esharp.ir.indices import Index, Operand, index
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import children, has_at_most, symbols_in, with_children
from esharp.records import frozen_unique, remembered

Values = Mapping[Symbol, Index]  # of the scalars that the loop defines

_MOST_TERMS, _MOST_DEGREE, _MOST_NODES = 48, 5, 80
# A greater multiple may be meant to overflow: in a dividend of 32 bits, and anywhere else.
_TAME_IN_A_HASH, _TAME = 16, 1 << 20
_LONGEST_CHAIN = 3  # of choices whose cases are kept
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "/=": "==", "==": "/="}
_DIVISIONS = ("/", "quotient", "mod", "remainder", "modulo", "wrap")


@frozen_unique
class OneOf:
    """All the facts of at least one case hold."""

    cases: tuple[Facts, ...]
    not_zero: Index | None = None  # if that is all that it says

    @cached_property
    def factors(self) -> list[Expr]:
        return list({x: None for case in self.cases for each in case for x in factors_of(each)})


Fact = Index | OneOf  # a polynomial is at least 0
Facts = tuple[Fact, ...]


def factors_of(fact: Fact) -> Iterable[Expr]:
    return fact.factors() if isinstance(fact, Index) else fact.factors


def equal(first: Operand, second: Operand) -> Facts:
    gap = index(first) - second
    return gap, gap * -1


def within(value: Index, low: Operand, high: Operand) -> Facts:
    return value - low, index(high) - value


class Integers:
    def __init__(
        self,
        varies: Callable[[Expr], bool],
        is_steady: Callable[[Designator], bool],
        outer_value: Callable[[Symbol], Expr | None],
    ) -> None:
        """`is_steady`: no trip stores to that array. `outer_value`: of a name from the host."""
        self._varies, self._is_steady, self._outer_value = varies, is_steady, outer_value
        self.depth = 0  # how many loops are around the step that is being read
        # Each unknown, with the depth at which it changes, and its number.
        self.ranks: dict[Expr, tuple[int, int]] = {}
        self.definitions: dict[Expr, Facts] = {}
        self.operations: dict[Expr, tuple[str, Sequence[Index]]] = {}
        self.elements: dict[Expr, Designator] = {}  # the unknowns that are read from steady arrays
        self.has_short_product = False  # in 32 bits, so that a subscript might wrap round
        self._factors: dict[object, Index] = {}
        self._known: dict[object, Index] = {}
        self._guesses = 0
        self._chains: dict[Expr, int] = {}  # how many choices of a path lead to a value
        self._hulls: dict[Expr, tuple[Index, int, int]] = {}

    def unknown(self, name: str = "value", depth: int | None = None) -> Designator:
        new = make.variable(make.generated(name, INDEX))
        self.ranks[new] = self.depth if depth is None else depth, len(self.ranks)
        return new

    def moves(self, value: Index) -> bool:
        return any(each in self.ranks for each in value.factors())

    def depth_of(self, *values: Index) -> int:
        ranks = (self.ranks.get(each) for value in values for each in value.factors())
        return max((each[0] for each in ranks if each), default=0)

    def latest(self, factors: Iterable[Expr]) -> Expr | None:
        """The innermost unknown."""
        unknowns = (each for each in factors if each in self.ranks)
        return max(unknowns, key=self.ranks.__getitem__, default=None)

    def of(self, expr: Expr, values: Values) -> Index:
        if (symbol := scalar_symbol(expr)) and symbol in values:
            return values[symbol]
        key = expr, frozenset((x, values[x]) for x in symbols_in(expr) if x in values)
        if key in self._known:
            return self._known[key]
        guesses = self._guesses
        result = self._polynomial(expr, values)
        if guesses == self._guesses:
            self._known[key] = result
        return result

    def facts_of(self, condition: Expr, values: Values, *, holds: bool) -> Facts:
        if isinstance(condition, Unary):
            holds = holds != (condition.operator == ".not.")
            return self.facts_of(condition.operand, values, holds=holds)
        if not isinstance(condition, Binary):
            return ()
        sides, operator = (condition.left, condition.right), condition.operator
        if operator in (".and.", ".or."):
            first, second = (self.facts_of(each, values, holds=holds) for each in sides)
            if holds == (operator == ".and."):
                return first + second
            return (OneOf((first, second)),) if first and second else ()
        if operator not in _OPPOSITES or not all(map(_is_integer, sides)):
            return ()
        gap = self.of(sides[0], values) - self.of(sides[1], values)
        if not _is_tame(gap, _TAME):
            return ()
        operator = operator if holds else _OPPOSITES[operator]
        if operator == "/=":
            return (OneOf(((gap - 1,), (gap * -1 - 1,)), gap),)
        if operator == "==":
            return equal(gap, 0)
        return ((gap if ">" in operator else gap * -1) - int("=" not in operator),)

    def one_of(self, cases: Sequence[tuple[Facts, Index]], name: str = "value") -> Index:
        """A value that depends on the path."""
        self._guesses += 1
        new = self.unknown(name)
        earlier = (self._chains.get(x, 0) for _, value in cases for x in value.factors())
        self._chains[new] = 1 + max(earlier, default=0)
        hull = self._hull(new, [value for _, value in cases])
        if hull and self._chains[new] > _LONGEST_CHAIN:
            self.definitions[new] = hull
        else:
            self.definitions[new] = (OneOf(tuple((*facts, *equal(new, x)) for facts, x in cases)),)
        return index(new)

    def operation(self, name: str, operands: Sequence[Index]) -> Index:
        if (key := (name, *(each.key for each in operands))) in self._factors:
            return self._factors[key]
        expressions = [each.expr() for each in operands]
        factor: Expr = make.intrinsic(name, INDEX, *expressions)
        factor = make.binary(name, *expressions) if name == "/" else factor
        if all(each.constant is not None for each in operands):
            if (constant := integer_value(factor)) is not None:
                return index(constant)
        if any(map(self.moves, operands)) or not has_at_most(factor, _MOST_NODES):
            factor = self.unknown(name, self.depth_of(*operands))
        self._factors[key] = result = index(factor)
        self.operations[factor] = name, operands
        self.definitions[factor] = self._definition(name, result, operands)
        return result

    def _hull(self, new: Expr, values: Sequence[Index]) -> Facts:
        """If they are all one value plus constants, as after many a `if (c) k = k + 1`."""
        reaches = []
        for value in values:
            inner = (x for x in value.factors() if x in self._hulls)
            if (factor := next(inner, None)) and (more := (value - factor).constant) is not None:
                base, low, high = self._hulls[factor]
                reaches.append((base, low + more, high + more))
            else:
                reaches.append((value, 0, 0))
        base = reaches[0][0]
        ends = [(each + end - base).constant for each, *both in reaches for end in both]
        if len(known := [each for each in ends if each is not None]) < len(ends):
            return ()
        self._hulls[new] = base, min(known), max(known)
        return within(index(new), base + min(known), base + max(known))

    def _guess(self) -> Index:
        self._guesses += 1
        return index(self.unknown())

    def _polynomial(self, expr: Expr, values: Values) -> Index:
        if not _is_integer(expr) or _has_narrow_arithmetic(expr):
            return self._guess()
        self.has_short_product |= _has_short_product(expr)
        total = index(0)
        for multiple, factors in index(expr).terms:
            term = index(multiple)
            for each in factors:
                term *= self._factor(each, values)
                if len(term.terms) > _MOST_TERMS:
                    return self._guess()
            total += term
        is_large = any(len(factors) > _MOST_DEGREE for _, factors in total.terms)
        return self._guess() if is_large or len(total.terms) > _MOST_TERMS else total

    def _factor(self, expr: Expr, values: Values) -> Index:
        if symbol := scalar_symbol(expr):
            if symbol in values:
                return values[symbol]
            if (value := self._outer_value(symbol)) and not self._varies(value):
                return self.of(value, {})
        name = expr.name if isinstance(expr, Intrinsic) else ""
        name = expr.operator if isinstance(expr, Binary) else name
        inner = children(expr)
        if name == "merge":
            if self._varies(expr):
                paths = [self.facts_of(inner[2], values, holds=each) for each in (True, False)]
                return self.one_of([(paths[n], self.of(inner[n], values)) for n in (0, 1)])
        elif all(map(_is_integer, inner)):
            if name == "**" and integer_value(inner[1]) == 2:
                return self.of(make.binary("*", inner[0], inner[0]), values)
            if name in ("min", "max", "abs", "iand", *_DIVISIONS):
                operands = [self.of(each, values) for each in inner]
                is_hash = self.has_short_product and name in ("mod", "modulo")
                most = _TAME_IN_A_HASH if is_hash else _TAME
                if all(_is_tame(each, most) for each in operands):
                    return self.operation(name, operands)
                if not self._varies(expr):
                    return index(expr)
                # The bounds of a remainder hold whatever was divided.
                tamed = [x if _is_tame(x, most) else self._stand_in(x) for x in operands]
                return self.operation(name, tamed)
        if not self._varies(expr):
            return index(expr)
        if isinstance(expr, Designator) and self._is_steady(expr) and not expr.substring:
            return self._element(expr, values)
        return self._guess()

    def _stand_in(self, value: Index) -> Index:
        """For a value that may have wrapped round."""
        if value.key not in self._factors:
            self._factors[value.key] = index(self.unknown(depth=self.depth_of(value)))
        return self._factors[value.key]

    def _element(self, place: Designator, values: Values) -> Index:
        subscripts = [self.of(each, values) for each in children(place)]
        key = (*(part.symbol for part in place.parts), *(each.key for each in subscripts))
        if key not in self._factors:
            remaining = iter(subscripts)
            factor = resolved = with_children(place, lambda _: next(remaining).expr())
            if any(map(self.moves, subscripts)) or not has_at_most(resolved, _MOST_NODES):
                assert isinstance(resolved, Designator)
                factor = self.unknown(place.parts[-1].symbol.name, self.depth_of(*subscripts))
                self.elements[factor] = resolved
            self._factors[key] = index(factor)
        return self._factors[key]

    def _definition(self, name: str, result: Index, operands: Sequence[Index]) -> Facts:
        first = operands[0]
        if name in ("min", "max", "abs"):
            options = [first, first * -1] if name == "abs" else operands
            gaps = [(result - each) * (-1 if name == "min" else 1) for each in options]
            sign = [result] if name == "abs" else []
            return *sign, *gaps, OneOf(tuple((each * -1,) for each in gaps))
        divisor = operands[1].constant
        if name == "iand":
            if divisor is None or divisor < 0:
                return ()
            if divisor & (divisor + 1):
                return within(result, 0, divisor)
            name, divisor = "modulo", divisor + 1
        if not divisor:
            return self._of_any_divisor(name, result, first, operands[1])
        most, multiples = abs(divisor) - 1, result
        if name not in ("/", "quotient"):
            multiples = index(self.unknown("multiples", depth=0))
        rest = first - multiples * divisor
        facts = () if multiples is result else equal(result, rest)
        rest = rest if multiples is result else result
        if name not in ("/", "mod"):
            return *facts, *within(rest, *((0, most) if divisor > 0 else (-most, 0)))
        signs = (first, rest), (first * -1 - 1, rest * -1, rest - first)
        return *facts, *within(rest, -most, most), OneOf(signs)

    def _of_any_divisor(self, name: str, result: Index, first: Index, divisor: Index) -> Facts:
        if name in ("remainder", "wrap"):
            return within(result, 0, divisor - 1)
        if name == "modulo":
            return (OneOf((within(result, 0, divisor - 1), within(result, divisor + 1, 0))),)
        if name == "mod":
            most = self.operation("abs", [divisor]) - 1
            signs = within(result, 0, first), (first * -1 - 1, *within(result, first, 0))
            return *within(result, most * -1, most), OneOf(signs)
        size = self.operation("abs", [first])
        return within(result, index(0) if name == "quotient" else size * -1, size)


def _is_tame(value: Index, most: int) -> bool:
    return all(abs(multiple) <= most for multiple, factors in value.terms if factors)


def _is_integer(expr: Expr) -> bool:
    return expr.type.category is Category.INTEGER and not expr.rank


@remembered
def _has_narrow_arithmetic(expr: Expr) -> bool:
    if isinstance(expr, Designator) or not _is_integer(expr):
        return False
    if isinstance(expr, Binary | Unary) and expr.type.kind < 4:
        return integer_value(expr) is None
    return any(map(_has_narrow_arithmetic, children(expr)))


@remembered
def _has_short_product(expr: Expr) -> bool:
    if isinstance(expr, Binary) and expr.operator == "*" and expr.type.kind < 8:
        return True
    return not isinstance(expr, Designator) and any(map(_has_short_product, children(expr)))
