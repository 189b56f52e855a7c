"""Shortens what the compiler and the linker print to the cause and its place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from esharp.ir.source import Location

_ERROR = re.compile(
    r"^(?P<file>.+?):(?P<line>\d+):(?:[\d-]+:)? (?:fatal )?error: (?P<cause>.*)$", re.IGNORECASE
)
_MARKER = re.compile(r",? (?:at|near|in) \([12]\)(?: and \(2\))?")
_CAUSE = re.compile(r"error:|cannot|undefined|relocation|multiple definition", re.IGNORECASE)
_SAYS_NO_CAUSE = re.compile(r"^collect2: error: ld returned|: in function `.*':$")
_ABOUT_SYMBOLS = re.compile(r"(?:undefined references? to|multiple definition of) `|warning:|NOTE:")
_LONGEST_LINE = 200
_MOST_LINKER_LINES = 10


def printable(text: str) -> str:
    """The user's text, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else "?" for c in text.expandtabs())


def source_lines(file: str) -> list[str]:
    """A file's lines for showing to its author; none if it cannot be read."""
    try:
        return Path(file).read_bytes().decode("utf-8-sig", "replace").split("\n")
    except OSError:
        return []


def show_line(lines: list[str], number: int) -> str:
    text = printable(lines[number - 1].strip()) if 0 < number <= len(lines) else ""
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + " ..."


def placed_errors(messages: str, user_names: Mapping[str, str]) -> Iterator[tuple[Location, str]]:
    """The place and the cause of each error.

    `user_names` maps the starts of the paths that the compiler saw to the user's own spelling.
    """
    for message in messages.split("\n"):
        match = _ERROR.match(message)
        if match is None or match["cause"] == "(1)":  # the first of an error's two places
            continue
        file = match["file"]
        start = max((start for start in user_names if file.startswith(start)), key=len, default="")
        file = user_names.get(start, "") + file.removeprefix(start)
        yield Location(file, int(match["line"])), printable(_MARKER.sub("", match["cause"]))


def source_errors(path: str, messages: str, user_names: Mapping[str, str]) -> str:
    """Each error from compiling `path`, as `file:line: cause` over its source line."""
    shown: dict[Location, str] = {}
    for place, cause in placed_errors(messages, user_names):
        lines = source_lines(place.file)
        if _names_missing_header(show_line(lines, place.line - 1), cause):
            place = Location(place.file, place.line - 1)
        text = show_line(lines, place.line)
        shown.setdefault(place, f"{place}: {cause}\n    {text}" if text else f"{place}: {cause}")
    if shown:
        return "\n".join(shown.values())
    if "Unexpected end of file" in messages:
        return f"{path}: unexpected end of file: an END statement is missing"
    return f"{path}: {first_error(messages)}"


def _names_missing_header(line: str, cause: str) -> bool:
    """gfortran's preprocessor blames the line after an #include."""
    header = re.match(r'#\s*include\s*["<](.+?)[">]', line)
    return header is not None and cause.startswith(f"{header[1]}: ")


def first_error(messages: str) -> str:
    lines = [line for line in _said(messages) if not line.endswith(": (1)")]
    return printable(next(filter(_CAUSE.search, lines), (lines or ["no message"])[0]))


def _said(messages: str) -> list[str]:
    """Without the lines that only tell where the linker was, or that it failed."""
    lines = [line for line in messages.split("\n") if line.strip()]
    return [line for line in lines if not _SAYS_NO_CAUSE.search(line)] or lines


def undefined_symbols(messages: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"undefined reference to `([^']+)'", messages)))


def link_error(messages: str) -> str:
    """Missing and repeated symbols in Fortran's terms, and any other error in the linker's own."""
    summary, lines = _symbol_error(messages), _said(messages)
    others = [line for line in lines if not _ABOUT_SYMBOLS.search(line)]
    if not summary:
        summary, others = "cannot link:", others or lines
    return "\n    ".join([summary, *map(printable, others[:_MOST_LINKER_LINES])])


def _symbol_error(messages: str) -> str | None:
    missing = undefined_symbols(messages)
    if "main" in missing:
        return "there is no main program in these files"
    if missing:
        names = ", ".join(_fortran_name(symbol) for symbol in missing[:5])
        return f"undefined reference to {names}: name the file that defines it too"
    repeated = re.findall(r"multiple definition of `([^']+)'", messages)
    if "main" in repeated:
        return "there is more than one main program in these files"
    if repeated:
        return f"{_fortran_name(repeated[0])} is defined more than once"
    return None


def _fortran_name(symbol: str) -> str:
    if match := re.fullmatch(r"__(\w+)_MOD_(\w+)", symbol):
        return f"'{match[2]}' of module '{match[1]}'"
    return f"'{symbol.removesuffix('_')}'"
