"""Lowers DO CONCURRENT. Programs break its promise and gfortran forgives them, so we check it."""

from __future__ import annotations

from esharp.analysis.dependence import DependenceTest, Distinct
from esharp.analysis.flow import DefiniteAssignment
from esharp.analysis.liveness import is_counter_live_after, is_live_after
from esharp.elemental.arrays import whole_array
from esharp.elemental.bodies import Flow
from esharp.elemental.builder import Builder
from esharp.elemental.calls import local
from esharp.elemental.foralls import trips_of
from esharp.ir import make
from esharp.ir.constants import constant_shape
from esharp.ir.entities import Attribute, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.loops import Body
from esharp.ir.queries import INDIRECT, has_component, is_plain_scalar, is_simple_type
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    expressions_in,
    range_bounds,
)
from esharp.ir.statements import Assignment, CallStatement, Construct, Do, Forall, Jump, Statement
from esharp.ir.walk import outputs_of, symbols_in
from esharp.reasons import Reason, Refusal


def concurrent(b: Builder, loop: Forall) -> None:
    if loop.end and loop.end.label:
        raise Refusal(Reason.UNSUPPORTED, "it ends with a label")
    scalars = _assigned_scalars(loop)
    scratch = _scratch_variables(loop)
    if shared := _read_elsewhere(b, loop).intersection([*scalars, *scratch]):
        raise _dependence(min(shared, key=lambda each: each.name))
    kept: list[Symbol] = []

    def trip(is_last: Expr) -> None:
        private = {each: b.variable(each.name, each.type) for each in scalars}
        flow = Flow(b)
        with b.binding(private):
            copies = {each: local(b, each, each.name) for each in scratch}
            body = b.collect(lambda: flow.region("cycle", loop.name, lambda: flow.run(loop.body)))
        b.emit(*body)
        kept.extend(_kept_afterwards(loop, private, body))
        kept.extend(each for each in scratch if is_live_after(each, [loop]))
        if kept:
            b.when(is_last, lambda: _copy_out(b, kept, private | copies))

    space = trips_of(b, loop, trip)
    verdict = DependenceTest(space, b.graph).of_loop()
    if verdict.dependences:
        raise _dependence(verdict.dependences[0].write.root)
    for each in verdict.conditions:
        if isinstance(each, Distinct) and each.place.root not in kept:
            raise _dependence(each.place.root)
    b.emit_space(space)


def _copy_out(b: Builder, kept: list[Symbol], copies: dict[Symbol, Designator]) -> None:
    for symbol in kept:
        if symbol.rank:
            b.copy(whole_array(make.variable(symbol)), whole_array(copies[symbol]))
        else:
            b.store(make.variable(symbol), copies[symbol])


def _scratch_variables(loop: Forall) -> list[Symbol]:
    """The arrays and structures that each trip assigns in full before any other use."""
    found: list[Symbol] = []
    seen: set[Symbol] = set()
    for statement in loop.body:
        if any(isinstance(each, Jump | Construct) for each in all_statements([statement])):
            break
        if isinstance(statement, Assignment) and isinstance(statement.target, Designator):
            symbol = statement.target.root
            is_whole = statement.target == make.variable(symbol) and not statement.defined
            is_first = symbol not in seen | symbols_in(statement.value)
            if is_whole and is_first and _is_scratch(symbol):
                if loop.mask is None or not is_live_after(symbol, [loop]):
                    found.append(symbol)
        seen |= symbols_in(*expressions_in([statement]))
    return found


def _is_scratch(symbol: Symbol) -> bool:
    is_aggregate = symbol.type.derived or (symbol.rank and is_simple_type(symbol.type))
    is_plain = symbol.attributes in (Attribute.NONE, Attribute.IMPLICIT)
    is_fixed = constant_shape(make.variable(symbol)) is not None
    return bool(is_aggregate) and is_plain and is_fixed and not has_component(symbol.type, INDIRECT)


def _dependence(symbol: Symbol) -> Refusal:
    return Refusal(Reason.DEPENDENCE, f"one trip may use what another stores to {symbol.name}")


def _assigned_scalars(loop: Forall) -> list[Symbol]:
    statements, inner = all_statements(loop.body), construct_scopes(loop.body)
    targets = (target for statement in statements for target in _targets(statement))
    symbols = (t.root for t in targets if isinstance(t, Designator) and is_plain_scalar(t))
    return [s for s in dict.fromkeys(symbols) if is_simple_type(s.type) and s.owner not in inner]


def _targets(statement: Statement) -> list[Expr]:
    if isinstance(statement, Assignment):
        return [statement.target]
    if isinstance(statement, CallStatement) and isinstance(statement.call, Call):
        return list(outputs_of(statement.call))
    if isinstance(statement, Do) and statement.range:
        counter = statement.range.variable
        return [make.variable(counter)] if is_counter_live_after(statement) else []
    return []


def _read_elsewhere(b: Builder, loop: Forall) -> set[Symbol]:
    """What the header and the called procedures read, which cannot be private to a trip."""
    read = symbols_in(*range_bounds(loop.ranges), *([loop.mask] if loop.mask else []))
    return read | b.graph.read_by_calls(*expressions_in([loop]))


def _kept_afterwards(loop: Forall, private: dict[Symbol, Designator], body: Body) -> list[Symbol]:
    """The private variables that must end with the last trip's value."""
    assigned = DefiniteAssignment(body)
    kept = [symbol for symbol in private if is_live_after(symbol, [loop])]
    for symbol, copy in private.items():
        is_last_trips = loop.mask is None and copy.root in assigned.surely_set
        if copy.root in assigned.read_unset or (symbol in kept and not is_last_trips):
            raise _dependence(symbol)
    return kept
