"""Syntax colours for the page, from Pygments."""

from __future__ import annotations

from collections.abc import Sequence

from pygments.lexer import Lexer
from pygments.lexers.c_cpp import CLexer
from pygments.lexers.fortran import FortranFixedLexer, FortranLexer
from pygments.token import Comment, Keyword, Name, Number, String

from esharp.cli.page.text import element
from esharp.parse.files import is_fixed_form

_CLASSES = {Comment: "tc", String: "ts", Number: "tn", Keyword: "tk", Name.Builtin: "tb"}
_LONGEST_LINE = 2000  # some of the lexers' patterns take quadratic time


def coloured(file: str, lines: Sequence[str]) -> list[list[str]]:
    """The pieces of each line. A piece that has no colour is plain text."""
    pieces: list[list[str]] = [[]]
    seen = ""
    if max(map(len, lines), default=0) <= _LONGEST_LINE:
        tokens = list(_lexer(file).get_tokens_unprocessed("".join(f"{each}\n" for each in lines)))
        seen = "".join(text for _, _, text in tokens)
        for _, kind, text in tokens:
            style = next((name for parent, name in _CLASSES.items() if kind in parent), "")
            for count, part in enumerate(text.split("\n")):
                pieces += [[]] if count else []
                pieces[-1].append(element("span", part, class_=style) if style and part else part)
    is_whole = seen.split("\n")[:-1] == list(lines)  # a lexer may drop what it does not expect
    return pieces[:-1] if is_whole else [[each] for each in lines]


def _lexer(file: str) -> Lexer:
    if file.endswith((".c", ".cu", ".cl")):
        return CLexer()
    return FortranFixedLexer() if is_fixed_form(file) else FortranLexer()
