"""Reads what ESHARP_PROFILE wrote, and finds each entry's site."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

from esharp.errors import EsharpError
from esharp.ir.source import Location
from esharp.report import Translation
from esharp.toolchain.diagnostics import printable

_TIERS = ("cuda", "simd", "threads", "serial")
_LARGEST = 2**63
_MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class Measure:
    ran_on: str
    calls: int
    seconds: float
    threads: int
    bytes_to_device: int
    bytes_to_host: int


@dataclass
class Profile:
    path: str
    by_line: dict[Location, list[Measure]] = field(default_factory=dict)
    seconds: float = 0.0  # of all its entries
    other_files: list[str] = field(default_factory=list)  # that it names, and we were not given

    def seconds_at(self, place: Location) -> float:
        return sum(each.seconds for each in self.by_line.get(place, ()))

    def share_at(self, place: Location) -> float:
        return self.seconds_at(place) / self.seconds if self.seconds else 0.0


Entry = tuple[Location, Measure]


def read_entries(path: str) -> list[Entry]:
    def refusal(why: str) -> EsharpError:
        advice = "Make one by running the program with ESHARP_PROFILE=FILE.json"
        return EsharpError(f"{printable(path)} is not a profile: {why}. {advice}")

    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise EsharpError(f"cannot read the profile {printable(path)}: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise refusal(f"it is larger than {_MOST_BYTES >> 20} MiB")
    try:
        whole = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise refusal(f"it is not JSON ({error})") from None
    if not isinstance(whole, dict) or not isinstance(whole.get("sites"), list):
        raise refusal('it has no list of "sites"')
    measures = [each.name for each in fields(Measure)]
    entries = []
    for number, entry in enumerate(whole["sites"], 1):
        for name in ("file", "line", *measures):
            if not isinstance(entry, dict) or not _is_valid(name, entry.get(name)):
                raise refusal(f'entry {number} has no valid "{name}"')
        measure = Measure(*(entry[name] for name in measures))
        entries.append((Location(entry["file"], entry["line"]), measure))
    return entries


def _is_valid(name: str, value: Any) -> bool:
    if name == "file":
        return isinstance(value, str)
    if name == "ran_on":
        return value in _TIERS
    return type(value) in ((int, float) if name == "seconds" else (int,)) and 0 <= value < _LARGEST


def matched(
    path: str, entries: Sequence[Entry], translation: Translation, files: Collection[str]
) -> Profile:
    """Raises EsharpError if the entries cannot have come from these sites."""

    def mismatch(why: str) -> EsharpError:
        advice = "Profile a build of these files, with the same options"
        return EsharpError(printable(f"the profile {path} does not fit: {why}. {advice}"))

    ours = _our_names({place.file for place, _ in entries}, files)
    tiers: dict[Location, list[str]] = {}
    for site in translation.sites:
        if not site.is_serial_loop:  # nothing times those
            tiers.setdefault(Location(site.file, site.line), []).append(site.cpu)
    profile = Profile(path, seconds=sum(measure.seconds for _, measure in entries))
    profile.other_files = sorted({place.file for place, _ in entries} - set(ours))
    for theirs, measure in (entry for entry in entries if entry[0].file in ours):
        place = Location(ours[theirs.file], theirs.line)
        if place in translation.in_reserve:
            profile.seconds -= measure.seconds
            if place not in tiers:
                continue
        if place not in tiers:
            raise mismatch(f"it times {place}, where there is no array statement or parallel loop")
        if measure.ran_on != "serial" and set(tiers[place]) == {"serial"}:
            raise mismatch(f"{place} ran on {measure.ran_on} there, and is serial here")
        profile.by_line.setdefault(place, []).append(measure)
    if entries and not profile.by_line:
        raise mismatch(f"it is of {profile.other_files[0]}, which is not among these files")
    return profile


def _our_names(theirs: Collection[str], ours: Collection[str]) -> dict[str, str]:
    """The program may have been compiled from another folder: paths match by their ends."""

    def likeness(first: str, second: str) -> float:
        if first == second:
            return float("inf")
        ends = PurePath(first).parts[::-1], PurePath(os.path.abspath(second)).parts[::-1]
        return len(list(takewhile(bool, map(str.__eq__, *ends))))

    pairs = ((likeness(their, our), their, our) for their in theirs for our in ours)
    names: dict[str, str] = {}
    for score, their, our in sorted(pairs, reverse=True):
        if score and their not in names and our not in names.values():
            names[their] = our
    return names
