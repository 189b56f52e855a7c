"""Runs a link, and runs it again if sites were waiting for the bodies that it brings together."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from functools import partial

from esharp.cli.dropin.arguments import Argument, Command
from esharp.cli.dropin.records import record, record_link, remark
from esharp.cli.dropin.running import run
from esharp.cli.dropin.sysroot import own_sysroot, run_without_naming
from esharp.errors import EsharpError

# With these, a call may reach another procedure than the one of its name.
_REDIRECTS_CALLS = re.compile(r"(?:^|,)(?:--?(?:wrap|defsym|allow-multiple-def)|(?:-z)?muldefs)")


def link(compiler: str, words: Sequence[str]) -> int:
    command = Command(words)
    if command.has("-r", "-nostdlib", "-nodefaultlibs"):
        return run(compiler, words)
    from esharp.toolchain.linking import WAITS, take_tags

    if command.has("-v", "--verbose") and (sysroot := own_sysroot(compiler)):
        status = run_without_naming(sysroot, compiler, _with_ours(compiler, words))
    else:
        status = run(compiler, _with_ours(compiler, words))
    output = (command.values("-o") or ["a.out"])[-1]
    tags = [] if status else take_tags(output)
    if any(each.endswith(WAITS) for each in tags):
        _relink(compiler, command, output, tags)
    return status


def _with_ours(compiler: str, words: Sequence[str]) -> list[str]:
    from esharp.toolchain.compiler import CommandFailed, open_compiler
    from esharp.toolchain.linking import SYSTEM_LIBRARIES, program_arguments

    command, ours = Command(words), list(SYSTEM_LIBRARIES)
    files = filter(None, (_file_of(each, command) for each in command.arguments))
    if not command.has("-shared"):
        try:
            # CMake would take an object of ours in this listing for one that every link needs.
            is_probe = command.has("-v", "--verbose")
            opened = partial(open_compiler, compiler)
            ours[:0] = program_arguments(opened, list(files), needs_kernels=is_probe)
        except (CommandFailed, EsharpError, OSError) as problem:
            record("the link", (), str(problem).partition("\n")[0])
    # -x applies to every file after it.
    untyped = ["-x", "none"] if command.has("-x") and len(ours) > len(SYSTEM_LIBRARIES) else []
    return [*words, *untyped, *ours]


def _relink(compiler: str, command: Command, output: str, tags: Sequence[bytes]) -> None:
    from esharp.build.relink import relink

    def link_again(words: Sequence[str]) -> bool:
        """The first link has said all that there is to say."""
        return not run(compiler, _with_ours(compiler, words), subprocess.DEVNULL)

    arguments = [(each.words, _file_of(each, command)) for each in command.arguments]
    redirects = any(_REDIRECTS_CALLS.search(word) for words, _ in arguments for word in words)
    outcomes = relink(
        compiler,
        output,
        tags,
        arguments,
        link_again,
        is_shared=command.has("-shared"),
        obstacle="a flag of the linker's may redirect calls" if redirects else "",
    )
    for each in outcomes:
        source = each.recipe.paths[-1]
        if each.problem:
            remark(f"{source}: the link cannot lend it a body: {each.problem}")
        record_link(each.recipe.folder, source, each.sites)


def _file_of(argument: Argument, command: Command) -> str | None:
    """The object or library that it gives the linker."""
    paths = []
    if argument.name == "-l":
        kinds = (".a",) if command.has("-static") else (".so", ".a")
        names = [f"lib{argument.value}{each}" for each in kinds]
        names = [argument.value[1:]] if argument.value.startswith(":") else names
        paths = [os.path.join(folder, each) for folder in command.values("-L") for each in names]
    elif not argument.name and argument.language == "none":
        paths = [argument.value]
    return next(filter(os.path.isfile, paths), None)
