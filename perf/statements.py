"""Times array statements that are drawn at random against `gfortran -O3 -march=native`.

It prints those that take over 1.2 times as long, or give another answer, and the exit status is 1
if there are any. A statement depends only on the seed and its number.
"""

from __future__ import annotations

import argparse
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from drawn import programs
from drawn.programs import Case, Statement
from harness.builds import BUILD_ERRORS, timed_compile
from harness.programs import PERF

from esharp import EsharpError
from esharp.toolchain.compiler import find_compiler

MOST_RATIO = 1.2
_IN_A_PROGRAM = 100
# A case that seems slow is timed again, and longer. Noise only ever adds time, and a site needs
# some milliseconds to find its fastest version.
_SECONDS = (0.001, 0.002, 0.005, 0.02, 0.02)


@dataclass(frozen=True)
class Timing:
    statement: Statement
    case: Case
    threads: int
    ours: float
    gfortrans: float
    is_right: bool

    @property
    def ratio(self) -> float:
        return self.ours / self.gfortrans

    def __str__(self) -> str:
        each, extents = self.statement, " x ".join(map(str, self.case.extents))
        types = ", ".join(f"{x.name} {x.type}" for x in each.operands.variables)
        verdict = f"{self.ratio:.2f}" if self.is_right else "WRONG"
        return (
            f"{verdict} #{each.number} {each.family}: {'; '.join(each.text.splitlines())}\n"
            f"      {extents}, density {self.case.density}, {self.threads} thread(s): "
            f"{self.ours * 1e6:.3f} us against {self.gfortrans * 1e6:.3f}; "
            f"{each.operands.form}: {types}"
        )


def build(statements: Sequence[Statement], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    compiler, source = find_compiler("native"), folder / "statements.f90"
    text = programs.module(statements), programs.driver(statements)
    driver, flags = folder / "driver.f90", ("-ffree-line-length-none", "-w")
    support = PERF / "drawn" / "support.c"
    peer = folder / f"gfortran-{compiler.version}"
    is_new = peer.exists() and peer.stat().st_mtime > support.stat().st_mtime
    if not is_new or (source.read_text(), driver.read_text()) != text:
        peer.unlink(missing_ok=True)
        source.write_text(text[0])
        driver.write_text(text[1])
        compiler.run("-O3", compiler.cpu_flag, *flags, "-c", source.name, cwd=folder)
        compiler.run("-O0", "-fallow-argument-mismatch", *flags, "-c", driver.name, cwd=folder)
        compiler.run("-O2", "-c", support, cwd=folder)
        compiler.run("statements.o", "driver.o", "support.o", "-o", peer, cwd=folder)
    timed_compile(source, folder / "esharp", str(folder / "driver.o"), str(folder / "support.o"))


class Server:
    """A running build, which times a case whenever it is asked."""

    def __init__(self, executable: Path, threads: int, stack: ExitStack) -> None:
        settings = os.environ | {"ESHARP_NUM_THREADS": str(threads)}
        self._name, pipe = executable, subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen([executable], stdin=pipe, stdout=pipe, text=True, env=settings)
        )

    def run(self, statement: Statement, case: Case, seconds: float) -> tuple[list[float], float]:
        """The digests of its results, and the seconds that a call takes."""
        assert self._process.stdin and self._process.stdout
        extents = (*case.extents, 1, 1)[:3]
        print(
            statement.number, *extents, case.density, seconds, file=self._process.stdin, flush=True
        )
        if not (line := self._process.stdout.readline()):
            raise EsharpError(f"{self._name} died in statement {statement.number}, {case}")
        *digests, least = map(float, line.split())
        return digests, least


def agree(ours: Sequence[float], theirs: Sequence[float], tolerance: float) -> bool:
    results = zip(ours[::3], theirs[::3], theirs[1::3], theirs[2::3], strict=True)
    return all(abs(x - y) <= size * epsilon * tolerance for x, y, size, epsilon in results)


def timings(
    statements: Sequence[Statement], folder: Path, threads: int, cases: int
) -> Iterator[Timing]:
    with ExitStack() as stack:
        names = "esharp", f"gfortran-{find_compiler('native').version}"
        ours, peer = (Server(folder / name, threads, stack) for name in names)

        def timed(statement: Statement, case: Case, seconds: float, last: Timing | None) -> Timing:
            (x, our_time), (y, their_time) = (z.run(statement, case, seconds) for z in (ours, peer))
            is_right = agree(x, y, statement.tolerance(case))
            if last:
                our_time, their_time = min(our_time, last.ours), min(their_time, last.gfortrans)
                is_right &= last.is_right
            return Timing(statement, case, threads, our_time, their_time, is_right)

        chosen = ((x, case) for x in statements for case in islice(x.cases(), cases))
        found = [timed(x, case, _SECONDS[0], None) for x, case in chosen]
        for seconds in _SECONDS[1:]:
            found = [
                timed(x.statement, x.case, seconds, x) if x.ratio > MOST_RATIO else x for x in found
            ]
    yield from found


def report(found: Sequence[Timing], limit: float) -> bool:
    """Prints the worst case of each statement that loses, and tells whether none does."""
    worst = {x.statement.number: x for x in sorted(found, key=lambda x: (not x.is_right, x.ratio))}
    for each in sorted(worst.values(), key=lambda x: (x.statement.family, -x.ratio)):
        if each.ratio > limit or not each.is_right:
            print(each)
    slow = sum(each.ratio > MOST_RATIO for each in worst.values())
    wrong = sum(not each.is_right for each in worst.values())
    print(f"{len(worst)} statements: {wrong} wrong, {slow} over {MOST_RATIO} times as long")
    for threads in sorted({each.threads for each in found}):
        mean = statistics.geometric_mean(x.ratio for x in found if x.threads == threads)
        print(f"Geometric mean of the speed-ups on {threads} thread(s): {1 / mean:.2f}")
    return not (slow or wrong)


def _numbers(listed: str) -> list[int]:
    ranges = [each.split("-") for each in listed.split(",")]
    if not all(len(ends) <= 2 and all(x.isdecimal() and int(x) for x in ends) for ends in ranges):
        raise argparse.ArgumentTypeError("expected positive numbers and ranges, as in 3,10-20")
    numbers = (n for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1))
    return list(dict.fromkeys(numbers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("numbers", nargs="?", type=_numbers, default="1-500", help="default: 1-500")
    add("--seed", type=int, default=1, help="default: 1")
    add("--family", action="append", help="of those statements, only the ones of this family")
    add("--cases", type=int, default=1, help="sizes and masks for each statement; default: 1")
    add("--threads", type=_numbers, default="1,2", metavar="N,N", help="default: 1,2")
    add("--show", type=float, default=MOST_RATIO, metavar="RATIO", help="print those above this")
    add("--only", choices=["build", "time"], help="do one half of the work")
    add("--out", type=Path, default=PERF.parent / "build" / "statements", metavar="DIR")
    arguments = parser.parse_args()
    drawn = (programs.draw(arguments.seed, each) for each in arguments.numbers)
    chosen = [each for each in drawn if each.family in (arguments.family or [each.family])]
    if not chosen or arguments.cases < 1:
        parser.error("that leaves nothing to time")
    found: list[Timing] = []
    try:
        for part in range(math.ceil(len(chosen) / _IN_A_PROGRAM)):
            statements = chosen[part * _IN_A_PROGRAM :][:_IN_A_PROGRAM]
            folder = arguments.out.absolute() / f"{arguments.seed}-{statements[0].number}"
            if arguments.only != "time":
                build(statements, folder)
            for threads in arguments.threads if arguments.only != "build" else ():
                found += timings(statements, folder, threads, arguments.cases)
    except (*BUILD_ERRORS, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    sys.exit(0 if not found or report(found, arguments.show) else 1)


if __name__ == "__main__":
    main()
