"""Tells whether two references to one array can name the same element in two different trips.

If that depends on the loop's invariants, it looks for a condition on them that rules it out:

    a(i + (j - 1) * n), i = 1..m    The rows do not reach each other if m <= abs(n). Then equal
                                    subscripts have equal `i` and equal `j`, which is linear.
    a(i + k) and a(i), i = 1..n     They meet only if 1 <= abs(k) <= n - 1. That is the shadow which
                                    the constraints cast on `k` and `n`, and we test its opposite.
    a(k + i + (j - 1) * n) and      As the first, or else `k` takes one past the end of the other.
    a(i + (j - 1) * n)
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Flag, auto
from itertools import islice

from esharp.analysis.fact_systems import System, most_telling
from esharp.analysis.integer_systems import Budget, Linear, combined, may_have_solution, shadow
from esharp.analysis.trip_walk import Reference, TripWalk
from esharp.analysis.value_ranges import Ranges
from esharp.ir.indices import Factors, Index, index
from esharp.records import frozen_unique

Pair = tuple[Index, Index]  # two subscripts that are equal where the references meet

_MOST_STRIDES = 12
_MANY_TRIPS = 1 << 20


class Direction(Flag):
    """When the other reference may touch what the first one does."""

    NEVER = 0
    LATER = auto()  # in a later trip
    EARLIER = auto()
    ANY = LATER | EARLIER


@frozen_unique
class Inequality:
    """At least one of these polynomials of invariants is not negative."""

    slacks: tuple[Index, ...]

    @property
    def key(self) -> object:
        return frozenset(each.key for each in self.slacks)


class Meetings:
    def __init__(self, walk: TripWalk, ranges: Ranges, budget: Budget, *, may_test: bool) -> None:
        self._walk, self._ranges, self._budget, self._may_test = walk, ranges, budget, may_test
        self._integers, self._systems = walk.integers, walk.systems

    def of(self, ours: Reference, theirs: Reference) -> tuple[Direction, list[Inequality]]:
        """There are conditions only if they make the answer NEVER."""
        pairs = [(x, y) for at, x in ours.subscripts.items() if (y := theirs.subscripts.get(at))]
        if self._budget.rows < 0:
            return Direction.ANY, []
        first = found = self._directions(ours, theirs, pairs)
        far_apart = self._far_apart(ours, theirs, pairs) if found and self._may_test else ()
        conditions: list[Inequality] = []
        finer = islice(self._by_strides(ours, theirs, pairs), _MOST_STRIDES)
        while found and self._budget.rows > 0 and (step := next(finer, None)):
            pairs, conditions = step[0], conditions + step[1]
            found = self._directions(ours, theirs, pairs)
        if found and self._may_test and (more := self._by_shadows(ours, theirs, pairs)):
            found, conditions = Direction.NEVER, conditions + more
        if found and not far_apart:
            return first, []
        options = [()] if found else [each.slacks for each in conditions]
        return Direction.NEVER, [Inequality(each + far_apart) for each in options]

    def _far_apart(
        self, ours: Reference, theirs: Reference, pairs: Sequence[Pair]
    ) -> tuple[Index, ...]:
        """Two grids in one work array: either of these says that one ends before the other."""
        integers = self._integers
        for first, second in pairs:
            products = (x for each in (first, second) for x in each.terms if len(x[1]) > 1)
            strides = {x for each in products if integers.moves(Index([each])) for x in each[1]}
            gap = Index(x for x in (first - second).terms if not integers.moves(Index([x])))
            if strides and not strides.issuperset(gap.factors()):
                sides = (first, ours), (second, theirs)
                return tuple(each * -1 - 1 for x in self._reaches(*sides) for each in x)
        return ()

    def _reaches(self, *sides: tuple[Index, Reference]) -> list[list[Index]]:
        """Bounds on how far the first value may exceed the second, and the second the first."""
        reaches = []
        for (first, ours), (second, theirs) in (sides, sides[::-1]):
            highs = self._ranges.upper_bounds(first, ours.facts)
            lows = self._ranges.upper_bounds(second * -1, theirs.facts)
            reaches.append([high + low for high in highs for low in lows])
        return reaches

    def _system(self, ours: Reference, theirs: Reference, pairs: Sequence[Pair]) -> System:
        system, systems = System(), self._systems
        for first, second in pairs:
            system.zero.append(self._gap(first, second))
            systems.define(system, first, 0)
            systems.define(system, second, 1)
        systems.add(system, most_telling(ours.facts), 0)
        systems.add(system, most_telling(theirs.facts), 1)
        return system

    def _gap(self, first: Index, second: Index) -> Linear:
        return combined((1, self._systems.row(first, 0)), (-1, self._systems.row(second, 1)))

    def _orders(self, system: System) -> Iterator[tuple[Direction, System]]:
        """The ways in which two trips can differ. The last index varies slowest."""
        alike: list[Linear] = []
        for counter in map(index, reversed(self._walk.indices.values())):
            gap = self._gap(counter, counter)
            for direction, sign in ((Direction.LATER, -1), (Direction.EARLIER, 1)):
                yield direction, system.plus(alike, [combined((sign, gap), (-1, {None: 1}))])
            alike.append(gap)

    def _directions(self, ours: Reference, theirs: Reference, pairs: Sequence[Pair]) -> Direction:
        found = Direction.NEVER
        for direction, system in self._orders(self._system(ours, theirs, pairs)):
            if direction not in found and self._systems.is_solvable(system, self._budget):
                found |= direction
        return found

    def _by_strides(
        self, ours: Reference, theirs: Reference, pairs: Sequence[Pair]
    ) -> Iterator[tuple[list[Pair], list[Inequality]]]:
        """Takes `p * q + r` apart into `q` and `r`, for each stride from the longest down."""
        done, pending = list[Pair](), list(pairs)
        while pending:
            pair = pending.pop()
            if undone := self._without_division(pair, ours, theirs):
                pending.append(undone[0])
                yield done + pending, undone[1]
                continue
            if stride := self._longest_stride(pair):
                (q, r), (other_q, other_r) = _divided(pair, stride)
                needs = self._keeps_within(stride, (r, ours), (other_r, theirs))
                if needs is not None and self._integers.moves(q):
                    pending += (r, other_r), (q, other_q)
                    yield done + pending, needs
                    continue
            done.append(pair)

    def _without_division(
        self, pair: Pair, *references: Reference
    ) -> tuple[Pair, list[Inequality]] | None:
        """`(p * q + r) / p` gives away `q`, unless the dividend changes its sign."""
        integers = self._integers
        moving = [x for x in pair[0].terms if integers.moves(Index([x]))]
        if pair[0].key != pair[1].key or len(moving) != 1 or len(moving[0][1]) != 1:
            return None
        name, operands = integers.operations.get(moving[0][1][0], ("", ()))
        if name != "/" or operands[1].constant is not None or integers.moves(operands[1]):
            return None
        (q, r), _ = _divided((operands[0], operands[0]), operands[1])
        lows = [self._ranges.bound(operands[0], -1, each.facts) for each in references]
        if not self._may_test or integers.moves(r) or not all(lows):
            return None
        return (q, q), [Inequality((each,)) for each in lows if each]

    def _longest_stride(self, pair: Pair) -> Index | None:
        integers = self._integers
        unknowns = list({x: None for each in pair for x in each.factors() if x in integers.ranks})
        lines = (each.split(x) for x in unknowns for each in pair)
        strides = [line[0] for line in lines if line and line[0].terms]
        strides = [each for each in strides if not integers.moves(each)]

        def length(stride: Index) -> tuple[int, int]:
            return max((len(factors), abs(multiple)) for multiple, factors in stride.terms)

        longest = max(strides, key=length, default=None)
        if longest is None or longest.constant is None:
            return longest
        # The solver needs no help with a constant, unless an inner loop may outgrow it.
        is_finer = any(length(each) < length(longest) for each in strides)
        return longest if is_finer and self._may_test else None

    def _keeps_within(
        self, stride: Index, *rests: tuple[Index, Reference]
    ) -> list[Inequality] | None:
        """What it takes for two remainders to differ by less than the stride."""
        if not all(reaches := self._reaches(*rests)):
            return None
        for size in (stride, stride * -1):
            gaps = ([(size - each).constant for each in options] for options in reaches)
            if all(any(gap is not None and gap > 0 for gap in each) for each in gaps):
                return []
        if not self._may_test or not all(map(self._ranges.is_known, stride.factors())):
            return None
        size = self._integers.operation("abs", [stride])
        needs = [tuple(size - each - 1 for each in options) for options in reaches]
        if any(all((slack.constant or 0) < 0 for slack in each) for each in needs):
            return None
        return [Inequality(each) for each in needs]

    def _by_shadows(
        self, ours: Reference, theirs: Reference, pairs: Sequence[Pair]
    ) -> list[Inequality] | None:
        systems, budget = self._systems, self._budget
        gaps = (self._gap(*each) for each in pairs)
        if all(x is None or systems.is_of_a_trip(x) for gap in gaps for x in gap):
            return None
        roomy = self._with_many_trips(ours, theirs)
        conditions = []
        for _, system in self._orders(self._system(ours, theirs, pairs)):
            if not systems.is_solvable(system, budget):
                continue
            slacks = []
            for row in shadow(system.zero, system.not_negative, systems.is_of_a_trip, budget):
                opposite = combined((-1, row), (-1, {None: 1}))
                slack = systems.polynomial(opposite)
                # That a loop has few trips would be a true condition, and a useless one.
                if all(map(self._ranges.is_known, slack.factors())):
                    if may_have_solution(roomy.zero, [*roomy.not_negative, opposite], budget):
                        slacks.append(slack)
            if not slacks or budget.rows < 0:
                return None
            conditions.append(Inequality(tuple(slacks)))
        return conditions

    def _with_many_trips(self, ours: Reference, theirs: Reference) -> System:
        """Both references are reached, and each loop is as long as it can be."""
        system = self._system(ours, theirs, ())
        for trip, reference in enumerate((ours, theirs)):
            facts = (each for each in reference.facts if isinstance(each, Index))
            counters = {x: None for each in facts for x in each.factors()}
            for counter in (x for x in counters if x in self._walk.counters):
                for trips in (_MANY_TRIPS, 8):
                    longer = system.plus((), [self._systems.row(index(counter) - trips, trip)])
                    if may_have_solution(longer.zero, longer.not_negative, self._budget):
                        system = longer
                        break
        return system


def _divided(pair: Pair, stride: Index) -> tuple[Pair, Pair]:
    """Each as a quotient and a remainder. Any split is right; a good one has close remainders."""
    size, lead = max(stride.terms, key=lambda term: (len(term[1]), abs(term[0])))

    def divided(value: Index) -> Pair:
        whole = index(0)
        for _ in range(4 * len(value.terms)):
            parts = ((m, _without(factors, lead)) for m, factors in value.terms)
            terms = [(m // size, x) for m, x in parts if x is not None and m % size == 0]
            if not terms:
                break
            part = Index([max(terms, key=lambda term: len(term[1]))])
            whole, value = whole + part, value - part * stride
        return whole, value

    (q, r), (other_q, other_r) = map(divided, pair)
    if not lead:
        rows = round(sum(m for m, factors in (other_r - r).terms if not factors) / size)
        other_q, other_r = other_q + rows, other_r - rows * size
    return (q, r), (other_q, other_r)


def _without(factors: Factors, divisor: Factors) -> Factors | None:
    rest = list(factors)
    for each in divisor:
        if each not in rest:
            return None
        rest.remove(each)
    return tuple(rest)
