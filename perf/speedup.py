"""Prints each program's speed-up over `gfortran -O3 -march=native`.

Times are of the whole process, and the least of several runs taken in turns. The exit status is 1
if a program does not build or its output differs from gfortran's by more than rounding.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from esharp import EsharpError, Options, SourceError
from esharp.driver.compare import compare_outputs
from esharp.driver.project import open_project
from esharp.driver.verify import Run, timed_run
from esharp.toolchain.originals import scratch_folder

PROGRAMS = Path(__file__).absolute().parent.parent / "programs"
GROUPS = ("benchmarks", "apps", "small")
_ROW = "{:<20}{:>12}{:>11}{:>10}{:>12}  {}"


@dataclass(frozen=True)
class Measurement:
    serial_seconds: float
    parallel_seconds: float
    compile_seconds: float
    output: str  # identical, rounding or DIFFERENT

    @property
    def speed_up(self) -> float:
        return self.serial_seconds / self.parallel_seconds


def choose(names: Sequence[str]) -> list[Path]:
    """The programs that groups, program names and paths stand for."""
    known = {path.stem: path for path in PROGRAMS.rglob("*.f95")}
    chosen = []
    for name in names:
        if name in GROUPS:
            chosen += sorted((PROGRAMS / name).glob("*.f95"))
        elif name in known or Path(name).is_file():
            chosen.append(known.get(name, Path(name)))
        else:
            raise EsharpError(f"{name} is not a file, nor one of {', '.join([*GROUPS, *known])}")
    return list(dict.fromkeys(chosen))


def timed_compile(source: Path, executable: Path) -> float:
    """As the user would: in a process of its own, with Python's start-up."""
    started = time.perf_counter()
    arguments = ["compile", str(source.absolute()), "-o", str(executable)]
    command = [sys.executable, "-m", "esharp", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise EsharpError(done.stderr.strip())
    return time.perf_counter() - started


def judge_output(serial: Run, parallel_runs: Sequence[Run]) -> str:
    parallel = parallel_runs[0]
    is_steady = all(run.agrees_with(parallel) for run in parallel_runs)
    comparison = compare_outputs(serial.stdout, parallel.stdout)
    if serial.status or parallel.status or not is_steady or comparison.first_serious:
        return "DIFFERENT"
    return "rounding" if comparison.first else "identical"


def measure(source: Path, runs: int) -> Measurement:
    with scratch_folder() as scratch:
        reference, ours = scratch / "serial", scratch / "parallel"
        open_project([source], Options()).build_reference(reference)
        compile_seconds = timed_compile(source, ours)
        turns = [(timed_run(reference), timed_run(ours)) for _ in range(runs)]
    serial_runs, parallel_runs = zip(*turns, strict=True)
    return Measurement(
        min(run.seconds for run in serial_runs),
        min(run.seconds for run in parallel_runs),
        compile_seconds,
        judge_output(serial_runs[0], parallel_runs),
    )


def report(sources: Sequence[Path], runs: int) -> bool:
    """Prints the table as it is measured, and tells whether every program was right."""
    with scratch_folder() as scratch:  # so that no program is charged for compiling the runtime
        timed_compile(PROGRAMS / "first.f95", scratch / "first")
    print(_ROW.format("program", "gfortran, s", "esharp, s", "speed-up", "compile, s", "output"))
    speed_ups = []
    for source in sources:
        try:
            found = measure(source, runs)
        except (EsharpError, SourceError) as error:
            print(f"{source.stem:<20}{error}", flush=True)
            continue
        times = (f"{found.serial_seconds:.3f}", f"{found.parallel_seconds:.3f}")
        figures = (*times, f"{found.speed_up:.2f}", f"{found.compile_seconds:.1f}")
        print(_ROW.format(source.stem, *figures, found.output), flush=True)
        if found.output != "DIFFERENT":
            speed_ups.append(found.speed_up)
    if len(speed_ups) < len(sources):
        print(f"no mean: {len(sources) - len(speed_ups)} of {len(sources)} programs failed")
        return False
    mean = f"{statistics.geometric_mean(speed_ups):.2f}"
    print(_ROW.format("geometric mean", "", "", mean, "", "").rstrip())
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=["benchmarks"],
        metavar="NAME",
        help=f"a group ({', '.join(GROUPS)}), a program's name, or a file; default: benchmarks",
    )
    parser.add_argument("--runs", type=int, default=3, help="of each build; default: 3")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    try:
        sys.exit(0 if report(choose(arguments.names), arguments.runs) else 1)
    except EsharpError as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
