"""What the build machine offers generated code: a vector width and vector maths."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from esharp.options import Machine
from esharp.toolchain.compiler import Compiler

_AVX512 = {"__AVX512F__", "__AVX512VL__", "__AVX512DQ__", "__AVX512BW__"}
# The letter that follows _ZGV names the instruction set.
_X86_LETTERS = {16: "b", 32: "bd", 64: "bde"}


def probe_machine(compiler: Compiler) -> Machine:
    macros = compiler.macros.keys()
    vector_bytes = 64 if macros >= _AVX512 else 32 if "__AVX2__" in macros else 16
    if "__x86_64__" in macros:
        letters = _X86_LETTERS[vector_bytes]
    else:
        letters = "n" if "__aarch64__" in macros else ""
    linked = vector_math_symbols(compiler)
    usable = frozenset(x for x in linked | _of_this_system() if x[len("_ZGV")] in letters)
    return Machine(vector_bytes, usable, usable - linked)


def vector_math_symbols(compiler: Compiler) -> frozenset[str]:
    """All that the libmvec of this compiler exports; none if it has no libmvec."""
    return _exported(os.fsdecode(compiler.run("-print-file-name=libmvec.so")).strip())


def _of_this_system() -> frozenset[str]:
    """The compiler of `esharp setup` links to an older libmvec than most systems have."""
    with suppress(OSError):
        if libc := re.search(
            rb" (/.*)/libc[-.][\w.]*$", Path("/proc/self/maps").read_bytes(), re.M
        ):
            return _exported(os.fsdecode(libc[1] + b"/libmvec.so.1"))
    return frozenset()


@cache
def _exported(library: str) -> frozenset[str]:
    if not os.path.isabs(library) or not os.path.isfile(library):
        return frozenset()
    # Its string table holds each name between NULs, which is quicker to search than to run nm.
    names = re.findall(rb"_ZGV[a-z]N\d+[a-z\d]+_[a-z\d]+(?=\0)", Path(library).read_bytes())
    return frozenset(name.decode() for name in names)
