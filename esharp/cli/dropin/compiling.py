"""Compiles one Fortran file of a gfortran command."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from esharp.build.gfortran import Rejected
from esharp.build.own_mpi import OwnMpi, check_sources, refusing_a_missing_header
from esharp.build.recipes import Reading
from esharp.build.separate import CompileJob, Request
from esharp.build.units import mark_distributed, with_imports
from esharp.cli.dropin.arguments import Argument, Command, NotUnderstood
from esharp.cli.dropin.records import is_recording, record
from esharp.cli.dropin.settings import Settings
from esharp.cli.dropin.users_command import UsersCommand
from esharp.errors import EsharpError, KernelError, is_debugging
from esharp.ir.source import SourceError
from esharp.parse import Sources, read_sources
from esharp.parse.files import is_fixed_form
from esharp.report import SiteReport
from esharp.toolchain.compiler import CommandFailed, run_command
from esharp.toolchain.meaning import dialect_of, hides_intrinsics, is_on, last
from esharp.toolchain.preprocessing import needed_command
from esharp.toolchain.remarks import line_flags

# The host is free-form, preprocessed and in GNU's dialect, and gfortran has spoken already.
_NOT_FOR_THE_HOST = re.compile(
    r"""-[IJDU]|-i[a-z]+|-undef|-(?:no)?cpp|-fpreprocessed|-f(?:free|fixed)-.*|-fd-lines-.*|-std=.*
    |--?pedantic.*|-W(?!a,).*|-fdiagnostics-.*|-fmax-errors=.*|-Xpreprocessor|-fimplicit-none""",
    re.X,
)
_FIRST_MARKER = re.compile(rb'# \d+ "([^"\\\n]*)"')


def compile_source(gfortran: UsersCommand, output: str, settings: Settings) -> int:
    """Whatever goes wrong in esharp itself, the user gets gfortran's own object and exit status."""
    source = gfortran.source.value
    with suppress(Rejected):
        try:
            sites = _compile(gfortran, output, settings)
        except (KernelError, OwnMpi):
            Path(output).unlink(missing_ok=True)  # or make would take it for done
            raise
        except Exception as problem:
            gfortran.compile()
            _give_up(source, problem)
        else:
            record(source, sites)
        if settings.options.distribute:
            mark_distributed(output)
    return gfortran.status or 0


def _compile(gfortran: UsersCommand, output: str, settings: Settings) -> Sequence[SiteReport]:
    read = _request_for_ranks if settings.options.distribute else _request
    job = CompileJob(read(gfortran, output, settings), gfortran)
    try:
        job.run()
    finally:
        if settings.keeps_code and job.translation and gfortran.command.has("-c"):
            from esharp.build.outputs import install_listings
            from esharp.toolchain.generated import generated_files

            install_listings(output, generated_files(job.translation))
    return job.translation.sites if job.translation else ()


def _give_up(source: str, problem: Exception) -> None:
    from esharp.build.fallback import NothingBuilds
    from esharp.toolchain.diagnostics import first_error

    if isinstance(problem, EsharpError | SourceError | NotUnderstood | OSError):
        why = str(problem).partition("\n")[0]
    elif is_debugging():
        raise problem
    elif isinstance(problem, CommandFailed):
        why = f"the generated code does not build: {first_error(problem.messages)}"
    else:
        why = f"esharp failed on it ({problem!r}); please report this"
    record(source, problem.held_back.sites if isinstance(problem, NothingBuilds) else (), why)


def _request_for_ranks(gfortran: UsersCommand, output: str, settings: Settings) -> Request:
    with refusing_a_missing_header([gfortran.source.value]):
        request = _request(gfortran, output, settings)
    check_sources(with_imports(request.sources, request.search_folders), request.flags)
    return request


def _request(gfortran: UsersCommand, output: str, settings: Settings) -> Request:
    compiler, command, source = gfortran.compiler, gfortran.command, gfortran.source
    if output == "-" or (os.path.exists(output) and not os.path.isfile(output)):
        raise NotUnderstood("its output is not a regular file")
    names = [each.name for each in command.options]
    options = gfortran.options

    written = (w for x in options for w in ([f"-D{x.value}"] if x.name == "-D" else x.words))
    preprocessor = (compiler, *written, "-cpp", "-E", "-x", source.language)
    preprocessed: list[bytes] = []

    def preprocess(path: str) -> bytes:
        try:
            preprocessed.append(run_command([*preprocessor, path], None))
        except CommandFailed:
            raise NotUnderstood("the preprocessor fails on it") from None
        return preprocessed[-1]

    dialect = dialect_of(names, source.language, compiler)
    folders = [_own_folder(source.value, "-fpreprocessed" in names), *command.values("-I")]
    folders += command.values("-J")
    if "-fpreprocessed" in names:
        dialect = replace(dialect, is_preprocessed=False)
    included = tuple(folders)
    try:
        sources = read_sources([source.value], included, preprocess, dialect)
    except SourceError:  # it may include omp_lib.h, which lies in gfortran's own folder
        own = os.fsdecode(run_command([compiler, "-print-file-name=finclude"], None)).strip()
        included += (own,)
        sources = read_sources([source.value], included, preprocess, dialect)
    _check_line_length(sources, names)
    flags = [w for x in options if not _NOT_FOR_THE_HOST.fullmatch(x.name) for w in x.words]
    if gfortran.profile_name:  # it still fits each procedure that has no site
        flags += [*gfortran.profile_name, "-Wno-coverage-mismatch", "-Wno-missing-profile"]
    standard = last(names, r"-std=(.*)") or "gnu"
    if hides_intrinsics(names) and is_on(names, "lto"):  # its object does not list what it calls
        sources = sources.with_serial_flag(f"-std={standard} with -flto")
    lines = () if sources.dialect.serial_flag else line_flags(names)
    if "compiler_options" not in sources.source.text.lower():  # which would tell of them
        gfortran.line_flags, gfortran.output = lines, output
    return Request(
        compiler,
        sources,
        output,
        settings.options,
        (*lines, *flags, "-std=legacy" if standard == "legacy" else "-std=gnu"),
        module_folder=(command.values("-J") or ["."])[-1],
        search_folders=(".", *filter(os.path.isdir, folders)),
        reading=Reading(included, needed_command(preprocessor, preprocessed)),
        has_lto=is_on(names, "lto"),
        may_have_users=command.has("-c", "-shared", "-r") or command.inputs != [source],
        hides_intrinsics=hides_intrinsics(names),
        wants_sites=is_recording(),
        user_command=_user_command(command, source),
    )


def _user_command(command: Command, source: Argument) -> tuple[str, ...]:
    """Its options, and last the file."""
    options = (word for each in command.options if each.name != "-x" for word in each.words)
    return (*options, "-x", source.language, source.value)


def _own_folder(source: str, is_preprocessed: bool) -> str:
    """gfortran takes a preprocessed file to be where its first line says."""
    if is_preprocessed:
        with open(source, "rb") as file:
            if marker := _FIRST_MARKER.match(file.readline()):
                source = os.fsdecode(marker[1])
    return os.path.dirname(source) or "."


def _check_line_length(sources: Sources, names: list[str]) -> None:
    """gfortran cuts a long line short, and with these flags that is no error."""
    limit = last(names, r"-ffree-line-length-(.*)") or "132"
    may_pass = any(re.fullmatch(r"-w|-Wno-(?:error.*|line-truncation)", each) for each in names)
    if is_fixed_form(sources.paths[0], sources.dialect):
        return
    if not may_pass or not limit.isdigit() or not int(limit):
        return
    text = sources.source.text
    for statement in sources.statements:
        start = text.rfind("\n", 0, statement.start) + 1
        if any(len(line) > int(limit) for line in text[start : statement.end].split("\n")):
            raise NotUnderstood(f"gfortran may cut a line of {statement.location} short")
