"""Decides whether some linear constraints have a solution in integers.

isl, the integer set library, gives the answer. But it takes a tenth of a second to import, and
each file of a build would pay that. So we first take out the unknowns ourselves, one by one: an
equation by substitution, and an inequality by pairing lower with upper bounds. For stencils,
strides, triangles and red-black orders, that leaves nothing to ask.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence

# The coefficient of each unknown, none of them 0. The constant term has the key None.
Linear = dict[Hashable, int]

MOST_OPERATIONS = 20_000  # as isl counts them. The clock must not decide what is parallel.
_MOST_PAIRS = 36  # of a lower and an upper bound, that may take the place of an unknown
_COST_OF_ISL = 2_000  # in rows


class Budget:
    """The work that is left for one loop, in rows of constraints."""

    def __init__(self, rows: int) -> None:
        self.rows = rows

    def allows(self, rows: int) -> bool:
        self.rows -= rows
        return self.rows >= 0


class _NoSolution(Exception):
    pass


def combined(*terms: tuple[int, Linear]) -> Linear:
    """The sum of these multiples."""
    total: Linear = {}
    for multiple, linear in terms:
        for unknown, coefficient in linear.items():
            total[unknown] = total.get(unknown, 0) + multiple * coefficient
    return {unknown: coefficient for unknown, coefficient in total.items() if coefficient}


def may_have_solution(
    zero: Sequence[Linear], not_negative: Sequence[Linear], budget: Budget
) -> bool:
    """The answer is exact, except that it is True if the budget or isl's own runs out."""
    if not budget.allows(len(zero) + len(not_negative)):
        return True
    try:
        rows = _without_equations(zero, not_negative, _any)
        if not (rows := _eliminated(rows, _any, budget, is_exact=True)):
            return True
        _eliminated(rows, _any, budget, is_exact=False)
    except _NoSolution:
        return False
    return _has_small_solution(rows, budget) or not budget.allows(_COST_OF_ISL) or _ask_isl(rows)


def shadow(
    zero: Sequence[Linear],
    not_negative: Sequence[Linear],
    may_go: Callable[[Hashable], bool],
    budget: Budget,
) -> list[Linear]:
    """Rows with none of the unknowns that `may_go`, which are at least 0 in each solution."""
    budget.allows(len(zero) + len(not_negative))
    try:
        rows = _without_equations(zero, not_negative, may_go)
        rows = _eliminated(rows, may_go, budget, is_exact=False)
    except _NoSolution:
        return [{None: -1}]
    return [row for row in rows if not any(x is not None and may_go(x) for x in row)]


def _any(_: Hashable) -> bool:
    return True


def _divisor(row: Linear) -> int:
    return math.gcd(*[coefficient for x, coefficient in row.items() if x is not None])


def _without_equations(
    zero: Sequence[Linear], not_negative: Sequence[Linear], may_go: Callable[[Hashable], bool]
) -> list[Linear]:
    equations, rows = list(zero), list(not_negative)
    while equations:
        equation = equations.pop()
        divisor, constant = _divisor(equation), equation.get(None, 0)
        if constant % divisor if divisor else constant:
            raise _NoSolution
        if not divisor:
            continue
        equation = {x: coefficient // divisor for x, coefficient in equation.items()}
        free = [x for x in equation if x is not None and may_go(x)]
        x = min(free, key=lambda each: abs(equation[each]), default=None)
        if x is None or (len(free) == 1 and abs(equation[x]) > 1):
            rows += equation, combined((-1, equation))
            continue
        if abs(least := equation[x]) == 1:
            change = combined((-least, equation))
        else:  # a step of Euclid's: `x` now stands for itself plus multiples of the others
            change = {y: -(equation[y] // least) for y in free if y != x}
            equations.append(equation)
        equations, rows = (
            [combined((1, row), (row[x], change)) if x in row else row for row in each]
            for each in (equations, rows)
        )
    return rows


def _eliminated(
    given: Sequence[Linear], may_go: Callable[[Hashable], bool], budget: Budget, *, is_exact: bool
) -> list[Linear]:
    """Unless it `is_exact`, what is left may have solutions where the given rows have none."""
    rows: dict[object, Linear] = {}
    holders: dict[Hashable, dict[object, None]] = {}  # the keys of the rows that have an unknown

    def add(row: Linear) -> None:
        if not (divisor := _divisor(row)):
            if row.get(None, 0) < 0:
                raise _NoSolution
            return
        if divisor > 1:
            row = {x: c // divisor for x, c in row.items() if c // divisor}
        key = frozenset([each for each in row.items() if each[0] is not None])
        if key not in rows or row.get(None, 0) < rows[key].get(None, 0):
            rows[key] = row
            for x in row:
                holders.setdefault(x, {})[key] = None

    for each in given:
        add(each)
    unknowns = [x for x in holders if x is not None and may_go(x)]
    for most_pairs in (0, 2, 2, 6, _MOST_PAIRS, _MOST_PAIRS):  # the cheap ones go first
        kept = []
        for x in unknowns:
            keys = [key for key in holders[x] if key in rows]
            lower = [rows[key] for key in keys if rows[key][x] > 0]
            upper = [rows[key] for key in keys if rows[key][x] < 0]
            count = len(lower) * len(upper)
            is_plain = all(row[x] == 1 for row in lower) or all(row[x] == -1 for row in upper)
            if count > most_pairs or (is_exact and not is_plain) or not budget.allows(count):
                kept.append(x)
                continue
            for key in keys:
                del rows[key]
            for low in lower:
                for high in upper:
                    add(combined((-high[x], low), (low[x], high)))
        unknowns = kept
    return list(rows.values())


def _has_small_solution(rows: Sequence[Linear], budget: Budget) -> bool:
    """Looks for one with no search: each unknown in turn gets the value nearest to 0."""
    for x in _unknowns(rows):
        low, high = -math.inf, math.inf
        for row in shadow([], rows, lambda y: y != x, budget):  # noqa: B023
            if row.get(x, 0) > 0:
                low = max(low, -row.get(None, 0))
            elif x in row:
                high = min(high, row.get(None, 0))
        value = int(max(low, min(high, 0)))
        rows = [combined((1, row), (row.get(x, 0), {x: -1, None: value})) for row in rows]
    return all(row.get(None, 0) >= 0 for row in rows)


def _unknowns(rows: Sequence[Linear]) -> list[Hashable]:
    return list({unknown: None for row in rows for unknown in row if unknown is not None})


def _ask_isl(not_negative: Sequence[Linear]) -> bool:
    import islpy

    names = {unknown: f"x{n}" for n, unknown in enumerate(_unknowns(not_negative))}

    def text(row: Linear) -> str:
        return " + ".join(f"{coefficient}{names.get(x, '')}" for x, coefficient in row.items())

    rows = [f"{text(row)} >= 0" for row in not_negative]
    context = islpy.Context()
    context.set_max_operations(MOST_OPERATIONS)
    try:
        points = f"{{ [{', '.join(names.values())}] : {' and '.join(rows)} }}"
        return not islpy.Set(points, context=context).is_empty()
    except islpy.Error:
        return True
