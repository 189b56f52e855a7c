"""Literal constants, with their kinds resolved."""

from __future__ import annotations

import re

from esharp.ir.constants import integer_value
from esharp.ir.entities import Category, Scope, Symbol, Type
from esharp.ir.expressions import Designator, Literal, Part
from esharp.options import Meaning
from esharp.parse.tokens import Token, Unreadable

_STRING = re.compile(r"""(?:([\w$]+)_)?(['"])(.*)\2""", re.S)
# Under -fbackslash. Before any other character, a backslash stands for itself.
_ESCAPE = re.compile(r"\\([abfnrtv0\\]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})")
_ESCAPED = dict(zip("abfnrtv0\\", "\a\b\f\n\r\t\v\0\\", strict=True))


def read_literal(token: Token, statement_text: str, scope: Scope, meaning: Meaning) -> Literal:
    digits, _, kind_name = token.word.partition("_")
    value: int | bool | str
    if token.kind == "integer":
        category, kind, value = (
            Category.INTEGER,
            meaning.integer_kind,
            int(digits.lstrip("0") or "0"),
        )
    elif token.kind == "real":
        category, value = Category.REAL, digits.replace("d", "e").replace("q", "e")
        kind = 16 if "q" in digits else meaning.real_kinds["d" in digits]
    elif token.kind == "logical":
        category, kind, value = Category.LOGICAL, meaning.integer_kind, digits == ".true."
    elif string := _STRING.fullmatch(statement_text, token.start, token.end):
        kind_name, quote = (string[1] or "").lower(), string[2]
        category, kind, value = Category.CHARACTER, 1, string[3].replace(2 * quote, quote)
        value = _ESCAPE.sub(_unescaped, value) if meaning.has_escapes else value
    else:
        raise Unreadable("a BOZ constant has no type of its own")
    if kind_name:
        kind = _named_kind(kind_name, scope)
    return Literal(Type(category, kind), 0, value, span=(token.start, token.end))


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] in _ESCAPED:
        return _ESCAPED[escape[1]]
    if (code := int(escape[1][1:], 16)) > 255:
        raise Unreadable("a string has a character beyond Latin-1")
    return chr(code)


def _named_kind(name: str, scope: Scope) -> int:
    if name.isdigit():
        return int(name)
    symbol = scope.lookup(name)
    if isinstance(symbol, Symbol):
        kind = integer_value(Designator(symbol.type, symbol.rank, (Part(symbol),)))
        if kind is not None and kind > 0:
            return kind
    raise Unreadable(f"the kind {name} could not be worked out")
