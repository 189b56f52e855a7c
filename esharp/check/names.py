"""The rules about the names that a program makes up: none is reserved, and each has a type."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.check.layout import SourceLayout
from esharp.check.rules import Breach, Rule
from esharp.check.units import CheckedUnit, declared_names, nodes, type_name, unit_name
from esharp.check.vocabulary import F_KEYWORDS, RESERVED
from esharp.ir.entities import Scope, Symbol
from esharp.ir.expressions import Call, ImpliedDo
from esharp.ir.source import Location
from esharp.ir.statements import Range
from esharp.parse.tokens import tokenise


def name_breaches(unit: CheckedUnit, layout: SourceLayout) -> Iterator[Breach]:
    for name, place in _made_up_names(unit, layout):
        if name in RESERVED:
            what = "a keyword" if name in F_KEYWORDS else "the name of an intrinsic"
            yield Breach(place, Rule.RESERVED_NAME, f"`{name}` is {what}")
    for phrase in unit.phrases():
        if phrase.keyword == "implicit" and phrase.rest.word() != "none":
            message = "an IMPLICIT statement gives types by first letter"
            yield Breach(phrase.source.location, Rule.IMPLICIT_TYPE, message)
    if unit.scope:
        yield from _implicitly_typed(unit, unit.scope, layout)


def _made_up_names(unit: CheckedUnit, layout: SourceLayout) -> Iterator[tuple[str, Location]]:
    yield unit_name(unit.unit), unit.place
    declared = list(unit.declared.items())
    for definition in unit.type_definitions():
        yield type_name(definition), definition.header.source.location
        declared += declared_names(definition.members).items()
    for name, entry in declared:
        if entry.is_typed and "intrinsic" not in entry.attributes:
            yield name, layout.place(entry.phrase.source, entry.token)
    for block in unit.interface_blocks():
        # A generic interface may extend an intrinsic.
        if block.header.rest.word() in F_KEYWORDS:
            yield block.header.rest.word(), block.header.source.location
    for phrase in unit.phrases():
        if phrase.name:
            yield phrase.name, phrase.source.location


def _implicitly_typed(unit: CheckedUnit, scope: Scope, layout: SourceLayout) -> Iterator[Breach]:
    """Each name that has no type declaration, where it is first written."""
    typed = {name for name, entry in unit.declared.items() if entry.is_typed}
    if unit.header and unit.header.type_spec:
        typed.add(unit.header.result or unit.header.name)
    variables = {
        name
        for name, entity in scope.names.items()
        if isinstance(entity, Symbol) and entity.owner is scope
    }
    unlisted = {name for name in _unlisted_names(scope) if scope.lookup(name) is None}
    untyped = (variables | unlisted) - typed
    for phrase in unit.phrases() if untyped else ():
        tokens = tokenise(phrase.source.text)
        for index, token in enumerate(tokens.items):
            if token.word in untyped and tokens.word(index - 1) != "%":
                untyped.remove(token.word)
                place = layout.place(phrase.source, token)
                yield Breach(place, Rule.IMPLICIT_TYPE, f"`{token.word}` has no declared type")


def _unlisted_names(scope: Scope) -> Iterator[str]:
    """Indices of FORALL and of implied DO, and external functions: no scope's table has them."""
    for node in nodes(scope):
        if isinstance(node, Range | ImpliedDo):
            yield node.variable.name
        elif isinstance(node, Call) and not node.procedure.has_interface and node.procedure.result:
            yield node.procedure.name
