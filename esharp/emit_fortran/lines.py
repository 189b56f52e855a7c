"""Lines of generated Fortran."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from esharp.ir.source import Location
from esharp.records import frozen

_WIDTH, _DEEPEST = 110, 50


@frozen
class Line:
    text: str
    origin: Location | None = None  # the user's line that errors here should name


def indented(lines: Iterable[Line | str], indent: str = "  ") -> list[Line]:
    listed = (Line(each) if isinstance(each, str) else each for each in lines)
    return [Line(indent + each.text, each.origin) for each in listed]


def comment(text: str) -> str:
    return "! " + re.sub(r"[\x00-\x1f\x7f]", " ", text)[:_WIDTH]


def marker(origin: Location) -> str:
    name = re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[\x00-\x1f]", "?", origin.file_bytes))
    return f'# {origin.line} "{name}"'


def wrapped(text: str) -> Iterator[str]:
    """Continuation lines within the standard's 132 columns."""
    rest = text.lstrip(" ")
    indent = " " * min(len(text) - len(rest), _DEEPEST)
    if rest.startswith("!"):
        yield indent + rest
        return
    lead, quote, start = indent, "", 0
    while len(lead) + len(rest) - start > _WIDTH:
        end, gap = start + _WIDTH - len(lead), 0
        for position in range(start, end):
            character = rest[position]
            if character == quote or (not quote and character in "'\""):
                quote = "" if quote else character
            elif character == " " and not quote and position > start:
                gap = position
        if gap:
            yield f"{lead}{rest[start:gap]} &"
            lead, quote, start = f"{indent}    ", "", gap + 1
        else:
            yield f"{lead}{rest[start:end]}&"
            lead, start = f"{indent}    &", end
    yield lead + rest[start:]
