"""Reads the comments that stand just before a loop, and speak to a compiler about it.

!GCC$ unroll 4        a hint for gfortran, which must stay next to the DO statement
!esharp serial        keeps the loop as it was written, and so does `!GCC$ novector`
"""

from __future__ import annotations

import re

from esharp.ir.entities import Program
from esharp.ir.source import SourceStatement

_HINT = re.compile(r"(?i)!gcc\$\s*(unroll|ivdep|vector|novector)")
_KEEPS_SERIAL = re.compile(r"(?i)!\s*esharp\s+serial\s*(?=$|[!:,(])|!gcc\$\s*novector\b")


def hints_before(program: Program, loop: SourceStatement) -> list[str]:
    return list(filter(_HINT.match, _comments_before(program, loop)))


def request_for_serial(program: Program, loop: SourceStatement) -> str:
    """As the user spelt it. Empty if there is none."""
    found = filter(None, map(_KEEPS_SERIAL.match, _comments_before(program, loop)))
    return next((each[0].strip() for each in found), "")


def _comments_before(program: Program, statement: SourceStatement) -> list[str]:
    text = program.source.text
    start = text.rfind("\n", 0, statement.start) + 1
    if text[start : statement.start].strip():
        return []  # they are about the statement that shares its line
    comments: list[str] = []
    while start:
        end, start = start - 1, text.rfind("\n", 0, start - 1) + 1
        if (line := text[start:end].strip())[:1] not in ("", "!"):
            break
        comments.append(line)
    return comments[::-1]
