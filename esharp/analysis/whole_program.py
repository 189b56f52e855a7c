"""Tells whether all the code that a program may run is in view.

Only then are the extensions of a type all known, so that a call on an object of any dynamic type
is sure to reach one of the procedures that we have read.
"""

from __future__ import annotations

from collections.abc import Iterator

from esharp.ir.entities import Entity, Generic, Procedure, Program, ScopeKind, UnknownName
from esharp.ir.expressions import Call, ProcedureName
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    mentions_of,
    other_operands,
    procedure_scopes,
)
from esharp.ir.walk import descendants


def is_whole(program: Program) -> bool:
    if program.imported or not any(each.kind is ScopeKind.PROGRAM for each in program.units):
        return False
    return not any(map(_leads_out_of_view, _named(program)))


def _named(program: Program) -> Iterator[Entity | None]:
    for scope in procedure_scopes(program):
        for statement in all_statements(scope.body):
            for expr in descendants(*expressions_of(statement), *other_operands(statement)):
                yield from (each.entity for each in mentions_of(expr))
                if isinstance(expr, Call | ProcedureName):
                    yield expr.procedure


def _leads_out_of_view(entity: Entity | None) -> bool:
    if isinstance(entity, Generic):
        return not entity.is_complete or any(map(_leads_out_of_view, entity.specifics))
    if not isinstance(entity, Procedure):
        return isinstance(entity, UnknownName)
    if entity.indirection:
        return any(each.scope is None for each in entity.indirection.targets)
    return entity.scope is None and entity.definition is None
