"""A private mirror of the file system for one run, and what the run has changed in it.

The mirror begins as a copy of the working folder, as far as that is small. All else is a stand-in,
which `runtime/preloaded/mirror.c` turns into a copy before the program writes to it.
"""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

STAND_IN = "/././."  # how the target of such a symbolic link starts
_MOST_ENTRIES = 2000
_MOST_BYTES = 64 << 20

Stamp = tuple[int, int]


def _stamp(path: str | Path) -> Stamp | None:
    """None unless it is a regular file."""
    with suppress(OSError):
        if stat.S_ISREG((found := os.lstat(path)).st_mode):
            return found.st_size, found.st_mtime_ns
    return None


class Mirror:
    def __init__(self, home: Path) -> None:
        """`home` is an empty folder, and its path has no symbolic link."""
        self._home, self._root = home, home / "root"
        self._working = Path.cwd()
        self._copied: dict[Path, Stamp | None] = {}
        self._entries_left, self._bytes_left = _MOST_ENTRIES, _MOST_BYTES
        self.folder = self._own(self._working)  # the run's working folder
        (home / "removed").mkdir()
        for each in reversed(self._working.parents):
            self._add_folder(each)
        folders, device = [self._working], self._working.stat().st_dev
        for folder in folders:  # grows as we go, so that the nearest files come first
            if self._entries_left <= 0:
                break
            entries = self._add_folder(folder)
            self._entries_left -= len(entries)
            for each in entries:
                with suppress(OSError):
                    found = each.lstat()
                    if stat.S_ISREG(found.st_mode):
                        self._copy(each, found.st_size)
                    elif stat.S_ISDIR(found.st_mode) and found.st_dev == device:
                        folders += [] if each == home or each.name.startswith(".") else [each]

    def _own(self, real: Path) -> Path:
        return self._root / real.relative_to("/")

    def _add_folder(self, real: Path) -> list[Path]:
        own = self._own(real)
        own.unlink(missing_ok=True)
        own.mkdir()
        entries = []
        with suppress(OSError), os.scandir(real) as listing:
            entries = [Path(each.path) for each in islice(listing, 5 * _MOST_ENTRIES)]
        for each in entries:
            target = f"{STAND_IN}{each}"
            with suppress(OSError):  # unless it is a link
                target = os.readlink(each)
                target = f"{self._root}{target}" if os.path.isabs(target) else target
            os.symlink(target, own / each.name)
        return entries[:_MOST_ENTRIES]

    def _copy(self, real: Path, size: int) -> None:
        if size <= self._bytes_left:
            self._bytes_left -= size
            own = self._own(real)
            os.replace(shutil.copy2(real, self._home / "copy"), own)
            self._copied[real] = _stamp(own)

    def changes(self) -> Iterator[tuple[str, Path | None]]:
        """The user's name for each file that the run wrote or deleted, and what it holds now."""
        removed = (each.readlink() for each in (self._home / "removed").iterdir())
        for real in {*removed, *self._copied}:
            if not os.path.lexists(self._own(real)) and real.is_file():
                yield self._name(real), None
        for folder, _, names in os.walk(self._root):
            for name in names:
                if stamp := _stamp(own := os.path.join(folder, name)):
                    real = "/" / Path(own).relative_to(self._root)
                    if stamp != (self._copied.get(real) or _stamp(real)):
                        yield self._name(real), Path(own)

    def _name(self, real: Path) -> str:
        return str(real.relative_to(self._working) if real.is_relative_to(self._working) else real)
