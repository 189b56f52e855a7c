"""Which statements could be sites, by their words alone. It errs towards yes.

Most files of a large project have no site, and this spares them the rest of the front end.
Scopes play no part: a name counts as an array's if it is one anywhere in view.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from esharp.ir.source import SourceStatement
from esharp.parse.outline import (
    ATTRIBUTE_STATEMENTS,
    SPECIFICATIONS,
    InterfaceBlock,
    Phrase,
    TypeDefinition,
    Unit,
    type_spec_length,
    words,
)
from esharp.parse.tokens import Tokens

# In a set of arrays, "f(" is a function with an array result, and "(" stands for such an operator.
# "s!" is a subroutine or a binding that may be elemental.
_MAKE_ARRAYS = words("spread( transfer( shape( lbound( ubound(")
_ASK_ABOUT_ARRAYS = words("size allocated associated present allocate deallocate nullify")
_ALWAYS = words("where forall")


def prefixes_of(unit: Unit) -> list[str]:
    """The words before FUNCTION or SUBROUTINE."""
    if unit.header is None or unit.header.keyword not in ("function", "subroutine"):
        return []
    header = unit.header
    return list(takewhile(lambda word: word != header.keyword, header.rest.outer_names()))


def name_of(procedure: Unit) -> str:
    assert procedure.header is not None
    return procedure.header.rest.outer_names()[len(prefixes_of(procedure)) + 1]


def is_pure(unit: Unit) -> bool:
    prefixes = prefixes_of(unit)
    return "pure" in prefixes or ("elemental" in prefixes and "impure" not in prefixes)


def arrays_of(units: Sequence[Unit], known: Iterable[str]) -> tuple[set[str], set[str]]:
    """With those that are `known`: all the arrays, and those that a user of a module may meet."""
    shared, local, aliases = set(known), set[str](), list[tuple[str, str]]()
    for unit in _all_units(units):
        own = {name for phrase in _phrases(unit) for name in _declared_arrays(phrase)}
        keyword = unit.header.keyword if unit.header else ""
        # The body of a separate module procedure may have the dummies of its interface.
        is_shared = keyword in ("module", "submodule") or "module" in prefixes_of(unit)
        (shared if is_shared else local).update(own)
        if keyword == "function" and own & _result_names(unit):
            shared.add(f"{name_of(unit)}(")
        if keyword == "subroutine" and "elemental" in prefixes_of(unit):
            shared.add(f"{name_of(unit)}!")
        aliases += _aliases(unit)
    count = -1
    while count != len(shared):
        count = len(shared)
        for new, old in aliases:
            for mark in (each for each in ("", "(", "!") if old + each in shared):
                shared.add("(" if "(" in new and mark == "(" else new + mark)
    return shared | local, shared


def candidates(units: Sequence[Unit], arrays: set[str]) -> Iterator[SourceStatement]:
    for unit in _all_units(units):
        for phrase in (each for each in unit.items if isinstance(each, Phrase)):
            if phrase.keyword not in SPECIFICATIONS and ("(" in arrays or _may_be(phrase, arrays)):
                yield phrase.source


def may_export_variables(units: Sequence[Unit]) -> bool:
    """Whether a module's pure procedure might read a private variable of that module."""
    for module in (x for x in units if x.header and x.header.keyword == "module"):
        phrases = [each for each in module.items if isinstance(each, Phrase)]
        read = {x for unit in _all_units(filter(is_pure, module.contained)) for x in unit.words}
        if not read or not any(x.keyword == "private" or _has(x, "private") for x in phrases):
            continue
        if not any(x.keyword == "implicit" and x.rest.text.lower() == "none" for x in phrases):
            return True
        variables = (x for x in phrases if x.keyword == "declaration" and not _has(x, "parameter"))
        if any(each.word() in read for phrase in variables for each in _declarators(phrase)):
            return True
    return False


def _all_units(units: Iterable[Unit]) -> list[Unit]:
    found = list(units)
    for unit in found:  # grows as we go
        blocks = (each for each in unit.items if isinstance(each, InterfaceBlock))
        found += [*unit.contained, *(x for b in blocks for x in b.members if isinstance(x, Unit))]
    return found


def _phrases(unit: Unit) -> Iterator[Phrase]:
    for item in unit.items:
        if isinstance(item, Phrase):
            yield item
        elif isinstance(item, TypeDefinition):
            yield from item.members


def _has(declaration: Phrase, attribute: str) -> bool:
    *before, _ = declaration.rest.split("::") or [declaration.rest]
    return any(attribute in each.outer_names() for each in before)


def _declarators(phrase: Phrase) -> list[Tokens]:
    *before, listed = phrase.rest.split("::") or [phrase.rest]
    if not before and phrase.keyword == "declaration":
        listed = listed.cut(type_spec_length(listed))
    return listed.split()


def _declared_arrays(phrase: Phrase) -> list[str]:
    if phrase.keyword == "declaration":
        listed = _declarators(phrase)
        return [x.word() for x in listed if x.word(1) == "(" or _has(phrase, "dimension")]
    if phrase.keyword in ATTRIBUTE_STATEMENTS or phrase.keyword == "common":
        rest = phrase.rest
        return [rest.word(at) for at in rest.outer_positions() if rest.word(at + 1) == "("]
    return []


def _result_names(function: Unit) -> set[str]:
    assert function.header is not None
    rest = function.header.rest
    clauses = (at for at in rest.outer_positions() if rest.word(at) == "result")
    return {name_of(function), *(rest.word(at + 2) for at in clauses)}


def _aliases(unit: Unit) -> Iterator[tuple[str, str]]:
    """Each name that may stand for another."""
    for item in unit.items:
        if isinstance(item, InterfaceBlock):
            for member in item.members if item.header.rest else ():
                names = [name_of(member)] if isinstance(member, Unit) else member.rest.outer_names()
                yield from ((item.header.rest.word(), each) for each in names)
        elif isinstance(item, TypeDefinition):
            for binding in (x for x in item.members if x.keyword in ("procedure", "generic")):
                pieces = _declarators(binding)
                for piece in pieces:
                    new = (pieces[0] if binding.keyword == "generic" else piece).word()
                    model = binding.rest.word(1)  # of `procedure(model), deferred`
                    yield from ((new, old) for old in [*piece.outer_names(), model])
        elif item.keyword == "procedure":
            yield from ((each, item.rest.word(1)) for each in item.rest.outer_names())
        elif item.keyword == "use":
            rest = item.rest
            arrows = (at for at in range(len(rest)) if rest.word(at) == "=>")
            yield from ((rest.word(at - 1), rest.word(at + 1)) for at in arrows)


def _may_be(phrase: Phrase, arrays: set[str]) -> bool:
    if phrase.keyword in _ALWAYS:
        return True
    tokens = phrase.rest
    owners: list[str] = []  # the word before each open parenthesis
    for at, token in enumerate(tokens.items):
        word, following = token.word, tokens.word(at + 1)
        if word in ("[", "(/", "concurrent") or word in _ALWAYS:
            return True
        if word == "(":
            owners.append(tokens.word(at - 1) or phrase.keyword)
        elif word == ")" and owners:
            owners.pop()
        elif word in (":", "::") and owners and owners[-1] in arrays:
            if owners[-2:-1] != ["allocate"]:
                return True
        elif token.kind != "name":
            continue
        elif following == "(":
            if f"{word}(" in arrays or f"{word}(" in _MAKE_ARRAYS:
                return True
        elif word in arrays:
            is_asked = owners and owners[-1] in _ASK_ABOUT_ARRAYS and following in (",", ")")
            if not is_asked or owners[-1] in arrays or _follows_operator(tokens, at):
                return True
    return False


def _follows_operator(tokens: Tokens, at: int) -> bool:
    """Whether anything but its own structure comes before it in its argument."""
    while tokens.word(at - 1) == "%" and tokens.at(at - 2).kind == "name":
        at -= 2
    return tokens.word(at - 1) not in ("(", ",", "%")
