"""Prints the calls that keep the host's copy of an array current."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from esharp.emit_fortran.expressions import Printer
from esharp.emit_fortran.lines import Line, indented
from esharp.ir.existence import existence_tests
from esharp.ir.expressions import Opaque
from esharp.ir.queries import is_object
from esharp.residency.uses import Action, Use

USE_STATEMENT = "use esharp_device"
# Holds must be known before the GPU is opened, since the statement itself may open it.
HAS_DEVICE, IS_OPEN = "esharp_has_device", "esharp_on_device"
_EVEN_WHILE_CLOSED = (
    *(Action.ARRIVE, Action.DEPART, Action.ACQUIRE_UNLESS_SEALED),
    *(Action.BEGIN_PROGRAM, Action.END_PROGRAM, Action.CALL_OUT),
)


def around(
    printer: Printer, uses: Sequence[Use], *, can_release: bool = True
) -> tuple[list[Line], list[Line]]:
    """What goes before a statement, and after it."""
    holds = any(each.is_held for each in uses)
    lines: list[Line] = []
    for tests, group in groupby(uses, lambda each: _tests(printer, each)):
        calls: list[Line] = []
        for each in group:
            with printer.describing(calls):
                calls.append(Line(_call(printer, each, can_release)))
        lines += _guarded(tests, calls)
    if holds and can_release:
        begin, end = (Line(f"call esharp_{each}_holds()") for each in ("begin", "end"))
        return _guarded([HAS_DEVICE], [begin, *lines]), _guarded([HAS_DEVICE], [end])
    is_frame = any(each.action in _EVEN_WHILE_CLOSED for each in uses)
    return _guarded([HAS_DEVICE if holds or is_frame else IS_OPEN], lines), []


def _tests(printer: Printer, use: Use) -> list[str]:
    tests = (*use.guards, *(existence_tests(use.place) if use.place else ()))
    return [printer.text(each) for each in (*tests, use.only_if) if each]


def _call(printer: Printer, use: Use, can_release: bool) -> str:
    arguments = [printer.described(use.place)] if use.place else []
    if use.action in (Action.MESSAGE, Action.HOLD):
        arguments.append(f"esharp_to_{use.intent.value}")
    elif use.action.name.startswith("ACQUIRE"):
        hold = " + esharp_held" + ("" if can_release else "_for_good")
        arguments.append(f"esharp_to_{use.intent.value}{hold if use.is_held else ''}")
    arguments += (e.text if isinstance(e, Opaque) else printer.text(e) for e in use.operands)
    suffix = "_object" if use.place and is_object(use.place.parts[-1].symbol) else ""
    return f"call esharp_{use.action.name.lower()}{suffix}({', '.join(arguments)})"


def _guarded(tests: Sequence[str], lines: list[Line]) -> list[Line]:
    """One test at a time, since a later one may need an earlier one to hold."""
    for test in reversed(tests) if lines else ():
        if len(lines) == 1 and lines[0].text.startswith("call "):
            lines = [Line(f"if ({test}) {lines[0].text}")]
        else:
            lines = [Line(f"if ({test}) then"), *indented(lines), Line("end if")]
    return lines
