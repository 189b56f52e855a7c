"""Bounds a polynomial of a loop's unknowns by one of its invariants.

The innermost unknown is replaced by a bound that a fact gives for it, then the next, and so on.
Where `1 <= j <= ny` and `0 <= t <= nx - 1`, the subscript `t + (j - 1) * nx` is at most
`nx * ny - 1`. A bound holds wherever the facts do. It means nothing if the loops have no trips.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from esharp.analysis.fact_systems import most_telling
from esharp.analysis.integer_systems import Budget
from esharp.analysis.integer_values import Fact, Facts, Integers, OneOf, factors_of
from esharp.ir import make
from esharp.ir.expressions import Expr
from esharp.ir.indices import Index, extreme_of, index, never_zero
from esharp.ir.walk import has_at_most

_MOST_CANDIDATES = 3
_MOST_STEPS = 150  # for one bound
_ROWS_OF_A_STEP = 10  # as the budget counts
_MOST_NODES = 150  # of a bound


class Ranges:
    def __init__(self, integers: Integers, is_known: Callable[[Expr], bool], budget: Budget):
        """`is_known`: whether an invariant may stand in a bound."""
        self._integers, self.is_known, self._budget = integers, is_known, budget
        self._latest: dict[Fact, Expr | None] = {}
        self._found: dict[object, list[Index]] = {}
        self._steps = 0
        self.replaced: dict[Expr, None] = {}  # the unknowns whose facts it has used

    def bound(self, value: Index, sign: int, facts: Facts) -> Index | None:
        """What the value never exceeds; or with a `sign` of -1, never falls below."""
        found = self.upper_bounds(value * sign, facts)
        return extreme_of([each * sign for each in found], -sign) if found else None

    def upper_bounds(self, value: Index, facts: Facts) -> list[Index]:
        self._steps = _MOST_STEPS
        # Subscripts that differ by a constant share the work.
        constant = sum(multiple for multiple, factors in value.terms if not factors)
        found = self._upper(value - constant, most_telling(facts))
        return [each + constant for each in found if has_at_most(each.expr(), _MOST_NODES)]

    def _upper(self, value: Index, facts: Facts) -> list[Index]:
        unknown = self._integers.latest(value.factors())
        if unknown is None:
            return [value] if all(map(self.is_known, value.factors())) else []
        if (key := (value.key, facts)) not in self._found:
            self._steps -= 1
            if self._steps < 0 or self._budget.rows < 0:
                return []
            self._found[key] = []  # a fact may lead back here
            self.replaced[unknown] = None
            about = [each for each in facts if self._latest_in(each) is unknown]
            about += self._integers.definitions.get(unknown, ())
            self._found[key] = self._by_facts(value, unknown, about, facts)
        return self._found[key]

    def _latest_in(self, fact: Fact) -> Expr | None:
        if fact not in self._latest:
            self._latest[fact] = self._integers.latest(factors_of(fact))
        return self._latest[fact]

    def _by_facts(
        self, value: Index, unknown: Expr, about: list[Fact], facts: Facts
    ) -> list[Index]:
        line = value.split(unknown)
        if line is None or not self._budget.allows(_ROWS_OF_A_STEP + len(about)):
            return []
        multiple, rest = line
        ends = list(_ends(unknown, about))
        found: list[Index] = []
        if multiple.constant and (quotients := self._quotients(unknown, facts)):
            most = extreme_of([each * multiple for each in quotients], 1)
            found += (most + each for each in self._upper(rest, facts))
        for coefficient, fact in ends:  # adding a fact can only raise the value
            if (times := _ratio(multiple, coefficient)) and times < 0:
                found += self._upper(value - fact * times, facts)
            elif multiple.constant and (n := coefficient.constant) and multiple.constant * n < 0:
                room = fact - coefficient * unknown
                for most in self._upper(room, facts)[:1]:
                    part = _quotient(most, abs(n)) * abs(multiple.constant)
                    found += (part + each for each in self._upper(rest, facts))
        if not found and multiple.constant is None:
            found = self._at_the_ends(multiple, rest, unknown, ends, facts)
        for choice in (x for x in about if isinstance(x, OneOf) and not x.not_zero):
            if found and self._integers.operations.get(unknown, ("",))[0] != "mod":
                break  # only a remainder has a better bound for each sign
            plain: list[Fact] = [each for each in about if isinstance(each, Index)]
            cases = []
            for case in choice.cases:
                own = [each for each in case if unknown in factors_of(each)]
                others = tuple(each for each in case if each not in own)
                cases.append(self._by_facts(value, unknown, plain + own, facts + others))
                if not cases[-1]:
                    break
            found += _greatest(cases)
        return _least(found)

    def _quotients(self, unknown: Expr, facts: Facts) -> list[Index]:
        """If it is divided by an invariant, its values at both ends of the dividend's range."""
        name, operands = self._integers.operations.get(unknown, ("", ()))
        if (
            name not in ("/", "quotient")
            or operands[1].constant
            or self._integers.moves(operands[1])
        ):
            return []
        ends = [[x * sign for x in self._upper(operands[0] * sign, facts)] for sign in (-1, 1)]
        if not all(ends) or not all(map(self.is_known, operands[1].factors())):
            return []
        divisor = never_zero(operands[1].expr())
        tightest = (extreme_of(each, sign) for each, sign in zip(ends, (1, -1), strict=True))
        return [index(make.binary("/", each.expr(), divisor)) for each in tightest]

    def _at_the_ends(
        self,
        multiple: Index,
        rest: Index,
        unknown: Expr,
        ends: Sequence[tuple[Index, Index]],
        facts: Facts,
    ) -> list[Index]:
        """The value is linear in the unknown, so it is greatest at one end of its range."""
        sides = []
        for sign in (1, -1):
            if _is_not_negative(multiple * -sign, facts):
                continue
            limits = (fact * sign + unknown for c, fact in ends if c.constant == -sign)
            sides.append([y for x in limits for y in self._upper(rest + multiple * x, facts)])
        return _greatest([_least(each) for each in sides])


def _ends(unknown: Expr, about: Sequence[Fact]) -> Iterator[tuple[Index, Index]]:
    """The plain facts, each with its multiple of the unknown. `x >= 0` and `x /= 0` make one."""
    gaps = [each.not_zero for each in about if isinstance(each, OneOf) and each.not_zero]
    excluded = {x.key for gap in gaps for x in (gap, gap * -1)}
    for fact in about:
        if isinstance(fact, Index) and (line := fact.split(unknown)) and line[0].terms:
            while fact.key in excluded:
                fact -= 1
            yield line[0], fact


def _quotient(value: Index, divisor: int) -> Index:
    """Rounded down, or else towards 0."""
    if value.constant is not None:
        return index(value.constant // divisor)
    return index(make.binary("/", value.expr(), make.integer(divisor)))


def _ratio(first: Index, second: Index) -> int | None:
    """If the first is a whole multiple of the second."""
    if len(first.terms) != len(second.terms):
        return None
    size = max(abs(m) for m, _ in first.terms) // max(abs(m) for m, _ in second.terms)
    return next((n for n in (-size, size) if n and first.key == (second * n).key), None)


def _is_not_negative(value: Index, facts: Facts) -> bool:
    """Whether the facts show it at a glance."""

    def follows(each: Index) -> bool:
        gaps = ((each - x).constant for x in facts if isinstance(x, Index) and len(x.terms) < 4)
        return any(gap is not None and gap >= 0 for gap in gaps)

    if all(multiple > 0 for multiple, _ in value.terms):
        if all(follows(index(each)) for each in set(value.factors())):
            return True
    return follows(value)


def _least(bounds: Sequence[Index]) -> list[Index]:
    """Without those that exceed another by a constant."""
    best: dict[object, tuple[int, Index]] = {}
    for each in bounds:
        constant = sum(multiple for multiple, factors in each.terms if not factors)
        key = (each - constant).key
        if key not in best or constant < best[key][0]:
            best[key] = constant, each
    return [each for _, each in islice(best.values(), _MOST_CANDIDATES)]


def _greatest(cases: Sequence[Sequence[Index]]) -> list[Index]:
    """Bounds that hold in all cases, given some for each."""
    if not cases or not all(cases):
        return []
    if len(cases) == 1:
        return list(cases[0])
    return [extreme_of([extreme_of(each, -1) for each in cases], 1)]
