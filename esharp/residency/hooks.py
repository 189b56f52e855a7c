"""Walks the user's procedures, and says what the runtime must be told at each statement."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

from esharp.analysis.effects import own_variables
from esharp.analysis.visibility import procedure_scope
from esharp.ir import make
from esharp.ir.entities import INTEGER, Attribute, Category, Scope, ScopeKind, Symbol
from esharp.ir.expressions import Expr
from esharp.ir.queries import INDIRECT, is_object
from esharp.ir.sites import Site
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import (
    all_statements,
    construct_scopes,
    expressions_of,
    inner_bodies,
    may_jump,
    range_bounds,
)
from esharp.ir.statements import AlternateReturn, Construct, Do, Forall, If, Jump, Select, Statement
from esharp.ir.walk import declared_sizes
from esharp.partition.plans import Plans
from esharp.residency.hoisting import QuietLoop
from esharp.residency.places import may_evaluate_early
from esharp.residency.statements import StatementReader, of_statements
from esharp.residency.touches import Tracking
from esharp.residency.user_kernels import UserKernel
from esharp.residency.uses import Action, Intent, Use, if_it_may_not_stop, truth


@dataclass(eq=False)
class Hook:
    """Uses that go just before a statement, or before the expressions of a construct's header."""

    scope: Scope
    source: SourceStatement
    uses: list[Use]
    statement: Statement | None = None  # None if they only precede it, and hold nothing
    header: tuple[Expr, ...] = ()
    action_of: If | None = None
    site: Site | None = None  # whose replacement stands for the statement
    is_entry: bool = False  # they come first in the procedure
    kernel: UserKernel | None = None  # that is offered there. They come only if it has run


@dataclass
class _Summary:
    """Of some statements, for the loop around them."""

    hooks: list[tuple[Hook, bool]] = field(default_factory=list)  # and whether it is always reached
    stored: set[Symbol] = field(default_factory=set)
    has_calls: bool = False
    may_launch: bool = False
    has_side_effects: bool = False
    rebinds: bool = False
    acquires_late: bool = False  # some use could not leave an inner loop

    def add(self, other: _Summary | StatementReader, *, is_certain: bool = True) -> None:
        if isinstance(other, _Summary):
            self.hooks += ((hook, reached and is_certain) for hook, reached in other.hooks)
        self.acquires_late |= other.acquires_late
        self.stored |= other.stored
        self.has_calls |= other.has_calls
        self.may_launch |= other.may_launch
        self.has_side_effects |= other.has_side_effects
        self.rebinds |= other.rebinds


class Walker:
    def __init__(self, facts: Tracking, plans: Plans, on_device: Container[Site]) -> None:
        """The BLOCK of a site that is `on_device` makes its own calls of the runtime."""
        self._facts, self._on_device = facts, on_device
        self._hooks: list[Hook] = []
        sites = [plan.site for plan in plans if plan.host]
        self._lowered = {plan.site for plan in plans if plan.host and plan.host.lowered}
        self._with_fallback = {plan.site for plan in plans if plan.fallback}
        self._by_header = {(id(x.statement), x.source.start): x for x in sites if x.is_header}
        self._by_statement = {id(s): x for x in sites if not x.is_header for s in x.statements}

    def hooks(self) -> list[Hook]:
        for scope in self._facts.storage.scopes:
            self._ban_what_declarations_read(scope)
            self._body(scope.body, scope)
            arrival = [Use(Action.BEGIN_PROGRAM)] if scope.kind is ScopeKind.PROGRAM else []
            if self._announces(scope):
                arrival += [Use(Action.ARRIVE), *self._holds_of_dummies(scope)]
            if scope.first_executable and scope.body:
                self._hooks.append(Hook(scope, scope.first_executable, arrival, is_entry=True))
            if (last := scope.contains or scope.end) and (uses := self._on_leaving(scope)):
                self._hooks.append(Hook(scope, last, uses))
        return [each for each in self._hooks if each.uses]

    def offer_of(self, kernel: UserKernel) -> Hook:
        scope = kernel.scope
        assert scope.first_executable is not None
        leaving = self._on_leaving(scope)
        return Hook(scope, scope.first_executable, leaving, is_entry=True, kernel=kernel)

    def _announces(self, scope: Scope) -> bool:
        boundary, calls = self._facts.boundary, self._facts.calls
        return boundary is not None and scope in calls.launching and boundary.announces(scope)

    def _holds_of_dummies(self, scope: Scope) -> Iterator[Use]:
        """A caller in view holds those that are not tracked, but another caller may not."""
        for dummy in scope.procedure.dummies if scope.procedure else ():
            whole = make.variable(dummy)
            if dummy.type.category in (Category.UNKNOWN, Category.CHARACTER) or is_object(dummy):
                continue
            if not dummy.has(Attribute.VALUE) and self._facts.storage.family(whole) is None:
                yield Use(Action.HOLD, whole, Intent.READ if dummy.is_intent_in else Intent.WRITE)

    def _ban_what_declarations_read(self, scope: Scope) -> None:
        """Nothing can be called ahead of a declaration, but a caller can acquire a dummy."""
        for each in (scope, *construct_scopes(scope.body)):
            reader = StatementReader(self._facts, each)
            for symbol in own_variables(each):
                for size in declared_sizes(symbol):
                    reader.read(size)
            if (
                scope.procedure
                and scope.procedure.result
                and not self._facts.storage.has_exits(scope)
            ):
                reader.touch_deeply(make.variable(scope.procedure.result), Intent.READ)
            if self._facts.boundary and reader.leaves_the_file:
                self._facts.boundary.has_hidden_calls = True
            for family in reader.families:
                if each is scope and family.owner is scope and family.has(Attribute.DUMMY):
                    self._facts.storage.read_on_entry.add(family)
                else:
                    self._facts.storage.ban(family)

    def _on_leaving(self, scope: Scope) -> list[Use]:
        storage, procedure = self._facts.storage, scope.procedure
        if scope.kind is ScopeKind.PROGRAM:
            return [self._facts.end_of_program]
        if procedure is None or not storage.has_exits(scope):
            return []
        reader = StatementReader(self._facts, scope)
        if procedure.result and reader.can_name(procedure.result):
            reader.touch_deeply(make.variable(procedure.result), Intent.WRITE)
        uses = reader.uses
        for symbol in own_variables(scope) if scope in self._facts.calls.launching else ():
            whole = make.variable(symbol)
            lender = storage.lender(whole)
            if symbol.has(INDIRECT | Attribute.SAVE | Attribute.COMMON) or lender is None:
                continue
            if not storage.is_tracked(storage.family(whole)) or not _holds_bytes(symbol):
                continue
            if lender > 0 and not symbol.has(Attribute.VALUE):
                operands = make.integer(lender, INTEGER), truth(symbol.has(Attribute.TARGET))
                uses.append(Use(Action.RETURN, whole, operands=operands))
            else:
                uses.append(Use(Action.FORGET, whole, operands=(truth(bool(symbol.type.derived)),)))
        return [*uses, Use(Action.DEPART)] if self._announces(scope) else uses

    def _body(
        self, body: Sequence[Statement], scope: Scope, action_of: If | None = None
    ) -> _Summary:
        summary = _Summary()
        for statement in body:
            summary.add(self._statement(statement, scope, action_of))
        return summary

    def _noted(self, reader: StatementReader, hook: Hook) -> _Summary:
        summary = _Summary()
        summary.add(reader)
        if hook.site in self._on_device:
            summary.may_launch = True
        else:
            is_loop = hook.site is not None and hook.site.is_loop
            hook.uses = if_it_may_not_stop(reader.uses) if is_loop else reader.uses
            self._hooks.append(hook)
            summary.hooks.append((hook, True))
        return summary

    def _statement(self, statement: Statement, scope: Scope, action_of: If | None) -> _Summary:
        site = self._by_statement.get(id(statement))
        if site and statement is not site.statements[0]:
            return _Summary()
        is_loop = isinstance(statement, Do) or (
            isinstance(statement, Forall) and statement.is_concurrent
        )
        if not site and (is_loop or isinstance(statement, If | Select | Construct)):
            return self._loop(statement, scope) if is_loop else self._choice(statement, scope)
        statements = site.statements if site else [statement]
        is_inlined = site in self._lowered and site not in self._on_device
        reader = of_statements(self._facts, scope, statements, is_inlined=is_inlined)
        summary = self._noted(
            reader, Hook(scope, statement.source, [], statement, (), action_of, site)
        )
        if site and isinstance(statement, Do):
            # Where the loop runs as written, a kernel inside it may take data back to the GPU.
            if reader.may_launch or site in self._with_fallback:
                summary.add(self._body(statement.body, scope), is_certain=False)
        if _is_return(statement):
            self._hooks[-1].uses += self._on_leaving_from(scope)
            summary.hooks, summary.acquires_late = [], True
        return summary

    def _on_leaving_from(self, scope: Scope) -> Iterator[Use]:
        """A construct's own name may hide a variable of the procedure's."""
        reader = StatementReader(self._facts, scope)
        for use in self._on_leaving(procedure_scope(scope)):
            is_visible = use.place is None or reader.can_name(use.place.root)
            yield use if is_visible else Use(Action.ACQUIRE_ALL, intent=Intent.WRITE)

    def _header(
        self,
        statement: Statement,
        scope: Scope,
        source: SourceStatement,
        expressions: Sequence[Expr],
    ) -> _Summary:
        site = self._by_header.get((id(statement), source.start))
        reader = StatementReader(self._facts, scope)
        reader.is_inlined = site is not None and site not in self._on_device
        if isinstance(statement, If):
            for each in expressions:
                reader.read(each)
        else:
            reader.statement(statement)
        return self._noted(
            reader, Hook(scope, source, [], statement, tuple(expressions), None, site)
        )

    def _choice(self, statement: Statement, scope: Scope) -> _Summary:
        summary = _Summary()
        if isinstance(statement, If):
            for number, branch in enumerate(statement.branches):
                if branch.condition:
                    header = self._header(statement, scope, branch.source, [branch.condition])
                    summary.add(header, is_certain=number == 0)
                action_of = None if statement.end else statement
                summary.add(self._body(branch.body, scope, action_of), is_certain=False)
            return summary
        summary.add(self._header(statement, scope, statement.source, expressions_of(statement)))
        if isinstance(statement, Construct):
            for inner in statement.scopes:
                summary.add(self._body(inner.body, inner), is_certain=False)
                # Each time round, these are new variables.
                summary.stored.update(own_variables(inner))
                summary.may_launch |= self._declarations_may_launch(inner)
        else:
            for body in inner_bodies(statement):
                summary.add(self._body(body, scope), is_certain=False)
        return summary

    def _declarations_may_launch(self, scope: Scope) -> bool:
        reader = StatementReader(self._facts, scope)
        for size in (size for symbol in own_variables(scope) for size in declared_sizes(symbol)):
            reader.read(size)
        return reader.may_launch

    def _loop(self, loop: Statement, scope: Scope) -> _Summary:
        assert isinstance(loop, Do | Forall)
        header = self._header(loop, scope, loop.source, expressions_of(loop))
        inside = self._body(loop.body, scope)
        is_counted = isinstance(loop, Do) and loop.range is not None
        if not is_counted:  # its header is evaluated again and again
            inside.add(header, is_certain=False)
            header = _Summary()
        inside.stored |= header.stored
        is_done_ahead = (id(loop), loop.source.start) in self._by_header
        if inside.may_launch or (header.may_launch and not is_done_ahead):
            header.add(inside, is_certain=False)
            return header
        quiet = self._quiet(
            loop, scope, inside, has_plain_bounds=not any(h.uses for h, _ in header.hooks)
        )
        jumps = any(isinstance(s, Jump) or may_jump(s) for s in all_statements(loop.body))
        self._hooks.append(Hook(scope, loop.source, _hoisted(inside, quiet, jumps)))
        inside.hooks = [(self._hooks[-1], True)]
        header.add(inside)
        return header

    def _quiet(
        self, loop: Do | Forall, scope: Scope, inside: _Summary, has_plain_bounds: bool
    ) -> QuietLoop:
        can_name = StatementReader(self._facts, scope).can_name
        counted = loop.range if isinstance(loop, Do) and has_plain_bounds else None
        if counted and not all(may_evaluate_early(e, can_name) for e in range_bounds([counted])):
            counted = None
        return QuietLoop(
            self._facts.storage,
            can_name,
            counted,
            inside.stored,
            inside.has_side_effects,
            inside.rebinds,
        )


def _hoisted(inside: _Summary, quiet: QuietLoop, jumps: bool) -> list[Use]:
    """Takes from the hooks in a loop those uses that can go ahead of it."""
    ahead: dict[Use, None] = {}
    filled: dict[Use, None] = {}
    for hook, is_certain in inside.hooks:
        widened = {use: quiet.widened(use, is_certain and not jumps) for use in hook.uses}
        staying = (quiet.if_astray(use) if wider else use for use, wider in widened.items())
        hook.uses = list(filter(None, staying))
        inside.acquires_late |= bool(hook.uses)
        for use, wider in widened.items():
            if wider:
                fills = is_certain and not jumps and quiet.replaces(use, wider)
                (filled if fills else ahead)[wider] = None
    # What is replaced comes last, and only if nothing in the loop may yet ask for the old values.
    intent = Intent.WRITE if inside.has_calls or inside.acquires_late else Intent.REPLACE
    # Any other call in the loop may give a sealed one an address.
    first = sorted(ahead, key=lambda each: each.action is Action.ACQUIRE_UNLESS_SEALED)
    return list(dict.fromkeys([*first, *(replace(each, intent=intent) for each in filled)]))


def _is_return(statement: Statement) -> bool:
    return isinstance(statement, Jump | AlternateReturn) and statement.keyword == "return"


def _holds_bytes(symbol: Symbol) -> bool:
    """Whether a kernel could leave a part of the variable itself on the device."""
    return symbol.rank > 0 or symbol.type.derived is not None
