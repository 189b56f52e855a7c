"""Splits a command into one compilation for each Fortran file, and a link."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory

from esharp.cli.dropin.arguments import Argument, Command, NotUnderstood
from esharp.cli.dropin.links import link
from esharp.cli.dropin.records import record
from esharp.cli.dropin.running import run
from esharp.cli.dropin.settings import Settings, read_settings
from esharp.options import Options
from esharp.toolchain.meaning import cpu_flags, floating_point_of

# gfortran names these files after the object, or after the executable if it links too.
_WRITES_OTHER_FILES = re.compile(
    r"""-M.*|-save-temps.*|--coverage|-gsplit-dwarf|-dump.*
    |-f(?:dump|profile-(?:arcs|generate|note)|test-cov|stack-usage|save-optimization).*""",
    re.X,
)


def build(compiler: str, command: Command, words: Sequence[str]) -> int | None:
    """The exit status; None if the command is gfortran's alone."""
    settings = _settings(command)
    if not command.has("-c"):
        return _compile_and_link(compiler, command, settings)
    if not command.sources:
        return None
    outputs = command.values("-o")
    if len(command.inputs) == 1:
        output = outputs[-1] if outputs else _object_name(command.sources[0])
        return _compile(compiler, command, command.sources[0], output, settings, words)
    if outputs:
        raise NotUnderstood("it has -c and -o with several files")
    statuses = [
        _compile(compiler, command, each, _object_name(each), settings, _alone(command, each))
        if each.is_fortran
        else run(compiler, _alone(command, each))
        for each in command.inputs
    ]
    return next(filter(None, statuses), 0)


def _settings(command: Command) -> Settings:
    names = [each.name for each in command.options]
    march = " ".join(cpu_flags(names)) or None
    return read_settings(Options(fp=floating_point_of(names), march=march))


def _object_name(source: Argument) -> str:
    return os.path.splitext(os.path.basename(source.value))[0] + ".o"


def _written(arguments: Iterable[Argument]) -> list[str]:
    return [word for each in arguments for word in each.words]


def _alone(command: Command, source: Argument) -> list[str]:
    options = (x for x in command.options if x.name not in ("-x", "-o") and not x.is_for_the_linker)
    return [*_written(options), "-x", source.language, source.value]


def _compile(
    compiler: str,
    command: Command,
    source: Argument,
    output: str,
    settings: Settings,
    words: Sequence[str],
) -> int:
    from esharp.cli.dropin.compiling import compile_source
    from esharp.cli.dropin.users_command import UsersCommand

    return compile_source(UsersCommand(compiler, command, source, words), output, settings)


def _compile_and_link(compiler: str, command: Command, settings: Settings) -> int | None:
    if command.sources:
        for option in filter(_WRITES_OTHER_FILES.fullmatch, (x.name for x in command.options)):
            record(command.sources[0].value, (), f"it has {option}, and links too")
            return link(compiler, _written(command.arguments), settings)
        outputs = filter(os.path.exists, command.values("-o"))
        inputs = list(filter(os.path.exists, (each.value for each in command.inputs)))
        if any(os.path.samefile(output, each) for output in outputs for each in inputs):
            raise NotUnderstood("its output is one of its inputs")  # which gfortran refuses
    with TemporaryDirectory(prefix="esharp-") as scratch:
        words, status = list[str](), 0
        for position, each in enumerate(command.arguments):
            if not each.is_fortran:
                words += each.words
                continue
            output = os.path.join(scratch, f"{position}-{_object_name(each)}")
            alone = [*_alone(command, each), "-c", "-o", output]
            if (failure := _compile(compiler, command, each, output, settings, alone)) < 0:
                return failure
            status = status or failure
            is_typed = each.language != "none"
            words += ["-x", "none", output, "-x", each.language] if is_typed else [output]
        while words[-2:-1] == ["-x"]:  # gfortran would warn that it has no effect
            del words[-2:]
        return status or link(compiler, words, settings)
