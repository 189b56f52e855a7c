"""Reads and amends 64-bit little-endian object files.

binutils cannot be asked to put the sections of a finished object into a COMDAT group, and the
rest is too little to start a process for.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from mmap import mmap
from typing import NamedTuple

MAGIC = b"\x7fELF"
_SECTION = struct.Struct("<IIQQQQII16x")
_SYMBOL = struct.Struct("<IBBH8xQ")
_FLAGS_AT, _OFFSET_AT = 8, 24  # in a section's header
_DATA, _SYMBOL_TABLE, _RELOCATIONS, _NOTE, _DYNAMIC_SYMBOLS, _GROUP = 1, 2, 4, 7, 11, 17
_MOST_SECTIONS = 0xFEFF  # that the file's header can count
_IS_LOADED, _IS_IN_GROUP, _IS_EXCLUDED = 0x2, 0x200, 0x80000000
_LOCAL, _WEAK, _DEFAULT, _HIDDEN = 0, 2, 0, 2
_VARIABLE, _FUNCTION, _COMMON = 1, 2, 0xFFF2
_UNWIND_TABLES = (".eh_frame", ".sframe")  # a linker drops the entries of dropped code by itself


class _Section(NamedTuple):
    header_at: int
    name_at: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int


class _Symbol(NamedTuple):
    entry_at: int
    name: str
    binding: int
    type: int
    section: int
    size: int

    @property
    def is_defined(self) -> bool:
        return self.section != 0


def undefined_symbols(content: bytes) -> set[str]:
    return {each.name for each in _symbols(content) if not each.is_defined}


def global_definitions(content: bytes) -> set[str]:
    return {each.name for each in _symbols(content) if each.is_defined and each.binding != _LOCAL}


def global_functions(content: bytes) -> set[str]:
    defined = (each for each in _symbols(content) if each.is_defined and each.binding != _LOCAL)
    return {each.name for each in defined if each.type == _FUNCTION}


def exported_symbols(library: bytes) -> set[str]:
    return {each.name for each in _symbols(library, _DYNAMIC_SYMBOLS) if each.is_defined}


def variable_sizes(content: bytes, *, with_common: bool) -> list[int]:
    variables = (each for each in _symbols(content) if each.is_defined and each.type == _VARIABLE)
    return [each.size for each in variables if with_common or each.section != _COMMON]


def with_all_in_group(content: bytes) -> bytes:
    """The object's first group, widened to all of its code and data."""
    image, sections = bytearray(content), _sections(content)
    group = next(each for each in sections if each.type == _GROUP)
    names = _section_names(content, sections)
    added = [
        number
        for number, each in enumerate(sections)
        if each.flags & (_IS_LOADED | _IS_IN_GROUP) == _IS_LOADED
        and each.type != _NOTE
        and _string(content, names, each.name_at) not in _UNWIND_TABLES
    ]
    added += [n for n, x in enumerate(sections) if x.type == _RELOCATIONS and x.info in added]
    for each in (sections[number] for number in added):
        struct.pack_into("<Q", image, each.header_at + _FLAGS_AT, each.flags | _IS_IN_GROUP)
    _extend(image, group, struct.pack(f"<{len(added)}I", *added))
    return bytes(image)


def with_private_names(content: bytes, new_names: Mapping[str, str]) -> bytes:
    """These symbols are renamed, and made weak and hidden."""
    image, added = bytearray(content), bytearray()
    _, strings = _symbol_tables(content)
    for each in _symbols(content):
        if each.binding != _LOCAL and each.name in new_names:
            entry = strings.size + len(added), _WEAK << 4 | each.type, _HIDDEN
            struct.pack_into("<IBB", image, each.entry_at, *entry)
            added += f"{new_names[each.name]}\0".encode("latin-1")
    _extend(image, strings, bytes(added))
    return bytes(image)


def with_local_names(content: bytes, rename: Callable[[str], str]) -> bytes:
    """Each local function gets the name that `rename` gives for it."""
    image, added = bytearray(content), bytearray()
    _, strings = _symbol_tables(content)
    for each in (x for x in _symbols(content) if (x.binding, x.type) == (_LOCAL, _FUNCTION)):
        struct.pack_into("<I", image, each.entry_at, strings.size + len(added))
        added += f"{rename(each.name)}\0".encode("latin-1")
    _extend(image, strings, bytes(added))
    return bytes(image)


def with_all_exported(content: bytes) -> bytes:
    image = bytearray(content)
    for each in _symbols(content):
        if each.is_defined and each.binding != _LOCAL:
            image[each.entry_at + 5] = _DEFAULT
    return bytes(image)


def is_elf(content: bytes | mmap) -> bool:
    """Of the one kind that we read."""
    return content[:6] == MAGIC + b"\x02\x01"


def is_object(content: bytes) -> bool:
    """As opposed to a program or a shared library."""
    return is_elf(content) and content[16:18] == b"\1\0"


def with_section(content: bytes, name: str, data: bytes, *, is_linked: bool) -> bytes:
    """With one more section, which no program loads. A linker drops it unless it `is_linked`."""
    image, sections = bytearray(content), _sections(content)
    if len(sections) >= _MOST_SECTIONS:
        return content
    names = _section_names(content, sections)
    _extend(image, names, f"{name}\0".encode())
    table = image[sections[0].header_at : sections[-1].header_at + _SECTION.size]
    entry = names.size, _DATA, 0 if is_linked else _IS_EXCLUDED, 0, len(image), len(data)
    table += struct.pack("<IIQQQQIIQQ", *entry, 0, 0, 1, 0)
    image += data + bytes(-(len(image) + len(data)) % 8)
    struct.pack_into("<Q", image, 40, len(image))
    struct.pack_into("<H", image, 60, len(sections) + 1)
    return bytes(image + table)


def read_section(content: bytes | mmap, name: str) -> bytes:
    found = _section_named(content, name)
    return content[found.offset : found.offset + found.size] if found else b""


def take_section(image: mmap, name: str) -> bytes:
    """What the section holds. It is left empty."""
    data = read_section(image, name)
    if found := _section_named(image, name):
        image[found.offset : found.offset + found.size] = bytes(found.size)
        struct.pack_into("<Q", image, found.header_at + _OFFSET_AT + 8, 0)
    return data


def _section_named(content: bytes | mmap, name: str) -> _Section | None:
    if not is_elf(content) or not any(content[40:48]):  # it may have no table of sections
        return None
    sections = _sections(content)
    names = _section_names(content, sections)
    return next((x for x in sections if _string(content, names, x.name_at) == name), None)


def _section_names(content: bytes | mmap, sections: list[_Section]) -> _Section:
    number: int = struct.unpack_from("<H", content, 62)[0]
    return sections[sections[0].link if number == 0xFFFF else number]  # a large one is kept there


def _extend(image: bytearray, section: _Section, addition: bytes) -> None:
    """The section moves to the end of the file, where it has room."""
    content = image[section.offset : section.offset + section.size] + addition
    image += bytes(-len(image) % 8)
    struct.pack_into("<QQ", image, section.header_at + _OFFSET_AT, len(image), len(content))
    image += content


def _sections(content: bytes | mmap) -> list[_Section]:
    def section(number: int) -> _Section:
        at = table + number * _SECTION.size
        return _Section(at, *_SECTION.unpack_from(content, at))

    (table,), (count,) = (
        struct.unpack_from("<Q", content, 40),
        struct.unpack_from("<H", content, 60),
    )
    return list(map(section, range(count or section(0).size)))  # a large count is kept there


def _symbol_tables(content: bytes) -> tuple[_Section, _Section]:
    sections = _sections(content)
    table = next(each for each in sections if each.type == _SYMBOL_TABLE)
    return table, sections[table.link]


def _symbols(content: bytes, kind: int = _SYMBOL_TABLE) -> Iterator[_Symbol]:
    """An object that is empty or stripped may have no table."""
    sections = _sections(content)
    for table in (each for each in sections if each.type == kind):
        for at in range(table.offset, table.offset + table.size, _SYMBOL.size):
            name_at, info, _, section, size = _SYMBOL.unpack_from(content, at)
            name = _string(content, sections[table.link], name_at)
            yield _Symbol(at, name, info >> 4, info & 15, section, size)


def _string(content: bytes | mmap, strings: _Section, at: int) -> str:
    start = strings.offset + at
    return content[start : content.find(b"\0", start)].decode("latin-1")
