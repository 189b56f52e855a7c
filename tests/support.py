"""Builds Fortran with esharp and with gfortran, runs both, and compares what they print.

    def test_shift(tmp_path):
        run = agree(SOURCE, tmp_path, always_parallel=True)
        assert run.tier("a = cshift(a, 1)") == "simd"

A source is Fortran text or a Path. A place is a line number, or text that only one line holds.
Keyword options are those of `esharp.Options`. No site may have the reason `internal`.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from esharp import Options, SiteReport, compile_program
from esharp.cli.verify.compare import compare_outputs
from esharp.options import FloatingPoint, Machine
from esharp.parse import Sources, read_sources
from esharp.passes.runner import run_passes
from esharp.pipeline import PASSES, translate
from esharp.report import Translation
from esharp.toolchain.cache import cached_folder, digest
from esharp.toolchain.compiler import find_compiler

Source = str | Path
Place = int | str

ROOT = Path(__file__).parent.parent
SECONDS = 120  # only a program that hangs takes this long
EXACT_THREADS = {"ESHARP_EXACT_THREADS": "1"}  # however few the CPUs are, and however busy
STRICT = ("-O2", "-ffp-contract=off", "-fno-tree-vectorize")


@dataclass(frozen=True)
class Explained:
    """A source, and what esharp says of its sites."""

    text: str
    sites: tuple[SiteReport, ...]

    def __post_init__(self) -> None:
        faults = [site for site in self.sites if "internal" in codes(site)]
        assert not faults, "\n".join(map(self.describe, faults))

    def line(self, place: Place) -> int:
        if isinstance(place, int):
            return place
        lines = [number for number, line in enumerate(self.text.split("\n"), 1) if place in line]
        assert len(lines) == 1, f"{place!r} is on lines {lines}"
        return lines[0]

    def site(self, place: Place) -> SiteReport:
        """The first site on a line."""
        line = self.line(place)
        found = [site for site in self.sites if site.line == line]
        assert found, f"line {line} has no site"
        return found[0]

    @property
    def statements(self) -> list[SiteReport]:
        """The sites that are not plain DO loops."""
        return [site for site in self.sites if site.kind != "do"]

    def describe(self, site: SiteReport) -> str:
        statement = self.text.split("\n")[site.line - 1].strip()
        reasons = "; ".join(f"{note.code}: {note.message}" for note in site.reasons)
        return f"line {site.line}: `{statement}` is {site.cpu} ({reasons})"


@dataclass(frozen=True)
class Built(Explained):
    executable: Path

    def generated(self, name: str) -> Path:
        """serial.f90, host.f90 or kernels.c."""
        return Path(f"{self.executable}.esharp") / name

    def run(self, threads: int = 1) -> Run:
        profile = self.executable.with_name("profile.json")
        profile.unlink(missing_ok=True)
        settings = {"ESHARP_NUM_THREADS": str(threads), "ESHARP_PROFILE": str(profile)}
        output = execute(self.executable, settings | EXACT_THREADS)
        entries = json.loads(profile.read_text())["sites"] if profile.exists() else []
        return Run(self, output, {entry["line"]: entry for entry in reversed(entries)})


@dataclass(frozen=True)
class Run:
    built: Built
    output: str
    profile: Mapping[int, Mapping[str, Any]]  # by line; empty for the serial target

    def tier(self, place: Place) -> str | None:
        """The tier that a line ran on; None if it did not run, or ran inline and untimed."""
        return self.profile.get(self.built.line(place), {}).get("ran_on")

    def threads(self, place: Place) -> int:
        return int(self.profile[self.built.line(place)]["threads"])

    @property
    def tiers(self) -> set[str]:
        return {entry["ran_on"] for entry in self.profile.values()}


def codes(site: SiteReport) -> list[str]:
    return [note.code for note in site.reasons]


def text_of(source: Source) -> str:
    return source if isinstance(source, str) else source.read_bytes().decode("latin-1")


def marked_tiers(source: Source) -> dict[int, str]:
    """The lines that end in the comment `! simd`, `! threads` or `! serial`, with that tier."""
    marks = (re.search(r"! (simd|threads|serial)$", x) for x in text_of(source).split("\n"))
    found = {number: mark[1] for number, mark in enumerate(marks, 1) if mark}
    assert found, "the program marks no line"
    return found


def assert_ran(run: Run, tiers: Mapping[Place, str]) -> None:
    assert tiers and {place: run.tier(place) for place in tiers} == tiers


def file_of(source: Source, folder: Path) -> Path:
    if isinstance(source, Path):
        return source
    path = folder / "program.f90"
    path.write_bytes(source.encode("latin-1"))
    return path


def execute(executable: Path, settings: Mapping[str, str] | None = None) -> str:
    """The standard output of a run that must succeed."""
    environment = {
        "ASAN_OPTIONS": "detect_leaks=0",  # gfortran's own temporaries leak
        **os.environ,
        "OMP_WAIT_POLICY": "passive",  # there may be more threads than cores
        **(settings or {}),
    }
    done = subprocess.run(
        [executable],
        cwd=executable.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=SECONDS,
        check=False,
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr.decode('latin-1')}"
    return done.stdout.decode("latin-1")


def gfortran_output(source: Source, flags: Sequence[str] = STRICT) -> str:
    """What the program prints when gfortran alone builds it. Cached for the run of the tests."""
    compiler = find_compiler().path

    def fill(folder: Path) -> None:
        command = [compiler, "-w", *flags, file_of(source, folder).absolute(), "-o", "program"]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, timeout=SECONDS, check=False
        )
        assert done.returncode == 0, done.stderr.decode("latin-1")
        (folder / "output").write_bytes(execute(folder / "program").encode("latin-1"))

    key = digest(compiler, tuple(flags), text_of(source))
    return text_of(cached_folder("references", key, fill, keep=1000) / "output")


def _sources(source: Source, folder: str) -> Sources:
    def preprocess(path: str) -> bytes:
        raise AssertionError(f"{path} needs the preprocessor")

    return read_sources([str(file_of(source, Path(folder)))], (), preprocess)


def translated(source: Source, vector_bytes: int = 32, **options: Any) -> Translation:
    """The generated text. It runs no compiler, so the source must be valid and need no cpp."""
    with tempfile.TemporaryDirectory() as folder:
        translation = translate(_sources(source, folder), Options(**options), Machine(vector_bytes))
    Explained(text_of(source), translation.sites)
    return translation


def passes_of(source: Source, vector_bytes: int = 32, **options: Any) -> dict[str, Any]:
    """The result of each pass, by the name that `pipeline.py` gives it."""
    with tempfile.TemporaryDirectory() as folder:
        sources = _sources(source, folder)
    given = {"options": Options(**options), "machine": Machine(vector_bytes), "serial_text": str}
    return run_passes(PASSES, sources=sources, dialect=sources.dialect, **given)


def explain(source: Source, **options: Any) -> Explained:
    return Explained(text_of(source), translated(source, **options).sites)


def build(source: Source, folder: Path, **options: Any) -> Built:
    """Builds in a new folder under `folder`."""
    own = Path(tempfile.mkdtemp(prefix="build-", dir=folder))
    executable, sites = compile_program([file_of(source, own)], own / "program", Options(**options))
    return Built(text_of(source), sites, executable)


def assert_same(actual: str, expected: str, what: str = "esharp") -> None:
    first = compare_outputs(expected.encode("latin-1"), actual.encode("latin-1")).first
    assert first is None, (
        f"line {first.line} of the output\nexpected: {first.serial!r}\n{what}: {first.parallel!r}"
    )


def assert_close(actual: str, expected: str) -> None:
    """Equal within rounding, as `esharp verify` means it."""
    first = compare_outputs(expected.encode("latin-1"), actual.encode("latin-1")).first_serious
    assert first is None, (
        f"line {first.line} of the output\nexpected: {first.serial!r}\nesharp: {first.parallel!r}"
    )


def repeatable(built: Built, threads: Iterable[int] = (1, 3)) -> Run:
    """Asserts that each thread count prints the same bytes, and returns the last run."""
    runs = {count: built.run(count) for count in threads}
    first, *_ = runs.values()
    for count, run in runs.items():
        assert_same(run.output, first.output, f"{count} threads")
    return run


def agree(
    source: Source,
    folder: Path,
    *,
    fp: FloatingPoint = "strict",
    threads: Iterable[int] = (1, 3),
    expected: str | None = None,
    **options: Any,
) -> Run:
    """Asserts that each thread count prints gfortran's output, and returns the last run.

    Under fp="fast" the numbers may differ by rounding, unless `expected` gives the exact output.
    """
    run = repeatable(build(source, folder, fp=fp, **options), threads)
    assert run.output, "the program prints nothing"
    if expected is not None:
        assert_same(run.output, expected)
    elif fp == "strict":
        assert_same(run.output, gfortran_output(source))
    else:
        assert_close(run.output, gfortran_output(source))
    return run
