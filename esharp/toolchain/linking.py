"""What esharp adds to a link. Its objects link without any of this: see parts.py."""

from __future__ import annotations

import mmap
import os
from collections.abc import Sequence
from contextlib import suppress

from esharp.toolchain import elf
from esharp.toolchain.compiler import Compiler
from esharp.toolchain.flags import OUR_MALLOC
from esharp.toolchain.parts import program_object

# Before 2.34, glibc keeps threads and dlopen in libraries of their own.
SYSTEM_LIBRARIES = ("-Wl,--push-state,--as-needed", "-lm", "-ldl", "-lpthread", "-Wl,--pop-state")
TAGS = ".esharp.tags"  # a section that `build/recipes.py` fills, with one line for each object
WAITS = b" waits\n"  # ends the tag of an object whose sites wait for a body
_OF_THE_RUNTIME, _OF_A_MAIN_PROGRAM = b"esharp_core_", b"_gfortran_set_args\0"


def executable_arguments(compiler: Compiler, inputs: Sequence[str]) -> list[str]:
    """What follows these objects and libraries, to link an executable."""
    program = program_arguments(compiler) if is_our_program(inputs) else []
    return [*program, *SYSTEM_LIBRARIES]


def program_arguments(compiler: Compiler) -> list[str]:
    return [str(program_object(compiler)), OUR_MALLOC]


def is_our_program(inputs: Sequence[str]) -> bool:
    """Whether they hold kernels and a Fortran main program. Then malloc is ours to tune."""
    linked_in = [each for each in inputs if not each.endswith(".so") and ".so." not in each[-16:]]
    objects = (each for each in linked_in if not each.endswith(".a"))
    has_main = any(holds(each, _OF_A_MAIN_PROGRAM) for each in objects)
    return has_main and any(holds(each, _OF_THE_RUNTIME) for each in linked_in)


def take_tags(linked: str) -> list[bytes]:
    """Those in an executable or a shared library, which has no further use for them."""
    if not os.path.isfile(linked):
        return []
    with (
        suppress(OSError, ValueError),
        open(linked, "r+b") as file,
        mmap.mmap(file.fileno(), 0) as content,
    ):
        return elf.take_section(content, TAGS).splitlines(keepends=True)
    return []


def holds(path: str, text: bytes) -> bool:
    # The linker will say what is wrong with a file that is missing or empty.
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(text) >= 0
    return False
