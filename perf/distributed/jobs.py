"""Builds programs for one MPI, and runs them on ranks of this machine."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness import builds, measure
from harness.programs import PERF
from harness.sections import Contender

from esharp import EsharpError
from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.mpi import ask_wrapper

HERE = Path(__file__).absolute().parent
_FOLDERS = {"openmpi": ("ESHARP_MPI_BIN", "mpi"), "mpich": ("ESHARP_MPICH_BIN", "mpich")}
# Ranks share memory. None is bound, or the two threads of a rank would have one core.
_LAUNCH_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "HYDRA_IFACE": "lo",
}

RankFigures = Mapping[str, float]  # an item of the profile's `ranks`


@dataclass(frozen=True)
class Job:
    executable: Path
    ranks: int = 0  # with none, there is no launcher
    threads: int = 1
    arguments: tuple[object, ...] = ()

    @property
    def name(self) -> str:
        ranks = f"{self.ranks} ranks" if self.ranks else "no launcher"
        return " ".join(map(str, [self.executable.name, *self.arguments])) + f", {ranks}"

    @property
    def alone(self) -> Job:
        return replace(self, ranks=0)


class Jobs:
    """All that it makes goes in `scratch`."""

    def __init__(self, mpi: str, scratch: Path) -> None:
        wrapper = Path(mpi).absolute()
        if mpi in _FOLDERS:
            variable, folder = _FOLDERS[mpi]
            own = PERF.parent / "build" / folder / "bin"
            wrapper = Path(os.environ.get(variable) or own).absolute() / "mpicc"
        found = ask_wrapper(str(wrapper))
        if not found or not found.launcher:
            raise EsharpError(
                f"{wrapper} is not an mpicc with an mpirun beside it. "
                "scripts/mpi-env installs Open MPI, and scripts/mpich-env MPICH"
            )
        self._mpi, self._launcher, self.scratch = found, Path(found.launcher), scratch

    def build(self, source: Path, *, distribute: bool = True) -> Path:
        executable = self.scratch / (source.stem + ("" if distribute else "-plain"))
        tell(f"building {executable.name}")
        options, settings = ["--distribute"] * distribute, {"ESHARP_MPICC": self._mpi.wrapper}
        builds.timed_compile(source, executable, *options, settings=settings)
        return executable

    def build_peer(self, source: Path) -> Path:
        """With gfortran alone. mpif.h suits any version of it, but declares no interfaces."""
        compiler, executable = find_compiler(), self.scratch / source.stem
        wrapper = Path(self._mpi.wrapper)
        mpifort = wrapper.with_name(wrapper.name.replace("mpicc", "mpifort"))
        flags = "-O3", compiler.cpu_flag, "-fallow-argument-mismatch", "-w"
        settings = dict.fromkeys(("OMPI_FC", "MPICH_FC"), compiler.path)
        command = [str(mpifort), *flags, str(source), "-o", str(executable)]
        builds.run_tool(command, self.scratch, settings)
        return executable

    def library(self, name: str) -> Path:
        """One of the C files in this folder, for LD_PRELOAD."""
        made = self.scratch / f"{name}.so"
        if not made.exists():
            flags = "-O2", "-shared", "-fPIC", "-Wl,--as-needed", *self._mpi.compile_flags
            find_compiler().run(*flags, HERE / f"{name}.c", "-ldl", "-o", made)
        return made

    def run(self, job: Job, settings: Mapping[str, str] | None = None) -> measure.Run:
        tell(job.name)
        command, words = job.executable, list(map(str, job.arguments))
        if job.ranks:
            command, words = self._launcher, ["-np", str(job.ranks), str(command), *words]
        contender = Contender(job.name, job.threads, on_two_cores=True)
        settings = {**_LAUNCH_SETTINGS, **os.environ, **(settings or {})}
        run = measure.launch(command, words, contender, self.scratch, settings)
        if run.status:
            raise EsharpError(f"{job.name}: status {run.status}\n{os.fsdecode(run.stderr)}".strip())
        return run

    def clocked(
        self, job: Job, *preloaded: Path, settings: Mapping[str, str] | None = None
    ) -> tuple[measure.Run, float]:
        """With the seconds from the start of the main program to its end."""
        report = self.scratch / "clock"
        report.unlink(missing_ok=True)
        libraries = ":".join(map(str, [self.library("clock"), *preloaded]))
        own = {"LD_PRELOAD": libraries, "CLOCK_REPORT": str(report)}
        run = self.run(job, {**own, **(settings or {})})
        if not report.exists():
            raise EsharpError(f"{job.name}: the clock needs a shared libgfortran")
        return run, float(report.read_text())

    def profiled(self, job: Job) -> tuple[measure.Run, list[RankFigures]]:
        report = self.scratch / "profile.json"
        report.unlink(missing_ok=True)
        run = self.run(job, {"ESHARP_PROFILE": str(report)})
        if not report.exists():
            raise EsharpError(f"{job.name}: it wrote no profile")
        return run, json.loads(report.read_text())["ranks"]


def require_same(job: Job, output: bytes, expected: bytes) -> None:
    if output != expected:
        raise EsharpError(f"{job.name}: its output is {output!r}, not {expected!r}")


def tell(news: str) -> None:
    if sys.stderr.isatty():
        print(news, file=sys.stderr)
