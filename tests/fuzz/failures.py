"""Compares builds with gfortran's, and saves what differs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from fuzz.builds import Build, Outcome, SiteCounts, outcomes
from fuzz.program import Program, batch_source
from fuzz.ways import Way


@dataclass(frozen=True)
class Failure:
    program: Program
    build: Build
    way: Way
    expected: Outcome
    actual: Outcome

    @property
    def kind(self) -> str:
        """The same for failures that are likely to have the same cause."""
        if self.actual.fault is None:
            return "wrong-output" if self.way is self.build.ways[0] else "differs-by-run"
        cause = re.sub(r"^.*?error: |'[^']*'|\d+", "", self.actual.cause, flags=re.IGNORECASE)
        return "-".join([self.actual.fault, *re.findall(r"\w+", cause)])[:70]

    @property
    def first_difference(self) -> str:
        """The label of the first line that differs, such as "s2"."""
        lines = zip_longest(self.expected.output.split("\n"), self.actual.output.split("\n"))
        differing = (wanted or got or "" for wanted, got in lines if wanted != got)
        return next(differing, "").partition(" ")[0]

    def save(self, folder: Path) -> Path:
        """Writes a program that stands alone, beside its two outputs and any messages."""
        source = folder / self.kind / f"{self.build.name}_{self.program.seed}.f90"
        source.parent.mkdir(parents=True, exist_ok=True)
        heading = f"! {self.build.name}, {self.way.name}: {self.kind}"
        if self.actual.fault in (None, "crash", "timeout"):
            heading += f" at {self.first_difference}"
        source.write_text(f"{heading}\n{batch_source([self.program])}")
        source.with_suffix(".expected").write_text(f"case 0\n{self.expected.output}")
        source.with_suffix(".actual").write_text(f"case 0\n{self.actual.output}")
        if self.actual.details:
            source.with_suffix(".log").write_text(self.actual.details)
        return source


def compare(
    build: Build,
    references: Sequence[tuple[Program, Outcome]],
    counts: SiteCounts | None = None,
) -> list[Failure]:
    """At most one failure for each program."""
    results = outcomes(build, [program for program, _ in references], counts)
    failures = []
    for (program, reference), runs in zip(references, results, strict=True):
        expected = reference if build.matches_reference else runs[0]
        for way, actual in zip(build.ways, runs, strict=True):
            if actual.fault or actual.output != expected.output:
                failures.append(Failure(program, build, way, expected, actual))
                break
    return failures
