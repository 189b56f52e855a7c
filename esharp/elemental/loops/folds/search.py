"""Finds the places that a loop only folds into, and that are the same on each of its trips.

`k` is such a place in `k = k + a(i)`, and so are `stats%low` and `top(j)` in a loop over `i`. It is
not if the loop also reads it, as in `b(i) = k`, or if two updates have different rules.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import may_alias, own_accesses, route_of
from esharp.elemental.loops.folds.branches import tested_by
from esharp.elemental.loops.folds.rules import Rule, Update, update_by_store, updates_by_choice
from esharp.elemental.loops.uses import are_related
from esharp.ir import make
from esharp.ir.entities import Symbol
from esharp.ir.expressions import Call, Designator, Expr, Literal, Part
from esharp.ir.indices import index
from esharp.ir.loops import Accumulate, Body, Declare, Let, Loop, ParallelLoop, Step, Store, When
from esharp.ir.queries import divisor_of, is_simple_type, may_fault
from esharp.ir.walk import (
    all_expressions,
    all_steps,
    bodies,
    children,
    defined_by,
    defined_in,
    descendants,
    has_at_most,
    replaced,
    symbols_in,
    targets_in,
)
from esharp.records import frozen

_MOST_FOLDS = 64
_MOST_NODES = 100  # of a value that takes its name's place


@frozen
class Found:
    """All the updates of one total."""

    updates: tuple[Update, ...]

    @property
    def rule(self) -> Rule:
        return self.updates[0].rule

    @property
    def total(self) -> Expr:
        return self.updates[0].total

    @property
    def terms(self) -> list[Expr]:
        return [term for each in self.updates for term in each.terms]

    @property
    def companions(self) -> list[Designator]:
        return [each.target for each in self.updates[0].companions]

    @property
    def places(self) -> list[Designator]:
        """Those that it stores to."""
        own = [self.total] if self.updates[0].stores_total else []
        return [*(each for each in own if isinstance(each, Designator)), *self.companions]


class Search:
    def __init__(
        self, loop: Loop | ParallelLoop, graph: CallGraph, *, is_loose: bool = False
    ) -> None:
        self.loop, self._graph, self._is_loose = loop, graph, is_loose
        self.own = defined_in(loop.body) | set(defined_by(loop))
        self._uses: Counter[Designator | None] = Counter()
        self.stored: set[Designator] = set()
        self._lets: dict[Expr, Expr] = {}
        for step in all_steps(loop.body):
            for each in own_accesses(step, graph):
                self._uses[each.place] += not each.reads_bounds_only
                self.stored.update([each.place] if each.is_write and each.place else [])
            if isinstance(step, Accumulate):
                self.stored.add(make.variable(step.symbol))
                self._uses[make.variable(step.symbol)] += 1
            elif isinstance(step, Let):
                self._lets[make.variable(step.symbol)] = step.value
        self._uses = +self._uses
        self.varying: set[Symbol] = self.own | {each.root for each in self.stored}
        self._resolved: dict[Expr, Expr] = {}
        for name, value in self._lets.items():
            if has_at_most(value, _MOST_NODES) and self.is_invariant(value):
                if has_at_most(outside := self.outside(value), _MOST_NODES):
                    self._resolved[name] = outside

    def outside(self, expr: Expr) -> Expr:
        """The same, without the names that the loop gives to invariant values."""
        return replaced(expr, self._resolved) if self._resolved else expr

    def place_outside(self, place: Expr) -> Designator:
        found = self.outside(place)
        assert isinstance(found, Designator)
        return found

    def is_invariant(self, expr: Expr) -> bool:
        expr = self.outside(expr)
        has_call = any(isinstance(each, Call) for each in descendants(expr))
        return not has_call and self.varying.isdisjoint(symbols_in(expr))

    def is_fixed(self, place: Expr) -> bool:
        """Whether it is one number or logical of the user's on all trips."""
        if not isinstance(place, Designator) or place.rank or place.root in self.own:
            return False
        return is_simple_type(place.type) and all(map(self.is_invariant, children(place)))

    def is_unchanged(self, place: Designator) -> bool:
        return place.root not in self.own and not any(_is_on_route(x, place) for x in self.stored)

    @cached_property
    def folds(self) -> list[Found]:
        groups: dict[tuple[Expr, Step | None], list[Update]] = defaultdict(list)
        for each in self._updates(self.loop.body):
            groups[each.total, each.step if each.is_follower else None].append(each)
        found = list(islice(map(Found, map(tuple, groups.values())), _MOST_FOLDS))
        sound = [each for each in found if self._has_one_rule(each) and self._may_move(each)]
        # A follower reads the total of another fold, so the two stand or fall together.
        kin: dict[Expr, list[Found]] = defaultdict(list)
        for fold in sound:
            kin[fold.total].append(fold)
        return [each for group in kin.values() if self._is_alone(group) for each in group]

    def _updates(self, body: Body) -> Iterator[Update]:
        updates: list[Update | None] = []
        for step in reversed(body):
            update = update_by_store(step, self._is_loose) if isinstance(step, Store) else None
            if isinstance(step, When):
                later = updates[-1] if updates else None
                readings = updates_by_choice(step)
                update = next((x for x in readings if self._fits(x, later)), None)
            updates.append(update if update and self._has_fixed_places(update) else None)
        for step, update in zip(body, reversed(updates), strict=True):
            if update:
                yield update
            else:
                yield from (each for inner in bodies(step) for each in self._updates(inner))

    def _fits(self, update: Update, later: Update | None) -> bool:
        if not update.is_follower:
            return self._has_fixed_places(update)
        if later is None or later.rule.is_intrinsic or later.rule.takes_unordered:
            return False
        ours, theirs = ((x.total, x.terms, x.guards, x.rule.fold) for x in (update, later))
        return ours == theirs

    def _has_fixed_places(self, update: Update) -> bool:
        return all(map(self.is_fixed, Found((update,)).places))

    def _has_one_rule(self, found: Found) -> bool:
        def outline(update: Update) -> object:
            return update.rule, update.stores_total, [each.target for each in update.companions]

        first = found.updates[0]
        is_once_each = len(set(found.places)) == len(found.places)
        return is_once_each and all(outline(each) == outline(first) for each in found.updates)

    def _may_move(self, found: Found) -> bool:
        """Whether a location can be found by parts that each start from the total as it was."""
        if not found.companions:
            return True
        if may_fault(found.total) and not self._is_surely_run(found.updates[0].step):
            return False
        if not found.updates[0].stores_total and not found.updates[0].is_follower:
            read = (x for x in descendants(self.outside(found.total)) if isinstance(x, Designator))
            if not all(each in found.companions or self.is_unchanged(each) for each in read):
                return False
        stores = ((update, each) for update in found.updates for each in update.companions)
        return all(
            is_safe_with(each.value, update) or (len(found.updates) == 1 and self._may_wait(each))
            for update, each in stores
        )

    def _is_surely_run(self, step: Step) -> bool:
        if step not in self.loop.body:
            return False
        return not any(map(bodies, self.loop.body[: self.loop.body.index(step)]))

    def _may_wait(self, companion: Store) -> bool:
        """Whether its value can be computed after the loop, from copies of some scalars."""
        for each in descendants(companion.value):
            if isinstance(each, Call):
                return False
            if isinstance(each, Designator) and (each.rank or children(each)):
                if not self.is_unchanged(each):
                    return False
        return True

    def _is_alone(self, group: list[Found]) -> bool:
        """Whether the loop has no use of their places but those that the rules allow for."""
        expected: Counter[Designator | None] = Counter()
        for update in (each for found in group for each in found.updates):
            expected.update(Found((update,)).places)
            if update.rule.flag is None:
                expected.update(x for x in descendants(update.total) if isinstance(x, Designator))
        expected[group[0].places[0]] += len(self.tests_of_flag(group[0]))
        places = {each for found in group for each in found.places}
        if all(found.updates[0].is_follower for found in group):
            return False
        if any(self._uses[each] != expected[each] for each in places):
            return False
        return not any(_may_overlap(each, self._uses) for each in places)

    def tests_of_flag(self, found: Found) -> list[Step]:
        """Those that only spare the work of setting it again. They may read its first value."""
        flag = found.rule.flag

        def only_spares(step: Step) -> bool:
            if not isinstance(step, When) or step.otherwise or not isinstance(flag, Literal):
                return False
            if tested_by(step) != (found.total, not flag.value):
                return False
            inner, own = list(all_steps(step.then)), defined_in(step.then)
            if not all(isinstance(each, Let | Declare | Store | When) for each in inner):
                return False
            is_harmless = all(x == found.total or x.root in own for x in targets_in(step.then))
            return is_harmless and not any(map(self._may_be_wild, all_expressions(step.then)))

        return list(filter(only_spares, all_steps(self.loop.body))) if flag else []

    @cached_property
    def _counters(self) -> set[Symbol]:
        """Those that take the same values whatever the data are."""
        found = set(defined_by(self.loop))
        for each in (x for x in all_steps(self.loop.body) if isinstance(x, Loop)):
            if self.varying.isdisjoint(symbols_in(each.start, each.stop, each.step) - found):
                found.add(each.variable)
        return found

    def _may_be_wild(self, expr: Expr) -> bool:
        """Whether data could make it fault."""
        if not isinstance(expr, Designator):
            return isinstance(expr, Call) or divisor_of(expr) is not None
        inside = (x for x in descendants(*children(expr)) if isinstance(x, Designator))
        return not all(x.root in self._counters or self.is_invariant(x) for x in inside)


def is_safe_with(value: Expr, update: Update) -> bool:
    """Whether it cannot fault on a trip that has evaluated the update's term."""
    evaluated: dict[Expr, Expr] = {
        each: make.ZERO for each in descendants(*update.terms) if not each.rank
    }
    return not may_fault(replaced(value, evaluated))


def _may_overlap(place: Designator, others: Iterable[Designator | None]) -> bool:
    for other in others:
        if other is None and may_alias(place, None):
            return True
        if other and other != place and _is_on_route(place, other):
            if may_alias(place, other) or not _differ(place, other):
                return True
    return False


def _is_on_route(first: Designator, second: Designator) -> bool:
    """That other names lie apart is tested at run time."""
    return first.root is second.root and are_related(route_of(first), route_of(second))


def _differ(first: Designator, second: Designator) -> bool:
    """Whether they are elements a constant number of steps apart along one axis."""
    if [*map(_outline, first.parts)] != [*map(_outline, second.parts)] or second.rank:
        return False
    pairs = zip(children(first), children(second), strict=True)
    gaps = [(index(a) - b).constant for a, b in pairs]
    return None not in gaps and sum(map(bool, gaps)) == 1


def _outline(part: Part) -> object:
    return replace(part, subscripts=None), len(part.subscripts or ())
