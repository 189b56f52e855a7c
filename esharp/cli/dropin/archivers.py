"""`esharp-gcc-ar`, `-nm` and `-ranlib`: binutils with the real gfortran's plug-in for LTO.

CMake takes "esharp-" for the prefix of a toolchain, and needs these names beside the compiler.
"""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from esharp.cli.dropin.main import become
from esharp.cli.dropin.real import real_compiler
from esharp.errors import EsharpError
from esharp.toolchain.compiler import CommandFailed, run_command


def ar() -> NoReturn:
    _run("ar")


def nm() -> NoReturn:
    _run("nm")


def ranlib() -> NoReturn:
    _run("ranlib")


def _run(tool: str) -> NoReturn:
    try:
        compiler = real_compiler()
        program, helper = (
            os.fsdecode(run_command([compiler, f"-print-prog-name={each}"], None)).strip()
            for each in (tool, "lto-wrapper")
        )
    except (CommandFailed, EsharpError) as error:
        sys.exit(f"esharp-gcc-{tool}: error: {error}")
    plug_in = os.path.join(os.path.dirname(helper), "liblto_plugin.so")
    words = sys.argv[1:]
    if tool == "ar" and words and not words[0].startswith(("-", "@")):
        words[0] = f"-{words[0]}"  # after another option, its operation needs a dash
    become(program, ["--plugin", plug_in, *words])
