"""Reads the tokens of an attribute, a USE statement and a procedure's header.

gfortran has already checked their syntax. A form that is not known here raises Unreadable, and the
caller then gives up on the names that the statement may affect.
"""

from __future__ import annotations

from esharp.parse.outline import PREFIXES, type_spec_length, words
from esharp.parse.tokens import Tokens, Unreadable
from esharp.records import frozen

_ATTRIBUTES = words(
    """allocatable asynchronous contiguous external intent(in) intent(inout) intent(out) intrinsic
    optional parameter pointer private protected public save target value volatile"""
)


@frozen
class Use:
    module: str
    is_intrinsic: bool
    is_only: bool
    names: list[tuple[str, str]]  # local, and as the module has it


@frozen
class Header:
    name: str
    prefixes: frozenset[str]
    type_spec: Tokens | None
    dummies: list[str]  # "*" for an alternate return
    result: str | None  # the name in RESULT
    has_binding: bool
    label: str = ""  # that BIND gives it, unless that is an expression


def read_attribute(tokens: Tokens) -> str:
    """One attribute of a declaration, as "pointer", "dimension" or "intent(inout)"."""
    keyword = tokens.name()
    if keyword in ("dimension", "codimension", "bind"):
        return keyword
    if tokens.joined not in _ATTRIBUTES:
        raise Unreadable("the statement is not understood")
    return tokens.joined


def read_use(rest: Tokens) -> Use:
    is_intrinsic = rest.word() == "," and rest.word(1) == "intrinsic"
    rest = rest.cut(3) if rest.word() == "," else rest.without("::")
    listed = rest.cut(1).without(",")
    is_only = (listed.word(), listed.word(1)) == ("only", ":")
    sides = (each.split("=>") or [each] for each in listed.cut(2 * is_only).split())
    names = [(_used_name(each[0]), _used_name(each[-1])) for each in sides]
    return Use(rest.name(), is_intrinsic, is_only, names)


def _used_name(tokens: Tokens) -> str:
    """`write(formatted)` is one name here. Elsewhere it is a statement, so it has four tokens."""
    if tokens.name() not in ("read", "write") and len(tokens) > 1:
        raise Unreadable("the statement is not understood")
    return tokens.joined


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
    name, rest, dummies = tokens.name(1), tokens.cut(2), []
    if tokens.word() == "function" or rest.word() == "(":
        listed, rest = rest.group()
        dummies = ["*" if each.word() == "*" else each.name() for each in listed.split()]
    suffixes = {rest.word(at): rest.word(at + 2) for at in rest.outer_positions()}
    result = suffixes.get("result")
    bindings = [
        rest.cut(at + 1).group()[0] for at in rest.outer_positions() if rest.word(at) == "bind"
    ]
    label = _label(name, bindings[0]) if bindings else ""
    return Header(name, frozenset(prefixes), type_spec, dummies, result, bool(bindings), label)


def _label(name: str, binding: Tokens) -> str:
    """Of `c`, or of `c, name = 'label'`."""
    if len(binding) == 1:
        return name
    given = binding.cut(4)
    return given.text[1:-1].strip() if len(given) == 1 and given.text[0] in "'\"" else ""
