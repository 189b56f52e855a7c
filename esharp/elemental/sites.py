"""Finds the statements that are sites."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.overlap import hidden_accesses, may_meet
from esharp.analysis.visibility import procedure_scope
from esharp.elemental.array_functions import is_inlinable
from esharp.elemental.calls import is_worth_lowering
from esharp.elemental.neighbours import Adjacency, is_movable_array, is_movable_scalar
from esharp.elemental.zeroed import zeroed_when_allocated
from esharp.ir.constants import known_truth
from esharp.ir.entities import Procedure, Program, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Intrinsic, Opaque
from esharp.ir.intrinsics import Family
from esharp.ir.queries import family_of, is_constant, is_inquiry
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import (
    all_statements,
    expressions_in,
    expressions_of,
    inner_bodies,
    other_operands,
    procedure_scopes,
    variables_in,
)
from esharp.ir.statements import (
    Assignment,
    CallStatement,
    Construct,
    Do,
    Forall,
    If,
    IntrinsicCall,
    Select,
    Statement,
    Where,
)
from esharp.ir.walk import children, descendants
from esharp.reasons import Reason, Refusal


@dataclass(frozen=True, eq=False)
class Site:
    kind: str
    scope: Scope
    statement: Statement
    sources: tuple[SourceStatement, ...]  # its text: one statement, or all of a construct
    # Of an expression site, what the statement evaluates, and the arrays and reductions in that.
    expressions: tuple[Expr, ...] = ()
    pieces: tuple[Expr, ...] = ()
    action_of: If | None = None  # the one-line IF whose action it is
    is_pure: bool = False  # it stands where only pure code may
    may_be_hot: bool = True  # it is in a procedure or a DO loop
    indices: tuple[Symbol, ...] = ()  # of the DO CONCURRENTs around it
    # It is `a = f(x)`, and the function may read `a` other than as an argument.
    call_reads_target: bool = False
    refusal: Refusal | None = None  # why it cannot be lowered at all
    inner: tuple[Site, ...] = ()  # those in a DO CONCURRENT, for when that stays serial
    # If it may fuse with the site before it, the scalar statements between the two.
    lead_in: tuple[Site, ...] | None = None
    parts: tuple[Site, ...] = ()  # the neighbours that it fuses; a scalar statement has no kind

    @property
    def source(self) -> SourceStatement:
        return self.sources[0]

    @property
    def statements(self) -> tuple[Statement, ...]:
        """All that it stands for."""
        return tuple(each.statement for each in self.parts) or (self.statement,)

    @property
    def profiled(self) -> tuple[Site, ...]:
        """Those that have a line in the profile. The runtime knows it by the first's number."""
        return tuple(each for each in self.parts if each.kind) or (self,)

    @property
    def is_header(self) -> bool:
        """Whether it is in the IF, ELSE IF, DO or SELECT CASE statement of a construct."""
        return isinstance(self.statement, If | Do | Select)

    def called(self) -> list[Procedure]:
        nodes = descendants(*(self.expressions or expressions_in(self.statements)))
        return [each.procedure for each in nodes if isinstance(each, Call)]

    def calls_without_interface(self) -> bool:
        """Or an intrinsic that is declared with a type, as old programs declare them."""
        typed = procedure_scope(self.scope).typed_intrinsic_calls
        nodes = descendants(*other_operands(self.statement))
        called = [*self.called(), *(each.procedure for each in nodes if isinstance(each, Call))]
        has_typed = any(each.start in typed for each in self.sources)
        return has_typed or not all(each.has_interface for each in called)

    def may_inline_array_functions(self) -> bool:
        """Not where an impure call could tell, or where an index hides a name of theirs."""
        called = self.called()
        small = list(filter(is_inlinable, called))
        return bool(small) and not self.indices and all(p.is_pure or p in small for p in called)

    def members(self) -> list[SourceStatement]:
        """The array statements inside it."""
        if not isinstance(self.statement, Where | Forall):
            return []
        inside = list(all_statements([self.statement]))[1:]
        is_loop = isinstance(self.statement, Forall) and self.statement.is_concurrent
        sources = [each.source for each in (self.inner if is_loop else inside)]
        return list({s.start: s for s in sources if s.start != self.source.start}.values())


def find_sites(program: Program, *, always_parallel: bool) -> list[Site]:
    finder = _Finder(program, always_parallel)
    return [site for unit in program.units for site in finder.in_scope(unit)]


def pieces_of(roots: Sequence[Expr]) -> list[Expr]:
    """The outermost reductions and computed arrays."""
    found: list[Expr] = []
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        inner = children(expr)
        if is_inquiry(expr):
            inner = inner[1:]
        elif isinstance(expr, Opaque):
            found += [expr] if expr.rank else []
        elif _is_piece(expr):
            found += [] if is_constant(expr) else [expr]
            continue
        pending += reversed(inner)
    return found


def _is_piece(expr: Expr) -> bool:
    if isinstance(expr, Intrinsic) and family_of(expr) is Family.REDUCTION:
        return True
    if isinstance(expr, Intrinsic) and expr.name == "transfer":
        return False
    if isinstance(expr, Call) and not expr.procedure.is_elemental:
        return False
    return is_worth_lowering(expr) or (expr.rank > 0 and is_constant(expr))


def is_function_result(statement: Statement, *, only_inlinable: bool = False) -> bool:
    """Whether it is `a = f(x)`, where gfortran lets the function write to `a`."""
    if not isinstance(statement, Assignment) or statement.defined:
        return False
    value = statement.value
    if not isinstance(value, Call) or not value.rank or value.procedure.is_elemental:
        return False
    return not only_inlinable or is_inlinable(value.procedure)


def result_targets(program: Program) -> frozenset[Symbol]:
    """The arrays that gfortran may let a function write its result to."""
    scopes = procedure_scopes(program)
    statements = (each for scope in scopes for each in all_statements(scope.body))
    targets = (x.target for x in statements if isinstance(x, Assignment) and is_function_result(x))
    return frozenset(each.root for each in targets if isinstance(each, Designator))


class _Finder:
    def __init__(self, program: Program, always_parallel: bool) -> None:
        self._statements = program.statements
        self._always_parallel = always_parallel
        self._adjacency = Adjacency(program)
        # gfortran also trusts a function that it finds to be pure, though not declared so.
        self._graph = CallGraph(enters_impure=True)
        mains = (unit for unit in program.units if unit.kind is ScopeKind.PROGRAM)
        self._run_once = {id(each) for unit in mains for each in _outside_loops(unit.body)}

    def in_scope(self, scope: Scope) -> Iterator[Site]:
        is_pure = scope.procedure is not None and scope.procedure.is_pure
        yield from self._in_body(scope.body, scope, is_pure)
        for inner in scope.contained:
            yield from self.in_scope(inner)

    def _in_body(self, body: Sequence[Statement], scope: Scope, is_pure: bool) -> Iterator[Site]:
        run: list[Site] = []  # the last site that may fuse, and the scalar statements since
        zeroed = () if self._always_parallel else set(map(id, zeroed_when_allocated(body)))
        for statement in body:
            bare = Site("", scope, statement, (statement.source,), is_pure=is_pure)
            if id(statement) in zeroed:
                message = "gfortran gets the array zeroed, so its unused pages take no memory"
                bare = replace(bare, refusal=Refusal(Reason.UNSUPPORTED, message))
            bare = replace(bare, may_be_hot=id(statement) not in self._run_once)
            found = list(self._in_statement(bare))
            if run and not self._adjacency.follows(statement.source, run[-1].sources[-1]):
                run = []
            if not found:
                run = [*run, bare] if run and _may_move(bare) else []
            elif found[0].statement is statement and _may_move(found[0]):
                found[0] = replace(found[0], lead_in=tuple(run[1:]) if run else None)
                run = found[:1]
            else:
                run = []
            yield from found

    def _in_statement(self, site: Site) -> Iterator[Site]:
        statement, scope = site.statement, site.scope
        if isinstance(statement, Where | Forall):
            yield self._construct(site, statement)
        elif isinstance(statement, If):
            yield from self._in_branches(site, statement)
        elif isinstance(statement, Construct):
            yield from _selector_site(site, statement)
            for each in statement.scopes:
                yield from self._in_body(each.body, each, site.is_pure)
        elif self._call_reads_target(statement):
            yield replace(site, kind="assignment", call_reads_target=True)
        elif kind := self._array_statement(statement):
            yield replace(site, kind=kind)
        else:
            yield from _other_sites(site)
            for body in inner_bodies(statement):
                yield from self._in_body(body, scope, site.is_pure)

    def _in_branches(self, site: Site, statement: If) -> Iterator[Site]:
        is_settled = False  # an earlier condition always holds
        for branch in statement.branches:
            conditions = [branch.condition] if branch.condition else []
            for each in _expression_site(replace(site, sources=(branch.source,)), conditions):
                yield _never_run(each) if is_settled else each
            truth = known_truth(branch.condition) if branch.condition else True
            for inner in self._in_body(branch.body, site.scope, site.is_pure):
                inner = _never_run(inner) if is_settled or truth is False else inner
                yield inner if statement.end else replace(inner, action_of=statement)
            is_settled |= truth is True

    def _call_reads_target(self, statement: Statement) -> bool:
        if not isinstance(statement, Assignment) or not is_function_result(statement):
            return False
        target, call = statement.target, statement.value
        if not isinstance(target, Designator) or not isinstance(call, Call):
            return False
        reads = hidden_accesses(call, self._graph)
        return any(may_meet(target, each.place) for each in reads)

    def _array_statement(self, statement: Statement) -> str:
        if isinstance(statement, CallStatement):
            call = statement.call
            is_elemental = isinstance(call, Call) and call.procedure.is_elemental
            return "elemental call" if is_elemental and call.rank else ""
        if not isinstance(statement, Assignment) or not statement.target.rank:
            return ""
        if statement.defined and not statement.defined.procedure.is_elemental:
            return ""
        if is_function_result(statement) and not self._always_parallel:
            return "" if pieces_of([statement.value]) else "assignment"
        return "assignment"

    def _construct(self, site: Site, statement: Where | Forall) -> Site:
        if statement.end:
            first, last = (
                bisect_left(self._statements, each.start, key=lambda source: source.start)
                for each in (statement.source, statement.end)
            )
            site = replace(site, sources=self._statements[first : last + 1])
        if isinstance(statement, Where) or not statement.is_concurrent:
            return replace(site, kind="where" if isinstance(statement, Where) else "forall")
        indices = tuple(each.variable for each in statement.ranges)
        found = self._in_body(statement.body, site.scope, is_pure=True)
        inner = tuple(_under(indices, each) for each in found)
        return replace(site, kind="do concurrent", inner=inner)


def _outside_loops(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        if not isinstance(statement, Do):
            yield statement
        if not isinstance(statement, Do | Forall):
            for inner in inner_bodies(statement):
                yield from _outside_loops(inner)


def _may_move(site: Site) -> bool:
    if site.refusal or any(each.label for each in site.sources[1:]):
        return False
    is_array = site.kind and (not site.pieces or is_function_result(site.statement))
    is_movable = is_movable_array if is_array else is_movable_scalar
    return is_movable(site.statement) and not site.calls_without_interface()


def _never_run(site: Site) -> Site:
    refusal = Refusal(Reason.NEVER_RUNS, "a constant condition rules its branch out")
    return replace(site, refusal=refusal, inner=tuple(map(_never_run, site.inner)), lead_in=None)


def _under(indices: tuple[Symbol, ...], site: Site) -> Site:
    inner = tuple(_under(indices, each) for each in site.inner)
    return replace(site, indices=(*indices, *site.indices), inner=inner, lead_in=None)


def _other_sites(site: Site) -> Iterator[Site]:
    statement = site.statement
    yield from _expression_site(site, expressions_of(statement))
    if isinstance(statement, IntrinsicCall) and statement.name == "random_number":
        if any(each.rank for each in variables_in(*statement.expressions, *statement.outputs)):
            refusal = Refusal(Reason.IMPURE, "random_number keeps its order, and so its stream")
            yield replace(site, kind="call", refusal=refusal)


def _selector_site(site: Site, construct: Construct) -> Iterator[Site]:
    selectors = [each for _, each in construct.selectors if not isinstance(each, Opaque)]
    message = "gfortran evaluates a selector; assign it to a variable first"
    for each in _expression_site(site, selectors):
        yield replace(each, refusal=Refusal(Reason.UNSUPPORTED, message))


def _expression_site(site: Site, expressions: Sequence[Expr]) -> Iterator[Site]:
    pieces = pieces_of(expressions)
    if not pieces:
        return
    kind = "expression" if any(each.rank for each in pieces) else "reduction"
    if is_function_result(site.statement):
        kind = "assignment"
    site = replace(site, kind=kind, expressions=tuple(expressions), pieces=tuple(pieces))
    unknown = (each for each in descendants(*expressions) if isinstance(each, Opaque))
    if doubt := next(unknown, None):
        site = replace(site, refusal=Refusal(Reason.NOT_UNDERSTOOD, doubt.why, doubt.cause))
    yield site
