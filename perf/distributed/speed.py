"""Times large programs on ranks against threads, and small ones against their plain builds."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from harness.programs import known_programs
from harness.tables import Table

from distributed.jobs import HERE, Job, Jobs, require_same
from esharp import EsharpError


@dataclass(frozen=True)
class Problem:
    """Values for constants of a main program, with which it runs for some seconds."""

    extents: Mapping[str, int]
    steps: tuple[str, int]
    dimensions: int = 1
    multiple: int = 1  # of which each extent must be one
    extent_for_a_step: int = 0  # if the number of the step picks an element

    def constants(self, size: float, steps: float) -> dict[str, int]:
        factor = size ** (1 / self.dimensions) / self.multiple
        name, count = self.steps[0], max(1, round(self.steps[1] * steps))
        least = max(16, count * self.extent_for_a_step)
        extents = {
            k: max(least, round(v * factor) * self.multiple) for k, v in self.extents.items()
        }
        return {**extents, name: count}


LARGE = {
    "blackscholes": Problem({"n": 2**22}, ("runs", 600), extent_for_a_step=2003),
    "nbody": Problem({"n": 2**14}, ("steps", 60), multiple=16),
    "heat2d": Problem({"nx": 2520, "ny": 2400}, ("steps", 600), dimensions=2),
    "conjugate_gradient": Problem({"n": 176}, ("iterations", 160), dimensions=3),
}
# The constant that counts each program's steps.
SMALL = {
    "elimination": "systems",
    **dict.fromkeys(("runge_kutta", "short_calls", "short_rows", "vectors3"), "steps"),
}
PEERS = {"heat2d": HERE / "heat2d_mpi.f90"}

RANKS, THREADS, PLAIN, BY_HAND, ALONE = "2 ranks", "2 threads", "plain", "by hand", "no launcher"


def _constant(source: Path, text: str, name: str) -> re.Match[str]:
    """Its value is the first group."""
    declared = re.compile(rf"integer, parameter ::.*\b{name} = (\d+)")
    if not (found := declared.search(text, text.index("\nprogram "))):
        raise EsharpError(f"{source}: the main program has no constant {name}")
    return found


def resized(source: Path, constants: Mapping[str, int], folder: Path) -> Path:
    """A copy in which the constants of the main program have these values."""
    text = source.read_text()
    for name, value in constants.items():
        start, end = _constant(source, text, name).span(1)
        text = f"{text[:start]}{value}{text[end:]}"
    (folder / source.name).write_text(text)
    return folder / source.name


def _ratio(seconds: Mapping[str, float], name: str, over: str) -> str:
    is_known = min(seconds.get(name, 0), seconds.get(over, 0)) > 0
    return f"{seconds[name] / seconds[over]:.2f}" if is_known else ""


def _row(
    name: str, seconds: Mapping[str, float], times: Sequence[str], ratios: Sequence[tuple[str, str]]
) -> list[str]:
    cells = (f"{seconds[each]:.3f}" if each in seconds else "" for each in times)
    return [name, *cells, *(_ratio(seconds, *each) for each in ratios)]


def _headings(times: Sequence[str], ratios: Sequence[tuple[str, str]]) -> list[str]:
    return ["Program", *(f"{each}, s" for each in times), *map(" / ".join, ratios)]


def large(jobs: Jobs, names: Sequence[str], size: float, steps: float, runs: int) -> list[Table]:
    times = RANKS, THREADS, PLAIN, BY_HAND
    ratios = [(RANKS, each) for each in times[1:]]
    whole, past_start = [_headings(times, ratios)], [_headings(times, ratios)]
    empty, sizes = jobs.build(HERE / "empty.f90"), []
    for name in names:
        constants = LARGE[name].constants(size, steps)
        sizes.append(f"{name} has {', '.join(f'{k} = {v}' for k, v in constants.items())}.")
        source = resized(known_programs()[name].source, constants, jobs.scratch)
        plain, spread = jobs.build(source, distribute=False), jobs.build(source)
        race = {PLAIN: Job(plain, threads=2), THREADS: Job(spread, 1, 2), RANKS: Job(spread, 2)}
        if name in PEERS:
            race[BY_HAND] = Job(jobs.build_peer(resized(PEERS[name], constants, jobs.scratch)), 2)
        least, start_up, expected = dict.fromkeys(race, inf), {0: 0.0, 1: inf, 2: inf}, None
        for _ in range(runs):
            for column, job in race.items():
                run = jobs.run(job)
                expected = expected or run.stdout
                require_same(job, run.stdout, expected)
                least[column] = min(least[column], run.seconds)
            for ranks in 1, 2:
                start_up[ranks] = min(start_up[ranks], jobs.run(Job(empty, ranks)).seconds)
        rest = {column: least[column] - start_up[job.ranks] for column, job in race.items()}
        whole.append(_row(name, least, times, ratios))
        past_start.append(_row(name, rest, times, ratios))
    caption = (
        f"On two cores, with the launcher; the least of {runs}. The first two columns are one "
        "executable, as 2 ranks of one thread and as 1 rank of two. The plain build has no "
        f"--distribute, and two threads. The MPI by hand has 2 ranks. {' '.join(sizes)}"
    )
    return [
        Table("Whole process", caption, whole),
        Table("Past MPI's start-up", "Less an empty program on as many ranks.", past_start),
    ]


def small(jobs: Jobs, names: Sequence[str], steps: float, runs: int) -> list[Table]:
    times, ratios = (RANKS, ALONE, PLAIN), [(RANKS, PLAIN), (ALONE, PLAIN)]
    inside, whole = [_headings(times, ratios)], [_headings(times, ratios)]
    for name in names:
        source = known_programs()[name].source
        count = int(_constant(source, source.read_text(), SMALL[name])[1])
        source = resized(source, {SMALL[name]: max(1, round(count * steps))}, jobs.scratch)
        plain, spread = jobs.build(source, distribute=False), jobs.build(source)
        race = {PLAIN: Job(plain, threads=2), ALONE: Job(spread, threads=2), RANKS: Job(spread, 2)}
        in_main, in_all, expected = dict.fromkeys(race, inf), dict.fromkeys(race, inf), None
        for column, job in list(race.items()) * runs:
            run, seconds = jobs.clocked(job)
            expected = expected or run.stdout
            require_same(job, run.stdout, expected)
            in_main[column] = min(in_main[column], seconds)
            in_all[column] = min(in_all[column], run.seconds)
        inside.append(_row(name, in_main, times, ratios))
        whole.append(_row(name, in_all, times, ratios))
    caption = (
        f"From the start of the main program to its end, on two cores; the least of {runs}. "
        "A rank has one thread, and a process with no launcher two."
    )
    return [
        Table("Past MPI's start-up", caption, inside),
        Table("Whole process", "With the launcher, and the loading of MPI's library.", whole),
    ]
