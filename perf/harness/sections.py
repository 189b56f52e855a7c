"""What each section of the report runs."""

from __future__ import annotations

from dataclasses import dataclass

from esharp.cli.tune.timing import thread_counts_up_to
from harness import machine
from harness.builds import AVX2, ESHARP, GFORTRAN, HAND_TUNED, OPENMP, OTHER_COMPILERS, applies
from harness.programs import SIZED, TRAFFIC, Program

SECTIONS = ("speed", "peers", "threads", "avx2", "bandwidth", "sizes")


@dataclass(frozen=True)
class Contender:
    """A build, and how it is run."""

    build: str
    threads: int | None = None  # with none, the program's own default
    on_two_cores: bool = False

    @property
    def name(self) -> str:
        threads = f", {self.threads}" if self.threads else ""
        return f"{self.build}{threads}{' on two cores' if self.on_two_cores else ''}"


ONE_THREAD = Contender(ESHARP, 1)
TWO_ON_TWO, EIGHT_ON_TWO = Contender(ESHARP, 2, True), Contender(ESHARP, 8, True)
HAND_ONE_THREAD, HAND_TWO_ON_TWO = Contender(HAND_TUNED, 1), Contender(HAND_TUNED, 2, True)


def covers(section: str, program: Program) -> bool:
    if section == "bandwidth":
        return program.name in TRAFFIC
    return (section == "sizes") == (program.group == SIZED)


def contenders(section: str, program: Program) -> list[Contender]:
    """gfortran comes first: the others' output is checked against its own."""
    chosen = [Contender(GFORTRAN), Contender(ESHARP)]
    if section == "speed":
        chosen.append(Contender(OPENMP))
    elif section == "peers":
        chosen += map(Contender, (*OTHER_COMPILERS, HAND_TUNED, OPENMP))
    elif section == "threads":
        chosen += (Contender(ESHARP, count) for count in thread_counts_up_to(len(machine.cpus())))
        if len(machine.two_cores()) == 2:
            chosen += (TWO_ON_TWO, EIGHT_ON_TWO, HAND_ONE_THREAD, HAND_TWO_ON_TWO)
    elif section == "avx2":
        chosen.append(Contender(AVX2))
    elif section == "bandwidth":
        chosen.append(Contender(HAND_TUNED))
    return [each for each in chosen if applies(each.build, program)]
