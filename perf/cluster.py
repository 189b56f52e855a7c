"""Measures programs that are built with --distribute, on ranks of this machine.

The exit status is 1 if a run fails, or if its output differs from that of one process.
"""

from __future__ import annotations

import argparse
import math
import subprocess
import sys
import textwrap
from collections.abc import Callable, Sequence

from distributed import memory, speed, traffic
from distributed.jobs import Jobs
from harness import builds, machine
from harness.tables import Table

from esharp.toolchain.originals import scratch_folder


def positive(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("it must be more than 0")
    return value


def count(text: str) -> int:
    positive(text)
    return int(text)


def rank_count(text: str) -> int:
    if (value := int(text)) < 2:
        raise argparse.ArgumentTypeError("a job has at least 2 ranks")
    return value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(
        name: str, what: str, names: Sequence[str], measure: Callable[..., list[Table]]
    ) -> Callable[..., object]:
        """Each option that is added becomes a keyword argument of `measure`."""

        def known(text: str) -> str:
            if text not in names:
                raise argparse.ArgumentTypeError(f"{text} is not one of {', '.join(names)}")
            return text

        own = commands.add_parser(
            name,
            help=what,
            description=what,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        own.set_defaults(measure=measure)
        add = own.add_argument
        add("names", nargs="*", type=known, default=list(names), metavar="NAME", help="or all")
        add("--mpi", default="openmpi", help="openmpi or mpich in build/, or an mpicc's path")
        return add

    add = command("speed", "two ranks against two threads", list(speed.LARGE), speed.large)
    add("--size", type=positive, default=1.0, help="multiplies the number of elements")
    add("--steps", type=positive, default=1.0, help="multiplies the number of steps")
    add("--runs", type=count, default=3, help="of each build")

    add = command("small", "programs with nothing to spread", list(speed.SMALL), speed.small)
    add("--steps", type=positive, default=1.0, help="multiplies the number of steps")
    add("--runs", type=count, default=9, help="of each build")

    add = command("traffic", "messages and bytes in a step", list(traffic.LOOPS), traffic.measure)
    add("--ranks", type=rank_count, nargs="+", default=[2, 3, 4, 8, 16], help="of the real jobs")
    add("--columns", type=count, default=256, help=f"of {traffic.ROWS} elements, for each rank")
    add("--steps", type=count, default=32, help="of the shorter run; the other has twice as many")
    add("--model", type=rank_count, nargs="+", default=[16, 128, 1024], help="ranks in the model")
    add("--latency", type=positive, default=2.0, help="of the model's network, in microseconds")
    add("--bandwidth", type=positive, default=10.0, help="of the model's network, in GB/s")
    add("--runs", type=count, default=3, help="of each timing for the model")

    add = command("memory", "each rank's peak memory", memory.FORMS, memory.measure)
    add("--ranks", type=rank_count, default=4, help="of the job")
    add("--side", type=count, default=4096, help="of the square arrays")
    return parser


def main(words: Sequence[str] | None = None) -> int:
    parser = make_parser()
    asked = vars(parser.parse_args(words))
    measure, mpi = asked.pop("measure"), asked.pop("mpi")
    try:
        with scratch_folder() as scratch:
            jobs = Jobs(mpi, scratch)
            tables = measure(jobs, **asked)
    except (*builds.BUILD_ERRORS, OSError, subprocess.CalledProcessError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    setting = "{cpu}, {cpus} CPUs; gfortran {gfortran}".format(**machine.describe())
    print(f"{setting}; esharp {machine.esharp_revision()}; {mpi}")
    for table in tables:
        print(f"\n{textwrap.fill(f'{table.title}. {table.caption}', 100)}\n\n{table.as_text()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
