"""Two things that binutils cannot be asked for: unique functions, and a chosen archive index."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence

_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
_SYMBOL = struct.Struct("<IBBH16x")  # name, binding and type, visibility, section
_SYMBOL_TABLE, _LOCAL, _GNU_UNIQUE = 2, 0, 10
_OS_ABI_AT, _GNU_ABI = 7, 3


def with_unique_symbols(content: bytes) -> tuple[bytes, list[str]]:
    """A 64-bit little-endian object with all that it exports made unique, and those names.

    The loader binds a unique symbol to one definition in the whole process, even among libraries
    that were opened with RTLD_LOCAL.
    """
    image, names = bytearray(content), []
    for at, name in _symbols(content):
        _, info, visibility, section = _SYMBOL.unpack_from(image, at)
        if section and info >> 4 != _LOCAL and not visibility & 3:
            image[at + 4] = _GNU_UNIQUE << 4 | info & 15
            names.append(name)
    image[_OS_ABI_AT] = _GNU_ABI
    return bytes(image), names


def undefined_symbols(content: bytes) -> set[str]:
    return {name for at, name in _symbols(content) if not _SYMBOL.unpack_from(content, at)[3]}


def _symbols(image: bytes) -> Iterator[tuple[int, str]]:
    """The offset of each entry in the table, and its name."""
    (table,), (count,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    sections = [_SECTION.unpack_from(image, table + n * _SECTION.size) for n in range(count)]
    _, first, size, strings = next(each for each in sections if each[0] == _SYMBOL_TABLE)
    for at in range(first, first + size, _SYMBOL.size):
        start = sections[strings][1] + _SYMBOL.unpack_from(image, at)[0]
        yield at, image[start : image.index(0, start)].decode("latin-1")


def archive(members: Mapping[str, tuple[bytes, Sequence[str]]]) -> bytes:
    """Each member has its content, and the only symbols for which the linker is to take it."""
    names = b"".join(f"{name}\0".encode() for _, each in members.values() for name in each)
    count = sum(len(symbols) for _, symbols in members.values())
    magic = b"!<arch>\n"
    start = len(magic) + len(_member("", bytes(4 + 4 * count) + names))
    offsets, body = [], b""
    for name, (content, symbols) in members.items():
        offsets += [start + len(body)] * len(symbols)
        body += _member(name, content)
    return magic + _member("", struct.pack(f">{1 + count}I", count, *offsets) + names) + body


def _member(name: str, content: bytes) -> bytes:
    header = f"{name + '/':<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)
