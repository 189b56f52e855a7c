"""`esharp verify`: runs the program beside gfortran's serial build of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from esharp.build.project import DEFAULT_OPTIONS, Paths, Project, open_project
from esharp.cli.trials.ranks import Launch, local_launch
from esharp.cli.trials.runs import PrivateRuns, Run
from esharp.cli.verify.noise import CLOCK_PACE, Noise
from esharp.cli.verify.verdicts import Verdict, Verification, compared, judge
from esharp.options import Options
from esharp.report import Overlap
from esharp.toolchain.originals import scratch_folder

_READS_A_CLOCK = re.compile(
    r"\b(?:cpu_time|system_clock|date_and_time|[de]time|second|secnds)\s*\(", re.IGNORECASE
)
# After the second run of gfortran's build, more are made only while they are cheap.
_MOST_REPEATS, _MOST_SECONDS = 8, 10.0
_START_SECONDS = 0.05  # by which the time to start a program varies


def verify_program(
    paths: Paths,
    options: Options = DEFAULT_OPTIONS,
    arguments: Sequence[str] = (),
    read_input: Callable[[], bytes] = bytes,
    ranks: int | None = None,
) -> Verification:
    """Compares standard output, exit status and written files. It changes no file of the user's.

    `read_input` gives the standard input of all runs. It is called only for a program that has
    a READ, so that no other waits for a terminal or a pipe. A distributed program runs on `ranks`
    of this machine, or else on two.
    """
    project = open_project(paths, options)
    launch = local_launch(options, ranks or 2) if options.distribute or ranks else None
    with scratch_folder() as scratch:
        executables = build_both(project, scratch / "asked")
        runs = PrivateRuns(project, scratch, arguments, read_input)
        asked = _Pair(project, runs, launch, *executables)
        result = compared(*asked.steady, runs.content, may_round=False)
        if not result.is_success and options.fp != "strict" and asked.noise.is_understood:
            project = project.with_fp("strict")
            strict = _Pair(project, runs, launch, *build_both(project, scratch / "strict"))
            asked.unsteady_files |= strict.unsteady_files
            result = judge(*asked.steady, strict.agrees, runs.content)
    result = replace(result, serial=asked.serial, parallel=asked.parallel)
    return _with_doubts(result, asked)


class _Pair:
    """A run of each build, and as many more of gfortran's as it takes to tell what is noise."""

    def __init__(
        self,
        project: Project,
        runs: PrivateRuns,
        launch: Launch | None,
        reference: Path,
        ours: Path,
    ) -> None:
        self.serial = runs.run(reference, keeps_files=True)
        self.parallel = runs.run(ours, keeps_files=True, launch=launch)
        self.repeats: list[Run] = []
        self.unsteady_files: set[str] = set()
        self._hurried: bytes | None = None
        self.noise = Noise(self.serial.stdout, (), None)
        reads_clock = any(_READS_A_CLOCK.search(each.text) for each in project.sources.statements)
        if reads_clock and not self.agrees:
            self._learn(runs.run(reference))
        if reads_clock and not self.agrees:  # a coarse timing may be the same in every run
            self._learn(runs.run(reference, clock_pace=CLOCK_PACE), is_hurried=True)
        may_round = project.options.fp != "strict"
        while self._may_repeat() and not (
            compared(*self.steady, runs.content, may_round=may_round).is_success
        ):
            self._learn(runs.run(reference))

    def _may_repeat(self) -> bool:
        count = len(self.repeats)
        return count < _MOST_REPEATS and count * self.serial.seconds < _MOST_SECONDS

    def _learn(self, run: Run, *, is_hurried: bool = False) -> None:
        if not is_hurried:
            self.repeats.append(run)
        elif run.status == self.serial.status and not self._stopped_early(run):
            self._hurried = run.stdout
        else:
            return
        self.unsteady_files |= {name for name, _ in run.files.items() ^ self.serial.files.items()}
        self.noise = Noise(self.serial.stdout, [x.stdout for x in self.repeats], self._hurried)

    def _stopped_early(self, hurried: Run) -> bool:
        """As a program with a limit on its time does. Its results are then no noise."""
        usual = min(each.seconds for each in (self.serial, *self.repeats))
        return hurried.seconds < usual / 2 - _START_SECONDS

    @property
    def steady(self) -> tuple[Run, Run]:
        """The two runs, without what differs between gfortran's own."""
        serial, parallel = (
            replace(run, files={k: v for k, v in run.files.items() if k not in self.unsteady_files})
            for run in (self.serial, self.parallel)
        )
        return serial, replace(parallel, stdout=self.noise.removed_from(parallel.stdout))

    @property
    def agrees(self) -> bool:
        return Run.agrees_with(*self.steady)


def _with_doubts(result: Verification, pair: _Pair) -> Verification:
    itself = "gfortran's build differs from itself"
    noise, doubt = pair.noise, ""
    if any(each.status != pair.serial.status for each in pair.repeats):
        doubt = f"{itself} in its exit status."
    elif not noise.is_understood:
        doubt = f"{itself} in the number of lines that it prints."
    if doubt:
        return Verification(Verdict.NOT_VERIFIABLE, pair.serial, pair.parallel, remark=doubt)
    result = replace(result, left_out=noise.lines)
    if not result.is_success:
        return result
    if pair.serial.status:
        doubt = "Both runs failed, so they show nothing."
    elif pair.unsteady_files:
        names = ", ".join(sorted(pair.unsteady_files)[:5])
        doubt = f"{itself} in what it writes to {names}. All else is {result.verdict.value}."
    elif noise.leaves_nothing and not pair.serial.files:
        doubt = f"{itself} in all that it prints: is that a time or a random number?"
    return replace(result.with_remark(doubt), verdict=Verdict.NOT_VERIFIABLE) if doubt else result


def build_both(project: Project, folder: Path) -> tuple[Path, Path]:
    """gfortran's executable and ours."""
    reference, ours = (folder / side / project.name for side in ("serial", "parallel"))
    reference.parent.mkdir(parents=True)
    ours.parent.mkdir()
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(project.build_reference, reference)
        overlap = project.build(ours).overlap
        building.result()
    if overlap is not Overlap.NONE:  # at -O3, gfortran would differ from its own -O0 and -O2
        project.build_reference(reference, overlap)
    return reference, ours
