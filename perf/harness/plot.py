"""Draws the results: one panel for each section that has any."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from math import nan
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, StrMethodFormatter

from harness.builds import AUTOPAR, ESHARP, FLANG, GFORTRAN, HAND_TUNED, OFAST, OPENMP
from harness.results import Results, Row
from harness.tables import setting, thread_counts

_COLOURS = {
    **{GFORTRAN: "#8c8c8c", OFAST: "#c4c4c4", AUTOPAR: "#737373", FLANG: "#a893c7"},
    **{HAND_TUNED: "#e69f00", OPENMP: "#009e73", ESHARP: "#0072b2"},
}
_STYLE = {"text.parse_math": False, "svg.hashsalt": "esharp", "font.size": 9}


def draw(results: Results, path: Path) -> None:
    by_program = {row.program: row for name in ("speed", "peers") for row in results.section(name)}
    panels = [
        (panel, rows)
        for panel, name in ((_threads, "threads"), (_sizes, "sizes"), (_bandwidth, "bandwidth"))
        if (rows := results.section(name))
    ]
    bands = bool(by_program) + bool(panels)
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type, unused-ignore]
        figure = Figure(figsize=(14, 0.4 + 4.4 * max(bands, 1)), layout="constrained")
        figure.supxlabel(setting(results), color="0.4", fontsize=8)
        grid = figure.add_gridspec(max(bands, 1))
        if by_program:
            _programs(figure.add_subfigure(grid[0]).add_subplot(), list(by_program.values()))
        if panels:
            band = figure.add_subfigure(grid[bands - 1])
            for place, (panel, rows) in enumerate(panels, 1):
                panel(band.add_subplot(1, len(panels), place), rows)
        figure.savefig(path, dpi=110, metadata={"Date": None} if path.suffix == ".svg" else None)


def _speed_up_axis(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontweight="bold")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 0.5), max(1.2 * high, 2))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_ylabel("speed-up over serial gfortran -O3")
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)


def _programs(axes: Axes, rows: Sequence[Row]) -> None:
    names = [name for name in _COLOURS if name != GFORTRAN]
    names = [name for name in names if any(row.speed_up(name) for row in rows)]
    width = 0.85 / max(len(names), 1)
    for place, name in enumerate(names):
        offset = (place - (len(names) - 1) / 2) * width
        found = {at + offset: gain for at, row in enumerate(rows) if (gain := row.speed_up(name))}
        rises = [gain - 1 for gain in found.values()]
        axes.bar(list(found), rises, width, bottom=1, color=_COLOURS[name], label=name)
        if name == ESHARP:
            for x, gain in found.items():
                axes.text(x - width / 2, 1.04 * max(gain, 1), f"{gain:.1f}", color=_COLOURS[name])
    for at in range(1, len(rows)):
        if rows[at].group != rows[at - 1].group:
            axes.axvline(at - 0.5, color="0.6", linestyle=":")
    axes.set_xticks(range(len(rows)), [row.program for row in rows], rotation=25, ha="right")
    axes.set_xlim(-0.6, len(rows) - 0.2)
    axes.use_sticky_edges = False
    _speed_up_axis(axes, "By program")
    if names:
        axes.legend(ncols=len(names), loc="lower right", bbox_to_anchor=(1, 1), frameon=False)


def _threads(axes: Axes, rows: Sequence[Row]) -> None:
    counts = thread_counts(rows)
    for at, row in enumerate(rows):
        gains = [row.speed_up(name) or nan for name in counts.values()]
        style = ("o-", "s--", "^:")[at // 10 % 3]
        axes.plot(list(counts), gains, style, color=f"C{at}", markersize=4, label=row.program)
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(counts), list(map(str, counts)))
    axes.set_xlabel("threads")
    _speed_up_axis(axes, "By thread count")
    columns = 1 + len(rows) // 26  # so that it is no taller than the panel
    axes.legend(
        fontsize=7, ncols=columns, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )


def _sizes(axes: Axes, rows: Sequence[Row]) -> None:
    for program, listed in groupby(rows, lambda row: row.program):
        points = {row.size or 0: row.speed_up() or nan for row in listed}
        axes.plot(list(points), list(points.values()), "o-", markersize=4, label=program)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("elements")
    _speed_up_axis(axes, "By array size")
    axes.legend()


def _bandwidth(axes: Axes, rows: Sequence[Row]) -> None:
    measured = [(row, row.bandwidth.bytes_a_second) for row in rows if row.bandwidth]
    for place, name in enumerate((GFORTRAN, ESHARP, HAND_TUNED)):
        shares = {
            at + 0.27 * (place - 1): 100 * rate / limit
            for at, (row, limit) in enumerate(measured)
            if (rate := row.rate(name))
        }
        if shares:
            axes.barh(list(shares), list(shares.values()), 0.27, color=_COLOURS[name], label=name)
    labels = [f"{row.program}\nof {limit / 1e9:.0f} GB/s" for row, limit in measured]
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.axvline(100, color="black", linewidth=0.8)
    axes.set_xlabel("% of the bandwidth measured on as much data")
    axes.set_title("Memory-bound programs", loc="left", fontweight="bold")
    if axes.patches:
        axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.13), ncols=3, frameon=False)
