"""Installs conda-forge's gfortran and gcc, or its MPI, for this user, without root."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.errors import EsharpError
from esharp.toolchain.cache import locked
from esharp.toolchain.compiler import (
    NoCompiler,
    find_compiler,
    managed_compiler,
    open_compiler,
)
from esharp.toolchain.locations import OLDEST_VERSION
from esharp.toolchain.mpi import Mpi, NoMpi, ask_wrapper, find_mpi, managed_wrapper

_PACKAGES = {
    "gfortran": (f"gfortran >={OLDEST_VERSION}", "gcc"),
    # MPICH starts with no flags, and binds no rank to one core. An "external" build is empty.
    "mpicc": ("mpich >=4 h*",),
}
_BREAKS_GCC = re.compile(r"[\s%|\\:]")  # its own path goes through spec strings and search lists


def install_compiler(force: bool = False) -> tuple[str, bool]:
    """The path of a usable gfortran, and whether it was installed just now.

    Without `force`, nothing is installed where there is a usable one already.
    """
    if not force:
        try:
            return find_compiler().path, False
        except NoCompiler:  # a bad setting is another error: installing would not mend it
            pass
    _install(managed_compiler(), "gfortran")
    return open_compiler(str(managed_compiler())).path, True


def install_mpi(force: bool = False) -> tuple[Mpi, bool]:
    """As `install_compiler`, for the MPI of --distribute."""
    if not force:
        with suppress(NoMpi):
            return find_mpi(find_compiler()), False
    wrapper = managed_wrapper()
    _install(wrapper, "mpicc")
    if not (mpi := ask_wrapper(str(wrapper))):
        raise EsharpError(f"{wrapper} was installed, but does not lead to mpi.h and a library")
    return mpi, True


def _install(link: Path, program: str) -> None:
    """`link` is made last, and leads to the program."""
    prefix = link.parent.parent
    if found := _BREAKS_GCC.search(os.path.realpath(prefix)):
        raise EsharpError(
            f"cannot install in {prefix}: gcc does not work from a path with {found[0]!r} in it. "
            "Set ESHARP_DATA_DIR to another folder"
        )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.with_suffix(".lock")):
        link.unlink(missing_ok=True)
        # Downloads lie beside the prefix, so that files are linked into it and not copied.
        with TemporaryDirectory(prefix="downloads-", dir=prefix.parent) as downloads:
            _fetch(prefix, Path(downloads), program)
        link.symlink_to(program)


def _fetch(prefix: Path, downloads: Path, program: str) -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES[program],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages")

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base of their own
        raise EsharpError(f"cannot install {program} from conda-forge: {error}") from error
