"""Under --distribute, shows at the link that a callee has no name for any of the program's data.

An object is *foreign* unless it was compiled with --distribute. The foreign objects are *sealed*
if they share no variable with the others, call none of them, and need no library but the system's.
The link then defines a seal for each of their functions, and of the system's, that an object asks
for: see residency/sealed_calls.py.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

from esharp.toolchain import elf
from esharp.toolchain.archives import is_archive, objects_holding
from esharp.toolchain.linking import holds, is_distributed, without_shared

_SEAL = "esharp_sealed_"  # as in esharp_launch.h
_FIND_SYMBOLS = ("dlopen", "dlmopen", "dlsym", "dlvsym")
_HAS_NO_SYMBOLS = "__gnu_lto_slim"
_SYSTEM_LIBRARY = re.compile(r"-l(?:c|m|dl|rt|pthread|gfortran|quadmath|gomp|gcc|gcc_s)")
_ADDS_CODE = re.compile(r"^(?:-l|-T|@|--?(?:library|script|specs))|\.(?:a|o|so)[\d.]*$")


def seal_arguments(inputs: Sequence[str], flags: Sequence[str]) -> list[str]:
    """For a link of these objects and libraries that has the runtime of the ranks."""
    words = (word for each in flags for word in each.split(","))
    if any(_ADDS_CODE.search(each) and not _SYSTEM_LIBRARY.fullmatch(each) for each in words):
        return []  # only the linker can find that, and it may define anything
    paths = without_shared(inputs)
    if not any(holds(each, _SEAL.encode()) for each in paths):
        return []
    # A source in C, or a script for the linker, may define anything.
    if not all(holds(each, elf.MAGIC) or is_archive(each) for each in paths):
        return []
    objects = [each for path in paths for each in objects_holding(elf.MAGIC, path)]
    if not all(map(elf.is_object, objects)):
        return []
    ours = [each for each in objects if is_distributed(each)]
    foreign = [each for each in objects if not is_distributed(each)]
    our_definitions, our_needs = _symbols(ours)
    definitions, needs = _symbols(foreign)
    functions = {name for each in foreign for name in elf.global_functions(each)}
    if _HAS_NO_SYMBOLS in definitions | our_definitions or (definitions | needs) & our_definitions:
        return []
    if (definitions - functions) & our_needs or not all(map(_is_systems, needs - definitions)):
        return []
    asked = {name.removeprefix(_SEAL) for name in our_needs if name.startswith(_SEAL)}
    callees = (asked & our_needs) - our_definitions
    sealed = sorted(each for each in callees if each in functions or _is_systems(each))
    if not sealed or _replaces_any({*sealed, *needs}, set(inputs) - set(paths)):
        return []
    return [f"-Wl,--defsym={_SEAL}{each}=esharp_seal" for each in sealed]


def _replaces_any(symbols: set[str], libraries: set[str]) -> bool:
    """A shared library of the user's may have its own `error` or `shutdown`."""
    contents = (Path(each).read_bytes() for each in libraries if holds(each, elf.MAGIC))
    return any(elf.is_elf(each) and symbols & elf.exported_symbols(each) for each in contents)


def _symbols(objects: Sequence[bytes]) -> tuple[set[str], set[str]]:
    """Those that they define, and those that they need."""
    defined = {name for each in objects for name in elf.global_definitions(each)}
    return defined, {name for each in objects for name in elf.undefined_symbols(each) if name}


def _is_systems(symbol: str) -> bool:
    if symbol.startswith("_gfortran_") or symbol == "_GLOBAL_OFFSET_TABLE_":
        return True
    try:
        ctypes.CDLL("libm.so.6")[symbol]  # which looks in the C library too
    except AttributeError:
        return False
    return symbol not in _FIND_SYMBOLS
