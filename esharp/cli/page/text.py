"""HTML in which a string is text, unless it is marked as ours."""

from __future__ import annotations

import html
import os
import unicodedata
from collections.abc import Iterable

_CONTROL_PICTURES = 0x2400
_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")  # these would hide, reorder or break what is around them


class Markup(str):
    pass


def element(tag: str, /, *content: str | Iterable[str], **attributes: str) -> Markup:
    """`class_` stands for `class`. An empty attribute is left out."""
    named = (f' {name.rstrip("_")}="{_escaped(text)}"' for name, text in attributes.items() if text)
    pieces = (piece for each in content for piece in ([each] if isinstance(each, str) else each))
    inside = "".join(each if isinstance(each, Markup) else _escaped(each) for each in pieces)
    return Markup(f"<{tag}{''.join(named)}>{inside}</{tag}>")


def decoded(text: bytes) -> str:
    """Fortran files name no encoding, and most that are not UTF-8 are Latin-1."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def from_bytes(text: str) -> str:
    """For the compiler's text, where one character stands for one byte."""
    try:
        return "\n".join(map(decoded, text.encode("latin-1").split(b"\n")))
    except UnicodeEncodeError:  # a message that names a file
        return text


def file_name(name: str) -> str:
    try:
        return decoded(os.fsencode(name)).replace("\n", _picture("\n"))
    except UnicodeEncodeError:
        return name


def _escaped(text: str) -> str:
    """In ASCII, so that no encoding of standard output can spoil it."""
    if not text.isprintable():
        text = "".join(each if each in "\t\n" else _picture(each) for each in text)
    return html.escape(text).encode("ascii", "xmlcharrefreplace").decode()


def _picture(character: str) -> str:
    if character < " ":
        return chr(_CONTROL_PICTURES + ord(character))
    is_unseen = unicodedata.category(character) in _UNSEEN
    return "\N{REPLACEMENT CHARACTER}" if is_unseen else character
