"""Converts fixed form to free form, one line for each line.

Blanks mean nothing in fixed form, so they are all dropped, and `keyword_gaps` says where free form
needs one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import field

from esharp.parse.files import Line
from esharp.parse.free_form import BLANKS, check_length
from esharp.parse.keyword_gaps import GapFinder
from esharp.records import mutable

_TAB_FORM = re.compile(r"([ 0-9]{0,5})\t([1-9]?)")
_HOLLERITH_COUNT = re.compile(r"(?<![0-9])[0-9]{1,4}$")


@mutable
class _Card:
    """One line that holds code."""

    index: int
    label: str
    code: str
    comment: str = ""
    written: list[str] = field(default_factory=list)


def to_free_form(lines: Sequence[Line], columns: int | None = 72) -> list[Line]:
    converted = [""] * len(lines)
    groups: list[list[_Card]] = []
    for index, (line, _) in enumerate(lines):
        visible = line[:columns].lstrip(BLANKS)
        if not visible:
            continue
        if line[0] in "cC*!":
            converted[index] = "!" + line[1:]
        elif visible[0] == "!" and not line.startswith("     !"):
            converted[index] = line
        else:
            label, continues, code = _fields(line, columns)
            if not (continues and groups):
                groups.append([])
            groups[-1].append(_Card(index, label, code))
    gaps = GapFinder()
    for cards in groups:
        check_length(sum(len(card.code.strip()) for card in cards), lines[cards[0].index][1])
        _rewrite(cards, gaps)
        filled = [card for card in cards if card.written]
        for card in cards:
            text = "".join(card.written)
            if card.written:
                lead = f"{cards[0].label:<5} " if card is filled[0] else "     &"
                text = lead + text + ("" if card is filled[-1] else "&")
            # Nothing may follow the `&` of a continued string, but then there is no comment.
            converted[card.index] = f"{text} {card.comment}" if card.comment else text
    return [(text, location) for text, (_, location) in zip(converted, lines, strict=True)]


def _fields(line: str, columns: int | None) -> tuple[str, bool, str]:
    """A line's label, whether it continues the last one, and its code padded to `columns`."""
    if tabbed := _TAB_FORM.match(line):
        label, continues, code = tabbed[1], bool(tabbed[2]), line[tabbed.end() :]
    else:
        label, continues, code = line[:5], line[5:6] not in ("", " ", "0"), line[6:]
    width = len(code) if columns is None else columns - 6
    return label.replace(" ", ""), continues, code[:width].ljust(width)


def _rewrite(cards: list[_Card], gaps: GapFinder) -> None:
    """Fill in what each card of one initial line and its continuations becomes."""
    statement: list[tuple[_Card, str]] = []
    outline: list[str] = []  # the statement in lower case, with `'` for each quoted character
    quote, hollerith_left = "", 0

    def flush() -> None:
        blanks = gaps.find("".join(outline))
        for position, (owner, character) in enumerate(statement):
            owner.written.append(" " + character if position in blanks else character)
        statement.clear()
        outline.clear()

    for card in cards:
        for column, character in enumerate(card.code):
            shown = "'"
            if hollerith_left:
                hollerith_left -= 1
            elif quote:
                quote = "" if character == quote else quote
            elif character in BLANKS:
                continue
            elif character == "!":
                card.comment = card.code[column:].rstrip(BLANKS)
                break
            elif character == ";":
                flush()
                card.written.append("; ")
                continue
            elif character in "'\"":
                quote = character
            else:
                shown = character.lower()
                if shown == "h":
                    hollerith_left = _hollerith_length(outline, bool(cards[0].label))
            statement.append((card, character))
            outline.append(shown)
    flush()


def _hollerith_length(outline: list[str], is_labelled: bool) -> int:
    """How many characters follow, if an H after `outline` starts a Hollerith constant."""
    tail, opening = "".join(outline[-6:]), "".join(outline[:7])
    count = _HOLLERITH_COUNT.search(tail)
    if count is None:
        return 0
    before = tail[: count.start()][-1:]
    is_data_repeat = before == "*" and opening.startswith("data")
    if (is_labelled and opening == "format(") or is_data_repeat:
        return int(count[0])
    return int(count[0]) if before in ("(", ",", "/", "=") else 0
