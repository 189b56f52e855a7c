"""What the profile is told of a file: where its sites and its I/O are, and why a site is slow.

A file whose loops are all plainly serial is never translated, and still has remarks.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from esharp.analysis.effects import CallGraph
from esharp.elemental.serial_loops import SerialLoops
from esharp.elemental.sites import FoundSites
from esharp.ir.entities import Program
from esharp.ir.sites import Site, all_sites
from esharp.ir.source import SourceStatement
from esharp.ir.statement_walk import all_statements, procedure_scopes
from esharp.ir.statements import InputOutput
from esharp.reasons import ADVICE
from esharp.report import Note, Remark

Verdict = tuple[Site, bool, Sequence[Note]]  # with whether it is serial


def remarks_on(program: Program, verdicts: Iterable[Verdict]) -> Iterator[Remark]:
    source = program.source
    line_ends = list(accumulate(len(each) + 1 for each in source.text.split("\n")))

    def last_line(first: SourceStatement, last: SourceStatement) -> int:
        end, start = source.origins[bisect_right(line_ends, last.end)], first.location
        return max(end.line, start.line) if end.file == start.file else start.line

    for site, is_serial, notes in verdicts:
        kind = "site" if not is_serial else "loop" if site.is_loop else "statement"
        reason = next((each for each in notes if each.code in ADVICE), None)
        last = last_line(site.source, site.source if site.is_header else site.sources[-1])
        yield Remark(
            site.source.location, last, kind, reason, ADVICE[reason.code] if reason else ""
        )
    for scope in procedure_scopes(program):
        for each in (x.source for x in all_statements(scope.body) if isinstance(x, InputOutput)):
            yield Remark(each.location, last_line(each, each), "io")


def remarks_without_plans(program: Program, found: FoundSites, graph: CallGraph) -> list[Remark]:
    loops = SerialLoops(program, graph)

    def verdict(site: Site) -> Verdict:
        why = found.refusals.get(site) or (loops.reason(site) if site.is_do else None)
        return site, True, [why.note] if why else []

    return list(remarks_on(program, map(verdict, all_sites(found.roots))))
