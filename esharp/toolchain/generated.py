"""Turns the generated files into an executable."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from esharp.errors import InternalError
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.report import Translation
from esharp.toolchain import device, diagnostics, flags
from esharp.toolchain.compiler import CommandFailed, Compiler
from esharp.toolchain.machine import vector_math_symbols
from esharp.toolchain.objects import compile_object, link_arguments
from esharp.toolchain.originals import scratch_folder
from esharp.toolchain.runtime import (
    DEVICE_SOURCES,
    RUNTIME_SOURCES,
    compiled_runtime,
    precompiled_header,
)

_OUR_SYMBOL = re.compile(r"^es_|^_ZGV|^GOMP_|esharp")


def generated_files(translation: Translation) -> dict[str, bytes]:
    texts = {
        "serial.f90": translation.serial,
        "host.f90": translation.host,
        "kernels.c": translation.kernels,
    }
    files = {name: text.encode("latin-1") for name, text in texts.items()}
    return files | (device.device_files(translation.device) if translation.device else {})


def build_translation(
    compiler: Compiler,
    translation: Translation,
    options: Options,
    search_folders: Sequence[str],
    executable: Path,
    linked: Sequence[str] = (),
) -> None:
    """Raises CommandFailed if the compiler rejects a generated file."""
    with scratch_folder() as scratch:
        _write(translation, scratch)
        fortran = [
            *flags.fortran_optimisation(compiler, options.fp),
            *flags.FORTRAN_DIALECT,
            *flags.PLAIN_MESSAGES,
            "-fallow-argument-mismatch",  # the user's separate files are one file here
            "-g1",
            f"-fdebug-prefix-map={scratch}={os.getcwd()}",  # line markers are relative to it
            *(f"-I{folder}" for folder in search_folders),
        ]
        if options.unit:  # other files were compiled apart
            own = scratch / "own.o"
            compile_object(
                compiler, translation, options, fortran, own, c_flags=["-fPIC"], cwd=scratch
            )
            inputs = [str(own), *map(os.path.abspath, linked), *link_arguments(compiler)]
        elif options.target == "serial":
            compiler.run(*fortran, "-c", "serial.f90", cwd=scratch)
            optimisation = flags.fortran_optimisation(compiler, options.fp)
            compiler.run(*optimisation, "-c", RUNTIME_SOURCES / "cpu_check.c", cwd=scratch)
            inputs = ["serial.o", "cpu_check.o"]
        else:
            inputs = _compile_parallel(compiler, translation, options, fortran, scratch)
        try:
            compiler.run(*inputs, "-o", executable, cwd=scratch)
        except CommandFailed as failure:
            missing = diagnostics.undefined_symbols(failure.messages)
            if missing and not any(_OUR_SYMBOL.search(symbol) for symbol in missing):
                raise SourceError(diagnostics.link_error(failure.messages)) from None
            raise


def _compile_parallel(
    compiler: Compiler,
    translation: Translation,
    options: Options,
    fortran_flags: Sequence[str],
    scratch: Path,
) -> list[str]:
    """Compiles host.f90 and kernels.c side by side, and returns what to link."""

    def compile_kernels() -> None:
        search = [precompiled_header(compiler, options.fp)] if translation.uses_lanes else []
        includes = [f"-I{folder}" for folder in (*search, RUNTIME_SOURCES)]
        c_flags = [*flags.kernel_flags(compiler, options.fp), *flags.PLAIN_MESSAGES]
        compiler.run(*c_flags, *includes, "-c", "kernels.c", cwd=scratch)

    code = translation.device
    with ThreadPoolExecutor(2) as pool:
        kernels = pool.submit(compile_kernels)
        launches = code and pool.submit(
            device.compile_device_code, compiler, code, options, scratch
        )
        parts = [RUNTIME_SOURCES, DEVICE_SOURCES] if code else [RUNTIME_SOURCES]
        runtime = [compiled_runtime(compiler, each) for each in parts]
        inlining = flags.FAST_HOST if options.fp == "fast" else ()
        openmp = flags.OPENMP_HOST if translation.uses_openmp else ()
        modules = [f"-I{each}" for each in runtime]
        compiler.run(*modules, *fortran_flags, *openmp, *inlining, "-c", "host.f90", cwd=scratch)
        libraries = ["-lmvec", "-lm"] if vector_math_symbols(compiler) else ["-lm"]
        kernels.result()
        on_device = [*launches.result(), *device.LINK_FLAGS] if launches else []
    objects = sorted(str(file) for each in runtime for file in each.glob("*.o"))
    return ["host.o", "kernels.o", *on_device, *objects, flags.OUR_TEAM, "-pthread", *libraries]


def rejection(translation: Translation, failure: CommandFailed) -> InternalError:
    """The error for generated code that does not build. Keeps the code for a bug report."""
    kept = Path(tempfile.mkdtemp(prefix="esharp-failed-"))
    _write(translation, kept)
    (kept / "messages.txt").write_bytes(os.fsencode(failure.messages))
    return InternalError(
        f"the generated code does not build: {diagnostics.first_error(failure.messages)}\n"
        f"The files are kept in {kept}"
    )


def _write(translation: Translation, folder: Path) -> None:
    for name, content in generated_files(translation).items():
        (folder / name).write_bytes(content)
