"""Turns the generated files into an executable."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from esharp.errors import InternalError
from esharp.ir.source import SourceError
from esharp.options import Options
from esharp.report import Translation
from esharp.toolchain import device, diagnostics, flags
from esharp.toolchain.compiler import CommandFailed, Compiler, LinkFailed
from esharp.toolchain.linking import executable_arguments, has_distributed_main
from esharp.toolchain.objects import compile_object
from esharp.toolchain.seals import seal_arguments

_OUR_SYMBOL = re.compile(r"^es_|^_ZGV|^GOMP_|esharp")


def generated_files(translation: Translation) -> dict[str, bytes]:
    texts = {
        "serial.f90": translation.serial,
        "host.f90": _without_repeated_markers(translation.host),
        "kernels.c": translation.kernels,
    }
    files = {name: text.encode("latin-1") for name, text in texts.items()}
    return files | (device.device_files(translation.device) if translation.device else {})


def _without_repeated_markers(host: str) -> str:
    """Each line of a site's code has a marker, for the profile. A reader needs only the first."""
    lines, last = [], ""
    for line in host.split("\n"):
        is_marker = line.startswith("# ")
        if not is_marker or line != last:
            lines.append(line)
        last = line.removesuffix(" 1") if is_marker else last
    return "\n".join(lines)


def compile_translation(
    compiler: Compiler,
    translation: Translation,
    options: Options,
    search_folders: Sequence[str],
    output: Path,
) -> list[str]:
    """Gives the flags of the host. Raises CommandFailed if a generated file is rejected."""
    scratch = output.parent
    fortran = [
        *flags.own_fortran_flags(compiler, options),
        *flags.FOR_OVERLAP[translation.overlap],
        "-fallow-argument-mismatch",  # the user's separate files are one file here
        *(f"-I{folder}" for folder in search_folders),
    ]
    debugging = f"-fdebug-prefix-map={scratch}={os.getcwd()}"  # line markers are relative to it
    # With other files, a marker that is missing must have the address 0.
    pic = ["-fPIC"] if options.unit else []
    words = [*fortran, debugging]
    compile_object(compiler, translation, options, words, output, c_flags=pic, cwd=scratch)
    return fortran


def link_program(
    compiler: Compiler, inputs: Sequence[str], executable: Path, *, distribute: bool = False
) -> None:
    """Raises SourceError if a symbol of the user's is missing, and else LinkFailed."""
    try:
        ours = executable_arguments(compiler, inputs, distribute=distribute)
        if distribute or has_distributed_main(inputs):
            ours += seal_arguments(inputs, compiler.extra_flags)
        compiler.run(*inputs, *ours, "-o", executable)
    except CommandFailed as failure:
        missing = diagnostics.undefined_symbols(failure.messages)
        if missing and not any(_OUR_SYMBOL.search(symbol) for symbol in missing):
            raise SourceError(diagnostics.link_error(failure.messages)) from None
        raise LinkFailed(failure.messages) from None


def rejection(translation: Translation, failure: CommandFailed) -> InternalError:
    """The error for generated code that does not build. Keeps the code for a bug report."""
    kept = Path(tempfile.mkdtemp(prefix="esharp-failed-"))
    for name, content in generated_files(translation).items():
        (kept / name).write_bytes(content)
    (kept / "messages.txt").write_bytes(os.fsencode(failure.messages))
    return InternalError(
        f"the generated code does not build: {diagnostics.first_error(failure.messages)}\n"
        f"The files are kept in {kept}"
    )
