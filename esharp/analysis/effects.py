"""What a call of a procedure reads and writes, and whether threads may make it.

Each body is read once, for its own effects and its calls. The effects of a call are then the sum
over all that it reaches. They name only variables and procedures, so that a pass can decide about
a call without looking at any body.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from esharp.analysis.writes import region, stores_of, stores_of_call
from esharp.ir import make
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
from esharp.ir.statements import Action, Construct, Directive, Do, Statement, Unread
from esharp.ir.walk import declared_sizes, descendants
from esharp.reasons import Reason, Refusal

_OUTLASTS_A_CALL = Attribute.DUMMY | Attribute.SAVE | Attribute.COMMON
_INTENTS = Attribute.INTENT_IN | Attribute.INTENT_OUT


@dataclass
class Effects:
    procedures: list[Procedure] = field(default_factory=list)  # all that are reached
    # The variables that it names by USE, host or COMMON, those that it only writes among them.
    outer_reads: dict[Symbol, None] = field(default_factory=dict)
    # The regions that it writes, of such variables, of saved ones and of its own dummies.
    writes: dict[Designator, None] = field(default_factory=dict)
    writes_more: bool = False  # through a pointer or an alias, or in code that we cannot read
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
        self._own: dict[Procedure, _Reader] = {}
        self._reached: dict[Procedure, Effects] = {}

    def effects(self, procedure: Procedure) -> Effects:
        """Those of a procedure and of all that it calls."""
        if procedure not in self._reached:
            total, seen = Effects([procedure]), {procedure}
            for each in total.procedures:  # grows as we go
                if each not in self._own:
                    self._own[each] = _Reader(each, self._enters_impure)
                own = self._own[each].effects
                for callee in own.procedures:
                    if callee not in seen:
                        seen.add(callee)
                        total.procedures.append(callee)
                total.outer_reads |= own.outer_reads
                total.follows_pointers |= own.follows_pointers
                total.operations += own.operations
                total.hazard = total.hazard or own.hazard
            self._pass_writes_up(total.procedures)
            total.writes = self._own[procedure].effects.writes
            total.writes_more = any(self._own[x].effects.writes_more for x in total.procedures)
            self._reached[procedure] = total
        return self._reached[procedure]

    def _pass_writes_up(self, procedures: list[Procedure]) -> None:
        """From callees to their callers, again and again, since calls may go round in a circle."""
        readers = [self._own[each] for each in reversed(procedures)]
        before = None
        while before != (count := sum(len(each.effects.writes) for each in readers)):
            before = count
            for reader in readers:
                for call in reader.calls:
                    for place in list(
                        stores_of_call(call, self._own[call.procedure].effects.writes)
                    ):
                        reader.store(place)
        for reader in readers:
            reader.calls.clear()  # they have nothing more to give

    def read_by_calls(self, *roots: Expr) -> set[Symbol]:
        """What the procedures that these call read by USE, host or COMMON."""
        calls = (each for each in descendants(*roots) if isinstance(each, Call))
        return {symbol for call in calls for symbol in self.effects(call.procedure).outer_reads}


class _Reader:
    """Finds the effects of one procedure's own text."""

    def __init__(self, procedure: Procedure, enters_impure: bool) -> None:
        self.effects = Effects()
        self.calls: list[Call] = []
        self._steady = [
            x for x in procedure.dummies if x.attributes & _INTENTS == Attribute.INTENT_IN
        ]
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
        is_pure_function = procedure.is_pure and procedure.result is not None
        self.effects.writes_more |= not self._scopes and not is_pure_function
        for dummy in procedure.dummies:
            is_changed = not self._scopes or not dummy.has(Attribute.INTENT_IN)
            if dummy.has(Attribute.INTENT_OUT) and is_changed:
                self.store(make.variable(dummy))

    def store(self, place: Expr) -> None:
        while isinstance(place, Designator) and place.root.selector:
            place = place.root.selector  # all that the associate name stands for
        if not isinstance(place, Designator):
            self.effects.writes_more = True
            return
        root, indirect = place.root, Attribute.POINTER | Attribute.ALIAS
        self.effects.writes_more |= any(part.symbol.has(indirect) for part in place.parts)
        if self._is_outer(root) or (root.has(_OUTLASTS_A_CALL) and not root.has(Attribute.VALUE)):
            self.effects.writes[region(place, self._steady)] = None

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
            self.effects.writes_more = True
            self._refuse(Reason.OBJECT_ORIENTED, f"{symbol.name} in {self._name} has a finalizer")

    def _statement(self, statement: Statement) -> None:
        self._expressions(expressions_of(statement))
        for place in stores_of(statement):
            self.store(place)
        if isinstance(statement, Do):
            self.effects.operations += 50
        if isinstance(statement, Unread):
            self._refuse(Reason.NOT_UNDERSTOOD, f"a statement of {self._name} is not understood")
        if isinstance(statement, Directive) and not statement.is_hint:
            self._refuse(Reason.IMPURE, f"{self._name} has an OpenMP directive")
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
            self.calls.append(expr)
        self.effects.writes_more |= isinstance(expr, Opaque)
        for mention in mentions_of(expr):
            self._mention(mention)

    def _read(self, symbol: Symbol) -> None:
        is_shared = self._is_outer(symbol) or symbol.has(Attribute.COMMON)
        if is_shared and not symbol.has(Attribute.PARAMETER):
            self.effects.outer_reads[symbol] = None

    def _is_outer(self, symbol: Symbol) -> bool:
        owner = symbol.owner
        while owner and owner.kind is ScopeKind.CONSTRUCT and owner not in self._scopes:
            owner = owner.parent
        return owner is not None and owner not in self._scopes
