"""The only user of fparser: attribute lists, USE statements and procedure headers.

fparser sees only skeletons, with no expression and none of the user's names. They are short, so
its matcher stays fast, and they repeat, so most are answered from a cache. Loading it takes
longer than compiling a small file, so the usual forms are read without it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from esharp.parse.outline import PREFIXES, type_spec_length
from esharp.parse.tokens import Token, Tokens, Unreadable

_USUAL_ATTRIBUTE = re.compile(
    r"intent\((?:in|out|inout)\)|allocatable|contiguous|external|intrinsic|optional|parameter"
    r"|pointer|private|protected|public|save|target|value|volatile"
)
_USUAL_USE = re.compile(
    r"use(?: , (?P<nature>intrinsic|non_intrinsic) ::| ::)? n0"
    r"(?: , only : (?P<listed>n\d+(?: => n\d+)?(?: , n\d+(?: => n\d+)?)*))?"
)
_USUAL_HEADER = re.compile(
    r"(?:function|subroutine) n0(?: \((?P<dummies>(?: n\d+(?: , n\d+)*)?) \))?"
    r"(?: result \( (?P<result>n\d+) \))?"
)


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
def _rules() -> Any:
    from fparser.two import Fortran2003
    from fparser.two.parser import ParserFactory

    ParserFactory().create(std="f2008")
    return Fortran2003


@cache
def _match(rule: str, skeleton: str) -> Any:
    from fparser.two import Fortran2008
    from fparser.two.utils import FparserException

    older = _rules()
    try:
        tree = getattr(Fortran2008 if rule == "Attr_Spec" else older, rule)(skeleton)
    except (FparserException, SystemExit):
        tree = None
    if tree is None:
        raise Unreadable("the statement is not understood")
    return tree


def read_attribute(tokens: Tokens) -> str:
    """One attribute of a declaration, as "pointer", "dimension" or "intent(inout)"."""
    keyword = tokens.name()
    if keyword in ("dimension", "codimension", "bind"):
        return keyword
    text = "".join(each.word for each in tokens.items)
    return text if _USUAL_ATTRIBUTE.fullmatch(text) else str(_match("Attr_Spec", text)).lower()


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

    @property
    def text(self) -> str:
        return " ".join(self.words)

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
    if usual := _USUAL_USE.fullmatch(skeleton.text):
        items = [each.split() for each in (usual["listed"] or "").split(",") if each]
        names = [(skeleton.name(each[0]), skeleton.name(each[-1])) for each in items]
        return Use(skeleton.name("n0"), usual["nature"] == "intrinsic", bool(names), names)
    nature, _, module, only, listed = _match("Use_Stmt", skeleton.text).items
    names = []
    for item in listed.items if listed else ():
        pair = item.items[1:] if isinstance(item, _rules().Rename) else (item, item)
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
    name, listed, result = _parts_of_header(tokens.word(), skeleton.text)
    return Header(
        skeleton.name(name),
        frozenset(prefixes),
        type_spec,
        [skeleton.name(each) for each in listed],
        skeleton.name(result) if result else None,
        "bind" in suffixes,
    )


def _parts_of_header(keyword: str, skeleton: str) -> tuple[Any, list[Any], Any]:
    """Its name, its dummies, and the name in RESULT."""
    usual = _USUAL_HEADER.fullmatch(skeleton)
    if usual and (usual["dummies"] is not None if keyword == "function" else not usual["result"]):
        return "n0", (usual["dummies"] or "").replace(",", "").split(), usual["result"]
    from fparser.two.utils import walk

    _, name, dummies, suffix = _match(f"{keyword.title()}_Stmt", skeleton).items
    listed = walk(dummies, (_rules().Name, _rules().Dummy_Arg)) if dummies else []
    return name, listed, suffix.items[0] if suffix else None
