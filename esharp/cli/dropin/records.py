"""Tells what became of each file: on stderr with ESHARP_VERBOSE, and in ESHARP_REPORT's file."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esharp.report import SiteReport

_Entry = dict[str, object]  # one line of the report


def is_verbose() -> bool:
    return os.environ.get("ESHARP_VERBOSE", "0") not in ("", "0")


def is_recording() -> bool:
    return is_verbose() or bool(os.environ.get("ESHARP_REPORT"))


def remark(text: str) -> None:
    from esharp.toolchain.diagnostics import printable

    if is_verbose():
        print(f"esharp-gfortran: {printable(text)}", file=sys.stderr)


def record(source: str, sites: Sequence[SiteReport], left_to_gfortran: str | None = None) -> None:
    _tell(source, sites, left_to_gfortran)
    if is_recording():
        _append(_entry(os.getcwd(), source, sites, left_to_gfortran))


def record_link(folder: str, source: str, sites: Sequence[SiteReport]) -> None:
    """For a file that was compiled in `folder`. With no `sites`, it stays as it was compiled."""
    if sites:
        _tell(source, sites, None)
        _append(_entry(folder, source, sites, None) | {"by_link": True})
    elif (earlier := _entries_of(folder, source)) and earlier[-1].get("by_link"):
        compiled = (each for each in reversed(earlier) if not each.get("by_link"))
        _append(next(compiled, _entry(folder, source, (), None)))


def _entry(folder: str, source: str, sites: Sequence[SiteReport], left: str | None) -> _Entry:
    from esharp.report import site_as_json

    listed = [site_as_json(each) for each in sites]
    return {"folder": folder, "source": source, "left_to_gfortran": left, "sites": listed}


def _entries_of(folder: str, source: str) -> list[_Entry]:
    start = json.dumps({"folder": folder, "source": source}).encode()[:-1]
    path = os.environ.get("ESHARP_REPORT", "")
    if os.path.isfile(path):  # a pipe cannot be read back
        with suppress(OSError, ValueError), open(path, "rb") as file:
            return [json.loads(x) for x in file if x.startswith(start) and x.endswith(b"\n")]
    return []


def _append(entry: _Entry) -> None:
    if path := os.environ.get("ESHARP_REPORT"):
        try:
            with open(path, "ab", buffering=0) as file:  # one write, so `make -j` mixes no lines
                file.write(json.dumps(entry).encode() + b"\n")
        except OSError as error:
            print(f"esharp-gfortran: warning: {path}: {error.strerror}", file=sys.stderr)


def _tell(source: str, sites: Sequence[SiteReport], left_to_gfortran: str | None) -> None:
    for line in _lines(source, sites, left_to_gfortran) if is_verbose() else ():
        print(f"esharp-gfortran: {line}", file=sys.stderr)


def _lines(source: str, sites: Sequence[SiteReport], left_to_gfortran: str | None) -> list[str]:
    from esharp.toolchain.diagnostics import printable

    if left_to_gfortran:
        return [printable(f"{source}: left to gfortran: {left_to_gfortran}")]
    sites = [each for each in sites if each.is_site]
    counts = Counter(each.cpu for each in sites)
    tiers = ", ".join(f"{count} {tier}" for tier, count in counts.most_common())
    lines = [f"{source}: {tiers or 'no array statement'}"]
    for site in (each for each in sites if each.cpu != "simd"):
        reasons = "; ".join(f"{each.code}: {each.message}" for each in site.reasons)
        lines.append(f"{site.file}:{site.line}: {site.cpu}: {reasons}")
    return list(map(printable, lines))
