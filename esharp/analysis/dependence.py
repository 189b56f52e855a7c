"""The dependence test: whether one trip of a loop may touch an element that another trip stores.

It takes a loop of the IR and gives a Verdict, which is one of three answers:

    a(2 * i) = a(2 * i + 1)     independent
    a(i * s) = a(i * s) + 1     independent if s is not 0
    a(i) = a(i - 1)             dependent, through these two statements

`trip_walk.py` gives the subscripts of each access. If all accesses to an array share subscripts
that give away the loop's indices, they can meet only within one trip. Otherwise `meetings.py`
compares each store with each access, for as long as the budget lasts.

The test leans on no declared bound, and on nothing that the standard merely demands. What it
needs and cannot prove is a Condition, which `preconditions/` tests at run time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import product

from esharp.analysis.effects import CallGraph
from esharp.analysis.integer_systems import Budget
from esharp.analysis.meetings import Direction, Inequality, Meetings
from esharp.analysis.overlap import (
    Access,
    have_one_route,
    may_alias,
    may_meet,
    own_accesses,
    route_of,
    through_pointer,
)
from esharp.analysis.subscripts import column_axes, is_unclear, revealing_strides, start_of_run
from esharp.analysis.trip_walk import Position, Reference, TripWalk
from esharp.analysis.value_ranges import Ranges
from esharp.ir import make
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Designator, Expr
from esharp.ir.indices import Index
from esharp.ir.loops import Loop, OrderedLoop, ParallelLoop, Step
from esharp.ir.walk import all_steps, children, defined_in, symbols_in
from esharp.records import frozen, mutable_unique

MOST_ROWS = 15_000  # about a tenth of a second
_SHARED = Attribute.TARGET | Attribute.ALIAS | Attribute.COMMON
_ROWS_OF_A_PAIR, _FREE_PAIRS = 2, 16


@frozen
class Dependence:
    write: Designator
    other: Access
    statements: tuple[Step, ...] = ()  # the one that writes, and the one that has the other access
    direction: Direction = Direction.ANY
    is_given_up: bool = False  # the budget ran out, so it stands for all pairs with these routes


@frozen
class NonZero:
    stride: Expr


@frozen
class Distinct:
    """No two trips have the same element here, as they would if a vector subscript repeated.

    With `keys`, that goes for all accesses to the array: trips differ in those subscripts.
    """

    place: Designator
    keys: tuple[Position, ...] = ()
    is_range: bool = False  # an inner loop moves the one key, and the ranges of trips do not meet
    otherwise: Dependence | None = field(default=None, compare=False)


@frozen
class WithinColumns:
    """The subscripts that `column_axes` lists stay within their bounds."""

    place: Designator


Condition = NonZero | Distinct | WithinColumns | Inequality


@frozen
class Verdict:
    """With no dependences, the trips are independent wherever the conditions hold."""

    dependences: tuple[Dependence, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @property
    def is_independent(self) -> bool:
        return not self.dependences


@frozen
class Proof:
    """A loop's trips are independent if the conditions hold, its arrays lie apart, and it keeps
    within their columns. Later rewrites may lean on that, so the tests are made whatever they do.
    """

    loop: ParallelLoop
    inequalities: tuple[Inequality, ...]
    distinct: tuple[Distinct, ...]


@frozen
class Host:
    """It will test any Inequality, and that arrays with different names lie apart."""

    value_of: Callable[[Symbol], Expr | None]  # a name that it has defined
    can_evaluate: Callable[[Expr], bool]
    budget: Budget  # for all the forms in which one loop is tried


@mutable_unique
class _Use:
    """An access, with the statements that make it under the same facts."""

    access: Access
    reference: Reference
    statements: list[Step]


class DependenceTest:
    def __init__(self, loop: Loop | ParallelLoop, graph: CallGraph, host: Host | None = None):
        self._loop, self._graph, self._host = loop, graph, host
        private = defined_in(loop.body)
        self._accesses = [
            (step, each)
            for step in all_steps(loop.body)
            for each in dict.fromkeys(own_accesses(step, graph))
            if not each.reads_bounds_only and not (each.place and each.place.root in private)
        ]
        self._stored = [x.place for _, x in self._accesses if x.place and x.is_write]
        self._budget = host.budget if host else Budget(MOST_ROWS // 3)

    @cached_property
    def walk(self) -> TripWalk:
        roots = {each.root for each in self._stored}
        wanted: dict[Step, dict[Designator, None]] = {}
        for step, each in self._accesses:
            if each.place and (each.place.root in roots or through_pointer(each.place, 1)):
                wanted.setdefault(step, {})[each.place] = None
        outer = self._host.value_of if self._host else lambda _: None
        return TripWalk(self._loop, self._graph, wanted, outer)

    @cached_property
    def _meetings(self) -> Meetings:
        is_known = self._host.can_evaluate if self._host else lambda _: True
        ranges = Ranges(self.walk.integers, is_known, self._budget)
        return Meetings(self.walk, ranges, self._budget, may_test=self._host is not None)

    @cached_property
    def _uses(self) -> dict[tuple[Symbol, ...], list[_Use]]:
        """By their routes."""
        found: dict[object, _Use] = {}
        routes: dict[tuple[Symbol, ...], list[_Use]] = {}
        references, anywhere = self.walk.references, Reference({}, ())
        for step, each in self._accesses:
            reference = references.get((step, each.place), anywhere) if each.place else anywhere
            key = each, id(reference.facts), *(x.key for x in reference.subscripts.values())
            if key not in found:
                found[key] = _Use(each, reference, [])
                routes.setdefault(route_of(each.place) if each.place else (), []).append(found[key])
            found[key].statements.append(step)
        return routes

    def of_loop(self, *, is_one_assignment: bool = False) -> Verdict:
        """The standard demands that an assignment stores to distinct elements. Where that alone is
        in doubt, it is a condition. `is_one_assignment`: the whole loop is one.
        """
        return _all_of(list(self.by_variable(is_one_assignment=is_one_assignment)))

    def by_variable(self, *, is_one_assignment: bool = False) -> Iterator[Verdict]:
        """One for each variable that is stored to. Scalars are quick to settle, and come first.

        With a host, it gives only the first dependence of a variable on itself.
        """
        writes = {route_of(each): each for each in self._stored}
        for route, write in sorted(writes.items(), key=lambda each: bool(children(each[1]))):
            if isinstance(self._loop, OrderedLoop) and self._loop.keeps_order_of(write):
                continue
            uses = self._uses[route]
            stores = [each for each in uses if each.access.is_write]
            verdicts = [self._of_array(stores, uses, is_one_assignment)]
            for others in self._rivals(write):
                if others is not uses and self._may_meet(stores, others):
                    verdicts.append(self._of_pairs(stores, others, is_one_assignment))
            yield _all_of(verdicts)

    def of_pair(self, write: Designator, other: Designator) -> Verdict:
        def uses(place: Designator) -> list[_Use]:
            found = [x for x in self._uses.get(route_of(place), ()) if x.access.place == place]
            return found or [_Use(Access(place), self.walk.anywhere(place), [self._loop])]

        return _all_of([self._of_uses(*pair) for pair in product(uses(write), uses(other))])

    def reads_own_stores(self) -> bool:
        reads = [each.place for _, each in self._accesses if not each.is_write]
        return any(may_meet(write, each) for write in self._stored for each in reads)

    def _rivals(self, write: Designator) -> Iterable[list[_Use]]:
        """Without most of the routes that cannot meet it, which would take long to go through."""
        if self._is_doubtful(write):
            return self._uses.values()
        own = self._by_root[write.root]
        return [*own, *(each for each in self._by_root.get(None, ()) if each not in own)]

    def _is_doubtful(self, place: Designator) -> bool:
        if self._host:
            return through_pointer(place, 1)
        return through_pointer(place) or place.root.has(_SHARED)

    @cached_property
    def _by_root(self) -> dict[Symbol | None, list[list[_Use]]]:
        """The doubtful routes are under None too."""
        found: dict[Symbol | None, list[list[_Use]]] = {}
        for uses in self._uses.values():
            if place := uses[0].access.place:
                found.setdefault(place.root, []).append(uses)
            if place is None or self._is_doubtful(place):
                found.setdefault(None, []).append(uses)
        return found

    def _may_meet(self, stores: Sequence[_Use], others: Sequence[_Use]) -> bool:
        """By two routes."""
        write, other = _place(stores[0]), others[0].access.place
        if not may_meet(write, other):
            return False
        if self._host is None or other is None or have_one_route(write, other):
            return True
        return any(map(self._follows_own_pointer, (*stores, *others)))

    def _of_array(self, stores: list[_Use], uses: list[_Use], is_one: bool) -> Verdict:
        first = stores[0]
        if len(uses) > 2 and not any(self._may_alias(first, each) for each in uses):
            ours = first.reference.subscripts
            shared = [at for at in ours if self._is_shared(uses, at)]
            if self._are_revealed([ours[at] for at in shared], may_test=False) is not None:
                return Verdict((), tuple(x for each in uses for x in self._columns(first, each)))
        verdict = self._of_pairs(stores, uses, is_one)
        if self._host and verdict.dependences:
            if distinct := self._distinct_keys(uses, verdict.dependences[0]):
                return Verdict(conditions=(distinct,))
        return verdict

    def _is_shared(self, uses: Sequence[_Use], at: Position) -> bool:
        """Whether equal subscripts have equal unknown parts, as `3 * i` and `3 * i + 2` would."""
        if not all(at in each.reference.subscripts for each in uses):
            return False
        ours = uses[0].reference.subscripts[at]
        found = {x.key: x for each in uses if (x := each.reference.subscripts.get(at))}
        gaps = [gap for each in found.values() if (gap := (each - ours).constant) is not None]
        multiples = (x[0] for x in ours.terms if self.walk.integers.moves(Index([x])))
        return len(gaps) == len(found) and max(gaps) - min(gaps) < max(math.gcd(*multiples), 1)

    def _of_pairs(self, stores: list[_Use], others: list[_Use], is_one: bool) -> Verdict:
        verdicts: list[Verdict] = []
        others = sorted(others, key=lambda each: each.access.is_write)  # reads explain the most
        for store, other in product(stores, others):
            write = _place(store)
            if len(verdicts) > _FREE_PAIRS and not self._budget.allows(_ROWS_OF_A_PAIR):
                return Verdict((replace(self._dependence(store, other), is_given_up=True),))
            verdict = self._of_uses(store, other)
            if verdict.dependences and self._host:
                return verdict
            if verdict.dependences and other.access.place == write and not self._host:
                is_itself = other is store and len(store.statements) == 1
                reads_target = not other.access.is_write and self._follows_own_pointer(store)
                if is_itself or (is_one and not reads_target):
                    verdict = Verdict(conditions=(Distinct(write),))
            verdicts.append(verdict)
        return _all_of(verdicts)

    def _of_uses(self, store: _Use, other: _Use) -> Verdict:
        write, place = _place(store), other.access.place
        if not may_meet(write, place):
            return Verdict()
        if place is None or self._may_alias(store, other):
            if place and self._host and self._are_two_pointers(store, other):
                return Verdict()
            return Verdict((self._dependence(store, other),))
        ours, theirs = store.reference.subscripts, other.reference.subscripts
        columns = self._columns(store, other)
        gaps = ((ours[at], ours[at] - theirs[at]) for at in ours if at in theirs)
        if any(gap.constant and not self.walk.integers.moves(x) for x, gap in gaps):
            return Verdict((), columns)
        common = [at for at in ours if _agree(store, other, at)]
        # Only the stores of a parallel loop are tested at run time. That test shows that the store
        # is distinct, by whichever subscripts it likes.
        rest = (x for at in ours if at not in common for x in ours[at].factors())
        may_test = isinstance(self._loop, ParallelLoop) and not self._host
        may_test &= not any(each in self.walk.indices.values() for each in rest)
        strides = self._are_revealed([ours[at] for at in common], may_test=may_test)
        if strides is not None:
            return Verdict((), (*(NonZero(each.expr()) for each in strides), *columns))
        direction, conditions = self._meetings.of(store.reference, other.reference)
        if direction:
            found = self._dependence(store, other, direction)
            return Verdict((replace(found, is_given_up=self._budget.rows < 0 and bool(ours)),))
        return Verdict((), (*conditions, *columns))

    def _dependence(self, store: _Use, other: _Use, when: Direction = Direction.ANY) -> Dependence:
        statements = store.statements[0], other.statements[-1 if other.access.is_write else 0]
        return Dependence(_place(store), other.access, statements, when)

    def _are_revealed(self, subscripts: Sequence[Index], *, may_test: bool) -> list[Index] | None:
        """If the subscripts give away all indices, the strides that must not be 0 for that."""
        indices: list[Expr] = list(self.walk.indices.values())
        varies = self.walk.integers.ranks.__contains__
        strides = revealing_strides(subscripts, indices, varies, lambda _: may_test)
        if len(strides) < len(indices):
            return None
        return [each for each in strides.values() if not each.constant]

    def _columns(self, store: _Use, other: _Use) -> tuple[Condition, ...]:
        write, place, ours = _place(store), _place(other), store.reference.subscripts
        if not any(column_axes(write)):
            return ()
        is_alike = place == write and all(_agree(store, other, at) for at in ours)
        if is_alike and sum(map(self.walk.integers.moves, ours.values())) < 2:
            return ()
        return WithinColumns(write), WithinColumns(place)

    def _may_alias(self, store: _Use, other: _Use) -> bool:
        """As opposed to naming one array."""
        write, place = _place(store), _place(other)
        if not have_one_route(write, place):
            return True
        if self._follows_own_pointer(store):
            return True
        is_alike = all(_agree(store, other, at) for at in _holders(store))
        return not is_alike or (not self._host and may_alias(write, place))

    def _follows_own_pointer(self, use: _Use) -> bool:
        """Pointers in two elements may have one target."""
        return any(self.walk.integers.moves(use.reference.subscripts[x]) for x in _holders(use))

    def _are_two_pointers(self, *uses: _Use) -> bool:
        """As `t(old)%p` and `t(new)%p` are, which the host will measure one by one."""
        first, second = map(_place, uses)
        if route_of(first) != route_of(second) or any(map(self._follows_own_pointer, uses)):
            return False
        holders = [make.whole(each.parts) for each in (first, second)]
        names = symbols_in(*(x for each in holders for x in children(each)))
        return not any(each.has(Attribute.GENERATED) for each in names)

    def _distinct_keys(self, uses: Sequence[_Use], otherwise: Dependence) -> Distinct | None:
        """If all accesses share subscripts that only a look at their values can settle."""
        integers, first = self.walk.integers, uses[0]
        if any(self._may_alias(first, each) for each in uses):
            return None
        subscripts = first.reference.subscripts
        shared = [at for at in subscripts if all(_agree(first, each, at) for each in uses)]
        keys = [at for at in shared if integers.depth_of(subscripts[at]) == 1]
        if any(is_unclear(self.walk, subscripts[at]) for at in keys):
            return Distinct(otherwise.write, tuple(keys), otherwise=otherwise)
        for at in sorted(subscripts, reverse=True):
            starts = [start_of_run(self.walk, each.reference.subscripts.get(at)) for each in uses]
            if (start := starts[0]) and is_unclear(self.walk, start):
                if all(each and each.key == start.key for each in starts):
                    return Distinct(otherwise.write, (at,), True, otherwise)
        return None


def _place(use: _Use) -> Designator:
    assert use.access.place is not None
    return use.access.place


def _agree(first: _Use, second: _Use, at: Position) -> bool:
    theirs = second.reference.subscripts.get(at)
    return theirs is not None and theirs.key == first.reference.subscripts[at].key


def _holders(use: _Use) -> list[Position]:
    """The subscripts that choose a pointer."""
    place = _place(use)
    return [at for at in use.reference.subscripts if through_pointer(place, at[0] + 1)]


def _all_of(verdicts: Sequence[Verdict]) -> Verdict:
    dependences = tuple(x for each in verdicts for x in each.dependences)
    return Verdict(dependences, tuple(x for each in verdicts for x in each.conditions))
