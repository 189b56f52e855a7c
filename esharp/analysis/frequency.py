"""Guesses which statements run only once. A wrong guess costs some speed, and never an answer.

They are those of the main program that lie in no loop, and then those of each procedure that only
such statements call. A file with no main program has none.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from esharp.ir.entities import Procedure, Program, Scope, ScopeKind
from esharp.ir.expressions import Call
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    inner_bodies,
    mentions_of,
    other_operands,
    procedure_scopes,
)
from esharp.ir.statements import Construct, Do, Forall, GoTo, InputOutput, Statement
from esharp.ir.walk import descendants


def run_once(program: Program) -> set[int]:
    """The `id` of each such statement."""
    scopes = [unit for unit in program.units if unit.kind is ScopeKind.PROGRAM]
    if not scopes:
        return set()
    everywhere = (x for scope in procedure_scopes(program) for x in all_statements(scope.body))
    uses = Counter(each for statement in everywhere for each, _ in _procedures(statement))
    found = set()
    for scope in scopes:  # grows as we go
        for statement in _outside_loops(scope.body) if _has_no_jumps(scope) else ():
            found.add(id(statement))
            for procedure, is_one_call in _procedures(statement):
                uses[procedure] -= is_one_call
                if is_one_call and not uses[procedure] and procedure.scope:
                    scopes.append(procedure.scope)
    return found


def _has_no_jumps(scope: Scope) -> bool:
    return not any(isinstance(each, GoTo) for each in all_statements(scope.body))


def _outside_loops(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, Do) or (isinstance(statement, Construct) and statement.header):
            continue
        yield statement
        if not isinstance(statement, Forall):
            for inner in inner_bodies(statement):
                yield from _outside_loops(inner)


def _procedures(statement: Statement) -> Iterator[tuple[Procedure, bool]]:
    """Each one that it names, and whether that makes just one call."""
    repeats = isinstance(statement, InputOutput) and bool(statement.loops)
    for expr in descendants(*expressions_of(statement), *other_operands(statement)):
        if isinstance(expr, Call):
            yield expr.procedure, not repeats and not expr.procedure.is_elemental
        for mention in mentions_of(expr):
            if isinstance(mention.entity, Procedure):
                yield mention.entity, False
