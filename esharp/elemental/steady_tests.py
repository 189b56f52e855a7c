"""Makes a test once before a loop, in place of one that each of its trips would have to make.

    do i = 1, n
      work = a(:, i)        ! allocates nothing if size(work) == size(a, 1)

If the test fails, the user's loop runs. It must have the same answer in each trip, so its variables
are noted, and the loop is refused once it turns out to store to one.
"""

from __future__ import annotations

from collections.abc import Iterable

from esharp.analysis.overlap import may_meet
from esharp.elemental.builder import Builder
from esharp.ir.entities import Attribute
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.queries import INDIRECT, divisor_of, scalar_symbol, subject_of
from esharp.ir.walk import children, with_children
from esharp.reasons import Refusal

_NOT_AT_HAND = Attribute.GENERATED | Attribute.OPTIONAL


def without_lets(b: Builder, expr: Expr) -> Expr:
    """It has the same value only if its variables still have theirs."""
    if (symbol := scalar_symbol(expr)) and symbol in b.let_values:
        return without_lets(b, b.let_values[symbol])
    return with_children(expr, lambda each: without_lets(b, each))


def require_steady(b: Builder, tests: Iterable[Expr], otherwise: Refusal) -> None:
    """The tests are lowered, and are made in their order."""
    for test in (without_lets(b, each) for each in tests):
        pending = [test]
        for expr in pending:  # grows as we go
            place = subject_of(expr) or (expr if isinstance(expr, Designator) else None)
            if isinstance(expr, Call) or divisor_of(expr) or not b.outlook.can_test:
                raise otherwise
            if place is None:
                pending += children(expr)
                continue
            # Nothing may fault before the loop, which may have no trip.
            way = place.parts if place is expr else place.parts[:-1]
            is_behind = any(each.symbol.has(INDIRECT) for each in way)
            if is_behind or children(place) or place.root.has(_NOT_AT_HAND):
                raise otherwise
            if place is expr:
                b.steady.setdefault(place, otherwise)
        b.conditions[test] = None


def check_steady(b: Builder) -> None:
    for place, refusal in b.steady.items():
        if any(may_meet(each, place) for each in b.stored):
            raise refusal
