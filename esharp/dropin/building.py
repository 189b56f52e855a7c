"""Splits a command into one compilation for each Fortran file, and a link."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from tempfile import NamedTemporaryFile, TemporaryDirectory, TemporaryFile

from esharp.dropin.arguments import Argument, Command, NotUnderstood, response_file
from esharp.dropin.meaning import last
from esharp.dropin.records import record
from esharp.dropin.settings import Settings, read_settings
from esharp.options import Options

# gfortran names these files after the object, or after the executable if it links too.
_WRITES_OTHER_FILES = re.compile(
    r"-M.*|-save-temps.*|--coverage|-f(?:dump|profile|test-cov|stack-usage).*|-gsplit-dwarf|-dump.*"
)
_LONGEST_COMMAND = 100_000  # bytes; well under what any Linux takes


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
    is_strict = last(names, r"-ffp-contract=(.*)") == "off"
    march = last(names, r"-m(?:arch|cpu)=(.*)")
    return read_settings(Options(fp="strict" if is_strict else "fast", march=march))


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
    from esharp.dropin.compiling import Gfortran, compile_source

    def passes_in_silence() -> bool:
        with TemporaryFile() as messages:
            status = run(compiler, [*words, "-fsyntax-only"], messages.fileno())
            return not status and not os.fstat(messages.fileno()).st_size

    gfortran = Gfortran(lambda: run(compiler, words), passes_in_silence)
    return compile_source(compiler, command, source, output, settings, gfortran)


def _compile_and_link(compiler: str, command: Command, settings: Settings) -> int | None:
    if command.sources:
        for option in filter(_WRITES_OTHER_FILES.fullmatch, (x.name for x in command.options)):
            record(command.sources[0].value, (), f"it has {option}, and links too")
            return _link(compiler, command, _written(command.arguments), settings)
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
        return status or _link(compiler, command, words, settings)


def _link(compiler: str, command: Command, words: list[str], settings: Settings) -> int:
    if command.has("-r", "-nostdlib", "-nodefaultlibs", "-m32", "-mx32"):
        return run(compiler, words)
    try:
        from esharp.toolchain.compiler import open_compiler
        from esharp.toolchain.objects import link_arguments

        opened = open_compiler(compiler, settings.options.march)
        is_static = command.has("-static-pie")
        runtime = link_arguments(opened, is_shared=command.has("-shared"), is_static=is_static)
    except Exception as problem:
        record("the link", (), str(problem).partition("\n")[0])
        return run(compiler, words)
    # -x applies to every file after it.
    ours = [*(["-x", "none"] if command.has("-x") else []), *runtime]
    # The messages wait, in case the link must run again without the runtime.
    with NamedTemporaryFile(prefix="esharp-") as messages:
        status = run(compiler, [*words, *ours], messages.fileno())
        messages.seek(0)
        said = messages.read()
    if status > 0 and not re.search(rb"undefined reference|multiple definition", said):
        record("the link", (), "it fails with the runtime")
        return run(compiler, words)
    sys.stderr.buffer.write(said)
    return status


def run(compiler: str, words: Sequence[str], errors: int | None = None) -> int:
    """Descriptors stay open, for the job server of Make."""
    if sum(map(len, words)) < _LONGEST_COMMAND:
        return subprocess.call([compiler, *words], stderr=errors, close_fds=False)
    with NamedTemporaryFile(prefix="esharp-") as file:
        file.write(response_file(words))
        file.flush()
        return run(compiler, [f"@{file.name}"], errors)
