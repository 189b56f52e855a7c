"""The programs that are measured, and what is known of each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

from esharp import EsharpError

PERF = Path(__file__).absolute().parent.parent
PROGRAMS = PERF.parent / "programs"
LOOPS = "loops"  # the group whose programs carry an expert's OpenMP in their comments
GROUPS = ("benchmarks", "apps", "science", "small", "hard", LOOPS)
SIZED = "sizes"  # the group of perf/sizes/, whose programs take a count of elements as an argument
SIZES = tuple(8**power for power in range(1, 9))

COMPUTE_BOUND = (
    *("blackscholes", "jaccard", "mandelbrot", "mandelbrot_blocked", "matmul", "nbody", "power"),
    *("swaptions", "monte_carlo", "saturation_adjust"),
)


@dataclass(frozen=True)
class Program:
    source: Path
    group: str  # empty for a file of the user's

    @property
    def name(self) -> str:
        is_namesake = not self.group and self.source.stem in known_programs()
        return str(self.source) if is_namesake else self.source.stem


def members(group: str) -> list[Program]:
    folder = PERF / SIZED if group == SIZED else PROGRAMS / group
    return [Program(source, group) for source in sorted(folder.glob("*.f*"))]


def known_programs() -> dict[str, Program]:
    return {each.source.stem: each for group in (*GROUPS, SIZED) for each in members(group)}


def choose(names: Sequence[str]) -> list[Program]:
    """The programs that groups, program names and paths stand for."""
    known = known_programs()
    by_path = {program.source.resolve(): program for program in known.values()}
    chosen = []
    for name in names:
        if name in (*GROUPS, SIZED):
            chosen += members(name)
        elif name in known:
            chosen.append(known[name])
        elif files := [path for path in (Path(name), PROGRAMS / f"{name}.f95") if path.is_file()]:
            chosen.append(by_path.get(files[0].resolve(), Program(files[0].absolute(), "")))
        else:
            choices = ", ".join([*GROUPS, SIZED, *known])
            raise EsharpError(f"{name} is not a file, nor one of {choices}")
    distinct = list(dict.fromkeys(chosen))
    if len({program.name for program in distinct}) < len(distinct):
        raise EsharpError("two of the files have the same name")
    return distinct


@dataclass(frozen=True)
class Traffic:
    """What the time loop of a memory-bound program must move, if all that can fuse does.

    A pass is a run of statements that needs no reduction or neighbour from within itself. It counts
    once each array that it reads, and once each that it writes. Set-up is not counted.
    """

    extents: tuple[str, ...]  # these and `steps` name constants of the main program
    steps: str
    element_bytes: int
    arrays_held: int
    arrays_moved: int  # in one step
    counted: str

    def measure(self, source: Path) -> tuple[int, int]:
        """The bytes that the loop works on, and the bytes that it moves."""
        main = source.read_text().partition("\nprogram ")[2]
        declarations = " ".join(re.findall(r"integer, parameter ::(.*)", main))
        constants = {name: int(value) for name, value in re.findall(r"(\w+) = (\d+)", declarations)}
        array = self.element_bytes * prod(constants[name] for name in self.extents)
        return array * self.arrays_held, array * self.arrays_moved * constants[self.steps]


TRAFFIC = {
    "stream": Traffic(("n",), "rounds", 8, 3, 4, "reads a; writes a, b, c"),
    "heat2d": Traffic(("nx", "ny"), "steps", 8, 4, 5, "reads t, kx, ky, heater; writes t"),
    "conjugate_gradient": Traffic(
        ("n", "n", "n"), "iterations", 8, 6, 14, "3 for the operator, 8 for x, r and z, 3 for p"
    ),
    "shallow_water": Traffic(
        ("nx", "ny"), "steps", 8, 13, 29, "7 for the fluxes, 7 for the rates, 15 for the leapfrog"
    ),
    "fft": Traffic(
        ("n", "n"), "steps", 16, 4, 93, "2 for each of 42 passes and copies, 9 for 3 products"
    ),
}
