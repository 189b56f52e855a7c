"""Folders of build products, each named by a digest of all that it depends on."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from esharp.toolchain.locations import user_folder


def cache_root() -> Path:
    preferred = Path(user_folder("ESHARP_CACHE_DIR", "XDG_CACHE_HOME", ".cache")).absolute()
    with suppress(OSError):
        preferred.mkdir(parents=True, exist_ok=True)
        if os.access(preferred, os.W_OK | os.X_OK):
            return preferred
    return _private_temporary_folder()


def _private_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir()) / f"esharp-cache-{os.getuid()}"
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        # We run what we find here, so nobody else may be able to put it there.
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o22:
            return folder
    return Path(tempfile.mkdtemp(prefix="esharp-cache-"))


def digest(*parts: object) -> str:
    """A name for `parts`, each of which has the same `repr` from run to run."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def digest_files(files: Iterable[Path]) -> str:
    contents = hashlib.sha256()
    for file in sorted(files):
        contents.update(os.fsencode(file.name) + hashlib.sha256(file.read_bytes()).digest())
    return contents.hexdigest()


def cached_folder(kind: str, key: str, fill: Callable[[Path], object], keep: int) -> Path:
    """The entry for `key`, made by `fill` if there is none. It appears whole or not at all.

    Of each kind, the `keep` entries that were used last are kept.
    """
    shelf = cache_root() / kind
    entry = shelf / key
    if entry.is_dir():
        with suppress(OSError):
            os.utime(entry)
        return entry
    shelf.mkdir(exist_ok=True)
    with locked(shelf / f"{key}.lock"):
        if not entry.is_dir():
            _make_entry(entry, fill)
    _prune(shelf, keep)
    return entry


def _make_entry(entry: Path, fill: Callable[[Path], object]) -> None:
    staging = Path(tempfile.mkdtemp(prefix="staging.", dir=entry.parent))
    try:
        fill(staging)
        try:
            staging.rename(entry)
        except OSError:
            if not entry.is_dir():  # else another build got there first
                raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Saves concurrent builds from doing the same work. They are right without it too."""
    with path.open("a") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _prune(shelf: Path, keep: int) -> None:
    with suppress(OSError):  # another build may be pruning too
        entries = [entry for entry in shelf.iterdir() if not entry.suffix]
        entries.sort(key=lambda entry: entry.stat().st_mtime, reverse=True)
        for entry in entries[keep:]:
            # Renamed first, so that no build finds half an entry.
            shutil.rmtree(entry.rename(entry.with_suffix(f".{os.getpid()}")))
