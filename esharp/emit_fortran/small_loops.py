"""Puts the user's own DO loop beside the one with sites, for when all of those are small."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Container, Sequence

from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.emit_fortran.sites import Replacement
from esharp.ir.entities import Program, Scope
from esharp.ir.expressions import Expr
from esharp.ir.source import SourceStatement
from esharp.partition.small_loops import SmallLoop, small_loops

_DIRECTIVE = re.compile(r"(?i)!(gcc)?\$")
_CONSTRUCT_NAME = re.compile(r"[\w$]+\s*:")


def add_plain_loops(
    program: Program,
    replacements: Sequence[Replacement],
    file: FileNames,
    edits: Edits,
    with_chains: Container[Scope],
) -> None:
    guards: dict[int, list[Expr | None]] = {}
    for each in replacements:
        if each.form.lowered:
            guards.setdefault(each.site.source.start, []).append(each.form.guard)
    for small in small_loops(program, guards):
        if edits.regions.holds_loop(small.loop):
            continue
        if sources := _text_to_repeat(program, small):
            flag = f"{file.prefix}large_{small.loop.source.start}"
            lines = [
                *_test(small, flag, Names(file, small.scope), small.scope in with_chains),
                Line(f"if (.not. {flag}) then"),
                *indented(Line(each.text, each.location) for each in sources),
                Line("else"),
            ]
            edits.declare(small.scope, f"logical :: {flag}")
            edits.make_private(flag, small.loop.source)
            edits.enclose(sources[0], lines, sources[-1], [Line("end if")])


def _text_to_repeat(program: Program, small: SmallLoop) -> Sequence[SourceStatement]:
    """Nothing if it has a label or a name, which cannot be written twice, or a directive."""
    statements, loop = program.statements, small.loop
    first, last = (
        bisect_left(statements, each.start, key=lambda source: source.start)
        for each in (loop.source, loop.end)
    )
    sources = statements[first : last + 1]
    since = statements[first - 1].end if first else 0
    if _DIRECTIVE.search(program.source.text, since, loop.end.end):
        return ()
    return (
        () if any(each.label or _CONSTRUCT_NAME.match(each.text) for each in sources) else sources
    )


def _test(small: SmallLoop, flag: str, names: Names, has_chains: bool) -> list[Line]:
    test = Printer(names).text(small.may_be_large)
    lines = [f"{flag} = {test}"]
    if has_chains:
        is_used, settle = map(names.of_runtime, ("esharp_chaining", "esharp_settle"))
        lines.append(f"if ({is_used} .and. .not. {flag}) call {settle}()")
    return [
        Line("! While all its sites are small, the loop runs as it was written."),
        Line("block"),
        *indented([*names.use_statements(), *names.constants, *lines]),
        Line("end block"),
    ]
