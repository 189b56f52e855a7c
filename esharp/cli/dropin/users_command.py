"""Runs the user's own command, and gives its warnings without a full compilation where it can.

The warnings of the front end need only -fsyntax-only. Those of later stages, such as an unset
variable or an unused procedure, are looked for in two places: in a trial at -Og, which takes a
sixth of the time of -O3, and in the compilation of host.f90, which holds the user's statements
at the user's own level. If either has anything to say, the full command runs, and says it itself.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from tempfile import TemporaryDirectory, TemporaryFile

from esharp.build.gfortran import Gfortran
from esharp.cli.dropin.arguments import Argument, Command
from esharp.cli.dropin.running import run
from esharp.toolchain.meaning import hides_intrinsics, last

_NAMES_AN_OUTPUT = re.compile(
    r"-[cvoxHPC]|--verbose|-M.*|-fopt-info.*|-fsave-optimization-record|-save-temps.*|-dump.*"
)
_READS_A_PROFILE = r"-f(?:profile-use.*|branch-probabilities)"
_OF_THE_FRONT_END = """
    aliasing|align-commons|ampersand|array-temporaries|c-binding-type|character-truncation
    |compare-reals|conversion(?:-extra)?|do-subscript|implicit-(?:interface|procedure)
    |integer-division|intrinsic-shadow|intrinsics-std|line-truncation|pedantic|real-q-constant
    |realloc-lhs(?:-all)?|surprising|tabs|target-lifetime|underflow|use-without-only|zerotrip
"""
_OF_LATER_STAGES = "all|extra|unused.*|(?:maybe-)?uninitialized"
# -Werror is among these, since the exit status must be gfortran's whatever it finds.
_NEEDS_A_FULL_COMPILATION = re.compile(
    rf"""-W(?!l,|no-|(?:(?:error=)?(?:{_OF_THE_FRONT_END})|{_OF_LATER_STAGES})$).*
    |-fopt-info.*|-fstack-usage|-fdiagnostics-(?:format|[a-z]+-output)=.*
    |-fsave-optimization-record|{_READS_A_PROFILE}""",
    re.X,
)


class UsersCommand(Gfortran):
    line_flags: tuple[str, ...] = ()  # that give gfortran's own object a table of lines
    output = ""  # that object

    def __init__(
        self, compiler: str, command: Command, source: Argument, words: Sequence[str]
    ) -> None:
        """`words` is the part of `command` that compiles `source` to an object."""
        self.compiler, self.command, self.source, self._words = compiler, command, source, words
        self._names = [each.name for each in command.options]
        self._front_end_said = b""
        if last(self._names, rf"-W({_OF_LATER_STAGES})") and not command.has("-w"):
            refused = (x for x in self._names if re.fullmatch("-Wno-.*uninitialized", x))
            self.host_warnings = ("-Wuninitialized", "-Wmaybe-uninitialized", *refused)

    @property
    def options(self) -> list[Argument]:
        """Those that say how to compile, and name no file to write."""
        options = (each for each in self.command.options if not each.is_for_the_linker)
        return [each for each in options if not _NAMES_AN_OUTPUT.fullmatch(each.name)]

    @cached_property
    def profile_name(self) -> list[str]:
        """The flags that lead a compilation with any output to the profile that the user means.

        gfortran names a profile after the object, or after the executable if it links too.
        """
        if not last(self._names, f"({_READS_A_PROFILE})"):
            return []
        whole = [word for each in self.command.arguments for word in each.words]
        for line in os.fsdecode(self._captured(["-###", *whole])[1]).splitlines():
            words = shlex.split(line) if "f951 " in line else []
            if self.source.value in words[1:2]:
                pairs = (each for each in pairwise(words) if each[0].startswith("-dump"))
                return [word for each in pairs for word in each]
        return []

    def _run_in_full(self) -> int:
        is_split_off = not self.command.has("-c")
        words = [*self._words, *(self.profile_name if is_split_off else ())]
        status = run(self.compiler, [*self.line_flags, *words])
        if not status and self.line_flags and self._tells_of_line_flags():
            return run(self.compiler, words, subprocess.DEVNULL)
        return status

    def _tells_of_line_flags(self) -> bool:
        """It may call `compiler_options` by a name that another file gave it."""
        with open(self.output, "rb") as file:
            return " ".join(self.line_flags[:2]).encode() in file.read()

    def check(self) -> bool:
        is_optimised = last(self._names, r"-O(.*)") not in (None, "0")
        if not is_optimised or any(map(_NEEDS_A_FULL_COMPILATION.fullmatch, self._names)):
            return False
        status, self._front_end_said = self._captured([*self._words, "-fsyntax-only"])
        return not status

    def give_warnings(self) -> None:
        if self._has_later_warnings() or self._calls_a_hidden_intrinsic():
            self.compile()
        elif self._front_end_said:  # again, so that a terminal gets its colours
            run(self.compiler, [*self._words, "-fsyntax-only"])

    def _has_later_warnings(self) -> bool:
        if not self.host_warnings:
            return False
        outcome = self._trial(
            "-Og", "-ftree-fre", "-ftree-pta", "-g0", "-fno-lto", "-S", "-o", os.devnull
        )
        return outcome != (0, self._front_end_said)

    def _calls_a_hidden_intrinsic(self) -> bool:
        """Then the host must be compared with gfortran's own object."""
        if not hides_intrinsics(self._names):
            return False
        return self.command.has("-w") or self._fails_with("-Werror=intrinsics-std")

    def serial_flag(self) -> str:
        # Many projects give this flag, and few files need it.
        overflows = self.command.has("-fno-range-check") and self._fails_with("-frange-check")
        return "-fno-range-check" if overflows else ""

    def _fails_with(self, flag: str) -> bool:
        status, _ = self._trial(flag, "-fsyntax-only")
        return status != 0

    def _trial(self, *extra_flags: str) -> tuple[int, bytes]:
        """Runs gfortran on the file, and writes nothing that stays."""
        flags = [word for each in self.options if each.name != "-J" for word in each.words]
        flags += (f"-I{each}" for each in self.command.values("-J"))
        with TemporaryDirectory(prefix="esharp-") as scratch:
            file = ["-J", scratch, "-x", self.source.language, self.source.value]
            return self._captured([*flags, *extra_flags, *file])

    def _captured(self, words: Sequence[str]) -> tuple[int, bytes]:
        with TemporaryFile() as messages:
            status = run(self.compiler, words, messages.fileno())
            messages.seek(0)
            return status, messages.read()
