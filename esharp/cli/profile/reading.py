"""Reads what ESHARP_PROFILE wrote, and refuses anything else. docs/profiling.md has the format."""

from __future__ import annotations

import json
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from esharp.errors import EsharpError
from esharp.ir.source import Location
from esharp.toolchain.diagnostics import printable

DEVICES = ("cuda", "opencl")
_TIERS = (*DEVICES, "simd", "threads", "serial")
_LARGEST = 2**63
_MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class Measure:
    """How one site ran."""

    file: str
    line: int
    ran_on: str
    calls: int
    seconds: float
    threads: int
    bytes_to_device: int
    bytes_to_host: int
    places: int = 1
    bytes_between_places: int = 0
    seconds_waiting: float | None = None  # only in a job of several ranks

    @property
    def place(self) -> Location:
        return Location(self.file, self.line)


@dataclass(frozen=True)
class Cause:
    """Why a row is not faster. Its place is that of the loop or statement that it tells of."""

    file: str
    line: int
    code: str
    message: str = ""
    advice: str = ""

    @property
    def place(self) -> Location:
        return Location(self.file, self.line)


@dataclass(frozen=True)
class Row:
    """A part of the run's time. Time that belongs to no line has the line 0."""

    kind: str
    seconds: float
    what: str
    file: str = ""
    line: int = 0
    last_line: int = 0
    gain: float = 0.0
    reason: Cause | None = None

    @property
    def place(self) -> Location:
        return Location(self.file, self.line)


@dataclass(frozen=True)
class RankFigures:
    """What one rank of a job did, over the whole run."""

    seconds_waiting: float
    messages_sent: int
    bytes_sent: int
    messages_received: int
    bytes_received: int
    peak_bytes: int


@dataclass(frozen=True)
class Profile:
    path: str
    sites: tuple[Measure, ...]
    rows: tuple[Row, ...]  # hottest first
    seconds: float
    is_whole_run: bool = True  # a file of version 1 has only the sites
    other_files: tuple[str, ...] = ()  # that it names, and we were not given
    ranks: tuple[RankFigures, ...] = ()  # if --distribute spread the run over several

    def share(self, seconds: float) -> float:
        return seconds / self.seconds if self.seconds else 0.0


Record = TypeVar("Record", Measure, Cause, Row, RankFigures)


class _Invalid(Exception):
    pass


def read_profile(path: str) -> Profile:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise EsharpError(f"cannot read the profile {printable(path)}: {error.strerror}") from None
    try:
        return _profile(path, content)
    except _Invalid as why:
        advice = "Make one by running the program with ESHARP_PROFILE=FILE.json"
        raise EsharpError(f"{printable(path)} is not a profile: {why}. {advice}") from None


def _profile(path: str, content: bytes) -> Profile:
    if len(content) > _MOST_BYTES:
        raise _Invalid(f"it is larger than {_MOST_BYTES >> 20} MiB")
    try:
        whole = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _Invalid(f"it is not JSON ({error})") from None
    sites = _records(Measure, whole, "sites", "entry")
    if "seconds" not in whole:
        rows = [_row_of(each) for each in sites]
        return Profile(path, sites, _ranked(rows), sum(x.seconds for x in rows), is_whole_run=False)
    if not _is_valid("seconds", "float", whole["seconds"]):
        raise _Invalid('it has no valid "seconds"')
    rows = list(_records(Row, whole, "lines", "line"))
    ranks = _records(RankFigures, whole, "ranks", "rank's entry") if "ranks" in whole else ()
    return Profile(path, sites, _ranked(rows), whole["seconds"], ranks=ranks)


def _ranked(rows: list[Row]) -> tuple[Row, ...]:
    return tuple(sorted(rows, key=lambda row: -row.seconds))


def _row_of(site: Measure) -> Row:
    what = f"{site.ran_on}, threads: {site.threads}, calls: {site.calls}"
    return Row("site", site.seconds, what, site.file, site.line, site.line)


def _records(of: type[Record], whole: Any, key: str, noun: str) -> tuple[Record, ...]:
    if not isinstance(whole, dict) or not isinstance(whole.get(key), list):
        raise _Invalid(f'it has no list of "{key}"')
    return tuple(_record(of, x, f"{noun} {number}") for number, x in enumerate(whole[key], 1))


def _record(of: type[Record], given: Any, title: str) -> Record:
    """Fields that a later version has added are passed over."""
    given = given if isinstance(given, dict) else {}
    values = {}
    for each in (x for x in fields(of) if x.name in given or x.default is MISSING):
        values[each.name] = value = given.get(each.name)
        if each.name == "reason":
            values[each.name] = _record(Cause, value, f"the reason of {title}")
        elif not _is_valid(each.name, str(each.type), value):
            raise _Invalid(f'{title} has no valid "{each.name}"')
    return of(**values)


def _is_valid(name: str, type_name: str, value: Any) -> bool:
    if name == "ran_on":
        return value in _TIERS
    if type_name == "str":
        return isinstance(value, str)
    is_number = type(value) is int or (type(value) is float and type_name.startswith("float"))
    return is_number and 0 <= value < _LARGEST
