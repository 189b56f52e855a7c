"""Which statements may be replaced together, so that their loops can fuse."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from esharp.analysis.effects import CallGraph
from esharp.ir.entities import Attribute, Program
from esharp.ir.expressions import Call, Designator, Expr, Opaque
from esharp.ir.queries import is_simple_type
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, expressions_in
from esharp.ir.statements import Assignment, CallStatement, Do, Forall, If, Statement, Where
from esharp.ir.walk import descendants


def is_movable_scalar(statement: Statement, graph: CallGraph) -> bool:
    """Whether it only gives one number a value, from what its text shows or pure code reads."""
    if not isinstance(statement, Assignment) or statement.defined:
        return False
    target = statement.target
    if not isinstance(target, Designator) or target.rank or not is_simple_type(target.type):
        return False
    last = target.parts[-1]
    may_allocate = last.symbol.has(Attribute.ALLOCATABLE) and not last.subscripts
    return not may_allocate and _hides_nothing(statement, graph)


def is_movable_array(statement: Statement, graph: CallGraph) -> bool:
    """Of a statement that is a site as a whole."""
    if isinstance(statement, Forall) and statement.is_concurrent:
        return False
    kinds = Assignment | CallStatement | Where | Forall
    return isinstance(statement, kinds) and _hides_nothing(statement, graph)


def is_movable_loop(loop: Statement, graph: CallGraph) -> bool:
    """Whether it is a nest of counted loops that only assigns, under conditions or not."""

    def is_plain(statement: Statement) -> bool:
        if isinstance(statement, Do):
            return statement.range is not None
        is_intrinsic = isinstance(statement, Assignment) and not statement.defined
        return is_intrinsic or isinstance(statement, If)

    return all(map(is_plain, all_statements([loop]))) and _hides_nothing(loop, graph)


def _hides_nothing(statement: Statement, graph: CallGraph) -> bool:
    return all(_is_plain(each, graph) for each in descendants(*expressions_in([statement])))


def _is_plain(expr: Expr, graph: CallGraph) -> bool:
    if isinstance(expr, Call):
        procedure = expr.procedure
        return procedure.scope is not None and graph.is_pure(procedure)
    if isinstance(expr, Designator):
        return not any(part.symbol.has(Attribute.VOLATILE) for part in expr.parts)
    return not isinstance(expr, Opaque)


class Adjacency:
    def __init__(self, program: Program) -> None:
        self._program = program
        statements = program.statements
        self._before = {b.start: a for a, b in pairwise(statements)}

    def has_only_statements(self, sources: Sequence[SourceStatement]) -> bool:
        """With no directive among them or just ahead of them, which a copy of them would lose."""
        previous = self._before.get(sources[0].start)
        return not self._program.has_directive(previous.end if previous else 0, sources[-1].end)

    def follows(self, source: SourceStatement, before: SourceStatement) -> bool:
        """With no label to jump to, and with no directive or other statement between them."""
        previous = self._before.get(source.start)
        if source.label or previous is None or previous.start != before.start:
            return False
        return not self._program.has_directive(previous.end, source.start)
