"""Finds gfortran and runs it. Its driver compiles our C too, so the two always match."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from esharp.errors import EsharpError
from esharp.records import frozen
from esharp.toolchain.cache import digest
from esharp.toolchain.locations import (
    CALLERS,
    OLDEST_VERSION,
    candidate_compilers,
    managed_compiler_name,
    named_compiler,
)

_NEEDED = f"gfortran {OLDEST_VERSION} or later, with its C compiler"
_FOR_THE_LINK = re.compile(r"-[lL].|-Wl,|-static-lib")
# It speaks of a flag, or marks a place with a number.
_OF_THE_FRONT_END = re.compile(rb"^f951: Warning: |Warning: .* at \(1\)")


class CommandFailed(Exception):
    """The compiler said no. The caller knows whose fault that is."""

    def __init__(self, messages: str) -> None:
        super().__init__(messages)
        self.messages = messages
        self.first_line = messages.strip().partition("\n")[0]


class LinkFailed(CommandFailed):
    """All compiled, and the linker said no."""


class NoCompiler(EsharpError):
    """There is no usable gfortran, and `esharp setup` would mend that."""


@frozen
class Compiler:
    path: str
    cpu_flag: str  # or several, with blanks between them; none for any CPU
    extra_flags: tuple[str, ...]
    macros: Mapping[str, str]  # what its C preprocessor defines under these flags
    has_users_cpu_flags: bool = False  # they are from a command line for gfortran

    @property
    def cpu_flags(self) -> list[str]:
        return self.cpu_flag.split()

    @property
    def for_any_cpu(self) -> Compiler:
        return _probe(self.path, "", self.extra_flags)

    @property
    def version(self) -> str:
        parts = ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
        return ".".join(self.macros[part] for part in parts)

    @property
    def identity(self) -> str:
        """Changes with the compiler, the CPU or the flags."""
        file = os.stat(self.path)
        stamp = (self.path, file.st_size, file.st_mtime_ns)
        return digest(stamp, self.cpu_flag, self.extra_flags, sorted(self.macros.items()))

    @property
    def compiling_flags(self) -> tuple[str, ...]:
        """The extra flags that can change an object."""
        return tuple(each for each in self.extra_flags if not _FOR_THE_LINK.match(each))

    @property
    def compiling_identity(self) -> str:
        """As `identity`, but one more library does not make the runtime compile again."""
        return replace(self, extra_flags=self.compiling_flags).identity

    def run(self, *arguments: str | Path, cwd: Path | None = None) -> bytes:
        return run_command([self.path, *map(str, arguments), *self.extra_flags], cwd)

    def warns(self, *arguments: str | Path, cwd: Path | None = None) -> bool:
        """As `run`, but tells whether the compiler had more to say than -fsyntax-only would."""
        said = _finished([self.path, *map(str, arguments), *self.extra_flags], cwd).stderr
        warnings = [each for each in said.splitlines() if b"arning: " in each]
        return not all(map(_OF_THE_FRONT_END.search, warnings)) if warnings else bool(said)


def managed_prefix() -> Path:
    """Where `esharp setup` installs."""
    return managed_compiler().parent.parent


def managed_compiler() -> Path:
    return Path(managed_compiler_name()).absolute()


def find_compiler(march: str | None = None) -> Compiler:
    """ESHARP_FC if it is set; else the first usable of `esharp setup`'s and those on PATH.

    It builds for the CPU `march`; with none, for ESHARP_MARCH or else this machine's.
    """
    if named := named_compiler():
        try:
            return open_compiler(named, march)
        except NoCompiler as problem:
            raise EsharpError(f"{problem}. ESHARP_FC must name {_NEEDED}") from None
    first_problem = None
    for path in candidate_compilers():
        try:
            return open_compiler(path, march)
        except NoCompiler as problem:
            first_problem = first_problem or problem
    cause = f"{first_problem}. esharp needs {_NEEDED}" if first_problem else "gfortran not found"
    raise NoCompiler(
        f"{cause}. Run `esharp setup` to install it (no root needed), or set ESHARP_FC"
    )


def open_compiler(path: str, march: str | None = None) -> Compiler:
    """`march` names a CPU, or is gfortran's own flags for one, as "-march=x86-64 -mavx2"."""
    try:
        extra_flags = tuple(shlex.split(os.environ.get("ESHARP_EXTRA_FLAGS", "")))
    except ValueError as error:
        raise EsharpError(f"cannot read ESHARP_EXTRA_FLAGS: {error}") from None
    cpu = march or os.environ.get("ESHARP_MARCH") or "native"
    path, is_flags = os.path.abspath(path), cpu.startswith("-m")
    try:
        compiler = _probe(path, cpu if is_flags else cpu_flag_for(path, cpu), extra_flags)
        return replace(compiler, has_users_cpu_flags=is_flags)
    except CommandFailed as failure:
        setting = "--march" if march else "ESHARP_MARCH"
        if extra_flags or not march:
            setting += " or ESHARP_EXTRA_FLAGS"
        guess = re.search(r"; did you mean .*", failure.messages)
        hint = guess[0] if guess and guess[0] not in failure.first_line else ""
        raise EsharpError(f"bad {setting}: {failure.first_line}{hint}") from None


def cpu_flag_for(path: str, cpu: str) -> str:
    macros = _plain(path).macros
    others = {"__x86_64__", "__aarch64__"} - {f"__{os.uname().machine}__"}
    if cpu == "native" and others & macros.keys():
        return ""  # a cross compiler builds for any CPU of its kind
    is_architecture = "__x86_64__" in macros or cpu.startswith("armv")
    return f"-march={cpu}" if is_architecture else f"-mcpu={cpu}"


@cache
def _plain(path: str) -> Compiler:
    try:
        if b"GNU Fortran" not in run_command([path, "--version"], None):
            raise NoCompiler(f"{path} is not gfortran")
        compiler = Compiler(path, "", (), _macros(path))
    except CommandFailed as failure:
        raise NoCompiler(f"{path} does not work ({failure.first_line})") from None
    if int(compiler.macros["__GNUC__"]) < OLDEST_VERSION:
        raise NoCompiler(f"{path} is version {compiler.version}")
    return compiler


@cache
def _probe(path: str, cpu_flag: str, extra_flags: tuple[str, ...]) -> Compiler:
    plain, flags = _plain(path), (*cpu_flag.split(), *extra_flags)
    return Compiler(path, cpu_flag, extra_flags, _macros(path, *flags)) if flags else plain


def _macros(path: str, *flags: str) -> dict[str, str]:
    listing = run_command([path, "-dM", "-E", "-x", "c", os.devnull, *flags], None)
    return dict(re.findall(r"^#define (\w+) (.*)$", os.fsdecode(listing), re.MULTILINE))


def run_command(command: list[str], cwd: Path | None) -> bytes:
    return _finished(command, cwd).stdout


def _finished(command: list[str], cwd: Path | None) -> subprocess.CompletedProcess[bytes]:
    callers = os.environ.get(CALLERS, "")  # being set, it makes our own driver a plain gfortran
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,  # stdin belongs to the program that `esharp run` starts
            capture_output=True,
            env={**os.environ, "LC_ALL": "C", CALLERS: callers},  # we read its messages
            check=False,
        )
    except OSError as error:
        raise NoCompiler(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode != 0:
        raise CommandFailed(os.fsdecode(done.stderr) or f"exit status {done.returncode}")
    return done
