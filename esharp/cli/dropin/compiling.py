"""Compiles one Fortran file of a gfortran command."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory

from esharp.build.separate import Improvement, Job
from esharp.cli.dropin.arguments import Argument, Command, NotUnderstood
from esharp.cli.dropin.meaning import dialect_of, is_on, last
from esharp.cli.dropin.records import is_recording, record
from esharp.cli.dropin.settings import Settings
from esharp.errors import EsharpError, is_debugging
from esharp.ir.source import SourceError
from esharp.parse import Sources, read_sources
from esharp.toolchain.compiler import CommandFailed, run_command

_NAMES_AN_OUTPUT = re.compile(r"-[cvoxHPC]|--verbose|-M.*|-fopt-info.*|-save-temps.*|-dump.*")
# The host is free-form, preprocessed and in GNU's dialect, and gfortran has spoken already.
_NOT_FOR_THE_HOST = re.compile(
    r"""-[IJDU]|-i[a-z]+|-undef|-(?:no)?cpp|-fpreprocessed|-f(?:free|fixed)-.*|-fd-lines-.*|-std=.*
    |--?pedantic.*|-W(?!a,).*|-fdiagnostics-.*|-fmax-errors=.*|-Xpreprocessor|-fimplicit-none""",
    re.X,
)
_FIRST_MARKER = re.compile(rb'# \d+ "([^"\\\n]*)"')
# These ask for what only a whole compilation may say or write.
_NEEDS_THE_OPTIMISER = re.compile(
    r"-W(?!l,|no-|(?:error=)?implicit-(?:interface|procedure)$).*|-fopt-info.*|-fstack-usage"
)


class _Rejected(Exception):
    """gfortran has failed, and has said why."""


@dataclass
class Gfortran:
    """The real compiler, on the user's own command."""

    run: Callable[[], int]
    passes_in_silence: Callable[[], bool]  # it writes the module files, and no object
    status: int | None = None

    def compile(self) -> None:
        """It runs only once."""
        if self.status is None:
            self.status = self.run()
        if self.status:
            raise _Rejected


def compile_source(
    compiler: str,
    command: Command,
    source: Argument,
    output: str,
    settings: Settings,
    gfortran: Gfortran,
) -> int:
    with suppress(_Rejected):
        _compile(compiler, command, source, output, settings, gfortran)
    return gfortran.status or 0


def _compile(
    compiler: str,
    command: Command,
    source: Argument,
    output: str,
    settings: Settings,
    gfortran: Gfortran,
) -> None:
    try:
        job = _job(compiler, command, source, output, settings)
        improvement = Improvement(job)
        may_wait = _may_put_off(command, job) and improvement.may_have_sites
    except Exception as problem:
        gfortran.compile()
        _give_up(source.value, problem)
        return
    put_off = gfortran.compile if may_wait and gfortran.passes_in_silence() else None
    if not put_off:
        gfortran.compile()
    failure = None
    try:
        try:
            serial_flag = "-fno-range-check" if _overflows(compiler, command, source) else ""
            improvement.apply(serial_flag, put_off)
        finally:
            if settings.keeps_code and improvement.translation and command.has("-c"):
                from esharp.build.outputs import install_listings
                from esharp.toolchain.generated import generated_files

                install_listings(output, generated_files(improvement.translation))
    except Exception as problem:
        failure = problem
    if gfortran.status or not improvement.is_rebuilt:
        gfortran.compile()
    if failure:
        _give_up(source.value, failure)
    else:
        record(source.value, improvement.translation.sites if improvement.translation else ())


def _may_put_off(command: Command, job: Job) -> bool:
    """Whether to optimise the user's text only if no object with kernels takes its place."""
    names = [each.name for each in command.options]
    if last(names, r"-O(.*)") in (None, "0") or any(map(_NEEDS_THE_OPTIMISER.fullmatch, names)):
        return False
    if "compiler_options" in job.sources.source.text.lower():
        return False  # a module file would tell of -fsyntax-only
    is_serial = job.sources.dialect.serial_flag or job.options.target == "serial"
    return not (is_serial or job.hides_intrinsics)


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


def _job(compiler: str, command: Command, source: Argument, output: str, settings: Settings) -> Job:
    if output == "-" or (os.path.exists(output) and not os.path.isfile(output)):
        raise NotUnderstood("its output is not a regular file")
    names = [each.name for each in command.options]
    options = _without_outputs(command)

    def preprocess(path: str) -> bytes:
        flags = (word for each in options for word in each.words)
        try:
            return run_command([compiler, *flags, "-cpp", "-E", "-x", source.language, path], None)
        except CommandFailed:
            raise NotUnderstood("the preprocessor fails on it") from None

    dialect = dialect_of(names, source.language)
    folders = [_own_folder(source.value, "-fpreprocessed" in names), *command.values("-I")]
    folders += command.values("-J")
    if "-fpreprocessed" in names:
        dialect = replace(dialect, is_preprocessed=False)
    try:
        sources = read_sources([source.value], folders, preprocess, dialect)
    except SourceError:  # it may include omp_lib.h, which lies in gfortran's own folder
        own = os.fsdecode(run_command([compiler, "-print-file-name=finclude"], None)).strip()
        sources = read_sources([source.value], [*folders, own], preprocess, dialect)
    _check_line_length(sources, names)
    flags = (w for x in options if not _NOT_FOR_THE_HOST.fullmatch(x.name) for w in x.words)
    standard = last(names, r"-std=(.*)") or "gnu"
    hides_intrinsics = standard.startswith("f") and "-fall-intrinsics" not in names
    if hides_intrinsics and is_on(names, "lto"):  # such an object does not list what it calls
        sources = sources.with_serial_flag(f"-std={standard} with -flto")
    return Job(
        compiler,
        sources,
        output,
        settings.options,
        (*flags, "-std=legacy" if standard == "legacy" else "-std=gnu"),
        module_folder=(command.values("-J") or ["."])[-1],
        search_folders=(".", *filter(os.path.isdir, folders)),
        has_lto=is_on(names, "lto"),
        hides_intrinsics=hides_intrinsics,
        wants_sites=is_recording(),
        user_command=_user_command(command, source),
    )


def _user_command(command: Command, source: Argument) -> tuple[str, ...]:
    """Its options, and last the file."""
    options = (word for each in command.options if each.name != "-x" for word in each.words)
    return (*options, "-x", source.language, source.value)


def _without_outputs(command: Command) -> list[Argument]:
    options = (each for each in command.options if not each.is_for_the_linker)
    return [each for each in options if not _NAMES_AN_OUTPUT.fullmatch(each.name)]


def _overflows(compiler: str, command: Command, source: Argument) -> bool:
    """Whether it needs -fno-range-check. Many projects give that flag, and few files need it."""
    if not command.has("-fno-range-check"):
        return False
    flags = [word for x in _without_outputs(command) if x.name != "-J" for word in x.words]
    flags += (f"-I{each}" for each in command.values("-J"))
    with TemporaryDirectory(prefix="esharp-") as scratch:
        check = ["-frange-check", "-fsyntax-only", "-J", scratch, "-x", source.language]
        try:
            run_command([compiler, *flags, *check, source.value], None)
        except CommandFailed:
            return True
    return False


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
    if not may_pass or not limit.isdigit() or not int(limit):
        return
    text = sources.source.text
    for statement in sources.statements:
        start = text.rfind("\n", 0, statement.start) + 1
        if any(len(line) > int(limit) for line in text[start : statement.end].split("\n")):
            raise NotUnderstood(f"gfortran may cut a line of {statement.location} short")
