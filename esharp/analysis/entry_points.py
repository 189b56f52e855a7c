"""Finds the dummies that a statement names, though a call may come to it without them.

      subroutine update(a, n, job)
      entry scaled_update(a, n, job, s)
      do 10 i = 1, n
   10 if (job .eq. 2) a(i) = s * a(i)

After a call of `update`, the address of `s` is null, and PRESENT cannot be asked about it.
"""

from __future__ import annotations

from functools import lru_cache

from esharp.analysis.control_flow import ControlFlow, Node
from esharp.analysis.effects import CallGraph
from esharp.ir.entities import Attribute, Scope, Symbol
from esharp.ir.statement_walk import operands_in, variables_in
from esharp.ir.statements import Entry, Statement


def dummies_not_passed(statement: Statement, scope: Scope, graph: CallGraph) -> list[Symbol]:
    missing: list[Symbol] = []
    host: Scope | None = scope
    while host:
        if host.dummies_of_entries:
            operands = operands_in([statement])
            named = variables_in(*operands) | graph.read_by_calls(*operands)
            dummies = [x for x in named if x.owner is host and x.has(Attribute.DUMMY)]
            flow, entries = _entries(host)
            ours = flow.nodes_of([statement])  # none, in an internal procedure
            for passed, reached in entries:
                if not ours or not ours.isdisjoint(reached):
                    missing += (each for each in dummies if each not in passed)
        host = host.parent
    return sorted(missing, key=lambda each: each.name)


@lru_cache(maxsize=4)
def _entries(scope: Scope) -> tuple[ControlFlow, list[tuple[list[Symbol], set[Node]]]]:
    """With the dummies of each way into the procedure, and the nodes that it leads to."""
    assert scope.procedure is not None
    flow = ControlFlow(scope)
    *entries, first = flow.entry.successors
    found = [(scope.procedure.dummies, _reached_from(first))]
    for node in entries:
        assert isinstance(node.statement, Entry)
        passed = scope.dummies_of_entries.get(node.statement.source.start, [])
        found.append((passed, _reached_from(node)))
    return flow, found


def _reached_from(first: Node) -> set[Node]:
    reached, seen = [first], {first}
    for node in reached:  # grows as we go
        reached += (each for each in node.successors if each not in seen)
        seen.update(node.successors)
    return seen
