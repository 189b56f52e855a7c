"""Writes a procedure a second time, as the user wrote it, for calls that reach only small sites.

    subroutine add(s, x, y)                 subroutine es_plain_add_84(s, x, y)
      ...                                     ...
      block                                   y = y + s * x
      ...                                   end subroutine

`partition/small_calls.py` says which calls those are.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial

from esharp.analysis.facts import Facts
from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames
from esharp.ir.entities import Procedure, Program, Scope, ScopeKind
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import inner_bodies, procedure_scopes
from esharp.ir.statements import Do, If, Select, Statement
from esharp.ir.symbols import tagged
from esharp.partition.small_calls import Copies, Guards, SmallCalls

_DIRECTIVE = re.compile(r"(?i)!(gcc)?\$")
# The first two pass over strings and components.
_CALLED_NAME = re.compile(r"""(?i)'[^']*'|"[^"]*"|%\s*[\w$]+|(\bcall\s+)?([\w$]+)(\s*\()?""")


def text_between(
    program: Program, first: SourceStatement, last: SourceStatement
) -> Sequence[SourceStatement]:
    """Nothing if a directive stands among them, since a copy would lose it."""
    statements = program.statements
    start, end = (bisect_left(statements, x.start, key=lambda y: y.start) for x in (first, last))
    since = statements[start - 1].end if start else 0
    has_directive = _DIRECTIVE.search(program.source.text, since, last.end)
    return () if has_directive else statements[start : end + 1]


class PlainCopies:
    def __init__(self, facts: Facts, guards: Guards, file: FileNames, edits: Edits) -> None:
        self._facts, self._file, self._edits = facts, file, edits
        self._own_scopes = dict.fromkeys(procedure_scopes(facts.program))
        self.calls = SmallCalls(facts, guards, self._may_copy)
        self._names: dict[Procedure, str] = {}
        self._public: set[Procedure] = set()
        self._uses: dict[Scope, dict[str, None]] = {}  # that the user's own scopes now need

    def _may_copy(self, scope: Scope) -> bool:
        procedure, header, end = scope.procedure, scope.header, scope.end
        if scope not in self._own_scopes or not (procedure and header and end):
            return False
        is_separate = re.search(r"(?i)\bmodule\b", header.text)
        if procedure.is_bound_to_c or is_separate or not _name_in(header, procedure):
            return False
        return bool(text_between(self._facts.program, header, end))

    def renamed(
        self, text: str, copies: Copies, scope: Scope, *, uses: dict[str, None] | None = None
    ) -> str:
        """With calls of the copies. The USE statements that they need go to `uses` or `scope`."""
        if uses is None:
            uses = self._uses.setdefault(scope, {})

        def rename(found: re.Match[str]) -> str:
            keyword, name, opening = found.groups("")
            procedure = copies.get(name.lower()) if keyword or opening else None
            copy = procedure and self._reached(procedure, scope, uses)
            return f"{keyword}{copy}{opening}" if copy else found[0]

        return _CALLED_NAME.sub(rename, text) if copies else text

    def _reached(self, procedure: Procedure, scope: Scope, uses: dict[str, None]) -> str | None:
        assert procedure.scope is not None
        home = procedure.scope.parent
        if home is None or scope.is_within(home):
            return self._copy(procedure)
        # A file that is compiled apart reads the module file of the user's text, which has no copy.
        if self._file.unit or not scope.header or not self._facts.visibility.may_use(home, scope):
            return None
        self._public.add(procedure)
        uses[f"use {home.name}, only: {self._copy(procedure)}"] = None
        return self._names[procedure]

    def _copy(self, procedure: Procedure) -> str:
        if procedure in self._names:
            return self._names[procedure]
        scope, limits = procedure.scope, self.calls.of_procedure(procedure)
        assert scope and limits and scope.header and scope.end and scope.first_executable
        wish = f"{self._file.prefix}plain_{procedure.name[:25]}_{scope.header.start}"
        self._names[procedure] = name = tagged(wish, self._file.unit)
        header, *inside, end = text_between(self._facts.program, scope.header, scope.end)
        uses: dict[str, None] = {}
        body = []
        for each in inside:
            copies = limits.copies if each.start >= scope.first_executable.start else {}
            body.append(_line(each, self.renamed(each.text, copies, scope, uses=uses)))
        found = _name_in(header, procedure)
        assert found is not None
        head = header.text[: found.start(2)] + name + header.text[found.end(2) :]
        if procedure.result and procedure.result.name == procedure.name:
            head += f" result({procedure.name})"
        lines = [
            Line(f"! {procedure.name} as it was written, for calls whose arrays are all small."),
            _line(header, head),
            *indented([*uses, *body]),
            _line(end, f"end {found[1]}"),
        ]
        self._edits.surround(end, [], end, lines)
        return name

    def finish(
        self, with_chains: Container[Scope], may_redirect: Callable[[Statement], bool]
    ) -> None:
        """Redirects the calls that need no test, and declares the copies."""
        # A copy would not run the loops that a chain has left in the queue.
        for scope in (each for each in self._own_scopes if each not in with_chains):
            for each in _repeated(scope.body, is_repeated=scope.kind is not ScopeKind.PROGRAM):
                if may_redirect(each) and (copies := self.calls.always_small(each, scope)):
                    self._edits.rewrite(
                        each.source, partial(self.renamed, copies=copies, scope=scope)
                    )
        for scope, uses in self._uses.items():
            if uses and scope.header:
                self._edits.surround(scope.header, [], scope.header, indented([*uses]))
        for procedure, name in self._names.items():
            home = procedure.scope.parent if procedure.scope else None
            if home and home.kind is ScopeKind.MODULE and home.contains:
                access = "public" if procedure in self._public else "private"
                self._edits.precede(home.contains, [Line(f"{access} :: {name}")])


def _name_in(header: SourceStatement, procedure: Procedure) -> re.Match[str] | None:
    pattern = rf"(?i)\b(subroutine|function)\s+({re.escape(procedure.name)})(?![\w$])"
    return re.search(pattern, header.text)


def _line(source: SourceStatement, text: str) -> Line:
    return Line(f"{source.label} {text}" if source.label else text, source.location)


def _repeated(body: Sequence[Statement], *, is_repeated: bool) -> Iterator[Statement]:
    """Those that may run often, and whose names mean what they do in their procedure."""
    for each in body:
        yield from [each] if is_repeated else []
        for inner in inner_bodies(each) if isinstance(each, Do | If | Select) else ():
            yield from _repeated(inner, is_repeated=is_repeated or isinstance(each, Do))
