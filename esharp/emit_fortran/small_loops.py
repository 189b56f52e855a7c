"""Puts the user's own DO loop beside the one with sites, for when all of those are small."""

from __future__ import annotations

import re
from collections.abc import Container

from esharp.analysis.facts import Facts
from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.emit_fortran.plain_copies import PlainCopies, text_between
from esharp.ir.entities import Scope
from esharp.ir.expressions import Expr
from esharp.partition.plans import Plans
from esharp.partition.small_loops import SmallLoop, small_loops

_CONSTRUCT_NAME = re.compile(r"[\w$]+\s*:")


def add_plain_loops(
    facts: Facts, plans: Plans, file: FileNames, edits: Edits, with_chains: Container[Scope]
) -> None:
    guards: dict[int, list[Expr | None]] = {}
    for plan in plans:
        if plan.host and plan.host.lowered:
            guards.setdefault(plan.site.source.start, []).append(plan.host.guard)
        for source, _ in plan.copies:  # as it was written, gfortran would get it wrong
            guards.setdefault(source.start, []).append(None)
    if not any(map(any, guards.values())):
        return
    copies = PlainCopies(facts, guards, file, edits)
    for small in small_loops(facts, guards, copies.calls):
        sources = text_between(facts.program, small.loop.source, small.loop.end)
        # A label or a name cannot be written twice.
        if not sources or any(each.label or _CONSTRUCT_NAME.match(each.text) for each in sources):
            continue
        if edits.regions.holds_loop(small.loop):
            continue
        flag = f"{file.prefix}large_{small.loop.source.start}"
        plain = (
            Line(copies.renamed(x.text, small.copies, small.scope), x.location) for x in sources
        )
        lines = [
            *_test(small, flag, Names(file, small.scope), small.scope in with_chains),
            Line(f"if (.not. {flag}) then"),
            *indented(plain),
            Line("else"),
        ]
        edits.declare(small.scope, f"logical :: {flag}")
        edits.make_private(flag, small.loop.source)
        edits.enclose(sources[0], lines, sources[-1], [Line("end if")])
    copies.finish(with_chains)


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
