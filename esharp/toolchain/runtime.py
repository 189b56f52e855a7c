"""Compiles the runtime and its lanes header, once for each compiler and CPU."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from esharp.errors import InternalError
from esharp.options import FloatingPoint
from esharp.toolchain.cache import cached_folder, digest, digest_files
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.diagnostics import first_error
from esharp.toolchain.flags import PLAIN_MESSAGES, kernel_flags, runtime_flags

RUNTIME_SOURCES = Path(__file__).absolute().parent.parent / "runtime"
DEVICE_SOURCES = RUNTIME_SOURCES / "device"
_LANES_HEADER = "esharp_lanes.h"


def compiled_runtime(compiler: Compiler, part: Path = RUNTIME_SOURCES, *extra_flags: str) -> Path:
    """A folder that holds the object files and the Fortran module of a part of the runtime."""
    sources = [*part.glob("*.c"), *part.glob("*.f90")]
    flags = (*runtime_flags(compiler), f"-I{RUNTIME_SOURCES}", *extra_flags)

    def fill(folder: Path) -> None:
        def compile_one(source: Path) -> None:
            _run(compiler, folder, *flags, "-c", source, "-o", f"{source.name}.o")

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_one, sorted(sources, key=os.path.getsize, reverse=True)))

    contents = digest_files({*sources, *RUNTIME_SOURCES.glob("*.h"), *part.glob("*.h")})
    return cached_folder("runtime", digest(compiler.identity, flags, contents), fill, keep=64)


def precompiled_header(compiler: Compiler, fp: FloatingPoint, *extra_flags: str) -> Path:
    """A folder to search before the runtime's own. It saves reading immintrin.h each time."""
    flags = (*kernel_flags(compiler, fp), *extra_flags)

    def fill(folder: Path) -> None:
        header = RUNTIME_SOURCES / _LANES_HEADER
        _run(compiler, folder, *flags, "-c", "-x", "c-header", header, "-o", f"{_LANES_HEADER}.gch")

    contents = digest_files(RUNTIME_SOURCES.glob("*.h"))
    # Few are kept: each is tens of megabytes.
    return cached_folder("headers", digest(compiler.identity, flags, contents), fill, keep=16)


def _run(compiler: Compiler, folder: Path, *arguments: str | Path) -> None:
    try:
        compiler.run(*PLAIN_MESSAGES, *arguments, cwd=folder)
    except CommandFailed as failure:
        cause = first_error(failure.messages)
        raise InternalError(f"{compiler.path} cannot compile the runtime: {cause}") from None
