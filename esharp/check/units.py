"""Each program unit and procedure, with its statements and the names that it declares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from esharp.ir.entities import Program, Scope, Symbol
from esharp.ir.expressions import Expr, ImpliedDo, Part, Triplet
from esharp.ir.source import Location, SourceStatement
from esharp.ir.statements import Branch, Case, Range, Statement
from esharp.parse.grammar import Header, read_header
from esharp.parse.outline import (
    ATTRIBUTE_STATEMENTS,
    InterfaceBlock,
    Phrase,
    TypeDefinition,
    Unit,
    classify,
    outline,
    procedure_keyword_position,
    type_spec_length,
)
from esharp.parse.tokens import Token, Tokens, Unreadable

ACCESS = frozenset(["public", "private"])
LISTS_OF_NAMES = ATTRIBUTE_STATEMENTS | ACCESS | {"declaration", "procedure"}
_Following = Mapping[SourceStatement, SourceStatement]  # each statement of the program, to the next
_TREE_NODES = (Statement, Branch, Case, Range, Expr, Part, Triplet, ImpliedDo)


@dataclass(frozen=True)
class NameList:
    """A declaration or an attribute statement, cut into its attributes and its names."""

    attributes: list[Tokens]
    names: list[Tokens]  # each with its bounds, length and initial value
    has_double_colon: bool


@dataclass
class Declared:
    """All that a unit's specifications say of one name."""

    phrase: Phrase  # its type declaration, or else the first statement that lists it
    token: Token
    attributes: set[str] = field(default_factory=set)  # as "pointer" or "intent(in)"
    bounds: Tokens | None = None

    @property
    def is_typed(self) -> bool:
        return self.phrase.keyword == "declaration"


@dataclass
class CheckedUnit:
    unit: Unit
    scope: Scope | None  # None for an interface body or BLOCK DATA
    declared: dict[str, Declared]
    header: Header | None  # of a procedure
    following: _Following

    @property
    def keyword(self) -> str:
        return self.unit.header.keyword if self.unit.header else "program"

    @property
    def place(self) -> Location:
        first = self.unit.header or next(self.phrases())
        return first.source.location

    def phrases(self) -> Iterator[Phrase]:
        """Its own statements, without those of the procedures and interface bodies in it."""
        yield from filter(None, [self.unit.header])
        for item in self.unit.items:
            if isinstance(item, Phrase):
                yield item
            else:
                yield item.header
                yield from (each for each in item.members if isinstance(each, Phrase))
                yield self.end_of(item)
        yield from filter(None, [self.unit.contains, self.unit.end])

    def end_of(self, block: TypeDefinition | InterfaceBlock) -> Phrase:
        last = block.members[-1] if block.members else block.header
        phrase = last if isinstance(last, Phrase) else last.end or block.header
        return classify(self.following[phrase.source])

    def type_definitions(self) -> list[TypeDefinition]:
        return [item for item in self.unit.items if isinstance(item, TypeDefinition)]

    def interface_blocks(self) -> list[InterfaceBlock]:
        return [item for item in self.unit.items if isinstance(item, InterfaceBlock)]

    def is_users(self, name: str) -> bool:
        """Whether `name` here means something that the user declared."""
        scope = self.scope
        while scope is not None and name not in scope.names:
            scope = scope.parent
        return scope is not None or name in self.declared


def checked_units(program: Program) -> Iterator[CheckedUnit]:
    scopes, following = iter(program.units), dict(pairwise(program.statements))
    for unit in outline(program.statements):
        is_block_data = unit.header and unit.header.keyword == "blockdata"
        yield from _with_inner_units(unit, None if is_block_data else next(scopes), following)


def _with_inner_units(
    unit: Unit, scope: Scope | None, following: _Following
) -> Iterator[CheckedUnit]:
    header = None
    if unit.header and unit.header.keyword in ("function", "subroutine"):
        with suppress(Unreadable):
            header = read_header(unit.header.rest)
    phrases = [item for item in unit.items if isinstance(item, Phrase)]
    checked = CheckedUnit(unit, scope, declared_names(phrases), header, following)
    yield checked
    for block in checked.interface_blocks():
        for member in block.members:
            if isinstance(member, Unit):
                yield from _with_inner_units(member, None, following)
    for inner, inner_scope in zip(unit.contained, scope.contained if scope else (), strict=False):
        yield from _with_inner_units(inner, inner_scope, following)


def name_list(phrase: Phrase) -> NameList:
    """Cuts a statement whose keyword is among `LISTS_OF_NAMES`."""
    rest = phrase.rest
    attributes = []
    if phrase.keyword == "declaration":
        rest = rest.cut(type_spec_length(rest))
    elif rest.word() == "(":  # intent(in), procedure(f)
        rest = rest.cut(rest.at(0).width)
    *before, names = rest.without(",").split("::") or [rest]
    if before:
        attributes = before[0].split()
    listed = [each for each in names.split() if each.at(0).kind == "name"]
    return NameList(attributes, listed, bool(before))


def declared_names(phrases: Sequence[Phrase]) -> dict[str, Declared]:
    declared: dict[str, Declared] = {}
    for phrase in phrases:
        if phrase.keyword not in LISTS_OF_NAMES:
            continue
        listing = name_list(phrase)
        said = {attribute.joined for attribute in listing.attributes}
        if phrase.keyword == "intent":
            said.add("intent" + phrase.rest.cut(0, phrase.rest.at(0).width).joined)
        shapes = [each for each in listing.attributes if each.word() == "dimension"]
        for name in listing.names:
            entry = declared.setdefault(name.word(), Declared(phrase, name.at(0)))
            if phrase.keyword == "declaration":
                entry.phrase, entry.token = phrase, name.at(0)
            entry.attributes |= {phrase.keyword, *said}
            for shaped in (*shapes, name):
                if shaped.word(1) == "(":
                    entry.bounds = shaped.cut(2, shaped.at(1).width)
    return declared


def type_name(definition: TypeDefinition) -> str:
    return definition.header.rest.split("::")[-1].word()


def unit_name(unit: Unit) -> str:
    if unit.header is None:
        return ""
    rest = unit.header.rest
    position = procedure_keyword_position(rest)
    return rest.word(len(rest) - 1 if position is None else position + 1)


def nodes(scope: Scope) -> Iterator[object]:
    """The statements and expressions of a scope's body and initial values, at any depth."""
    own = (each for each in scope.names.values() if isinstance(each, Symbol))
    waiting: list[object] = [scope.body, *(each.initial for each in own if each.owner is scope)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, tuple):
            waiting += node
        elif isinstance(node, Scope):  # of a BLOCK or the like
            waiting.append(node.body)
        elif isinstance(node, _TREE_NODES):
            yield node
            waiting += vars(node).values()
