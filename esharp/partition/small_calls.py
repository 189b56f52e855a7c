"""Finds the calls that can be known to reach only small sites.

A site's code makes a short procedure too long for gfortran to inline. So such a call goes to a
*plain copy* of the procedure, which is the user's text under another name. With

    subroutine add(s, x, y)
      y = y + s * x           ! its guard is `size(y, 1) >= 9600`

`call add(s, p(1:3), q(1:3))` always does, and `call add(s, a(:, i), b(:, i))` does if the loop
around it has found that `size(b, 1) < 9600`: see `small_loops.py`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from esharp.analysis.effects import own_variables
from esharp.analysis.facts import Facts
from esharp.analysis.propagation import substituted
from esharp.analysis.purity import is_static_for_its_size
from esharp.analysis.writes import passed_up
from esharp.ir import make
from esharp.ir.constants import constant_shape, known_truth
from esharp.ir.entities import Attribute, Category, Procedure, Scope, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Opaque, Triplet
from esharp.ir.indices import extent, lower_bound, trip_count
from esharp.ir.queries import INDIRECT, is_constant, is_elementwise, scalar_symbol
from esharp.ir.statement_walk import all_statements, expressions_in, expressions_of
from esharp.ir.statements import (
    Assignment,
    CallStatement,
    Do,
    Forall,
    If,
    Inert,
    Jump,
    Select,
    Statement,
    Where,
)
from esharp.ir.walk import children, descendants, outputs_of, symbols_in, with_children
from esharp.partition.plans import Plans
from esharp.partition.size_bounds import (
    Bounds,
    Unbounded,
    alternatives,
    declared_extent,
    may_overflow,
    measured_axis,
    places,
    resized_by,
    weakest,
)
from esharp.reasons import Refusal, attempt
from esharp.records import frozen

# Of the sites that start at each place in the text. None is for one whose steps always run.
Guards = Mapping[int, Sequence[Expr | None]]
Copies = Mapping[str, Procedure]  # by the name that the calls use

# Each copy is compiled too. An array statement counts this many times for each of its ranks.
_MOST_WEIGHT, _WEIGHT_OF_A_RANK = 70, 3


def guards_of(plans: Plans) -> Guards:
    guards: dict[int, list[Expr | None]] = {}
    for plan in plans:
        if plan.host and plan.host.lowered:
            guards.setdefault(plan.site.source.start, []).append(plan.host.guard)
        for source, _ in plan.copies:  # as it was written, gfortran would get it wrong
            guards.setdefault(source.start, []).append(None)
    return guards


@frozen
class Limits:
    """Unless one of `tests` holds, all sites in some statements and in their calls are small."""

    tests: tuple[Expr, ...]
    allocatables: tuple[Designator, ...]  # whose sizes the tests read
    copies: Copies


class SmallCalls:
    def __init__(self, facts: Facts, guards: Guards, may_copy: Callable[[Scope], bool]) -> None:
        self._graph, self._guards, self._may_copy = facts.graph, guards, may_copy
        self._limits: dict[Procedure, Limits | None] = {}
        self._with_sites: dict[Procedure, bool] = {}

    def of_statements(
        self, scope: Scope, body: Sequence[Statement], *, is_whole: bool = False
    ) -> Limits:
        """`is_whole`: they are a procedure's body. Raises Unbounded."""
        inside = list(all_statements(body))
        nodes = list(descendants(*expressions_in(body)))
        if not all(map(_is_plain, inside)) or any(isinstance(each, Opaque) for each in nodes):
            raise Unbounded
        calls = [each for each in nodes if isinstance(each, Call)]
        changes = Counter(each for statement in inside for each in resized_by(statement))
        changes.update(each for call in calls for each in self._resized_by(call))
        known = _set_once(scope, changes) if is_whole else {}
        bounds = Bounds(set(changes), scope if is_whole else None, known)
        tests = [
            test
            for outer in body
            for statement, ranges in places(outer, {})
            for guard in self._guards_of(statement, scope)
            for test in alternatives(bounds.most(guard, ranges))
        ]
        if any(map(may_overflow, descendants(*tests))) or True in map(known_truth, tests):
            raise Unbounded
        tests = weakest([each for each in tests if known_truth(each) is None])
        copies = {x.spelling.lower(): x.procedure for x in calls if self._has_sites(x.procedure)}
        return Limits(tuple(tests), tuple(bounds.allocatables), copies)

    def of_procedure(self, procedure: Procedure) -> Limits | None:
        """In terms of its dummies and of outer variables. None if it is to have no plain copy."""
        if procedure not in self._limits:
            self._limits[procedure] = None  # for a call that comes round to it
            scope = procedure.scope
            if (
                scope
                and self._may_copy(scope)
                and self._is_light(procedure)
                and _has_no_state(scope)
            ):
                with suppress(Unbounded):
                    self._limits[procedure] = self.of_statements(scope, scope.body, is_whole=True)
        return self._limits[procedure]

    def always_small(self, statement: Statement, scope: Scope) -> Copies:
        """What its own calls may use with no test."""
        found = attempt(lambda: self._always_small(statement, scope))
        return {} if isinstance(found, Refusal) else found

    def _always_small(self, statement: Statement, scope: Scope) -> Copies:
        small: dict[str, Procedure] = {}
        others = set()
        for call in self._calls_with_sites(statement):
            with suppress(Unbounded):
                if all(known_truth(each) is False for each in self._tests_at(call, scope)):
                    small[call.spelling.lower()] = call.procedure
                    continue
            others.add(call.spelling.lower())
        return {name: each for name, each in small.items() if name not in others}

    def _guards_of(self, statement: Statement, scope: Scope) -> Iterator[Expr | None]:
        branches = statement.branches if isinstance(statement, If) else ()
        for source in (statement.source, *(each.source for each in branches)):
            yield from self._guards.get(source.start, ())
        for call in self._calls_with_sites(statement):
            yield from self._tests_at(call, scope)

    def _calls_with_sites(self, statement: Statement) -> list[Call]:
        nodes = descendants(*expressions_of(statement))
        return [x for x in nodes if isinstance(x, Call) and self._has_sites(x.procedure)]

    def _has_sites(self, procedure: Procedure) -> bool:
        if procedure not in self._with_sites:
            self._with_sites[procedure] = any(
                each.source.start in self._guards for each in self._reached_statements(procedure)
            )
        return self._with_sites[procedure]

    def _reached_statements(self, procedure: Procedure) -> Iterator[Statement]:
        scopes = (each.scope for each in self._graph.effects(procedure).procedures)
        return all_statements(x for scope in scopes if scope for x in scope.body)

    def _is_light(self, procedure: Procedure) -> bool:
        statements = self._reached_statements(procedure)
        ranks = (
            max((x.rank for x in descendants(*expressions_of(s))), default=0) for s in statements
        )
        weight = sum(_WEIGHT_OF_A_RANK**each for each in ranks)
        return weight <= _MOST_WEIGHT and not procedure.is_elemental

    def _resized_by(self, call: Call) -> Iterator[Symbol]:
        effects = self._graph.effects(call.procedure)
        if effects.writes_more or any(each.has(INDIRECT) for each in call.procedure.dummies):
            raise Unbounded
        stored = list(effects.writes)
        written = [
            *stored,
            *(passed_up(call, stored) if call.procedure.scope else outputs_of(call)),
        ]
        return (x.root for x in written if isinstance(x, Designator) and not x.root.rank)

    def _tests_at(self, call: Call, scope: Scope) -> list[Expr]:
        procedure = call.procedure
        if procedure.scope and procedure.scope.parent is None:
            # The caller has declared the interface or type of an external under its own name only.
            may_rename = not procedure.has_interface and procedure.result is None
        else:
            may_rename = call.object is None and scope.lookup(call.spelling.lower()) is procedure
        limits = self.of_procedure(procedure) if may_rename else None
        if limits is None or len(procedure.dummies) != len(call.arguments):
            raise Unbounded
        return [_for_caller(each, call) for each in limits.tests]


def _is_plain(statement: Statement) -> bool:
    if isinstance(statement, Forall):
        return not statement.is_concurrent
    if isinstance(statement, Inert):
        return statement.keyword == "continue"
    return isinstance(statement, Assignment | CallStatement | Do | If | Select | Where | Jump)


def _has_no_state(scope: Scope) -> bool:
    """Whether nothing is lost if some calls go to a copy."""
    own = own_variables(scope)
    is_kept = any(each.has(Attribute.SAVE) or is_static_for_its_size(each) for each in own)
    return not (is_kept or scope.saves_locals or scope.unknown_locals or scope.contained)


def _set_once(scope: Scope, changes: Counter[Symbol]) -> dict[Symbol, Expr]:
    """The local scalars, such as `n` after `n = size(a)`, that depend on nothing that changes."""
    known: dict[Symbol, Expr] = {}
    for each in (x for x in scope.body if isinstance(x, Assignment)):
        symbol, value = scalar_symbol(each.target), substituted(each.value, known)
        if symbol and symbol.owner is scope and not symbol.has(Attribute.DUMMY):
            if changes[symbol] == 1 and changes.keys().isdisjoint(symbols_in(value)):
                known[symbol] = value
    return known


def _for_caller(expr: Expr, call: Call) -> Expr:
    """With the call's arguments in place of the dummies."""
    if is_constant(expr):
        return expr
    actuals = dict(zip(call.procedure.dummies, call.arguments, strict=False))
    array, axis = measured_axis(expr) or (None, 0)
    if array in actuals and (actual := actuals[array]) and actual.rank == array.rank:
        return make.convert(_extent_of(actual, axis), expr.type)
    if not isinstance(expr, Designator):
        return with_children(expr, lambda each: _for_caller(each, call))
    if expr.root.owner is not call.procedure.scope and not expr.parts[1:]:
        return expr
    value = actuals.get(expr.root) if scalar_symbol(expr) else None
    if value is None or value.rank or value.type.category is not Category.INTEGER:
        raise Unbounded
    return make.convert(value, expr.type)


def _extent_of(array: Expr, axis: int) -> Expr:
    """Or more than that."""
    if shape := constant_shape(array):
        return make.integer(shape[axis])
    if is_elementwise(array):
        return _extent_of(next(each for each in children(array) if each.rank), axis)
    if isinstance(array, Call) and (result := array.procedure.result):
        if declared := declared_extent(result, axis):
            return _for_caller(declared, array)
    if not isinstance(array, Designator):
        raise Unbounded
    count = next(n for n, part in enumerate(array.parts, 1) if part.has_rank)
    whole, subscripts = make.whole(array.parts[:count]), array.parts[count - 1].subscripts
    listed = enumerate(subscripts or [Triplet()] * array.rank)
    at, subscript = [(n, x) for n, x in listed if isinstance(x, Triplet) or x.rank][axis]
    if not isinstance(subscript, Triplet):
        return _extent_of(subscript, 0)
    if subscript.upper is None:
        return extent(whole, at)
    lower = subscript.lower or lower_bound(whole, at)
    return trip_count(lower, subscript.upper, subscript.stride or 1)
