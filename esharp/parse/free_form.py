"""Cuts free-form lines into statements, and keeps where each one starts and ends."""

from __future__ import annotations

import re
from collections.abc import Sequence

from esharp.ir.source import Location, SourceError, SourceStatement
from esharp.parse import limits
from esharp.parse.files import Line

BLANKS = " \t\f"
_SPECIAL = re.compile(r"""['"!;&]|(?<![0-9])[0-9]{1,4}[hH]""")
_LINE_END = re.compile(r"[ \t\f]*(?:!|$)")
_LABEL = re.compile(r"([0-9]{1,5})[ \t\f]+")
_FORMAT = re.compile(r"[0-9]+\s+format\s*\(", re.I)
_STRING_OR_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|[][()]""")


def cut_statements(lines: Sequence[Line], offset: int = 0) -> list[SourceStatement]:
    """The statements of `lines`, whose first character stands at `offset` in the whole text."""
    cutter = _Cutter()
    for line, location in lines:
        cutter.read_line(line, location, offset)
        offset += len(line) + 1
    cutter.finish_statement()
    return cutter.statements


class _Cutter:
    def __init__(self) -> None:
        self.statements: list[SourceStatement] = []
        self._pieces: list[str] = []
        self._length = 0
        self._start = self._end = self._line_offset = 0
        self._location = self._line_location = Location("", 0)
        self._is_continued = False
        self._quote = ""
        self._hollerith_left = 0

    def read_line(self, line: str, location: Location, offset: int) -> None:
        at = len(line) - len(line.lstrip(BLANKS))
        if at == len(line) or line[at] == "!":
            return
        self._line_offset, self._line_location = offset, location
        if self._is_continued and line[at] == "&":
            at += 1
        elif self._pieces and not (self._quote or self._hollerith_left):
            self._pieces.append("" if self._pieces[-1].endswith(" ") else " ")
        self._is_continued = False
        trimmed = line.rstrip(BLANKS)
        ampersand = len(trimmed) - 1 if trimmed.endswith("&") else len(line)
        while at < len(line):
            if self._quote or self._hollerith_left:
                at = self._read_characters(line, at, ampersand)
            else:
                at = self._read_code(line, at)
        if not self._is_continued:
            self.finish_statement()

    def _read_characters(self, line: str, at: int, ampersand: int) -> int:
        """Read on in a string or Hollerith constant, which only a last `&` interrupts."""
        stop = line.find(self._quote, at) + 1 if self._quote else at + self._hollerith_left
        if 0 < stop <= ampersand:
            self._take(line, at, stop)
            self._quote, self._hollerith_left = "", 0
            return stop
        self._take(line, at, ampersand)
        if not self._quote:
            self._hollerith_left = stop - ampersand
        self._is_continued = ampersand < len(line)
        return len(line)

    def _read_code(self, line: str, at: int) -> int:
        special = _SPECIAL.search(line, at)
        self._take(line, at, special.start() if special else len(line))
        if special is None or special[0] == "!":
            return len(line)
        if special[0] == ";":
            self.finish_statement()
            return special.end()
        if special[0] == "&" and _LINE_END.match(line, special.end()):
            self._is_continued = True
            return len(line)
        if special[0] in "'\"":
            self._quote = special[0]
        elif special[0] != "&" and self._expects_hollerith():
            self._hollerith_left = int(special[0][:-1])
        self._take(line, special.start(), special.end())
        return special.end()

    def _expects_hollerith(self) -> bool:
        opening = "".join(self._pieces[:4])[:40]
        before = "".join(self._pieces[-3:]).rstrip(BLANKS)[-1:]
        if _FORMAT.match(opening) or before in ("(", ",", "/", "="):
            return True
        return before == "*" and opening.lower().startswith("data")

    def _take(self, line: str, start: int, stop: int) -> None:
        piece = line[start:stop]
        if not self._pieces:
            piece = piece.lstrip(BLANKS)
            self._start = self._line_offset + stop - len(piece)
            self._location = self._line_location
        if not piece:
            return
        self._pieces.append(piece)
        if visible := len(piece.rstrip(BLANKS)):
            self._end = self._line_offset + stop - len(piece) + visible
        self._length += len(piece)
        check_length(self._length, self._location)

    def finish_statement(self) -> None:
        text = "".join(self._pieces).rstrip(BLANKS)
        self._pieces, self._length, self._quote, self._hollerith_left = [], 0, "", 0
        if not text:
            return
        label = None
        if labelled := _LABEL.match(text):
            label, text = int(labelled[1]), text[labelled.end() :]
        _check_depth(text, self._location)
        self.statements.append(SourceStatement(self._location, self._start, self._end, text, label))


def check_length(length: int, location: Location) -> None:
    if length > limits.STATEMENT_LENGTH:
        raise SourceError(
            f"{location}: the statement is longer than the limit of "
            f"{limits.STATEMENT_LENGTH} characters"
        )


def _check_depth(text: str, location: Location) -> None:
    if len(text) <= limits.PARENTHESIS_DEPTH:
        return
    depth = 0
    for piece in _STRING_OR_BRACKET.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if depth > limits.PARENTHESIS_DEPTH:
            raise SourceError(
                f"{location}: parentheses nest past the limit of {limits.PARENTHESIS_DEPTH}"
            )
