"""The source as lines: where each token stands, and the rules about source form."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from esharp.check.rules import Breach, Rule
from esharp.ir.source import Location, SourceStatement
from esharp.parse import Sources
from esharp.parse.files import is_fixed_form
from esharp.parse.tokens import Token

_SEMICOLON = re.compile(r"[ \t\f]*;")
_INCLUDE = re.compile(rb"""(?:\xef\xbb\xbf)?[ \t]*#?[ \t]*include[ \t]*["'<]""", re.IGNORECASE)


class SourceLayout:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lines = sources.source.text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._line_ends: dict[int, list[int]] = {}

    def place(self, statement: SourceStatement, token: Token) -> Location:
        """The line that holds `token`, in a statement that may be continued."""
        first, last = self._line_at(statement.start), self._line_at(statement.end - 1)
        if first == last:
            return statement.location
        if statement.start not in self._line_ends:
            self._line_ends[statement.start] = self._ends_of_lines(statement)
        further = bisect_right(self._line_ends[statement.start], token.start)
        return self._sources.source.origins[min(first + further, last)]

    def _line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _ends_of_lines(self, statement: SourceStatement) -> list[int]:
        """For each of its lines, the offset in the statement's text at which the next starts."""
        offsets = [at for at, character in enumerate(statement.text) if not character.isspace()]
        visible = "".join(statement.text.split())
        written = self._sources.source.text[statement.start : statement.end].lstrip("0123456789")
        ends, taken = [], 0
        for line in written.split("\n"):
            # A line matches the text up to its `&` or its comment.
            piece = "".join(line.split()).removeprefix("&")
            for character in piece:
                if not visible.startswith(character, taken):
                    break
                taken += 1
            ends.append(offsets[taken] if taken < len(offsets) else len(statement.text))
        return ends

    def breaches(self) -> Iterator[Breach]:
        sources, origins = self._sources, self._sources.source.origins
        fixed = list(filter(is_fixed_form, sources.paths))
        for path in fixed:
            yield Breach(Location(path, 1), Rule.FIXED_FORM, "the file is in fixed form")
        for statement in sources.statements:
            if _SEMICOLON.match(sources.source.text, statement.end):
                place = origins[self._line_at(statement.end)]
                yield Breach(place, Rule.SEMICOLON, "`;` ends a statement")
        # In text that came from fixed form, the `&` is the reader's and not the user's.
        converted = {*fixed, *sources.included} if fixed else set()
        for line, place in zip(self._lines, origins, strict=False):
            if line.lstrip().startswith("&") and place.file not in converted:
                yield Breach(place, Rule.LEADING_AMPERSAND, "a continued line starts with `&`")
        if sources.included:  # the reader has expanded these lines, so look in the files
            for path in filter(os.path.isfile, (*sources.paths, *sources.included)):
                for number, raw in enumerate(Path(path).read_bytes().split(b"\n"), start=1):
                    if _INCLUDE.match(raw):
                        yield Breach(Location(path, number), Rule.INCLUDE, "a file is included")
