"""What esharp adds to a link. Its objects link without any of this: see parts.py."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from esharp.toolchain import elf
from esharp.toolchain.compiler import Compiler
from esharp.toolchain.flags import OUR_MALLOC, WRAPPED_BY_RANKS
from esharp.toolchain.mpi import Mpi, find_mpi
from esharp.toolchain.parts import program_object, ranks_object
from esharp.toolchain.remarks import REMARKS

# Before 2.34, glibc keeps threads and dlopen in libraries of their own.
SYSTEM_LIBRARIES = ("-Wl,--push-state,--as-needed", "-lm", "-ldl", "-lpthread", "-Wl,--pop-state")
TAGS = ".esharp.tags"  # a section that `build/recipes.py` fills, with one line for each object
WAITS = b" waits\n"  # ends the tag of an object whose sites wait for a body
_DISTRIBUTED = ".esharp.distributed"  # a section of each object that is compiled with --distribute
_OF_THE_RUNTIME, _OF_A_MAIN_PROGRAM = b"esharp_core_", b"_gfortran_set_args\0"


def executable_arguments(
    compiler: Compiler, inputs: Sequence[str], *, distribute: bool = False
) -> list[str]:
    """What follows these objects and libraries, to link an executable."""
    if distribute or has_distributed_main(inputs):
        return [*ranks_arguments(compiler, find_mpi(compiler)), *SYSTEM_LIBRARIES]
    return [*program_arguments(lambda: compiler, inputs), *SYSTEM_LIBRARIES]


def program_arguments(
    compiler: Callable[[], Compiler], inputs: Sequence[str], *, needs_kernels: bool = False
) -> list[str]:
    """Nothing unless the inputs hold a Fortran main program, and something that esharp compiled.

    With kernels, malloc is ours to tune. Without any, the program gets only the profile.
    """
    linked_in = without_shared(inputs)
    if not main_programs(inputs):
        return []
    if has_kernels(inputs):
        return [str(program_object(compiler())), OUR_MALLOC]
    has_remarks = not needs_kernels and any(holds(each, REMARKS.encode()) for each in linked_in)
    return [str(program_object(compiler(), has_kernels=False))] if has_remarks else []


def ranks_arguments(compiler: Compiler, mpi: Mpi) -> list[str]:
    """In place of `program_arguments`. Even with no kernel, only one rank may run the program."""
    objects = program_object(compiler), ranks_object(compiler, mpi)
    wraps = ",".join(f"--wrap={each}" for each in WRAPPED_BY_RANKS)
    return [*map(str, objects), OUR_MALLOC, f"-Wl,{wraps}", *mpi.link_flags(compiler)]


def without_shared(inputs: Sequence[str]) -> list[str]:
    return [each for each in inputs if not each.endswith(".so") and ".so." not in each[-16:]]


def main_programs(inputs: Sequence[str]) -> list[str]:
    """The objects that hold a Fortran main program."""
    objects = (each for each in without_shared(inputs) if not each.endswith(".a"))
    return [each for each in objects if holds(each, _OF_A_MAIN_PROGRAM)]


def has_kernels(inputs: Sequence[str]) -> bool:
    return any(holds(each, _OF_THE_RUNTIME) for each in without_shared(inputs))


def has_distributed_main(inputs: Sequence[str]) -> bool:
    return any(is_distributed(Path(each).read_bytes()) for each in main_programs(inputs))


def is_distributed(content: bytes) -> bool:
    return bool(elf.read_section(content, _DISTRIBUTED))


def as_distributed(content: bytes) -> bytes:
    """The object, with the mark of --distribute."""
    if not elf.is_object(content) or is_distributed(content):
        return content
    return elf.with_section(content, _DISTRIBUTED, b"\1", is_linked=False)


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
