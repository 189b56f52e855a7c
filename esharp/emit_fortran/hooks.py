"""Puts the runtime's calls around the statements that stay on the host."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from esharp.analysis.visibility import procedure_scope
from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.emit_fortran.runtime_calls import USE_STATEMENT, around
from esharp.emit_fortran.sites import Replacement
from esharp.emit_fortran.user_kernels import offering
from esharp.ir.entities import LOGICAL, Program, Scope
from esharp.ir.expressions import Expr
from esharp.ir.queries import is_simple_type
from esharp.ir.sites import SCALAR, Site
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import expressions_of, may_jump
from esharp.ir.statements import Construct, Do, Forall, If, Select, Statement, Where
from esharp.ir.walk import descendants
from esharp.partition.plans import Form
from esharp.residency.hooks import Hook
from esharp.residency.plain_loops import plain_loop
from esharp.residency.touches import Tracking

_AS_IT_IS = Form("host", None)


class HookEdits:
    def __init__(
        self, program: Program, file: FileNames, edits: Edits, tracking: Tracking | None
    ) -> None:
        self._tracking = tracking
        self._program, self._file, self._edits = program, file, edits
        self._names: dict[Scope, Names] = {}

    def _printer(self, scope: Scope) -> Printer:
        if scope not in self._names:
            self._names[scope] = Names(self._file, scope)
        return Printer(self._names[scope])

    def apply(
        self,
        replacements: Sequence[Replacement],
        hooks: Sequence[Hook],
        device_sites: Iterable[Site],
    ) -> None:
        by_site = {hook.site: hook for hook in hooks if hook.site}
        for replacement in replacements:
            if hook := by_site.get(replacement.site):
                before, after = self._around(
                    hook, not any(map(may_jump, replacement.site.statements))
                )
                replacement = replace(replacement, lines=[*before, *replacement.lines, *after])
            self._edits.replace(replacement)
        for hook in (each for each in hooks if not each.site and not each.is_entry):
            self._insert(hook)
        for hook in (each for each in hooks if each.is_entry):  # after any new declarations
            lines, _ = self._around(hook, False)
            lines = offering(hook.kernel, self._file, lines) if hook.kernel else lines
            self._edits.begin_with(hook.scope, lines)
        for site in device_sites:
            self._printer(site.scope)

    def ahead_of(self, scope: Scope, loop: Do) -> tuple[list[Line], Expr] | None:
        """For a copy of a loop that has no hooks, and a test of whether that would fetch much."""
        if not self._tracking or not (found := plain_loop(self._tracking, scope, loop)):
            return None
        return (around(self._printer(scope), found.uses)[0], found.would_fetch_much)

    def has_plain_calls(self, statement: Statement) -> bool:
        """Whether its own hook fetches all that its calls touch."""
        known = self._tracking.plain_calls if self._tracking else ()
        return any(id(each) in known for each in descendants(*expressions_of(statement)))

    def _around(self, hook: Hook, can_release: bool) -> tuple[list[Line], list[Line]]:
        return around(self._printer(hook.scope), hook.uses, can_release=can_release)

    def _insert(self, hook: Hook) -> None:
        statement, source = hook.statement, hook.source
        if isinstance(statement, If | Do | Select) and self._needs_variables(hook):
            self._evaluate_ahead(hook)
            return
        is_header = isinstance(statement, If | Do | Select | Construct)
        is_header |= isinstance(statement, Forall) and statement.is_concurrent
        before, after = self._around(
            hook, bool(statement and not is_header and not may_jump(statement))
        )
        if statement and hook.action_of:
            site = Site(SCALAR, hook.scope, statement, (source,), action_of=hook.action_of)
            lines = [*before, Line(source.text, source.location), *after]
            self._edits.replace(Replacement(site, _AS_IT_IS, lines))
            return
        last = statement.end if isinstance(statement, Where | Forall) else None
        self._edits.surround(source, before, last or source, after)

    def _needs_variables(self, hook: Hook) -> bool:
        """Nothing can stand just before ELSE IF or DO WHILE's test, or just after any header."""
        statement = hook.statement
        if isinstance(statement, Do) and statement.condition:
            return True
        holds = any(each.is_held for each in hook.uses)
        if isinstance(statement, If):
            return holds or hook.source.start != statement.source.start
        return holds and all(each.span and is_simple_type(each.type) for each in hook.header)

    def _evaluate_ahead(self, hook: Hook) -> None:
        statement, source = hook.statement, hook.source
        assert statement is not None
        is_test = isinstance(statement, If) or (isinstance(statement, Do) and statement.condition)
        results, lines = [], []
        for position, expr in enumerate(hook.header, 1):
            assert expr.span is not None
            name = f"{self._file.prefix}header_{source.start}_{position}"
            spec = self._printer(hook.scope).type_spec(LOGICAL if is_test else expr.type)
            results.append((name, f"{spec} :: {name}", expr.span))
            lines.append(Line(f"{name} = {source.text[slice(*expr.span)]}", source.location))
        before, after = self._around(hook, can_release=True)
        site = Site(SCALAR, hook.scope, statement, (source,))
        self._edits.replace(Replacement(site, _AS_IT_IS, [*before, *lines, *after], results))

    def add_use_statements(self) -> None:
        needed: dict[Scope, dict[str, None]] = {}
        for scope, names in self._names.items():
            statements = needed.setdefault(procedure_scope(scope), {USE_STATEMENT: None})
            statements |= dict.fromkeys(names.use_statements())
        for scope, statements in needed.items():
            if scope.header:
                self._edits.surround(scope.header, [], scope.header, indented(statements))
            else:
                self._edits.precede(self._first_statement(scope), indented(statements, ""))

    def _first_statement(self, main: Scope) -> SourceStatement:
        """Of a main program that has no PROGRAM statement."""
        assert main.end is not None
        ends = (unit.end.start for unit in self._program.units if unit.end)
        after = max((each for each in ends if each < main.end.start), default=-1)
        is_in_block_data = False
        for each in (s for s in self._program.statements if s.start > after):
            is_in_block_data |= re.fullmatch(r"(?i)block\s*data\s*\w*", each.text) is not None
            if not is_in_block_data:
                return each
            is_in_block_data = not re.fullmatch(r"(?i)end(\s*block\s*data\s*\w*)?", each.text)
        return main.end
