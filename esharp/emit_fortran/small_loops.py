"""Puts the user's own DO loop beside the one with sites, for when all of those are small."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import replace
from typing import TYPE_CHECKING

from esharp.analysis.facts import Facts
from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.emit_fortran.plain_copies import PlainCopies, text_between
from esharp.ir import make
from esharp.ir.entities import Scope
from esharp.partition.plans import Plans
from esharp.partition.small_calls import guards_of
from esharp.partition.small_loops import SmallLoop, small_loops

if TYPE_CHECKING:
    from esharp.emit_fortran.hooks import HookEdits

_CONSTRUCT_NAME = re.compile(r"[\w$]+\s*:")


def add_plain_loops(
    facts: Facts,
    plans: Plans,
    file: FileNames,
    edits: Edits,
    with_chains: Container[Scope],
    hooks: HookEdits | None = None,
) -> None:
    """`hooks` is given if data may lie on other ranks."""
    guards = guards_of(plans)
    if not any(map(any, guards.values())):
        return
    copies = PlainCopies(facts, guards, file, edits)
    for found in small_loops(facts, guards, copies.calls):
        small = found
        sources = text_between(facts.program, small.loop.source, small.loop.end)
        # A label or a name cannot be written twice.
        if not sources or any(each.label or _CONSTRUCT_NAME.match(each.text) for each in sources):
            continue
        fetching = hooks.ahead_of(small.scope, small.loop) if hooks else ([], make.FALSE)
        if edits.regions.holds_loop(small.loop) or fetching is None:
            continue
        ahead, would_fetch_much = fetching
        small = replace(small, may_be_large=make.any_of([small.may_be_large, would_fetch_much]))
        flag = f"{file.prefix}large_{small.loop.source.start}"
        plain = (
            Line(copies.renamed(x.text, small.copies, small.scope), x.location) for x in sources
        )
        lines = [
            *_test(small, flag, Names(file, small.scope), small.scope in with_chains),
            Line(f"if (.not. {flag}) then"),
            *indented([*ahead, *plain]),
            Line("else"),
        ]
        edits.declare(small.scope, f"logical :: {flag}")
        edits.make_private(flag, small.loop.source)
        edits.enclose(sources[0], lines, sources[-1], [Line("end if")])
    copies.finish(with_chains, hooks.has_plain_calls if hooks else lambda _: True)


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
