"""Counts, from a batch's profiles, where its sites ran, and whether that was as promised."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from esharp.reasons import Reason
from esharp.report import SiteReport

_ALONE = "one rank"
_KEEP_ON_RANK_0 = {Reason.RANK_MEMORY.value, Reason.GPU_MEMORY.value}


@dataclass(frozen=True)
class NestRun:
    """An independent nest, and whether its outermost loop ran in parallel."""

    seed: int
    kinds: tuple[str, ...]
    is_parallel: bool


@dataclass
class SiteCounts:
    planned: Counter[str] = field(default_factory=Counter)  # by tier
    ran: Counter[str] = field(default_factory=Counter)
    statements: Counter[bool] = field(default_factory=Counter)  # by whether they ran in parallel
    reasons: Counter[str] = field(default_factory=Counter)  # by code
    nests: list[NestRun] = field(default_factory=list)
    off_the_gpu: list[str] = field(default_factory=list)  # sites that were promised to it
    spread: Counter[bool] = field(default_factory=Counter)  # of those promised to the ranks


def take_profiles(executable: Path) -> list[dict[str, Any]]:
    """There is a profile for each time that the batch was started."""
    entries = []
    for each in executable.parent.glob("profile-*.json"):
        entries += json.loads(each.read_text())["sites"]
        each.unlink()
    return entries


def count_sites(
    counts: SiteCounts,
    sites: Sequence[SiteReport],
    entries: Sequence[Mapping[str, Any]],
    lines: Sequence[str],
    first: int,
    tier: str | None,
) -> None:
    if tier == "ranks":
        counts.spread.update(_were_spread(sites, entries))
        entries = [{**x, "ran_on": tier if x["places"] > 1 else _ALONE} for x in entries]
    counts.planned.update(tier if tier and _is_promised(x, tier) else x.cpu for x in sites)
    counts.reasons.update(reason.code for site in sites for reason in site.reasons)
    counts.ran.update(each["ran_on"] for each in entries)
    parallel = {each["line"] for each in entries if each["ran_on"] not in ("serial", _ALONE)}
    statements = (each for case, each in _statement_lines(lines) if case >= first)
    counts.statements.update(not parallel.isdisjoint(each) for each in statements)
    counts.nests += _independent_nests(lines, parallel, first)
    if tier == "ranks":  # a loop of one vector, for one, stays on rank 0
        return
    strays = _strays(sites, {(each["line"], each["ran_on"]) for each in entries}, lines, tier)
    counts.off_the_gpu += (lines[number - 1].strip() for number in sorted(strays))


def _were_spread(
    sites: Sequence[SiteReport], entries: Sequence[Mapping[str, Any]]
) -> Iterator[bool]:
    """For each line that was promised to the ranks and ran a kernel."""
    ran = {each["line"] for each in entries if each["ran_on"] == "simd"}
    spread = {each["line"] for each in entries if each["places"] > 1}
    return (line in spread for line in _promised_lines(sites, "ranks") & ran)


def _independent_nests(lines: Sequence[str], parallel: set[int], first: int) -> Iterator[NestRun]:
    case = seed = 0
    for number, line in enumerate(lines, 1):
        if found := re.match(r"module case_(\d+) ! seed (\d+)", line):
            case, seed = int(found[1]), int(found[2])
        elif (found := re.match(r"\s*! independent: (.*)", line)) and case >= first:
            yield NestRun(seed, tuple(found[1].split(", ")), number + 1 in parallel)


def _is_promised(site: SiteReport, device: str | None) -> bool:
    if device == "ranks":
        return site.cpu == "simd" and _KEEP_ON_RANK_0.isdisjoint(x.code for x in site.reasons)
    return (site.cuda and device == "cuda") or (site.opencl and device == "opencl")


def _promised_lines(sites: Sequence[SiteReport], device: str | None) -> set[int]:
    return {x.line for x in sites} - {x.line for x in sites if not _is_promised(x, device)}


def _strays(
    sites: Sequence[SiteReport], ran: set[tuple[int, str]], lines: Sequence[str], device: str | None
) -> set[int]:
    """The lines that were promised to the GPU, and had no cause to run elsewhere."""
    promised = _promised_lines(sites, device)
    # A test before an inlined operator's loop may choose the user's own statement.
    excused = {(x.line, "serial") for x in sites if any(y.code == "inlined" for y in x.reasons)}
    excused |= {(x.line, "serial") for x in sites if x.kind == "do"}  # and so may a DO loop's
    # A procedure's site stays on the thread that calls it from a kernel.
    cases = [0, *accumulate(line.startswith("module case_") for line in lines)]
    # False bounds keep a loop off the GPU.
    lawless = {cases[n] for n, x in enumerate(lines, 1) if x.endswith("breaks the standard")}
    excused |= {(line, "simd") for line in promised if cases[line] in lawless}
    with_threads = {cases[line] for line, tier in ran if tier == "threads"}
    in_procedures = promised.difference(*(each for _, each in _statement_lines(lines)))
    excused |= {(line, "simd") for line in in_procedures if cases[line] in with_threads}
    return promised & {line for line, tier in ran - excused if tier != device}


def _statement_lines(lines: Sequence[str]) -> Iterator[tuple[int, range]]:
    """The case and the lines of each statement that the generator has numbered."""
    first, case = 0, -1
    for number, line in enumerate(lines, 1):
        case += line.startswith("module case_")
        if found := re.match(r"\s*(?:(! s\d+$)|contains|end subroutine)", line):
            yield from [(case, range(first, number))] if first else []
            first = number if found[1] else 0
