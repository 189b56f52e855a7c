"""Turns a site into steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from itertools import pairwise

from esharp.analysis.dependence import Proof
from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import may_meet
from esharp.elemental import faults, foralls, masks, values
from esharp.elemental.arrays import Array, broadcast
from esharp.elemental.assignments import assign
from esharp.elemental.bodies import Flow
from esharp.elemental.builder import Builder
from esharp.elemental.calls import stored_value
from esharp.elemental.choices import Choices, Outlook, Question
from esharp.elemental.copies import MISREAD, needed_copies
from esharp.elemental.dispatch import check_kept_calls
from esharp.elemental.handles import follow_those_of_site
from esharp.elemental.host_values import substituted
from esharp.elemental.inlining.eligibility import is_inlined, is_object_operation
from esharp.elemental.inlining.sites import assigned_in_place
from esharp.elemental.loops.stages import do_loop
from esharp.elemental.output_lists import tabulated
from esharp.elemental.shapes import EqualExtents
from esharp.elemental.sites import assigns_object, is_function_result, pieces_of
from esharp.elemental.steady_tests import check_steady
from esharp.elemental.subroutines import call_subroutine
from esharp.ir.entities import Category, Procedure, Scope
from esharp.ir.expressions import ArrayConstructor, Call, Designator, Expr, Intrinsic, Opaque, Unary
from esharp.ir.loops import Body, Finish, Step
from esharp.ir.queries import implied_dos, makes_finalizable
from esharp.ir.sites import Site
from esharp.ir.statement_walk import all_statements, expressions_in, expressions_of
from esharp.ir.statements import (
    Action,
    Assignment,
    CallStatement,
    Do,
    Forall,
    InputOutput,
    Statement,
    Where,
)
from esharp.ir.walk import (
    as_plain_loops,
    descendants,
    item_expressions,
    symbols_in,
)
from esharp.reasons import Reason, Refusal
from esharp.records import frozen
from esharp.report import Note

# Each doubles the steps. Beyond the first number, only the case with all present has kernels.
_FEW_PRESENCES, _MOST_PRESENCES = 3, 8


@frozen
class Lowered:
    body: Body
    notes: tuple[Note, ...]
    conditions: tuple[Expr, ...]  # unless all hold, the user's statement must run instead
    gfortran_may_err: bool  # on the user's own statement, which is then no fallback
    inlined: tuple[Procedure, ...] = ()  # array-valued functions, whose results are never stored
    equal_extents: tuple[EqualExtents, ...] = ()  # as the steps take them to be
    has_temporary: bool = False  # since it may read what it stores
    questions: Mapping[Question, Choices] = field(default_factory=dict)  # the answers that it needs
    cases: tuple[tuple[Expr, Lowered], ...] = ()  # if the body chooses among them: see cases.py
    needs_kernels: Refusal | None = None  # why the host may not run its loops
    edges: int = 0  # the most sections of one array that an inlined function treats apart
    is_inlined: bool = False  # its loops have no calls
    needs_calls: Refusal | None = None  # why they cannot be inlined, if that has been tried
    untested: frozenset[Step] = frozenset()  # no overlap of variables can change what these do
    proofs: tuple[Proof, ...] = ()  # of a DO loop, with what they need to be tested


class _Lowering(Builder):
    def scalar(self, expr: Expr) -> Expr:
        result = values.scalar(self, expr)
        self.note_shape(expr, broadcast(result))
        return result

    def array(self, expr: Expr) -> Array:
        result = values.array(self, expr)
        self.note_shape(expr, result)
        return result

    def run(self, scope: Scope) -> None:
        flow = Flow(self)
        end_label = scope.end.label if scope.end else None
        flow.region("return", None, lambda: flow.run(scope.body, end_label))


def lower(
    site: Site,
    graph: CallGraph,
    *,
    inlines: bool,
    is_strict: bool,
    is_loose: bool = False,
    always_parallel: bool = False,
    moves_time_loops: bool = False,
    reads_dummies_once: bool = False,
    inlines_array_functions: bool = False,
    outlook: Outlook | None = None,
) -> Lowered:
    """Raises Refusal if the site cannot become loops, or with `inlines`, loops of arithmetic."""
    is_whole = inlines_array_functions and is_function_result(site.statement, only_inlinable=True)
    roots = site.pieces or expressions_in([site.statement])
    for new in filter(makes_finalizable, descendants(*roots)):
        assert new.type.derived is not None
        message = f"it makes an object of type {new.type.derived.name}, which has a finalizer"
        raise Refusal(Reason.OBJECT_ORIENTED, message)

    def lower_site(b: Builder) -> None:
        if site.call_reads_target:
            _lower_call_that_reads_target(b, site)
        elif site.pieces and not is_whole:
            _lower_pieces(b, site)
        else:
            _lower_statement(b, site.statement)

    def built(presences: Sequence[Expr]) -> Builder:
        b = _Lowering(graph, inlines=inlines, is_strict=is_strict)
        b.is_loose, b.always_parallel = is_loose, always_parallel
        b.moves_time_loops = moves_time_loops
        b.reads_dummies_once = reads_dummies_once
        b.inlines_array_functions = inlines_array_functions
        b.is_loop_site = site.is_loop
        b.outlook = outlook or b.outlook
        b.opening_steps = None if site.is_construct else b.steps
        has_many = len(presences) > _FEW_PRESENCES
        _in_each_case(b, presences, _serial_if_absent(lower_site) if has_many else lower_site)
        check_steady(b)
        b.needs_kernels = check_kept_calls(b)
        if b.needs_kernels and inlines:
            raise b.needs_kernels
        _require_storage(b, site)
        if needed_copies(site):
            b.differs_from_gfortran(MISREAD)
        return b

    b = built(())
    if b.gfortran_may_err and b.presences:
        with suppress(Refusal):
            b = built(list(b.presences)[:_MOST_PRESENCES])
    if b.inlined:
        names = ", ".join(dict.fromkeys(each.name for each in b.inlined))
        b.note(Reason.INLINED, f"it does the work of {names} itself")
    equal = b.shapes.equal_in(site.statement, b.steps)
    return Lowered(
        tuple(b.steps),
        tuple(b.notes),
        tuple(b.conditions),
        b.gfortran_may_err,
        tuple(b.inlined),
        equal,
        b.has_temporary,
        b.questions,
        needs_kernels=b.needs_kernels,
        edges=b.edges,
        is_inlined=inlines,
        untested=frozenset(b.untested),
        proofs=tuple(b.proofs),
    )


def _require_storage(b: Builder, site: Site) -> None:
    statement = site.statement
    if isinstance(statement, Assignment):
        faults.require_storage(b, [statement.value], statement.target)
    elif not isinstance(statement, Forall) and not site.is_loop:
        faults.require_storage(b, site.expressions or expressions_in([statement]))


def _serial_if_absent(action: Callable[[Builder], None]) -> Callable[[Builder], None]:
    def lower_case(b: Builder) -> None:
        if all(b.assumed.values()):
            action(b)
            return
        outer = b.inlines, b.inlines_array_functions
        b.inlines = b.inlines_array_functions = False
        b.emit(*as_plain_loops(b.collect(lambda: action(b))))
        b.inlines, b.inlines_array_functions = outer

    return lower_case


def _in_each_case(b: Builder, presences: Sequence[Expr], action: Callable[[Builder], None]) -> None:
    """Steps for absent arguments too, where the user's statement cannot stand in."""
    if not presences:
        action(b)
        return
    test, *rest = presences
    assumed, conditions = b.assumed, b.conditions

    def case(holds: bool) -> None:
        b.assumed, b.conditions = {**assumed, test: holds}, {}
        others = [each for each in rest if holds or not _needs(each, test)]
        _in_each_case(b, others, action)
        conditions.update({each: None for each in b.conditions if not holds or each != test})

    b.when(test, lambda: case(True), lambda: case(False))
    b.assumed, b.conditions = assumed, conditions


def _needs(later: Expr, test: Expr) -> bool:
    """An absent dummy cannot be asked whether it is allocated."""
    asks_dummy = isinstance(test, Intrinsic) and test.name == "present"
    return asks_dummy and symbols_in(test) <= symbols_in(later)


def _lower_statement(b: Builder, statement: Statement) -> None:
    for expr in descendants(*expressions_in([statement])):
        if isinstance(expr, Opaque):
            raise Refusal(Reason.NOT_UNDERSTOOD, expr.why, expr.cause)
    for each in () if isinstance(statement, Do) else all_statements([statement]):
        if not _are_nested(calls := _calls_in_order(b, *expressions_of(each))):
            raise _keeps_order(b, calls)
    if _spells_target_in_two_ways(statement):
        b.differs_from_gfortran("it names a component both with and without its parent")
    match statement:
        case Assignment():
            assign(b, statement)
        case CallStatement(call=Call() as call):
            call_subroutine(b, call)
        case Where():
            masks.where(b, statement)
        case Do() | Forall(is_concurrent=True):
            if b.inlines:
                follow_those_of_site(b, statement)
            do_loop(b, statement)
        case Forall():
            foralls.forall(b, statement)


def _spells_target_in_two_ways(statement: Statement) -> bool:
    """gfortran takes `d%x` and `d%shape%x` for different components, and sees no overlap."""
    places = [x for x in descendants(*expressions_in([statement])) if isinstance(x, Designator)]
    targets = (x.target for x in all_statements([statement]) if isinstance(x, Assignment))
    return any(
        ours.spelling != theirs.spelling
        for target in targets
        if isinstance(target, Designator) and len(target.parts) > 1
        for place in places
        if may_meet(target, place)
        for ours, theirs in zip(target.parts[1:], place.parts[1:], strict=False)
    )


def _lower_call_that_reads_target(b: Builder, site: Site) -> None:
    assert isinstance(site.statement, Assignment)
    b.differs_from_gfortran("the function may read the array that takes its result")
    call = site.statement.value
    if call.type.category is not Category.CHARACTER or call.span is None:
        _lower_statement(b, site.statement)
        return
    # We cannot size a temporary for strings, and parentheses make gfortran take one.
    b.note(Reason.CHARACTER, "the length of a string is not known in advance")
    copied = Unary(call.type, call.rank, "()", substituted(b, call))
    b.emit(Finish(site.source, ((call.span, copied),)))


def _lower_pieces(b: Builder, site: Site) -> None:
    """Evaluates the pieces first, and leaves the rest of the statement as the user wrote it."""
    statement, inlines = site.statement, b.inlines_array_functions
    pieces = site.pieces if inlines else pieces_of(site.expressions, takes_objects=False)
    calls, inside = (
        [each for each in _calls_in_order(b, *roots) if not (inlines and is_inlined(each))]
        for roots in (site.expressions, pieces)
    )
    after = [call for call in calls if _encloses(call, pieces)]
    is_alone = len(pieces) == 1 and not isinstance(statement, Action)
    if not pieces:
        b.note(Reason.FUNCTION_RESULT, "its operators are called, and their own sites do the work")
    elif len(calls) > len(after) + len(inside) * (is_alone and _are_nested(inside)):
        raise _keeps_order(b, [call for call in calls if call not in after] or calls)
    if inlines and assigns_object(statement) and assigned_in_place(b, statement):
        return
    replacements: list[tuple[tuple[int, int], Designator]] = []
    for piece in pieces:
        if piece.span is None:
            raise Refusal(Reason.UNSUPPORTED, "an array expression is inside an implied conversion")
        replacements.append((piece.span, _evaluated(b, site.statement, piece)))
    b.emit(Finish(site.source, tuple(replacements)))


def _evaluated(b: Builder, statement: Statement, piece: Expr) -> Designator:
    if isinstance(statement, InputOutput):
        if any(each is piece for each in descendants(*statement.repeated)):
            return tabulated(b, statement, piece)
    if piece.type.derived and is_object_operation(piece):
        variable = b.scalar(piece)
        assert isinstance(variable, Designator)
        return variable
    return stored_value(b, piece) if piece.rank else b.let("result", b.scalar(piece))


def _encloses(call: Call, pieces: Sequence[Expr]) -> bool:
    inner = {id(each) for each in descendants(call) if each is not call}
    return all(id(piece) in inner for piece in pieces)


def _calls_in_order(b: Builder, *roots: Expr) -> list[Call]:
    """The impure ones, but for those made for each element, whose targets the site will test."""
    constructors = (x for x in descendants(*roots) if isinstance(x, ArrayConstructor))
    items = (x.items for each in constructors for x in implied_dos(each.items))
    repeated = {id(x) for each in items for x in descendants(*item_expressions(each))}

    def is_tested(call: Call) -> bool:
        is_in_loop = id(call) in repeated or (call.rank > 0 and call.procedure.is_elemental)
        return is_in_loop and b.graph.may_be_in_a_loop(call.procedure)

    return [each for each in b.graph.impure_calls(*roots) if not is_tested(each)]


def _are_nested(calls: Sequence[Call]) -> bool:
    """As in `f(g(x))`, which has only one order of evaluation."""
    return all(_encloses(outer, [inner]) for outer, inner in pairwise(calls))


def _keeps_order(b: Builder, calls: Sequence[Call]) -> Refusal:
    """It blames a call that is surely impure, ahead of one whose body is out of sight."""
    causes = (b.graph.impurity(each.procedure) for each in calls)
    cause = min(causes, key=lambda each: each.reason is not Reason.IMPURE)
    message = f"the statement keeps its order of evaluation, since {cause.message}"
    return Refusal(cause.reason, message, cause.cause)
