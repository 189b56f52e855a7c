"""The rules about kinds of statement: control, storage and input/output."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from esharp.check.rules import Breach, Rule
from esharp.check.units import CheckedUnit
from esharp.check.vocabulary import IO_STATEMENTS
from esharp.parse.outline import Phrase, classify
from esharp.parse.tokens import Tokens

_FORBIDDEN = {
    "entry": (Rule.ENTRY, "an ENTRY statement"),
    "common": (Rule.COMMON, "a COMMON block"),
    "equivalence": (Rule.EQUIVALENCE, "an EQUIVALENCE statement"),
    "data": (Rule.DATA, "a DATA statement"),
    "blockdata": (Rule.DATA, "a BLOCK DATA unit"),
    "format": (Rule.FORMAT_STATEMENT, "a FORMAT statement"),
}


def statement_breaches(unit: CheckedUnit) -> Iterator[Breach]:
    sources = [phrase.source for phrase in unit.phrases()]
    labels = {source.label: source.start for source in sources if source.label is not None}
    for phrase in unit.phrases():
        for rule, message in _faults(phrase, labels):
            yield Breach(phrase.source.location, rule, message)


def _faults(phrase: Phrase, labels: Mapping[int, int]) -> Iterator[tuple[Rule, str]]:
    keyword, rest = phrase.keyword, phrase.rest
    if keyword in _FORBIDDEN:
        yield _FORBIDDEN[keyword]
    elif keyword == "if":
        action = rest.cut(rest.at(0).width)
        if action.at(0).kind == "integer":
            yield Rule.GO_TO, "an arithmetic IF"
        elif action.text.lower() != "then":
            yield Rule.ONE_LINE_IF, "a one-line IF"
            yield from _faults(classify(replace(phrase.source, text=action.text)), labels)
    elif keyword == "do":
        if rest.at(0).kind == "integer":
            yield Rule.LABELLED_DO, "a DO loop that ends at a label"
            rest = rest.cut(1)
        rest = rest.without(",")
        if (rest.word(), rest.word(1)) == ("while", "("):
            yield Rule.DO_WHILE, "a DO WHILE loop"
    elif keyword == "goto":
        if not rest.word().isdigit():
            yield Rule.GO_TO, "a computed or assigned GO TO"
        elif labels.get(int(rest.word()), 0) <= phrase.source.start:
            yield Rule.GO_TO, "a GO TO that jumps backward"
    elif keyword in IO_STATEMENTS:
        given = specifiers(rest)
        for branch in ("err", "end", "eor"):
            if branch in given:
                yield Rule.IO_BRANCH, f"`{branch}=` jumps to a label"
        missing = [f"`{name}=`" for name in ("status", "action") if name not in given]
        if keyword == "open" and missing:
            yield Rule.OPEN_SPECIFIERS, f"OPEN has no {' or '.join(missing)}"


def specifiers(rest: Tokens) -> dict[str, Tokens]:
    """The `name=value` items of the bracketed list that `rest` starts with."""
    items = rest.cut(1, rest.at(0).width - 1).split() if rest.word() == "(" else []
    return {item.word(): item.cut(2) for item in items if item.word(1) == "="}
