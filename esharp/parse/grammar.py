"""The only user of fparser: attribute lists, USE statements and procedure headers.

fparser sees only skeletons, with no expression and none of the user's names. They are short, so
its matcher stays fast, and they repeat, so most are answered from a cache.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from fparser.two import Fortran2003, Fortran2008
from fparser.two.parser import ParserFactory
from fparser.two.utils import FparserException, walk

from esharp.parse.outline import PREFIXES, type_spec_length
from esharp.parse.tokens import Token, Tokens, Unreadable

ParserFactory().create(std="f2008")


@dataclass(frozen=True)
class Use:
    module: str
    is_intrinsic: bool
    is_only: bool
    names: list[tuple[str, str]]  # local, and as the module has it


@dataclass(frozen=True)
class Header:
    name: str
    prefixes: frozenset[str]
    type_spec: Tokens | None
    dummies: list[str]  # "*" for an alternate return
    result: str | None  # the name in RESULT
    has_binding: bool


@cache
def _match(rule: Any, skeleton: str) -> Any:
    try:
        tree = rule(skeleton)
    except (FparserException, SystemExit):
        tree = None
    if tree is None:
        raise Unreadable("the statement is not understood")
    return tree


def read_attribute(tokens: Tokens) -> str:
    """One attribute of a declaration, as "pointer", "dimension" or "intent(inout)"."""
    keyword = tokens.name()
    placeholders = {"dimension": "dimension(n)", "codimension": "codimension[*]", "bind": "bind(c)"}
    if keyword in placeholders:
        _match(Fortran2008.Attr_Spec, placeholders[keyword])
        return keyword
    return str(_match(Fortran2008.Attr_Spec, "".join(each.word for each in tokens.items))).lower()


class _Skeleton:
    """A statement in which `n0`, `n1` and so on stand for the user's names."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._names: list[str] = []

    def add(self, tokens: Tokens, keywords: set[int]) -> None:
        for index, token in enumerate(tokens.items):
            if token.kind == "name" and index not in keywords:
                self.words.append(f"n{len(self._names)}")
                self._names.append(token.word)
            else:
                self.words.append(token.word)

    def match(self, rule: Any) -> Any:
        return _match(rule, " ".join(self.words))

    def name(self, node: Any) -> str:
        return "*" if str(node) == "*" else self._names[int(str(node)[1:])]


def _with_whole_io_generics(tokens: Tokens) -> Tokens:
    """Makes `write(formatted)` one name. The tokeniser cannot: elsewhere it is a statement."""
    items: list[Token] = []
    for index in tokens.outer_positions():
        token = tokens.at(index)
        if token.word == "(" and tokens.word(index - 1) in ("read", "write"):
            keyword = items.pop()
            token = replace(keyword, word=f"{keyword.word}({tokens.word(index + 1)})")
        items.append(token)
    return replace(tokens, items=items)


def read_use(rest: Tokens) -> Use:
    rest = _with_whole_io_generics(rest)
    skeleton = _Skeleton()
    skeleton.words.append("use")
    keywords = {index for index in range(len(rest)) if rest.word(index + 1) in (":", "::")}
    skeleton.add(rest, keywords)
    nature, _, module, only, listed = skeleton.match(Fortran2003.Use_Stmt).items
    names = []
    for item in listed.items if listed else ():
        pair = item.items[1:] if isinstance(item, Fortran2003.Rename) else (item, item)
        names.append((skeleton.name(pair[0]), skeleton.name(pair[1])))
    return Use(skeleton.name(module), str(nature) == "INTRINSIC", "ONLY" in only, names)


def read_header(tokens: Tokens) -> Header:
    """A FUNCTION or SUBROUTINE statement."""
    prefixes, type_spec = set(), None
    while tokens.word() not in ("function", "subroutine"):
        length = type_spec_length(tokens)
        if length:
            type_spec = tokens.cut(0, length)
        elif tokens.word() in PREFIXES:
            prefixes.add(tokens.word())
        else:
            raise Unreadable("the procedure's header is not understood")
        tokens = tokens.cut(length or 1)
    # BIND may hold an expression, so it stays out of the skeleton.
    suffixes = {tokens.word(index): index for index in tokens.outer_positions()[2:]}
    skeleton = _Skeleton()
    for keyword, start in ((tokens.word(), 0), ("result", suffixes.get("result"))):
        if start is not None:
            group = start + (1 if keyword == "result" else 2)
            stop = group + (tokens.at(group).width if tokens.word(group) == "(" else 0)
            skeleton.add(tokens.cut(start, stop), {0})
    is_function = tokens.word() == "function"
    tree = skeleton.match(Fortran2003.Function_Stmt if is_function else Fortran2003.Subroutine_Stmt)
    _, name, dummies, suffix = tree.items
    listed = walk(dummies, (Fortran2003.Name, Fortran2003.Dummy_Arg)) if dummies else []
    return Header(
        skeleton.name(name),
        frozenset(prefixes),
        type_spec,
        [skeleton.name(each) for each in listed],
        skeleton.name(suffix.items[0]) if suffix else None,
        "bind" in suffixes,
    )
