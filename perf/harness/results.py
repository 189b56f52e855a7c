"""What was measured, and its JSON form."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from esharp import EsharpError
from harness.builds import ESHARP, GFORTRAN, HAND_TUNED, OPENMP
from harness.programs import GROUPS
from harness.sections import SECTIONS

IDENTICAL, ROUNDING, DIFFERENT = "identical", "rounding", "DIFFERENT"
NO_BUILD, FAILS, SKIPPED = "no build", "fails", "skipped"
OUTCOMES = (IDENTICAL, ROUNDING, SKIPPED, DIFFERENT, FAILS, NO_BUILD)  # from good to bad


@dataclass
class Measurement:
    outcome: str = IDENTICAL
    note: str = ""  # the cause of an outcome that is not right
    runs: list[float] = field(default_factory=list)  # seconds
    peak_bytes: int = 0

    @property
    def is_right(self) -> bool:
        return self.outcome in (IDENTICAL, ROUNDING)

    @property
    def is_fault(self) -> bool:
        return not self.is_right and self.outcome != SKIPPED


@dataclass(frozen=True)
class Bandwidth:
    working_set_bytes: int
    traffic_bytes: int
    counted: str
    bytes_a_second: float  # the machine's, on a working set of that size


@dataclass(frozen=True)
class Row:
    """One program in one section. All of it is from one run, so its ratios are fair."""

    section: str
    program: str
    group: str
    revision: str
    measurements: dict[str, Measurement]  # by contender
    compile_seconds: float | None = None
    size: int | None = None
    bandwidth: Bandwidth | None = None

    @property
    def label(self) -> str:
        return self.program if self.size is None else f"{self.program} of {self.size:,}"

    @property
    def is_right(self) -> bool:
        """Whether gfortran ran, and every build of esharp's printed the same."""
        ours = (each for name, each in self.measurements.items() if name.startswith(ESHARP))
        return self.measurements[GFORTRAN].is_right and not any(each.is_fault for each in ours)

    def seconds(self, name: str) -> float | None:
        """The least time. A wrong answer has none."""
        found = self.measurements.get(name)
        return min(found.runs) if found and found.is_right and found.runs else None

    def speed_up(self, name: str = ESHARP, over: str = GFORTRAN) -> float | None:
        new, old = self.seconds(name), self.seconds(over)
        return old / new if new and old else None

    def fastest_peer(self) -> str:
        """Of the compilers: code that an expert has changed is no peer."""
        peers = (n for n in self.measurements if not n.startswith((ESHARP, HAND_TUNED, OPENMP)))
        return min(peers, key=lambda name: self.seconds(name) or float("inf"))

    def rate(self, name: str) -> float | None:
        """Bytes of the program's traffic a second."""
        seconds = self.seconds(name)
        return self.bandwidth.traffic_bytes / seconds if self.bandwidth and seconds else None


@dataclass
class Results:
    machine: dict[str, str]
    rows: list[Row] = field(default_factory=list)

    def section(self, name: str) -> list[Row]:
        order = {group: place for place, group in enumerate(GROUPS)}
        rows = (row for row in self.rows if row.section == name)
        return sorted(rows, key=lambda r: (order.get(r.group, len(order)), r.program, r.size or 0))

    def add(self, row: Row) -> None:
        """A new row takes the place of the whole of an old one."""
        key = (row.section, row.label)
        self.rows = [*(old for old in self.rows if (old.section, old.label) != key), row]

    def merge(self, path: Path) -> None:
        other = load(path)
        if other.machine != self.machine:
            machines = " and ".join(", ".join(each.machine.values()) for each in (other, self))
            raise EsharpError(
                f"{path} is from another machine or compiler ({machines}). "
                "Choose another --out, or replace it with --fresh"
            )
        for row in other.rows:
            self.add(row)

    def save(self, path: Path) -> None:
        unfinished = path.with_suffix(".new")
        unfinished.write_text(json.dumps(asdict(self), indent=1) + "\n")
        unfinished.replace(path)


def load(path: Path) -> Results:
    try:
        saved = json.loads(path.read_text())
        machine = {key: str(saved["machine"][key]) for key in ("cpu", "cpus", "gfortran")}
        return Results(machine, [_row(fields) for fields in saved["rows"]])
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise EsharpError(f"{path} does not hold results of this harness: {error!r}") from None


def _row(fields: dict[str, Any]) -> Row:
    measurements = {name: Measurement(**each) for name, each in fields["measurements"].items()}
    bandwidth = fields["bandwidth"] and Bandwidth(**fields["bandwidth"])
    if fields["section"] not in SECTIONS or not measurements.keys() >= {GFORTRAN, ESHARP}:
        raise ValueError(f"a bad row for {fields['program']}")
    return Row(**{**fields, "measurements": measurements, "bandwidth": bandwidth})
