"""Prints results, in colour on a terminal. The user's text is never read as markup."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import groupby

from esharp import BuildReport, Finding, SiteReport, Verification, Violation
from esharp.reasons import Reason
from esharp.report import KernelUsage, site_as_json
from esharp.toolchain.diagnostics import printable, show_line, source_lines

Line = Sequence[str | tuple[str, str]]  # pieces of text, each alone or with its style
Outcome = Callable[[SiteReport], str]  # what a site is counted as

_MOST_LISTED = 5
_NO_SURPRISE = {Reason.INPUT_OUTPUT.value, Reason.UNCOUNTED.value, Reason.REQUESTED.value}
_TIER_STYLES = {"simd": "bold green", "threads": "bold yellow", "serial": "bold red"}


def print_lines(lines: Iterable[Line], *, to_errors: bool = False) -> None:
    from rich.console import Console
    from rich.text import Text

    text = Text("\n").join(Text.assemble(*line) for line in lines)
    Console(soft_wrap=True, stderr=to_errors).print(text)


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def tally(reports: Sequence[SiteReport], outcome: Outcome = lambda site: site.cpu) -> str:
    arrays = [each for each in reports if each.is_site and each.kind not in ("do", "procedure")]
    statements = _by_tier(arrays, "array statement", outcome)
    loops = [each for each in reports if each.kind == "do"]
    return f"{statements}, {_by_tier(loops, 'DO loop', outcome)}" if loops else statements


def _by_tier(reports: Sequence[SiteReport], noun: str, outcome: Outcome) -> str:
    counts = Counter(map(outcome, reports))
    names = dict.fromkeys([*_TIER_STYLES, *sorted(counts)])
    tiers = ", ".join(f"{counts[tier]} {tier}" for tier in names if counts[tier])
    devices = {"cuda": sum(x.cuda for x in reports), "opencl": sum(x.opencl for x in reports)}
    tiers += "".join(f"; {count} also {name}" for name, count in devices.items() if count)
    if any(each.ranks for each in reports):
        tiers += f"; {sum(bool(x.ranks and x.ranks.spreads) for x in reports) or 'none'} spread"
    total = counted(len(reports), noun)
    return f"{total} ({tiers})" if tiers else total


def our_faults(reports: Sequence[SiteReport]) -> None:
    """A warning for each site that a bug costs its speed."""
    for site in reports:
        for note in (each for each in site.reasons if each.code == Reason.INTERNAL.value):
            warning = f"{site.file}:{site.line}: {site.cpu}: {note.code}: {note.message}"
            print(f"esharp: warning: {printable(warning)}", file=sys.stderr)


def sites(reports: Sequence[SiteReport]) -> None:
    lines: list[Line] = []
    for file, in_file in groupby(reports, key=lambda site: site.file):
        source = source_lines(file)
        lines.append([(printable(file), "bold")])
        for site in in_file:
            tier = (f"{site.cpu:<9}", "dim" if site.is_serial_loop else _TIER_STYLES[site.cpu])
            heading: Line = [(f"{site.line:>6}  ", "dim"), tier, show_line(source, site.line)]
            if site.is_serial_loop and (remark := _in_brief(site)):
                lines += [*heading, (f"   ({printable(remark)})", "dim")], *_on_ranks(site)
                continue
            lines.append(heading)
            lines += (
                [" " * 19, (f"{note.code}: ", "cyan"), printable(note.message)]
                for note in site.reasons
            )
            lines += ([" " * 19, ("cuda: ", "green"), _usage(each)] for each in site.kernels)
            if site.opencl:
                lines.append([" " * 19, ("opencl: ", "green"), "it has a kernel in kernels.cl"])
            lines += _on_ranks(site)
    print_lines([*lines, [tally(reports)]])


def _on_ranks(site: SiteReport) -> list[Line]:
    """That serial code runs on rank 0 goes without saying."""
    ranks = site.ranks
    if ranks is None or (site.cpu == "serial" and not ranks.moves):
        return []
    lines: list[Line] = [[" " * 19, ("ranks: ", "magenta"), printable(ranks.message)]]
    return lines + [
        [" " * 21, (f"{x.code}: ", "magenta"), printable(x.message)] for x in ranks.moves
    ]


def _in_brief(loop: SiteReport) -> str:
    """Nobody expects a loop that prints, or a DO WHILE, to be parallel. It gets one line."""
    if len(loop.reasons) != 1 or loop.reasons[0].code not in _NO_SURPRISE:
        return ""
    return f"{loop.reasons[0].code}: {loop.reasons[0].message}"


def _usage(kernel: KernelUsage) -> str:
    spills = f"{kernel.spill_bytes} bytes spilled" if kernel.spill_bytes else "no spills"
    stack = f", {kernel.stack_bytes} bytes of stack" if kernel.stack_bytes else ""
    return f"{kernel.name} on {kernel.arch}: {kernel.registers} registers, {spills}{stack}"


def sites_as_json(reports: Sequence[SiteReport]) -> None:
    print(json.dumps({"sites": [site_as_json(site) for site in reports]}, indent=2))


def build_report(found: BuildReport) -> None:
    lines: list[Line] = [[f"{counted(found.files, 'file')}, {tally(found.sites)}"]]
    lines += ([f"{count:>7}  ", (code, "cyan")] for code, count in found.reasons)
    print_lines([*lines, *left_to_gfortran(found)])


def left_to_gfortran(found: BuildReport) -> list[Line]:
    return [
        [(f"{printable(source)}: ", "bold"), f"left to gfortran: {printable(why)}"]
        for source, why in found.left_to_gfortran.items()
    ]


def violations(found: Sequence[Violation]) -> None:
    lines: list[Line] = []
    for each in found:
        place = (f"{printable(each.file)}:{each.line}: ", "bold")
        lines.append([place, (f"{each.code}: ", "cyan"), printable(each.message)])
        lines.append([("    in F: ", "dim"), printable(each.advice)])
    summary = f"{counted(len(found), 'place')} outside F" if found else "all of it is F"
    print_lines([*lines, [summary]])


def violations_as_json(found: Sequence[Violation]) -> None:
    print(json.dumps({"violations": [asdict(each) for each in found]}, indent=2))


def verification(result: Verification) -> None:
    serial, parallel = result.serial, result.parallel
    style = "bold green" if result.is_success else "bold red"
    lines: list[Line] = [[(result.verdict.value, style)]]
    file = printable(result.file or "")
    if line := result.line:
        lines.append([f"  line {line.line} of {file or 'the output'}:"])
        for name, text in (("gfortran", line.serial), ("esharp", line.parallel)):
            shown = "(no such line)" if text is None else printable(text.rstrip("\n"))
            lines.append([(f"    {name:<10}", "dim"), shown])
    if largest := result.largest:
        numbers = f"{largest.serial} from gfortran, {largest.parallel} from esharp"
        size = f"{largest.relative:.1e} relative, on line {largest.line}{file and f' of {file}'}"
        lines.append([f"  largest difference: {size}: {numbers}"])
    if serial.status or parallel.status:
        ends = f"{_ending(serial.status)} from gfortran, {_ending(parallel.status)} from esharp"
        lines.append([f"  ended with {ends}"])
        complaint = os.fsdecode(parallel.stderr if parallel.status else serial.stderr)
        lines += ([f"    {printable(text)}"] for text in complaint.strip().splitlines()[:3] if text)
    lines += ([f"  {printable(text)}"] for text in result.remark.splitlines())
    lines += _left_out(result)
    if names := sorted(serial.files):
        lines.append([f"  files compared: {printable(_some(names))}"])
    times = f" (gfortran {serial.seconds:.3f} s, esharp {parallel.seconds:.3f} s)"
    print_lines([*lines, ["speed-up ", (f"{result.speed_up:.2f}x", "bold"), times]])


def _left_out(result: Verification) -> list[Line]:
    if not result.left_out:
        return []
    texts = [each.decode("utf-8", "replace") for each in result.serial.stdout.splitlines()]
    count = counted(len(result.left_out), "line")
    lines: list[Line] = [[f"  left out what differs between gfortran's own runs, on {count}:"]]
    for number in result.left_out[:_MOST_LISTED]:
        lines.append([(f"    {number:<10}", "dim"), show_line(texts, number)])
    return lines


def _some(names: Sequence[str]) -> str:
    others = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {others} more" if others > 0 else "")


def _ending(status: int) -> str:
    return f"signal {-status}" if status < 0 else f"exit status {status}"


def findings(found: Sequence[Finding]) -> None:
    print_lines(
        [(f"{finding.subject:<14}", "bold"), (finding.text, "red" if finding.is_problem else "")]
        for finding in found
    )
