"""Lays the results out as tables, for a terminal and as Markdown."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import geometric_mean

from harness.builds import AVX2, ESHARP, GFORTRAN, HAND_TUNED, OPENMP, OTHER_COMPILERS
from harness.commits import AT_COMMIT
from harness.programs import GROUPS
from harness.results import Results, Row
from harness.sections import EIGHT_ON_TWO, HAND_ONE_THREAD, HAND_TWO_ON_TWO, ONE_THREAD, TWO_ON_TWO
from harness.targets import memory_share, verdicts


@dataclass(frozen=True)
class Column:
    heading: str
    value: Callable[[Row], float | str | None]
    form: str = "{:.2f}"
    has_mean: bool = False
    mark: Callable[[Row], str] = lambda row: ""

    def cell(self, row: Row) -> str:
        value = self.value(row)
        if value is None or isinstance(value, str):
            return value or ""
        return self.form.format(value) + self.mark(row)

    def mean(self, rows: Sequence[Row]) -> str:
        """None unless every row has a figure: a mean of some would flatter."""
        values = [value for value in map(self.value, rows) if isinstance(value, float)]
        is_whole = self.has_mean and len(values) == len(rows)
        return self.form.format(geometric_mean(values)) if is_whole else ""


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    cells: list[list[str]]  # the headings first

    def _is_numeric(self, column: int) -> bool:
        return any(re.fullmatch(r"[\d.,]+[%*]?", row[column]) for row in self.cells[1:])

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.cells, strict=True)]
        sides = [">" if self._is_numeric(column) else "<" for column in range(len(widths))]
        return "\n".join(
            "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)).rstrip()
            for row in self.cells
        )

    def as_markdown(self) -> str:
        headings, *rows = ([re.sub(r"([|*])", r"\\\1", cell) for cell in row] for row in self.cells)
        rule = ["--:" if self._is_numeric(column) else "---" for column in range(len(headings))]
        return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def _by_program(title: str, caption: str, rows: Sequence[Row], *columns: Column) -> Table:
    columns = tuple(column for column in columns if any(map(column.cell, rows)))
    cells = [["program", *(column.heading for column in columns)]]

    def add_mean(label: str, of: Sequence[Row]) -> None:
        if any(means := [column.mean(of) for column in columns]):
            cells.append([label, *means])

    groups = [(group, list(listed)) for group, listed in groupby(rows, lambda row: row.group)]
    for group, listed in groups:
        cells += ([row.program, *(column.cell(row) for column in columns)] for row in listed)
        if len(groups) > 1 and group in GROUPS:
            add_mean(f"mean of {group}", listed)
    add_mean("geometric mean", rows)
    return Table(title, caption, cells)


def _seconds(name: str) -> Column:
    return Column(f"{name}, s", lambda row: row.seconds(name), "{:.3f}")


def _outcome(name: str) -> Column:
    return Column("output", lambda row: row.measurements[name].outcome)


def _speed_up(heading: str, name: str, over: str = GFORTRAN, form: str = "{:.2f}") -> Column:
    def value(row: Row) -> float | str | None:
        found = row.measurements.get(name)
        return found.outcome if found and not found.is_right else row.speed_up(name, over)

    def mark(row: Row) -> str:
        return "*" * (len(row.measurements[name].runs) < len(row.measurements[GFORTRAN].runs))

    return Column(heading, value, form, has_mean=True, mark=mark)


def _commits(rows: Sequence[Row]) -> list[str]:
    names = (name for row in rows for name in row.measurements)
    return [name for name in dict.fromkeys(names) if name.startswith(AT_COMMIT)]


def speed(rows: Sequence[Row]) -> Table:
    return _by_program(
        "Speed",
        "Speed-up over serial gfortran -O3: the whole process, and the least time of each.",
        rows,
        _seconds(GFORTRAN),
        _seconds(OPENMP),
        _seconds(ESHARP),
        Column("speed-up", Row.speed_up, has_mean=True),
        _speed_up("over OpenMP", ESHARP, OPENMP),
        *(_speed_up(f"over {name}", ESHARP, name) for name in _commits(rows)),
        Column("compile, s", lambda row: row.compile_seconds, "{:.1f}"),
        _outcome(ESHARP),
    )


def peers(rows: Sequence[Row]) -> Table:
    return _by_program(
        "Peers",
        "Speed-up over gfortran. A * marks a slow peer that was not given every run.",
        rows,
        _seconds(GFORTRAN),
        *(_speed_up(name, name) for name in (*OTHER_COMPILERS, HAND_TUNED, OPENMP, ESHARP)),
        _speed_up("of hand-tuned", ESHARP, HAND_TUNED, "{:.0%}"),
        Column("over best peer", lambda r: r.speed_up(ESHARP, r.fastest_peer()), has_mean=True),
    )


def thread_counts(rows: Sequence[Row]) -> dict[int, str]:
    """The contender for each count that ran on all the CPUs."""
    names = (re.fullmatch(rf"{ESHARP}, (\d+)", name) for row in rows for name in row.measurements)
    return dict(sorted((int(name[1]), name[0]) for name in names if name))


def threads(rows: Sequence[Row]) -> Table:
    counts = thread_counts(rows)
    return _by_program(
        "Threads",
        "Speed-up over gfortran by thread count. Then, on two cores: the gain of 2 threads over 1, "
        "the same for the hand-tuned code, and the time of 8 threads over that of 2.",
        rows,
        *(_speed_up(f"{n} thread{'s' * (n > 1)}", name) for n, name in counts.items()),
        _speed_up("second core", TWO_ON_TWO.name, ONE_THREAD.name),
        _speed_up("hand-tuned's", HAND_TWO_ON_TWO.name, HAND_ONE_THREAD.name),
        _speed_up("8 over 2", TWO_ON_TWO.name, EIGHT_ON_TWO.name),
    )


def avx2(rows: Sequence[Row]) -> Table:
    caption = "Speed-up with --march x86-64-v3, over the same gfortran build as elsewhere."
    columns = _speed_up("native", ESHARP), _speed_up("AVX2", AVX2), _outcome(AVX2)
    return _by_program("AVX2 only", caption, rows, *columns)


def memory(rows: Sequence[Row]) -> Table:
    def peak(name: str) -> Column:
        return Column(f"{name}, MB", lambda r: r.measurements[name].peak_bytes / 1e6, "{:.0f}")

    caption = "The most resident memory in any run. The allowance is 1.1x gfortran's plus 20 MB."
    share = Column("of allowance", memory_share, "{:.0%}")
    return _by_program("Peak memory", caption, rows, peak(GFORTRAN), peak(ESHARP), share)


def bandwidth(rows: Sequence[Row]) -> Table:
    headings = ["program", "data, MB", "traffic, GB", "machine, GB/s", "esharp, GB/s"]
    sharers = (ESHARP, HAND_TUNED, GFORTRAN)
    cells = [[*headings, *sharers, "arrays moved in a step"]]
    for row in rows:
        if found := row.bandwidth:
            sizes = f"{found.working_set_bytes / 1e6:.0f}", f"{found.traffic_bytes / 1e9:.1f}"
            rates = (found.bytes_a_second, row.rate(ESHARP))
            speeds = (f"{rate / 1e9:.0f}" if rate else "" for rate in rates)
            shares = (
                f"{r / found.bytes_a_second:.0%}" if r else "" for r in map(row.rate, sharers)
            )
            cells.append([row.program, *sizes, *speeds, *shares, found.counted])
    caption = (
        "The traffic of the time loop, if all that can fuse does, over the time of the whole "
        "process, as a share of the bandwidth that was measured in the same run on as much data."
    )
    return Table("Bandwidth", caption, cells)


def sizes(rows: Sequence[Row]) -> Table:
    programs = sorted({row.program for row in rows})
    found = {(row.size, row.program): _speed_up("", ESHARP).cell(row) for row in rows}
    cells = [
        [f"{size:,}", *(found.get((size, program), "") for program in programs)]
        for size in sorted({row.size or 0 for row in rows})
    ]
    caption = "Speed-up over gfortran. The size is read at run time, and the total work is fixed."
    return Table("Array size", caption, [["elements", *programs], *cells])


def notes(results: Results) -> list[str]:
    """Why each missing figure is missing."""
    causes: dict[str, dict[str, None]] = {}
    for row in results.rows:
        for name, found in row.measurements.items():
            if not found.is_right:
                causes.setdefault(f"{name}: {found.outcome}: {found.note}", {})[row.label] = None
    return [f"{cause} ({', '.join(programs)})" for cause, programs in causes.items()]


def _tables(results: Results) -> Iterator[Table]:
    layouts = (
        *(("speed", speed), ("peers", peers), ("threads", threads), ("avx2", avx2)),
        *(("speed", memory), ("bandwidth", bandwidth), ("sizes", sizes)),
    )
    yield from (lay_out(rows) for name, lay_out in layouts if (rows := results.section(name)))
    judged = ([each.status, each.target, each.detail] for each in verdicts(results))
    yield Table("Targets", "Means are geometric.", [["verdict", "target", "measured"], *judged])


def setting(results: Results) -> str:
    revisions = ", ".join(dict.fromkeys(row.revision for row in results.rows))
    return "{cpu}, {cpus} CPUs; gfortran {gfortran}; ".format(**results.machine) + (
        f"esharp {revisions}"
    )


def as_text(results: Results) -> str:
    tables = (
        f"{textwrap.fill(f'{table.title}. {table.caption}', 100)}\n\n{table.as_text()}"
        for table in _tables(results)
    )
    return "\n\n".join(filter(None, [setting(results), "\n".join(notes(results)), *tables]))


def as_markdown(results: Results, plot: str) -> str:
    parts = ["# Measured speed", setting(results), f"![Speed-ups]({plot})"]
    for table in _tables(results):
        parts += (f"## {table.title}", textwrap.fill(table.caption, 100), table.as_markdown())
    if listed := notes(results):
        parts += ("## Missing figures", "\n".join(f"- {note}" for note in listed))
    return "\n\n".join(parts) + "\n"
