"""Compares the time of a loop that runs in parallel with that of the sites inside it.

    do concurrent (k = 1:3)
      u(:, :, k) = u(:, :, k) + dt * f(:, :, k)
    end do

has work for only three threads, while its assignment has work for all. But the assignment pays for
a call of a kernel in every trip, and leaves the rest of the body to one thread. Neither the sizes
nor the number of threads is known, and no answer may depend on the latter. So both times are
estimated for small and large arrays and teams, and the loop stays parallel unless it clearly loses.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from esharp.ir.indices import Index, index
from esharp.ir.loops import Body, ParallelLoop
from esharp.ir.walk import all_steps
from esharp.partition.cost import WORTH_A_KERNEL, Costs
from esharp.records import frozen

_EXTENTS = (8, 100_000)  # stand-ins for each that is not known
_TEAMS = (2, 16)
_MOST_LOSS, _LEAST_GAIN = 1.1, 1.5


@frozen
class Work:
    """That of a site's parallel loops."""

    cycles: Index
    extents: tuple[Index, ...]  # of its first loop

    def trips(self, unknown: int) -> int:
        return math.prod(_value(each, unknown) for each in self.extents)

    def time(self, unknown: int, team: int) -> float:
        """In cycles. With too little work for a kernel, the user's statement runs."""
        alone = _value(self.cycles, unknown)
        return min(alone, WORTH_A_KERNEL + alone / max(min(self.trips(unknown), team), 1))


def work_of(body: Body, costs: Costs) -> Work:
    first = next((step for step in all_steps(body) if isinstance(step, ParallelLoop)), None)
    return Work(costs.of_site(body)[0], tuple(map(index, first.extents if first else ())))


def leaves_threads_idle(loop: Work) -> bool:
    is_known = all(each.constant is not None for each in loop.extents)
    return is_known and loop.trips(0) < max(_TEAMS)


def are_faster_apart(loop: Work, inner: Sequence[Work]) -> bool:
    """`inner`: the sites in its body that can run in parallel, each taken to run once in a trip."""
    ratios = []
    for unknown, team in product(_EXTENTS, _TEAMS):
        saved = sum(each.time(unknown, 1) - each.time(unknown, team) for each in inner)
        apart = loop.time(unknown, 1) - loop.trips(unknown) * saved
        ratios.append(max(apart, 1) / max(loop.time(unknown, team), 1))
    return max(ratios) <= _MOST_LOSS and min(ratios) * _LEAST_GAIN <= 1


def _value(polynomial: Index, unknown: int) -> int:
    return sum(multiple * int(unknown ** len(factors)) for multiple, factors in polynomial.terms)
