"""Starts a program that was built with --distribute on several ranks of this machine."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from esharp.errors import EsharpError
from esharp.options import Options
from esharp.toolchain.compiler import find_compiler
from esharp.toolchain.mpi import find_mpi

# Open MPI refuses to start as root, as in a container, and would give each rank only one core.
_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


@dataclass(frozen=True)
class Launch:
    launcher: Path
    ranks: int

    def arguments(self, executable: Path, own: Sequence[str] = ()) -> list[str]:
        """Those of the launcher. Other nodes might not see the executable."""
        return ["-host", f"localhost:{self.ranks}", "-np", str(self.ranks), str(executable), *own]

    @property
    def settings(self) -> dict[str, str]:
        return {name: value for name, value in _DEFAULTS.items() if name not in os.environ}


def local_launch(options: Options, ranks: int) -> Launch:
    if not options.distribute:
        raise EsharpError("--ranks needs --distribute")
    mpi = find_mpi(find_compiler(options.march))
    if mpi.launcher is None:
        raise EsharpError(f"there is no mpirun or mpiexec beside {mpi.wrapper}")
    return Launch(Path(mpi.launcher), ranks)
