"""Tells what kind each statement is, and groups statements into units, types and interfaces."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import takewhile

from esharp.ir.source import SourceStatement
from esharp.parse.directives import SENTINEL, directive_keyword
from esharp.parse.tokens import Tokens, tokenise
from esharp.records import frozen, mutable


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


INTRINSIC_TYPES = words("integer real complex logical character doubleprecision doublecomplex byte")
PREFIXES = words("pure impure elemental recursive non_recursive module")
ATTRIBUTE_STATEMENTS = words(
    """allocatable asynchronous codimension contiguous dimension external intent intrinsic optional
    pointer protected save target value volatile"""
)
SPECIFICATIONS = ATTRIBUTE_STATEMENTS | words(
    """declaration use import implicit parameter common equivalence data namelist public private
    procedure bind enum enumerator endenum format entry unread !threadprivate !declaration"""
)
_UNREAD_DECLARATIONS = words("unsigned typeof classof")  # and any other statement with `::`
_UNIT_STARTS = words("program module submodule blockdata function subroutine moduleprocedure")
_UNIT_ENDS = words(
    "end endprogram endmodule endsubmodule endfunction endsubroutine endprocedure endblockdata"
)
# Keywords that may be written as several words.
_COMPOUNDS = _UNIT_ENDS | words(
    """doubleprecision doublecomplex blockdata moduleprocedure abstractinterface endinterface
    endtype endenum enddo endif endselect endwhere endforall endblock endassociate endcritical
    endfile elseif elsewhere selectcase selecttype selectrank casedefault typeis classis
    classdefault rankdefault goto errorstop syncall syncimages syncmemory endteam"""
)


@frozen
class Phrase:
    """A statement, known by its keyword."""

    source: SourceStatement
    keyword: str  # "=" and "=>" for assignments, "declaration" for one that starts with a type
    rest: Tokens  # after the keyword; the whole of an assignment, declaration or procedure header
    name: str | None = None  # of the construct that it opens


@mutable
class Unit:
    """A program unit, a procedure or an interface body."""

    header: Phrase | None
    items: list[Item] = field(default_factory=list)
    contains: Phrase | None = None
    contained: list[Unit] = field(default_factory=list)
    end: Phrase | None = None
    # Of a summary: what it leaves out, since the file that we read cannot reach it.
    unreached: Sequence[str] = ()
    has_body: bool = True

    @property
    def has_code(self) -> bool:
        """Whether it has a procedure or an executable statement."""
        phrases = (item for item in self.items if isinstance(item, Phrase))
        return bool(self.contained) or any(x.keyword not in SPECIFICATIONS for x in phrases)

    @property
    def is_procedure(self) -> bool:
        """Whether it starts with FUNCTION or SUBROUTINE."""
        return self.header is not None and self.header.keyword in ("function", "subroutine")

    @property
    def is_pure(self) -> bool:
        prefixes = self.prefixes
        return "pure" in prefixes or ("elemental" in prefixes and "impure" not in prefixes)

    @property
    def procedure_name(self) -> str:
        """Even where the rest of the header cannot be read."""
        names = self.header.rest.outer_names() if self.header else []
        if not self.is_procedure:  # MODULE PROCEDURE
            return next(iter(names), "")
        return next(iter(names[len(self.prefixes) + 1 :]), "")

    @property
    def prefixes(self) -> list[str]:
        """The words before FUNCTION or SUBROUTINE."""
        header = self.header
        if header is None or header.keyword not in ("function", "subroutine"):
            return []
        return list(takewhile(lambda word: word != header.keyword, header.rest.outer_names()))

    @cached_property
    def words(self) -> set[str]:
        """Those of its statements that could name a variable."""
        phrases = (item for item in self.items if isinstance(item, Phrase))
        return {token.word for phrase in phrases for token in phrase.rest.items}


@mutable
class TypeDefinition:
    header: Phrase
    members: list[Phrase]


@mutable
class InterfaceBlock:
    header: Phrase
    members: list[Phrase | Unit]


Item = Phrase | TypeDefinition | InterfaceBlock


def classify(source: SourceStatement) -> Phrase:
    if source.is_directive:
        tokens = tokenise(source.text.removeprefix(SENTINEL))
        return Phrase(source, directive_keyword(tokens), tokens)
    tokens = tokenise(source.text)
    name = None
    if tokens.word(1) == ":":
        name, tokens = tokens.word(), tokens.cut(2)
    if tokens.at(0).kind != "name":
        return Phrase(source, "", tokens)
    after = 1
    while tokens.word(after) in ("(", "[", "%"):
        after += 2 if tokens.word(after) == "%" else tokens.at(after).width
    if tokens.word(after) in ("=", "=>"):
        return Phrase(source, tokens.word(after), tokens)
    position = procedure_keyword_position(tokens)
    if position is not None:
        return Phrase(source, tokens.word(position), tokens)
    keyword, length = _keyword(tokens)
    if type_spec_length(tokens):
        return Phrase(source, "declaration", tokens)
    return Phrase(source, keyword, tokens.cut(length), name)


def _keyword(tokens: Tokens) -> tuple[str, int]:
    for length in (3, 2):
        joined = tokens.cut(0, length).joined
        is_type_named_is = joined == "typeis" and tokens.word(length) != "("
        if joined in _COMPOUNDS and length <= len(tokens) and not is_type_named_is:
            return joined, length
    return tokens.word(), 1


def type_spec_length(tokens: Tokens, start: int = 0) -> int:
    """How many tokens the type that stands at `start` takes; 0 if none does."""
    keyword, at = tokens.word(start), start + 1
    if keyword == "double" and tokens.word(at) in ("precision", "complex"):
        return 2
    if keyword not in INTRINSIC_TYPES:
        is_derived = keyword in ("type", "class") and tokens.word(at) == "("
        return 1 + tokens.at(at).width if is_derived else 0
    if tokens.word(at) == "*":
        return 2 + tokens.at(at + 1).width
    return 1 + tokens.at(at).width if tokens.word(at) == "(" else 1


def procedure_keyword_position(tokens: Tokens) -> int | None:
    """Where FUNCTION or SUBROUTINE stands, if this is a procedure's header."""
    at = 0
    while step := 1 if tokens.word(at) in PREFIXES else type_spec_length(tokens, at):
        at += step
    is_header = tokens.word(at) in ("function", "subroutine") and tokens.at(at + 1).kind == "name"
    return at if is_header else None


def outline(statements: Sequence[SourceStatement]) -> list[Unit]:
    phrases = map(classify, statements)
    return [_unit(first, phrases) for first in phrases]


def _unit(first: Phrase, phrases: Iterator[Phrase]) -> Unit:
    unit = Unit(first if first.keyword in _UNIT_STARTS else None)
    is_block_data = first.keyword == "blockdata"
    phrase = next(phrases, None) if unit.header else first
    while phrase is not None:
        if phrase.keyword == "endblockdata" and not is_block_data:  # a BLOCK named `data`
            phrase = Phrase(phrase.source, "endblock", phrase.rest)
        if phrase.keyword in _UNIT_ENDS:
            break
        if unit.contains and phrase.source.is_directive:
            pass  # it can only declare something, and of no variable
        elif unit.contains:
            unit.contained.append(_unit(phrase, phrases))
        elif phrase.keyword == "contains":
            unit.contains = phrase
        else:
            unit.items.append(_item(phrase, phrases))
        phrase = next(phrases, None)
    unit.end = phrase
    return unit


def _item(first: Phrase, phrases: Iterator[Phrase]) -> Item:
    if first.keyword == "type":
        return TypeDefinition(first, list(_until("endtype", phrases)))
    if first.keyword in ("interface", "abstractinterface"):
        members = [
            _unit(phrase, phrases) if phrase.keyword in ("function", "subroutine") else phrase
            for phrase in _until("endinterface", phrases)
        ]
        return InterfaceBlock(first, members)
    has_double_colon = (
        first.keyword not in ("=", "=>", "!action") and len(first.rest.split("::")) > 1
    )
    if first.keyword not in SPECIFICATIONS and (
        has_double_colon or first.keyword in _UNREAD_DECLARATIONS
    ):
        return replace(first, keyword="unread")
    return first


def _until(keyword: str, phrases: Iterator[Phrase]) -> Iterator[Phrase]:
    for phrase in phrases:
        if phrase.keyword == keyword:
            return
        yield phrase
