"""The pass that finds the sites of a program.

It takes the typed program, and gives the tree of its sites (see `ir/sites.py`). Beside the tree it
notes which sites may fuse with the one before, and which must stay as they are. In

    a = b + 1
    s = 2
    if (any(a > s)) c = a

it finds an assignment, a reduction in the IF's condition, and a second assignment.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from esharp.analysis.effects import CallGraph
from esharp.analysis.frequency import run_once
from esharp.analysis.overlap import hidden_accesses, may_meet
from esharp.analysis.visibility import procedure_scope
from esharp.elemental.calls import is_piece
from esharp.elemental.inlining.eligibility import (
    is_inlined,
    is_object_operation,
    makes_object,
    obstacle,
)
from esharp.elemental.neighbours import (
    Adjacency,
    is_movable_array,
    is_movable_loop,
    is_movable_scalar,
)
from esharp.elemental.passed_over import passed_over
from esharp.elemental.zeroed import zeroed_when_allocated
from esharp.ir.constants import known_truth
from esharp.ir.entities import Procedure, Program, Scope, Symbol
from esharp.ir.expressions import Call, Designator, Expr, Opaque
from esharp.ir.queries import complex_holder, is_constant, is_inquiry
from esharp.ir.regions import Regions
from esharp.ir.shares import share_of
from esharp.ir.sites import SCALAR, Site, all_sites
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    inner_bodies,
    operands_in,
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
    Statement,
    Where,
)
from esharp.ir.walk import children, descendants
from esharp.options import Options
from esharp.reasons import Reason, Refusal
from esharp.records import frozen


@frozen
class FoundSites:
    roots: tuple[Site, ...]  # those that are inside no other, in the order of the text
    refusals: dict[Site, Refusal]  # why some cannot be lowered at all
    # For each that may fuse with the site before it, the scalar statements between the two.
    lead_ins: dict[Site, tuple[Site, ...]]
    before: dict[Site, Site]  # for each of those, the site that it may fuse with
    only_listed: set[Site]  # see passed_over.py; only a report needs them


def find_sites(program: Program, options: Options) -> FoundSites:
    finder = _Finder(program, options)
    roots = tuple(site for unit in program.units for site in finder.in_scope(unit))
    return FoundSites(roots, finder.refusals, finder.lead_ins, finder.before, finder.only_listed)


def pieces_of(roots: Sequence[Expr], *, takes_objects: bool = True) -> list[Expr]:
    """The outermost reductions, computed arrays, and operations on objects that can be inlined."""
    found: list[Expr] = []
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        inner = children(expr)
        if is_inquiry(expr):
            inner = inner[1:]
        elif isinstance(expr, Opaque):
            found += [expr] if expr.rank else []
        elif is_piece(expr) or (takes_objects and is_object_operation(expr)):
            found += [] if is_constant(expr) else [expr]
            continue
        pending += reversed(inner)
    return found


def is_function_result(statement: Statement, *, only_inlinable: bool = False) -> bool:
    """Whether it is `a = f(x)`, where gfortran lets the function write to `a`."""
    if not isinstance(statement, Assignment) or statement.defined:
        return False
    target, value = statement.target, statement.value
    if isinstance(target, Designator) and complex_holder(target):
        return False  # it would write to the wrong places: see components.py
    if not isinstance(value, Call) or not value.rank or value.procedure.is_elemental:
        return False
    return not only_inlinable or is_inlined(value)


def assigns_object(statement: Statement) -> bool:
    """Whether all of its right side is an operation on objects that can be inlined."""
    if not isinstance(statement, Assignment) or not statement.value.type.derived:
        return False
    return is_object_operation(statement.value)


def calls_without_interface(site: Site) -> bool:
    """Or an intrinsic that is declared with a type, as old programs declare them."""
    typed = procedure_scope(site.scope).typed_intrinsic_calls
    nodes = descendants(*other_operands(site.statement))
    called = [*site.called(), *(each.procedure for each in nodes if isinstance(each, Call))]
    has_typed = any(each.start in typed for each in site.sources)
    return has_typed or not all(each.has_interface for each in called)


def reached_by_elementals(program: Program) -> frozenset[Procedure]:
    """The elemental functions, and all that they call."""
    graph = CallGraph()
    procedures = (scope.procedure for scope in procedure_scopes(program))
    functions = (each for each in procedures if each and each.is_elemental and each.result)
    reached = (x.scope for each in functions for x in graph.effects(each).procedures)
    return frozenset(x.procedure for x in reached if x and x.procedure)


def result_targets(program: Program) -> frozenset[Symbol]:
    """The arrays that gfortran may let a function write its result to."""
    scopes = procedure_scopes(program)
    statements = (each for scope in scopes for each in all_statements(scope.body))
    targets = (x.target for x in statements if isinstance(x, Assignment) and is_function_result(x))
    return frozenset(each.root for each in targets if isinstance(each, Designator))


@frozen
class _Surroundings:
    scope: Scope
    is_pure: bool
    indices: tuple[Symbol, ...] = ()
    action_of: If | None = None

    def scalar(self, statement: Statement, *, may_be_hot: bool) -> Site:
        sources = (statement.source,)
        return Site(
            SCALAR, statement=statement, sources=sources, may_be_hot=may_be_hot, **vars(self)
        )


class _Finder:
    def __init__(self, program: Program, options: Options) -> None:
        self.refusals: dict[Site, Refusal] = {}
        self.lead_ins: dict[Site, tuple[Site, ...]] = {}
        self.before: dict[Site, Site] = {}
        self.only_listed: set[Site] = set()
        self._statements = program.statements
        self._always_parallel = options.always_parallel
        self._options = options
        self._adjacency = Adjacency(program)
        self._graph = CallGraph()
        self._regions = Regions(program)
        self._run_once = run_once(program)

    def in_scope(self, scope: Scope) -> Iterator[Site]:
        is_pure = scope.procedure is not None and scope.procedure.is_pure
        yield from self._in_body(scope.body, _Surroundings(scope, is_pure))
        for inner in scope.contained:
            yield from self.in_scope(inner)

    def _in_body(self, body: Sequence[Statement], around: _Surroundings) -> Iterator[Site]:
        run: list[Site] = []  # the last site that may fuse, and the scalar statements since
        always_fills = self._always_parallel or self._options.distribute  # each rank its own part
        zeroed = () if always_fills else set(map(id, zeroed_when_allocated(body)))
        for statement in body:
            bare = around.scalar(statement, may_be_hot=id(statement) not in self._run_once)
            found = list(self._in_statement(bare, around))
            if id(statement) in zeroed:
                message = "gfortran gets the array zeroed, so its unused pages take no memory"
                self._refuse(found, Reason.UNSUPPORTED, message)
            if run and not self._adjacency.follows(statement.source, run[-1].sources[-1]):
                run = []
            if not found:
                run = [*run, bare] if run and self._may_move(bare) else []
            elif found[0].statement is statement and self._may_move(found[0]):
                if run:
                    self.lead_ins[found[0]] = tuple(run[1:])
                    self.before[found[0]] = run[0]
                run = found[:1]
            else:
                run = []
            yield from found

    def _may_move(self, site: Site) -> bool:
        if site in self.refusals or site.indices:
            return False
        if site.is_do:
            is_on_cpu = self._options.target in ("auto", "cpu")
            is_alone = not self._regions.around(site.source) and not site.share
            is_bare = site.may_repeat_text() and self._adjacency.has_only_statements(site.sources)
            is_plain = is_on_cpu and is_alone and is_bare and not site.members()
            return is_plain and is_movable_loop(site.statement, self._graph)
        if any(each.label for each in site.sources[1:]):
            return False
        is_array = site.kind != SCALAR and (not site.pieces or is_function_result(site.statement))
        is_movable = is_movable_array if is_array else is_movable_scalar
        return is_movable(site.statement, self._graph) and not calls_without_interface(site)

    def _refuse(self, sites: Iterable[Site], reason: Reason, message: str) -> list[Site]:
        refused = list(sites)
        self.refusals |= dict.fromkeys(all_sites(refused), Refusal(reason, message))
        return refused

    def _in_statement(self, site: Site, around: _Surroundings) -> Iterator[Site]:
        """`site` has the statement and its place, and each that is found is a copy of it."""
        statement = site.statement
        if isinstance(statement, Where | Forall):
            yield self._construct(site, statement)
        elif isinstance(statement, Do) and self._takes_loop(statement):
            yield self._do_loop(site, statement, around)
        elif isinstance(statement, If):
            yield from self._in_branches(site, statement, around)
        elif isinstance(statement, Construct):
            selectors = [each for _, each in statement.selectors if not isinstance(each, Opaque)]
            message = "gfortran evaluates a selector; assign it to a variable first"
            found = list(self._expression(site, selectors))
            self._refuse((x for x in found if x not in self.refusals), Reason.UNSUPPORTED, message)
            yield from found
            yield from self._unmodelled_loop(site, statement)
            for each in statement.scopes:
                yield from self._in_body(each.body, replace(around, scope=each))
        elif self._call_reads_target(statement):
            yield replace(site, kind="assignment", call_reads_target=True)
        elif kind := self._array_statement(statement):
            yield replace(site, kind=kind)
        else:
            yield from self._expression(site, expressions_of(statement))
            if _draws_an_array(statement):
                message = "random_number keeps its order, and so its stream"
                yield from self._refuse([replace(site, kind="call")], Reason.IMPURE, message)
            for body in inner_bodies(statement):
                yield from self._in_body(body, around)

    def _in_branches(self, site: Site, statement: If, around: _Surroundings) -> Iterator[Site]:
        inside = around if statement.end else replace(around, action_of=statement)
        is_settled = False  # an earlier condition always holds
        for branch in statement.branches:
            conditions = [branch.condition] if branch.condition else []
            truth = known_truth(branch.condition) if branch.condition else True
            tests = list(self._expression(replace(site, sources=(branch.source,)), conditions))
            actions = list(self._in_body(branch.body, inside))
            never_run = tests + actions if is_settled else actions if truth is False else []
            self._refuse(never_run, Reason.NEVER_RUNS, "a constant condition rules its branch out")
            yield from tests + actions
            is_settled |= truth is True

    def _expression(self, site: Site, expressions: Sequence[Expr]) -> Iterator[Site]:
        pieces = pieces_of(expressions)
        if not pieces:
            called = list(self._called_operator(site, expressions))
            yield from called or self._listed(site, expressions)
            return
        is_array = any(each.rank or each.type.derived for each in pieces)
        kind = "expression" if is_array else "reduction"
        if is_function_result(site.statement) or assigns_object(site.statement):
            kind = "assignment"
        site = replace(site, kind=kind, expressions=tuple(expressions), pieces=tuple(pieces))
        unknown = (each for each in descendants(*expressions) if isinstance(each, Opaque))
        if doubt := next(unknown, None):
            self.refusals[site] = Refusal(Reason.NOT_UNDERSTOOD, doubt.why, doubt.cause)
        yield site

    def _listed(self, site: Site, expressions: Sequence[Expr]) -> list[Site]:
        """Array work that stays as it is. With a piece, its statement is not even timed."""
        if not (work := passed_over(site.statement, expressions)):
            return []
        listed = tuple(expressions)
        site = replace(site, kind=work.kind, expressions=listed, pieces=(work.expression,))
        self.refusals[site] = work.refusal
        self.only_listed.add(site)
        return [site]

    def _called_operator(self, site: Site, expressions: Sequence[Expr]) -> Iterator[Site]:
        """An operator on objects looks like an array operation, so the user is told of it."""
        calls = (each for each in descendants(*expressions) if isinstance(each, Call))
        operators = (x.procedure for x in calls if not x.spelling[:1].isalpha() and makes_object(x))
        if procedure := next(filter(obstacle, operators), None):
            message = f"{procedure.name} is called, since it {obstacle(procedure)}"
            found = replace(site, kind="expression", expressions=tuple(expressions))
            yield from self._refuse([found], Reason.FUNCTION_RESULT, message)

    def _call_reads_target(self, statement: Statement) -> bool:
        if not isinstance(statement, Assignment) or not is_function_result(statement):
            return False
        target, call = statement.target, statement.value
        if not isinstance(target, Designator) or not isinstance(call, Call):
            return False
        # gfortran also trusts a function that it finds to be pure, though not declared so.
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

    def _through(self, site: Site, end: SourceStatement) -> Site:
        first, last = (
            bisect_left(self._statements, each.start, key=lambda source: source.start)
            for each in (site.source, end)
        )
        return replace(site, sources=self._statements[first : last + 1])

    def _takes_loop(self, loop: Statement) -> bool:
        is_ours = loop.source.location.file == self._options.entries
        return self._options.loops == "auto" and not is_ours

    def _unmodelled_loop(self, site: Site, loop: Construct) -> list[Site]:
        if loop.header is None or loop.header.is_array or not self._takes_loop(loop):
            return []
        message = "its counter is not known to be an integer"
        listed = self._refuse([replace(site, kind="do")], Reason.UNCOUNTED, message)
        self.only_listed.update(listed)
        return listed

    def _do_loop(self, site: Site, loop: Do, around: _Surroundings) -> Site:
        inner = (*self._expression(site, expressions_of(loop)), *self._in_body(loop.body, around))
        site = replace(self._through(site, loop.end), kind="do", inner=inner)
        directive = self._regions.directive_of(loop)
        if directive and (share := share_of(directive, loop, site.scope)):
            assert share.first.owner is not None
            return replace(site, scope=share.first.owner, statement=share.loop(loop), share=share)
        return site

    def _construct(self, site: Site, statement: Where | Forall) -> Site:
        if statement.end:
            site = self._through(site, statement.end)
        if isinstance(statement, Where) or not statement.is_concurrent:
            return replace(site, kind="where" if isinstance(statement, Where) else "forall")
        indices = (*site.indices, *(each.variable for each in statement.ranges))
        inner = tuple(self._in_body(statement.body, _Surroundings(site.scope, True, indices)))
        # In a BLOCK there, gfortran 16 may take a statement function for impure.
        callers = (x for x in inner if any(each.definition is not None for each in x.called()))
        message = "it calls a statement function inside a DO CONCURRENT that is serial"
        self._refuse(callers, Reason.UNSUPPORTED, message)
        # To a call, and to what keeps track of a GPU's arrays, it would be the variable outside.
        for each in all_sites(inner) if statement.locals else ():
            named = variables_in(*operands_in(each.statements)).intersection(statement.locals)
            if any(x.rank or x.type.derived or each.called() for x in named):
                message = "it uses a LOCAL variable of a DO CONCURRENT that is serial"
                self._refuse([each], Reason.UNSUPPORTED, message)
        return replace(site, kind="do concurrent", inner=inner)


def _draws_an_array(statement: Statement) -> bool:
    if not isinstance(statement, IntrinsicCall) or statement.name != "random_number":
        return False
    return any(each.rank for each in variables_in(*statement.expressions, *statement.outputs))
