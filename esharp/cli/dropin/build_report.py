"""`esharp report`: what became of a project's files, from the records that ESHARP_REPORT names."""

from __future__ import annotations

import json
import os
from collections import Counter
from dataclasses import dataclass

from esharp.errors import EsharpError
from esharp.report import SiteReport, site_from_json


@dataclass(frozen=True)
class BuildReport:
    files: int
    sites: tuple[SiteReport, ...]
    left_to_gfortran: dict[str, str]  # why, for each file or command

    @property
    def reasons(self) -> list[tuple[str, int]]:
        """How many sites below the SIMD tier have each code, commonest first."""
        lowered = (site for site in self.sites if site.cpu != "simd")
        codes = (dict.fromkeys(note.code for note in site.reasons) for site in lowered)
        return Counter(code for each in codes for code in each).most_common()


def read_build_report(path: str | os.PathLike[str]) -> BuildReport:
    """A file that was compiled more than once counts as it was the last time."""
    latest: dict[tuple[str, str], tuple[tuple[SiteReport, ...], str | None]] = {}
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            try:
                entry = json.loads(line)
                sites = tuple(map(site_from_json, entry["sites"]))
                latest[entry["folder"], entry["source"]] = sites, entry["left_to_gfortran"]
            except (ValueError, LookupError, TypeError):
                message = f"{os.fspath(path)}:{number}: this is not a record of esharp-gfortran's"
                raise EsharpError(message) from None
    return BuildReport(
        len(latest),
        tuple(site for sites, _ in latest.values() for site in sites),
        {source: why for (_, source), (_, why) in latest.items() if why},
    )
