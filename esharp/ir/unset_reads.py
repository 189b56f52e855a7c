"""Finds the variables that a call of a procedure may read before it has set them.

After `if (c) t = 1`, a read of `t` may see the value that it had before the call. Only for such a
variable does it matter whether it is saved, or what a flag gives it to start with.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from esharp.ir.entities import Scope, Symbol
from esharp.ir.expressions import Designator, Expr, Triplet
from esharp.ir.queries import is_inquiry
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    expressions_in,
    expressions_of,
    has_entry,
    inner_bodies,
    mentions_of,
    other_operands,
    variables_in,
)
from esharp.ir.statements import (
    Action,
    Assignment,
    CallStatement,
    Do,
    Entry,
    If,
    Jump,
    Select,
    Statement,
    Where,
)
from esharp.ir.walk import children, declared_sizes


def read_before_set(scope: Scope) -> set[Symbol]:
    """`scope` is a program unit or a procedure. An array is set only by assigning all of it."""
    inner = [x for each in (scope, *scope.contained) for x in (each, *construct_scopes(each.body))]
    declared = (x for each in inner for x in each.names.values() if isinstance(x, Symbol))
    sizes = (size for each in declared if each.owner in inner for size in declared_sizes(each))
    return _Reads(scope).before_set | variables_in(*sizes)


class _Reads:
    """Follows the statements in order, and keeps the set of variables that are surely set."""

    def __init__(self, scope: Scope) -> None:
        self.before_set: set[Symbol] = set()
        self._result = scope.procedure.result if scope.procedure else None
        # What is surely set wherever a jump lands. None until we meet the first jump.
        self._at_labels: frozenset[Symbol] | None = frozenset() if has_entry(scope) else None
        known: frozenset[Symbol] = frozenset()
        has_jump = any(map(_jumps, all_statements(scope.body)))
        for statement in scope.body:
            if self._at_labels is None and has_jump and _has_jump_or_label(statement):
                self._at_labels = known
            known = self._after(statement, known)
        self._returns(self._landing(known) if scope.end and scope.end.label else known)
        for inner in scope.contained:  # it may be called at any time
            for statement in all_statements(inner.body):
                self._read([*expressions_of(statement), *other_operands(statement)], frozenset())
        for each in (scope, *scope.contained):
            named = map(scope.names.get, each.unmodelled_reads)
            self.before_set.update(x for x in named if isinstance(x, Symbol))

    def _body(self, body: Sequence[Statement], known: frozenset[Symbol]) -> frozenset[Symbol]:
        for statement in body:
            known = self._after(statement, known)
        return known

    def _after(self, statement: Statement, known: frozenset[Symbol]) -> frozenset[Symbol]:
        if statement.source.label or isinstance(statement, Entry):
            known = self._landing(known)
        if isinstance(statement, Assignment) and not statement.defined:
            target = statement.target
            if isinstance(target, Designator):
                self._read([*children(target), statement.value], known)
                return known | {target.root} if _is_whole(target) else known
        self._read([*expressions_of(statement), *other_operands(statement)], known)
        if isinstance(statement, Where):  # it sets only some elements
            self._read(expressions_in([statement]), known)
            return known
        if isinstance(statement, Do) and statement.range:
            known |= {statement.range.variable}
        if isinstance(statement, Jump) and statement.keyword == "return":
            self._returns(known)
        ends = [self._body(each, known) for each in inner_bodies(statement)]
        if ends and self._at_labels is not None:
            return self._landing(known)  # a jump may land on its END
        return frozenset.intersection(*ends) if _runs_one_body(statement) else known

    def _landing(self, known: frozenset[Symbol]) -> frozenset[Symbol]:
        return known if self._at_labels is None else known & self._at_labels

    def _returns(self, known: frozenset[Symbol]) -> None:
        if self._result and self._result not in known:
            self.before_set.add(self._result)

    def _read(self, roots: Iterable[Expr], known: frozenset[Symbol]) -> None:
        pending = list(roots)
        while pending:
            expr = pending.pop()
            named = [each.entity for each in mentions_of(expr)]
            named += [expr.root] if isinstance(expr, Designator) else []
            self.before_set.update(x for x in named if isinstance(x, Symbol) and x not in known)
            inner = children(expr)
            asks_of_whole = is_inquiry(expr) and inner and not children(inner[0])
            pending += inner[1:] if asks_of_whole else inner


def _is_whole(target: Designator) -> bool:
    is_variable = len(target.parts) == 1 and not target.substring
    return is_variable and all(each == Triplet() for each in target.parts[0].subscripts or ())


def _runs_one_body(statement: Statement) -> bool:
    """Whether it surely runs one of its bodies to the end. EXIT can leave one with a name."""
    if isinstance(statement, If):
        return not statement.name and statement.branches[-1].condition is None
    if isinstance(statement, Select):
        return not statement.name and not all(each.choices for each in statement.cases)
    return False


def _jumps(statement: Statement) -> bool:
    return isinstance(statement, Action | CallStatement) and statement.labels != ()


def _has_jump_or_label(statement: Statement) -> bool:
    return any(_jumps(each) or each.source.label for each in all_statements([statement]))
