"""Installs conda-forge's gfortran and gcc for this user, without root."""

from __future__ import annotations

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.errors import EsharpError
from esharp.toolchain.cache import locked
from esharp.toolchain.compiler import (
    NoCompiler,
    find_compiler,
    managed_compiler,
    managed_prefix,
    open_compiler,
)
from esharp.toolchain.locations import OLDEST_VERSION

_PACKAGES = (f"gfortran >={OLDEST_VERSION}", "gcc")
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
    prefix = managed_prefix()
    if found := _BREAKS_GCC.search(os.path.realpath(prefix)):
        raise EsharpError(
            f"cannot install in {prefix}: gcc does not work from a path with {found[0]!r} in it. "
            "Set ESHARP_DATA_DIR to another folder"
        )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.with_suffix(".lock")):
        managed_compiler().unlink(missing_ok=True)
        # Downloads lie beside the prefix, so that files are linked into it and not copied.
        with TemporaryDirectory(prefix="downloads-", dir=prefix.parent) as downloads:
            _fetch(prefix, Path(downloads))
        managed_compiler().symlink_to("gfortran")
    return open_compiler(str(managed_compiler())).path, True


def _fetch(prefix: Path, downloads: Path) -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages")

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base of their own
        raise EsharpError(f"cannot install gfortran from conda-forge: {error}") from error
