"""Decides whether some linear constraints have a solution in integers.

isl, the integer set library, gives the answer. But it takes a tenth of a second to import, and
each file of a build would pay that. So we first take out every unknown that can be taken out by
plain substitution. For a stencil, a reversal or two halves of an array, that leaves nothing to ask.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

# The coefficient of each unknown, none of them 0. The constant term has the key None.
Linear = dict[Hashable, int]

MOST_OPERATIONS = 20_000  # as isl counts them. The clock must not decide what is parallel.
_MOST_PAIRS = 16  # of a lower and an upper bound, that may take the place of an unknown


def combined(*terms: tuple[int, Linear]) -> Linear:
    """The sum of these multiples."""
    total: Linear = {}
    for multiple, linear in terms:
        for unknown, coefficient in linear.items():
            total[unknown] = total.get(unknown, 0) + multiple * coefficient
    return {unknown: coefficient for unknown, coefficient in total.items() if coefficient}


def may_have_solution(zero: Sequence[Linear], not_negative: Sequence[Linear]) -> bool:
    """The answer is exact, except that it is True if isl runs out of operations."""
    while True:
        if any(row and not _unknowns([row]) for row in zero):
            return False
        if any(row.get(None, 0) < 0 and len(row) == 1 for row in not_negative):
            return False
        zero = [row for row in zero if row]
        not_negative = [row for row in not_negative if _unknowns([row])]
        if not zero and not not_negative:
            return True
        if (smaller := _with_an_unknown_less(zero, not_negative)) is None:
            return _ask_isl(zero, not_negative)
        zero, not_negative = smaller


def _unknowns(rows: Sequence[Linear]) -> list[Hashable]:
    return list({unknown: None for row in rows for unknown in row if unknown is not None})


def _with_an_unknown_less(
    zero: Sequence[Linear], not_negative: Sequence[Linear]
) -> tuple[list[Linear], list[Linear]] | None:
    """Both ways are exact in integers, because they divide by no coefficient but 1 or -1."""
    for equation in zero:
        for x in _unknowns([equation]):
            if abs(sign := equation[x]) == 1:
                equations, bounds = (
                    [combined((1, row), (-sign * row.get(x, 0), equation)) for row in rows]
                    for rows in (zero, not_negative)
                )
                return equations, bounds
    for x in _unknowns(not_negative):
        lower = [row for row in not_negative if row.get(x, 0) > 0]
        upper = [row for row in not_negative if row.get(x, 0) < 0]
        pairs = [(low, high) for low in lower for high in upper]
        is_plain = all(low[x] == 1 or high[x] == -1 for low, high in pairs)
        if is_plain and len(pairs) <= _MOST_PAIRS and not any(x in row for row in zero):
            gaps = [combined((-high[x], low), (low[x], high)) for low, high in pairs]
            return list(zero), [row for row in not_negative if x not in row] + gaps
    return None


def _ask_isl(zero: Sequence[Linear], not_negative: Sequence[Linear]) -> bool:
    import islpy

    names = {unknown: f"x{n}" for n, unknown in enumerate(_unknowns([*zero, *not_negative]))}

    def text(row: Linear) -> str:
        return " + ".join(f"{coefficient}{names.get(x, '')}" for x, coefficient in row.items())

    rows = [f"{text(row)} = 0" for row in zero] + [f"{text(row)} >= 0" for row in not_negative]
    context = islpy.Context()
    context.set_max_operations(MOST_OPERATIONS)
    try:
        points = f"{{ [{', '.join(names.values())}] : {' and '.join(rows)} }}"
        return not islpy.Set(points, context=context).is_empty()
    except islpy.Error:
        return True
