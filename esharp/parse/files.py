"""A file as a list of lines, each with its origin: decoded, preprocessed, and with its INCLUDEs."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Sequence

from esharp.ir.source import Location, SourceError
from esharp.options import STANDARD_DIALECT, Dialect
from esharp.parse import limits

Line = tuple[str, Location]

_FIXED_SUFFIXES = {".f", ".for", ".ftn", ".fpp"}
_PREPROCESSED_SUFFIXES = {".F", ".FOR", ".FTN", ".FPP", ".fpp", ".F90", ".F95", ".F03", ".F08"}
_MARKER = re.compile(r'#\s*(?:line\s+)?([0-9]{1,9})\s+"((?:[^"\\]|\\.)*)"(.*)')
_INCLUDED_NAME = r"""[ \t]*(?:"([^"]*)"|'([^']*)')[ \t]*(?:!.*)?"""
_FREE_INCLUDE = re.compile(r"[ \t]*include" + _INCLUDED_NAME, re.I)
_FIXED_INCLUDE = re.compile(r"[ \t]*" + r"[ \t]*".join("include") + _INCLUDED_NAME, re.I)
# What starts a line that is code under -fopenmp, and else a comment.
_FREE_CONDITIONAL = re.compile(r"([ \t]*)!\$(?=[ \t&]|$)")
_FIXED_CONDITIONAL = re.compile(r"()[!cC*]\$(?=[ 0-9]{3}|[ 0-9]{0,2}\t)")
_TOO_LARGE = f"is larger than the limit of {limits.SOURCE_BYTES >> 20} MiB"


def is_fixed_form(path: str, dialect: Dialect = STANDARD_DIALECT) -> bool:
    by_suffix = os.path.splitext(path)[1].lower() in _FIXED_SUFFIXES
    return by_suffix if dialect.is_fixed is None else dialect.is_fixed


def needs_preprocessor(path: str, dialect: Dialect) -> bool:
    by_suffix = os.path.splitext(path)[1] in _PREPROCESSED_SUFFIXES
    return by_suffix if dialect.is_preprocessed is None else dialect.is_preprocessed


class FileReader:
    """Reads one source file, and notes in `included` the other files that this takes."""

    def __init__(self, path: str, include_dirs: Sequence[str], dialect: Dialect) -> None:
        self.included: list[str] = []
        self._path = path
        self._folders = [os.path.dirname(path), *include_dirs]
        self._dialect = dialect
        self._is_fixed = is_fixed_form(path, dialect)
        self._lines: list[Line] = []
        self._size = 0

    def read(self, preprocess: Callable[[str], bytes] | None) -> list[Line]:
        content = _read_bytes(self._path)
        if preprocess and needs_preprocessor(self._path, self._dialect):
            content = preprocess(self._path)
        self._add(self._path, content, (os.path.realpath(self._path),))
        return self._lines

    def _add(self, path: str, content: bytes, open_files: tuple[str, ...]) -> None:
        self._size += len(content)
        if self._size > limits.SOURCE_BYTES:
            raise SourceError(f"{self._path}: with what it includes, the file {_TOO_LARGE}")
        if b"\n" not in content and b"\r" in content.rstrip():
            raise SourceError(f"{path}: its lines end in CR alone; save it with LF or CRLF")
        text = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"").decode("latin-1")
        number = 0
        for line in text.removesuffix("\n").split("\n"):
            number += 1
            if line.startswith("#"):  # gfortran skips any such line that is not a marker
                if marker := _MARKER.match(line):
                    number, path = (
                        int(marker[1]) - 1,
                        _file_name(re.sub(r"\\(.)", r"\1", marker[2])),
                    )
                    if "1" in marker[3].split() and not path.startswith("<"):
                        self.included.append(path)
                continue
            location = Location(path, number)
            conditional = _FIXED_CONDITIONAL if self._is_fixed else _FREE_CONDITIONAL
            if self._dialect.openmp and (found := conditional.match(line)):
                line = f"{found[1]}  {line[found.end() :]}"
            if self._is_fixed:
                include = _FIXED_INCLUDE.fullmatch(line[: self._dialect.fixed_columns])
            else:
                include = _FREE_INCLUDE.fullmatch(line)
            if include:
                self._include(_file_name(include[1] or include[2] or ""), location, open_files)
            else:
                self._lines.append((line, location))

    def _include(self, name: str, location: Location, open_files: tuple[str, ...]) -> None:
        folders = [*self._folders, os.path.dirname(location.file)]
        path = next(filter(os.path.isfile, (os.path.join(each, name) for each in folders)), None)
        if path is None:
            raise SourceError(f"{location}: cannot find the included file '{name}'")
        real_path = os.path.realpath(path)
        if real_path in open_files:
            raise SourceError(f"{location}: '{name}' includes itself")
        if len(open_files) > limits.INCLUDE_DEPTH:
            raise SourceError(f"{location}: INCLUDE nests past the limit of {limits.INCLUDE_DEPTH}")
        if len(self.included) >= limits.INCLUDE_COUNT:
            raise SourceError(f"{location}: past the limit of {limits.INCLUDE_COUNT} INCLUDE lines")
        self.included.append(path)
        self._add(path, _read_bytes(path), (*open_files, real_path))


def _file_name(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


def _read_bytes(path: str) -> bytes:
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            raise SourceError(f"{path}: is a directory, not a source file")
        if not stat.S_ISREG(mode):  # a pipe would block, and gfortran must read it too
            raise SourceError(f"{path}: is not a regular file")
        with open(path, "rb") as file:
            content = file.read(limits.SOURCE_BYTES + 1)
    except FileNotFoundError:
        raise SourceError(f"{path}: no such file") from None
    except OSError as error:
        raise SourceError(f"{path}: cannot read the file: {error.strerror}") from None
    if len(content) > limits.SOURCE_BYTES:
        raise SourceError(f"{path}: the file {_TOO_LARGE}")
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise SourceError(f"{path}: the file is UTF-16; save it as UTF-8")
    if b"\0" in content:
        line = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise SourceError(f"{path}:{line}: the file is binary or UTF-16, not text (a NUL byte)")
    return content
