"""Decides from its sections whether a variable can be private, and plans the copy.

`work_arrays.py` has an example. Three things would make a copy wrong, and each is a set of values
of the steady integers, such as `n < 1`: a trip reads an element that another has stored; the
variable is read later, and the last trip does not store all that the others do; or a subscript
leaves its column. The host tests that none holds. If one must, once the inner loops are long, the
variable stays shared.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import islpy
from islpy import Set

from esharp.analysis.flow import escaping_leaves
from esharp.analysis.liveness import may_come_back
from esharp.analysis.subscripts import column_axes
from esharp.elemental.builder import Builder
from esharp.elemental.loops.later_reads import (
    FillsFirst,
    LastTrip,
    last_trip_to_reach,
    run_that_uses,
)
from esharp.elemental.loops.outline_nodes import Node, Repeated, Text, Unknown
from esharp.elemental.loops.outlines import Outline
from esharp.elemental.loops.privates import is_needed_later, name_of
from esharp.elemental.loops.sections import Sections
from esharp.elemental.loops.set_code import SetCode
from esharp.elemental.loops.trips import Trips, held_ahead
from esharp.elemental.loops.uses import Uses, subscripts_of
from esharp.ir import make
from esharp.ir.entities import Attribute, Shape, Symbol
from esharp.ir.existence import existence_tests
from esharp.ir.expressions import Designator, Expr, Part
from esharp.ir.indices import at_least_zero, extent, extreme_of, index, lower_bound, product
from esharp.ir.loops import Body, Let, Loop, Route, Step, Store
from esharp.ir.queries import INDIRECT, is_named, may_fault
from esharp.ir.walk import descendants, symbols_in
from esharp.records import frozen

Bounds = list[tuple[Expr, Expr]]

_MOST_FAILURES = 2  # in one loop, of isl's budget
_FEW_ELEMENTS = 64
# A larger array makes long inner loops, which are better sites than many copies of it would be.
_MOST_ELEMENTS = 2**21
_MOST_COPIED_IN = 2**19  # beyond the cache, each trip's copy would double its traffic
_MAY_GO_ON = Attribute.DUMMY | Attribute.COMMON | Attribute.ALIAS


@frozen
class Plan:
    route: Route
    copy: Symbol
    copy_in: Body
    hand_over: Body
    original: Designator | None = None  # of a scalar that is read later
    depth: int = 0  # how far down a perfect nest it is declared
    host: Body = ()  # the steps before the loop
    tests: tuple[Expr, ...] = ()  # which follow those
    last_user: LastTrip | None = None  # if it is not the last trip that hands the copy over
    # With other sizes, the loop may read what it stores with these. So its next run is a reader.
    reads_leftovers: bool = False


class Planner:
    def __init__(self, b: Builder, trips: Trips, uses: Uses, outline: Outline) -> None:
        self._b, self._trips, self._uses, self._outline = b, trips, uses, outline
        self._failures = 0
        self._host = _Host(b, trips, outline)  # of the present attempt

    def plan(self, route: Route) -> Plan | None:
        trips, is_array = self._trips, any(each.rank for each in route)
        is_kept = is_needed_later(route, trips)
        if is_kept and ((plan := self._in_each_trip(route, is_kept=True)) or not is_array):
            return plan
        if (unread := self._in_each_trip(route, is_kept=False)) is None:
            return None
        if not is_kept or not is_needed_later(route, trips, FillsFirst(self._b, route)):
            if not (unread.reads_leftovers and may_come_back(route[0], trips.statement)):
                return unread
        if not is_kept and ((plan := self._in_each_trip(route, is_kept=True)) or not is_array):
            return plan
        return self._in_some_trips(route)

    def _in_each_trip(self, route: Route, is_kept: bool) -> Plan | None:
        for depth, nodes in reversed(list(enumerate(self._levels(route)))):
            if plan := self._attempt(route, nodes, is_kept):
                return replace(plan, depth=depth)
        return None

    def _in_some_trips(self, route: Route) -> Plan | None:
        """If a trip uses the array in one run of steps, the last to come there hands it over."""
        nodes, steps = run_that_uses(route, self._outline.body, self._trips.loop.body, self._uses)
        if escaping_leaves(steps) or not (plan := self._attempt(route, nodes, is_kept=True)):
            return None
        found = last_trip_to_reach(self._b, self._trips.loop, steps[-1], plan.copy.name)
        if found is None:
            return None
        return replace(plan, host=plan.host + found.steps, last_user=found)

    def _attempt(self, route: Route, nodes: Sequence[Node], is_kept: bool) -> Plan | None:
        if self._failures >= _MOST_FAILURES:
            return None
        declared = self._outline.within(_declared_bounds(self._uses, route))
        try:
            sections = Sections(route, self._outline.unknowns.values(), len(self._uses.of(route)))
            return self._plan_at(route, sections, nodes, declared, is_kept)
        except islpy.Error:
            self._failures += 1
            return None

    def _levels(self, route: Route) -> Iterator[Sequence[Node]]:
        """The body, and those of the loops within that may become a part of its box."""
        nodes, steps = self._outline.body, self._trips.loop.body
        stores = (x.place for x in self._uses.of(route) if x.is_write)
        counters = symbols_in(*(each for place in stores for each in subscripts_of(place)))
        while True:
            yield nodes
            inner, *others = (each for each in nodes if route in each.routes)
            if others or not isinstance(inner, Repeated) or inner.step is not steps[-1]:
                return
            if not isinstance(inner.step, Loop) or inner.step.variable in counters:
                return
            ends = [x for each in inner.counted[:2] for x in each.unknowns] if inner.counted else []
            if not inner.counted or not all(each.value for each in ends):
                return
            nodes, steps = inner.body, inner.step.body

    def _plan_at(
        self,
        route: Route,
        sections: Sections,
        nodes: Sequence[Node],
        declared: Sequence[tuple[Text, Text]],
        is_kept: bool,
    ) -> Plan | None:
        self._host = host = _Host(self._b, self._trips, self._outline)

        def varies(unknown: Unknown) -> bool:
            return not host.has(unknown)

        trip, is_array = sections.of(nodes), bool(declared)
        exposed, stored = (sections.for_some(each, varies) for each in (trip.exposed, trip.stored))
        has_an_end = sum(bool(each.rank) for each in route) == 1 and _has_true_bounds(route)
        if has_an_end and not exposed.union(stored).is_bounded():
            # A subscript that data gives may go past a column, but not past the array.
            inside = sections.along_last_axis(*declared[-1])
            exposed, stored = (
                sections.for_some(each.intersect(inside), varies) for each in (trip.exposed, stored)
            )
        wrong = exposed.intersect(stored)
        ever_exposed, ever_stored = (
            sections.for_some(x, lambda _: True) for x in (exposed, stored)
        )
        reads_leftovers = not ever_exposed.intersect(ever_stored).is_empty()
        if is_array and is_kept:
            if escaping_leaves(self._trips.loop.body):
                return None
            wrong = wrong.union(stored.subtract(sections.for_each(trip.sure, varies)))
        usual = sections.for_some(sections.usual, varies)
        if is_array and exposed.intersect(usual).is_empty():
            wrong = wrong.union(exposed)  # it is not worth copying in
        # A switch is as likely to have one value as another, so only sizes are tested.
        given = sections.for_some(wrong, lambda x: not x.is_size).params().complement().coalesce()
        if stored.intersect(usual).intersect_params(given).is_empty():
            return None
        exposed, stored = (x.intersect_params(given).coalesce() for x in (exposed, stored))
        code = SetCode(host, given)
        name = name_of(route)
        tests = [SetCode(host, Set.universe(given.get_space())).test(given)]
        if is_array:
            plan = self._of_array(route, name, code, exposed, stored, is_kept, tests)
        else:
            plan = self._of_scalar(route, name, not exposed.is_empty(), is_kept)
        if plan is None or make.FALSE in tests:
            return None
        return replace(
            plan, host=tuple(host.steps), tests=tuple(tests), reads_leftovers=reads_leftovers
        )

    def _of_scalar(self, route: Route, name: str, is_exposed: bool, is_kept: bool) -> Plan | None:
        original, copy = _element(self._uses, route, []), make.generated(name, route[-1].type)
        copy_in: Body = ()
        if is_exposed:
            if may_fault(original) or not is_named(original, self._b.outlook.can_name):
                return None
            self._host.steps.append(first := Let(make.generated(name, copy.type), original))
            copy_in = (Store(make.variable(copy), make.variable(first.symbol)),)
        return Plan(route, copy, copy_in, (), original if is_kept else None)

    def _of_array(
        self,
        route: Route,
        name: str,
        code: SetCode,
        exposed: Set,
        stored: Set,
        is_kept: bool,
        tests: list[Expr],
    ) -> Plan | None:
        declared = _declared_bounds(self._uses, route)
        used = exposed.union(stored)
        found = [code.bounds(used, axis) for axis in range(len(declared))]
        are_true = _has_true_bounds(route)
        if not exposed.is_bounded() or (None in found and (is_kept or not are_true)):
            return None
        bounds = [ours or theirs for ours, theirs in zip(found, declared, strict=True)]
        is_passed = any(each.place.rank for each in self._uses.of(route))
        if is_passed and (not are_true or route[0].has(INDIRECT)):
            return None
        # A read under a condition may be out of bounds where the condition fails.
        has_slack = exposed.is_empty() and not is_passed
        columns = _numbers_of_columns(self._uses, route)
        tested = columns if has_slack else range(len(declared))
        for axis in (each for each in tested if found[each]):
            (low, high), (first, last) = bounds[axis], declared[axis]
            tests += (_at_most(first, low), _at_most(high, last))
        if not exposed.is_empty():
            exists = list(existence_tests(self._uses.of(route)[0].place))
            tests += exists if len(exists) < 2 else [make.FALSE]  # each may guard the next
        is_small = are_true and 0 < (_count(declared) or 0) <= _FEW_ELEMENTS
        may_leave_column = any(found[axis] is None for axis in columns)
        if is_passed or may_leave_column or (is_small and _count(bounds) is None):
            bounds = declared
        else:  # a constant lower bound saves index arithmetic
            bounds = [(code.least(used, n, low), high) for n, (low, high) in enumerate(bounds)]
        sizes = [at_least_zero(index(high) - low + 1) for low, high in bounds]
        most = _MOST_ELEMENTS if exposed.is_empty() else _MOST_COPIED_IN
        tests.append(_at_most(product(sizes).expr(), make.integer(most)))
        copy = make.generated(name, route[-1].type, [self._held(*each) for each in bounds])

        def ours(at: list[Expr]) -> Designator:
            return make.element(make.variable(copy), at)

        copy_in = code.loops(exposed, lambda at: Store(ours(at), _element(self._uses, route, at)))
        hand_over: Body = ()
        if is_kept:
            hand_over = code.loops(stored, lambda x: Store(_element(self._uses, route, x), ours(x)))
        return Plan(route, copy, copy_in, hand_over)

    def _held(self, low: Expr, high: Expr) -> tuple[Expr, Expr]:
        high = extreme_of([index(high), index(low) - 1], 1).expr()
        steps, (first, last) = self._b.capture(lambda: [self._b.hold(x, "n") for x in (low, high)])
        self._host.steps += steps
        return first, last


class _Host(dict[str, Expr]):
    """The unknowns that the host can evaluate before the loop, by name. It does so on demand."""

    def __init__(self, b: Builder, trips: Trips, outline: Outline) -> None:
        self.steps: list[Step] = []
        self._b, self._trips = b, trips
        self._unknowns = {each.name: each for each in outline.unknowns.values()}

    def has(self, unknown: Unknown) -> bool:
        if unknown.value is None or (may_fault(unknown.value) and not unknown.is_certain):
            return False
        places = (x for x in descendants(unknown.value) if isinstance(x, Designator))
        return all(is_named(x, self._b.outlook.can_name) for x in places if x.root.owner)

    def __missing__(self, name: str) -> Expr:
        b, value = self._b, self._unknowns[name].value
        assert value is not None
        steps, self[name] = b.capture(lambda: held_ahead(b, self._trips, value))
        self.steps += steps
        return self[name]


def _element(uses: Uses, route: Route, subscripts: Sequence[Expr]) -> Designator:
    remaining, parts = iter(subscripts), uses.of(route)[0].place.parts[: len(route)]
    return make.designator(
        [
            Part(x.symbol, tuple(next(remaining) for _ in x.symbol.dimensions) or None, x.spelling)
            for x in parts
        ]
    )


def _declared_bounds(uses: Uses, route: Route) -> Bounds:
    parts, bounds = uses.of(route)[0].place.parts, []
    for count, array in enumerate(route, 1):
        whole = make.whole(parts[:count])
        for axis in range(array.rank):
            first = lower_bound(whole, axis)
            has_no_end = array.shape is Shape.ASSUMED_SIZE and axis == array.rank - 1
            size = make.integer(2**40) if has_no_end else extent(whole, axis)
            bounds.append((first, (index(first) + size - 1).expr()))
    return bounds


def _has_true_bounds(route: Route) -> bool:
    """Old code goes past the declared end of a dummy, or of a member of a COMMON block."""
    arrays = [each for each in route if each.rank]
    is_declared = arrays[0].shape in (Shape.EXPLICIT, Shape.ASSUMED_SIZE)
    return not (is_declared and route[0].has(_MAY_GO_ON) and arrays[0] is route[0])


def _numbers_of_columns(uses: Uses, route: Route) -> list[int]:
    """The `column_axes` of a route, counted along all of its parts."""
    axes = [(n, axis) for n, array in enumerate(route) for axis in range(array.rank)]
    columns = set(column_axes(uses.of(route)[0].place))
    return [number for number, axis in enumerate(axes) if axis in columns]


def _count(bounds: Bounds) -> int | None:
    return product(at_least_zero(index(high) - low + 1) for low, high in bounds).constant


def _at_most(value: Expr, limit: Expr) -> Expr:
    gap = (index(limit) - value).constant
    if gap is None:
        return make.compare(value, "<=", limit)
    return make.TRUE if gap >= 0 else make.FALSE
