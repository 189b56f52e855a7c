"""Builds one program in every way that is asked for, runs them in turns, and checks each run."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from esharp import Options
from esharp.build.project import open_project
from esharp.cli.verify.compare import compare_outputs
from esharp.toolchain.diagnostics import first_error, printable
from esharp.toolchain.originals import scratch_folder
from harness import builds, machine, results
from harness.builds import AVX2, ESHARP, GFORTRAN, HAND_TUNED, OTHER_COMPILERS
from harness.programs import PROGRAMS, SIZED, TRAFFIC, Program
from harness.results import Bandwidth, Measurement, Row
from harness.sections import Contender, contenders, covers

_THREAD_SETTINGS = ("ESHARP_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# A compiler this far behind esharp, on a run this long, would spend minutes on no verdict.
_FAR_BEHIND, _LONG_SECONDS = 2.0, 0.5

Built = Path | Measurement  # an executable, or why there is none


@dataclass(frozen=True)
class Request:
    sections: Sequence[str]
    runs: int
    sizes: Sequence[int]
    repeat_slow_peers: bool
    commits: Sequence[str] = ()  # builds by esharp as it was


@dataclass(frozen=True)
class Run:
    status: int
    stdout: bytes
    stderr: bytes
    seconds: float
    peak_bytes: int


def warm_up() -> None:
    """So that no program is charged for compiling the runtime."""
    with scratch_folder() as scratch:
        builds.timed_compile(PROGRAMS / "first.f95", scratch / "first")


def measure(program: Program, request: Request, tell: Callable[[str], None]) -> Iterator[Row]:
    """`tell` hears what is about to be done."""
    wanted = {name: contenders(name, program) for name in request.sections if covers(name, program)}
    if "speed" in wanted:
        wanted["speed"] += map(Contender, request.commits)
    everyone = list(dict.fromkeys(each for listed in wanted.values() for each in listed))
    revision = machine.esharp_revision()
    with scratch_folder() as scratch:
        tell("building")
        built, compile_seconds = _build(program, {each.build for each in everyone}, scratch)
        for size in request.sizes if program.group == SIZED else [None]:
            race = _Race(everyone, built, [] if size is None else [str(size)], scratch)
            bandwidths = []
            for turn in range(request.runs):
                for contender in everyone:
                    if turn == 0 or request.repeat_slow_peers or not race.is_out(contender):
                        tell(f"{contender.name}, run {turn + 1}" + (f", size {size}" * bool(size)))
                        race.run(contender)
                if "bandwidth" in wanted:
                    tell("bandwidth")
                    bandwidths.append(_bandwidth(program))
            best = max(bandwidths, key=lambda each: each.bytes_a_second, default=None)
            for section, listed in wanted.items():
                found = {each.name: race.measurements[each.name] for each in listed}
                details = (compile_seconds, size, best if section == "bandwidth" else None)
                yield Row(section, program.name, program.group, revision, found, *details)


def _build(
    program: Program, wanted: set[str], scratch: Path
) -> tuple[dict[str, Built], float | None]:
    def no_build(error: Exception) -> Measurement:
        return Measurement(results.NO_BUILD, printable(first_error(str(error))))

    def make(build: str) -> Built:
        try:
            return builds.make(build, program, project, scratch)
        except builds.Unavailable as lack:
            return Measurement(results.SKIPPED, str(lack))
        except builds.BUILD_ERRORS as error:
            return no_build(error)

    try:
        seconds = builds.timed_compile(program.source, scratch / "esharp")  # alone on the machine
        project = open_project([program.source], Options())
    except builds.BUILD_ERRORS as error:
        skipped = Measurement(results.SKIPPED, "esharp does not build it")
        return {**dict.fromkeys(wanted, skipped), ESHARP: no_build(error)}, None
    others = sorted(wanted - {ESHARP})
    with ThreadPoolExecutor(len(machine.cpus())) as pool:
        built = dict(zip(others, pool.map(make, others), strict=True))
    return {**built, ESHARP: scratch / "esharp"}, seconds


class _Race:
    """The runs of one program with one set of arguments."""

    def __init__(
        self,
        everyone: Sequence[Contender],
        built: Mapping[str, Built],
        arguments: Sequence[str],
        scratch: Path,
    ) -> None:
        self._built, self._arguments, self._scratch = built, arguments, scratch
        self._first_outputs: dict[str, bytes] = {}  # by build
        self.measurements: dict[str, Measurement] = {}
        for each in everyone:
            made = built[each.build]
            self.measurements[each.name] = made if isinstance(made, Measurement) else Measurement()

    def is_out(self, contender: Contender) -> bool:
        theirs, ours = self.measurements[contender.name].runs, self.measurements[ESHARP].runs
        if contender.build not in OTHER_COMPILERS or not theirs or not ours:
            return False
        return min(theirs) > max(_LONG_SECONDS, _FAR_BEHIND * min(ours))

    def run(self, contender: Contender) -> None:
        found, executable = self.measurements[contender.name], self._built[contender.build]
        if not found.is_right or not isinstance(executable, Path):
            return
        if contender.build != GFORTRAN and not self.measurements[GFORTRAN].is_right:
            found.outcome, found.note = results.SKIPPED, "gfortran gives nothing to compare with"
            return
        run = launch(executable, self._arguments, contender, self._scratch)
        found.runs.append(run.seconds)
        found.peak_bytes = max(found.peak_bytes, run.peak_bytes)
        outcome, found.note = self._judge(contender.build, run)
        found.outcome = max(found.outcome, outcome, key=results.OUTCOMES.index)

    def _judge(self, build: str, run: Run) -> tuple[str, str]:
        if run.status:
            ending = f"signal {-run.status}" if run.status < 0 else f"exit status {run.status}"
            complaint = os.fsdecode(run.stderr).strip().partition("\n")[0]
            return results.FAILS, f"{ending}: {printable(complaint)}".removesuffix(": ")
        first = self._first_outputs.setdefault(build, run.stdout)
        if build in (ESHARP, AVX2) and run.stdout != first:
            return results.DIFFERENT, "its output changes from run to run, or with the threads"
        comparison = compare_outputs(self._first_outputs[GFORTRAN], run.stdout)
        if line := comparison.first_serious:
            return results.DIFFERENT, f"line {line.line} is {line.parallel!r}, not {line.serial!r}"
        return results.ROUNDING if comparison.first else results.IDENTICAL, ""


def launch(
    executable: Path,
    arguments: Sequence[str],
    contender: Contender,
    scratch: Path,
    settings: Mapping[str, str] | None = None,
) -> Run:
    environment = {**os.environ, **(settings or {})}
    if contender.threads:
        environment |= dict.fromkeys(_THREAD_SETTINGS, str(contender.threads))
    if contender.build == HAND_TUNED:
        # Its AVX-512 kernels: OpenBLAS falls back to slow ones on a CPU that it does not know.
        environment.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    cpus = ",".join(map(str, machine.two_cores())) if contender.on_two_cores else ""
    report = scratch / "report"
    done = subprocess.run(
        [builds.tool("launch"), report, cpus, executable, *arguments],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    status, seconds, kilobytes = report.read_text().split()
    exit_code = os.waitstatus_to_exitcode(int(status))
    return Run(exit_code, done.stdout, done.stderr, float(seconds), 1024 * int(kilobytes))


def _bandwidth(program: Program) -> Bandwidth:
    traffic = TRAFFIC[program.name]
    held, moved = traffic.measure(program.source)
    probe = builds.tool("bandwidth", "-fopenmp")
    done = subprocess.run([probe, str(held)], capture_output=True, check=True)
    counted = f"{traffic.arrays_moved}: {traffic.counted}"
    return Bandwidth(held, moved, counted, float(done.stdout))
