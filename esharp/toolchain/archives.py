"""Reads the objects that a file gives to a link: the members of an archive, or the file itself."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from esharp.toolchain.linking import holds

_WHOLE, _THIN = b"!<arch>\n", b"!<thin>\n"
_HEADER_BYTES, _SIZE_FIELD = 60, slice(48, 58)  # of a member


def is_archive(path: str) -> bool:
    return _magic(path) in (_WHOLE, _THIN)


def objects_holding(text: bytes, path: str) -> Iterator[bytes]:
    """The content of each object in which `text` occurs."""
    if _magic(path) == _THIN:  # it only names the files
        for name in re.findall(rb"^([^\0\n]+)/$", Path(path).read_bytes(), re.MULTILINE):
            if holds(member := os.path.join(os.path.dirname(path), os.fsdecode(name)), text):
                yield Path(member).read_bytes()
    elif holds(path, text):
        contents = _members(path) if is_archive(path) else [Path(path).read_bytes()]
        yield from (each for each in contents if text in each)


def _magic(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(len(_WHOLE))


def _members(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        file.seek(len(_WHOLE))
        while (size := file.read(_HEADER_BYTES)[_SIZE_FIELD].strip()).isdigit():
            yield file.read(int(size))
            file.read(int(size) % 2)
