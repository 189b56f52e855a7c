"""Makes sure that the host lays out each type's bindings as the user's module file says.

gfortran keeps a type's bindings in a tree that it balances with pseudo-random numbers, and takes
the order of the type's table from that tree. Every name that it has met before draws such a number.
So a name of ours ahead of the type reorders the table, and other files then call the wrong binding.
`elemental/held_back.py` keeps sites from standing there. This file sees to the rest, and checks.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from esharp.parse.summaries.module_files import read_module_file
from esharp.toolchain.cache import digest
from esharp.toolchain.compiler import CommandFailed, Compiler

_SYMBOL = re.compile(r"(?m)^\(?\d+\s+'([^']*)'\s+'([^']*)'\s+'[^']*'\s+\d+\s+\(\s*\(")
_BINDING = re.compile(r"\(\s*\d+\s+'([a-z][^']*)'\s+\(")  # gfortran's own slots start with `_`
_OUR_MODULE = re.compile(rb"(?ms)^module esharp_intrinsics\w*$.*?^end module \w+$")


def binding_tables(paths: Iterable[str | Path]) -> str:
    """A digest of the tables that these module files define. Empty if none has an order."""
    tables = set()
    for path in paths:
        file = read_module_file(str(path))
        if file is None or "'__vtype_" not in file.body:
            continue
        own, (_, *pieces) = Path(path).stem.replace("@", "."), _SYMBOL.split(file.body)
        for name, module, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            if name.startswith("__vtype_") and module == own:
                if len(bindings := _BINDING.findall(text)) > 1:
                    tables.add((module, name, *bindings))
    return digest(sorted(tables)) if tables else ""


def compile_our_module_apart(
    compiler: Compiler, host: Path, flags: Sequence[str], cwd: Path | None
) -> None:
    """Takes the module of intrinsics from the head of the host. It has no code."""
    text = host.read_bytes()
    if found := _OUR_MODULE.search(text):
        (alone := host.with_name("intrinsics.f90")).write_bytes(found[0] + b"\n")
        compiler.run(*flags, "-fsyntax-only", alone, cwd=cwd)
        host.write_bytes(text.replace(found[0], b"\n" * found[0].count(b"\n"), 1))


def check_binding_tables(wanted: str, flags: Sequence[str]) -> None:
    """`flags` are those that the host has just been compiled with."""
    folder = [flags[at + 1] for at, each in enumerate(flags) if each == "-J"][-1]
    if binding_tables(os.path.join(folder, each) for each in os.listdir(folder)) != wanted:
        raise CommandFailed("error: its types' bindings are not in the order of the module file")
