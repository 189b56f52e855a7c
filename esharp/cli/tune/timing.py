"""`esharp tune`: times a program over thread counts."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from esharp.build.project import DEFAULT_OPTIONS, Paths, open_project
from esharp.cli.trials.runs import PrivateRuns, Run
from esharp.errors import EsharpError
from esharp.options import Options
from esharp.toolchain.diagnostics import printable
from esharp.toolchain.originals import scratch_folder

MAX_THREADS = 1024  # the runtime's limit
WORTH_MORE_THREADS = 1.03  # a smaller gain is within the noise, and not worth the cores


@dataclass(frozen=True)
class Timing:
    threads: int
    runs: tuple[float, ...]  # the seconds of each

    @property
    def seconds(self) -> float:
        return min(self.runs)


@dataclass(frozen=True)
class Tuning:
    name: str
    timings: tuple[Timing, ...]  # fewest threads first
    output_is_steady: bool

    @property
    def best(self) -> Timing:
        """The fewest threads that come close to the least time."""
        limit = WORTH_MORE_THREADS * min(timing.seconds for timing in self.timings)
        return next(timing for timing in self.timings if timing.seconds <= limit)

    def speed_up(self, timing: Timing) -> float:
        """Over the fewest threads that were tried."""
        return self.timings[0].seconds / timing.seconds


def thread_counts_up_to(cpus: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12 and so on, with half the CPUs (often the cores) and all of them."""
    cpus = min(cpus, MAX_THREADS)
    ladder = (step << power for power in range(cpus.bit_length()) for step in (1, 3))
    return sorted({count for count in (*ladder, cpus // 2, cpus) if 1 <= count <= cpus})


def tune_program(
    paths: Paths,
    options: Options = DEFAULT_OPTIONS,
    arguments: Sequence[str] = (),
    read_input: Callable[[], bytes] = bytes,
    thread_counts: Sequence[int] = (),
    runs: int = 3,
    on_run: Callable[[int, int], object] = lambda done, total: None,
) -> Tuning:
    """Runs the program `runs` times with each thread count, in turns. It changes no file.

    `read_input` is as for `verify_program`. `on_run` is told how many runs are done, of how many.
    """
    counts = sorted(set(thread_counts)) or thread_counts_up_to(len(os.sched_getaffinity(0)))
    if counts[0] < 1 or counts[-1] > MAX_THREADS:
        raise EsharpError(f"a thread count must be from 1 to {MAX_THREADS}")
    if runs < 1:
        raise EsharpError("there must be at least 1 run of each thread count")
    if options.target == "serial":
        raise EsharpError("--target serial has one thread, so there is nothing to tune")
    project = open_project(paths, options)
    seconds: dict[int, list[float]] = {count: [] for count in counts}
    outputs = set()
    with scratch_folder() as scratch:
        executable = scratch / "built" / project.name
        executable.parent.mkdir()
        project.build(executable)
        private = PrivateRuns(project, scratch, arguments, read_input)
        turns = counts * runs
        for done, count in enumerate(turns):
            on_run(done, len(turns))
            run = private.run(executable, {"ESHARP_NUM_THREADS": str(count)})
            if run.status:
                raise EsharpError(_failure(project.name, count, run))
            seconds[count].append(run.seconds)
            outputs.add(hash(run.stdout))
    timings = tuple(Timing(count, tuple(each)) for count, each in seconds.items())
    return Tuning(project.name, timings, len(outputs) == 1)


def _failure(name: str, threads: int, run: Run) -> str:
    ending = f"exit status {run.status}"
    if run.status < 0:
        ending = f"signal {-run.status} ({signal.strsignal(-run.status)})"
    complaint = [line for line in os.fsdecode(run.stderr).splitlines() if line.strip()]
    shown = "".join(f"\n    {printable(line)}" for line in complaint[:3])
    return f"cannot time {name}: with ESHARP_NUM_THREADS={threads} it ends with {ending}{shown}"
