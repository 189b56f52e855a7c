"""The pass that links sites into chains, and finds where the host must have the queue run.

It takes the plans, and gives them back with some rewritten (see `sites.py`), beside the hooks. In

    do step = 1, steps
      call advance(u, v)                ! two stencils
      u(0, :) = u(1, :)
      t = t + dt
      if (mod(step, 50) == 0) call output(u)
    end do

the three loops wait in the queue, through the call and from one step to the next. The host
*settles* it, or has it run, only before `output` and after the loop. A procedure settles as it
returns, unless its caller *holds* the queue, and so promises to do that itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from enum import Enum, auto
from functools import cache
from typing import TypeVar

from esharp.analysis.effects import own_variables
from esharp.analysis.facts import Facts
from esharp.ir import make
from esharp.ir.entities import Attribute, Scope
from esharp.ir.expressions import Call, Designator
from esharp.ir.loops import ParallelLoop
from esharp.ir.queries import is_simple_type
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import (
    all_statements,
    expressions_of,
    inner_bodies,
    procedure_scopes,
)
from esharp.ir.statements import (
    Assignment,
    CallStatement,
    Directive,
    Do,
    Entry,
    If,
    Inert,
    Jump,
    Statement,
    Unread,
)
from esharp.ir.walk import all_steps, children
from esharp.partition.chains.quiet import LoudError, Quiet, Watches
from esharp.partition.chains.sites import NEVER, chained, may_be_large, may_chain
from esharp.partition.plans import Plan, Plans
from esharp.records import frozen

_LONGEST_RUN = 64
Answer = TypeVar("Answer")


class Duty(Enum):
    SETTLE = auto()
    RETURN = auto()  # settle, unless the caller holds the queue
    WATCH = auto()
    HOLD = auto()  # during a call, whose numbers are watched too


@frozen
class Hook:
    """What the host does ahead of a statement."""

    scope: Scope
    source: SourceStatement
    duty: Duty
    watches: Watches = field(default_factory=dict)
    lent: tuple[Designator, ...] = ()  # what a held call may leave work on
    statement: Statement | None = None
    action_of: If | None = None


@frozen
class Chains:
    plans: Plans
    hooks: tuple[Hook, ...] = ()
    scopes: frozenset[Scope] = frozenset()  # in which loops may be waiting


def link_chains(facts: Facts, plans: Plans) -> Chains:
    has_kernels = any(each.kernels for each in plans)
    return _Linker(facts, plans).chains() if has_kernels and may_chain(facts) else Chains(plans)


class _Linker:
    def __init__(self, facts: Facts, plans: Plans) -> None:
        self._facts, self._plans = facts, plans
        self._quiet = Quiet(facts.graph)
        self._scopes = dict.fromkeys(x for x in procedure_scopes(facts.program) if _is_plain(x))
        self._changed: dict[int, list[Plan]] = {}  # the plans that change text, by statement
        for plan in (each for each in plans if each.host or each.copies):
            for part in plan.site.parts:
                self._changed.setdefault(id(part.statement), []).append(plan)
        self._rewritten = cache(lambda plan: chained(facts, self._quiet, plan))
        self._runs_in: dict[Scope, list[list[Plan]]] = {}
        self._chosen: set[Plan] = set()
        self._is_chained: dict[Scope, bool] = {}
        self._callee, self._watches = _once(self._find_callee), _once(self._find_watches)

    def chains(self) -> Chains:
        for scope in self._scopes:
            for run in self._runs_of(scope):
                self._choose(run)
        scopes = [each for each in self._scopes if self._has_chain_in(each)]
        hooks = tuple(hook for scope in scopes for hook in self._hooks_of(scope))
        return Chains(tuple(map(self._final, self._plans)), hooks, frozenset(scopes))

    def _final(self, plan: Plan) -> Plan:
        if plan in self._chosen and (rewritten := self._rewritten(plan)):
            return rewritten
        is_unused = plan.host is not None and plan.host.guard == NEVER
        return replace(plan, host=None, kernels=()) if is_unused else plan

    # ---- What each statement is ----

    def _plan_of(self, statement: Statement) -> Plan | None:
        """If it is a site that may wait."""
        found = self._changed.get(id(statement), [])
        return found[0] if len(found) == 1 and self._rewritten(found[0]) else None

    def _find_callee(self, statement: Statement) -> Scope | None:
        """If it calls a subroutine that may run while loops wait."""
        if not isinstance(statement, CallStatement) or id(statement) in self._changed:
            return None
        if not isinstance(call := statement.call, Call) or statement.labels:
            return None
        program = self._facts.program
        if program.reads_exception_flags or program.sets_exception_flags:
            return None  # a callee may start with none raised, and must not clear a waiting loop's
        procedure, scope = call.procedure, call.procedure.scope
        if scope is None or scope not in self._scopes or not procedure.has_interface:
            return None
        if procedure.indirection or call.object or not self._quiet.may_be_entered(scope):
            return None
        try:
            self._quiet.call(call)
        except LoudError:
            return None
        return scope

    def _find_watches(self, statement: Statement) -> Watches | None:
        """Of a quiet statement, or of the tests and bounds of a construct."""
        if any(
            x.copies or (x.host and x.host.lowered) for x in self._changed.get(id(statement), ())
        ):
            return None
        try:
            if isinstance(statement, Assignment):
                return self._quiet.assignment(statement)
            if isinstance(statement, If | Do):
                return self._of_header(statement)
        except LoudError:
            return None
        is_local_jump = isinstance(statement, Jump) and statement.keyword != "return"
        return {} if is_local_jump or isinstance(statement, Inert) else None

    def _of_header(self, construct: If | Do) -> Watches | None:
        watches = self._quiet.values(expressions_of(construct))
        if isinstance(construct, If):
            actions = () if construct.end else construct.branches[0].body
            has_copies = any(x.copies for y in actions for x in self._changed.get(id(y), ()))
            # A later test may be reached only once its subscripts are safe.
            is_unsafe = len(construct.branches) > 1 and any(map(children, watches))
            return None if has_copies or is_unsafe else watches
        if construct.range:
            return (
                None if self._quiet.values([make.variable(construct.range.variable)]) else watches
            )
        # DO WHILE tests again after each trip.
        cycles = any(
            isinstance(x, Jump) and x.keyword == "cycle" for x in all_statements([construct])
        )
        return None if watches and (cycles or construct.end_label) else watches

    # ---- Which sites are worth it ----

    def _runs_of(self, scope: Scope) -> list[list[Plan]]:
        if scope not in self._runs_in:
            self._runs_in[scope] = [[], []]  # for a call from within itself
            self._runs_in[scope] = self._runs(scope.body)
        return self._runs_in[scope]

    def _runs(self, body: Sequence[Statement]) -> list[list[Plan]]:
        """The sites that may follow one another with nothing to settle the queue between them."""
        runs: list[list[Plan]] = [[]]
        for statement in body:
            first, *others = self._runs_at(statement)
            runs[-1] += first
            runs += map(list, others)
        return runs

    def _runs_at(self, statement: Statement) -> list[list[Plan]]:
        if plan := self._plan_of(statement):
            return [[plan] if plan.site.statement is statement else []]
        if callee := self._callee(statement):
            first, *others = self._runs_of(callee)
            others += [[]] * _has_own_storage(callee)
            return [each[:_LONGEST_RUN] for each in (first, *others[-1:])]
        if self._watches(statement) is None:
            return [[], []]
        inner = [self._runs(body) for body in inner_bodies(statement)]
        if isinstance(statement, Do):
            (runs,) = inner
            self._choose(runs[-1] + runs[0], repeats=len(runs) == 1)
            return runs
        for run in (run for runs in inner for run in runs):
            self._choose(run)
        return [[plan for runs in inner for plan in runs[0]]]  # a branch may well not be taken

    def _choose(self, run: list[Plan], *, repeats: bool = False) -> None:
        """Loops of rank 1 that could share a pass over memory have mostly been fused already."""
        always = self._facts.options.always_parallel
        loops = [x for plan in run for x in self._waiting(plan) if always or may_be_large(x)]
        rank = max((len(each.indices) for each in loops), default=0)
        if rank > 2 or (len(loops) > 1 and (rank > 1 or repeats)):
            self._chosen.update(run)

    def _waiting(self, plan: Plan) -> Iterator[ParallelLoop]:
        rewritten = self._rewritten(plan)
        assert rewritten and rewritten.host and rewritten.host.lowered and plan.host
        before, after = plan.host.kernels or {}, rewritten.host.kernels or {}
        steps = all_steps(rewritten.host.lowered.body)
        return (x for x in steps if isinstance(x, ParallelLoop) and before[x] is not after[x])

    # ---- The hooks ----

    def _has_chain_in(self, scope: Scope) -> bool:
        if scope not in self._is_chained:
            self._is_chained[scope] = False  # for a call from within itself
            self._is_chained[scope] = any(map(self._has_chain, scope.body))
        return self._is_chained[scope]

    def _has_chain(self, statement: Statement) -> bool:
        """Whether it may leave loops waiting."""
        if plan := self._plan_of(statement):
            return plan in self._chosen
        if callee := self._callee(statement):
            return self._has_chain_in(callee)
        inner = inner_bodies(statement) if self._watches(statement) is not None else ()
        return any(self._has_chain(each) for body in inner for each in body)

    def _is_busy(self, loop: Statement) -> bool:
        """Rather than test for the queue in each trip of such a loop, the host settles it first."""
        inside = all_statements(loop.body) if isinstance(loop, Do) else ()
        return any(self._watches(each) != {} for each in inside)

    def _hooks_of(self, scope: Scope) -> list[Hook]:
        hooks: list[Hook] = []
        is_subroutine = scope.procedure is not None and scope.procedure.result is None
        leaving = Duty.RETURN if is_subroutine and not _has_own_storage(scope) else Duty.SETTLE

        def walk(body: Sequence[Statement], may_wait: bool, action_of: If | None = None) -> bool:
            """Gives whether loops may be waiting after it."""
            for each in body:
                hook = Hook(scope, each.source, Duty.SETTLE, statement=each, action_of=action_of)
                has_chain, watches = self._has_chain(each), self._watches(each)
                if has_chain and self._plan_of(each):
                    may_wait = True
                elif has_chain and isinstance(each, CallStatement) and isinstance(each.call, Call):
                    watches, lent = self._quiet.call(each.call)
                    hooks.append(replace(hook, duty=Duty.HOLD, watches=watches, lent=tuple(lent)))
                    may_wait = True
                elif isinstance(each, Jump) and each.keyword == "return":
                    hooks.extend([replace(hook, duty=leaving)] * may_wait)
                elif watches is None or (not has_chain and self._is_busy(each)):
                    is_first = all(
                        x.site.statement is each for x in self._changed.get(id(each), ())
                    )
                    hooks.extend([hook] * (may_wait and is_first))
                    may_wait = False
                else:
                    may_wait |= has_chain
                    if watches and may_wait:
                        hooks.append(replace(hook, duty=Duty.WATCH, watches=watches))
                        if isinstance(each, Do) and each.condition:
                            hooks.append(Hook(scope, each.end, Duty.WATCH, watches))
                    holder = each if isinstance(each, If) and not each.end else None
                    for inner in inner_bodies(each):
                        walk(inner, may_wait, holder)
            return may_wait

        end = scope.contains or scope.end
        if walk(scope.body, is_subroutine) and end:
            hooks.append(Hook(scope, end, leaving))
        return hooks


def _once(question: Callable[[Statement], Answer]) -> Callable[[Statement], Answer]:
    """Statements compare by their whole trees, which is slow."""
    known: dict[int, Answer] = {}

    def ask(statement: Statement) -> Answer:
        if id(statement) not in known:
            known[id(statement)] = question(statement)
        return known[id(statement)]

    return ask


def _is_plain(scope: Scope) -> bool:
    if scope.is_module or scope.header is None or scope.is_for_device:
        return False
    if scope.procedure and scope.procedure.is_elemental:
        return False
    return not any(isinstance(x, Directive | Entry | Unread) for x in all_statements(scope.body))


def _has_own_storage(scope: Scope) -> bool:
    """Which is gone when it returns."""
    own = (x for x in own_variables(scope) if not x.has(Attribute.DUMMY | Attribute.SAVE))
    return bool(scope.unknown_locals) or any(x.rank or not is_simple_type(x.type) for x in own)
