"""Where things stand in the user's source."""

from __future__ import annotations

import os
from dataclasses import dataclass

from esharp.records import frozen


@dataclass(frozen=True)
class Location:
    """A line of a file, with the file named as the user named it."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def file_bytes(self) -> str:
        """The file's name with one character for each byte, as generated files hold text."""
        return os.fsencode(self.file).decode("latin-1")


@frozen
class SourceText:
    """All of a program as one free-form text.

    One character stands for one byte (Latin-1), so any encoding survives. Free-form files are
    verbatim but for the BOM and carriage returns. INCLUDE lines are expanded, fixed form is
    converted, and a module comes before its users. Every line ends with a newline.
    """

    text: str
    origins: tuple[Location, ...]  # one for each line of `text`


@frozen
class SourceStatement:
    """One statement. The action of a one-line IF, WHERE or FORALL shares all but its `text`."""

    location: Location  # of its first line
    start: int  # offset in SourceText.text of its label, or else of its first character
    end: int  # offset just past its last character, before any `;` or comment
    text: str  # on one line, in the user's case, with no label, comment or `&`
    label: int | None = None

    @property
    def is_directive(self) -> bool:
        """An OpenMP directive counts as a statement if gfortran obeys it."""
        return self.text.startswith("!")


class SourceError(Exception):
    """Input that esharp refuses. The message names the cause, with file and line if it has one."""
