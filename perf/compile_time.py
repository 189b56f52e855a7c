"""Shows how compile time grows: a program of 20,000 lines and 2,000 sites against a tenth of it.

Times are CPU seconds of `esharp compile` and all that it starts. With `--loops`, it shows instead
how long `esharp explain` takes over one very large DO loop of each shape in `loop_shapes.py`.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
from pathlib import Path

from loop_shapes import SHAPES

from esharp.toolchain.originals import scratch_folder

_STATEMENTS = (
    "a = b * {k}.0 + c",
    "where (a > {k}) b = sqrt(a)",
    "c(2:) = c(:size(c) - 1) + {k}",
    "total = total + sum(a * b) / {k}",
    "b = clipped(a, {k}.0)",
)
_HEAD = """module work
  implicit none
contains
  elemental real function clipped(x, limit)
    real, intent(in) :: x, limit
    clipped = x
    if (x > limit) clipped = limit
  end function clipped
"""


def program(sites: int, sites_each: int) -> str:
    """Ten lines to a site, in subroutines of `sites_each` sites."""
    lines, calls = [_HEAD], []
    for first in range(0, sites, sites_each):
        calls.append(f"  call step{first}(a, b, c, total)")
        lines += [
            f"  subroutine step{first}(a, b, c, total)",
            "    real :: a(:), b(:), c(:), total",
        ]
        for k in range(first + 1, min(first + sites_each, sites) + 1):
            lines.append("    " + _STATEMENTS[k % len(_STATEMENTS)].format(k=k))
            lines += [f"    total = total / {k + n}.5 + 1" for n in range(9)]
        lines.append("  end subroutine")
    main = [
        "program main",
        "  use work",
        "  real :: a(9000) = 1, b(9000) = 2, c(9000) = 3, total = 0",
    ]
    return "\n".join([*lines, "end module work", *main, *calls, "  print *, total", "end", ""])


def cpu_seconds(command: list[str], folder: Path) -> float:
    """Of the command and all that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime


def compile_seconds(text: str, command: str = "compile") -> float:
    with scratch_folder() as scratch:
        (scratch / "main.f90").write_text(text)
        return cpu_seconds([sys.executable, "-m", "esharp", command, "main.f90"], scratch)


def show_loops(size: int) -> None:
    print(f"{'start-up':<22}{compile_seconds(SHAPES['independent'](1), 'explain'):>6.1f} s")
    for name, shape in SHAPES.items():
        print(f"{name:<22}{compile_seconds(shape(size), 'explain'):>6.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=2000)
    parser.add_argument("--sites-each", type=int, default=20, help="to a subroutine; default: 20")
    parser.add_argument("--loops", type=int, nargs="?", const=2000, metavar="STATEMENTS")
    arguments = parser.parse_args()
    if arguments.loops:
        show_loops(arguments.loops)
        return
    compile_seconds(program(1, 1))  # so that neither is charged for compiling the runtime
    times = []
    for sites in (arguments.sites // 10, arguments.sites):
        text = program(sites, arguments.sites_each)
        times.append(compile_seconds(text))
        print(f"{text.count(chr(10)):>7} lines {sites:>6} sites {times[-1]:>7.1f} s", flush=True)
    print(f"ratio {times[1] / times[0]:.1f}")


if __name__ == "__main__":
    main()
