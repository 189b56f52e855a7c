"""The regions that a call of a procedure may read, as `writes.py` gives those that it stores to.

They are regions of its dummies, of saved variables, and of those that it has by USE, host or
COMMON. For

    subroutine smooth(a, b, j)
      integer, intent(in) :: j
      do i = 2, size(a, 1)
        a(i, j) = weight * b(i - 1, j + 1)

they are `j`, `weight` and `b(:, j + 1)`. Only the bounds of `a` are read, and those do not count.
What it reads through a pointer, or in code that we cannot see, is for `Effects` to tell.
"""

from __future__ import annotations

from collections.abc import Iterator

from esharp.analysis.effects import CallGraph, own_variables
from esharp.analysis.overlap import selected
from esharp.analysis.writes import passed_up, region, steady_dummies
from esharp.ir import make
from esharp.ir.entities import Attribute, Procedure, Scope, Symbol
from esharp.ir.expressions import Call, Designator, Expr
from esharp.ir.queries import evaluated_operands
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    expressions_of,
    mentions_of,
    other_operands,
)
from esharp.ir.statements import Assignment, Construct
from esharp.ir.walk import children, declared_sizes


def regions_read(procedure: Procedure, graph: CallGraph) -> list[Designator]:
    """With those that the procedures which it calls read."""
    reached = graph.effects(procedure).procedures[::-1]
    own = {each: list(_reads_and_calls(each.scope)) if each.scope else [] for each in reached}
    found: dict[Procedure, dict[Designator, None]] = {each: {} for each in reached}
    before = None
    while before != (count := sum(map(len, found.values()))):  # calls may go round in a circle
        before = count
        for each in reached:
            calls = [x for x in own[each] if isinstance(x, Call)]
            places = [x for call in calls for x in passed_up(call, list(found[call.procedure]))]
            direct = [x for x in (*own[each], *places) if isinstance(x, Designator)]
            # All of what an associate name stands for, since its subscripts mean nothing there.
            named = (make.variable(selected(x).root) if x.root.selector else x for x in direct)
            steady = steady_dummies(each)
            found[each] |= {region(x, steady): None for x in named if _outlasts(x.root, each)}
    return list(found[procedure])


def _outlasts(variable: Symbol, procedure: Procedure) -> bool:
    owner, scope = variable.owner, procedure.scope
    if owner is None or scope is None or variable.has(Attribute.PARAMETER):
        return False
    is_shared = variable.may_be_in_common or not owner.is_within(scope)
    return is_shared or variable.has(Attribute.DUMMY | Attribute.SAVE)


def _reads_and_calls(scope: Scope) -> Iterator[Designator | Call]:
    variables = (x for each in (scope, *construct_scopes(scope.body)) for x in own_variables(each))
    pending = [size for each in variables for size in declared_sizes(each)]
    for statement in all_statements(scope.body):
        operands = [*expressions_of(statement), *other_operands(statement)]
        if isinstance(statement, Assignment) and not statement.defined:
            operands[:1] = _located(statement.target)
        elif isinstance(statement, Construct):
            operands = [x for each in operands for x in _located(each)]
        pending += operands
    for expr in pending:  # grows as we go
        named = (each.entity for each in mentions_of(expr))
        yield from (make.variable(each) for each in named if isinstance(each, Symbol))
        if isinstance(expr, Designator | Call):
            yield expr
        if isinstance(expr, Call) and expr.procedure.scope:  # its body says which it reads
            pending += (x for each in children(expr) for x in _located(each))
        elif isinstance(expr, Call):  # an element may stand for the rest of its array
            for each in children(expr):
                if isinstance(each, Designator) and not each.rank:
                    pending += [make.whole(each.parts), *children(each)]
                else:
                    pending.append(each)
        else:
            pending += evaluated_operands(expr)


def _located(expr: Expr) -> list[Expr]:
    """What it takes to find a variable. Any other expression is evaluated."""
    return children(expr) if isinstance(expr, Designator) else [expr]
