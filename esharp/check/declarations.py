"""The rules about how a type, a kind and a shape are declared."""

from __future__ import annotations

from collections.abc import Iterator

from esharp.check.layout import SourceLayout
from esharp.check.rules import Breach, Rule
from esharp.check.units import LISTS_OF_NAMES, CheckedUnit, name_list
from esharp.parse.outline import Phrase, procedure_keyword_position, type_spec_length
from esharp.parse.tokens import Token, Tokens

_Fault = tuple[Token, Rule, str]


def declaration_breaches(unit: CheckedUnit, layout: SourceLayout) -> Iterator[Breach]:
    for phrase in unit.phrases():
        for token, rule, message in _faults(phrase):
            yield Breach(layout.place(phrase.source, token), rule, message)


def _faults(phrase: Phrase) -> Iterator[_Fault]:
    keyword, rest = phrase.keyword, phrase.rest
    if keyword == "declaration":
        yield from _type_faults(rest)
    elif keyword == "function":
        prefixes = rest.cut(0, procedure_keyword_position(rest))
        for at in prefixes.outer_positions():
            if type_spec_length(prefixes, at):
                yield from _type_faults(prefixes.cut(at))
                break
    elif keyword == "parameter":
        yield rest.at(0), Rule.DOUBLE_COLON, "a PARAMETER statement"
    elif keyword == "type" and len(rest.split("::")) == 1:
        yield rest.at(0), Rule.DOUBLE_COLON, "the TYPE statement has no `::`"
    if keyword in LISTS_OF_NAMES:
        yield from _name_faults(phrase)


def _type_faults(tokens: Tokens) -> Iterator[_Fault]:
    spec = tokens.cut(0, type_spec_length(tokens))
    first, name = spec.at(0), spec.word()
    if name.startswith("double"):
        yield first, Rule.DOUBLE_PRECISION, f"`{spec.text}` is not in F"
    elif spec.word(1) == "*":
        yield first, Rule.STAR_SIZE, f"`{spec.text}` gives a size with `*`"
    elif spec.word(1) == "(" and name not in ("type", "class"):
        for position, item in enumerate(spec.cut(2, len(spec) - 1).split()):
            is_named = item.word(1) == "="
            is_length = item.word() == "len" if is_named else (name, position) == ("character", 0)
            if is_length:
                continue
            if not is_named:
                yield first, Rule.KIND_FORM, f"`{spec.text}` has no `kind=`"
            elif len(item) != 3 or item.at(2).kind != "name":
                yield first, Rule.KIND_FORM, f"the kind in `{spec.text}` is not a named constant"


def _name_faults(phrase: Phrase) -> Iterator[_Fault]:
    listing = name_list(phrase)
    if listing.names and not listing.has_double_colon and phrase.keyword != "dimension":
        yield phrase.rest.at(0), Rule.DOUBLE_COLON, "the declaration has no `::`"
    for declarator in listing.names:
        first, name = declarator.at(0), declarator.cut(0, 1).text
        after = 1
        if declarator.word(after) == "(":
            yield first, Rule.DIMENSION_ATTRIBUTE, f"the shape of `{name}` follows its name"
            after += declarator.at(after).width
        if declarator.word(after) == "*":
            yield first, Rule.STAR_SIZE, f"the length of `{name}` is given with `*`"
