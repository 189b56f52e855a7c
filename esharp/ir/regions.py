"""Finds the stretch of statements that each of the user's OpenMP directives governs.

A loop directive has the loop after it, and ATOMIC the statement after it. Any other runs to its END
directive, or if a BLOCK comes straight after it, to the end of that.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from esharp.ir.entities import Program
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, inner_bodies, procedure_scopes
from esharp.ir.statements import Construct, Directive, If, Statement
from esharp.records import frozen

_LOOP_WORDS = frozenset(["do", "simd", "distribute", "taskloop", "loop", "tile", "unroll"])
_MAKE_THREADS = frozenset(["parallel", "teams", "task", "taskloop"])
_TAKE_PRIVATE = _MAKE_THREADS | {"do", "sections", "single"}
_DEPTH = re.compile(r"(?i)\b(?:collapse|ordered)\s*\(([^)]*)")
_ANY_DEPTH = 64


@frozen
class Governed:
    directive: Directive
    body: Sequence[Statement]


class Regions:
    def __init__(self, program: Program) -> None:
        self.all: list[Governed] = []  # an outer one comes before those inside it
        self._around: dict[int, list[Governed]] = {}
        self._after_directives: set[int] = set()
        if not any(each.is_directive for each in program.statements):
            return
        for scope in procedure_scopes(program):
            self._read(scope.body)
        for region in self.all:
            for statement in all_statements(region.body):
                branches = statement.branches if isinstance(statement, If) else ()
                for start in {statement.source.start, *(each.source.start for each in branches)}:
                    self._around.setdefault(start, []).append(region)

    def around(self, source: SourceStatement) -> Sequence[Governed]:
        """From the outermost in."""
        return self._around.get(source.start, ())

    def innermost_team(self, source: SourceStatement) -> Directive | None:
        """The directive that lets several threads run a statement on one set of variables."""
        directives = (each.directive for each in reversed(self.around(source)))
        return next((x for x in directives if _MAKE_THREADS.intersection(x.words)), None)

    def holds_loop(self, loop: Statement) -> bool:
        """Whether a directive shares out its trips, so that nothing may stand before it."""
        return any(
            loop is each.body[0] or {"collapse", "ordered"}.intersection(each.directive.clauses)
            for each in self.around(loop.source)
            if _LOOP_WORDS.intersection(each.directive.words)
        )

    def directive_of(self, loop: Statement) -> Directive | None:
        """The one that shares out the trips of this loop, or of a nest that it is a part of."""
        for each in reversed(self.around(loop.source)):
            if _LOOP_WORDS.intersection(each.directive.words):
                nest = each.body[:1]
                for _ in range(_loops_taken(each.directive)):
                    if any(x.source.start == loop.source.start for x in nest):
                        return each.directive
                    nest = [x for outer in nest for body in inner_bodies(outer) for x in body]
        return None

    def innermost_owner(self, source: SourceStatement) -> Directive | None:
        """The nearest directive that can give each thread its own copy of a variable."""
        directives = (each.directive for each in reversed(self.around(source)))
        return next((x for x in directives if _TAKE_PRIVATE.intersection(x.words)), None)

    def follows_directive(self, source: SourceStatement) -> bool:
        return source.start in self._after_directives

    def _read(self, body: Sequence[Statement]) -> None:
        for position, statement in enumerate(body):
            if isinstance(statement, Directive):
                self._after_directives.update(x.source.start for x in body[position + 1 :][:1])
                if inside := body[position + 1 : _end(body, position)]:
                    self.all.append(Governed(statement, inside))
            for inner in inner_bodies(statement):
                self._read(inner)


def _loops_taken(directive: Directive) -> int:
    if {"tile", "unroll"}.intersection(directive.words):
        return _ANY_DEPTH
    depths = _DEPTH.findall(directive.source.text)
    return max((int(each) if each.strip().isdigit() else _ANY_DEPTH for each in depths), default=1)


def _end(body: Sequence[Statement], position: int) -> int:
    """Where the statements end that the directive at `position` governs."""
    directive, first = body[position], position + 1
    assert isinstance(directive, Directive)
    words, following = directive.words, body[first] if first < len(body) else None
    if words[:1] == ("end",) or following is None or _stands_alone(directive):
        return first
    if _LOOP_WORDS.intersection(words):
        return _end(body, first) if isinstance(following, Directive) else first + 1
    if words in (("atomic",), ("dispatch",), ("allocators",)):
        is_pair = any(_closes(each, directive) for each in body[first + 2 : first + 3])
        return first + 1 + (is_pair and not isinstance(body[first + 1], Directive))
    if isinstance(following, Construct) and following.keyword == "block":
        if "sections" not in words and "workshare" not in words:
            return first + 1
    at = first
    while at < len(body) and not _closes(body[at], directive):
        inner = body[at]
        at = _end(body, at) if isinstance(inner, Directive) else at + 1
        at += isinstance(inner, Directive) and at < len(body) and _closes(body[at], inner)
    return at  # with no END in sight, all the rest


def _closes(statement: Statement, directive: Directive) -> bool:
    return isinstance(statement, Directive) and statement.words == ("end", *directive.words)


def _stands_alone(directive: Directive) -> bool:
    words = directive.words
    if words == ("ordered",):
        return "depend" in directive.clauses or "doacross" in directive.clauses
    alone = {"barrier", "flush", "taskwait", "taskyield", "cancel", "cancellation", "section"}
    return bool({*alone, "scan", "depobj", "interop", "enter", "exit", "update"} & {*words})
