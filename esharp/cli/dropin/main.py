"""The entry point. What it cannot improve, the real gfortran gets unchanged.

A build runs it for every file and every probe, so it imports little until it must.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from esharp.cli.dropin.arguments import Command, NotUnderstood
from esharp.cli.dropin.real import real_compiler
from esharp.errors import EsharpError
from esharp.toolchain.locations import CALLERS


def main() -> NoReturn:
    gc.disable()  # the process is short, and nearly all that it makes stays alive
    words = sys.argv[1:]
    try:
        is_nested = CALLERS in os.environ
        compiler = real_compiler()
        status = None if is_nested else _build(compiler, words)
    except EsharpError as error:
        print(f"esharp-gfortran: error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        status = -signal.SIGINT
    if status is None:
        become(compiler, words)
    if status < 0:  # end as gfortran did, so that Make removes the target
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # or Python would free all that it has made, piece by piece


def _build(compiler: str, words: list[str]) -> int | None:
    try:
        command = Command(words)
        if command.has("-print-search-dirs", "--print-search-dirs", "-print-sysroot"):
            from esharp.cli.dropin.sysroot import own_sysroot, run_without_naming

            sysroot = own_sysroot(compiler)
            return run_without_naming(sysroot, compiler, words) if sysroot else None
        if not command.makes_code:
            return None
        from esharp.cli.dropin.building import build

        return build(compiler, command, words)
    except (NotUnderstood, OSError) as problem:
        from esharp.cli.dropin.records import record

        record(" ".join(words), (), str(problem))
        return None


def become(program: str, words: list[str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(program, [program, *words])
    except OSError as error:
        sys.exit(f"esharp-gfortran: error: cannot run {program}: {error.strerror}")
