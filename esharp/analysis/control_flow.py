"""Builds the control-flow graph of a procedure's body.

Each node evaluates some expressions, and leads to the nodes that may run next. A simple statement
is one node, and so is a whole WHERE or FORALL. An IF has a node for each condition. A counted DO
has one that evaluates its bounds and one that starts each trip:

    do i = 1, n             bounds -> trip              trip -> condition, after
      if (a(i) < 0) exit    condition -> exit, trip     exit -> after
    end do

The graph may have edges that no run takes, but it lacks none. A jump that we cannot follow leads
to every node.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import field, replace

from esharp.ir.entities import Scope, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, expressions_of, other_operands
from esharp.ir.statements import (
    Action,
    CallStatement,
    Construct,
    Do,
    Entry,
    Forall,
    If,
    Jump,
    Select,
    Statement,
    Where,
)
from esharp.records import frozen, mutable_unique


@mutable_unique
class Node:
    statement: Statement | None = None  # None where paths only meet or part
    operands: Sequence[Expr] = ()
    counters: frozenset[Symbol] = frozenset()  # of the DO loops around it
    successors: list[Node] = field(default_factory=list)
    loops: tuple[Do, ...] = ()  # the counted ones around it, from the outside in


@frozen
class _Context:
    """What the constructs around a statement mean to it."""

    counters: frozenset[Symbol] = frozenset()
    loops: tuple[Do, ...] = ()
    # Where EXIT and CYCLE lead, by keyword and construct name. The innermost loop has no name.
    jumps: dict[tuple[str, str | None], Node] = field(default_factory=dict)

    def inside(self, name: str | None, after: Node, trip: Node | None = None) -> _Context:
        jumps = dict(self.jumps)
        if name:
            jumps["exit", name] = after
        if trip:
            jumps |= {("exit", None): after, ("cycle", None): trip, ("cycle", name): trip}
        return replace(self, jumps=jumps)


class ControlFlow:
    """It is built backwards: a method takes the node that comes after, and gives its first."""

    def __init__(self, scope: Scope) -> None:
        self.nodes: list[Node] = []
        self.entry = Node()  # it leads to the first statement, and to each ENTRY
        self._nodes_of: dict[int, list[Node]] = defaultdict(list)
        self._last_answer: tuple[Sequence[Statement], set[Node]] = (), set()
        self._labelled: dict[int, Node] = {}
        self._jumps: list[tuple[Node, Sequence[int]]] = []
        self.exit, self._anywhere = Node(), Node(successors=self.nodes)
        self._label(scope.end, self.exit)
        first = self._body(scope.body, self.exit, _Context())
        self.entry.successors.append(first)
        for node, labels in self._jumps:
            node.successors += (self._labelled.get(each, self._anywhere) for each in labels)

    def nodes_of(self, statements: Sequence[Statement]) -> set[Node]:
        """With those of the statements inside them. A loop asks again for each of its variables."""
        asked, nodes = self._last_answer
        if list(map(id, asked)) != list(map(id, statements)):
            inside = all_statements(statements)
            nodes = {node for each in inside for node in self._nodes_of.get(id(each), ())}
            self._last_answer = tuple(statements), nodes
        return nodes

    def _add(
        self, statement: Statement, operands: Sequence[Expr], context: _Context, *successors: Node
    ) -> Node:
        node = Node(statement, operands, context.counters, list(successors), context.loops)
        self.nodes.append(node)
        self._nodes_of[id(statement)].append(node)
        return node

    def _label(self, source: SourceStatement | None, node: Node) -> None:
        if source and source.label:
            self._labelled[source.label] = node

    def _body(self, body: Sequence[Statement], after: Node, context: _Context) -> Node:
        for statement in reversed(body):
            after = self._statement(statement, after, context)
            self._label(statement.source, after)
        return after

    def _statement(self, statement: Statement, after: Node, context: _Context) -> Node:
        if isinstance(statement, If):
            return self._if(statement, after, context)
        operands = [*expressions_of(statement), *other_operands(statement)]
        node = self._add(statement, operands, context)
        match statement:
            case Do() | Forall(is_concurrent=True) | Construct(keyword="do"):
                self._loop(statement, node, after, context)
            case Where() | Forall():
                _, *inside = all_statements([statement])
                operands += (x for s in inside for x in (*expressions_of(s), *other_operands(s)))
                node.successors.append(after)
            case Select():
                inner = context.inside(statement.name, after)
                node.successors += (self._body(x.body, after, inner) for x in statement.cases)
                if all(case.choices for case in statement.cases):
                    node.successors.append(after)
            case Construct():
                inner = context.inside(statement.name, after)
                node.successors += (self._body(x.body, after, inner) for x in statement.scopes)
                if statement.keyword.startswith("select"):
                    node.successors.append(after)
            case Jump(keyword="return"):
                node.successors.append(self.exit)
            case Jump():
                target = context.jumps.get((statement.keyword, statement.name))
                node.successors.append(target or self._anywhere)
            case Action(labels=None):
                node.successors += after, self._anywhere
            case Action() | CallStatement():
                self._jumps.append((node, statement.labels or ()))
                if isinstance(statement, CallStatement) or statement.falls_through:
                    node.successors.append(after)
            case _:
                node.successors.append(after)
        if isinstance(statement, Entry):
            self.entry.successors.append(node)
        return node

    def _if(self, statement: If, after: Node, context: _Context) -> Node:
        self._label(statement.end, after)
        inner, otherwise = context.inside(statement.name, after), after
        for branch in reversed(statement.branches):
            first = self._body(branch.body, after, inner)
            if branch.condition:
                first = self._add(statement, [branch.condition], context, first, otherwise)
            otherwise = first
        return otherwise

    def _loop(
        self, loop: Do | Forall | Construct, header: Node, after: Node, context: _Context
    ) -> None:
        trip, holder = header, loop.scopes[0] if isinstance(loop, Construct) else loop
        if isinstance(loop, Do) and loop.range:
            trip = self._add(loop, (), context)
            trip.statement = None
            header.successors.append(trip)
            counters = context.counters | {loop.range.variable}
            context = replace(context, counters=counters, loops=(*context.loops, loop))
        # If the label is that of the body's last statement, the body takes it over.
        self._label(holder.end, trip)
        trip.successors.append(
            self._body(holder.body, trip, context.inside(loop.name, after, trip))
        )
        if not isinstance(loop, Do) or loop.range or loop.condition:
            trip.successors.append(after)
