"""The tokens of one statement, with brackets paired so that a reader can step over them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache


class Unreadable(Exception):
    """Text that gfortran takes and we do not. It never leaves this package."""

    def __init__(self, why: str, type_name: str = "") -> None:
        super().__init__(why)
        self.type_name = type_name  # if the cause is a derived type that we do not know


_KIND = r"(?:_[\w$]+)?"
_STRING = r"""(?:'(?:[^']|'')*'|"(?:[^"]|"")*")"""
# The commonest kinds come first, since the alternatives are tried in order.
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<symbol>\(/|/\)|\*\*|//(?!\))|==|/=|<=|>=|=>|::|[^\w$.'"])
    |(?P<generic>(?:operator|assignment)\s*\(\s*(?:[-+*/=<>]+|\.(?!true|false)[a-z]+\.)\s*\))
    |(?P<boz>[bozx](?:'[0-9a-f]+'|"[0-9a-f]+"))
    |(?P<name>[a-z][\w$]*+(?!(?<=_)['"]))
    |(?P<string>(?:[\w$]+_)?{_STRING})
    |(?P<real>(?:(?:\d+\.(?![a-z]+\.)\d*|\.\d+)(?:[edq][-+]?\d+)?|\d+[edq][-+]?\d+){_KIND})
    |(?P<integer>\d+{_KIND})
    |(?P<logical>\.(?:true|false)\.{_KIND})
    |(?P<dotted>\.[a-z]+\.)
    |(?P<stray>\S))""",
    re.X | re.ASCII,
)
_SYNONYMS = {
    ".eq.": "==",
    ".ne.": "/=",
    ".lt.": "<",
    ".le.": "<=",
    ".gt.": ">",
    ".ge.": ">=",
    ".xor.": ".neqv.",
}
_OPENERS = frozenset(["(", "(/", "["])
_CLOSERS = frozenset([")", "/)", "]"])


@dataclass(slots=True)
class Token:
    kind: str  # a group of _TOKEN; `operator(+)` is one token, a name
    word: str  # in lower case
    start: int
    end: int
    width: int = 1  # of an opening bracket, the number of tokens up to and with its partner


NO_TOKEN = Token("", "", 0, 0)


@dataclass(slots=True)
class Tokens:
    """A run of tokens. Searches look only outside brackets. It is never changed."""

    items: list[Token]
    statement_text: str

    def __len__(self) -> int:
        return len(self.items)

    def at(self, index: int) -> Token:
        return self.items[index] if 0 <= index < len(self.items) else NO_TOKEN

    def word(self, index: int = 0) -> str:
        return self.items[index].word if 0 <= index < len(self.items) else ""

    def name(self, index: int = 0) -> str:
        if self.at(index).kind != "name":
            raise Unreadable("a name is missing")
        return self.word(index)

    def cut(self, start: int, stop: int | None = None) -> Tokens:
        return Tokens(self.items[start:stop], self.statement_text)

    def without(self, first: str) -> Tokens:
        return self.cut(1) if self.word() == first else self

    def group(self) -> tuple[Tokens, Tokens]:
        """What is inside the bracket that comes first, and what follows it."""
        width = self.at(0).width
        if width == 1:
            raise Unreadable("a parenthesis is missing")
        return self.cut(1, width - 1), self.cut(width)

    def outer_positions(self) -> list[int]:
        positions = []
        index = 0
        while index < len(self.items):
            positions.append(index)
            index += self.items[index].width
        return positions

    def split(self, separator: str = ",") -> list[Tokens]:
        items, pieces, start, index = self.items, [], 0, 0
        while index < len(items):
            token = items[index]
            if token.word == separator:
                pieces.append(Tokens(items[start:index], self.statement_text))
                start = index + 1
            index += token.width
        return [*pieces, self.cut(start)] if items else []

    def outer_names(self) -> list[str]:
        outer = (self.items[index] for index in self.outer_positions())
        return [token.word for token in outer if token.kind == "name"]

    @property
    def joined(self) -> str:
        """Its words with no blanks between them, as in "intent(inout)"."""
        return "".join(each.word for each in self.items)

    @property
    def span(self) -> tuple[int, int]:
        return self.at(0).start, self.at(len(self.items) - 1).end

    @property
    def text(self) -> str:
        start, end = self.span
        return self.statement_text[start:end]


@lru_cache(maxsize=4096)  # statements repeat, and an opaque one is read twice
def tokenise(text: str) -> Tokens:
    items: list[Token] = []
    open_brackets = []
    for found in _TOKEN.finditer(text.lower()):
        kind = found.lastgroup or ""
        word, (start, end) = found[kind], found.span(kind)
        if kind == "symbol":
            if word in _OPENERS:
                open_brackets.append(len(items))
            elif word in _CLOSERS and open_brackets:
                opener = open_brackets.pop()
                items[opener].width = len(items) - opener + 1
        elif kind == "dotted":
            word = _SYNONYMS.get(word, word)
        elif kind == "generic":
            keyword, operator = (part.strip() for part in word[:-1].split("("))
            kind, word = "name", f"{keyword}({_SYNONYMS.get(operator, operator)})"
        items.append(Token(kind, word, start, end))
    return Tokens(items, text)
