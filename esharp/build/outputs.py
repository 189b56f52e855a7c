"""Puts the executable and OUT.esharp/ in place, and never over something of the user's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.errors import EsharpError

MARKER = ".made-by-esharp"
_MARKER_TEXT = b"esharp made this folder, and rewrites its files at each compile.\n"
# What an earlier build for other GPUs may have left.
_GPU_FILES = ("kernels.cu", "launches.c", "procedures.json", "kernels.sm_*", "esharp_*.*h")
_SOURCE_SUFFIXES = {
    *(".f", ".for", ".ftn", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08", ".f18"),
    *(".inc", ".fi", ".fh", ".h"),
}


def listing_folder(output: str) -> Path:
    return Path(f"{output}.esharp")


def check_output(output: str, inputs: Iterable[str]) -> None:
    """Raises EsharpError unless `output` and the folder beside it are ours to write."""

    def refusal(why: str) -> EsharpError:
        return EsharpError(f"cannot write {output}: {why}. Choose another name with -o")

    path, folder = Path(output), listing_folder(output)
    if path.is_dir() or os.path.basename(output) in ("", ".", ".."):
        raise refusal("it is a directory")
    if not path.parent.is_dir():
        raise refusal(f"there is no directory {path.parent}")
    files = [Path(name) for name in inputs if os.path.exists(name)]
    if path.exists():
        if not path.is_file():
            raise refusal("it is not a regular file")
        if any(path.samefile(file) for file in files):
            raise refusal("it is a source file of this program")
    if {path.suffix.lower(), Path(os.path.realpath(path)).suffix.lower()} & _SOURCE_SUFFIXES:
        raise refusal("it has the name of a source file")
    if os.path.lexists(folder):
        if not (folder / MARKER).is_file():
            raise refusal(f"{folder} exists and esharp did not make it")
        if any(folder.samefile(file.resolve().parent) for file in files):
            raise refusal(f"{folder} holds a source file of this program")
    if not os.access(path.parent, os.W_OK):
        raise refusal(f"the directory {path.parent} is not writable")


def install_output(output: str, executable: bytes, listings: Mapping[str, bytes]) -> None:
    """Writes everything beside its place first, so that a full disk spoils nothing."""
    path, folder = Path(output), listing_folder(output)
    with TemporaryDirectory(prefix=".esharp-", dir=path.parent) as temporary:
        new_folder, new_executable = _staged(Path(temporary), listings), Path(temporary, "program")
        with open(new_executable, "wb", opener=_open_as_executable) as file:
            file.write(executable)
        _place_listings(new_folder, folder, listings)
        new_executable.replace(path)


def install_listings(output: str, listings: Mapping[str, bytes]) -> None:
    folder = listing_folder(output)
    if os.path.lexists(folder) and not (folder / MARKER).is_file():
        raise EsharpError(f"{folder} exists and esharp did not make it")
    with TemporaryDirectory(prefix=".esharp-", dir=folder.parent) as temporary:
        _place_listings(_staged(Path(temporary), listings), folder, listings)


def _staged(temporary: Path, listings: Mapping[str, bytes]) -> Path:
    new_folder = temporary / "listings"
    new_folder.mkdir()
    for name, content in {MARKER: _MARKER_TEXT, **listings}.items():
        (new_folder / name).write_bytes(content)
    return new_folder


def _place_listings(new_folder: Path, folder: Path, names: Iterable[str]) -> None:
    if folder.exists():  # file by file: the user may keep notes of their own there
        for stale in (file for each in _GPU_FILES for file in folder.glob(each)):
            stale.unlink()
        for name in names:
            (new_folder / name).replace(folder / name)
    else:
        new_folder.rename(folder)


def _open_as_executable(path: str, flags: int) -> int:
    return os.open(path, flags, 0o777)  # less the umask, as a linker does
