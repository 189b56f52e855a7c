"""Asks whether facts can hold together, in one trip of a loop or in two.

Each trip has its own copy of each unknown, and the two share the invariants. A product counts as
one more unknown. A fact with several cases is left out at first, and its cases are tried one by one
only if the rest has a solution.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import field

from esharp.analysis.integer_systems import Budget, Linear, combined, may_have_solution
from esharp.analysis.integer_values import Fact, Facts, Integers, OneOf
from esharp.ir.expressions import Expr
from esharp.ir.indices import Factors, Index
from esharp.records import mutable

_MOST_SPLITS = 6  # facts whose cases are tried, on the way to one solution
_MOST_DEFINITIONS = 40
_OUTER_FACTS, _INNER_FACTS = 48, 8  # of a long path, those that are used


@mutable
class System:
    zero: list[Linear] = field(default_factory=list)
    not_negative: list[Linear] = field(default_factory=list)
    choices: list[tuple[OneOf, int]] = field(default_factory=list)  # each with its trip
    defined: set[tuple[Expr, int]] = field(default_factory=set)

    def plus(self, zero: Sequence[Linear] = (), not_negative: Sequence[Linear] = ()) -> System:
        rows = [*self.not_negative, *not_negative]
        return System([*self.zero, *zero], rows, list(self.choices), set(self.defined))


def most_telling(facts: Facts) -> Facts:
    if len(facts) <= 2 * _INNER_FACTS:
        return facts
    plain = [each for each in facts[:-_INNER_FACTS][: 2 * _OUTER_FACTS] if isinstance(each, Index)]
    return (*plain[:_OUTER_FACTS], *facts[-_INNER_FACTS:])


class Systems:
    def __init__(self, integers: Integers) -> None:
        self._integers = integers
        self._numbers: dict[object, int] = {}
        self._invariants: dict[Hashable, Factors] = {}  # by their numbers
        self._rows: dict[tuple[Index, int], Linear] = {}

    def row(self, value: Index, trip: int) -> Linear:
        if (value, trip) not in self._rows:
            row: Linear = {
                self._number(factors, trip): multiple for multiple, factors in value.terms
            }
            self._rows[value, trip] = row
        return self._rows[value, trip]

    def is_of_a_trip(self, unknown: Hashable) -> bool:
        return unknown is not None and unknown not in self._invariants

    def polynomial(self, row: Linear) -> Index:
        """Of a row that has only invariants."""
        return Index((m, () if x is None else self._invariants[x]) for x, m in row.items())

    def add(self, system: System, facts: Iterable[Fact], trip: int) -> None:
        pending = list(facts)
        for fact in pending:  # grows as we go
            if isinstance(fact, OneOf):
                system.choices.append((fact, trip))
                continue
            row = self.row(fact, trip)
            # Two facts that say `>= 0` and `<= 0` stand side by side, and make an equation.
            if system.not_negative and not combined((1, row), (1, system.not_negative[-1])):
                system.zero.append(system.not_negative.pop())
            else:
                system.not_negative.append(row)
            pending += self._new_definitions(system, fact, trip)

    def define(self, system: System, value: Index, trip: int) -> None:
        self.add(system, self._new_definitions(system, value, trip), trip)

    def may_hold(self, facts: Facts | list[Fact], budget: Budget) -> bool:
        self.add(system := System(), most_telling(tuple(facts))[::-1], 0)
        return self.is_solvable(system, budget)

    def is_solvable(self, system: System, budget: Budget, splits: int = _MOST_SPLITS) -> bool:
        if not may_have_solution(system.zero, system.not_negative, budget):
            return False
        if not system.choices or not splits or budget.rows < 0:
            return True
        choice, trip = system.choices[0]
        for case in choice.cases:
            narrower = system.plus()
            others, narrower.choices = narrower.choices[1:], []
            self.add(narrower, most_telling(case), trip)
            narrower.choices += others
            if self.is_solvable(narrower, budget, splits - 1):
                return True
        return False

    def _new_definitions(self, system: System, value: Index, trip: int) -> list[Fact]:
        found: list[Fact] = []
        for factor in value.factors():
            key = factor, trip if factor in self._integers.ranks else -1
            if key not in system.defined and len(system.defined) < _MOST_DEFINITIONS:
                if definition := self._integers.definitions.get(factor):
                    system.defined.add(key)
                    found += definition
        return found

    def _number(self, factors: Factors, trip: int) -> int | None:
        if not factors:
            return None
        product = Index([(1, factors)])
        moves = self._integers.moves(product)
        number = self._numbers.setdefault((product.key, trip if moves else -1), len(self._numbers))
        if not moves:
            self._invariants[number] = factors
        return number
