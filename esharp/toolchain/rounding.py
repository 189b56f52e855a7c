"""Gives an object the runtime's own rounding functions, in place of libm's.

On x86-64 gfortran compiles NINT and ANINT to calls, wherever they stand. So it is enough to look at
what an object calls, and the user's text need not change. See `runtime/rounding.c`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from esharp.parse import Sources
from esharp.toolchain import elf, parts
from esharp.toolchain.compiler import Compiler

_FUNCTIONS = re.compile(r"l{0,2}roundf?")
_NAMED = re.compile(rf"\b{_FUNCTIONS.pattern}\b(?! *=[^>])")
_C_NAME = re.compile(rf"\d\s+'[^']*'\s+'[^']*'\s+'{_FUNCTIONS.pattern}'")  # in a module file


def may_round(text: str, flags: Sequence[str]) -> bool:
    """Whether this Fortran may call those functions, and only through the intrinsics.

    A procedure of the user's can have one of their names, with BIND(C) or -fno-underscoring.
    """
    text = text.lower()
    if "nint" not in text or "-fno-underscoring" in flags:
        return False
    return not _NAMED.search(re.sub(r"!.*", "", text))


def imports_a_namesake(sources: Sources) -> bool:
    """Whether a module gives a procedure one of those names in C, whatever its Fortran name."""
    modules = sources.imports.found.values() if sources.imports else ()
    return any("round" in x.file.body and _C_NAME.search(x.file.body) for x in modules)


def rounding_parts(compiler: Compiler, content: bytes) -> list[parts.Part]:
    """None, unless the object with this content calls one of the functions."""
    wanted = elf.undefined_symbols(content) if elf.is_elf(content) else ()
    is_called = any(map(_FUNCTIONS.fullmatch, wanted))
    return [parts.rounding_part(compiler)] if is_called and "__x86_64__" in compiler.macros else []


def with_own_rounding(compiler: Compiler, built: Path) -> bytes | None:
    """What a finished object becomes. None if it stays as it is."""
    if not (needed := rounding_parts(compiler, built.read_bytes())):
        return None
    with TemporaryDirectory(prefix="esharp-") as scratch:
        parts.join_with_parts(compiler, [built.absolute()], needed, joined := Path(scratch, "a.o"))
        return joined.read_bytes()
