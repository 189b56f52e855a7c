"""Builds and runs the small C and Fortran programs that test the runtime."""

from __future__ import annotations

import functools
import os
import platform
import resource
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

import pytest

from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.flags import OUR_MALLOC, OUR_TEAM
from esharp.toolchain.runtime import (
    CPU_CHECK,
    HEADERS,
    MATMUL,
    ONLY_IN_PROGRAMS,
    RUNTIME_SOURCES,
    core_sources,
)

PROGRAMS = Path(__file__).parent / "programs"
THREAD_COUNTS = (1, 2, 3, 7, 128)
WARNINGS = ("-Wall", "-Wextra", "-Werror")

_ON_X86 = platform.machine() == "x86_64"
IDLE_MACHINE = '-DES_LOAD_FILE="/dev/null"'  # whatever else runs beside the tests
NATIVE = "-march=native" if _ON_X86 else "-mcpu=native"
_CPU_FEATURES = {
    "-march=x86-64-v3": {"avx2", "bmi2", "fma", "movbe"},
    "-march=x86-64-v2": {"sse4_2", "popcnt"},
    "-march=x86-64": {"sse2"},
}
_OUR_SETTINGS = ("ESHARP_", "OMP_", "GOMP_")


def skip_unless_cpu_runs(flag: str) -> None:
    needed = _CPU_FEATURES.get(flag)
    if needed and not (_ON_X86 and needed <= set(Path("/proc/cpuinfo").read_text().split())):
        pytest.skip(f"this CPU cannot run {flag}")


def gfortran(folder: Path, *arguments: str | Path) -> None:
    """gfortran compiles C too, and knows where ISO_Fortran_binding.h is."""
    command = [find_compiler().path, f"-I{RUNTIME_SOURCES}", f"-I{HEADERS}", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def compile_runtime(folder: Path, sources: Iterable[Path], *flags: str) -> list[Path]:
    objects = []
    for source in sources:
        objects.append(folder / f"{source.name}.o")
        gfortran(folder, "-O2", *WARNINGS, *flags, "-c", source, "-o", objects[-1])
    return objects


class Builder:
    """Compiles the runtime once, and each program once for each set of flags."""

    def __init__(self, folders: pytest.TempPathFactory) -> None:
        self._folders = folders
        self._runtime = folders.mktemp("runtime")
        sources = [*core_sources(), MATMUL, CPU_CHECK, *ONLY_IN_PROGRAMS]
        self.objects = compile_runtime(self._runtime, sources, NATIVE, IDLE_MACHINE)
        self.program = functools.cache(self._program)

    def _program(self, name: str, *flags: str, rebuilt: str | None = None) -> Path:
        """`rebuilt` names a file of the runtime that is compiled with `flags` too."""
        folder = self._folders.mktemp("program")
        objects = [path for path in self.objects if path.stem != rebuilt]
        if rebuilt:
            objects += compile_runtime(folder, RUNTIME_SOURCES.rglob(rebuilt), *flags)
        sources = [PROGRAMS / name, PROGRAMS / "sites.c"]
        options = ["-O1", "-fopenmp", f"-Wl,{OUR_TEAM}", OUR_MALLOC, f"-I{self._runtime}", *flags]
        gfortran(folder, *options, *sources, *objects, "-o", "program")
        return folder / "program"


def run(
    *command: str | Path | int,
    threads: int | str | None = None,
    settings: Mapping[str, str] | None = None,
    limits: Mapping[int, int] | None = None,
    cpus: int | None = None,
    cwd: Path | None = None,
    adapts: bool = False,
) -> subprocess.CompletedProcess[str]:
    """Unless the team `adapts`, large work takes all the threads, however few the CPUs are."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_OUR_SETTINGS)}
    environment["OMP_WAIT_POLICY"] = "passive"  # tests share the machine with each other
    environment["ESHARP_EXACT_THREADS"] = "0" if adapts else "1"
    environment.update(settings or {})
    if threads is not None:
        environment["ESHARP_NUM_THREADS"] = str(threads)

    def restrict() -> None:
        for kind, soft in (limits or {}).items():
            resource.setrlimit(kind, (soft, resource.getrlimit(kind)[1]))
        if cpus:
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cpus])

    return subprocess.run(
        [str(word) for word in command],
        env=environment,
        cwd=cwd,
        preexec_fn=restrict if limits or cpus else None,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=120,
        check=False,
    )


def output(done: subprocess.CompletedProcess[str]) -> str:
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout.strip()
