"""Runs a link, and runs it again if sites were waiting for the bodies that it brings together."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import partial

from esharp.cli.dropin.arguments import Argument, Command
from esharp.cli.dropin.records import record, record_link, remark
from esharp.cli.dropin.running import run
from esharp.cli.dropin.settings import Settings
from esharp.cli.dropin.sysroot import own_sysroot, run_without_naming
from esharp.errors import EsharpError

# With these, a call may reach another procedure than the one of its name.
_REDIRECTS_CALLS = re.compile(r"(?:^|,)(?:--?(?:wrap|defsym|allow-multiple-def)|(?:-z)?muldefs)")


def link(compiler: str, words: Sequence[str], settings: Settings) -> int:
    command = Command(words)
    if command.has("-r", "-nostdlib", "-nodefaultlibs"):
        return run(compiler, words)
    from esharp.toolchain.linking import WAITS, take_tags

    for_ranks = _for_ranks(compiler, command, settings)
    if command.has("-v", "--verbose") and (sysroot := own_sysroot(compiler)):
        status = run_without_naming(sysroot, compiler, _with_ours(compiler, words, for_ranks))
    else:
        status = run(compiler, _with_ours(compiler, words, for_ranks))
    output = (command.values("-o") or ["a.out"])[-1]
    tags = [] if status else take_tags(output)
    if any(each.endswith(WAITS) for each in tags):
        _relink(compiler, command, output, tags, for_ranks)
    return status


def _for_ranks(compiler: str, command: Command, settings: Settings) -> list[str]:
    """What the link needs for --distribute. Without it every rank would run the whole program."""
    from esharp.toolchain import linking

    files = _files_of(command)
    is_asked = settings.options.distribute or linking.has_distributed_main(files)
    if not is_asked or command.has("-shared") or _is_cmakes_probe(command):
        return []
    if not command.sources and not linking.main_programs(files):
        if linking.has_kernels(files):
            warning = "--distribute needs a main program in Fortran, so nothing will spread"
            print(f"esharp-gfortran: warning: {warning}", file=sys.stderr)
        return []
    from esharp.build.own_mpi import check_link
    from esharp.toolchain.compiler import open_compiler
    from esharp.toolchain.mpi import find_mpi, mpi_named_by
    from esharp.toolchain.seals import seal_arguments

    check_link(files)
    opened = open_compiler(compiler)
    # Behind mpif90 the link has an MPI already, and a program can have only one.
    given = mpi_named_by([word for each in command.options for word in each.words])
    flags = [word for x in command.options if not _file_of(x, command) for word in x.words]
    seals = (
        [] if _redirects_calls(command) else seal_arguments(files, [*flags, *opened.extra_flags])
    )
    return [*linking.ranks_arguments(opened, given or find_mpi(opened)), *seals]


def _redirects_calls(command: Command) -> bool:
    return any(_REDIRECTS_CALLS.search(word) for each in command.arguments for word in each.words)


def _is_cmakes_probe(command: Command) -> bool:
    """CMake would take what we add to this link for what every link needs."""
    return any("CMakeFortranCompilerABI" in each.value for each in command.inputs)


def _with_ours(compiler: str, words: Sequence[str], for_ranks: Sequence[str]) -> list[str]:
    from esharp.toolchain.compiler import CommandFailed, open_compiler
    from esharp.toolchain.linking import SYSTEM_LIBRARIES, program_arguments

    command, ours = Command(words), [*for_ranks, *SYSTEM_LIBRARIES]
    if not for_ranks and not command.has("-shared"):
        try:
            # CMake would take an object of ours in this listing for one that every link needs.
            is_probe = command.has("-v", "--verbose")
            opened = partial(open_compiler, compiler)
            ours[:0] = program_arguments(opened, _files_of(command), needs_kernels=is_probe)
        except (CommandFailed, EsharpError, OSError) as problem:
            record("the link", (), str(problem).partition("\n")[0])
    # -x applies to every file after it.
    untyped = ["-x", "none"] if command.has("-x") and len(ours) > len(SYSTEM_LIBRARIES) else []
    return [*words, *untyped, *ours]


def _relink(
    compiler: str, command: Command, output: str, tags: Sequence[bytes], for_ranks: Sequence[str]
) -> None:
    from esharp.build.relink import relink

    def link_again(words: Sequence[str]) -> bool:
        """The first link has said all that there is to say."""
        return not run(compiler, _with_ours(compiler, words, for_ranks), subprocess.DEVNULL)

    arguments = [(each.words, _file_of(each, command)) for each in command.arguments]
    outcomes = relink(
        compiler,
        output,
        tags,
        arguments,
        link_again,
        is_shared=command.has("-shared"),
        obstacle="a flag of the linker's may redirect calls" if _redirects_calls(command) else "",
    )
    for each in outcomes:
        source = each.recipe.paths[-1]
        if each.problem:
            remark(f"{source}: the link cannot lend it a body: {each.problem}")
        record_link(each.recipe.folder, source, each.sites)


def _files_of(command: Command) -> list[str]:
    return list(filter(None, (_file_of(each, command) for each in command.arguments)))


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
