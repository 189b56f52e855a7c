"""Prints each program's speed-up over `gfortran -O3 -march=native`.

Times are of the whole process, and the least of several runs taken in turns. The exit status is 1
if a program does not build or its output differs from gfortran's by more than rounding.

With --all, --sections or --out it also judges the speed targets, and writes speedup.md, .json, .png
and .svg. New rows are merged into the results that the folder holds.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from harness import machine, tables
from harness.commits import build_at
from harness.measure import Request, measure, warm_up
from harness.programs import GROUPS, PERF, SIZED, SIZES, Program, choose
from harness.results import Results, Row, load
from harness.sections import SECTIONS, covers
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from esharp import EsharpError

_DEFAULT_FOLDER = PERF.parent / "build" / "perf"
_SAVED = "speedup.json"


def measured_rows(programs: Sequence[Program], request: Request, logs: bool) -> Iterator[Row]:
    """Shows a progress bar on a terminal, drawn between runs so that it takes no core from them."""
    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), label
    is_hidden = not console.is_terminal
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=is_hidden
    ) as bar:
        task = bar.add_task("compiling the runtime", total=len(programs))

        def tell(name: str, step: str) -> None:
            bar.update(task, description=f"{name}: {step}", refresh=True)

        warm_up()
        for number, program in enumerate(programs, 1):
            if is_hidden and logs:
                print(f"{number}/{len(programs)} {program.name}", file=sys.stderr, flush=True)
            yield from measure(program, request, partial(tell, program.name))
            bar.advance(task)


def print_speed_table(programs: Sequence[Program], request: Request) -> bool:
    results = Results(machine.describe(), list(measured_rows(programs, request, logs=False)))
    for name, lay_out in (("speed", tables.speed), ("sizes", tables.sizes)):
        if rows := results.section(name):
            print(lay_out(rows).as_text())
    for note in tables.notes(results):
        print(note)
    return all(row.is_right for row in results.rows)


def write_report(results: Results, folder: Path) -> None:
    from harness.plot import draw  # matplotlib is slow to import

    print(tables.as_text(results))
    results.save(folder / _SAVED)
    (folder / "speedup.md").write_text(tables.as_markdown(results, "speedup.png"))
    for name in ("speedup.png", "speedup.svg"):
        draw(results, folder / name)
    print(f"\nWrote speedup.md, .json, .png and .svg in {folder}")


def run(arguments: argparse.Namespace) -> bool:
    """Tells whether every program was right."""
    folder: Path = arguments.out or _DEFAULT_FOLDER
    saved = [folder / _SAVED] if (folder / _SAVED).exists() and not arguments.fresh else []
    if arguments.sources:
        results = Results(load(arguments.sources[0]).machine)
        for path in (*saved, *arguments.sources):
            results.merge(path)
        folder.mkdir(parents=True, exist_ok=True)
        write_report(results, folder)
        return all(row.is_right for row in results.rows)

    sections = arguments.sections or (SECTIONS if arguments.all else ("speed", "sizes"))
    everything = arguments.all or arguments.sections
    chosen = choose(arguments.names or ([*GROUPS, SIZED] if everything else ["benchmarks"]))
    programs = [each for each in chosen if any(covers(section, each) for section in sections)]
    if not programs:
        raise EsharpError(f"none of these programs is in the section {' or '.join(sections)}")
    commits = list(dict.fromkeys(map(build_at, arguments.against)))
    request = Request(sections, arguments.runs, arguments.sizes, arguments.every_run, commits)
    if not (everything or arguments.out):
        return print_speed_table(programs, request)

    results, is_right = Results(machine.describe()), True
    for path in saved:
        results.merge(path)
    folder.mkdir(parents=True, exist_ok=True)
    for row in measured_rows(programs, request, logs=True):
        results.add(row)
        results.save(folder / _SAVED)  # an interrupted run loses one program at most
        is_right &= row.is_right
    write_report(results, folder)
    return is_right


def _sections(listed: str) -> list[str]:
    if unknown := set(listed.split(",")) - set(SECTIONS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(SECTIONS)}")
    return listed.split(",")


def _sizes(listed: str) -> list[int]:
    if not all(size.isdecimal() and 4 <= int(size) < 2**31 for size in listed.split(",")):
        raise argparse.ArgumentTypeError("each size must be a whole number from 4 to 2**31 - 1")
    return list(map(int, listed.split(",")))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    groups = ", ".join([*GROUPS, SIZED])
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a group ({groups}), a program's name, or a file; default: benchmarks, "
        "or every group with --all or --sections",
    )
    add("--runs", type=int, default=3, help="of each build; default: 3")
    add(
        "--against",
        action="append",
        default=[],
        metavar="COMMIT",
        help="also build with esharp as it was at this commit, and print the speed-up over that",
    )
    add("--all", action="store_true", help="measure every section")
    add("--sections", type=_sections, metavar="A,B", help=f"some of {', '.join(SECTIONS)}")
    add("--sizes", type=_sizes, default=SIZES, metavar="N,N", help="default: 8, 64, ... 8**8")
    add("--every-run", action="store_true", help="repeat even the peers that are far behind")
    add("--out", type=Path, metavar="DIR", help="for the results; default: build/perf")
    add("--fresh", action="store_true", help="drop the results that DIR holds")
    add(
        "--from",
        dest="sources",
        nargs="+",
        type=Path,
        metavar="JSON",
        help="measure nothing: merge these results, later over earlier, and draw them",
    )
    arguments = parser.parse_intermixed_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.sources and (arguments.names or arguments.all or arguments.sections):
        parser.error("--from measures nothing, so it takes no NAME, --all or --sections")
    try:
        sys.exit(0 if run(arguments) else 1)
    except (EsharpError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
