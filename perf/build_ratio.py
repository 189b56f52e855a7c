"""Compares the CPU time of `esharp-gfortran -O3 -Wall -c` with gfortran's, on programs/apps.

The runtime and Python's bytecode are cached, as they are after a first build, and no kernel is.
The two compilers take turns, so that a busy machine slows both alike.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path

from compile_time import cpu_seconds

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.originals import scratch_folder

_APPS = Path(__file__).absolute().parent.parent / "programs" / "apps"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(_APPS.glob("*.f95")))
    parser.add_argument("--flags", default="-O3 -Wall", help="default: %(default)s")
    parser.add_argument("--repeat", type=int, default=3, help="the least time counts; default: 3")
    arguments = parser.parse_args()
    compilers = [find_compiler().path], [sys.executable, "-m", "esharp.cli.dropin"]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["ESHARP_OPTIONS"] = "--target cpu"

    def seconds(compiler: list[str], file: Path) -> float:
        # Kernels are cached by their file's path, so each build gets a copy of its own.
        with scratch_folder() as folder:
            shutil.copy(file, folder)
            return cpu_seconds([*compiler, *shlex.split(arguments.flags), "-c", file.name], folder)

    seconds(compilers[1], arguments.files[0])
    print(f"{'':<24}{'gfortran':>9}{'esharp':>9}{'ratio':>7}")
    rows = []
    for file in arguments.files:
        turns = [[seconds(x, file) for x in compilers] for _ in range(arguments.repeat)]
        rows.append([min(each) for each in zip(*turns, strict=True)])
        _show(file.stem, *rows[-1])
    _show("all", *map(sum, zip(*rows, strict=True)))


def _show(name: str, theirs: float, ours: float) -> None:
    print(f"{name:<24}{theirs:>7.2f} s{ours:>7.2f} s{ours / theirs:>7.1f}", flush=True)


if __name__ == "__main__":
    main()
