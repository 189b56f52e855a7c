"""Compiles the runtime and its lanes header, once for each compiler."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from esharp.errors import InternalError
from esharp.options import FloatingPoint
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.diagnostics import first_error
from esharp.toolchain.flags import PLAIN_MESSAGES, RUNTIME, kernel_flags

RUNTIME_SOURCES = Path(__file__).absolute().parent.parent / "runtime"
HEADERS = RUNTIME_SOURCES / "include"  # what generated code includes
DEVICE_SOURCES = RUNTIME_SOURCES / "places"
RANK_SOURCES = RUNTIME_SOURCES / "ranks"  # for executables that are built with --distribute
# These are compiled apart from the core, and only when they are needed.
MATMUL, CPU_CHECK = RUNTIME_SOURCES / "matmul" / "matmul.c", RUNTIME_SOURCES / "cpu_check.c"
ROUNDING, PROFILE_ONLY = RUNTIME_SOURCES / "rounding.c", RUNTIME_SOURCES / "profile_only.c"
ONLY_IN_PROGRAMS = (RUNTIME_SOURCES / "pages.c", RUNTIME_SOURCES / "program.c")
_LANES_HEADER = "esharp_lanes.h"


@cache
def runtime_version() -> str:
    """A digest of all its sources."""
    kinds = (".c", ".h", ".f90")
    return digest_files(x for x in RUNTIME_SOURCES.rglob("*") if x.suffix in kinds)[:12]


@cache
def device_headers(name: str) -> dict[str, bytes]:
    """A header of a device's kernels, and all that it includes, by their names."""
    path = next(each / name for each in (DEVICE_SOURCES, HEADERS) if (each / name).exists())
    found = {name: path.read_bytes()}
    for included in re.findall(rb'^#include "(.*)"', found[name], re.MULTILINE):
        found |= device_headers(included.decode())
    return found


def sources_in(*folders: Path) -> list[Path]:
    return sorted(x for folder in folders for x in folder.iterdir() if x.suffix in (".c", ".f90"))


def core_sources() -> list[Path]:
    sources = sources_in(
        RUNTIME_SOURCES, HEADERS, RUNTIME_SOURCES / "team", RUNTIME_SOURCES / "profile"
    )
    apart = CPU_CHECK, ROUNDING, PROFILE_ONLY, *ONLY_IN_PROGRAMS
    return [each for each in sources if each not in apart]


def compiled_runtime(compiler: Compiler, folder: Path | None = None) -> Path:
    """The objects and the Fortran module of the core, or of one folder. They run on any CPU."""
    return compiled_sources(compiler.for_any_cpu, sources_in(folder) if folder else core_sources())


def compiled_sources(
    compiler: Compiler, sources: Sequence[Path], extra_flags: Sequence[str] = ()
) -> Path:
    """A folder with an object for each of these files."""
    version = f'-DES_VERSION="{runtime_version()}"'
    includes = f"-I{RUNTIME_SOURCES}", f"-I{HEADERS}"
    flags = (*RUNTIME, *compiler.cpu_flags, version, *includes, *extra_flags)

    def fill(folder: Path) -> None:
        from concurrent.futures import ThreadPoolExecutor  # slow to load, and seldom needed

        def compile_one(source: Path) -> None:
            _run(compiler, folder, *flags, "-c", source, "-o", f"{source.name}.o")

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_one, sorted(sources, key=os.path.getsize, reverse=True)))

    key = digest(compiler.compiling_identity, flags, [each.name for each in sources])
    return cached_folder("runtime", key, fill, keep=128)


def precompiled_header(compiler: Compiler, fp: FloatingPoint, *extra_flags: str) -> Path:
    """A folder to search before the runtime's own. It saves reading immintrin.h each time."""
    flags = (*kernel_flags(compiler, fp), *extra_flags)

    def fill(folder: Path) -> None:
        header = HEADERS / _LANES_HEADER
        _run(compiler, folder, *flags, "-c", "-x", "c-header", header, "-o", f"{_LANES_HEADER}.gch")

    contents = digest_files([*HEADERS.glob("*.h"), *RUNTIME_SOURCES.glob("lanes/*.h")])
    key = digest(compiler.compiling_identity, flags, contents)
    # Few are kept: each is tens of megabytes.
    return cached_folder("headers", key, fill, keep=16)


def _run(compiler: Compiler, folder: Path, *arguments: str | Path) -> None:
    try:
        compiler.run(*PLAIN_MESSAGES, *arguments, cwd=folder)
    except CommandFailed as failure:
        cause = first_error(failure.messages)
        raise InternalError(f"{compiler.path} cannot compile the runtime: {cause}") from None
