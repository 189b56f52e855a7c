"""The rule that a function changes no argument and no module variable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from esharp.analysis.effects import CallGraph
from esharp.analysis.writes import passed_up, stores_of
from esharp.check.rules import Breach, Rule
from esharp.check.units import CheckedUnit, nodes
from esharp.ir import make
from esharp.ir.entities import Attribute, ScopeKind, Symbol
from esharp.ir.expressions import Call, Designator
from esharp.ir.statements import CallStatement, Statement


def side_effect_breaches(unit: CheckedUnit, graph: CallGraph) -> Iterator[Breach]:
    scope = unit.scope
    if unit.keyword != "function" or scope is None or scope.procedure is None:
        return
    changed = set()
    for statement in (each for each in nodes(scope) if isinstance(each, Statement)):
        for symbol in _changed_by(statement, graph):
            if symbol.has(Attribute.DUMMY) or _is_module_variable(symbol):
                changed.add(symbol)
                what = "module variable" if _is_module_variable(symbol) else "argument"
                message = f"the function changes the {what} `{symbol.name}`"
                yield Breach(statement.source.location, Rule.FUNCTION_SIDE_EFFECT, message)
    for dummy in scope.procedure.dummies:
        if dummy.has(Attribute.INTENT_OUT) and dummy not in changed:
            message = f"the function's argument `{dummy.name}` is not `intent(in)`"
            yield Breach(unit.place, Rule.FUNCTION_SIDE_EFFECT, message)


def _changed_by(statement: Statement, graph: CallGraph) -> Iterable[Symbol]:
    """With what a subroutine that it calls changes, or is declared to."""
    places = stores_of(statement)
    if isinstance(statement, CallStatement) and isinstance(call := statement.call, Call):
        declared = (x for x in call.procedure.dummies if x.has(Attribute.INTENT_OUT))
        written = [*graph.effects(call.procedure).writes, *map(make.variable, declared)]
        places += passed_up(call, written)
    return dict.fromkeys(each.root for each in places if isinstance(each, Designator))


def _is_module_variable(symbol: Symbol) -> bool:
    return symbol.owner is not None and symbol.owner.kind is ScopeKind.MODULE
