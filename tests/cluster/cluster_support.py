"""Builds programs with --distribute, and runs them on ranks of this machine under two MPIs.

    @on_each_mpi
    def test_heat(tmp_path, mpi):
        executable = build(SOURCE, mpi, "--always-parallel", folder=tmp_path)
        assert run(executable, mpi, 3).stdout == gfortran_output(SOURCE)

Open MPI's ranks talk through TCP on the loopback device, and share no memory. MPICH's share memory,
and spin while they wait, so they are slow where they outnumber the cores.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import ROOT, SECONDS, Source, file_of


@dataclass(frozen=True)
class Mpi:
    name: str
    folder: Path  # of its mpicc and its mpirun
    launch_settings: tuple[tuple[str, str], ...]

    @property
    def settings(self) -> dict[str, str]:
        """With these, esharp builds for this MPI, and its mpirun starts up to 16 ranks."""
        if not (self.folder / "mpicc").exists():
            pytest.skip(f"needs {self.name}; see scripts/mpi-env and scripts/mpich-env")
        return {"ESHARP_MPICC": str(self.folder / "mpicc"), **dict(self.launch_settings)}

    def command(self, executable: Path | str, ranks: int, args: Sequence[str] = ()) -> list[str]:
        """It needs `settings` in its environment."""
        return [str(self.folder / "mpirun"), "-np", str(ranks), str(executable), *args]


def _folder(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or ROOT / "build" / name / "bin").absolute()


OPEN_MPI = Mpi(
    "openmpi",
    _folder("ESHARP_MPI_BIN", "mpi"),
    (
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        ("OMPI_MCA_plm", "isolated"),  # so that it needs no ssh
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,tcp"),
        ("OMPI_MCA_btl_tcp_if_include", "lo"),
        ("OMPI_MCA_coll", "^sm"),
        ("OMPI_MCA_osc", "pt2pt"),
    ),
)
MPICH = Mpi("mpich", _folder("ESHARP_MPICH_BIN", "mpich"), (("HYDRA_IFACE", "lo"),))
on_each_mpi = pytest.mark.parametrize("mpi", [OPEN_MPI, MPICH], ids=lambda each: each.name)


def esharp(
    *words: str | Path, cwd: Path, env: Mapping[str, str] | None = None, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Runs the command of this checkout."""
    settings = {"PYTHONPATH": str(ROOT), **(env or {})}
    return _finished([sys.executable, "-m", "esharp", *map(str, words)], cwd, settings, stdin)


def build(source: Source, mpi: Mpi, *options: str, folder: Path) -> Path:
    """Builds in a new folder under `folder`, with --fp strict unless `options` say otherwise."""
    own = Path(tempfile.mkdtemp(prefix="build-", dir=folder))
    words = "--distribute", "--fp", "strict", *options, file_of(source, own).absolute()
    done = esharp("compile", *words, "-o", "program", cwd=own, env=mpi.settings)
    assert done.returncode == 0, done.stderr
    return own / "program"


def run(
    executable: Path,
    mpi: Mpi,
    ranks: int,
    *,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    args: Sequence[str] = (),
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Runs in the executable's folder, with one thread to a rank. 0 ranks means no launcher."""
    command = mpi.command(executable, ranks, args) if ranks else [str(executable), *args]
    settings = {**mpi.settings, "ESHARP_NUM_THREADS": "1", **(env or {})}
    done = _finished(command, executable.parent, settings, stdin)
    assert not check or done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"
    return done


def _finished(
    command: Sequence[str], cwd: Path, settings: Mapping[str, str], stdin: str
) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode("latin-1"))
        given.seek(0)
        with subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, "OMP_WAIT_POLICY": "passive", **settings},
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="latin-1",
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=SECONDS)
            finally:
                process.terminate()  # a launcher that is killed outright leaves its ranks running
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
