"""Follows one trip of a loop, and gives the subscripts of its accesses with the facts around them.

It knows the values of private integers, the bounds of inner loops, and the conditions of the
branches that were taken, a CYCLE among them. For the read in

    do i = 1, nx
      k = i + (j - 1) * nx
      if (i == 1) cycle
      s = t(k - 1)

it gives the subscript `t + (j - 1) * nx`, where `0 <= t <= nx - 1` and `t /= 0`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field

from esharp.analysis.effects import CallGraph
from esharp.analysis.fact_systems import Systems
from esharp.analysis.integer_systems import Budget
from esharp.analysis.integer_values import Facts, Integers, OneOf, Values, equal
from esharp.analysis.overlap import Routes, hidden_accesses
from esharp.ir import make
from esharp.ir.entities import Category, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic
from esharp.ir.indices import Index, index
from esharp.ir.loops import Body, Label, Leave, Let, Region, Repeat, Step, Store, When
from esharp.ir.queries import scalar_symbol
from esharp.ir.walk import (
    bodies,
    changed_by,
    children,
    defined_by,
    defined_in,
    ranges_of,
    symbols_in,
    targets_in,
)
from esharp.records import frozen, frozen_unique, mutable

Position = tuple[int, int]  # of a subscript: the part of its designator, and the axis

_ROWS_FOR_LIMITS = 4_000


@frozen_unique
class Reference:
    subscripts: Mapping[Position, Index]  # the scalar ones. The others may take any value
    facts: Facts


@frozen
class _State:
    values: dict[Symbol, Index]  # it changes as the steps go by
    facts: Facts


@mutable
class _Changes:
    """What a loop's body does to one integer."""

    steps: list[Step] = field(default_factory=list)
    is_in_inner_loop: bool = False


class TripWalk:
    def __init__(
        self,
        loop: Step,
        graph: CallGraph,
        wanted: Mapping[Step, Iterable[Designator]],
        outer_value: Callable[[Symbol], Expr | None] = lambda _: None,
        *,
        may_assume: bool = False,
    ) -> None:
        """If it `may_assume`, the facts of an unknown need its `premises` to be at least 0."""
        self._graph, self._wanted, self._may_assume = graph, wanted, may_assume
        self.own = defined_in([loop])
        stored = [each for each in targets_in([loop]) if each.root not in self.own]
        self._stored = Routes(stored)
        # Storing an element leaves the bounds of its array alone.
        self._reshaped = Routes(each for each in stored if each.rank or each.type.derived)
        self._varies: dict[Expr, bool] = {}
        self.integers = Integers(self.varies, self._is_steady, outer_value)
        self.systems = Systems(self.integers)
        self.indices = {each: self.integers.unknown(each.name, 1) for each in defined_by(loop)}
        self.counters: set[Expr] = set(self.indices.values())  # the unknowns that count trips
        self.references: dict[tuple[Step, Designator], Reference] = {}
        self.premises: dict[Expr, list[Index]] = {}
        self._left: dict[Label, list[_State]] = {}
        self._budget = Budget(_ROWS_FOR_LIMITS)
        start = _State({x: index(each) for x, each in self.indices.items()}, ())
        if ranges_of(loop) or not self.indices:
            self._body((loop,), start)
        else:  # the loops that set its indices are in its body
            self.integers.depth = 1
            self._body(bodies(loop)[0], start)

    def varies(self, expr: Expr) -> bool:
        """Whether its value may differ between two trips, or within one."""
        if expr not in self._varies:
            inner, subject, changed = children(expr), expr, self._stored
            if isinstance(expr, Intrinsic) and expr.name in ("lbound", "ubound", "size"):
                if isinstance(inner[0], Designator):
                    subject, changed = inner[0], self._reshaped
                    inner[:1] = children(subject)
            if isinstance(subject, Designator):
                changes = subject.root in self.own or changed.meet(subject)
            else:
                changes = isinstance(expr, Call) and self._reads_changes(expr)
            self._varies[expr] = changes or any(map(self.varies, inner))
        return self._varies[expr]

    def _reads_changes(self, call: Call) -> bool:
        if not self._graph.is_pure(call.procedure):
            return True
        hidden = hidden_accesses(call, self._graph)
        return any(each.place is None or self._stored.meet(each.place) for each in hidden)

    def anywhere(self, place: Designator) -> Reference:
        """For a place that no step of the loop has in this form."""
        values = {x: index(each) for x, each in self.indices.items()}
        return Reference(self._subscripts(place, values), ())

    def _subscripts(self, place: Designator, values: Values) -> dict[Position, Index]:
        return {
            (n, axis): self.integers.of(each, values)
            for n, part in enumerate(place.parts)
            for axis, each in enumerate(part.subscripts or ())
            if isinstance(each, Expr) and not each.rank
        }

    def _is_steady(self, place: Designator) -> bool:
        return place.root not in self.own and not self._stored.meet(place)

    def _body(self, body: Body, state: _State) -> _State | None:
        """None if no path comes out at its end."""
        for step in body:
            self._note(step, state)
            if (after := self._step(step, state)) is None:
                return None
            state = after
        return state

    def _note(self, step: Step, state: _State) -> None:
        for place in self._wanted.get(step, ()):
            subscripts = self._subscripts(place, state.values)
            if (step, place) in self.references:  # one step that stands in two places
                subscripts = {at: index(self.integers.unknown()) for at in subscripts}
                self.references[step, place] = Reference(subscripts, ())
            else:
                self.references[step, place] = Reference(subscripts, state.facts)

    def _step(self, step: Step, state: _State) -> _State | None:
        integers = self.integers
        if isinstance(step, When):
            arms = []
            for holds in (True, False):
                facts = integers.facts_of(step.condition, state.values, holds=holds)
                arm = _State(dict(state.values), state.facts + facts if facts else state.facts)
                arms.append(self._body(step.then if holds else step.otherwise, arm))
            return self._joined(arms, state.facts)
        if isinstance(step, Region):
            self._left[step.label] = []
            end = self._body(step.body, state)
            return self._joined([end, *self._left.pop(step.label)], state.facts)
        if isinstance(step, Leave):
            self._left.get(step.label, []).append(state)
            return None
        if bodies(step):
            return self._loop(step, ranges_of(step)[::-1], state)
        for symbol in self._integers_set_by(step):
            if isinstance(step, Let | Store) and step.value.type.kind <= symbol.type.kind:
                state.values[symbol] = integers.of(step.value, state.values)
            else:
                state.values[symbol] = index(integers.unknown(symbol.name))
        return state

    def _integers_set_by(self, step: Step) -> Iterable[Symbol]:
        symbols = map(scalar_symbol, changed_by(step))
        return [x for x in symbols if x and x in self.own and x.type.category is Category.INTEGER]

    def _joined(self, paths: Sequence[_State | None], before: Facts) -> _State | None:
        states = [each for each in paths if each]
        if len(states) < 2:
            return states[0] if states else None
        values = {}
        for symbol, value in states[0].values.items():
            found = [each.values.get(symbol) for each in states]
            if all(each is value or (each and each.key == value.key) for each in found):
                values[symbol] = value
            elif None not in found:
                cases = [(x.facts[len(before) :], x.values[symbol]) for x in states]
                values[symbol] = self.integers.one_of(cases, symbol.name)
        return _State(values, before)

    def _loop(
        self, loop: Step, ranges: Sequence[tuple[Symbol, Expr, Expr, Expr]], state: _State
    ) -> _State | None:
        integers, body = self.integers, bodies(loop)[0]
        changes = self._changes(body, state.values)
        inside, facts = dict(state.values), state.facts
        outer_depth, done, count = integers.depth, None, None
        integers.depth += 1
        for symbol, *bounds in ranges:
            start, stop, step = (integers.of(each, state.values) for each in bounds)
            inside[symbol], done, more = self._counted(symbol, start, stop, step)
            facts += more
            if changes and step.constant in (1, -1):
                count = integers.operation("max", [(stop - start) * step + 1, index(0)])
        if len(ranges) != 1:
            done = count = None

        heads: dict[Symbol, tuple[Expr, Expr]] = {}  # its values before a trip, and after all
        after = dict(state.values)
        for symbol, change in changes.items():
            first, stride = state.values[symbol], self._stride(symbol, changes, body, state.values)
            head, tail = integers.unknown(symbol.name), integers.unknown(symbol.name, outer_depth)
            for values, new, trips in ((inside, head, done), (after, tail, count)):
                values[symbol] = first + stride * trips if stride and trips else index(new)
                integers.definitions[new] = _monotone(symbol, change, index(new), first, trips)
            if not (stride and done):
                heads[symbol] = head, tail

        end = self._body(body, _State(inside, facts))
        for symbol, unknowns in heads.items():
            if end and (last := end.values.get(symbol)):
                first = state.values[symbol]
                if found := self._limit(unknowns[0], first, last, end.facts, len(state.facts)):
                    limit, premises = found
                    premises += {x: None for each in self.premises.values() for x in each}
                    for each in unknowns:
                        integers.definitions[each] += (limit - each,)
                        self.premises[each] = premises
        integers.depth = outer_depth
        return None if isinstance(loop, Repeat) else _State(after, state.facts)

    def _counted(
        self, symbol: Symbol, start: Index, stop: Index, step: Index
    ) -> tuple[Index, Index | None, Facts]:
        """The value of an index, the number of trips before this one, and what bounds them."""
        stride = step.constant
        facts: Facts = ()
        if symbol in self.indices and stride == 1:
            value = index(self.indices[symbol])
            done = value - start
        else:
            counter = self.integers.unknown(symbol.name)
            self.counters.add(counter)
            done = index(counter)
            value = start + step * done
            if symbol in self.indices:
                facts, value = equal(self.indices[symbol], value), index(self.indices[symbol])
        if not stride:
            ways = ((step * n - 1, (value - start) * n, (stop - value) * n) for n in (1, -1))
            return value, done, (*facts, done, OneOf(tuple(ways)))
        slack = (stop - value) * (1 if stride > 0 else -1)
        room = (stop - start) * (1 if stride > 0 else -1)
        if start.constant == stride == 1:  # as to a trip count, `max(span / step, 0)`
            name, operands = self._operation(stop)
            if name == "max" and len(operands) == 2 and operands[1].constant == 0:
                slack, room = operands[0] - value, operands[0] - 1
                name, operands = self._operation(operands[0])
            if name == "/" and (divisor := operands[1].constant):
                facts += ((operands[0] - value * divisor) * (1 if divisor > 0 else -1),)
        return value, done, (*facts, done, slack, *([room] if room.constant is None else []))

    def _operation(self, value: Index) -> tuple[str, Sequence[Index]]:
        match value.terms:
            case [(1, (factor,))] if factor in self.integers.operations:
                return self.integers.operations[factor]
        return "", ()

    def _changes(self, body: Body, known: Values) -> dict[Symbol, _Changes]:
        found: dict[Symbol, _Changes] = {}

        def visit(steps: Body, is_in_inner_loop: bool) -> None:
            for step in steps:
                for symbol in self._integers_set_by(step):
                    if symbol in known:
                        change = found.setdefault(symbol, _Changes())
                        change.steps.append(step)
                        change.is_in_inner_loop |= is_in_inner_loop
                for inner in bodies(step):
                    visit(inner, is_in_inner_loop or not isinstance(step, When | Region))

        visit(body, False)
        return found

    def _stride(
        self, symbol: Symbol, changes: Mapping[Symbol, _Changes], body: Body, values: Values
    ) -> Index | None:
        """What each trip adds, if that is always the same."""
        step, *others = changes[symbol].steps
        if others or step not in body or (added := _added(symbol, step)) is None:
            return None
        expr = added.expr()
        names = symbols_in(expr)
        if any(x in changes or (x in self.own and x not in values) for x in names):
            return None
        stride = self.integers.of(expr, values)
        return stride if self.integers.depth_of(stride) < self.integers.depth else None

    def _limit(
        self, head: Expr, first: Index, last: Index, facts: Facts, known_before: int
    ) -> tuple[Index, list[Index]] | None:
        """What a counter never passes, as in `if (m == most) exit; m = m + 1`, with its premise."""
        integers, systems = self.integers, self.systems
        tests = list(facts[known_before:])
        for each in last.factors():  # the paths that led to the end of the trip
            paths = (x for x in integers.definitions.get(each, ()) if isinstance(x, OneOf))
            tests += (fact for x in paths for case in x.cases for fact in case)
        gaps = (x.not_zero if isinstance(x, OneOf) else x for x in tests)
        lines = (each.split(head) for each in gaps if each)
        limits = (rest * -n for m, rest in filter(None, lines) if (n := m.constant) in (1, -1))
        steady = {x.key: x for x in limits if not integers.moves(x)}
        for limit in (x + more for x in list(steady.values())[:2] for more in (0, 1)):
            if systems.may_hold([*facts, limit - head, last - limit - 1], self._budget):
                continue
            if not systems.may_hold([*facts[:known_before], first - limit - 1], self._budget):
                return limit, []
            if self._may_assume and not integers.moves(first) and not (limit - first).constant:
                return limit, [limit - first]
        return None


def _added(symbol: Symbol, step: Step) -> Index | None:
    """The `d` of `k = k + d`."""
    if not isinstance(step, Store) or symbol.type.kind < 4:
        return None
    line = index(step.value).split(make.variable(symbol))
    return line[1] if line and line[0].constant == 1 else None


def _monotone(
    symbol: Symbol, change: _Changes, value: Index, first: Index, trips: Index | None
) -> Facts:
    """Of an integer that only ever goes one way, after so many trips."""
    added = [x.constant if (x := _added(symbol, each)) else None for each in change.steps]
    amounts = [each for each in added if each is not None]
    for sign in (1, -1):
        if len(amounts) == len(added) and all(each * sign >= 0 for each in amounts):
            moved = (value - first) * sign
            if trips is None or change.is_in_inner_loop:
                return (moved,)
            return moved, trips * abs(sum(amounts)) - moved
    return ()
