"""Takes gfortran's command line apart."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_FORTRAN_SUFFIXES = {".f", ".for", ".ftn", ".fpp", ".f90", ".f95", ".f03", ".f08"}
_FORTRAN_LANGUAGES = {"f77", "f77-cpp-input", "f95", "f95-cpp-input"}
_MOST_RESPONSE_FILES = 2000  # gcc's own limit
_TAKES_NEXT = re.compile(
    r"""-[oxIJLlDUBuzTeA]|-M[FTQ]|-X(?:linker|assembler|preprocessor)|--param|--sysroot|-specs
    |-i(?:nclude|macros|system|quote|dirafter|prefix|withprefix|withprefixbefore|sysroot|multilib)
    |-fintrinsic-modules-path|-aux-info|-dump(?:base|base-ext|dir)|-wrapper""",
    re.X,
)
_JOINED = re.compile(r"(-[oxIJLlDUB]|-M[FTQ]|-isystem)(.+)", re.S)
_MAKES_NO_CODE = re.compile(
    r"""-[ES]|-MM?|-fsyntax-only|-\#\#\#|--(?:version|target-help|help.*)|--?print-.*
    |-dump(?:version|fullversion|machine|specs)""",
    re.X,
)
_KNOWN_LONG = re.compile(r"--(?:param|sysroot|coverage|verbose|pedantic)(?:=.*)?")
_FOR_THE_LINKER = re.compile(
    r"""-[lLuzTes]|-Wl,.*|-Xlinker|-shared(?:-lib.*)?|-static.*|-rdynamic|-(?:no-)?pie|-r
    |-no(?:stdlib|defaultlibs|startfiles)|-fuse-ld=.*""",
    re.X,
)


class NotUnderstood(Exception):
    """gfortran gets the command as it is."""


class Argument(NamedTuple):
    """An option with its value, or with no name an input file."""

    name: str
    value: str = ""
    words: tuple[str, ...] = ()  # as written
    language: str = "none"  # of an input, as -x gave it

    @property
    def is_fortran(self) -> bool:
        if self.name:
            return False
        if self.language != "none":
            return self.language in _FORTRAN_LANGUAGES
        suffix = os.path.splitext(self.value)[1]
        return suffix.lower() in _FORTRAN_SUFFIXES and (suffix.islower() or suffix.isupper())

    @property
    def is_for_the_linker(self) -> bool:
        return _FOR_THE_LINKER.fullmatch(self.name) is not None


class Command:
    def __init__(self, words: Sequence[str]) -> None:
        self.arguments = list(_arguments(_expanded(words)))
        self.options = [each for each in self.arguments if each.name]
        self.inputs = [each for each in self.arguments if not each.name]
        self.sources = [each for each in self.inputs if each.is_fortran]

    def has(self, *names: str) -> bool:
        return any(each.name in names for each in self.options)

    def values(self, name: str) -> list[str]:
        return [each.value for each in self.options if each.name == name]

    @property
    def makes_code(self) -> bool:
        """False for a probe, for preprocessing alone, and their kin."""
        is_probe = any(_MAKES_NO_CODE.fullmatch(each.name) for each in self.options)
        return not is_probe and bool(self.inputs or self.has("-l"))


def _arguments(words: Iterator[str]) -> Iterator[Argument]:
    language = "none"
    for word in words:
        if word == "-":
            raise NotUnderstood("it reads the standard input")
        if not word.startswith("-"):
            yield Argument("", word, (word,), language)
            continue
        if _TAKES_NEXT.fullmatch(word):
            if (value := next(words, None)) is None:
                raise NotUnderstood(f"{word} has no value")
            option = Argument(word, value, (word, value))
        elif joined := _JOINED.fullmatch(word):
            option = Argument(joined[1], joined[2], (word,))
        else:
            is_known = _KNOWN_LONG.fullmatch(word) or _MAKES_NO_CODE.fullmatch(word)
            if word.startswith("--") and not is_known:  # it may take the next word
                raise NotUnderstood(f"{word} is not known")
            option = Argument(word, "", (word,))
        language = option.value if option.name == "-x" else language
        yield option


def _expanded(words: Sequence[str]) -> Iterator[str]:
    """With what each @FILE holds in its place."""
    pending, count = list(reversed(words)), 0
    while pending:
        word = pending.pop()
        if not word.startswith("@"):
            yield word
            continue
        if (count := count + 1) > _MOST_RESPONSE_FILES or not os.path.isfile(word[1:]):
            raise NotUnderstood(f"{word} is not a plain response file")
        with open(word[1:], "rb") as file:
            pending += reversed(_split(os.fsdecode(file.read())))


def _split(text: str) -> list[str]:
    """By gcc's rules, which are not the shell's: a backslash escapes inside any quotes."""
    words: list[str] = []
    quote, is_open, characters = "", False, iter(text)
    for character in characters:
        if not quote and character in " \t\n\r\f\v":
            is_open = False
            continue
        if not is_open:
            words.append("")
            is_open = True
        if character == "\\":
            words[-1] += next(characters, "")
        elif character == quote or (not quote and character in "'\""):
            quote = "" if quote else character
        else:
            words[-1] += character
    return words


def response_file(words: Sequence[str]) -> bytes:
    escaped = (re.sub(r"""[\s'"\\]""", r"\\\g<0>", word) or "''" for word in words)
    return os.fsencode("\n".join(escaped) + "\n")
