"""Prints the calls by which the host has the queue of loops run: see `partition/chains/`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from esharp.emit_fortran.edits import Edits
from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.emit_fortran.names import FileNames, Names
from esharp.emit_fortran.sites import Replacement
from esharp.emit_fortran.steps import settling
from esharp.ir.entities import Scope
from esharp.ir.existence import existence_tests
from esharp.ir.loops import Settle
from esharp.ir.sites import SCALAR, Site
from esharp.partition.chains.linking import Duty, Hook
from esharp.partition.plans import Form


def with_chain_hooks(
    hooks: Sequence[Hook], replacements: Sequence[Replacement], file: FileNames, edits: Edits
) -> list[Replacement]:
    """Gives the replacements to make after this. A hook in a one-line IF is a part of one."""
    printers: dict[Scope, Printer] = {}
    actions = {id(x.site.statement): x for x in replacements if x.site.action_of}
    for hook in hooks:
        printer = printers.setdefault(hook.scope, Printer(Names(file, hook.scope)))
        before, after = _around(hook, printer)
        if hook.statement is None or hook.action_of is None:
            edits.surround(hook.source, before, hook.source, after)
            continue
        site = Site(SCALAR, hook.scope, hook.statement, (hook.source,), action_of=hook.action_of)
        plain = Replacement(
            site, Form("host", None), [Line(hook.source.text, hook.source.location)]
        )
        found = actions.get(id(hook.statement), plain)
        actions[id(hook.statement)] = replace(found, lines=[*before, *found.lines, *after])
    for scope, printer in printers.items():
        assert scope.header is not None
        edits.surround(scope.header, [], scope.header, indented(printer.names.use_statements()))
        for each in reversed(printer.names.constants):
            edits.declare(scope, each)
    return [*(each for each in replacements if not each.site.action_of), *actions.values()]


def _around(hook: Hook, printer: Printer) -> tuple[list[Line], list[Line]]:
    runtime = printer.names.of_runtime
    if hook.duty is Duty.SETTLE:
        return [settling(Settle(), printer)], []
    if hook.duty is Duty.RETURN:
        return [Line(f"if ({runtime('esharp_pending')}) call {runtime('esharp_go_back')}()")], []
    before = [settling(Settle(*each), printer) for each in hook.watches.items()]
    if hook.duty is Duty.WATCH:
        return before, []
    lending = [Line(f"call {runtime('esharp_retain')}()")]
    for each in hook.lent:
        call = f"call {runtime('esharp_lend_array' if each.rank else 'esharp_lend_structure')}"
        tests = "".join(f"if ({printer.text(test)}) " for test in existence_tests(each))
        lending.append(Line(f"{tests}{call}({printer.text(each)})"))
    is_used = f"if ({runtime('esharp_chaining')})"
    before += [Line(f"{is_used} then"), *indented(lending), Line("end if")]
    return before, [Line(f"{is_used} call {runtime('esharp_release')}()")]
