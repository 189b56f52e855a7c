"""The parts of the runtime, in the form in which an object carries them.

An object holds all of the runtime that it needs, so any linker can link it with no flag of ours.
Each part is a COMDAT group, of which a link keeps one copy. The part's symbols are hidden, so each
executable and shared library uses its own, and a library can be unloaded. A digest in the names of
the group and of its symbols keeps apart the copies that are for other CPUs or of other versions.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from esharp.records import frozen
from esharp.toolchain import elf
from esharp.toolchain.backtrace import backtrace_objects
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.compiler import Compiler, run_command
from esharp.toolchain.mpi import Mpi
from esharp.toolchain.runtime import (
    CPU_CHECK,
    DEVICE_SOURCES,
    MATMUL,
    ONLY_IN_PROGRAMS,
    PROFILE_ONLY,
    RANK_SOURCES,
    ROUNDING,
    compiled_runtime,
    compiled_sources,
    runtime_version,
    sources_in,
)

# The device's part must hear of each block that our objects free. Other code is left as it is.
WRAP_FREE = ("--wrap=free", "--wrap=realloc")
# Under --distribute, it also fetches what they write out.
WRAP_OUTPUT = tuple(
    f"--wrap=_gfortran_transfer_{each}_write"
    for each in ("array", "integer", "logical", "real", "complex")
)
# The ranks hear of all frees in an executable. These names are free once the device's are private.
_FREEING = {"esharp_free": "__wrap_free", "esharp_realloc": "__wrap_realloc"}
_JOINING = Path(__file__).absolute().with_name("joining.ld")
# Zeroed data could land behind an array of the user's, more than 2 GB from the code that needs it.
_NO_ZEROED_DATA = "SECTIONS { .data 0 : { *(.data .bss COMMON) } }\n"


@frozen
class Part:
    file: Path
    key: str


def core_part(compiler: Compiler) -> Part:
    return _part(compiler, "core", compiled_runtime(compiler))


def device_part(compiler: Compiler) -> Part:
    return _part(compiler, "device", compiled_runtime(compiler, DEVICE_SOURCES), *WRAP_FREE)


def matmul_part(compiler: Compiler) -> Part:
    return _part(compiler, "matmul", compiled_sources(compiler, [MATMUL]), is_for_one_cpu=True)


def cpu_check_part(compiler: Compiler) -> Part:
    return _part(compiler, "check", compiled_sources(compiler, [CPU_CHECK]), is_for_one_cpu=True)


def rounding_part(compiler: Compiler) -> Part:
    return _part(compiler, "rounding", compiled_sources(compiler.for_any_cpu, [ROUNDING]))


def program_object(compiler: Compiler, *, has_kernels: bool = True) -> Path:
    """What only an executable with a Fortran main program gets. It is linked last."""
    sources = ONLY_IN_PROGRAMS if has_kernels else [PROFILE_ONLY]
    objects = compiled_sources(compiler.for_any_cpu, sources)
    return _with_parts(compiler, objects, [core_part(compiler)], "program.o")


def ranks_object(compiler: Compiler, mpi: Mpi) -> Path:
    """What an executable gets for --distribute. It follows the program's object."""
    flags = [*mpi.compile_flags, f"-DES_MPI_IDENTITY={mpi.identity}"]  # which keys the cache
    objects = compiled_sources(compiler.for_any_cpu, sources_in(RANK_SOURCES), flags)
    return _with_parts(compiler, objects, [device_part(compiler), core_part(compiler)], "ranks.o")


def _with_parts(compiler: Compiler, objects: Path, parts: Sequence[Part], name: str) -> Path:
    def fill(folder: Path) -> None:
        _join_runtime(compiler, objects, folder / "own.o")
        join_with_parts(compiler, [folder / "own.o"], parts, folder / name)
        (folder / name).write_bytes(elf.with_private_names((folder / name).read_bytes(), _FREEING))

    key = digest(objects.name, *(each.file.parent.name for each in parts))
    return cached_folder("parts", key, fill, keep=128) / name


def join(
    compiler: str, inputs: Iterable[str | Path], output: Path, script: Path = _JOINING
) -> None:
    """Makes one object. The linker runs alone, since mpif90 would add libraries."""
    words = [_linker(compiler), "-r", "-T", script, *inputs, "-o", output]
    run_command(list(map(str, words)), None)


@cache
def _linker(compiler: str) -> str:
    return os.fsdecode(run_command([compiler, "-print-prog-name=ld"], None)).strip()


def join_with_parts(
    compiler: Compiler, objects: Sequence[Path], parts: Sequence[Part], output: Path
) -> None:
    join(compiler.path, [*objects, *(each.file for each in parts)], output)
    new_names = {
        name: f"{name}.{part.key}"
        for part in parts
        for name in elf.global_definitions(part.file.read_bytes())
    }
    output.write_bytes(elf.with_private_names(output.read_bytes(), new_names))


def _part(
    compiler: Compiler, name: str, objects: Path, *flags: str, is_for_one_cpu: bool = False
) -> Part:
    # Any gfortran's copy will serve, so that the objects of several share one.
    cpu = sorted(compiler.macros.items()) if is_for_one_cpu else None
    key = digest(runtime_version(), compiler.compiling_flags, cpu)[:12]

    def fill(folder: Path) -> None:
        group, output = folder / "group.c", folder / "part.o"
        section = f'.rodata.esharp, \\"aG\\", %progbits, esharp_{name}_{key}, comdat'
        group.write_text(f'__asm__(".pushsection {section}\\n.byte 0\\n.popsection");\n')
        compiler.run("-fno-lto", "-c", group, cwd=folder)
        borrowed = backtrace_objects(compiler, folder) if name == "core" else []
        _join_runtime(compiler, objects, output, *flags, folder / "group.o", *borrowed)
        output.write_bytes(elf.with_all_in_group(output.read_bytes()))

    recipe = digest_files([Path(__file__), Path(elf.__file__)])
    folder = cached_folder("parts", digest(objects.name, key, recipe), fill, keep=128)
    return Part(folder / "part.o", key)


def _join_runtime(compiler: Compiler, objects: Path, output: Path, *others: str | Path) -> None:
    script = output.with_suffix(".ld")
    script.write_text(_NO_ZEROED_DATA)
    # -d gives Fortran's COMMON symbols a place.
    join(compiler.path, ["-d", *others, *sorted(objects.glob("*.o"))], output, script)
