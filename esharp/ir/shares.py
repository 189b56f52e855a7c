"""Describes the trips that the user's `!$omp do` gives to a thread at one time: its share.

    !$omp parallel do schedule(dynamic, 64)
    do i = 1, n

hands out 64 trips at a time. Those follow one another, so they make a loop of their own,
`do i = first, last`, and that loop is the site. `emit_fortran/shares.py` writes the rest.
"""

from __future__ import annotations

import re
from dataclasses import replace

from esharp.ir import make
from esharp.ir.constants import integer_value
from esharp.ir.entities import Attribute, Scope, ScopeKind, Symbol
from esharp.ir.statement_walk import range_bounds
from esharp.ir.statements import Directive, Do, Range
from esharp.records import frozen

SCHEDULE = re.compile(
    r"(?i)\bschedule\s*\(\s*((?:(?:non)?monotonic\s*:\s*)?(static|dynamic))\s*(?:,\s*(\d+)\s*)?\)"
)
_THREADS = re.compile(r"(?i)\bnum_threads\s*\(\s*([\w$%]+)\s*\)")
_FEWEST_TRIPS = 8  # a smaller chunk would not fill a vector
# The others, such as LASTPRIVATE and ORDERED, are about single trips.
_HOLD_FOR_SHARES = {
    *("private", "firstprivate", "shared", "reduction", "copyin", "if", "nowait", "proc_bind"),
    *("default(none)", "default(shared)"),
}


@frozen
class Share:
    directive: Directive
    whole: Range  # as the user wrote it
    first: Symbol
    last: Symbol
    schedule: str  # its kind, with any modifier
    chunk: int | None  # with none, each thread has one share
    threads: str  # what NUM_THREADS says, if anything

    def loop(self, written: Do) -> Do:
        start, stop = make.variable(self.first), make.variable(self.last)
        return replace(written, range=replace(self.whole, start=start, stop=stop))


def share_of(directive: Directive, loop: Do, scope: Scope) -> Share | None:
    """None unless the directive would mean the same for a loop over shares."""
    text, whole = directive.source.text, loop.range
    schedule, threads = SCHEDULE.search(text), _THREADS.search(text)
    read = {name for name, found in (("schedule", schedule), ("num_threads", threads)) if found}
    if directive.words not in (("do",), ("parallel", "do")) or whole is None:
        return None
    if not _HOLD_FOR_SHARES.issuperset(set(directive.clauses) - read):
        return None
    if not all(each.span for each in range_bounds([whole])):
        return None
    if whole.step and not integer_value(whole.step):
        return None
    # A SAVE with no list would have the threads share our variables too.
    if whole.variable.has(Attribute.SAVE) and directive.words == ("do",):
        return None
    is_dynamic = schedule is not None and schedule[2].lower() == "dynamic"
    chunk = int(schedule[3]) if schedule and schedule[3] else 1 if is_dynamic else None
    if chunk is not None and chunk < _FEWEST_TRIPS:
        return None
    own = Scope(ScopeKind.CONSTRUCT, "", scope)
    names = (f"esharp_{each}_{loop.source.start}" for each in ("first", "last"))
    first, last = (Symbol(name, whole.variable.type, owner=own) for name in names)
    own.names = {first.name: first, last.name: last}
    kind = schedule[1] if schedule else "static"
    return Share(directive, whole, first, last, kind, chunk, threads[1] if threads else "")
