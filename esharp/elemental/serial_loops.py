"""Tells at a glance that a DO loop is serial, so that no time goes on lowering it.

    do step = 1, steps
      call advance(u)          ! all that this reaches would be inlined
      print *, step, u(1)      ! to no purpose, since output keeps its order
    end do

Each statement and each procedure is looked at once, however many loops hold it. A branch that
leaves the loop or stops the program may hold anything: only the first trip to take it runs it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain

from esharp.analysis.effects import CallGraph
from esharp.analysis.stops import last_words, possible_bodies
from esharp.analysis.visibility import procedure_scope
from esharp.analysis.writes import passed_up
from esharp.elemental.sites import FoundSites
from esharp.ir.entities import Attribute, Category, Procedure, Program, Scope
from esharp.ir.expressions import Call, Designator, Expr, Opaque
from esharp.ir.loop_comments import request_for_serial
from esharp.ir.queries import INDIRECT, is_constant, is_in_array
from esharp.ir.sites import Site, all_sites
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    other_operands,
    procedure_scopes,
    variables_in,
)
from esharp.ir.statements import (
    Action,
    AlternateReturn,
    Assignment,
    CallStatement,
    Construct,
    Directive,
    Do,
    Forall,
    GoTo,
    If,
    Inert,
    InputOutput,
    IntrinsicCall,
    Jump,
    Select,
    Statement,
    Unread,
)
from esharp.ir.walk import children, descendants, outputs_of
from esharp.reasons import Reason, Refusal

_HAVE_NO_EFFECT = ("mvbits", "move_alloc")
_FIELDS_OF_A_TILE = 3


class SerialLoops:
    def __init__(self, program: Program, graph: CallGraph) -> None:
        self._program, self._graph = program, graph
        self._of_statements: dict[int, Refusal | None] = {}
        self._of_procedures: dict[Procedure, Refusal | None] = {}
        self._jumps: dict[Scope, dict[int | None, list[SourceStatement]]] = {}
        self._requests: dict[int, Refusal] = {}  # by the start of each statement that one covers
        for scope in procedure_scopes(program):
            for loop in (x for x in all_statements(scope.body) if isinstance(x, Do | Forall)):
                if request := request_for_serial(program, loop.source):
                    why = Refusal(Reason.REQUESTED, f"you wrote {request}", loop.source.location)
                    self._requests |= {each.source.start: why for each in all_statements([loop])}

    def reason(self, site: Site) -> Refusal | None:
        loop = site.statement
        if request := self._requests.get(loop.source.start):
            return request
        if not isinstance(loop, Do):
            return None
        if loop.range is None:
            return Refusal(Reason.UNCOUNTED, "the number of its trips is not known as it starts")
        found = self._in_statement(loop) or self._in_header(loop)
        if found and found.reason is not Reason.NO_SOURCE:
            return found
        return (
            self._way_in(site) or self._repetition(loop) or (found and _over_tiles(loop)) or found
        )

    def _in_header(self, loop: Do) -> Refusal | None:
        """The bounds are evaluated again if the loop must run as it was written."""
        calls = self._graph.impure_calls(*expressions_of(loop))
        return self._graph.impurity(calls[0].procedure) if calls else None

    def _in_body(self, body: Sequence[Statement]) -> Refusal | None:
        return _surest(map(self._in_statement, body))

    def _in_statement(self, statement: Statement) -> Refusal | None:
        if id(statement) not in self._of_statements:
            own = self._requests.get(statement.source.start) or self._own(statement)
            inner = map(self._in_body, _usual_bodies(statement))
            self._of_statements[id(statement)] = _surest(chain([own], inner))
        return self._of_statements[id(statement)]

    def _own(self, statement: Statement) -> Refusal | None:
        where = statement.source.location
        match statement:
            case InputOutput(keyword=keyword, unit=unit):
                is_internal = unit is not None and unit.type.category is Category.CHARACTER
                cause = "has no parallel code" if is_internal else "keeps its order"
                return Refusal(Reason.INPUT_OUTPUT, f"the {keyword.upper()} {cause}", where)
            case IntrinsicCall(name=name) if name not in _HAVE_NO_EFFECT:
                return Refusal(Reason.IMPURE, f"the calls of {name} keep their order", where)
            case Directive(is_hint=False):
                return Refusal(Reason.FLAG, "it has an OpenMP directive of yours", where)
            case Unread():
                return Refusal(Reason.NOT_UNDERSTOOD, "a statement is not understood", where)
        for expr in descendants(*expressions_of(statement)):
            if isinstance(expr, Opaque):
                return Refusal(Reason.NOT_UNDERSTOOD, expr.why, expr.cause or where)
            if isinstance(expr, Call) and (found := self._in_procedure(expr.procedure)):
                return Refusal(found.reason, found.message, found.cause or where)
        return None

    def _in_procedure(self, procedure: Procedure) -> Refusal | None:
        if procedure not in self._of_procedures:
            self._of_procedures[procedure] = None  # while we are in it, for it may be recursive
            if procedure.scope is not None:
                found = self._in_body(procedure.scope.body)
                if found and not found.message.startswith("it calls "):
                    message = f"it calls {procedure.name}, where {found.message}"
                    found = Refusal(found.reason, message, found.cause)
                self._of_procedures[procedure] = found
            elif not procedure.indirection and procedure.definition is None:
                message = f"it calls {procedure.name}, whose source is not in view"
                self._of_procedures[procedure] = Refusal(Reason.NO_SOURCE, message)
        return self._of_procedures[procedure]

    def _way_in(self, site: Site) -> Refusal | None:
        """Old programs jump out of a loop and back, or to the end that it shares with another."""
        labels = [each.label for each in site.sources[1:] if each.label]
        jumps = self._jumps_in(procedure_scope(site.scope)) if labels else {}
        for source in (each for label in (*labels, None) for each in jumps.get(label, ())):
            if not site.source.start < source.start <= site.sources[-1].start:
                message = "a statement outside it may jump into it"
                return Refusal(Reason.UNSUPPORTED, message, source.location)
        return None

    def _jumps_in(self, scope: Scope) -> dict[int | None, list[SourceStatement]]:
        """The statements that may go to each label. Those under None may go to any."""
        if scope not in self._jumps:
            jumps = self._jumps[scope] = {}
            for each in all_statements(scope.body):
                if isinstance(each, Action | CallStatement):
                    for label in (None,) if each.labels is None else each.labels:
                        jumps.setdefault(label, []).append(each.source)
        return self._jumps[scope]

    def _repetition(self, loop: Do) -> Refusal | None:
        """A loop over time: no integer tells its trips apart, so all store to the same places."""
        assert loop.range is not None
        counter, inside = loop.range.variable, list(all_statements(loop.body))
        if counter.has(Attribute.COMMON | Attribute.ALIAS | Attribute.TARGET):
            return None
        roots: list[Expr] = []
        for statement in inside:
            own = [*expressions_of(statement), *other_operands(statement)]
            if counter in variables_in(*own):
                return None
            roots += own
        if counter in self._graph.read_by_calls(*roots) or _may_step_an_integer(inside, roots):
            return None
        for statement in inside:
            if name := self._array_stored_by(statement):
                message = f"every trip stores to {name}, and {counter.name} does not say where"
                return Refusal(Reason.DEPENDENCE, message, statement.source.location)
        return None

    def _array_stored_by(self, statement: Statement) -> str:
        places: list[Expr] = [statement.target] if isinstance(statement, Assignment) else []
        if isinstance(statement, CallStatement) and isinstance(call := statement.call, Call):
            if call.procedure.scope is None:
                return f"whatever {call.procedure.name} stores to"
            places += passed_up(call, list(self._graph.effects(call.procedure).writes))
        arrays = (x for x in places if isinstance(x, Designator) and is_in_array(x))
        return next((each.root.name for each in arrays), "")


def has_hopeful_site(program: Program, found: FoundSites, graph: CallGraph) -> bool:
    """Whether anything but a report would come of translating the file."""
    loops = SerialLoops(program, graph)
    for site in (each for each in all_sites(found.roots) if each not in found.only_listed):
        why = loops.reason(site) if site.is_do else None
        if why is None or why.reason is Reason.NO_SOURCE:  # the link may bring that source
            return True
    return False


def needed_bodies(site: Site) -> tuple[str, ...]:
    """The link names of some that are out of view, and without which a DO loop stays serial."""
    pending, seen = list(site.statements if site.is_do else ()), set[Procedure]()
    while pending:
        statement = pending.pop()
        pending += chain(*_usual_bodies(statement))
        for call in descendants(*expressions_of(statement)):
            if isinstance(call, Call) and call.procedure not in seen:
                seen.add(call.procedure)
                pending += call.procedure.scope.body if call.procedure.scope else ()
    unseen = (x for x in seen if not (x.scope or x.indirection) and x.definition is None)
    return tuple(sorted(each.link_name for each in unseen if each.link_name))


def _over_tiles(loop: Do) -> Refusal | None:
    """In `call step(tile(t)%u, tile(t)%v, tile(t)%p)`, the loops of `step` have work for threads.

    So it would not repay the link to fetch that body, and to compile those loops a second time.
    """
    calls = (x.call for x in all_statements(loop.body) if isinstance(x, CallStatement))
    for call in (x for x in calls if isinstance(x, Call) and not x.procedure.scope):
        if sum(map(_is_field_of_an_element, children(call))) >= _FIELDS_OF_A_TILE:
            name = call.procedure.name
            message = f"each trip gives whole arrays to {name}, so the sites there use the threads"
            return Refusal(Reason.FEW_TRIPS, message)
    return None


def _is_field_of_an_element(actual: Expr) -> bool:
    if not isinstance(actual, Designator) or actual.rank < 2 or actual.parts[-1].subscripts:
        return False
    return actual.parts[-1].symbol.has(INDIRECT) and bool(children(actual))


def _is_one_integer(place: Expr) -> bool:
    is_scalar = isinstance(place, Designator) and not is_in_array(place)
    return is_scalar and place.type.category is Category.INTEGER


def _may_step_an_integer(statements: Sequence[Statement], roots: Sequence[Expr]) -> bool:
    """Of the many that old programs pass to their calls, only a subscript counts."""
    assignments = (x for x in statements if isinstance(x, Assignment) and not is_constant(x.value))
    if any(_is_one_integer(each.target) for each in assignments):
        return True
    calls = (x.call for x in statements if isinstance(x, CallStatement))
    passed = (x for call in calls if isinstance(call, Call) for x in outputs_of(call))
    places = (each for each in descendants(*roots) if isinstance(each, Designator))
    subscripts = variables_in(*(each for place in places for each in children(place)))
    return any(each.root in subscripts for each in passed if _is_one_integer(each))


def _surest(refusals: Iterable[Refusal | None]) -> Refusal | None:
    """A body that is out of view comes last, since the link would look for it to no purpose."""
    doubt = None
    for each in filter(None, refusals):
        if each.reason is not Reason.NO_SOURCE:
            return each
        doubt = doubt or each
    return doubt


def _usual_bodies(statement: Statement) -> list[tuple[Statement, ...]]:
    """Those that trip after trip may run."""
    is_choice = isinstance(statement, If | Select)
    return [each for each in possible_bodies(statement) if not (is_choice and _may_leave(each))]


def _may_leave(branch: Sequence[Statement]) -> bool:
    """Whether it may be one that ends the loop, or the program."""
    last = next((each for each in reversed(branch) if not isinstance(each, Inert)), None)
    if isinstance(last, Jump):
        return last.keyword != "cycle" or last.name is not None
    if isinstance(last, Construct):
        return any(_may_leave(each.body) for each in last.scopes)
    if isinstance(last, IntrinsicCall) and last.name in ("exit", "abort"):
        return True
    return isinstance(last, GoTo | AlternateReturn) or bool(last_words(branch))
