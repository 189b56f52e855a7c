"""Lowers the statements of an inlined procedure or of a loop.

Every way to skip statements becomes a Leave of a Region around them:

    do k = 1, n                   loop $k = 1, n
      if (a(k) < 0) cycle           region cycle
      s = s + a(k)                    if a($k) < 0: leave cycle
    end do                            s = s + a($k)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from functools import partial

from esharp.analysis.liveness import is_counter_live_after
from esharp.analysis.purity import effect_of
from esharp.analysis.stops import last_words, may_leave
from esharp.analysis.writes import stores_of
from esharp.elemental import calls, foralls, handles, jumps, masks
from esharp.elemental.assignments import assign
from esharp.elemental.associations import run_with_names
from esharp.elemental.builder import Builder
from esharp.elemental.concurrent import concurrent_trip, outermost_first
from esharp.elemental.evaluation_order import check_order
from esharp.elemental.jumps import Block, Cycle
from esharp.elemental.subroutines import call_subroutine
from esharp.ir import make
from esharp.ir.constants import known_truth
from esharp.ir.entities import Category
from esharp.ir.expressions import Binary, Call, Designator, Expr, Unary
from esharp.ir.indices import index, narrowed, trip_count
from esharp.ir.loops import Body, Label, Leave, Loop, Region, Repeat
from esharp.ir.queries import is_simple_type
from esharp.ir.statement_walk import all_statements, expressions_of
from esharp.ir.statements import (
    Action,
    Allocate,
    Assignment,
    Branch,
    CallStatement,
    Case,
    Construct,
    Deallocate,
    Directive,
    Do,
    Forall,
    GoTo,
    If,
    Inert,
    Jump,
    PointerAssignment,
    Range,
    Select,
    Statement,
    Where,
)
from esharp.ir.strings import untrimmed
from esharp.reasons import Reason, Refusal
from esharp.records import mutable


@mutable
class _Target:
    """Where a RETURN, EXIT or CYCLE may go."""

    keyword: str
    name: str | None
    is_loop: bool
    label: Label
    is_used: bool = False


@mutable
class Flow:
    b: Builder
    targets: list[_Target] = field(default_factory=list)
    labelled: dict[int, Label] = field(default_factory=dict)  # where a GO TO may go from here
    # Lowers a RETURN, an EXIT, a CYCLE or a plain GO TO whose target is none of these.
    leave_site: Callable[[Jump | GoTo], None] | None = None
    left_out: list[Statement] = field(default_factory=list)  # as they lead to such a jump

    def region(
        self, keyword: str, name: str | None, body: Callable[[], object], is_loop: bool = True
    ) -> None:
        target = _Target(keyword, name, is_loop, Label(keyword))
        self.targets.append(target)
        steps = self.b.collect(body)
        self.targets.pop()
        self.b.emit(*([Region(target.label, steps)] if target.is_used else steps))

    def trip(self, loop: Do | Forall) -> None:
        """The body of a loop."""
        handles.forget_those_set_in(self.b, loop.body)
        self.region("cycle", loop.name, lambda: self.run(loop.body, jumps.end_label(loop)))

    def run(self, body: Sequence[Statement], end_label: int | None = None) -> None:
        if blocks := jumps.blocks_of(body, end_label, self.labelled):
            self._pieces(jumps.in_order(blocks), {}, None)
        else:
            self._straight(body)

    def _pieces(
        self, pieces: Sequence[Block | Cycle], outer: dict[Block, Label], last: Block | None
    ) -> None:
        """A jump to a block leaves all that comes before it. The steps end where `last` starts."""
        heads = [jumps.head_of(each) for each in pieces]
        labels = outer | {each: Label("skip") for each in heads[1:]}
        around = self.labelled
        self.labelled = around | {x: labels[each] for each in labels for x in each.labels}
        steps: Body = ()
        for piece, head, following in zip(pieces, heads, [*heads[1:], last], strict=True):
            steps = jumps.ending_at(labels[head], steps) if steps else ()
            steps += self.b.collect(partial(self._piece, piece, labels, following))
        self.labelled = around
        self.b.emit(*steps)

    def _piece(
        self, piece: Block | Cycle, labels: dict[Block, Label], following: Block | None
    ) -> None:
        b = self.b
        if isinstance(piece, Cycle):
            handles.forget_those_set_in(b, jumps.statements_of(piece))
            again = Label("again")
            inside = labels | {piece.head: again}
            steps = b.collect(lambda: self._pieces(piece.pieces, inside, piece.head))
            b.emit(Repeat(jumps.ending_at(again, steps)))
            return
        self._straight(piece.statements)
        if piece.next and piece.next is not following and not self._has_left():
            b.emit(Leave(labels[piece.next]))

    def _has_left(self) -> bool:
        return bool(self.b.steps) and isinstance(self.b.steps[-1], Leave)

    def _straight(self, body: Sequence[Statement]) -> None:
        # What a procedure with one way out allocates is still known to its caller.
        scope = self.b.callers[-1].scope if self.b.callers and self.b.handles else None
        if scope and body is scope.body and not any(map(_returns, all_statements(body))):
            self._in_turn(body)
            return
        with handles.list_of_statements(self.b):
            self._in_turn(body)

    def _in_turn(self, body: Sequence[Statement]) -> None:
        fatal = last_words(body) if self.b.stop_program else range(0)
        parting = self._parting_words(body)
        for position, statement in enumerate(body):
            if position in parting:
                self.left_out.append(statement)
                continue
            outer, self.b.origin = self.b.origin, statement.source.location
            try:
                if self.b.stop_program and position in fatal:
                    self.b.stop_program(body[fatal.start : fatal.stop])
                    return
                self._named(statement)
            except Refusal as refusal:
                refusal.cause = refusal.cause or statement.source.location
                raise
            finally:
                self.b.origin = outer
            self.b.evaluated = {}
            if self._has_left():
                break

    def _parting_words(self, body: Sequence[Statement]) -> range:
        """The statements that surely lead to a jump out of the site. The user's loop runs those."""
        if self.leave_site is None or not body or not self._leaves_site(body[-1]):
            return range(0)
        first = len(body) - 1
        while first and not may_leave(body[first - 1]):
            first -= 1
        return range(first, len(body) - 1)

    def _leaves_site(self, statement: Statement) -> bool:
        if isinstance(statement, GoTo) and statement.labels and not statement.inputs:
            return statement.labels[0] not in self.labelled
        return isinstance(statement, Jump) and self._target_of(statement) is None

    def _named(self, statement: Statement) -> None:
        if isinstance(statement, If | Select | Construct) and statement.name:
            self.region("exit", statement.name, lambda: self._statement(statement), is_loop=False)
        else:
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        b = self.b
        if b.is_loop_site:
            _check_counters(b, statement)
            check_order(b, statement)
        match statement:
            case Assignment(defined=Call() as call) if not call.procedure.is_elemental:
                value = Unary(statement.value.type, statement.value.rank, "()", statement.value)
                call_subroutine(b, replace(call, arguments=(statement.target, value)))
            case Assignment():
                if not (b.is_loop_site and handles.assign_to_allocatable(b, statement)):
                    assign(b, statement)
            case Allocate() | Deallocate() | PointerAssignment():
                handles.change_storage(b, statement)
            case CallStatement(call=Call() as call):
                call_subroutine(b, call)
            case If():
                self._if(statement.branches)
            case Where():
                masks.where(b, statement)
            case Forall(is_concurrent=False):
                foralls.forall(b, statement)
            case Forall():
                self._concurrent(statement, outermost_first(statement))
            case Do():
                self.region("exit", statement.name, lambda: self._do(statement))
            case Select():
                self._select(_selector(b, statement), statement.cases)
            case Jump():
                self._jump(statement)
            case GoTo(labels=tuple()):
                self._go_to(statement)
            case Construct(keyword="block", scopes=[scope]):
                with b.binding({}):
                    calls.declare_locals(b, scope)
                    self.run(scope.body)
            case Construct(keyword="associate" | "selecttype"):
                run_with_names(b, statement, self.run)
            case Inert(keyword="continue" | "data" | "format") | Directive(is_hint=True):
                pass
            case _ if b.is_loop_site and (effect := effect_of(statement)):
                subject = b.callers[-1].name if b.callers else "it"
                raise Refusal(Reason.IMPURE, f"{subject} {effect}")
            case _:
                word = statement.keyword if isinstance(statement, Action | Construct) else ""
                raise Refusal(Reason.UNSUPPORTED, f"it has a statement with no vector code: {word}")

    def _if(self, branches: Sequence[Branch]) -> None:
        if not branches:
            return
        b, first = self.b, branches[0]
        truth = known_truth(first.condition) if first.condition else True
        if first.condition is None or not (truth is None or b.graph.impure_calls(first.condition)):
            self.run(first.body) if truth else self._if(branches[1:])
            return
        condition = b.scalar(first.condition)
        # Lanes take both branches, so a call that each would make is made once.
        shared = _common_calls(branches) if b.in_kernel else []
        evaluated: dict[Expr, Expr] = {
            call: b.scalar(call) for call in shared if not _may_store(b, branches)
        }

        def arm(body: Callable[[], object]) -> None:
            b.evaluated = evaluated
            body()

        b.when(
            condition,
            lambda: arm(lambda: self.run(first.body)),
            lambda: arm(lambda: self._if(branches[1:])),
        )

    def _select(self, selector: Expr, cases: Sequence[Case]) -> None:
        listed = [case for case in cases if case.choices]
        if not listed:
            self.run([statement for case in cases for statement in case.body])
            return
        matches = make.any_of(_within(selector, *choice) for choice in listed[0].choices)
        others = [case for case in cases if case is not listed[0]]
        self.b.when(
            matches, lambda: self.run(listed[0].body), lambda: self._select(selector, others)
        )

    def _do(self, loop: Do) -> None:
        b = self.b

        def trip() -> None:
            handles.forget_those_set_in(b, loop.body if loop.condition else ())
            if loop.condition:
                stop = Jump(loop.source, "exit")
                b.when(make.negated(b.scalar(loop.condition)), lambda: self._jump(stop))
            self.trip(loop)

        if loop.range is None:
            b.emit(Repeat(b.collect(trip)))
        else:
            self._counted(loop.range, trip, is_counter_live_after(loop))

    def _concurrent(self, loop: Forall, ranges: list[Range]) -> None:
        """Inside a lane or a trip, it is a nest of plain loops."""
        b = self.b
        if ranges:
            self._counted(ranges[0], lambda: self._concurrent(loop, ranges[1:]), False)
        else:
            concurrent_trip(b, loop, lambda: self.trip(loop))

    def _counted(self, counted: Range, trip: Callable[[], object], keeps_counter: bool) -> None:
        b, variable = self.b, counted.variable
        if variable.type.category is not Category.INTEGER:
            raise Refusal(Reason.UNSUPPORTED, f"the counter {variable.name} is not an integer")
        start, stop, step = (
            b.hold(make.convert(b.scalar(each), variable.type), "bound", pinned=True)
            for each in (counted.start, counted.stop, counted.step or make.ONE)
        )
        place = b.scalar(make.variable(variable)) if keeps_counter else None
        assert place is None or isinstance(place, Designator)
        counter = b.counter(variable.name, variable.type)

        def body() -> None:
            if place:
                b.store(place, make.variable(counter))
            with b.binding({variable: make.variable(counter)}):
                trip()

        b.emit(Loop(counter, start, stop, step, b.collect(body)))
        if place:
            b.store(
                place, narrowed(index(step) * trip_count(start, stop, step) + start, place.type)
            )

    def _target_of(self, jump: Jump) -> _Target | None:
        for target in reversed(self.targets):
            is_meant = target.name == jump.name if jump.name else target.is_loop
            if target.keyword == jump.keyword and is_meant:
                return target
        return None

    def _jump(self, jump: Jump) -> None:
        if target := self._target_of(jump):
            target.is_used = True
            self.b.emit(Leave(target.label))
        else:
            self._leave(jump, f"its {jump.keyword} leaves the site")

    def _go_to(self, jump: GoTo) -> None:
        b = self.b

        def choose(choices: Sequence[tuple[Expr, int]]) -> None:
            if choices:
                (condition, label), *others = choices
                b.when(condition, lambda: go(label), lambda: choose(others))

        def go(label: int) -> None:
            if label in self.labelled:
                b.emit(Leave(self.labelled[label]))
            else:
                plain = GoTo(jump.source, "goto", labels=(label,), falls_through=False)
                self._leave(plain, f"its GO TO {label} leaves the site, or enters a construct")

        if jump.inputs:
            choose(jumps.choices_of(jump, b.hold(b.scalar(jump.inputs[0]), "selector")))
        elif jump.labels:
            go(jump.labels[0])

    def _leave(self, jump: Jump | GoTo, why_not: str) -> None:
        if self.leave_site is None:
            raise Refusal(Reason.UNSUPPORTED, why_not)
        self.leave_site(jump)


def _selector(b: Builder, statement: Select) -> Expr:
    selector = untrimmed(statement.selector) if b.in_kernel else statement.selector
    return b.hold(b.scalar(selector), pinned=True)


def _returns(statement: Statement) -> bool:
    return isinstance(statement, Jump) and statement.keyword == "return"


def _check_counters(b: Builder, statement: Statement) -> None:
    """gfortran stops a loop's own body from changing its counter, but not a procedure."""
    for target in stores_of(statement) if b.callers else ():
        if isinstance(target, Designator) and b.is_counter(target):
            message = f"{b.callers[-1].name} changes {target.root.name}, which counts a loop"
            raise Refusal(Reason.IMPURE, message)


def _within(selector: Expr, low: Expr | None, high: Expr | None) -> Expr:
    if low is not None and low == high:
        is_logical = selector.type.category is Category.LOGICAL
        return make.compare(selector, ".eqv." if is_logical else "==", low)
    bounds = (">=", low), ("<=", high)
    return make.all_of(make.compare(selector, test, bound) for test, bound in bounds if bound)


def _common_calls(branches: Sequence[Branch]) -> list[Expr]:
    """The calls that the first statement of each arm of an IF with an ELSE surely makes."""
    if len(branches) != 2 or branches[1].condition:
        return []
    firsts = [branch.body[0] if branch.body else None for branch in branches]
    ours, theirs = (
        _certain_calls(each.value) if isinstance(each, Assignment) else [] for each in firsts
    )
    return [call for call in dict.fromkeys(ours) if call in theirs]


def _may_store(b: Builder, branches: Sequence[Branch]) -> bool:
    firsts = (each for branch in branches for each in expressions_of(branch.body[0]))
    return b.is_loop_site and bool(b.graph.impure_calls(*firsts))


def _certain_calls(expr: Expr) -> list[Expr]:
    if isinstance(expr, Call):
        return [expr] if not expr.rank and is_simple_type(expr.type) else []
    if isinstance(expr, Unary):
        return _certain_calls(expr.operand)
    if isinstance(expr, Binary) and expr.operator not in (".and.", ".or."):
        return _certain_calls(expr.left) + _certain_calls(expr.right)
    return []
