"""Tells what became of each file: on stderr with ESHARP_VERBOSE, and in ESHARP_REPORT's file."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esharp.report import SiteReport


def is_verbose() -> bool:
    return os.environ.get("ESHARP_VERBOSE", "0") not in ("", "0")


def is_recording() -> bool:
    return is_verbose() or bool(os.environ.get("ESHARP_REPORT"))


def remark(text: str) -> None:
    from esharp.toolchain.diagnostics import printable

    if is_verbose():
        print(f"esharp-gfortran: {printable(text)}", file=sys.stderr)


def record(
    source: str, sites: Sequence[SiteReport], left_to_gfortran: str | None = None, folder: str = ""
) -> None:
    """`folder` is where the file was compiled, if a link now says more of it."""
    if is_verbose():
        for line in _lines(source, sites, left_to_gfortran):
            print(f"esharp-gfortran: {line}", file=sys.stderr)
    if path := os.environ.get("ESHARP_REPORT"):
        entry = {
            "folder": folder or os.getcwd(),
            "source": source,
            "left_to_gfortran": left_to_gfortran,
            "sites": [asdict(each) for each in sites],
        }
        try:
            with open(path, "ab", buffering=0) as file:  # one write, so `make -j` mixes no lines
                file.write(json.dumps(entry).encode() + b"\n")
        except OSError as error:
            print(f"esharp-gfortran: warning: {path}: {error.strerror}", file=sys.stderr)


def _lines(source: str, sites: Sequence[SiteReport], left_to_gfortran: str | None) -> list[str]:
    from esharp.toolchain.diagnostics import printable

    if left_to_gfortran:
        return [printable(f"{source}: left to gfortran: {left_to_gfortran}")]
    counts = Counter(each.cpu for each in sites)
    tiers = ", ".join(f"{count} {tier}" for tier, count in counts.most_common())
    lines = [f"{source}: {tiers or 'no array statement'}"]
    for site in (each for each in sites if each.cpu != "simd"):
        reasons = "; ".join(f"{each.code}: {each.message}" for each in site.reasons)
        lines.append(f"{site.file}:{site.line}: {site.cpu}: {reasons}")
    return list(map(printable, lines))
