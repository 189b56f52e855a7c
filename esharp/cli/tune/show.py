"""What `esharp tune` reads from its command line, and what it prints."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from esharp import Tuning
from esharp.toolchain.diagnostics import printable


def thread_counts(listed: str | None) -> list[int]:
    try:
        return [] if listed is None else [int(count) for count in listed.split(",")]
    except ValueError:
        message = f"{listed!r} is not a list of whole numbers, as 1,2,4"
        raise typer.BadParameter(message, param_hint="--threads") from None


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """On a terminal only. It is drawn between runs, so that it takes no core from them."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, auto_refresh=False, transient=True)
    task = bar.add_task("timing")

    def on_run(done: int, total: int) -> None:
        if console.is_terminal:
            bar.start()  # not sooner: the user may have been typing the program's input
            bar.update(task, completed=done, total=total, refresh=True)

    try:
        yield on_run
    finally:
        if bar.live.is_started:
            bar.stop()


def show_table(tuning: Tuning) -> None:
    print("threads   seconds  speed-up  efficiency")
    for timing in tuning.timings:
        speed_up = tuning.speed_up(timing)
        efficiency = speed_up * tuning.timings[0].threads / timing.threads
        print(f"{timing.threads:>7}{timing.seconds:>10.3f}{speed_up:>9.2f}x{efficiency:>12.0%}")
    if not tuning.output_is_steady:
        print("The runs differ in their output: does it print a time or a random number?")
    print(f"Use ESHARP_NUM_THREADS={tuning.best.threads}")


def show_plot_path(plot: str) -> None:
    print(f"The plot is in {printable(plot)}")


def show_json(tuning: Tuning, plot: str) -> None:
    timings = [
        {"threads": each.threads, "seconds": each.seconds, "runs": each.runs}
        for each in tuning.timings
    ]
    summary = {"best_threads": tuning.best.threads, "output_is_steady": tuning.output_is_steady}
    print(json.dumps({"timings": timings, **summary, "plot": plot}, indent=2))
