"""What the procedures that a site reaches read, and whether threads may run them."""

from __future__ import annotations

from dataclasses import dataclass, field

from esharp.ir.entities import (
    Attribute,
    Generic,
    Procedure,
    Scope,
    ScopeKind,
    Symbol,
    UnknownName,
)
from esharp.ir.expressions import Call, Designator, Expr, Mention, Opaque
from esharp.ir.queries import stored_components
from esharp.ir.source import Location
from esharp.ir.statement_walk import all_statements, expressions_of, mentions_of, other_operands
from esharp.ir.statements import Action, Construct, Do, Statement, Unread
from esharp.ir.walk import declared_sizes, descendants
from esharp.reasons import Reason, Refusal


@dataclass
class Effects:
    procedures: list[Procedure] = field(default_factory=list)  # all that are reached
    outer_reads: dict[Symbol, None] = field(default_factory=dict)  # by USE, host or COMMON
    follows_pointers: bool = False
    operations: int = 0  # a rough measure of the work in one call
    hazard: Refusal | None = None  # why threads may not run it


def own_variables(scope: Scope) -> list[Symbol]:
    symbols = (each for each in scope.names.values() if isinstance(each, Symbol))
    return [each for each in symbols if each.owner is scope and not each.has(Attribute.PARAMETER)]


def location_of(procedure: Procedure) -> Location | None:
    header = procedure.scope.header if procedure.scope else None
    return header.location if header else None


class CallGraph:
    def __init__(self, *, enters_impure: bool = False) -> None:
        self._enters_impure = enters_impure
        self._own: dict[Procedure, Effects] = {}
        self._reached: dict[Procedure, Effects] = {}

    def effects(self, procedure: Procedure) -> Effects:
        """Those of a procedure and of all that it calls."""
        if procedure not in self._reached:
            total, seen = Effects([procedure]), {procedure}
            for each in total.procedures:  # grows as we go
                if each not in self._own:
                    self._own[each] = _Reader(each, self._enters_impure).effects
                own = self._own[each]
                for callee in own.procedures:
                    if callee not in seen:
                        seen.add(callee)
                        total.procedures.append(callee)
                total.outer_reads |= own.outer_reads
                total.follows_pointers |= own.follows_pointers
                total.operations += own.operations
                total.hazard = total.hazard or own.hazard
            self._reached[procedure] = total
        return self._reached[procedure]

    def read_by_calls(self, *roots: Expr) -> set[Symbol]:
        """What the procedures that these call read by USE, host or COMMON."""
        calls = (each for each in descendants(*roots) if isinstance(each, Call))
        return {symbol for call in calls for symbol in self.effects(call.procedure).outer_reads}


class _Reader:
    """Finds the effects of one procedure's own text."""

    def __init__(self, procedure: Procedure, enters_impure: bool) -> None:
        self.effects = Effects()
        self._name = name = procedure.name
        self._where = location_of(procedure)
        self._scopes: set[Scope] = set()
        if not procedure.is_pure:
            self._refuse(Reason.IMPURE, f"{name} is not pure; declare it pure if it is")
            if enters_impure and procedure.scope:
                self._scope(procedure.scope)
        elif procedure.scope is None:
            self._refuse(Reason.NO_SOURCE, f"the source of {name} is not in view")
        else:
            if procedure.result and procedure.result.has(Attribute.DEFERRED_LENGTH):
                message = f"gfortran keeps the length of the result of {name} in a static variable"
                self._refuse(Reason.NOT_THREAD_SAFE, message)
            self._scope(procedure.scope)

    def _refuse(self, reason: Reason, message: str) -> None:
        self.effects.hazard = self.effects.hazard or Refusal(reason, message, self._where)

    def _scope(self, scope: Scope) -> None:
        self._scopes.add(scope)
        for entity in scope.names.values():
            if isinstance(entity, UnknownName):
                self._unknown(entity)
        for symbol in own_variables(scope):
            self._variable(symbol)
        for statement in all_statements(scope.body):
            self._where = statement.source.location
            self._statement(statement)

    def _variable(self, symbol: Symbol) -> None:
        self._expressions(list(declared_sizes(symbol)))
        held = [symbol, *stored_components(symbol.type.derived)]
        types = [each.type.derived for each in held if each.type.derived]
        if any(each.has_finalizer for each in types):
            self._refuse(Reason.OBJECT_ORIENTED, f"{symbol.name} in {self._name} has a finalizer")

    def _statement(self, statement: Statement) -> None:
        self._expressions(expressions_of(statement))
        if isinstance(statement, Do):
            self.effects.operations += 50
        if isinstance(statement, Unread):
            self._refuse(Reason.NOT_UNDERSTOOD, f"a statement of {self._name} is not understood")
        # An associate name, ALLOCATE, I/O and their kin may all lead through a pointer.
        self.effects.follows_pointers |= isinstance(statement, Action | Construct)
        for expr in descendants(*other_operands(statement)):
            self._operand(expr)
        for inner in statement.scopes if isinstance(statement, Construct) else ():
            self._scope(inner)

    def _mention(self, mention: Mention) -> None:
        """With no tree to go by, we take the name to be read or called."""
        entity = mention.entity
        if isinstance(entity, Symbol):
            self._read(entity)
        elif isinstance(entity, Procedure):
            self.effects.procedures.append(entity)
        elif isinstance(entity, Generic):
            self.effects.procedures += entity.specifics
        elif isinstance(entity, UnknownName):
            self._unknown(entity)

    def _unknown(self, name: UnknownName) -> None:
        self._where = name.location
        self._refuse(Reason.NOT_UNDERSTOOD, f"in {self._name}, {name.why}")

    def _expressions(self, roots: list[Expr]) -> None:
        for expr in descendants(*roots):
            self.effects.operations += 10 if expr.rank else 1
            if isinstance(expr, Opaque):
                self._where = expr.cause or self._where
                self._refuse(Reason.NOT_UNDERSTOOD, f"in {self._name}, {expr.why}")
            self._operand(expr)

    def _operand(self, expr: Expr) -> None:
        if isinstance(expr, Designator):
            self._read(expr.root)
            if any(part.symbol.has(Attribute.POINTER) for part in expr.parts):
                self.effects.follows_pointers = True
        elif isinstance(expr, Call):
            self.effects.procedures.append(expr.procedure)
        for mention in mentions_of(expr):
            self._mention(mention)

    def _read(self, symbol: Symbol) -> None:
        owner = symbol.owner
        while owner and owner.kind is ScopeKind.CONSTRUCT and owner not in self._scopes:
            owner = owner.parent
        is_outer = owner is not None and owner not in self._scopes
        if (is_outer or symbol.has(Attribute.COMMON)) and not symbol.has(Attribute.PARAMETER):
            self.effects.outer_reads[symbol] = None
