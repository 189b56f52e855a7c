"""Literal constants, with their kinds resolved."""

from __future__ import annotations

import re

from esharp.ir.constants import integer_value
from esharp.ir.entities import Category, Scope, Symbol, Type
from esharp.ir.expressions import Designator, Literal, Part
from esharp.parse.tokens import Token, Unreadable

_STRING = re.compile(r"""(?:([\w$]+)_)?(['"])(.*)\2""", re.S)


def read_literal(
    token: Token, statement_text: str, scope: Scope, real_kinds: tuple[int, int]
) -> Literal:
    digits, _, kind_name = token.word.partition("_")
    value: int | bool | str
    if token.kind == "integer":
        category, kind, value = Category.INTEGER, 4, int(digits.lstrip("0") or "0")
    elif token.kind == "real":
        category, value = Category.REAL, digits.replace("d", "e").replace("q", "e")
        kind = 16 if "q" in digits else real_kinds["d" in digits]
    elif token.kind == "logical":
        category, kind, value = Category.LOGICAL, 4, digits == ".true."
    elif string := _STRING.fullmatch(statement_text, token.start, token.end):
        kind_name, quote = (string[1] or "").lower(), string[2]
        category, kind, value = Category.CHARACTER, 1, string[3].replace(2 * quote, quote)
    else:
        raise Unreadable("a BOZ constant has no type of its own")
    if kind_name:
        kind = _named_kind(kind_name, scope)
    return Literal(Type(category, kind), 0, value, span=(token.start, token.end))


def _named_kind(name: str, scope: Scope) -> int:
    if name.isdigit():
        return int(name)
    symbol = scope.lookup(name)
    if isinstance(symbol, Symbol):
        kind = integer_value(Designator(symbol.type, symbol.rank, (Part(symbol),)))
        if kind is not None and kind > 0:
            return kind
    raise Unreadable(f"the kind {name} could not be worked out")


def boz_value(token: Token) -> int:
    try:
        return int(token.word[2:-1], {"b": 2, "o": 8}.get(token.word[0], 16))
    except ValueError:
        raise Unreadable("a BOZ constant is not understood") from None
