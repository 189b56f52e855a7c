"""The rules about single words: letter case, constants, operators and intrinsics."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from esharp.check.layout import SourceLayout
from esharp.check.rules import Breach, Rule
from esharp.check.units import CheckedUnit
from esharp.check.vocabulary import INTRINSICS, IO_STATEMENTS, LOWER_CASE
from esharp.ir.source import SourceStatement
from esharp.parse.intrinsic_names import FUNCTIONS, OLDER_NAMES, SUBROUTINES
from esharp.parse.outline import type_spec_length, words
from esharp.parse.tokens import Token, Tokens, tokenise

_OLD_OPERATOR = re.compile(r"\.(?:eq|ne|lt|le|gt|ge)\.", re.IGNORECASE)
_LOGICAL_OPERATORS = words(".and. .or. .not. .eqv. .neqv.")
_NUMBERED_KIND = re.compile(r"[^_]*_\d+")
_TAKE_SPECIFIERS = IO_STATEMENTS | words("allocate deallocate")
_LATER_FUNCTIONS = FUNCTIONS - LOWER_CASE
_LATER_SUBROUTINES = SUBROUTINES - INTRINSICS

Fault = tuple[Rule, str, str]  # the rule, the message, and any advice of its own


def spelling_breaches(
    statement: SourceStatement, unit: CheckedUnit, layout: SourceLayout
) -> Iterator[Breach]:
    tokens = tokenise(statement.text)
    if statement.label is not None and tokens.word() == "format" and len(tokens.split("=")) == 1:
        return  # its words are edit descriptors
    specifiers, references = _specifiers(tokens), _references(tokens)
    for index, token in enumerate(tokens.items):
        written = statement.text[token.start : token.end]
        faults = list(_constant_and_operator_faults(token, written))
        if _is_keyword(tokens, index, unit.is_users) or index in specifiers:
            faults += _case_faults(token, written)
        if index in references and not unit.is_users(token.word):
            faults += _intrinsic_faults(token.word, tokens.word(index - 1) == "call")
        for fault in faults:
            yield Breach(layout.place(statement, token), *fault)


def _constant_and_operator_faults(token: Token, written: str) -> Iterator[Fault]:
    if token.kind == "string" and written.endswith("'"):
        yield Rule.SINGLE_QUOTES, "a string is in single quotes", ""
    elif token.kind == "boz":
        yield Rule.BOZ_CONSTANT, f"`{written}` is a binary, octal or hexadecimal constant", ""
    elif token.kind == "real" and "d" in token.word.partition("_")[0]:
        better = token.word.replace("d", "e")
        yield Rule.D_EXPONENT, f"`{written}` has a `d` exponent", f"write `{better}_dp`"
    elif token.kind in ("real", "integer", "logical") and _NUMBERED_KIND.fullmatch(written):
        yield Rule.KIND_FORM, f"the kind of `{written}` is a number", ""
    elif token.kind in ("dotted", "name") and (old := _OLD_OPERATOR.search(written)):
        symbol = tokenise(old[0]).word()
        yield Rule.OLD_OPERATOR, f"`{old[0]}` is an old operator", f"write `{symbol}`"


def _specifiers(tokens: Tokens) -> set[int]:
    """Where `unit=`, `stat=` and their like stand."""
    found = set()
    for at in tokens.outer_positions():
        if tokens.word(at) in _TAKE_SPECIFIERS and tokens.word(at + 1) == "(":
            inside = tokens.cut(at + 2, at + tokens.at(at + 1).width)
            found |= {at + 2 + i for i in inside.outer_positions() if inside.word(i + 1) == "="}
    return found


def _is_keyword(tokens: Tokens, index: int, is_users: Callable[[str], bool]) -> bool:
    token = tokens.at(index)
    if token.kind == "logical" or token.word in _LOGICAL_OPERATORS:
        return True
    if token.kind != "name" or tokens.word(index - 1) == "%":
        return False
    if token.word in ("kind", "len") and tokens.word(index + 1) == "=":
        return tokens.word(index - 1) in ("(", ",")
    if tokens.word(index - 1) in ("(", ",") and tokens.word(index + 1) == "=":
        return False  # the name of an argument
    word = token.word.partition("(")[0]  # `operator(+)` is one token
    return word in LOWER_CASE and not is_users(word)


def _case_faults(token: Token, written: str) -> Iterator[Fault]:
    if token.kind == "logical":
        written = written.partition("_")[0]
    keyword = written.partition("(")[0].strip()
    if not keyword.islower():
        yield Rule.KEYWORD_CASE, f"`{keyword}` is not in lower case", f"write `{keyword.lower()}`"


def _references(tokens: Tokens) -> set[int]:
    """Where the names stand that could be calls: not components, nor names being declared."""
    outer = tokens.outer_positions()
    declared = {0}
    if type_spec_length(tokens):
        declared |= {at for at in outer if tokens.word(at - 1) in ("::", ",")}
        declared.add(type_spec_length(tokens))
    return {
        index
        for index, token in enumerate(tokens.items)
        if token.kind == "name"
        and index not in declared
        and tokens.word(index - 1) not in ("%", "function", "subroutine")
        and (tokens.word(index + 1) == "(" or tokens.word(index - 1) == "call")
    }


def _intrinsic_faults(name: str, is_subroutine: bool) -> Iterator[Fault]:
    specific = None if is_subroutine else OLDER_NAMES.get(name)
    if not is_subroutine and (specific.generic if specific else name) == "mod":
        yield Rule.MOD, f"`{name}` is not in F", ""
    elif specific:
        better = f"{specific.generic}(..., kind=dp)" if specific.kind == 8 else specific.generic
        if specific.conversion:
            better = f"{specific.conversion}({better}(...))"
        yield Rule.SPECIFIC_INTRINSIC, f"`{name}` is a specific name", f"write `{better}`"
    elif name in (_LATER_SUBROUTINES if is_subroutine else _LATER_FUNCTIONS):
        advice = "write it as a procedure of your own"
        yield Rule.NOT_FORTRAN_95, f"`{name}` is not an intrinsic of Fortran 95", advice
