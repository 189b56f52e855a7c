"""The project's speed targets, and whether the results meet them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from harness.builds import AVX2, ESHARP, GFORTRAN, HAND_TUNED, OPENMP
from harness.programs import COMPUTE_BOUND, GROUPS, LOOPS, SIZED, members
from harness.results import Results, Row
from harness.sections import EIGHT_ON_TWO, ONE_THREAD, TWO_ON_TWO

MET, MISSED, PARTIAL, NOT_MEASURED = "met", "MISSED", "partial", "not measured"


@dataclass(frozen=True)
class Target:
    text: str  # with {} for the limit
    section: str
    programs: Collection[str]
    figure: Callable[[Row], float | None]
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "{:.2f}x"
    of_the_mean: bool = False  # else of each program

    def allows(self, value: float) -> bool:
        return (self.at_least or 0) <= value <= (self.at_most or float("inf"))


@dataclass(frozen=True)
class Verdict:
    status: str
    target: str
    detail: str


def memory_share(row: Row) -> float | None:
    """esharp's peak, as a share of what it is allowed."""
    ours, theirs = (row.measurements[name].peak_bytes for name in (ESHARP, GFORTRAN))
    return ours / (1.1 * theirs + 20e6) if row.speed_up() else None


def _ratio(name: str, over: str = GFORTRAN) -> Callable[[Row], float | None]:
    return lambda row: row.speed_up(name, over)


def _time_ratio(name: str, over: str = GFORTRAN) -> Callable[[Row], float | None]:
    return _ratio(over, name)


def targets() -> list[Target]:
    def names(*groups: str) -> list[str]:
        return [program.name for group in groups for program in members(group)]

    nine, apps, everything = names("benchmarks"), names("apps"), names(*GROUPS)
    by_hand, share = _ratio(ESHARP, HAND_TUNED), "{:.0%}"
    return [
        Target("Benchmarks: a mean of {} of the hand-tuned speed", "peers", nine, by_hand,
               at_least=0.9, unit=share, of_the_mean=True),
        Target("Benchmarks: each at {} of the hand-tuned speed", "peers", nine, by_hand,
               at_least=0.7, unit=share),
        Target("Apps: a mean of {} gfortran's speed", "speed", apps, _ratio(ESHARP),
               at_least=3, of_the_mean=True),
        Target("Apps: each at {} the fastest peer's speed", "peers", apps,
               lambda row: row.speed_up(ESHARP, row.fastest_peer()), at_least=1),
        Target("Loops: a mean of {} the speed of an expert's OpenMP", "speed", names(LOOPS),
               _ratio(ESHARP, OPENMP), at_least=1.8, of_the_mean=True),
        Target("Loops: each at {} the speed of an expert's OpenMP", "speed", names(LOOPS),
               _ratio(ESHARP, OPENMP), at_least=0.95),
        Target("Default threads: within {} gfortran's time", "speed", everything,
               _time_ratio(ESHARP), at_most=1.05),
        Target("One thread: within {} gfortran's time", "threads", everything,
               _time_ratio(ONE_THREAD.name), at_most=1.05),
        Target("Every array size: within {} gfortran's time", "sizes", names(SIZED),
               _time_ratio(ESHARP), at_most=1.05),
        Target("8 threads on two cores: within {} the time of 2", "threads", everything,
               _time_ratio(EIGHT_ON_TWO.name, TWO_ON_TWO.name), at_most=1.5),
        Target("Compute-bound: {} from the second core", "threads", COMPUTE_BOUND,
               _ratio(TWO_ON_TWO.name, ONE_THREAD.name), at_least=1.85),
        Target("Peak memory: within {} of 1.1x gfortran's plus 20 MB", "speed", everything,
               memory_share, at_most=1, unit=share),
        Target("AVX2 only: right answers, and a mean of {} on the benchmarks", "avx2", nine,
               _ratio(AVX2), at_least=3.5, of_the_mean=True),
        Target("Benchmarks: each compiles within {}", "speed", nine,
               lambda row: row.compile_seconds, at_most=5, unit="{:.1f} s"),
    ]  # fmt: skip


def verdicts(results: Results) -> list[Verdict]:
    return [judge(target, results.section(target.section)) for target in targets()]


def judge(target: Target, section: Sequence[Row]) -> Verdict:
    """A target is met only when all of its programs were measured, and were right."""
    text = target.text.format(target.unit.format(target.at_least or target.at_most))
    rows = [row for row in section if row.program in target.programs]
    answerable = section if target.section == "avx2" else rows
    if wrong := [row.label for row in answerable if not row.is_right]:
        return Verdict(MISSED, text, f"wrong or failing: {', '.join(wrong)}")
    figures = {row.label: figure for row in rows if (figure := target.figure(row))}
    if not figures:
        return Verdict(NOT_MEASURED, text, "")
    measured = len({row.program for row in rows if row.label in figures})
    is_whole = measured == len(target.programs)
    if target.of_the_mean:
        mean = geometric_mean(figures.values())
        detail, is_missed = target.unit.format(mean), is_whole and not target.allows(mean)
    else:
        worst_first = sorted(figures, key=figures.__getitem__, reverse=bool(target.at_most))
        missing = [name for name in worst_first if not target.allows(figures[name])]
        shown = (f"{n} {target.unit.format(figures[n])}" for n in missing or worst_first[:1])
        detail, is_missed = ("" if missing else "worst: ") + ", ".join(shown), bool(missing)
    if not is_whole:
        detail += f" ({measured} of {len(target.programs)} programs)"
    return Verdict(MISSED if is_missed else MET if is_whole else PARTIAL, text, detail)
