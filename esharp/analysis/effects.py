"""What a call of a procedure reads and writes, whether it is pure, and whether threads may make it.

Each body is read once, for its own effects and its calls. The effects of a call are then the sum
over all that it reaches. They name only variables and procedures, so that a pass can decide about
a call without looking at any body.

A procedure that is not declared pure counts as pure if that sum has no effect: a function stores
to nothing that outlasts the call, and a subroutine only to its arguments.
"""

from __future__ import annotations

from dataclasses import field
from functools import partial

from esharp.analysis.purity import effect_of, is_scratch, is_static_for_its_size
from esharp.analysis.surveys import Survey, survey_of
from esharp.analysis.writes import passed_up, region, steady_dummies, stores_of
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
from esharp.ir.expressions import Call, Designator, Expr, Mention, Opaque, ProcedureName
from esharp.ir.queries import has_finalizer, is_constant, is_open_ended, makes_finalizable
from esharp.ir.source import Location
from esharp.ir.statement_walk import all_statements, expressions_of, mentions_of, other_operands
from esharp.ir.statements import Action, Construct, Do, Statement, Stop, Unread
from esharp.ir.walk import declared_sizes, descendants, may_change
from esharp.reasons import Reason, Refusal
from esharp.records import mutable

_OUTLASTS_A_CALL = Attribute.DUMMY | Attribute.SAVE | Attribute.COMMON
_ANY_TARGET = "may lead to any procedure, and its interface is not pure"
_IS_ANOTHERS = Attribute.DUMMY | Attribute.POINTER | Attribute.ALIAS  # so no return finalizes it


@mutable
class Effects:
    procedures: list[Procedure] = field(default_factory=list)  # all that are reached
    # The variables that it names by USE, host or COMMON, those that it only writes among them.
    outer_reads: dict[Symbol, None] = field(default_factory=dict)
    # The regions that it writes, of such variables, of saved ones and of its own dummies, each
    # with a statement that does so.
    writes: dict[Designator, Location | None] = field(default_factory=dict)
    writes_more: bool = False  # through a pointer or an alias, or in code that we cannot read
    follows_pointers: bool = False
    operations: int = 0  # a rough measure of the work in one call
    impurity: Refusal | None = None  # why it does not count as pure
    # Or rather that it does only where the site tests its targets, as it does in a parallel loop.
    is_pure_once_tested: bool = False
    hazard: Refusal | None = None  # why no parallel loop may call it
    saved_scratch: Symbol | None = None  # a kernel has its own copy, but threads would share it
    # Those that it reaches which stand for a target that is picked as the program runs. Whoever
    # runs the call must make sure of each, for `hazard` says nothing of their targets.
    stand_ins: list[Procedure] = field(default_factory=list)


def own_variables(scope: Scope) -> list[Symbol]:
    symbols = (each for each in scope.names.values() if isinstance(each, Symbol))
    return [each for each in symbols if each.owner is scope and not each.has(Attribute.PARAMETER)]


def location_of(procedure: Procedure) -> Location | None:
    header = procedure.scope.header if procedure.scope else None
    return header.location if header else None


class CallGraph:
    def __init__(self) -> None:
        self._own: dict[Procedure, _Reader] = {}
        self._reached: dict[Procedure, Effects] = {}
        self._obstacles: dict[Procedure, Refusal | None] = {}
        self._surveys: dict[Procedure, Survey] = {}
        self._sizes: dict[Procedure, int] = {}

    def effects(self, procedure: Procedure) -> Effects:
        """Those of a procedure and of all that it calls."""
        if procedure not in self._reached:
            total, seen = Effects([procedure]), {procedure}
            for each in total.procedures:  # grows as we go
                if each not in self._own:
                    self._own[each] = _Reader(each)
                own = self._own[each].effects
                for callee in own.procedures:
                    if callee not in seen:
                        seen.add(callee)
                        total.procedures.append(callee)
                total.outer_reads |= own.outer_reads
                total.follows_pointers |= own.follows_pointers
                total.operations += own.operations
                total.hazard = total.hazard or own.hazard
                total.saved_scratch = total.saved_scratch or own.saved_scratch
            readers = [self._own[each] for each in total.procedures]
            self._pass_writes_up(readers[::-1])
            total.writes = readers[0].effects.writes
            total.writes_more = any(each.effects.writes_more for each in readers)
            if not all(each.is_pure for each in total.procedures):
                total.impurity = _impurity(procedure, readers)
            total.hazard = total.impurity or total.hazard
            total.stand_ins = [each for each in total.procedures if each.indirection]
            if untested := [each for each in total.stand_ins if not each.is_pure]:
                total.is_pure_once_tested = total.impurity is None
                total.impurity = total.impurity or _impure(
                    procedure, untested[0], _ANY_TARGET, None
                )
            self._add_targets(total)
            self._reached[procedure] = total
        return self._reached[procedure]

    def _add_targets(self, total: Effects) -> None:
        """Adds what any target in view may read. Only one of them runs, so their work is shared."""
        found = {x: None for each in total.stand_ins for x in targets_of(each)}
        pending, count = [each for each in found if each not in total.procedures], len(found)
        for each in pending:  # grows as we go
            if each not in self._own:
                self._own[each] = _Reader(each)
            own = self._own[each].effects
            total.procedures.append(each)
            new = [x for x in dict.fromkeys([*own.procedures, *targets_of(each)]) if x not in found]
            found |= dict.fromkeys(new)
            pending += (x for x in new if x not in total.procedures)
            total.outer_reads |= own.outer_reads
            total.follows_pointers |= own.follows_pointers
            total.operations += own.operations // count
            total.saved_scratch = total.saved_scratch or own.saved_scratch

    def _pass_writes_up(self, readers: list[_Reader]) -> None:
        """From callees to their callers, again and again, since calls may go round in a circle."""
        readers = [each for each in readers if each.calls]
        before = None
        while before != (count := sum(len(each.effects.writes) for each in readers)):
            before = count
            for reader, call in ((each, call) for each in readers for call in each.calls):
                for written, where in list(self._own[call.procedure].effects.writes.items()):
                    for place in passed_up(call, [written]):
                        reader.store(place, where)
        for reader in readers:
            reader.calls.clear()  # they have nothing more to give

    def obstacle_to_inlining(self, procedure: Procedure) -> Refusal | None:
        """In a loop site, whose proof sees each store. A sure effect comes ahead of a doubt."""
        if procedure not in self._obstacles:
            self._obstacles[procedure] = None
            cause: Refusal | None
            reached, seen = [procedure], {procedure}
            for each in reached:  # grows as we go
                if effect := self._own_obstacle(each):
                    cause = _impure(procedure, each, *effect)
                    break
                called = (x.procedure for x in self.survey(each).calls)
                reached += (x for x in dict.fromkeys(called) if x not in seen)
                seen.update(reached)
            else:
                doubts = (self._own[each].doubt for each in reached if not each.indirection)
                cause = next(filter(None, doubts), None)
            self._obstacles[procedure] = cause
        return self._obstacles[procedure]

    def _own_obstacle(self, procedure: Procedure) -> tuple[str, Location | None] | None:
        if procedure not in self._own:
            self._own[procedure] = _Reader(procedure)
        scope, reader = procedure.scope, self._own[procedure]
        if scope is None or procedure.is_pure:
            return None
        if effect := self.survey(procedure).effect or reader.effect_of_variable:
            return effect
        for place, where in self.effects(procedure).writes.items():
            root = place.root
            is_own = root.owner is not None and root.owner.is_within(scope)
            if is_own and root.has(Attribute.SAVE) and not root.may_be_in_common:
                return f"changes {root.name}, which it saves", where
        return None

    def survey(self, procedure: Procedure) -> Survey:
        if procedure not in self._surveys:
            self._surveys[procedure] = survey_of(procedure.scope.body if procedure.scope else ())
        return self._surveys[procedure]

    def inlined_size(self, survey: Survey) -> int:
        """In statements. A recursive call counts for nothing."""
        for procedure in (each.procedure for each in survey.calls):
            if procedure not in self._sizes:
                self._sizes[procedure] = 0
                self._sizes[procedure] = self.inlined_size(self.survey(procedure))
        return survey.size + sum(self._sizes[each.procedure] for each in survey.calls)

    def is_pure(self, procedure: Procedure) -> bool:
        """Whether it is declared so, or its body shows that it could be."""
        return procedure.is_pure or self.effects(procedure).impurity is None

    def may_be_in_a_loop(self, procedure: Procedure) -> bool:
        return self.is_pure(procedure) or self.effects(procedure).is_pure_once_tested

    def impurity(self, procedure: Procedure) -> Refusal:
        """Of one that is not pure."""
        cause = self.effects(procedure).impurity
        assert cause is not None
        return Refusal(cause.reason, cause.message, cause.cause)

    def impure_calls(self, *roots: Expr) -> list[Call]:
        calls = (each for each in descendants(*roots) if isinstance(each, Call))
        return [call for call in calls if not self.is_pure(call.procedure)]

    def stores_to(self, dummy: Symbol) -> bool:
        procedure = dummy.owner and dummy.owner.procedure
        return any(x.root is dummy for x in self.effects(procedure).writes) if procedure else False

    def read_by_calls(self, *roots: Expr) -> set[Symbol]:
        """What the procedures that these call read by USE, host or COMMON."""
        calls = (each for each in descendants(*roots) if isinstance(each, Call))
        return {symbol for call in calls for symbol in self.effects(call.procedure).outer_reads}


def targets_of(procedure: Procedure) -> list[Procedure]:
    return procedure.indirection.targets if procedure.indirection else []


def _impurity(procedure: Procedure, readers: list[_Reader]) -> Refusal | None:
    """`readers` are those of all that it reaches. A sure effect comes ahead of a doubt."""
    impure = partial(_impure, procedure)
    undeclared = [each for each in readers if not each.procedure.is_pure]
    for each in undeclared:
        if each.effect:
            return impure(each.procedure, *each.effect)
    for place, where in readers[0].effects.writes.items():
        root = place.root
        is_output = not procedure.result and root in procedure.dummies and may_change(root)
        if where and not is_output:  # with no place, only an interface says that it may be written
            return impure(procedure, f"changes {root.name}", where)
    # What is declared pure is taken at its word, but for the undeclared procedures under it.
    judged = undeclared if procedure.is_pure else readers
    stops = [stop for each in judged for stop in each.error_stops]
    for stop in stops if len(stops) > 1 or any(map(_has_variable_code, stops)) else ():
        effect = "has an ERROR STOP whose message would tell which call came first"
        return impure(procedure, effect, stop.source.location)
    for each in undeclared:
        if each.doubt:
            return each.doubt
    for each in judged:
        if each.effects.writes_more and not (each.procedure.is_pure and each.procedure.result):
            effect = "may store through a pointer, or to shared storage"
            return each.doubt or impure(each.procedure, effect, each.stores_elsewhere)
    return None


def _impure(called: Procedure, culprit: Procedure, effect: str, where: Location | None) -> Refusal:
    subject = "it" if culprit is called else culprit.name
    return Refusal(Reason.IMPURE, f"{called.name} is not pure: {subject} {effect}", where)


def _has_variable_code(stop: Stop) -> bool:
    return not all(map(is_constant, stop.inputs))


class _Reader:
    """Finds the effects of one procedure's own text."""

    def __init__(self, procedure: Procedure) -> None:
        self.procedure, self.effects = procedure, Effects()
        self.calls: list[Call] = []
        self.effect: tuple[str, Location | None] | None = None  # the first that is no store
        self.effect_of_variable: tuple[str, Location | None] | None = None  # and of no statement
        self.doubt: Refusal | None = None  # why it may have others
        self.error_stops: list[Stop] = []
        self._steady = steady_dummies(procedure)
        self._name = name = procedure.name
        self._where = self.stores_elsewhere = location_of(procedure)
        self._scopes: set[Scope] = set()
        if procedure.indirection:
            if not (procedure.is_pure or (procedure.result and procedure.has_interface)):
                self._has_effect(_ANY_TARGET)
        elif procedure.scope is None:
            self._refuse(Reason.NO_SOURCE, f"the source of {name} is not in view")
        else:
            if procedure.result and procedure.result.has(Attribute.DEFERRED_LENGTH):
                message = f"gfortran keeps the length of the result of {name} in a static variable"
                self._refuse(Reason.NOT_THREAD_SAFE, message)
            self._scope(procedure.scope)
        is_pure_function = procedure.result and (procedure.is_pure or procedure.indirection)
        self.effects.writes_more |= not self._scopes and not is_pure_function
        for dummy in procedure.dummies:
            is_changed = not self._scopes or not dummy.has(Attribute.INTENT_IN)
            if dummy.has(Attribute.INTENT_OUT) and is_changed:
                self.store(make.variable(dummy), location_of(procedure))

    def store(self, place: Expr, where: Location | None) -> None:
        while isinstance(place, Designator) and place.root.selector:
            place = place.root.selector  # all that the associate name stands for
        indirect = Attribute.POINTER | Attribute.ALIAS
        if not isinstance(place, Designator) or any(x.symbol.has(indirect) for x in place.parts):
            self.effects.writes_more, self.stores_elsewhere = True, where
        if not isinstance(place, Designator):
            return
        root, is_outer = place.root, self._is_outer(place.root)
        if root.has(Attribute.SAVE) and not is_outer and is_scratch(root):
            self.effects.saved_scratch = root
        elif is_outer or (root.has(_OUTLASTS_A_CALL) and not root.has(Attribute.VALUE)):
            self.effects.writes.setdefault(region(place, self._steady), where)

    def _refuse(self, reason: Reason, message: str) -> None:
        refusal = Refusal(reason, message, self._where)
        self.effects.hazard = self.effects.hazard or refusal
        if reason is not Reason.NOT_THREAD_SAFE:
            self.doubt = self.doubt or refusal

    def _has_effect(self, effect: str) -> None:
        self.effect = self.effect or (effect, self._where)
        self.effect_of_variable = self.effect_of_variable or (effect, self._where)

    def _scope(self, scope: Scope) -> None:
        self._scopes.add(scope)
        for name in scope.unknown_locals:
            self._unknown(name)
        for symbol in own_variables(scope):
            self._variable(symbol)
        for statement in all_statements(scope.body):
            self._where = statement.source.location
            self._statement(statement)

    def _variable(self, symbol: Symbol) -> None:
        self._expressions(list(declared_sizes(symbol)))
        if not self.procedure.is_pure and is_static_for_its_size(symbol) and not is_scratch(symbol):
            self._has_effect(f"may read what its last call left in the large local {symbol.name}")
        is_reset = symbol.is_intent_out
        if is_reset or symbol.has(Attribute.VALUE) or not symbol.has(_IS_ANOTHERS):
            self._finalized(symbol)

    def _finalized(self, symbol: Symbol) -> None:
        if symbol.type.derived and has_finalizer(symbol):
            self.effects.writes_more = True
            self._refuse(Reason.OBJECT_ORIENTED, f"{symbol.name} in {self._name} has a finalizer")
        elif symbol.type.derived and not self.procedure.is_pure and is_open_ended(symbol):
            self._has_effect(f"may call a finalizer of whatever type {symbol.name} holds")

    def _statement(self, statement: Statement) -> None:
        self._expressions(expressions_of(statement))
        for place in stores_of(statement):
            self.store(place, statement.source.location)
            if isinstance(place, Designator):
                self._finalized(place.parts[-1].symbol)
        if effect := effect_of(statement):
            self.effect = self.effect or (effect, self._where)
        elif isinstance(statement, Stop):
            self.error_stops.append(statement)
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
            if expr.root.has(Attribute.VOLATILE):
                self._has_effect(f"uses the volatile or threadprivate {expr.root.name}")
        elif isinstance(expr, Call):
            self.effects.procedures.append(expr.procedure)
            self.calls.append(expr)
            if expr.procedure.result and not expr.procedure.result.has(Attribute.POINTER):
                self._finalized(expr.procedure.result)
        elif isinstance(expr, ProcedureName):
            self.effects.procedures.append(expr.procedure)
            if not expr.procedure.is_pure:  # whoever gets it may call it, with any arguments
                self.calls.append(Call(expr.type, 0, expr.procedure, (), expr.procedure.name))
        elif isinstance(expr, Opaque):
            self.effects.writes_more = True
            why = f"in {self._name}, {expr.why}"
            self.doubt = self.doubt or Refusal(Reason.NOT_UNDERSTOOD, why, self._where)
        elif makes_finalizable(expr):
            self._finalized(Symbol("an expression", expr.type))
        for mention in mentions_of(expr):
            self._mention(mention)

    def _read(self, symbol: Symbol) -> None:
        is_shared = self._is_outer(symbol) or symbol.may_be_in_common
        if is_shared and not symbol.has(Attribute.PARAMETER):
            self.effects.outer_reads[symbol] = None

    def _is_outer(self, symbol: Symbol) -> bool:
        owner = symbol.owner
        while owner and owner.kind is ScopeKind.CONSTRUCT and owner not in self._scopes:
            owner = owner.parent
        return owner is not None and owner not in self._scopes
