"""Draws what `esharp tune` measured."""

from __future__ import annotations

import os
from pathlib import Path

from esharp.cli.tune.timing import Tuning
from esharp.errors import EsharpError
from esharp.toolchain.diagnostics import printable

_SUFFIXES = (".png", ".svg", ".pdf")


def check_plot_path(path: str | os.PathLike[str]) -> None:
    """Raises EsharpError unless a plot can go there. It is worth asking before a long timing."""
    file = Path(path)
    if Path(os.path.realpath(file)).suffix.lower() not in _SUFFIXES or not file.suffix:
        problem = f"its name must end in one of {', '.join(_SUFFIXES)}"
    elif file.is_dir():
        problem = "it is a directory"
    elif not file.parent.is_dir():
        problem = f"there is no directory {file.parent}"
    elif not os.access(file if file.exists() else file.parent, os.W_OK):
        problem = "it is not writable"
    else:
        return
    raise EsharpError(f"cannot write {file}: {problem}. Choose another name with --plot")


def plot_tuning(tuning: Tuning, path: str | os.PathLike[str]) -> None:
    """Writes time and speed-up by thread count, in the format that the suffix names."""
    from matplotlib.figure import Figure  # slow to import, and only this command needs it

    check_plot_path(path)
    counts, best = [timing.threads for timing in tuning.timings], tuning.best
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    title = f"{printable(tuning.name)}: use ESHARP_NUM_THREADS={best.threads}"
    figure.suptitle(title, parse_math=False)
    time, gain = figure.subplots(1, 2)

    every_run = [(each.threads, seconds) for each in tuning.timings for seconds in each.runs]
    time.plot(*zip(*every_run, strict=True), ".", color="0.6", label="each run")
    time.plot(counts, [timing.seconds for timing in tuning.timings], "o-", label="least")
    time.set_ylabel("seconds")
    gain.plot(counts, [count / counts[0] for count in counts], ":", color="0.6", label="ideal")
    gain.plot(counts, list(map(tuning.speed_up, tuning.timings)), "o-", label="measured")
    gain.set_ylabel("speed-up")

    for axes, value in ((time, best.seconds), (gain, tuning.speed_up(best))):
        axes.plot(best.threads, value, "o", markersize=13, fillstyle="none", color="tab:red")
        axes.set_xscale("log", base=2)
        axes.set_xticks(counts, list(map(str, counts)))
        axes.minorticks_off()
        axes.set_xlabel("threads")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=120)
