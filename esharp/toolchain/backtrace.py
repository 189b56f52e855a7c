"""Gets libbacktrace, with which the profile reads a program's symbols and lines.

Each gcc is built with it. Some install it as a library, and the others have it inside their static
libgfortran, which prints backtraces with it.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from esharp.toolchain import elf
from esharp.toolchain.compiler import CommandFailed, Compiler

_ARCHIVES = ("libbacktrace.a", "libgfortran.a")
_WANTED = ("backtrace_create_state", "backtrace_pcinfo", "backtrace_syminfo")
# See the end of runtime/profile/symbols.c.
_REDIRECTED = ("dl_iterate_phdr", "open", "__fxstat", "__lxstat")


def backtrace_objects(compiler: Compiler, folder: Path) -> list[Path]:
    """One object, which it writes in `folder`; or none, if this compiler has no usable library."""
    output = folder / "backtrace.o"
    for name in _ARCHIVES:
        with suppress(CommandFailed):
            archive = os.fsdecode(compiler.run(f"-print-file-name={name}")).strip()
            wanted = (f"-Wl,-u,{each}" for each in _WANTED)
            compiler.run("-r", "-nostdlib", "-Wl,-S", *wanted, archive, "-o", output)
            # A shared library must be able to hold it.
            compiler.run("-shared", "-nostdlib", "-Wl,-z,text", output, "-o", folder / "trial.so")
            content = output.read_bytes()
            if elf.global_definitions(content).issuperset(_WANTED):
                ours = {each: f"es_backtrace_{each}" for each in _REDIRECTED}
                output.write_bytes(elf.with_private_names(content, ours))
                return [output]
    return []
