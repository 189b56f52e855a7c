"""Where compilers and our own folders are. The driver asks at each start, so it imports little."""

from __future__ import annotations

import os
from collections.abc import Iterator

from esharp.errors import EsharpError

OLDEST_VERSION = 12
DRIVER = "esharp-gfortran"
# The compilers that drivers above this process chose. One of them led back here, as mpif90 may.
CALLERS = "ESHARP_CALLERS"
_NAMES_ON_PATH = ("gfortran", *(f"gfortran-{major}" for major in range(20, OLDEST_VERSION - 1, -1)))


def user_folder(variable: str, xdg_variable: str, under_home: str) -> str:
    """The folder that `variable` names, or else esharp's own under the XDG base folder."""
    if chosen := os.environ.get(variable):
        return chosen
    return os.path.join(
        os.environ.get(xdg_variable) or os.path.expanduser(f"~/{under_home}"), "esharp"
    )


def managed_compiler_name() -> str:
    """A link to gfortran that `esharp setup` makes last, so half an installation is never found."""
    data = user_folder("ESHARP_DATA_DIR", "XDG_DATA_HOME", ".local/share")
    return os.path.join(data, "toolchain", "bin", DRIVER)


def named_compiler() -> str | None:
    """What ESHARP_FC names, unless that is our own driver."""
    named = os.environ.get("ESHARP_FC")
    path = next(_programs(named), None) if named else None
    if named and path is None:
        raise EsharpError(f"compiler not found: ESHARP_FC names {named!r}")
    return None if path is None or _is_driver(path) else path


def candidate_compilers() -> Iterator[str]:
    """That of `esharp setup`, and then those on PATH."""
    for name in (managed_compiler_name(), *_NAMES_ON_PATH):
        yield from (path for path in _programs(name) if not _is_driver(path))


def _programs(name: str) -> Iterator[str]:
    folders = [""] if os.sep in name else os.get_exec_path()
    for path in (os.path.join(folder, name) for folder in folders):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            yield os.path.abspath(path)


def _is_driver(path: str) -> bool:
    return os.path.basename(os.path.realpath(path)) == DRIVER
