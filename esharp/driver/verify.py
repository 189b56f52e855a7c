"""`esharp verify`: runs the program beside gfortran's serial build of it."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from esharp.driver.compare import LineDifference, NumberDifference, compare_outputs
from esharp.driver.project import DEFAULT_OPTIONS, Paths, Project, open_project
from esharp.options import Options
from esharp.toolchain.originals import scratch_folder

_READS_INPUT = re.compile(r"(?:^|\)\s*)read(?![a-z_])|\bfgetc?\b", re.IGNORECASE)


class Verdict(Enum):
    IDENTICAL = "identical"
    ROUNDING = "equal within rounding"
    DIFFERENT = "different"


@dataclass(frozen=True)
class Run:
    status: int  # minus the signal's number, if one ended it
    stdout: bytes
    stderr: bytes
    seconds: float

    def agrees_with(self, other: Run) -> bool:
        return (self.status, self.stdout) == (other.status, other.stdout)


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    serial: Run
    parallel: Run
    line: LineDifference | None = None
    largest: NumberDifference | None = None
    remark: str = ""

    @property
    def speed_up(self) -> float:
        return self.serial.seconds / self.parallel.seconds


def timed_run(
    executable: Path,
    arguments: Sequence[str] = (),
    stdin: bytes = b"",
    settings: Mapping[str, str] | None = None,
) -> Run:
    environment = {**os.environ, **(settings or {})}
    started = time.perf_counter()
    done = subprocess.run(
        [executable.name, *arguments],  # both builds see the same name for themselves
        executable=executable,
        env=environment,
        input=stdin,
        capture_output=True,
        check=False,
    )
    return Run(done.returncode, done.stdout, done.stderr, time.perf_counter() - started)


def input_to_replay(project: Project, read_input: Callable[[], bytes]) -> bytes:
    reads = any(_READS_INPUT.search(each.text) for each in project.sources.statements)
    return read_input() if reads else b""


def verify_program(
    paths: Paths,
    options: Options = DEFAULT_OPTIONS,
    arguments: Sequence[str] = (),
    read_input: Callable[[], bytes] = bytes,
) -> Verification:
    """Compares standard output and exit status.

    `read_input` gives the standard input of both runs. It is called only for a program that has
    a READ, so that no other waits for a terminal or a pipe.
    """
    project = open_project(paths, options)
    with scratch_folder() as scratch:
        reference, ours = build_both(project, scratch / "asked")
        stdin = input_to_replay(project, read_input)

        def run(executable: Path) -> Run:
            return timed_run(executable, arguments, stdin)

        serial, parallel = run(reference), run(ours)
        if serial.agrees_with(parallel):
            return Verification(Verdict.IDENTICAL, serial, parallel)
        if options.fp == "strict":
            result = _different(serial, parallel)
        else:
            strict_serial, strict_parallel = map(
                run, build_both(project.with_fp("strict"), scratch / "strict")
            )
            result = judge(serial, parallel, strict_serial.agrees_with(strict_parallel))
        if result.verdict is Verdict.DIFFERENT and not run(reference).agrees_with(serial):
            remark = (
                "The serial build differs from itself too: does it print a time or a random number?"
            )
            return replace(result, remark=remark)
        return result


def judge(serial: Run, parallel: Run, strict_builds_agree: bool) -> Verification:
    """The verdict on two runs that differ under `--fp fast`."""
    if not strict_builds_agree:
        return _different(
            serial, parallel, "They differ under --fp strict too: it is not rounding."
        )
    comparison = compare_outputs(serial.stdout, parallel.stdout)
    if serial.status == parallel.status and comparison.first_serious is None:
        remark = "Under --fp strict they are identical."
        return Verification(Verdict.ROUNDING, serial, parallel, None, comparison.largest, remark)
    remark = (
        "Under --fp strict they are identical, so the program may be amplifying rounding.\n"
        "Compile with --fp strict to get gfortran's bits."
    )
    line = comparison.first_serious
    return Verification(Verdict.DIFFERENT, serial, parallel, line, remark=remark)


def _different(serial: Run, parallel: Run, remark: str = "") -> Verification:
    comparison = compare_outputs(serial.stdout, parallel.stdout)
    return Verification(Verdict.DIFFERENT, serial, parallel, comparison.first, remark=remark)


def build_both(project: Project, folder: Path) -> tuple[Path, Path]:
    """gfortran's executable and ours."""
    reference, ours = (folder / side / project.name for side in ("serial", "parallel"))
    reference.parent.mkdir(parents=True)
    ours.parent.mkdir()
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(project.build_reference, reference)
        project.build(ours)
        building.result()
    return reference, ours
