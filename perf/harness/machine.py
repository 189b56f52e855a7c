"""The machine that the programs run on."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import esharp
from esharp.toolchain.compiler import find_compiler

_NUMBERED = (f"flang{new}-{major}" for major in range(30, 15, -1) for new in ("", "-new"))
_FLANG_NAMES = ("flang", "flang-new", *_NUMBERED)


def cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def two_cores() -> list[int]:
    """Two CPUs that are not threads of one core; fewer if there are none."""
    cores: dict[str, int] = {}
    for cpu in cpus():
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(cores.values())[:2]


def cpu_has(*macros: str) -> bool:
    return find_compiler("native").macros.keys() >= set(macros)


@cache
def flang() -> tuple[str, str] | None:
    """Its path and its version."""
    path = next(filter(None, map(shutil.which, _FLANG_NAMES)), None)
    return (path, _first_line(path, "--version")) if path else None


def describe() -> dict[str, str]:
    """What must be the same for two runs to go in one table."""
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    compiler = find_compiler()
    return {
        "cpu": model[1] if model else platform.machine(),
        "cpus": str(len(cpus())),
        "gfortran": " ".join([compiler.version, compiler.cpu_flag, *compiler.extra_flags]),
    }


def esharp_revision() -> str:
    folder = str(Path(esharp.__file__).parent)
    return _first_line("git", "-C", folder, "describe", "--always", "--dirty") or esharp.__version__


def _first_line(*command: str) -> str:
    with suppress(OSError):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout.partition("\n")[0]
    return ""
